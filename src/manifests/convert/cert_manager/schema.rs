//! Lists the fields of a Certificate that the conversion knows. Any other field keeps a Certificate as it is.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use crate::api::Span;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CertificateSpec {
    #[serde(rename = "isCA")]
    pub is_ca: bool,
    pub common_name: String,
    pub subject: Subject,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<String>,
    pub uris: Vec<String>,
    pub email_addresses: Vec<String>,
    pub usages: Vec<String>,
    pub duration: Option<Span>,
    pub renew_before: Option<Span>,
    pub renew_before_percentage: Option<u8>,
    pub private_key: PrivateKey,
    pub name_constraints: Option<NameConstraints>,
    pub secret_template: SecretTemplate,
    pub keystores: Keystores,
    pub additional_output_formats: Vec<OutputFormat>,
    // The inventory reads these two.
    secret_name: IgnoredAny,
    issuer_ref: IgnoredAny,
    // These affect only the CertificateRequests.
    encode_usages_in_request: IgnoredAny,
    revision_history_limit: IgnoredAny,
    signature_algorithm: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Subject {
    pub organizations: Vec<String>,
    pub organizational_units: Vec<String>,
    pub countries: Vec<String>,
    pub provinces: Vec<String>,
    pub localities: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PrivateKey {
    pub algorithm: String,
    pub size: u32,
    pub encoding: String,
    pub rotation_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NameConstraints {
    pub critical: bool,
    pub permitted: PermittedNames,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PermittedNames {
    pub dns_domains: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretTemplate {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keystores {
    pub jks: Keystore,
    pub pkcs12: Keystore,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Keystore {
    pub create: bool,
    pub profile: String,
    pub password: String,
    pub password_secret_ref: PasswordRef,
    // Only a JKS store has it.
    alias: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PasswordRef {
    pub name: String,
    pub key: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputFormat {
    #[serde(rename = "type")]
    pub encoding: OutputEncoding,
}

#[derive(Deserialize)]
pub enum OutputEncoding {
    #[serde(rename = "DER")]
    Der,
    #[serde(rename = "CombinedPEM")]
    CombinedPem,
}
