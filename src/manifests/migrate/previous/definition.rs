//! Reads from a spec how one key of a Secret is made, in a form in which two Components can be compared.

use std::fmt;

use crate::api::{CA_CRT, KeySpec, SecretSourceSpec, SecretSpec, Source, VALUE};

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
            let field = key_spec.field.as_deref().or(spec.sources.get(name)?.default_field());
            inputs.extend(Input::new(spec, name, field.unwrap_or_default(), ""));
        }
        if let Some(template) = &key_spec.template {
            inputs.extend(template.split("{{").skip(1).filter_map(|tag| input_in_tag(spec, tag)));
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
            } else {
                Origin::Fetched(Box::new(source.clone()))
            });
        }
        Some(Self { source_name: source_name.into(), lineage, field: field.into(), filters: filters.into() })
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.lineage.first(), Some(Origin::Generated { .. }))
    }

    pub fn vault_field(&self) -> Option<VaultField<'_>> {
        Some(VaultField { path: self.lineage.first()?.vault_path()?, field: &self.field })
    }

    pub fn is_password(&self) -> bool {
        self.is_generated() && self.field == VALUE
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

/// Reads the text after a `{{`. `migrate` writes a tag as `{{ db.password | urlencode }}` or `{{ db["tls.crt"] }}`.
fn input_in_tag(spec: &SecretSourceSpec, tag: &str) -> Option<Input> {
    let (source_name, rest) = split_identifier(tag.trim_start());
    let (field, rest) = match rest.strip_prefix('[') {
        Some(index) => {
            let mut strings = serde_json::Deserializer::from_str(index).into_iter::<String>();
            let field = strings.next()?.ok()?;
            (field, index.get(strings.byte_offset()..)?.strip_prefix(']')?)
        }
        None => {
            let (field, rest) = split_identifier(rest.strip_prefix('.')?);
            (field.into(), rest)
        }
    };
    let (filters, _) = rest.split_once("}}")?;
    Input::new(spec, source_name, &field, filters.trim())
}

fn split_identifier(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}
