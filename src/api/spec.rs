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

/// The sources of the values, the Secrets to make from them, and the objects that must trust their certificates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "SecretSource",
    namespaced,
    status = "SecretSourceStatus",
    shortname = "ssrc",
    doc = "A SecretSource says where secret values come from and which Secrets they go into. The controller fetches or generates the values and writes the Secrets. It also keeps the CA certificates in each listed caBundle up to date.",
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
    /// The home namespace, where the controller keeps the state Secret and by default finds the Secrets and ConfigMaps that sources read. The controller logs in to Vault and AWS as this namespace. You cannot change it later.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL), extend("x-kubernetes-validations" = [rule(
        "self == oldSelf",
        "cannot be changed, because the state Secret is in that namespace; to read from elsewhere, change the source under the same name",
    )]))]
    pub home: Option<String>,
    /// Selects the namespaces that get copies and may use the issuer. A namespace must match both names and selector. Write {} to select all namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<NamespaceSelection>,
    /// Lets SecretSources in the selected namespaces get their certificates signed by one of the sources. By default, a ClusterSecretSource signs nothing for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerSpec>,
    /// Which VaultConnection to use, and as whom to log in. By default, the controller uses the connection named default with that connection's settings.
    pub vault_auth: Option<VaultAuth>,
    /// Which AwsConnection to use. By default, the controller uses the connection named default.
    pub aws_auth: Option<AwsAuth>,
    /// How often the controller reads values from Vault and AWS again. Default: 5m.
    pub refresh_interval: Option<Span>,
    /// Where the values come from. Each source has a name that you choose, and gives one or more named values, called fields.
    #[schemars(extend("minProperties" = 1, "maxProperties" = limits::SOURCES, "x-kubernetes-validations" = [
        rule("self.all(name, name.matches('^[A-Za-z]([A-Za-z0-9_]{0,38}[A-Za-z0-9])?$'))", "a source's name may have up to 40 letters, digits and underscores; it must start with a letter and must not end with an underscore"),
    ]))]
    pub sources: BTreeMap<String, Source>,
    /// The Secrets that the controller writes. By default it writes one Secret, which has the SecretSource's name and includes every source. That Secret leaves out sources that sign for others, and sources that are used only under caBundles[].also.
    #[schemars(length(max = limits::SECRETS))]
    pub secrets: Option<Vec<SecretSpec>>,
    /// The objects in which the controller keeps the trusted root certificates up to date, such as a webhook configuration. These objects are called targets. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::TARGETS))]
    pub ca_bundles: Vec<TargetSpec>,
    /// The workloads that the controller restarts when a Secret that they use changes. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::WORKLOADS))]
    pub restart: Vec<RestartSpec>,
    /// How long the controller waits between the steps of replacing a CA, and what it checks first.
    pub rotation: Option<RotationSpec>,
    /// Whether the controller takes over a Secret that already exists, and keeps its values instead of generating new ones. Never (the default) refuses such a Secret, IfPresent takes it over, and IfEqual takes it over only if none of its keys would change. Required also takes it over, and waits for a missing Secret instead of creating it.
    pub adopt: Option<Adopt>,
    /// What happens to the Secrets when you delete this object. Retain (the default) keeps them, and keeps the state Secret that stores the generated values. Delete removes both.
    pub deletion_policy: Option<DeletionPolicy>,
    /// If true, the controller stops reading sources and writing objects, and updates only the status. Default: false.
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
    /// The name of the VaultConnection to use. Default: the connection named default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub connection: Option<String>,
    /// The Vault role to log in with, if the connection uses the kubernetes or jwt method. Default: the role that the connection sets.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The ServiceAccount in this namespace to log in as, if the connection uses the kubernetes or jwt method. Default: the ServiceAccount that the connection sets.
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
    /// The name of the AwsConnection to use. Default: the connection named default.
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
    /// How long the controller waits after every target trusts a new root, before it publishes certificates from that root. This gives clients time to load the root. Default: 2m.
    pub settle: Option<Span>,
    /// How long the old root stays trusted after the new certificates are published. This gives servers time to load them. Default: 24h.
    pub overlap: Option<Span>,
    /// If true, the controller keeps an old root trusted while a Pod behind a target still serves a certificate from it. Default: true.
    pub verify: Option<bool>,
    /// The exact names of the namespaces that a rotation does not wait for. Default: none.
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
