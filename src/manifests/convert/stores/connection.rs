//! Describes the VaultConnection or AwsConnection that takes the place of a store.
//!
//! A connection is cluster-scoped, and a store may not be. So each namespace that uses a store gets a connection of
//! its own, which admits no other namespace.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::manifests::{
    Object,
    convert::{obstacle::Obstacle, resource::ResourceId, setting::Setting, vault_connection},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Vault,
    Aws,
}

impl Provider {
    pub fn connection_kind(self) -> &'static str {
        match self {
            Self::Vault => "VaultConnection",
            Self::Aws => "AwsConnection",
        }
    }

    /// The field of a SecretSource that names the connection.
    pub fn auth_field(self) -> &'static str {
        match self {
            Self::Vault => "vaultAuth",
            Self::Aws => "awsAuth",
        }
    }

    fn allow_list_field(self) -> &'static str {
        match self {
            Self::Vault => "allowedPaths",
            Self::Aws => "allowedNames",
        }
    }
}

pub struct Connection<'a> {
    pub provider: Provider,
    pub name: String,
    pub store: &'a Object,
    /// The only namespace that may use it.
    pub namespace: &'a str,
    /// The spec without `allowedNamespaces` and without the list of what may be read.
    pub spec: Value,
    /// Patterns for the paths or names that may be read.
    pub readable: BTreeSet<String>,
    /// The ServiceAccount that it logs in as, if it has no shared credential.
    pub service_account: Option<&'a str>,
    /// The store's tokens were for the API server's own audience, or for several. A connection asks for exactly one.
    pub changes_audience: bool,
}

impl<'a> Connection<'a> {
    pub fn new(provider: Provider, store: &'a Object, store_namespace: &str, namespace: &'a str) -> Self {
        // A namespace's name has no dot, so two different stores or users never give one name.
        let mut kind = store.kind().to_lowercase();
        if !store_namespace.is_empty() && store_namespace != namespace {
            kind = format!("{kind}-{store_namespace}");
        }
        Self {
            provider,
            name: format!("{namespace}.{kind}.{}", store.name()),
            store,
            namespace,
            spec: json!({}),
            readable: BTreeSet::new(),
            service_account: None,
            changes_audience: false,
        }
    }

    pub fn manifest(&self, wave: i32) -> Value {
        let mut spec = self.spec.clone();
        spec["allowedNamespaces"] = json!([self.namespace]);
        spec[self.provider.allow_list_field()] = json!(self.readable);
        let id = ResourceId { kind: self.provider.connection_kind(), namespace: None, name: &self.name };
        id.manifest(self.store, wave, spec)
    }
}

/// Returns the settings that a `kubernetes` and a `jwt` login share. `audiences` are those of the store's tokens.
pub fn account_login<'a>(
    connection: &mut Connection<'a>,
    role: &Setting<'a>,
    service_account: &Setting<'a>,
    audiences: &[&str],
) -> Result<Value, Obstacle> {
    let role_name = role.required()?.trim();
    vault_connection::check_role(role)?;
    let account = service_account.name()?;
    connection.service_account = Some(account);
    connection.changes_audience = audiences.iter().collect::<BTreeSet<_>>().len() != 1;
    let audience = match audiences.first() {
        Some(first) if !audiences.contains(&"vault") => first,
        _ => "vault",
    };
    Ok(json!({"role": role_name, "serviceAccount": account, "audience": audience}))
}

/// Returns `text` for use in an allow-list, which has no way to escape its wildcards. `origin` is where it is from.
pub fn literal_pattern<'t>(text: &'t str, origin: &Setting) -> Result<&'t str, Obstacle> {
    if text.contains('*') || text.contains("{namespace}") {
        return Err(origin.obstacle("holds `*` or `{namespace}`, which a connection takes for a wildcard; rename it"));
    }
    Ok(text)
}
