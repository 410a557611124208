//! A person's own access to Vault, for the commands that people run.

use reqwest::Url;

use crate::{material::Hidden, model::Fault};

/// Stands where messages name a connection.
pub(super) const CONNECTION: &str = "VAULT_ADDR";

/// What the `vault` command takes from the environment.
pub struct Session {
    pub address: String,
    pub token: Hidden,
    pub namespace: Option<String>,
    pub ca: Option<Hidden>,
}

impl Session {
    /// Whether `address` is a spelling of its own.
    pub fn is_at(&self, address: &str) -> bool {
        let parse = |text: &str| Url::parse(text.trim_end_matches('/')).ok();
        parse(&self.address).is_some_and(|own| Some(own) == parse(address))
    }

    /// Words a fault of the VaultConnection called `connection` for the person whose session stood in for it.
    pub fn reword(mut fault: Fault, connection: &str) -> Fault {
        let own = format!("of connection {CONNECTION}");
        fault.message = fault.message.replace(&format!("of connection {connection}"), &own);
        name_variables(fault)
    }
}

/// The transport's faults name a VaultConnection's fields, but here the settings are environment variables.
pub(super) fn name_variables(mut fault: Fault) -> Fault {
    for (field, variable) in
        [("of connection", "at"), ("caBundle or caBundleRef", "VAULT_CACERT"), ("caBundle", "VAULT_CACERT")]
    {
        fault.message = fault.message.replace(field, variable);
    }
    if let Some(rest) = fault.message.strip_prefix("address ") {
        fault.message = format!("{CONNECTION} {rest}");
    }
    fault
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_the_sessions_only_with_the_same_scheme_host_port_and_path() {
        let session = Session { address: "https://vault/".into(), token: Hidden::default(), namespace: None, ca: None };
        for same in ["https://vault", "https://VAULT:443/"] {
            assert!(session.is_at(same), "{same}");
        }
        for other in ["http://vault", "https://vault:8200", "https://vault/b", "https://vault.example.com", ""] {
            assert!(!session.is_at(other), "{other}");
        }
    }
}
