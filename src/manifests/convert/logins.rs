//! Writes the steps that connections need before their first login.

use std::collections::BTreeSet;

use super::{Stage, Step};

/// How the connections of all converters log in.
#[derive(Default)]
pub struct Logins {
    pub service_accounts: BTreeSet<String>,
    /// The stores whose tokens had another audience than those of their connection.
    pub stores_with_new_audience: BTreeSet<String>,
}

impl Logins {
    pub fn steps(&self) -> Vec<Step> {
        // The controller's chart allows the ServiceAccount `default` by itself.
        let accounts: Vec<_> =
            self.service_accounts.iter().map(String::as_str).filter(|name| *name != "default").collect();
        let stores: Vec<_> = self.stores_with_new_audience.iter().map(String::as_str).collect();

        let mut explanations = Vec::new();
        if !accounts.is_empty() {
            explanations.push(format!(
                "Let the controller log in as these ServiceAccounts, by adding them to rbac.tokenServiceAccounts in \
                 the values of its chart: {}.",
                accounts.join(", ")
            ));
        }
        if !stores.is_empty() {
            explanations.push(format!(
                "The controller's tokens have only the `audience` of their VaultConnection, which differs from the \
                 tokens of {}. If a role in Vault is bound to another audience, or Vault has no reviewer token of its \
                 own, give that store the one audience that Vault needs and run migrate again.",
                stores.join(", ")
            ));
        }
        let step = |explanation| Step { stage: Stage::Preparation, explanation, commands: Vec::new() };
        explanations.into_iter().map(step).collect()
    }
}
