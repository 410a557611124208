//! On whose behalf a provider is asked.

use std::sync::Arc;

use crate::{
    api::{AwsAuth, ConnectionKind, SecretSourceSpec, VaultAuth},
    model::Owner,
};

/// The parts of a SecretSource that decide how a provider logs in for it, and what it may use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub(super) namespace: Arc<str>,
    pub(super) vault_auth: Arc<VaultAuth>,
    pub(super) aws_auth: Arc<AwsAuth>,
}

impl Caller {
    pub fn new(owner: &Owner, spec: &SecretSourceSpec) -> Self {
        Self {
            namespace: owner.namespace.clone(),
            vault_auth: Arc::new(spec.vault_auth.clone().unwrap_or_default()),
            aws_auth: Arc::new(spec.aws_auth.clone().unwrap_or_default()),
        }
    }

    /// The name of its connection of that kind.
    pub fn connection(&self, kind: ConnectionKind) -> &str {
        match kind {
            ConnectionKind::Vault => self.vault_auth.connection(),
            ConnectionKind::Aws => self.aws_auth.connection(),
        }
    }
}
