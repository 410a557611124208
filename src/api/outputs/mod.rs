//! The Secrets that a SecretSource publishes.

mod data_from;
mod pkcs12;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{data_from::*, pkcs12::*};
use super::{
    crds::{DNS_SUBDOMAIN, rule},
    limits,
};
pub use crate::template::KeyCase;
use crate::template::{self, Piece};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("(has(self.include) && size(self.include) > 0) || (has(self.dataFrom) && size(self.dataFrom) > 0) || (has(self.data) && size(self.data) > 0)", "needs include, dataFrom or data"),
    rule("!has(self.type) || !(self.type in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token', 'secretsource.dev/state'])", "type must not be a service account token, a bootstrap token or secretsource.dev/state"),
    rule("!has(self.name) || !self.name.endsWith('-secretsource-state')", "name must not end with -secretsource-state"),
]))]
pub struct SecretSpec {
    /// The name of the Secret. Default: the SecretSource's name.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: Option<String>,
    /// The type of the Secret. By default, it is the built-in type that fits the keys, such as kubernetes.io/tls, or Opaque if none fits. A Secret that already exists keeps its type.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 253))]
    pub type_: Option<String>,
    /// The labels that the controller puts on the Secret. Default: none.
    #[serde(default)]
    #[schemars(extend("maxProperties" = limits::METADATA))]
    pub labels: BTreeMap<String, String>,
    /// The annotations that the controller puts on the Secret. Default: none.
    #[serde(default)]
    #[schemars(extend("maxProperties" = limits::METADATA))]
    pub annotations: BTreeMap<String, String>,
    /// If true, the controller writes only these keys into a Secret that belongs to something else. It waits for that Secret to exist, and never creates or deletes it. Default: false.
    pub merge: Option<bool>,
    /// The names of sources whose values become keys of the Secret. For example, a certificate gives tls.crt, tls.key and ca.crt, but a ca gives only ca.crt. A password gives one key, which has the source's name.
    #[serde(default)]
    #[schemars(length(max = limits::SOURCES), inner(length(max = 40)))]
    pub include: Vec<String>,
    /// Includes sources as include does, and lets you choose and rename their keys. If data has a key of the same name, the key in data wins.
    #[serde(default)]
    #[schemars(length(max = limits::SOURCES))]
    pub data_from: Vec<DataFrom>,
    /// Single keys of the Secret, each with where its value comes from.
    #[serde(default)]
    #[schemars(extend("maxProperties" = limits::KEYS, "x-kubernetes-validations" = [
        rule("self.all(key, key.matches('^[-._a-zA-Z0-9]+$'))", "a key may have only letters, digits, '-', '_' and '.'"),
    ]))]
    pub data: BTreeMap<String, KeySpec>,
}

impl SecretSpec {
    pub fn name<'a>(&'a self, owner: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(owner)
    }

    pub fn merges(&self) -> bool {
        self.merge == Some(true)
    }

    /// How many templates and pointers it has.
    pub fn computed_parts(&self) -> usize {
        let keys = self.data.values().filter(|key| key.is_computed()).count();
        keys + self.data_from.iter().filter(|each| each.pointer.is_some()).count()
    }
}

/// Where the value of one key comes from. Set exactly one of from, template, value and pkcs12.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("(has(self.from) ? 1 : 0) + (has(self.template) ? 1 : 0) + (has(self.value) ? 1 : 0) + (has(self.pkcs12) ? 1 : 0) == 1", "needs exactly one of from, template, value and pkcs12"),
    rule("!has(self.decode) || !has(self.pkcs12)", "decode cannot be used with pkcs12"),
    rule("!has(self.field) || has(self.from)", "field can be set only together with from"),
    rule("!has(self.pointer) || (has(self.from) && !has(self.field))", "pointer can be set only together with from, and not with field"),
    rule("!has(self.optional) || has(self.from)", "optional can be set only together with from"),
]))]
pub struct KeySpec {
    /// The name of the source to copy the value from.
    #[schemars(length(max = 40))]
    pub from: Option<String>,
    /// The field of the source to copy. It is optional if the source has only one main field, as a password does.
    #[schemars(length(min = 1, max = 1024))]
    pub field: Option<String>,
    /// A JSON Pointer to a nested value in the source, such as /db/user. Use it instead of field.
    #[schemars(length(min = 1, max = 1024))]
    pub pointer: Option<String>,
    /// If true, the controller leaves the key out while the source lacks the field or nested value, instead of reporting an error. Default: false.
    pub optional: Option<bool>,
    /// A Jinja template that makes the value from the fields of sources. In the template, db.user is the field user of the source db.
    #[schemars(length(max = limits::TEMPLATE_BYTES))]
    pub template: Option<String>,
    /// A fixed value. Do not put a secret here, because anyone who can read this object can see it.
    #[schemars(length(max = limits::VALUE_BYTES))]
    pub value: Option<String>,
    /// Makes the value a PKCS#12 keystore or truststore, as Java programs use.
    pub pkcs12: Option<Pkcs12Spec>,
    /// Set this to base64 to decode the value before it goes into the Secret. By default, nothing is decoded.
    pub decode: Option<Decode>,
}

/// How the value of one key is made from sources.
pub enum KeyEncoding<'a> {
    Field { source: &'a str, field: Option<&'a str> },
    Pointer { source: &'a str, pointer: &'a str },
    Template(&'a str),
    Literal(&'a str),
    Pkcs12(&'a Pkcs12Spec),
}

impl KeySpec {
    /// Whether making it takes work that grows with its sources, whatever the size of the result.
    pub fn is_computed(&self) -> bool {
        self.template.is_some() || self.pointer.is_some()
    }

    /// The pieces of its template, if that is simple and its output is published as it is.
    pub fn pieces(&self) -> Option<Vec<Piece>> {
        if self.decode.is_some() {
            return None;
        }
        template::pieces(self.template.as_ref()?)
    }

    /// The one way that a valid spec sets.
    pub fn encoding(&self) -> KeyEncoding<'_> {
        let Self { from, field, pointer, template, value, pkcs12, optional: _, decode: _ } = self;
        if let Some(store) = pkcs12 {
            return KeyEncoding::Pkcs12(store);
        }
        match (from, pointer, template) {
            (Some(source), Some(pointer), _) => KeyEncoding::Pointer { source, pointer },
            (Some(source), None, _) => KeyEncoding::Field { source, field: field.as_deref() },
            (None, _, Some(text)) => KeyEncoding::Template(text),
            (None, _, None) => KeyEncoding::Literal(value.as_deref().unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decode {
    Base64,
}
