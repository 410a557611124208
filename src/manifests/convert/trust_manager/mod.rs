//! Converts trust-manager's Bundles into ClusterSecretSources that keep a ConfigMap in each namespace.

mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use self::sources::{BundleSource, Readable, Roots};
use super::{
    Conversion, Estate, PAUSE_SYNC, Stage, Step,
    cert_manager::CertificateSecrets,
    obstacle::{Obstacle, read_spec},
    place::Place,
    resource::{ResourceId, validate},
};
use crate::{
    api::{CA_CRT, LabelSelector},
    manifests::{Object, emit::prune, patch::Patch, report::Report, waves::wave_before},
};

const GROUP: &str = "trust.cert-manager.io";
const API_VERSION: &str = "trust.cert-manager.io/v1alpha1";
/// trust-manager labels each ConfigMap that it writes with the name of its Bundle.
const BUNDLE_LABEL: &str = "trust.cert-manager.io/bundle";
const RESOURCE: &str = "bundles.trust.cert-manager.io";
/// While a source of a Bundle is missing, trust-manager leaves all its ConfigMaps alone.
const MISSING_SOURCE: &str = r#"{"spec":{"sources":[{"configMap":{"name":"handed-over.invalid","key":"none"}}]}}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    sources: Vec<BundleSource>,
    target: Target,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Target {
    config_map: TargetKey,
    namespace_selector: Option<LabelSelector>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetKey {
    key: String,
}

pub fn convert<'a>(estate: &Estate<'a, '_>, certificates: &CertificateSecrets<'a>, conversion: &mut Conversion<'a>) {
    let readable = Readable::of(estate, certificates);
    let mut bundles: Vec<_> = estate.objects.iter().filter(|object| object.is(GROUP, "Bundle")).collect();
    bundles.sort_by_key(|bundle| bundle.name());
    let mut converted = BTreeSet::new();
    for bundle in bundles {
        match convert_bundle(bundle, &readable, &mut conversion.report) {
            Ok(resources) => {
                conversion.resources.extend(resources);
                conversion.patches.push(Patch::delete(bundle));
                conversion.summary.push(format!("{bundle} becomes ClusterSecretSource {}", source_name(bundle)));
                converted.insert(bundle.name());
            }
            Err(obstacle) => obstacle.report(bundle, &mut conversion.report),
        }
    }
    for copy in readable.config_maps.values() {
        if copy.label(BUNDLE_LABEL) == Some(copy.name()) && converted.contains(copy.name()) {
            conversion.patches.push(Patch::delete(copy));
        }
    }
    if !converted.is_empty() {
        conversion.hand_over.push(release_config_maps(&converted));
    }
}

fn source_name(bundle: &Object) -> String {
    format!("{}-bundle", bundle.name())
}

fn convert_bundle(bundle: &Object, readable: &Readable, report: &mut Report) -> Result<Vec<Value>, Obstacle> {
    let Spec { sources, target } = read_spec(bundle, API_VERSION)?;
    let home = readable.home_of(&sources);
    let Roots { mut objects, inline, has_public } = readable.convert(&sources, home)?;
    let (name, wave) = (source_name(bundle), wave_before([bundle]));

    let mut resources = Vec::new();
    if !inline.is_empty() {
        let place = Place { namespace: home, name: &format!("{name}-inline") };
        resources.push(publish_inline_roots(bundle, place, &inline, wave)?);
        objects.push(json!({"secret": {"name": place.name}}));
    }
    // The first source's roots are kept in the state, so the many public ones come last.
    if has_public {
        objects.push(json!({"publicRoots": {}}));
    }
    let spec = cluster_source_spec(bundle, home, objects, target)?;
    validate(&name, &spec)?;
    resources
        .push(ResourceId { kind: "ClusterSecretSource", namespace: None, name: &name }.manifest(bundle, wave, spec));

    let message = format!(
        "becomes a ClusterSecretSource that reads its sources in {home}; if that is not trust-manager's \
         --trust-namespace, add those sources to the input"
    );
    report.note(bundle, message);
    if has_public {
        let message = "takes its public roots from the controller's image now; a ConfigMap that would lose a root \
            is not taken over, and the status names it";
        report.note_at(bundle, "spec.sources", message);
    }
    Ok(resources)
}

/// No source takes a text, so a SecretSource publishes it for a `secret` source to read. Unlike a ConfigMap, that has a
/// condition for which a deployment can wait.
fn publish_inline_roots(bundle: &Object, place: Place, texts: &[String], wave: i32) -> Result<Value, Obstacle> {
    let spec = json!({
        // A spec needs a source. One that no key uses is never published.
        "sources": {"unused": {"password": {}}},
        "secrets": [{"data": {CA_CRT: {"value": texts.join("\n")}}}],
    });
    validate(place.name, &spec)?;
    let id = ResourceId { kind: "SecretSource", namespace: Some(place.namespace), name: place.name };
    Ok(id.manifest(bundle, wave, spec))
}

fn cluster_source_spec(bundle: &Object, home: &str, sources: Vec<Value>, target: Target) -> Result<Value, Obstacle> {
    let names: Vec<_> = (1..=sources.len()).map(|number| format!("roots{number}")).collect();
    let Some((from, also)) = names.split_first() else {
        return Err(Obstacle::at("spec.sources", "gives no roots", "add a source"));
    };
    let mut spec = json!({
        "home": home,
        "namespaces": {"selector": target.namespace_selector},
        "adopt": "IfPresent",
        // trust-manager drops a root as soon as its source does.
        "rotation": {"settle": "0s", "overlap": "0s"},
        "sources": Value::from_iter(names.iter().cloned().zip(sources)),
        "caBundles": [
            {"kind": "ConfigMap", "name": bundle.name(), "key": target.config_map.key, "from": from, "also": also},
        ],
    });
    prune(&mut spec);
    Ok(spec)
}

/// trust-manager goes on writing for a Bundle that is being deleted. It would put its owner reference back on a
/// ConfigMap that has just been orphaned, and the garbage collector would then delete that ConfigMap.
fn release_config_maps(bundles: &BTreeSet<&str>) -> Step {
    let names = Vec::from_iter(bundles.iter().copied()).join(" ");
    let explanation = format!(
        "Point the Bundles at a missing source so that trust-manager stops writing, and then delete them so that their \
         ConfigMaps stay. {PAUSE_SYNC}"
    );
    let commands = vec![
        format!("kubectl patch {RESOURCE} {names} --type merge -p '{MISSING_SOURCE}'"),
        format!("kubectl wait {RESOURCE} {names} --for=condition=Synced=False"),
        format!("kubectl delete {RESOURCE} --cascade=orphan {names}"),
    ];
    Step { stage: Stage::BeforeAdoption, explanation, commands }
}
