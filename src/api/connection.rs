//! VaultConnection: where Vault is, how to log in, and who may read what.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConnectionStatus, crds::*};

/// Where Vault is, and who may use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "VaultConnection",
    status = "ConnectionStatus",
    doc = "Says where a Vault is, how to log in to it, and which namespaces may use which paths.",
    printcolumn = r#"{"name":"Address","type":"string","jsonPath":".spec.address"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!(has(self.caBundle) && has(self.caBundleRef))", "caBundle and caBundleRef exclude each other"),
    rule(
        "self.address.startsWith('https://') || (has(self.allowPlaintext) && self.allowPlaintext) || self.address.matches('^http://(localhost|127([.][0-9]{1,3}){3}|[[]::1[]])(:[0-9]+)?(/.*)?$')",
        "address must be https, unless it is loopback or allowPlaintext is true",
    ),
]))]
pub struct VaultConnectionSpec {
    /// Vault's URL.
    #[schemars(length(max = 1024), pattern(ADDRESS))]
    pub address: String,
    /// Allows an http address that is not loopback.
    pub allow_plaintext: Option<bool>,
    /// The Vault namespace.
    #[schemars(length(min = 1, max = 1024))]
    pub namespace: Option<String>,
    /// PEM certificates that Vault's certificate must chain to. Default: the system's roots.
    #[schemars(length(min = 1, max = 262_144))]
    pub ca_bundle: Option<String>,
    /// Where to read those certificates from.
    pub ca_bundle_ref: Option<CaBundleRef>,
    /// How to log in. Exactly one method is set.
    pub auth: Auth,
    /// The namespaces that may use this connection; `*` is a wildcard. Default: all.
    #[schemars(length(max = 256), inner(length(min = 1, max = 63)))]
    pub allowed_namespaces: Option<Vec<String>>,
    /// The paths that may be read. `*` spans slashes and {namespace} is the SecretSource's. Default: all for kubernetes and jwt, else none.
    #[schemars(length(max = 256), inner(length(min = 1, max = 1024)))]
    pub allowed_paths: Option<Vec<String>>,
    /// The paths that may be written: persist, signing, decrypting and POSTs. Written and defaulted as allowedPaths.
    #[schemars(length(max = 256), inner(length(min = 1, max = 1024)))]
    pub allowed_write_paths: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaBundleRef {
    /// Secret or ConfigMap.
    pub kind: BundleKind,
    /// The object's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: String,
    /// The object's name.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// Default: ca.crt.
    #[schemars(length(max = 253), pattern(SECRET_KEY))]
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum BundleKind {
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = exactly_one_of)]
pub enum Auth {
    /// Vault's Kubernetes method, as a ServiceAccount of the SecretSource's namespace.
    Kubernetes(ServiceAccountAuth),
    /// Vault's JWT method, as a ServiceAccount of the SecretSource's namespace.
    Jwt(ServiceAccountAuth),
    /// Vault's AppRole method: one identity for all namespaces.
    AppRole(AppRoleAuth),
    /// Vault's TLS certificate method: one identity for all namespaces.
    Cert(CertAuth),
    /// A token from a Secret: one identity for all namespaces.
    Token(TokenAuth),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceAccountAuth {
    /// Where the method is mounted. Default: the method's name.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The role, unless a SecretSource names one. Default: {namespace}.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The ServiceAccount, unless a SecretSource names one. Default: default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
    /// The audience of the ServiceAccount's token. Default: vault.
    #[schemars(length(min = 1, max = 253))]
    pub audience: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppRoleAuth {
    /// Where the method is mounted. Default: approle.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The role id.
    #[schemars(length(min = 1, max = 1024))]
    pub role_id: String,
    /// The Secret that holds the secret id, by default under secret-id.
    pub secret_ref: KeyRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CertAuth {
    /// Where the method is mounted. Default: cert.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The certificate role. Default: any that matches.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The Secret that holds the client's tls.crt and tls.key.
    pub secret_ref: PairRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenAuth {
    /// The Secret that holds the token, by default under token.
    pub secret_ref: KeyRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    /// The Secret's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The key that holds the credential.
    #[schemars(length(max = 253), pattern(SECRET_KEY))]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairRef {
    /// The Secret's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}
