//! Finds the places where a Component no longer fits its chart.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use super::{Component, Output, SOPS_FILE_ANNOTATION, is_same_object};
use crate::{
    api::{SecretSourceSpec, Source},
    manifests::{
        Finding, Object,
        bundles::{find_bundles, webhook_name, webhooks},
        convert::find_stale_conversions,
        finding::{RUN_AGAIN, Rule},
        secret,
        services::names_of_service,
    },
    material::Certificate,
};

impl Component {
    /// `render` is the chart's own render, before the Component is applied to it.
    pub fn mismatches(&self, render: &[Object]) -> Vec<Finding> {
        let replaced: Vec<_> = render.iter().filter(|object| object.is_secret() && self.deletes(object)).collect();
        let added: BTreeSet<_> = self.resources.iter().map(Object::id).collect();
        if replaced.is_empty()
            && let Some(object) = render.iter().find(|object| added.contains(&object.id()))
        {
            let message = "this render has been through the Component; --component takes the chart's own render";
            return vec![object.finding(Rule::StaleComponent, message)];
        }

        let mut findings = Vec::new();
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for object in render {
            by_name.entry(object.name()).or_default().push(object);
        }
        let named = |name: &str| by_name.get(name).map_or(&[][..], Vec::as_slice);
        for patch in self.patches.values().flatten() {
            findings.extend(missing_patch_targets(patch, named(patch.name())));
        }
        for patch in self.field_patches.values().flatten() {
            if !named(&patch.name).iter().any(|object| patch.is_for(object) && patch.fits(object)) {
                let message = format!("has a patched field that the render has moved or no longer has; {RUN_AGAIN}");
                findings.push(patch.finding(Rule::StaleComponent, message));
            }
        }
        findings.extend(self.stale_sops_copies());
        let mut replaced_certificates = Vec::new();
        // A converted Secret is compared with its conversion instead.
        let staleness = find_stale_conversions(self, &Vec::from_iter(self.patches.values().flatten()), render);
        findings.extend(staleness.findings);
        for secret in replaced.into_iter().filter(|secret| !staleness.converted.contains(&secret.id())) {
            let output = self.output_for(secret);
            findings.extend(dropped_keys(secret, output.as_ref()));
            let Some(output) = output else { continue };
            if output.type_().is_some_and(|type_| type_ != secret::type_of(secret)) {
                let message = format!("the Component has another; {RUN_AGAIN}");
                findings.push(secret.finding_at(Rule::StaleComponent, "type", message));
            }
            findings.extend(new_certificate_names(secret, &output));
            findings.extend(changed_texts(secret, &output));
            replaced_certificates.extend(certificates_with_new_root(secret, &output));
        }
        findings.extend(self.stale_bundles(render, &replaced_certificates));
        findings
    }

    /// Finds the SecretSources whose SOPS file has been edited since it was copied into them.
    fn stale_sops_copies(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for secret_source in &self.secret_sources {
            let Some(path) = secret_source.object.annotation(SOPS_FILE_ANNOTATION) else { continue };
            let file = self.folder.join(path);
            let text =
                fs::metadata(&file).is_ok_and(|metadata| metadata.is_file()).then(|| fs::read_to_string(&file).ok());
            let text = text.flatten();
            let is_copy =
                |source: &Source| matches!(source, Source::Sops(sops) if sops.text.as_deref() == text.as_deref());
            if !secret_source.spec.sources.values().any(is_copy) {
                let message = format!("holds a copy of {path}, which has changed or is gone; {RUN_AGAIN}");
                findings.push(secret_source.object.finding(Rule::StaleComponent, message));
            }
        }
        findings
    }

    /// Finds the bundles that would go on trusting the chart's CA after the controller has replaced it.
    fn stale_bundles(&self, render: &[Object], replaced: &[Certificate]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for bundle in render.iter().flat_map(find_bundles) {
            let is_removed = self.patches_for(bundle.object).any(|patch| bundle.is_removed_by(patch));
            if !is_removed && bundle.certificates.iter().any(|ca| vouches_for_any(ca, replaced)) {
                let message = format!("trusts the chart's CA, which the Component replaces; {RUN_AGAIN}");
                findings.push(bundle.object.finding_at(Rule::StaleComponent, &bundle.field, message));
            }
        }
        findings
    }
}

