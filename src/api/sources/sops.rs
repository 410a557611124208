//! The `sops` source.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, Location, ObjectInput, Role, SopsFile, SopsText, SourceKind};
use crate::api::{
    BundleKind, SecretSourceSpec,
    annotations::{ALLOW, ALLOW_DECRYPT},
    crds::{DNS_LABEL, DNS_SUBDOMAIN, rule},
    is_label, is_secret_key, is_subdomain, limits,
    validate::Checker,
};

const DEFAULT_AGE_KEY: &str = "sops-age";
const ONE_PLACE: &str = "needs exactly one of text, configMap and secret";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("(has(self.text) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1", ONE_PLACE),
]))]
pub struct SopsSource {
    /// The content of the encrypted file, exactly as sops wrote it. Set exactly one of text, configMap and secret.
    #[schemars(length(min = 1, max = limits::SOPS_TEXT_BYTES))]
    pub text: Option<Arc<str>>,
    /// The ConfigMap in this namespace that holds the encrypted file.
    pub config_map: Option<FileRef>,
    /// The Secret in this namespace that holds the encrypted file.
    pub secret: Option<FileRef>,
    /// The format of the file: yaml, json, dotenv, ini or binary. By default, the controller detects it from the content.
    pub format: Option<SopsFormat>,
    /// The Secret that holds the age private keys with which to decrypt the file. Default: the Secret sops-age in this namespace.
    pub age_key: Option<AgeKeyRef>,
    /// If true, it is not an error when the ConfigMap or Secret that should hold the file is missing, or lacks the key. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileRef {
    /// The object's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that holds the file.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgeKeyRef {
    /// The name of the Secret. Default: sops-age.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: Option<String>,
    /// The namespace of the Secret. A Secret in another namespace must allow its use with the annotation secretsource.dev/allow-decrypt. Default: the SecretSource's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SopsFormat {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}

impl SopsSource {
    fn text(&self) -> SopsText {
        let stored = |kind, file: &FileRef| {
            let (name, key) = (file.name.clone(), Some(file.key.clone()));
            SopsText::Stored(ObjectInput { kind, namespace: None, name, key, consent: ALLOW })
        };
        match (&self.config_map, &self.secret) {
            (Some(file), _) => stored(BundleKind::ConfigMap, file),
            (None, Some(file)) => stored(BundleKind::Secret, file),
            (None, None) => SopsText::Inline(self.text.clone().unwrap_or_default()),
        }
    }

    fn age_key(&self) -> ObjectInput {
        let AgeKeyRef { name, namespace } = self.age_key.clone().unwrap_or_default();
        let name = name.unwrap_or_else(|| DEFAULT_AGE_KEY.into());
        ObjectInput { kind: BundleKind::Secret, namespace, name, key: None, consent: ALLOW_DECRYPT }
    }
}

impl SourceKind for SopsSource {
    fn role(&self) -> Role<'_> {
        let file = SopsFile { text: self.text(), format: self.format, age_key: self.age_key() };
        Role::Fetched(Fetched::Remote(Location::Sops(Box::new(file))))
    }

    fn describe(&self) -> String {
        match self.text() {
            SopsText::Inline(_) => "SOPS file in the spec".into(),
            SopsText::Stored(ObjectInput { kind, name, key, .. }) => {
                format!("SOPS file {} in {kind:?} {name}", key.unwrap_or_default())
            }
        }
    }

    /// A connection may open the file, and has no say in what it holds.
    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        let places = [self.text.is_some(), self.config_map.is_some(), self.secret.is_some()];
        check.need(places.into_iter().filter(|is_set| *is_set).count() == 1, at, ONE_PLACE);
        check.text(self.text.as_deref(), limits::SOPS_TEXT_BYTES, format_args!("{at}.text"));
        for (field, file) in [("configMap", &self.config_map), ("secret", &self.secret)] {
            if let Some(FileRef { name, key }) = file {
                check.name(Some(name), is_subdomain, format_args!("{at}.{field}.name"));
                check.name(Some(key), is_secret_key, format_args!("{at}.{field}.key"));
            }
        }
        let age_key = self.age_key();
        check.secret_name(&age_key.name, format_args!("{at}.ageKey.name"));
        check.name(age_key.namespace.as_deref(), is_label, format_args!("{at}.ageKey.namespace"));
    }
}
