//! Parses the placeholders of argocd-vault-plugin.
//!
//! The plugin replaces a placeholder by a value from Vault. A placeholder names its own path, as in
//! `<path:secret/data/db#password>`, or only a key, as in `<password>`. An annotation then gives the path.

use super::{Object, encoding::text_from_base64};

pub const ANNOTATION_PREFIX: &str = "avp.kubernetes.io/";

/// Reads text as the plugin would, with the settings from one object's annotations.
pub struct VaultPlugin<'a> {
    object: &'a Object,
}

pub enum Segment<'a> {
    Text(&'a str),
    Placeholder(Placeholder<'a>),
}

pub struct Placeholder<'a> {
    /// The path in the form that `vault kv get` takes.
    pub path: String,
    pub key: &'a str,
    /// `None` means the latest version.
    pub version: Option<&'a str>,
    /// What follows each `|`, such as `base64encode`.
    pub modifiers: Vec<&'a str>,
}

/// Where a placeholder leads, as it is written in the placeholder or in the annotations.
struct Address<'a> {
    path: &'a str,
    key: &'a str,
    version: Option<&'a str>,
}

impl<'a> VaultPlugin<'a> {
    pub fn for_object(object: &'a Object) -> Self {
        Self { object }
    }

    fn setting(&self, name: &str) -> Option<&'a str> {
        self.object.annotation(&format!("{ANNOTATION_PREFIX}{name}"))
    }

    pub fn is_enabled(&self, setting: &str) -> bool {
        self.setting(setting).is_some_and(|value| ["1", "t", "true"].contains(&value.to_lowercase().as_str()))
    }

    /// Whether there is a placeholder in `text`, or in what `text` decodes to as base64.
    pub fn has_placeholder(&self, text: &str) -> bool {
        self.split(text).is_some() || text_from_base64(text).is_some_and(|decoded| self.split(&decoded).is_some())
    }

    /// Splits `text` into its placeholders and the text around them. Returns `None` if it has no placeholder.
    pub fn split(&self, text: &'a str) -> Option<Vec<Segment<'a>>> {
        if !text.contains('<') || self.is_enabled("ignore") {
            return None;
        }
        let mut segments = Vec::new();
        let mut consumed = 0;
        // A placeholder is on one line, and has no other angle bracket inside.
        let mut opened_at = None;
        for (position, delimiter) in text.match_indices(['<', '>', '\n']) {
            if delimiter == ">"
                && let Some(start) = opened_at
                && let Some(placeholder) = self.parse(text.get(start + 1..position)?)
            {
                if consumed < start {
                    segments.push(Segment::Text(text.get(consumed..start)?));
                }
                segments.push(Segment::Placeholder(placeholder));
                consumed = position + 1;
            }
            opened_at = if delimiter == "<" { Some(position) } else { None };
        }
        if segments.is_empty() {
            return None;
        }
        if consumed < text.len() {
            segments.push(Segment::Text(text.get(consumed..)?));
        }
        Some(segments)
    }

    /// Parses what stands between the angle brackets.
    fn parse(&self, inside: &'a str) -> Option<Placeholder<'a>> {
        let mut stages = inside.split('|').map(str::trim);
        let Address { path, key, version } = self.address(stages.next()?)?;
        let (path, key, modifiers) = (path.trim().trim_matches('/'), key.trim(), stages.collect());
        if self.setting("kv-version") == Some("1") {
            return Some(Placeholder { path: path.into(), key, version: None, modifiers });
        }
        // The plugin takes the path of the HTTP API, in which KV v2 has `data` after the mount.
        let path = path.replacen("/data/", "/", 1);
        let version = version.map(str::trim).filter(|version| !["", "0", "latest"].contains(version));
        Some(Placeholder { path, key, version, modifiers })
    }

    /// `name` is `path:PATH#KEY`, `path:PATH#KEY#VERSION`, or a key alone.
    fn address(&self, name: &'a str) -> Option<Address<'a>> {
        if name.is_empty() {
            return None;
        }
        let Some((path, rest)) = name.strip_prefix("path:").and_then(|inline| inline.split_once('#')) else {
            return Some(Address { path: self.setting("path")?, key: name, version: self.setting("secret-version") });
        };
        Some(match rest.split_once('#') {
            Some((key, version)) => Address { path, key, version: Some(version) },
            None => Address { path, key: rest, version: None },
        })
    }
}
