//! Writes the steps that connections need before their first login.

use std::collections::BTreeSet;

use super::Connection;
use crate::manifests::convert::{Stage, Step};

pub fn steps(connections: &[&Connection]) -> Vec<Step> {
    let mut accounts = BTreeSet::new();
    let mut with_new_audience = BTreeSet::new();
    for connection in connections {
        accounts.extend(connection.service_account.filter(|account| *account != "default"));
        if connection.changes_audience {
            with_new_audience.insert(connection.store.to_string());
        }
    }

    let mut explanations = Vec::new();
    if !accounts.is_empty() {
        explanations.push(format!(
            "Let the controller log in as these ServiceAccounts, by adding them to rbac.tokenServiceAccounts in the \
             values of its chart: {}.",
            Vec::from_iter(accounts).join(", ")
        ));
    }
    if !with_new_audience.is_empty() {
        explanations.push(format!(
            "The controller's tokens have only the `audience` of their VaultConnection, which differs from the tokens \
             of {}. If a role in Vault is bound to another audience, or Vault has no reviewer token of its own, give \
             that store the one audience that Vault needs and run migrate again.",
            Vec::from_iter(with_new_audience).join(", ")
        ));
    }
    let step = |explanation| Step { stage: Stage::Preparation, explanation, commands: Vec::new() };
    explanations.into_iter().map(step).collect()
}
