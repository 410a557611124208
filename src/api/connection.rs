//! VaultConnection: where Vault is, how to log in, and who may read what.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConnectionStatus, crds::*};

/// Vault's address, the login method, and the rules on who may use the connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "VaultConnection",
    status = "ConnectionStatus",
    doc = "A VaultConnection says where a Vault server is, how the controller logs in to it, and which namespaces may use which paths.",
    printcolumn = r#"{"name":"Address","type":"string","jsonPath":".spec.address"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!(has(self.caBundle) && has(self.caBundleRef))", "caBundle and caBundleRef cannot both be set"),
    rule(
        "self.address.startsWith('https://') || (has(self.allowPlaintext) && self.allowPlaintext) || self.address.matches('^http://(localhost|127([.][0-9]{1,3}){3}|[[]::1[]])(:[0-9]+)?(/.*)?$')",
        "address must be https, unless it is loopback or allowPlaintext is true",
    ),
]))]
pub struct VaultConnectionSpec {
    /// The URL of Vault, such as `https://vault.example.com:8200`.
    #[schemars(length(max = 1024), pattern(ADDRESS))]
    pub address: String,
    /// If true, address may use http instead of https. A loopback address may always use http. Default: false.
    pub allow_plaintext: Option<bool>,
    /// The namespace inside Vault, which is not a Kubernetes namespace. Default: none.
    #[schemars(length(min = 1, max = 1024))]
    pub namespace: Option<String>,
    /// The CA certificates, in PEM, with which the controller verifies Vault's certificate. Default: the system's root certificates.
    #[schemars(length(min = 1, max = 262_144))]
    pub ca_bundle: Option<String>,
    /// A Secret or ConfigMap that holds the CA certificates with which the controller verifies Vault's certificate. Use it instead of caBundle.
    pub ca_bundle_ref: Option<CaBundleRef>,
    /// How the controller logs in to Vault. Set exactly one method.
    pub auth: Auth,
    /// The namespaces that may use this connection. In a name, `*` matches any text. Default: all namespaces.
    #[schemars(length(max = 256), inner(length(min = 1, max = 63)))]
    pub allowed_namespaces: Option<Vec<String>>,
    /// The Vault paths that SecretSources may read. `*` matches any text, including slashes, and {namespace} stands for the SecretSource's namespace. By default, the kubernetes and jwt methods allow all paths, and the other methods allow none.
    #[schemars(length(max = 256), inner(length(min = 1, max = 1024)))]
    pub allowed_paths: Option<Vec<String>>,
    /// The Vault paths that SecretSources may write to, which they need for persist, signing, decrypting and other POST requests. The patterns work as in allowedPaths. By default, the kubernetes and jwt methods allow all paths, and the other methods allow none.
    #[schemars(length(max = 256), inner(length(min = 1, max = 1024)))]
    pub allowed_write_paths: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaBundleRef {
    /// The kind of the object that holds the certificates: Secret or ConfigMap.
    pub kind: BundleKind,
    /// The object's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: String,
    /// The object's name.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The key that holds the certificates. Default: ca.crt.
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
    /// The controller logs in with Vault's Kubernetes method, as a ServiceAccount in the SecretSource's namespace.
    Kubernetes(ServiceAccountAuth),
    /// The controller logs in with Vault's JWT method, as a ServiceAccount in the SecretSource's namespace.
    Jwt(ServiceAccountAuth),
    /// The controller logs in with Vault's AppRole method. All namespaces share this one identity.
    AppRole(AppRoleAuth),
    /// The controller logs in with a TLS client certificate. All namespaces share this one identity.
    Cert(CertAuth),
    /// The controller uses a Vault token from a Secret. All namespaces share this one identity.
    Token(TokenAuth),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceAccountAuth {
    /// The path at which the auth method is mounted in Vault. Default: the method's name, which is kubernetes or jwt.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The Vault role to log in with, unless a SecretSource sets vaultAuth.role. The default is {namespace}, which stands for the SecretSource's namespace.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The ServiceAccount to log in as, unless a SecretSource sets vaultAuth.serviceAccount. Default: the ServiceAccount named default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
    /// The audience of the ServiceAccount's token. Default: vault.
    #[schemars(length(min = 1, max = 253))]
    pub audience: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppRoleAuth {
    /// The path at which the auth method is mounted in Vault. Default: approle.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The role ID of the AppRole.
    #[schemars(length(min = 1, max = 1024))]
    pub role_id: String,
    /// The Secret that holds the AppRole's secret ID. By default, the controller reads the key secret-id.
    pub secret_ref: KeyRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CertAuth {
    /// The path at which the auth method is mounted in Vault. Default: cert.
    #[schemars(length(min = 1, max = 253))]
    pub mount: Option<String>,
    /// The certificate role to log in with. By default, Vault uses any role that matches the certificate.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// The Secret that holds the client certificate in tls.crt, and its private key in tls.key.
    pub secret_ref: PairRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenAuth {
    /// The Secret that holds the Vault token. By default, the controller reads the key named token.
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
    /// The key that holds the credential. Default: secret-id for appRole, and token for the token method.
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
