//! The spec of a SecretSource or a ClusterSecretSource. Defaults live in the accessors, so a stored spec equals the
//! applied one.

use std::{borrow::Cow, collections::BTreeMap};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    IssuerSpec, NamespaceSelection, Pkcs12Spec, RestartSpec, Role, SecretSourceStatus, SecretSpec, Source, Span,
    TargetSpec, crds::*, limits,
};

const DEFAULT_CONNECTION: &str = "default";

/// What one or more Secrets are made of, and who must trust their certificates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "SecretSource",
    namespaced,
    status = "SecretSourceStatus",
    shortname = "ssrc",
    doc = "Declares what Secrets are made of. The controller fetches or generates the values, and keeps every caBundle that depends on them in step.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Degraded","type":"string","jsonPath":".status.conditions[?(@.type==\"Degraded\")].status"}"#,
    printcolumn = r#"{"name":"Rotation","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".status.notAfter"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    // A column shows its first match. That is the reason of `Ready` if it has a fault, and otherwise that of `Degraded`.
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.reason!=\"Published\")].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = spec_rules()))]
pub struct SecretSourceSpec {
    /// The namespace that holds the state and the objects that sources read, and as which Vault and AWS are used. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL), extend("x-kubernetes-validations" = [rule(
        "self == oldSelf",
        "cannot be changed, because the state is kept there; to read from elsewhere, change the source under the same name",
    )]))]
    pub home: Option<String>,
    /// The namespaces that get copies and may use the issuer. {} selects all. A namespace must match both names and selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<NamespaceSelection>,
    /// Lets SecretSources in the selected namespaces get certificates from one of the sources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerSpec>,
    /// How to reach and log in to Vault.
    pub vault_auth: Option<VaultAuth>,
    /// How to reach and log in to AWS.
    pub aws_auth: Option<AwsAuth>,
    /// How often Vault and AWS are read again. Default: 5m.
    pub refresh_interval: Option<Span>,
    /// Where values come from, by name.
    #[schemars(extend("minProperties" = 1, "maxProperties" = limits::SOURCES, "x-kubernetes-validations" = [
        rule("self.all(name, name.matches('^[A-Za-z]([A-Za-z0-9_]{0,38}[A-Za-z0-9])?$'))", "a source's name is up to 40 letters, digits and underscores, starts with a letter and does not end with an underscore"),
    ]))]
    pub sources: BTreeMap<String, Source>,
    /// The Secrets to publish. Default: one, named as the SecretSource, that includes every source that is not an issuer or only in an also.
    #[schemars(length(max = limits::SECRETS))]
    pub secrets: Option<Vec<SecretSpec>>,
    /// Where the trust bundle is kept up to date.
    #[serde(default)]
    #[schemars(length(max = limits::TARGETS))]
    pub ca_bundles: Vec<TargetSpec>,
    /// Workloads to roll out when a Secret that they use changes.
    #[serde(default)]
    #[schemars(length(max = limits::WORKLOADS))]
    pub restart: Vec<RestartSpec>,
    /// The pace of a change of root.
    pub rotation: Option<RotationSpec>,
    /// Whether an existing Secret is taken over with its values: Never (default), IfPresent, IfEqual (only if none of its keys would change) or Required.
    pub adopt: Option<Adopt>,
    /// Retain (default) keeps the Secrets and the state when the SecretSource is deleted; Delete does not.
    pub deletion_policy: Option<DeletionPolicy>,
    /// Stops all reads and writes, except of the status.
    pub suspend: Option<bool>,
}

impl SecretSourceSpec {
    /// Whether it is the spec of a ClusterSecretSource.
    pub fn is_cluster_wide(&self) -> bool {
        self.home.is_some()
    }

    /// The source that signs for the selected namespaces.
    pub fn cluster_issuer(&self) -> Option<&str> {
        self.issuer.as_ref().map(|issuer| issuer.from.as_str())
    }

    /// Whether a rotation goes on without the members in this namespace.
    pub fn skips(&self, namespace: &str) -> bool {
        self.skipped().iter().any(|skipped| skipped == namespace)
    }

    pub fn skipped(&self) -> &[String] {
        self.rotation.as_ref().and_then(|rotation| rotation.skip.as_deref()).unwrap_or_default()
    }

    pub fn refresh_interval(&self) -> Span {
        self.refresh_interval.unwrap_or(Span::seconds(300))
    }

    pub fn settle(&self) -> Span {
        self.rotation.as_ref().and_then(|rotation| rotation.settle).unwrap_or(Span::seconds(120))
    }

    pub fn overlap(&self) -> Span {
        self.rotation.as_ref().and_then(|rotation| rotation.overlap).unwrap_or(Span::days(1))
    }

    pub fn verify(&self) -> bool {
        self.rotation.as_ref().and_then(|rotation| rotation.verify).unwrap_or(true)
    }

