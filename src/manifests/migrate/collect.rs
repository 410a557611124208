//! Picks the Secrets that can be replaced, and finds the draws of each key.

use std::collections::BTreeSet;

use super::{
    draws::Draws,
    options::{Mode, Options},
    renders::Renders,
    secrets::{Secret, SecretKey},
};
use crate::{
    api::TOKEN_TYPES,
    manifests::{
        Object,
        convert::Conversion,
        placeholder::VaultPlugin,
        report::Report,
        search::contains,
        secret::{self, Entry},
    },
};

const STRAY_PLACEHOLDER: &str = "looks like a placeholder, but no avp.kubernetes.io/path says where it leads \
    (if it is a value, name it with --literal or --generate)";

/// Why a Secret is left as it is.
enum Skip {
    /// It has no values, so there is nothing to replace.
    Empty,
    Problem(&'static str),
    FieldProblem {
        path: String,
        why: &'static str,
    },
}

impl Skip {
    fn at(path: &str, why: &'static str) -> Self {
        Self::FieldProblem { path: path.into(), why }
    }

    fn report(self, object: &Object, report: &mut Report) {
        let left = |why| format!("{why}, so the Secret is left as it is");
        match self {
            Self::Empty => report.note(object, "is empty, so it is left as it is; something else may fill it"),
            Self::Problem(why) => report.problem(object, left(why)),
            Self::FieldProblem { path, why } => report.problem_at(object, &path, left(why)),
        }
    }
}

/// Returns the Secrets by namespace and name. Each Secret that it leaves out is reported.
pub fn replaceable_secrets<'a>(
    renders: &'a Renders,
    conversion: &Conversion,
    options: &Options,
    report: &mut Report,
) -> Vec<Secret<'a>> {
    let mut seen = BTreeSet::new();
    let mut secrets = Vec::new();
    for object in renders.secrets().into_iter().filter(|object| !conversion.has_claimed(object)) {
        let namespace = renders.namespace_of(object);
        if !seen.insert((namespace, object.name())) {
            report.problem(object, "is rendered twice, which kustomize refuses");
            continue;
        }
        match read_keys(object, renders, options) {
            Ok(keys) => secrets.push(Secret { object, namespace, keys, is_rendered: true, is_new: false }),
            Err(skip) => skip.report(object, report),
        }
    }
    secrets
}

fn read_keys<'a>(object: &'a Object, renders: &'a Renders, options: &Options) -> Result<Vec<SecretKey<'a>>, Skip> {
    let versions = renders.versions(object).ok_or(Skip::Problem("is not in every render"))?;
    let all_entries: Vec<_> = versions.into_iter().map(secret::entries).collect();
    let entries = secret::entries(object);
    check_replaceable(object, options)?;
    if all_entries.iter().any(|other| !other.keys().eq(entries.keys())) {
        return Err(Skip::Problem("has other keys in another render"));
    }

    let plugin = VaultPlugin::for_object(object);
    let mut keys = Vec::new();
    for (name, entry) in entries {
        let versions: Vec<_> = all_entries.iter().filter_map(|entries| entries.get(name)).collect();
        let mode = options.mode(object, name);
        // Random symbols may look like a placeholder in one render, but not like one that names its path.
        let names_path = contains(&entry.value_or_text(), b"<path:") && plugin.has_placeholder(entry.text);
        let has_placeholder = names_path || versions.iter().all(|version| plugin.has_placeholder(version.text));
        if has_placeholder && versions.iter().any(|version| version.text != entry.text) {
            return Err(Skip::at(&entry.field, "holds a placeholder and also differs between the renders"));
        }
        let value = if has_placeholder { Draws::default() } else { read_value(&entry, &versions, mode)? };
        keys.push(SecretKey { has_placeholder, ..SecretKey::new(name, entry, value, mode) });
    }
    Ok(keys)
}

/// Makes the checks that concern the Secret as a whole.
fn check_replaceable(object: &Object, options: &Options) -> Result<(), Skip> {
    if let Some(path) = secret::malformed_field(object) {
        return Err(Skip::at(&path, "is not as a Secret has it"));
    }
    if !object.root.get("sops").is_null() {
        let why = "is still encrypted; decrypt it before migrate reads it. Until then it has no values";
        return Err(Skip::at("sops", why));
    }
    let entries = secret::entries(object);
    if entries.iter().all(|(key, entry)| entry.text.is_empty() && options.mode(object, key) != Mode::Generate) {
        return Err(Skip::Empty);
    }
    if TOKEN_TYPES.contains(&secret::type_of(object)) {
        return Err(Skip::at("type", "is a token type, which a SecretSource may not publish"));
    }
    if object.name().is_empty() || VaultPlugin::for_object(object).has_placeholder(object.name()) {
        return Err(Skip::at("metadata.name", "is not a fixed name"));
    }
    if object.is_helm_test() {
        return Err(Skip::Problem("belongs to a Helm test (render with --skip-tests)"));
    }
    Ok(())
}

/// Decodes the value of a key that has no placeholder.
fn read_value(entry: &Entry, versions: &[&Entry], mode: Mode) -> Result<Draws, Skip> {
    let Some(value) = versions.iter().map(|version| version.value()).collect::<Option<Vec<_>>>().map(Draws::new) else {
        let why = if looks_like_placeholder(entry.text.as_bytes()) { STRAY_PLACEHOLDER } else { "is not base64" };
        return Err(Skip::at(&entry.field, why));
    };
    if mode == Mode::Auto && value.iter().all(looks_like_placeholder) {
        return Err(Skip::at(&entry.field, STRAY_PLACEHOLDER));
    }
    if value.first.starts_with(b"ENC[AES256_GCM,") {
        return Err(Skip::at(&entry.field, "is still encrypted by SOPS (render with the values decrypted)"));
    }
    Ok(value)
}

/// Whether the whole value has the form `<name>`.
fn looks_like_placeholder(value: &[u8]) -> bool {
    let [b'<', name @ .., b'>'] = value else { return false };
    !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_. |".contains(byte))
}
