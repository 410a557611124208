//! Reading through VaultConnections with a person's own token, for `diff`.
//!
//! A connection's rules apply as they do for the controller. The gate stops every operation that is more than a read.

use std::sync::Arc;

use super::{Session, Vault, connection::Connection};
use crate::{api::VaultConnectionSpec, model::Fault, sync::lock};

impl Vault {
    pub fn read_only(kube: kube::Client) -> Self {
        let mut vault = Self::new(kube);
        vault.is_read_only = true;
        vault
    }

    /// Adds a connection that is read with `session`. Without one, each read that its rules allow has that fault.
    pub fn set_personal_connection(&self, name: &str, spec: VaultConnectionSpec, session: Result<&Session, Fault>) {
        let connection = match session {
            Ok(session) => Connection::personal(name, spec, session),
            Err(fault) => Connection::withheld(name, spec, fault),
        };
        lock(&self.connections).insert(name.into(), Ok(Arc::new(connection)));
    }
}
