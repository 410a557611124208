//! On whose behalf a provider is asked.

use std::sync::{Arc, LazyLock};

use crate::{
    api::{AwsAuth, ConnectionKind, SecretSourceSpec, VaultAuth},
    model::Owner,
};

/// Most SecretSources set neither, and then need no allocation of their own.
static DEFAULT_VAULT_AUTH: LazyLock<Arc<VaultAuth>> = LazyLock::new(Arc::default);
static DEFAULT_AWS_AUTH: LazyLock<Arc<AwsAuth>> = LazyLock::new(Arc::default);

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
            vault_auth: spec.vault_auth.clone().map_or_else(|| DEFAULT_VAULT_AUTH.clone(), Arc::new),
            aws_auth: spec.aws_auth.clone().map_or_else(|| DEFAULT_AWS_AUTH.clone(), Arc::new),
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
