//! Finds the annotations of a pod template that are a checksum of a Secret.
//!
//! A chart adds such an annotation so that the Pods are replaced when the Secret changes. It must go when the Secret
//! goes, or the render would still vary. The best evidence is a digest that can be reproduced from the Secret. Without
//! that, a checksum that varies is taken to be of a Secret, and so is one whose name suggests it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Included, Unbounded},
};

use serde_json::Value;

use super::{renders::Renders, rollers::POD_ANNOTATIONS, secrets::Secret, sensitive::SHORTEST_DIGEST_PREFIX};
use crate::manifests::{
    Object,
    encoding::{hex_digests, looks_like_digest, to_base64},
    report::Report,
};

/// An annotation that is named a checksum may have this little of a digest.
const SHORTEST_NAMED_PREFIX: usize = 4;
/// Among more Secrets than this, it cannot be guessed which ones a workload reads without referring to them.
const MAX_UNREFERENCED: usize = 16;
const SECRET_WORDS: [&str; 8] = ["password", "credential", "token", "tls", "cert", "certificate", "auth", "key"];
const CONFIG_WORDS: [&str; 5] = ["config", "configmap", "configuration", "conf", "cm"];

pub struct Checksum<'a> {
    /// The key of the annotation.
    pub annotation: &'a str,
    /// The names of the Secrets that it may be a checksum of. They are in the workload's namespace.
    pub secrets: BTreeSet<&'a str>,
}

/// A Secret that a checksum may be of.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    namespace: &'a str,
    name: &'a str,
}

pub struct ChecksumFinder<'a> {
    renders: &'a Renders,
    /// The Secrets by the digests that a chart is likely to take of them.
    by_digest: BTreeMap<String, Vec<Candidate<'a>>>,
    /// The names of the Secrets, by their namespace.
    names: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The names of those that vary.
    varying: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The digests of the ConfigMaps' templates. It is empty only if the render has no ConfigMap.
    config_map_digests: BTreeSet<String>,
}

impl<'a> ChecksumFinder<'a> {
    pub fn new(renders: &'a Renders, secrets: &[Secret<'a>]) -> Self {
        let mut by_digest = BTreeMap::<_, Vec<_>>::new();
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        let mut varying = BTreeMap::<_, BTreeSet<_>>::new();
        for secret in secrets {
            let (namespace, name) = (secret.namespace, secret.name());
            for digest in secret_digests(secret) {
                by_digest.entry(digest).or_default().push(Candidate { namespace, name });
            }
            names.entry(namespace).or_default().insert(name);
            if secret.keys.iter().any(|key| key.value.varies()) {
                varying.entry(namespace).or_default().insert(name);
            }
        }
        // A Secret that stays the chart's keeps its checksum, as a ConfigMap does.
        let stays = |object: &Object| {
            let is_candidate = names.get(renders.namespace_of(object)).is_some_and(|all| all.contains(object.name()));
            object.is("", "ConfigMap") || (object.is_secret() && !is_candidate)
        };
        let config_map_digests =
            renders.first.iter().filter(|object| stays(object)).flat_map(template_digests).collect();
        Self { renders, by_digest, names, varying, config_map_digests }
    }

    /// `used_secrets` are the names of the Secrets that the workload's pod template refers to.
    pub fn find(
        &self,
        workload: &'a Object,
        used_secrets: &BTreeSet<&'a str>,
        report: &mut Report,
    ) -> Vec<Checksum<'a>> {
        let namespace = self.renders.namespace_of(workload);
        let Some(candidates) = self.names.get(namespace) else { return Vec::new() };
        let used: BTreeSet<_> = used_secrets.iter().copied().filter(|name| candidates.contains(name)).collect();
        let varying_paths = self.renders.varying_paths(workload);
        let mut checksums = Vec::new();
        for (key, node) in workload.root.at(POD_ANNOTATIONS).entries() {
            let Some(value) = node.text() else { continue };
            let path = format!("{POD_ANNOTATIONS}.{key}");
            let is_named_checksum = key.to_lowercase().contains("checksum");
            let mut secrets = self.secrets_with_digest(value, namespace);
            if value.len() < SHORTEST_DIGEST_PREFIX {
                secrets.retain(|name| is_named_checksum && used.contains(name));
            }
            if secrets.is_empty() && varying_paths.contains(&path) && (is_named_checksum || looks_like_digest(value)) {
                secrets.clone_from(&used);
                // A workload that refers to no Secret may read one through the API.
                if used_secrets.is_empty() {
                    secrets.extend(
                        self.varying.get(namespace).filter(|all| all.len() <= MAX_UNREFERENCED).into_iter().flatten(),
                    );
                }
                if !secrets.is_empty() {
                    let message = "varies, so it is taken for the checksum of a Secret and goes; if it also covers a \
                                   ConfigMap, a change to that no longer replaces the Pods";
                    report.note_at(workload, &path, message);
                }
            } else if secrets.is_empty()
                && !used.is_empty()
                && looks_like_checksum(key, value)
                && self.may_be_of_secret(key, value)
            {
                let message = "is taken for the checksum of a Secret by its name alone, and goes when that Secret does";
                report.note_at(workload, &path, message);
                secrets.clone_from(&used);
            }
            if !secrets.is_empty() {
                checksums.push(Checksum { annotation: key, secrets });
            }
        }
        checksums
    }

    /// Returns the Secrets that have a digest which starts with `prefix`.
    fn secrets_with_digest(&self, prefix: &str, namespace: &str) -> BTreeSet<&'a str> {
        if prefix.len() < SHORTEST_NAMED_PREFIX {
            return BTreeSet::new();
        }
        let from_prefix = self.by_digest.range::<str, _>((Included(prefix), Unbounded));
        let secrets = from_prefix.take_while(|(digest, _)| digest.starts_with(prefix)).flat_map(|(_, secrets)| secrets);
        secrets.filter(|secret| secret.namespace == namespace).map(|secret| secret.name).collect()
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
