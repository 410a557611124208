//! `pkcs12`: a keystore or a truststore, as Java reads them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Source, TLS_KEY, crds::rule, is_secret_key, limits, validate::Checker},
    material::pkcs12,
};

/// A PKCS#12 file: a keystore with certificate, or a truststore with trust.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.certificate) != has(self.trust)", "needs exactly one of certificate and trust"),
    rule("!has(self.alias) || has(self.certificate)", "alias can be set only together with certificate"),
]))]
pub struct Pkcs12Spec {
    /// Makes a keystore from the tls.key and tls.crt of this source. Set either certificate or trust.
    #[schemars(length(max = 40))]
    pub certificate: Option<String>,
    /// The name of the entry in the keystore. Default: the source's name.
    #[schemars(length(min = 1, max = 253))]
    pub alias: Option<String>,
    /// Makes a truststore from the root certificates of these sources. Set either certificate or trust.
    #[schemars(length(min = 1, max = limits::SOURCES), inner(length(max = 40)))]
    pub trust: Option<Vec<String>>,
    /// The password that protects the store and the private key in it. Set either from or value.
    pub password: StorePassword,
}

/// Exactly one of from and value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.from) != has(self.value)", "needs exactly one of from and value"),
    rule("!has(self.field) || has(self.from)", "field can be set only together with from"),
]))]
pub struct StorePassword {
    /// The name of the source that holds the password.
    #[schemars(length(max = 40))]
    pub from: Option<String>,
    /// The field of the source that holds the password. It is optional if the source has only one main field, as a password does.
    #[schemars(length(min = 1, max = 1024))]
    pub field: Option<String>,
    /// A fixed password that is not secret, such as changeit.
    #[schemars(length(min = 1, max = pkcs12::LONGEST_PASSWORD))]
    pub value: Option<String>,
}

/// What a store holds.
pub enum StoreKind<'a> {
    Keystore { source: &'a str, alias: &'a str },
    Truststore { sources: &'a [String] },
}

impl Pkcs12Spec {
    /// The one kind that a valid spec sets.
    pub fn kind(&self) -> StoreKind<'_> {
        match &self.certificate {
            Some(source) => StoreKind::Keystore { source, alias: self.alias.as_ref().unwrap_or(source) },
            None => StoreKind::Truststore { sources: self.trust.as_deref().unwrap_or_default() },
        }
    }
}

impl Checker<'_> {
    pub(in crate::api) fn pkcs12(&mut self, store: &Pkcs12Spec, at: &str) {
        let Pkcs12Spec { certificate, alias, trust, password } = store;
        self.need(certificate.is_some() != trust.is_some(), at, "needs exactly one of certificate and trust");
        self.need(alias.is_none() || certificate.is_some(), at, "alias can be set only together with certificate");
        self.name(alias.as_deref(), is_secret_key, format_args!("{at}.alias"));
        if let Some(name) = certificate {
            let field = format_args!("{at}.certificate");
            match self.spec.sources.get(name).map(Source::fields) {
                None => self.need(false, field, format_args!("{name} is not a source")),
                Some(None) => {}
                Some(Some(fields)) => {
                    self.need(fields.contains(&TLS_KEY), field, format_args!("{name} has no {TLS_KEY}"));
                }
            }
        }
        if let Some(names) = trust {
            self.need(!names.is_empty(), format_args!("{at}.trust"), "must not be empty");
            self.sources_of_roots(names, &format!("{at}.trust"));
        }
        self.store_password(password, &format!("{at}.password"));
    }

    fn store_password(&mut self, password: &StorePassword, at: &str) {
        let StorePassword { from, field, value } = password;
        self.need(from.is_some() != value.is_some(), at, "needs exactly one of from and value");
        self.need(field.is_none() || from.is_some(), at, "field can be set only together with from");
        if let Some(from) = from {
            self.copied_field(from, field.as_deref(), at);
        }
        if let Some(Err(why)) = value.as_ref().map(|value| pkcs12::check_password(value.as_bytes())) {
            self.need(false, format_args!("{at}.value"), why);
        }
    }
}