fn vouches_for_any(ca: &Certificate, certificates: &[Certificate]) -> bool {
    certificates.iter().any(|certificate| certificate == ca || certificate.issued_by(ca))
}

/// Reports a patch whose object is gone from the render, or else each of its webhooks that is gone.
fn missing_patch_targets(patch: &Object, render: &[&Object]) -> Vec<Finding> {
    let message = format!("is patched, but the render no longer has it; {RUN_AGAIN}");
    let Some(object) = render.iter().find(|object| is_same_object(patch, object)) else {
        return vec![patch.finding(Rule::StaleComponent, message)];
    };
    let rendered_names: Vec<_> = webhooks(object).iter().map(webhook_name).collect();
    let mut findings = Vec::new();
    for (index, webhook) in webhooks(patch).iter().enumerate() {
        if !rendered_names.contains(&webhook_name(webhook)) {
            findings.push(patch.finding_at(Rule::StaleComponent, &format!("webhooks[{index}]"), &message));
        }
    }
    findings
}

/// Finds the keys of a deleted Secret that its replacement lacks. Without a replacement, that is all of them.
fn dropped_keys(rendered: &Object, output: Option<&Output>) -> Vec<Finding> {
    let mut dropped = secret::entries(rendered);
    if let Some(output) = output {
        if output.has_unknown_keys() {
            return Vec::new();
        }
        let published = output.known_keys();
        dropped.retain(|key, entry| {
            let is_left_to_others = entry.text.is_empty() && output.is_unowned(key);
            !published.contains_key(*key) && !is_left_to_others
        });
    }
    let message = format!("the Component would drop this key; {RUN_AGAIN}");
    dropped.values().map(|entry| rendered.finding_at(Rule::DroppedKey, &entry.field, &message)).collect()
}

/// Finds the keys whose text the chart has changed since the Component took it.
fn changed_texts(rendered: &Object, output: &Output) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, entry) in secret::entries(rendered) {
        let literal = output.secret().data.get(key).and_then(|spec| spec.value.as_deref());
        if output.text_digest(key).is_some_and(|digest| !digest.fits(&entry.value_or_text(), literal)) {
            let message = format!("has changed, and the change would not reach the cluster; {RUN_AGAIN}");
            findings.push(rendered.finding_at(Rule::StaleComponent, &entry.field, message));
        }
    }
    findings
}

/// Finds the certificates that the chart gives a name which their source lacks.
fn new_certificate_names(rendered: &Object, output: &Output) -> Vec<Finding> {
    let keys = output.known_keys();
    let mut findings = Vec::new();
    for (key, entry) in secret::entries(rendered) {
        let source = keys.get(key).copied().flatten().and_then(|name| output.spec().sources.get(name));
        let Some(Source::Certificate(settings)) = source else { continue };
        let chain = Certificate::salvage(&entry.value_or_text());
        let Some(profile) = chain.first().filter(|leaf| !leaf.is_ca()).map(Certificate::profile) else { continue };
        let of_services = settings.services.iter().flat_map(|service| names_of_service(service, output.namespace()));
        let names: BTreeSet<_> =
            of_services.chain(settings.dns_names.clone()).chain(settings.ip_addresses.clone()).collect();
        let dns_names = profile.dns_names.iter().map(|name| name.trim_end_matches('.').to_owned());
        if dns_names.chain(profile.ip_addresses.iter().map(ToString::to_string)).any(|name| !names.contains(&name)) {
            let message = format!("has a name that the Component's certificate lacks; {RUN_AGAIN}");
            findings.push(rendered.finding_at(Rule::StaleComponent, &entry.field, message));
        }
    }
    findings
}

/// Returns the certificates in a rendered Secret that the controller replaces by ones under a root of its own.
fn certificates_with_new_root(rendered: &Object, output: &Output) -> Vec<Certificate> {
    let keys = output.known_keys();
    let mut certificates = Vec::new();
    for (key, entry) in secret::entries(rendered) {
        if let Some(Some(source)) = keys.get(key)
            && has_generated_root(output.spec(), source)
            && let Some(pem) = entry.value()
        {
            certificates.extend(Certificate::salvage(&pem));
        }
    }
    certificates
}

fn has_generated_root(spec: &SecretSourceSpec, source: &str) -> bool {
    let Some(root) = spec.root_of(source) else { return false };
    spec.sources.get(root).is_some_and(Source::is_made_here)
}