    pub fn deletes(&self) -> bool {
        self.deletion_policy == Some(DeletionPolicy::Delete)
    }

    pub fn vault_connection(&self) -> &str {
        self.vault_auth.as_ref().map_or(DEFAULT_CONNECTION, VaultAuth::connection)
    }

    pub fn aws_connection(&self) -> &str {
        self.aws_auth.as_ref().map_or(DEFAULT_CONNECTION, AwsAuth::connection)
    }

    pub fn adopt(&self) -> Adopt {
        self.adopt.unwrap_or_default()
    }

    /// The names of the sources that `issuer` signs for.
    pub fn issued_by<'a>(&'a self, issuer: &'a str) -> impl Iterator<Item = &'a str> {
        self.sources.iter().filter(move |(_, source)| source.issuer() == Some(issuer)).map(|(name, _)| name.as_str())
    }

    pub fn is_issuer(&self, name: &str) -> bool {
        self.cluster_issuer() == Some(name) || self.issued_by(name).next().is_some()
    }

    /// The Secrets to publish, with the default filled in. A ClusterSecretSource has no default Secret.
    pub fn outputs(&self) -> Cow<'_, [SecretSpec]> {
        match &self.secrets {
            Some(secrets) => Cow::Borrowed(secrets),
            None if self.is_cluster_wide() => Cow::Borrowed(&[]),
            None => {
                let include = self.sources.keys().filter(|name| self.is_included_by_default(name)).cloned().collect();
                Cow::Owned(vec![SecretSpec { include, ..Default::default() }])
            }
        }
    }

    /// The PKCS#12 stores of all its Secrets.
    pub fn stores(&self) -> impl Iterator<Item = &Pkcs12Spec> {
        self.secrets.iter().flatten().flat_map(|secret| secret.data.values()).filter_map(|key| key.pkcs12.as_ref())
    }

    /// A source that only signs, or only adds roots to targets, is left out of the default Secret.
    fn is_included_by_default(&self, name: &str) -> bool {
        let only_adds_roots = self.is_added(name)
            && !self.sources.get(name).is_some_and(Source::is_leaf)
            && self.ca_bundles.iter().all(|target| self.source_of(target) != Some(name));
        !self.is_issuer(name) && !only_adds_roots
    }

    /// Whether some target has this source in its `also`.
    pub fn is_added(&self, name: &str) -> bool {
        self.ca_bundles.iter().flat_map(|target| &target.also).any(|added| added == name)
    }

    /// A source and its issuers, up to the one that holds the root. Bounded, since issuers may form a cycle.
    pub fn lineage<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(name), |name| self.sources.get(*name)?.issuer()).take(self.sources.len() + 1)
    }

    /// The source that holds the root behind `name`'s `ca.crt`, if `name` takes part in a chain of trust.
    pub fn root_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let top = self.lineage(name).last()?;
        match self.sources.get(top)?.role() {
            Role::X509(_) | Role::RemoteIssuer(_) => Some(top),
            Role::Fetched(_) => {
                let feeds =
                    |target: &TargetSpec| target.from.as_deref().map_or(self.sources.len() == 1, |from| from == top);
                (self.is_issuer(top) || self.ca_bundles.iter().any(feeds)).then_some(top)
            }
            Role::Leased(_) | Role::Generated(_) => None,
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = &str> {
        self.sources.keys().map(String::as_str).filter(|name| self.root_of(name) == Some(name))
    }

    /// The source whose `ca.crt` a target gets.
    pub fn source_of<'a>(&'a self, target: &'a TargetSpec) -> Option<&'a str> {
        target.from.as_deref().or_else(|| {
            let mut roots = self.roots();
            roots.next().filter(|_| roots.next().is_none())
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct VaultAuth {
    /// The VaultConnection to use. Default: default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub connection: Option<String>,
    /// The Vault role, for kubernetes and jwt logins. Default: the connection's.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The ServiceAccount in this namespace to log in as, for kubernetes and jwt logins. Default: the connection's.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
}

impl VaultAuth {
    pub fn connection(&self) -> &str {
        self.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AwsAuth {
    /// The AwsConnection to use. Default: default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub connection: Option<String>,
}

impl AwsAuth {
    pub fn connection(&self) -> &str {
        self.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RotationSpec {
    /// How long every target trusts a new root before its certificates are published. Default: 2m.
    pub settle: Option<Span>,
    /// How long an old root stays trusted after the switch. Default: 24h.
    pub overlap: Option<Span>,
    /// Keep an old root while a Pod behind a target still serves it. Default: true.
    pub verify: Option<bool>,
    /// Namespaces that a rotation does not wait for, by their exact names.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = limits::NAMESPACES), inner(length(max = 63), pattern(DNS_LABEL)))]
    pub skip: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Adopt {
    #[default]
    Never,
    IfPresent,
    IfEqual,
    Required,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}
