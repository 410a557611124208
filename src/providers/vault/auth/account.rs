//! Who logs in, where each namespace does so as itself.

use crate::{
    api::{ServiceAccountAuth, with_namespace},
    providers::Caller,
};

/// A ServiceAccount, and the Vault role that it asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub namespace: String,
    pub name: String,
    pub role: String,
}

impl Account {
    /// The caller may choose the ServiceAccount's name and the role, but never the namespace.
    pub fn of(caller: &Caller, defaults: &ServiceAccountAuth) -> Self {
        let Caller { namespace, vault_auth: chosen, .. } = caller;
        let name = chosen.service_account.as_deref().or(defaults.service_account.as_deref()).unwrap_or("default");
        let role = match &chosen.role {
            Some(role) => role.clone(),
            None => with_namespace(defaults.role.as_deref().unwrap_or("{namespace}"), namespace),
        };
        Self { namespace: namespace.to_string(), name: name.into(), role }
    }
}
