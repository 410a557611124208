//! Finds the annotations of a pod template that are a checksum of a Secret.
//!
//! A chart adds such an annotation so that the Pods are replaced when the Secret changes. It must go when the Secret
//! goes, or the render would still vary. The best evidence is a digest that can be reproduced from the Secret. Without
//! that, a checksum that varies is taken to be of a Secret, and so is one whose name suggests it.

use crate::manifests::report::Report;
use std::collections::BTreeSet;

use serde_json::Value;

use super::{renders::Renders, secret_heuristics::SHORTEST_DIGEST_PREFIX, secrets::Secret};
use crate::manifests::{
    Object,
    encoding::{hex_digests, looks_like_digest, to_base64},
};

const POD_ANNOTATIONS: &str = "spec.template.metadata.annotations";
const SECRET_WORDS: [&str; 8] = ["password", "credential", "token", "tls", "cert", "certificate", "auth", "key"];
const CONFIG_WORDS: [&str; 5] = ["config", "configmap", "configuration", "conf", "cm"];

pub struct Checksum<'a> {
    /// The key of the annotation.
    pub annotation: &'a str,
    /// The names of the Secrets that it may be a checksum of. They are in the workload's namespace.
    pub secrets: BTreeSet<&'a str>,
}

/// Returns the path of an annotation of a workload's pod template.
pub fn annotation_path(key: &str) -> String {
    format!("{POD_ANNOTATIONS}.{key}")
}

/// A Secret that a checksum may be of.
struct Candidate<'a> {
    namespace: &'a str,
    name: &'a str,
    varies: bool,
    /// The digests that a chart is likely to take of it.
    digests: BTreeSet<String>,
}

pub struct ChecksumFinder<'r, 'a> {
    renders: &'r Renders<'a>,
    candidates: Vec<Candidate<'a>>,
    /// The digests of the ConfigMaps' templates. It is empty only if the render has no ConfigMap.
    config_map_digests: BTreeSet<String>,
}

impl<'r, 'a> ChecksumFinder<'r, 'a> {
    pub fn new(renders: &'r Renders<'a>, secrets: &[Secret<'a>]) -> Self {
        let candidates = secrets.iter().map(|secret| Candidate {
            namespace: secret.namespace,
            name: secret.name(),
            varies: secret.keys.iter().any(|key| key.value.varies()),
            digests: secret_digests(secret),
        });
        let config_maps = renders.first.iter().filter(|object| object.is("", "ConfigMap"));
        let config_map_digests = config_maps.flat_map(template_digests).collect();
        Self { renders, candidates: candidates.collect(), config_map_digests }
    }

    /// `used_secrets` are the names of the Secrets that the workload's pod template refers to.
    pub fn find(&self, workload: &'a Object, used_secrets: &BTreeSet<&str>, report: &mut Report) -> Vec<Checksum<'a>> {
        let namespace = self.renders.namespace_of(workload);
        let used = self.names_where(namespace, |secret| used_secrets.contains(secret.name));
        let mut checksums = Vec::new();
        for (key, node) in workload.root.at(POD_ANNOTATIONS).entries() {
            let Some(value) = node.text() else { continue };
            let reproduced = self.names_where(namespace, |secret| is_digest_of(value, secret));
            let secrets = if !reproduced.is_empty() {
                reproduced
            } else if !looks_like_checksum(key, value) {
                continue;
            } else if self.varies(workload, key, value) {
                // A workload that refers to no Secret may read one through the API.
                if used.is_empty() { self.names_where(namespace, |secret| secret.varies) } else { used.clone() }
            } else if !used.is_empty() && self.may_be_of_secret(key, value) {
                let message = "is taken for the checksum of a Secret by its name alone, and goes when that Secret does";
                report.note_at(workload, &annotation_path(key), message);
                used.clone()
            } else {
                continue;
            };
            checksums.push(Checksum { annotation: key, secrets });
        }
        checksums
    }

    fn names_where(&self, namespace: &str, condition: impl Fn(&Candidate) -> bool) -> BTreeSet<&'a str> {
        let in_namespace = self.candidates.iter().filter(|secret| secret.namespace == namespace);
        in_namespace.filter(|secret| condition(secret)).map(|secret| secret.name).collect()
    }

    fn varies(&self, workload: &'a Object, key: &str, value: &str) -> bool {
        let Some(counterpart) = self.renders.counterpart(workload) else { return false };
        counterpart.root.at(POD_ANNOTATIONS).get(key).text() != Some(value)
    }

    /// Judges a fixed checksum that no Secret reproduces, mostly by its name.
    fn may_be_of_secret(&self, key: &str, value: &str) -> bool {
        if self.config_map_digests.contains(value) {
            return false;
        }
        let name = key.to_lowercase();
        let has_no_config_map = self.config_map_digests.is_empty();
        mentions_any(&name, &["secret"])
            || (mentions_any(&name, &SECRET_WORDS) && !mentions_any(&name, &CONFIG_WORDS))
            || (has_no_config_map && name.contains("checksum"))
    }
}

fn is_digest_of(value: &str, secret: &Candidate) -> bool {
    value.len() >= SHORTEST_DIGEST_PREFIX && secret.digests.iter().any(|digest| digest.starts_with(value))
}

fn looks_like_checksum(key: &str, value: &str) -> bool {
    let may_be_truncated_digest = value.len() >= SHORTEST_DIGEST_PREFIX && !value.contains([' ', '/', '.']);
    looks_like_digest(value) || (may_be_truncated_digest && key.to_lowercase().contains("checksum"))
}

/// Whether a word of `name` ends with one of `words` or with its plural, as `dbsecrets` does with `secret`.
fn mentions_any(name: &str, words: &[&str]) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .any(|part| words.iter().any(|word| part.ends_with(word) || part.ends_with(&format!("{word}s"))))
}

/// Charts hash a Secret's whole template, its `data` as JSON, or one of its values.
fn secret_digests(secret: &Secret) -> BTreeSet<String> {
    let mut digests = BTreeSet::from_iter(template_digests(secret.object));
    let data: Value = secret.keys.iter().map(|key| (key.name, to_base64(&key.value.first))).collect();
    digests.extend(hex_digests(data.to_string().as_bytes()));
    for key in secret.keys.iter().filter(|key| !key.value.first.is_empty()) {
        digests.extend(hex_digests(&key.value.first));
    }
    digests
}

/// Returns the likely digests of the template that rendered an object. Helm trims a template and adds a comment when
/// it prints it, so this drops the comment and tries the usual beginnings and endings.
fn template_digests(object: &Object) -> Vec<String> {
    let mut text = object.text.as_deref().unwrap_or_default().trim();
    if text.starts_with("# Source: ")
        && let Some((_comment, rest)) = text.split_once('\n')
    {
        text = rest;
    }
    let mut digests = Vec::new();
    for beginning in ["", "\n", "\n\n", "\n\n\n", "---\n", "\n---\n"] {
        for ending in ["", "\n", "\n\n", "\n\n\n"] {
            digests.extend(hex_digests(format!("{beginning}{text}{ending}").as_bytes()));
        }
    }
    digests
}
