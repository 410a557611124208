//! Holds what the user asked for, and checks it against the render.

use super::{
    fields::{field_name, find_field},
    tool::Tool,
};
use crate::manifests::{
    Object,
    pem::holds_private_key,
    placeholder::VaultPlugin,
    secret::{self, Entry},
    shell::shell_quote,
};

#[derive(Default)]
pub struct Options {
    /// The release's namespace.
    pub namespace: String,
    /// The folder in Vault for fixed values. The default is `secret/<namespace>`.
    pub vault_prefix: Option<String>,
    /// The release is already running, so its live values must be kept.
    pub existing: bool,
    /// The keys that `--generate` names, each as `SECRET/KEY`.
    pub generate: Vec<String>,
    /// The keys that `--literal` names, each as `SECRET/KEY`.
    pub literal: Vec<String>,
    /// The fields that `--fix` sets or removes, each as `KIND/NAME:PATH=VALUE` or `KIND/NAME:PATH`.
    pub fix: Vec<String>,
    /// The fields that `--keep` names, each as `KIND/NAME:PATH`.
    pub keep: Vec<String>,
    /// The command stores the fixed values in Vault, and fails if Vault has others.
    pub push: bool,
    /// The renders have dummies for the values of a SOPS file.
    pub has_sops_file: bool,
    /// The secrets are in a SOPS file, and every other value is from the chart or from a plain file.
    pub plain_values_are_in_git: bool,
    /// The renders were made at different times, so the time of rendering varies in them.
    pub renders_span_time: bool,
    pub tool: Option<Tool>,
}

/// What the user said about one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The user said nothing, so the renders decide.
    Auto,
    /// Generate the value, even if it is fixed.
    Generate,
    /// The value is not secret, so write it into the SecretSource.
    Literal,
}

impl Options {
    pub(super) fn mode(&self, secret: &Object, key: &str) -> Mode {
        let name = format!("{}/{key}", secret.name());
        if self.generate.contains(&name) {
            Mode::Generate
        } else if self.literal.contains(&name) {
            Mode::Literal
        } else {
            Mode::Auto
        }
    }

    /// Whether the user has said that a field is right as it is.
    pub(super) fn keeps(&self, object: &Object, path: &str) -> bool {
        self.keep.contains(&field_name(object, path))
    }

    pub(super) fn check_kept_fields(&self, render: &[Object]) -> Result<(), String> {
        for name in &self.keep {
            find_field(name, render).map_err(|why| format!("--keep {name}: {why}"))?;
        }
        Ok(())
    }

    /// Returns the folder in Vault for the fixed values of a namespace. It ends with a slash.
    pub(super) fn vault_folder(&self, namespace: &str) -> String {
        match &self.vault_prefix {
            Some(prefix) if namespace == self.namespace => format!("{prefix}/"),
            Some(prefix) => format!("{prefix}/{namespace}/"),
            None => format!("secret/{namespace}/"),
        }
    }

    /// Checks that each key of `--generate` and `--literal` exists, and can be treated in that way.
    pub(super) fn check_named_keys(&self, secrets: &[&Object]) -> Result<(), String> {
        for name in &self.generate {
            check_generate(name, secrets).map_err(|why| format!("--generate {name}: {why}"))?;
        }
        for name in &self.literal {
            self.check_literal(name, secrets).map_err(|why| format!("--literal {name}: {why}"))?;
        }
        Ok(())
    }

    fn check_literal(&self, name: &String, secrets: &[&Object]) -> Result<(), String> {
        let (_, entry) = find_named_key(name, secrets)?;
        if self.generate.contains(name) {
            return Err("--generate names it too".into());
        }
        if holds_private_key(entry.text.as_bytes()) {
            return Err("that key holds a private key, which must not reach git".into());
        }
        Ok(())
    }
}

/// Returns the flag that keeps a field, as the user can paste it.
pub fn keep_flag(object: &Object, path: &str) -> String {
    format!("--keep {}", shell_quote(&field_name(object, path)))
}

fn check_generate(name: &str, secrets: &[&Object]) -> Result<(), String> {
    let (secret, entry) = find_named_key(name, secrets)?;
    if VaultPlugin::for_object(secret).has_placeholder(entry.text) {
        return Err("that key holds a placeholder, so its value stays in Vault".into());
    }
    Ok(())
}

fn find_named_key<'a>(name: &str, secrets: &[&'a Object]) -> Result<(&'a Object, Entry<'a>), String> {
    let (secret_name, key) = name.split_once('/').ok_or("write it as SECRET/KEY")?;
    let Some(secret) = secrets.iter().find(|secret| secret.name() == secret_name) else {
        return Err("the render has no Secret of that name".into());
    };
    let mut entries = secret::entries(secret);
    let Some(entry) = entries.remove(key) else {
        let keys: Vec<_> = entries.into_keys().collect();
        return Err(format!("that Secret has only the keys [{}]", keys.join(", ")));
    };
    Ok((secret, entry))
}
