//! Compares the converted objects with those of the previous Component, and finds each live value that could change.
//!
//! The controller keeps a generated value under the names of its SecretSource and its source. A value that is only
//! read from elsewhere follows the input, as it did under the other operator.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{CONVERTED_FROM, Conversion, Estate, resource::ResourceId};
use crate::{
    api::{SecretSourceSpec, SecretSpec, Source},
    manifests::{Object, check::parse_spec, component::known_keys, report::Report},
};

const KINDS_WITH_VALUES: [&str; 2] = ["SecretSource", "ClusterSecretSource"];
const IF_EQUAL: &str = "IfEqual";

/// An earlier run knew that a Secret is running, and its hand-over may still be to come. So a later run keeps
/// `adopt: IfEqual`, also without `--existing`. That changes nothing for a Secret that is ours or missing.
pub fn keep_guards(estate: &Estate, conversion: &mut Conversion) {
    let Some(previous) = estate.previous else { return };
    let guarded = previous.resources.iter().filter(|object| object.root.at("spec.adopt").text() == Some(IF_EQUAL));
    let origins: BTreeMap<_, _> =
        guarded.map(|object| (ResourceId::of_object(object).to_string(), object.annotation(CONVERTED_FROM))).collect();
    for resource in &mut conversion.resources {
        let origin = resource["metadata"]["annotations"][CONVERTED_FROM].as_str();
        if origins.get(&ResourceId::of_value(resource).to_string()) == Some(&origin) {
            resource["spec"]["adopt"] = IF_EQUAL.into();
        }
    }
}

pub fn find_conflicts(estate: &Estate, conversion: &mut Conversion) {
    let Some(previous) = estate.previous else { return };
    let successors: BTreeMap<_, _> =
        conversion.resources.iter().map(|resource| (ResourceId::of_value(resource), resource)).collect();
    let report = &mut conversion.report;
    for object in previous.resources.iter().filter(|object| KINDS_WITH_VALUES.contains(&object.kind())) {
        let Some(origin) = object.annotation(CONVERTED_FROM) else { continue };
        let successor = successors.get(&ResourceId::of_object(object));
        let Some(new) = successor.and_then(|resource| SecretSourceSpec::deserialize(&resource["spec"]).ok()) else {
            let message = format!(
                "would be lost, because {origin} is no longer in the input or no longer converts to it; put that \
                 back as it was, or use another --out for other objects"
            );
            report.conflict(object, message);
            continue;
        };
        match parse_spec(object) {
            Ok(old) => Comparison { object, old: &old, new: &new }.report(report),
            Err(unreadable) => report.conflicts.push(unreadable),
        }
    }
}

struct Comparison<'a> {
    /// The resource of the previous Component.
    object: &'a Object,
    old: &'a SecretSourceSpec,
    new: &'a SecretSourceSpec,
}

impl Comparison<'_> {
    fn report(&self, report: &mut Report) {
        let Self { object, old, new } = *self;
        if old.home != new.home {
            report.conflict_at(object, "spec.home", "would change, but it holds the state");
        }
        for (name, source) in old.sources.iter().filter(|(_, source)| source.is_made_here()) {
            if let Some(change) = self.change_of(name, source) {
                report.conflict_at(object, &format!("spec.sources.{name}"), change);
            }
        }
        let new_secrets = new.outputs();
        for secret in old.outputs().iter() {
            let name = secret.name(object.name());
            match new_secrets.iter().find(|successor| successor.name(object.name()) == name) {
                Some(successor) => self.compare_keys(secret, successor, report),
                None => report.conflict(object, format!("would no longer publish the Secret {name}")),
            }
        }
    }

    fn change_of(&self, name: &str, source: &Source) -> Option<&'static str> {
        let successor = self.new.sources.get(name);
        if successor.is_none_or(|successor| successor.kind_name() != source.kind_name()) {
            return Some("would lose its generated value");
        }
        (!self.old.lineage(name).eq(self.new.lineage(name))).then_some("would get another issuer")
    }

    fn compare_keys(&self, old: &SecretSpec, new: &SecretSpec, report: &mut Report) {
        let secret = old.name(self.object.name());
        let new_keys = known_keys(self.new, new);
        for (key, old_source) in known_keys(self.old, old) {
            let was_generated = is_generated(self.old, old_source);
            match new_keys.get(&key) {
                Some(&new_source) if new_source == old_source && was_generated => {}
                Some(&new_source) if was_generated || is_generated(self.new, new_source) => {
                    report.conflict(self.object, format!("would give {secret}/{key} another value"));
                }
                Some(_) => {}
                None if was_generated => {
                    report.conflict(self.object, format!("would lose the generated {secret}/{key}"));
                }
                None => report.note(self.object, format!("no longer names the key {secret}/{key}")),
            }
        }
    }
}

fn is_generated(spec: &SecretSourceSpec, source: Option<&str>) -> bool {
    source.and_then(|name| spec.sources.get(name)).is_some_and(Source::is_made_here)
}
