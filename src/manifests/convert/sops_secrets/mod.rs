//! Converts a Secret that SOPS has encrypted into a SecretSource that decrypts the same text in the cluster.

mod file;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

pub use self::file::{EncryptedFile, key_steps, sops_source};
use super::{
    Conversion, Estate,
    obstacle::Obstacle,
    setting::Setting,
    stores::{Draft, Inventory, Ledger, Placement, Target, metadata_to_keep},
};
use crate::{
    manifests::{
        Object,
        check::find_secret_material,
        emit::prune,
        secret::{self, Section},
        sops,
    },
    providers::sops::NeededKey,
};

pub fn convert<'a>(estate: &Estate<'a, '_>, conversion: &mut Conversion<'a>) {
    let inventory = Inventory::new(estate);
    let mut documents_by_mac: BTreeMap<&str, usize> = BTreeMap::new();
    for mac in estate.objects.iter().filter_map(mac_of) {
        *documents_by_mac.entry(mac).or_default() += 1;
    }

    let mut ledger = Ledger::new(estate, conversion);
    let mut needed: BTreeMap<&str, BTreeSet<NeededKey>> = BTreeMap::new();
    let mut obstacles = Vec::new();
    for secret in inventory.all("", "Secret") {
        let Some(mac) = mac_of(secret) else { continue };
        let is_whole_file = documents_by_mac.get(mac) == Some(&1) && !secret.root.at("sops.lastmodified").is_null();
        let namespace = inventory.namespace_of(secret);
        let converted = if is_whole_file { add(secret, namespace, &mut ledger) } else { Err(part_of_a_file(secret)) };
        match converted {
            Ok(keys) => needed.entry(namespace).or_default().extend(keys),
            Err(obstacle) => obstacles.push((secret, obstacle)),
        }
    }
    ledger.finish();

    for (namespace, keys) in &needed {
        conversion.hand_over.extend(key_steps(namespace, keys));
    }
    // No operator in the cluster decrypts such a Secret, so the build would publish its ciphertext.
    for (secret, obstacle) in obstacles {
        conversion.claimed.insert(secret.id());
        conversion.report.problems.push(obstacle.finding(secret, "stays encrypted"));
    }
}

fn mac_of(object: &Object) -> Option<&str> {
    object.root.at("sops.mac").text().filter(|_| sops::has_metadata(&object.root))
}

fn part_of_a_file(secret: &Object) -> Obstacle {
    Setting::of(secret, sops::METADATA_KEY).obstacle(
        "covers several objects, so this one cannot be decrypted alone; encrypt each Secret in a file of its own",
    )
}

/// Returns the keys that the controller needs for it.
fn add<'a>(secret: &'a Object, namespace: &'a str, ledger: &mut Ledger<'a, '_>) -> Result<Vec<NeededKey>, Obstacle> {
    check_encryption(secret)?;
    let metadata = Setting::of(secret, "metadata");
    let file = sops_source(secret.text.as_deref().unwrap_or_default())
        .map_err(|why| Setting::of(secret, sops::METADATA_KEY).obstacle(format!("cannot be used: {why}")))?;

    let target = Target { name: secret.name(), merges: false, keys: None, in_input: vec![secret] };
    let mut draft = Draft::new(secret, target, Placement::Namespace(namespace));
    draft.labels = metadata_to_keep(&metadata.get("labels"));
    draft.annotations = metadata_to_keep(&metadata.get("annotations"));
    let mut source = json!(file.source);
    prune(&mut source);
    let source = draft.sources.add("file", source);
    for (key, entry) in secret::entries(secret) {
        let value = match entry.section {
            // SOPS does not encrypt an empty value.
            _ if entry.text.is_empty() => json!({"value": ""}),
            Section::Data => json!({"from": source, "pointer": format!("/data/{key}"), "decode": "base64"}),
            Section::StringData => json!({"from": source, "pointer": format!("/stringData/{key}")}),
        };
        draft.data.insert(key.into(), value);
    }
    ledger.add(draft)?;
    Ok(file.keys)
}

/// All values must be encrypted, since the text goes to git. Nothing else may be, since the SecretSource spells it out.
fn check_encryption(secret: &Object) -> Result<(), Obstacle> {
    let refuse = |path: &str, why: &str| Err(Obstacle::in_object(secret, path, why));
    if let Some(path) = secret::malformed_field(secret) {
        return refuse(&path, "is not text; correct it");
    }
    if let Some(finding) = find_secret_material(secret).first() {
        return refuse(finding.field.as_deref().unwrap_or_default(), "is not encrypted; have sops encrypt it");
    }
    let metadata_line = secret.root.get(sops::METADATA_KEY).line;
    for (field, node) in secret.root.entries() {
        // SOPS writes its metadata last, and kustomize sorts the fields.
        if node.line > metadata_line {
            return refuse(field, "was moved after sops wrote the file, which breaks its MAC; give migrate that file");
        }
        let mut is_encrypted = false;
        node.walk(&mut |_, node| is_encrypted |= node.text().is_some_and(|text| sops::is_encrypted(secret, text)));
        if is_encrypted && !["data", "stringData", sops::METADATA_KEY].contains(&field) {
            return refuse(field, "is encrypted; encrypt the file with --encrypted-regex '^(data|stringData)$'");
        }
    }
    Setting::of(secret, "immutable").refuse_if_set("has no equivalent; remove it with `sops edit`")
}
