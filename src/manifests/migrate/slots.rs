//! The Secrets to replace, each key with its value in both renders.

use std::collections::BTreeSet;

use super::{Options, Renders, Report, sources::Recipe};
use crate::manifests::{
    Object,
    pem::holds_private_key,
    placeholder::Plugin,
    secret::{self, Entry},
};

/// The cluster fills these in, or reads them as credentials of its own.
const TOKEN_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// One value in both renders. It is secret, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Sample {
    pub a: Vec<u8>,
    pub b: Vec<u8>,
}

impl Sample {
    pub fn new(a: impl Into<Vec<u8>>, b: impl Into<Vec<u8>>) -> Self {
        Self { a: a.into(), b: b.into() }
    }

    pub fn varies(&self) -> bool {
        self.a != self.b
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Generate,
    Literal,
}

pub struct Slot<'a> {
    pub key: &'a str,
    pub entry: Entry<'a>,
    /// Empty where the entry is a placeholder.
    pub value: Sample,
    pub has_placeholder: bool,
    pub mode: Mode,
    /// The Vault path and field that an earlier Component reads it from.
    pub was_at: Option<(String, String)>,
    /// Empty, and left to whatever fills it.
    pub is_unowned: bool,
    /// `None` until it is found, and if there is none.
    pub recipe: Option<Recipe>,
}

pub struct Secret<'a> {
    pub object: &'a Object,
    pub namespace: &'a str,
    pub slots: Vec<Slot<'a>>,
    /// The chart has added it since an earlier Component, so no release has it yet.
    pub is_new: bool,
}

/// In the order of their names, so that the order of a render changes nothing.
pub fn gather<'a>(renders: &Renders<'a>, options: &Options, report: &mut Report) -> Result<Vec<Secret<'a>>, String> {
    let mut objects: Vec<_> = renders.first.iter().filter(|object| object.is_secret()).collect();
    objects.sort_by_key(|object| (renders.namespace_of(object), object.name()));
    check_named(&objects, options)?;
    let mut seen = BTreeSet::new();
    let mut secrets = Vec::new();
    for object in objects {
        let namespace = renders.namespace_of(object);
        if !seen.insert((namespace, object.name())) {
            report.problem(object, "", "is rendered twice, which kustomize refuses");
        } else if let Some(slots) = slots(object, renders, options, report) {
            secrets.push(Secret { object, namespace, slots, is_new: false });
        }
    }
    Ok(secrets)
}

fn check_named(secrets: &[&Object], options: &Options) -> Result<(), String> {
    for (flag, names) in [("--generate", &options.generate), ("--literal", &options.literal)] {
        for name in names {
            let refuse = |why: &str| Err(format!("{flag} {name}: {why}"));
            let Some((secret, key)) = name.split_once('/') else { return refuse("write it as SECRET/KEY") };
            let Some(secret) = secrets.iter().find(|object| object.name() == secret) else {
                return refuse("the render has no Secret of that name");
            };
            let entries = secret::entries(secret);
            let Some(entry) = entries.get(key) else {
                let keys: Vec<_> = entries.into_keys().collect();
                return refuse(&format!("that Secret has only the keys [{}]", keys.join(", ")));
            };
            if flag == "--generate" && Plugin::of(secret).finds(entry.text) {
                return refuse("that key holds a placeholder, so its value stays in Vault");
            } else if flag == "--literal" && options.generate.contains(name) {
                return refuse("--generate names it too");
            } else if flag == "--literal" && holds_private_key(entry.text.as_bytes()) {
                return refuse("that key holds a private key, which must not reach git");
            }
        }
    }
    Ok(())
}

fn slots<'a>(
    object: &'a Object,
    renders: &Renders<'a>,
    options: &Options,
    report: &mut Report,
) -> Option<Vec<Slot<'a>>> {
    let (entries, plugin) = (secret::entries(object), Plugin::of(object));
    let mode = |key: &str| match format!("{}/{key}", object.name()) {
        name if options.generate.contains(&name) => Mode::Generate,
        name if options.literal.contains(&name) => Mode::Literal,
        _ => Mode::Auto,
    };
    let mut leave = |field: &str, why: &str| {
        report.problem(object, field, format!("{why}, so the Secret is left as it is"));
        None
    };
    let Some(twin) = renders.twin(object) else { return leave("", "is not in the second render") };
    let others = secret::entries(twin);
    if let Some(field) = secret::misshapen(object) {
        return leave(&field, "is not as a Secret has it");
    } else if !object.root.get("sops").is_null() {
        return leave("sops", "is still encrypted; decrypt it before migrate reads it. Until then it has no values");
    } else if !entries.keys().eq(others.keys()) {
        return leave("", "has other keys in the second render");
    } else if entries.iter().all(|(key, entry)| entry.text.is_empty() && mode(key) != Mode::Generate) {
        report.note(object, "", "is empty, so it is left as it is; something else may fill it");
        return None;
    } else if TOKEN_TYPES.contains(&secret::type_of(object)) {
        return leave("type", "is a token type, which a SecretSource may not publish");
    } else if object.name().is_empty() || plugin.finds(object.name()) {
        return leave("metadata.name", "is not a fixed name");
    } else if object.annotation("helm.sh/hook").is_some_and(|hooks| hooks.starts_with("test")) {
        return leave("", "belongs to a Helm test (render with --skip-tests)");
    }
    let mut slots = Vec::new();
    for ((key, entry), other) in entries.into_iter().zip(others.into_values()) {
        let has_placeholder = plugin.finds(entry.text);
        let value = match (entry.value(), other.value()) {
            _ if has_placeholder && entry.text != other.text => {
                return leave(&entry.field, "holds a placeholder and also differs between the renders");
            }
            _ if has_placeholder => Sample::default(),
            (Some(a), Some(b)) => Sample { a, b },
            _ if is_stray_placeholder(entry.text.as_bytes()) => return leave(&entry.field, STRAY),
            _ => return leave(&entry.field, "is not base64"),
        };
        if mode(key) == Mode::Auto && is_stray_placeholder(&value.a) {
            return leave(&entry.field, STRAY);
        } else if value.a.starts_with(b"ENC[AES256_GCM,") {
            return leave(&entry.field, "is still encrypted by SOPS (render with the values decrypted)");
        }
        slots.push(Slot {
            key,
            entry,
            value,
            has_placeholder,
            mode: mode(key),
            was_at: None,
            is_unowned: false,
            recipe: None,
        });
    }
    Some(slots)
}

const STRAY: &str = "looks like a placeholder, but no avp.kubernetes.io/path says where it leads (if it is a value, name it with --literal or --generate)";

fn is_stray_placeholder(value: &[u8]) -> bool {
    let inside = value.strip_prefix(b"<").and_then(|rest| rest.strip_suffix(b">"));
    inside
        .is_some_and(|name| !name.is_empty() && name.iter().all(|b| b.is_ascii_alphanumeric() || b"-_. |".contains(b)))
}
