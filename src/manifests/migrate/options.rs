//! Holds what the user asked for, and checks it against the render.

use crate::manifests::{
    Object,
    pem::holds_private_key,
    placeholder::VaultPlugin,
    secret::{self, Entry},
};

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
