//! The placeholders of argocd-vault-plugin.

use super::{Object, encoding::from_base64};

pub const ANNOTATION_PREFIX: &str = "avp.kubernetes.io/";

/// What an object's annotations tell the plugin.
pub struct Plugin<'a> {
    object: &'a Object,
}

pub enum Segment<'a> {
    Text(&'a str),
    Placeholder(Placeholder<'a>),
}

pub struct Placeholder<'a> {
    /// As `vault kv get` takes it.
    pub path: String,
    pub key: &'a str,
    pub version: Option<&'a str>,
    pub modifiers: Vec<&'a str>,
}

impl<'a> Plugin<'a> {
    pub fn of(object: &'a Object) -> Self {
        Self { object }
    }

    fn setting(&self, name: &str) -> Option<&'a str> {
        self.object.annotation(&format!("{ANNOTATION_PREFIX}{name}"))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.setting(name).is_some_and(|value| ["1", "t", "true"].contains(&value.to_lowercase().as_str()))
    }

    /// Whether there is a placeholder in a text, or in what it decodes to as base64.
    pub fn finds(&self, text: &str) -> bool {
        self.split(text).is_some() || decoded(text).is_some_and(|text| self.split(&text).is_some())
    }

    /// `None` when the text has no placeholder.
    pub fn split<'t>(&self, text: &'t str) -> Option<Vec<Segment<'t>>>
    where
        'a: 't,
    {
        if !text.contains('<') || self.is_on("ignore") {
            return None;
        }
        let (mut segments, mut done, mut open) = (Vec::new(), 0, None);
        for (at, mark) in text.match_indices(['<', '>', '\n']) {
            if let (Some(start), ">") = (open, mark)
                && let Some(placeholder) = self.parse(text.get(start + 1..at)?)
            {
                segments.extend([Segment::Text(text.get(done..start)?), Segment::Placeholder(placeholder)]);
                done = at + 1;
            }
            open = (mark == "<").then_some(at);
        }
        segments.push(Segment::Text(text.get(done..)?));
        segments.retain(|segment| !matches!(segment, Segment::Text("")));
        (done > 0).then_some(segments)
    }

    fn parse<'t>(&self, inside: &'t str) -> Option<Placeholder<'t>>
    where
        'a: 't,
    {
        let mut stages = inside.split('|').map(str::trim);
        let name = stages.next().filter(|name| !name.is_empty())?;
        let (path, key, version) = match name.strip_prefix("path:").and_then(|rest| rest.split_once('#')) {
            Some((path, rest)) => match rest.split_once('#') {
                Some((key, version)) => (path, key, Some(version)),
                None => (path, rest, None),
            },
            None => (self.setting("path")?, name, self.setting("secret-version")),
        };
        // The plugin takes the path of the HTTP API, in which KV v2 has `data` after the mount.
        let versioned = self.setting("kv-version") != Some("1");
        let path = path.trim().trim_matches('/');
        Some(Placeholder {
            path: if versioned { path.replacen("/data/", "/", 1) } else { path.into() },
            key: key.trim(),
            version: version.map(str::trim).filter(|version| versioned && !["", "0", "latest"].contains(version)),
            modifiers: stages.collect(),
        })
    }
}

/// The text that a base64 value stands for.
pub fn decoded(text: &str) -> Option<String> {
    String::from_utf8(from_base64(text.as_bytes())?).ok()
}
