//! Workloads: the Secrets that they use, and their checksum annotations.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Patch, Renders, Report, slots::Secret};
use crate::{
    api::{RestartSpec, WorkloadKind},
    manifests::{Object, encoding::hex_digests, encoding::looks_like_digest, encoding::to_base64, node::Node},
};

const ANNOTATIONS: &str = "spec.template.metadata.annotations";
const SECRET_WORDS: [&str; 8] = ["password", "credential", "token", "tls", "cert", "certificate", "auth", "key"];
const CONFIG_WORDS: [&str; 5] = ["config", "configmap", "configuration", "conf", "cm"];
const REFERENCES: [&str; 4] = [".secretName", ".secretKeyRef.name", ".secretRef.name", ".secret.name"];

pub struct Workload<'a> {
    pub object: &'a Object,
    kind: WorkloadKind,
    namespace: &'a str,
    /// The Secrets that its pod template names.
    uses: BTreeSet<&'a str>,
    /// Each checksum annotation, with the Secrets that it may be of.
    checksums: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

pub fn checksums<'a>(renders: &Renders<'a>, secrets: &[Secret<'a>], report: &mut Report) -> Vec<Workload<'a>> {
    let sums: Vec<_> = secrets.iter().map(|secret| (secret, likely_checksums(secret))).collect();
    let configs = renders.first.iter().filter(|object| object.is("", "ConfigMap"));
    let (has_config, of_configs) =
        (configs.clone().count() > 0, configs.flat_map(template_checksums).collect::<BTreeSet<_>>());
    let workload = |object: &'a Object| {
        let kinds = WorkloadKind::ALL.iter().copied();
        let kind = kinds.into_iter().find(|kind| object.is("apps", kind.name()))?;
        let namespace = renders.namespace_of(object);
        let uses = secrets_named(object.root.at("spec.template.spec"));
        let those = |holds: &dyn Fn(&Secret, &BTreeSet<String>) -> bool| -> BTreeSet<&'a str> {
            let near = sums.iter().filter(|(secret, sums)| secret.namespace == namespace && holds(secret, sums));
            near.map(|(secret, _)| secret.object.name()).collect()
        };
        let used = those(&|secret, _| uses.contains(secret.object.name()));
        let mut checksums = BTreeMap::new();
        for (key, value) in object.root.at(ANNOTATIONS).entries().filter_map(|(key, node)| Some((key, node.text()?))) {
            let name = key.to_lowercase();
            let varies =
                renders.twin(object).is_some_and(|twin| twin.root.at(ANNOTATIONS).get(key).text() != Some(value));
            let is_sum = looks_like_digest(value)
                || name.contains("checksum") && value.len() >= 8 && !value.contains([' ', '/', '.']);
            let says = |endings: &[&str]| {
                let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
                words.any(|word| {
                    endings.iter().any(|ending| word.ends_with(ending) || word.ends_with(&format!("{ending}s")))
                })
            };
            let says_secret = says(&["secret"]) || says(&SECRET_WORDS) && !says(&CONFIG_WORDS);
            let may_be_secret =
                is_sum && !of_configs.contains(value) && (says_secret || !has_config && name.contains("checksum"));
            let proven = those(&|_, sums| value.len() >= 8 && sums.iter().any(|sum| sum.starts_with(value)));
            let of = match () {
                _ if !proven.is_empty() => proven,
                // It may read the Secret through the API.
                _ if is_sum && varies && used.is_empty() => {
                    those(&|secret, _| secret.slots.iter().any(|slot| slot.value.varies()))
                }
                _ if is_sum && varies => used.clone(),
                _ if may_be_secret && !used.is_empty() => {
                    let message =
                        "is taken for the checksum of a Secret by its name alone, and goes when that Secret does";
                    report.note(object, &format!("{ANNOTATIONS}.{key}"), message);
                    used.clone()
                }
                _ => continue,
            };
            checksums.insert(key, of);
        }
        Some(Workload { object, kind, namespace, uses, checksums })
    };
    let mut workloads: Vec<_> = renders.first.iter().filter_map(workload).collect();
    workloads.sort_by_key(|workload| workload.object.id());
    workloads
}

/// The Secrets that a pod spec, or anything that holds one, refers to.
pub fn secrets_named(spec: &Node) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    spec.walk(&mut |field, node| {
        names.extend(node.text().filter(|_| REFERENCES.iter().any(|end| field.ends_with(end))))
    });
    names
}

/// Helm trims a template's margins when it prints it, so the likely ones are tried.
fn template_checksums(object: &Object) -> Vec<String> {
    let text = object.text.as_deref().unwrap_or_default().trim();
    let text = text.strip_prefix("# Source: ").and_then(|rest| rest.split_once('\n')).map_or(text, |(_, text)| text);
    let margins = ["", "\n", "\n\n", "\n\n\n"];
    let starts = margins.into_iter().chain(["---\n", "\n---\n"]);
    starts
        .flat_map(|start| margins.map(|end| hex_digests(format!("{start}{text}{end}").as_bytes())))
        .flatten()
        .collect()
}

/// Charts hash a Secret's template, its data or one value.
fn likely_checksums(secret: &Secret) -> BTreeSet<String> {
    let data: Value = secret.slots.iter().map(|slot| (slot.key, to_base64(&slot.value.a))).collect();
    let values = secret.slots.iter().map(|slot| slot.value.a.clone()).filter(|value| !value.is_empty());
    let texts = values.chain([data.to_string().into_bytes()]);
    texts.flat_map(|text| hex_digests(&text)).chain(template_checksums(secret.object)).collect()
}

impl<'a> Workload<'a> {
    fn near<'s>(&self, secrets: &[&'s Secret<'s>]) -> BTreeSet<&'s str> {
        secrets.iter().filter(|secret| secret.namespace == self.namespace).map(|secret| secret.object.name()).collect()
    }

    /// Takes out the checksums of Secrets that are replaced.
    pub fn patch(&self, replaced: &[&Secret]) -> Option<Patch<'a>> {
        let replaced = self.near(replaced);
        let keys = self.checksums.iter().filter(|(_, of)| !of.is_disjoint(&replaced)).map(|(key, _)| *key);
        let fields: Vec<_> = keys.clone().map(|key| format!("{ANNOTATIONS}.{key}")).collect();
        let annotations: Value = keys.map(|key| (key, Value::Null)).collect();
        let body = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        (!fields.is_empty()).then_some(Patch { object: self.object, body, fields })
    }

    /// The entry that stands in for its checksums of these Secrets.
    pub fn restart(&self, secrets: &[&Secret]) -> Option<RestartSpec> {
        let ours = self.near(secrets);
        let summed: BTreeSet<_> =
            self.checksums.values().flatten().copied().filter(|name| ours.contains(name)).collect();
        let all = ours.iter().filter(|name| summed.contains(*name) || self.uses.contains(*name));
        let named = (!summed.is_subset(&self.uses)).then(|| all.map(ToString::to_string).collect());
        (!summed.is_empty()).then(|| RestartSpec { secrets: named, ..self.entry() })
    }

    pub fn entry(&self) -> RestartSpec {
        RestartSpec { kind: self.kind, name: self.object.name().into(), secrets: None }
    }

    pub fn uses(&self, secret: &Secret) -> bool {
        secret.namespace == self.namespace && self.uses.contains(secret.object.name())
    }
}
