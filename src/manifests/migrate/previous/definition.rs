//! Reads from a spec how one key of a Secret is made, in a form in which two Components can be compared.

use std::fmt;

use super::tags::field_uses;
use crate::{
    api::{CA_CRT, KeySpec, PasswordSource, SecretSourceSpec, SecretSpec, Source},
    material::PasswordLength,
};

/// How a SecretSource makes one key.
pub struct Definition {
    /// It is `None` for a key that comes from `include`.
    pub spec: Option<KeySpec>,
    /// The fields that the value is made of, in their order in it.
    pub inputs: Vec<Input>,
}

/// One use of a source's field.
pub struct Input {
    pub source_name: String,
    /// The source, then its issuer, and so on.
    lineage: Vec<Origin>,
    pub field: String,
    /// The text after the field in a template's tag, such as `| urlencode`.
    pub filters: String,
    /// The settings of the source, if it is a password.
    pub password: Option<PasswordSource>,
}

/// What decides the value of a source.
#[derive(PartialEq)]
enum Origin {
    /// The controller keeps the value under the source's name.
    Generated {
        name: String,
        kind: &'static str,
    },
    Fetched(Box<Source>),
    /// The SOPS file, whichever version of it the source holds.
    SopsFile,
}

impl Origin {
    fn vault_path(&self) -> Option<&str> {
        let Self::Fetched(source) = self else { return None };
        let Source::Vault(vault) = source.as_ref() else { return None };
        Some(&vault.path)
    }
}

/// One field of the secret at a path in Vault.
#[derive(Clone, Copy)]
pub struct VaultField<'a> {
    pub path: &'a str,
    pub field: &'a str,
}

impl Definition {
    /// Returns `None` if the spec does not tell of the key.
    pub fn read(spec: &SecretSourceSpec, secret: &SecretSpec, key: &str) -> Option<Self> {
        let Some(key_spec) = secret.data.get(key) else {
            return Some(Self { spec: None, inputs: vec![included_input(spec, secret, key)?] });
        };
        let mut inputs = Vec::new();
        if let Some(name) = &key_spec.from {
            let named = key_spec.field.as_deref().or(key_spec.pointer.as_deref());
            let field = named.or(spec.sources.get(name)?.default_field());
            inputs.extend(Input::new(spec, name, field.unwrap_or_default(), ""));
        }
        if let Some(template) = &key_spec.template {
            let uses = field_uses(template).into_iter();
            inputs.extend(uses.filter_map(|used| Input::new(spec, used.source, &used.field, &used.filters)));
        }
        Some(Self { spec: Some(key_spec.clone()), inputs })
    }

    /// That of a key to which the SecretSource gives no value.
    pub fn empty() -> Self {
        Self { spec: Some(KeySpec { value: Some(String::new()), ..Default::default() }), inputs: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.value.as_deref() == Some(""))
    }

    pub fn is_template(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.template.is_some())
    }

    /// Returns the field that is the whole value.
    pub fn copied(&self) -> Option<&Input> {
        self.inputs.first().filter(|_| !self.is_template())
    }

    /// Whether it is a template that has passwords of these lengths, in this order and without filters. It may have
    /// others between them.
    pub fn has_plain_passwords_of(&self, lengths: &[usize]) -> bool {
        let plain = self.inputs.iter().filter(|input| input.filters.is_empty());
        let mut own_lengths =
            plain.filter_map(|input| input.password.as_ref()).map(|settings| settings.shape().length());
        self.is_template() && lengths.iter().all(|length| own_lengths.any(|own| own == PasswordLength::Bytes(*length)))
    }

    pub fn has_generated_input(&self) -> bool {
        self.inputs.iter().any(Input::is_generated)
    }
}

impl Input {
    fn new(spec: &SecretSourceSpec, source_name: &str, field: &str, filters: &str) -> Option<Self> {
        let mut lineage = Vec::new();
        for name in spec.lineage(source_name) {
            let source = spec.sources.get(name)?;
            lineage.push(if source.is_made_here() {
                Origin::Generated { name: name.into(), kind: source.kind_name() }
            } else if matches!(source, Source::Sops(_)) {
                Origin::SopsFile
            } else {
                Origin::Fetched(Box::new(source.clone()))
            });
        }
        let password = match spec.sources.get(source_name) {
            Some(Source::Password(settings)) => Some(settings.clone()),
            _ => None,
        };
        Some(Self { source_name: source_name.into(), lineage, field: field.into(), filters: filters.into(), password })
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.lineage.first(), Some(Origin::Generated { .. }))
    }

    pub fn vault_field(&self) -> Option<VaultField<'_>> {
        Some(VaultField { path: self.lineage.first()?.vault_path()?, field: &self.field })
    }

    /// Whether both give the same text, provided that they are in the same SecretSource.
    pub fn is_same_as(&self, other: &Self) -> bool {
        // Every source of a chain of trust has the same `ca.crt`.
        let is_same_origin = if self.field == CA_CRT {
            self.lineage.last() == other.lineage.last()
        } else {
            self.lineage == other.lineage
        };
        is_same_origin && self.field == other.field && self.filters == other.filters
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.vault_field(), self.lineage.first()) {
            (Some(VaultField { path, field }), _) => write!(f, "Vault {path}#{field}")?,
            (None, Some(Origin::Generated { name, kind })) if name.as_str() == *kind => {
                write!(f, "a generated {kind}")?
            }
            (None, Some(Origin::Generated { name, kind })) => write!(f, "{kind} {name}")?,
            (None, _) => write!(f, "source {}", self.source_name)?,
        }
        match self.lineage.get(1) {
            Some(Origin::Generated { name, .. }) => write!(f, " issued by {name}")?,
            Some(issuer) => write!(f, " issued by the CA in {}", issuer.vault_path().unwrap_or("another source"))?,
            None => {}
        }
        if self.filters.is_empty() { Ok(()) } else { write!(f, " {}", self.filters) }
    }
}

fn included_input(spec: &SecretSourceSpec, secret: &SecretSpec, key: &str) -> Option<Input> {
    secret.inclusions().find_map(|inclusion| {
        let known_keys = inclusion.known_keys(spec.sources.get(inclusion.source)?)?;
        let known = known_keys.iter().find(|known| known.key == key)?;
        Input::new(spec, inclusion.source, known.field, "")
    })
}
