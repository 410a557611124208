//! Builds the spec of a group's SecretSource: its sources, Secrets, trust bundles and restarts.

use std::collections::BTreeMap;

use super::{
    group::Group,
    metadata::secret_spec_without_keys,
    options::Options,
    pki::keep_services,
    recognise::{Target, is_uuid},
    renders::Renders,
    secrets::{Secret, SecretKey},
    sources::SourceId,
    workloads::{Workload, Workloads},
};
use crate::{
    api::{
        Adopt, CA_CRT, CaSource, CertificateSource, KeySpec, RestartSpec, SecretSourceSpec, SecretSpec, Source,
        TLS_CRT, TLS_KEY, TargetKind, TargetShape, TargetSpec,
    },
    manifests::{bundles::webhooks, report::Report},
};

/// `include` publishes these fields of a certificate, each under its own name.
const CERTIFICATE_FIELDS: [&str; 3] = [TLS_CRT, TLS_KEY, CA_CRT];

/// It adds only notes to `report`.
pub fn build_spec(
    group: &Group,
    workloads: &Workloads,
    renders: &Renders,
    options: &Options,
    report: &mut Report,
) -> SecretSourceSpec {
    let mut sources = named_sources(group);
    let mut secrets = Vec::new();
    for secret in &group.secrets {
        let mut secret_spec = secret_spec_without_keys(secret, renders, report);
        secret_spec.data = key_specs(secret, group, &sources);
        include_whole_certificates(&mut secret_spec, &sources);
        secrets.push(secret_spec);
    }

    let all_secrets_exist = options.existing && !group.secrets.iter().any(|secret| secret.is_new);
    let adopt = if all_secrets_exist && !sources.is_empty() { Adopt::Required } else { Adopt::IfPresent };
    // A spec needs a source, also when every key is a literal. A source that no key uses is never published.
    if sources.is_empty() {
        sources.insert("unused".into(), Source::Password(Default::default()));
    }
    SecretSourceSpec {
        sources,
        secrets: Some(secrets),
        ca_bundles: target_specs(group, renders),
        restart: workloads
            .related_to(&group.secrets)
            .into_iter()
            .filter_map(|workload| restart_spec(workload, group, report))
            .collect(),
        adopt: Some(adopt),
        ..Default::default()
    }
}

/// Turns the group's drafts into sources, now that their issuers have names.
fn named_sources(group: &Group) -> BTreeMap<String, Source> {
    let mut sources = BTreeMap::new();
    for (id, name) in group.source_names.iter() {
        let draft = &group.sources[id];
        let mut source = draft.source.clone();
        if let Source::Ca(CaSource { issuer, .. }) | Source::Certificate(CertificateSource { issuer, .. }) = &mut source
        {
            *issuer = draft.issuer.map(|id| group.source_names.name_of(id).into());
        }
        if let (Source::Certificate(certificate), Some(Source::Certificate(previous))) =
            (&mut source, group.previous_spec.and_then(|spec| spec.sources.get(name)))
        {
            keep_services(certificate, previous, group.namespace);
        }
        sources.insert(name.into(), source);
    }
    sources
}

fn key_specs(secret: &Secret, group: &Group, sources: &BTreeMap<String, Source>) -> BTreeMap<String, KeySpec> {
    let mut specs = BTreeMap::new();
    for key in secret.keys.iter().filter(|key| !key.is_unowned) {
        let Some(recipe) = &key.recipe else { continue };
        let mut spec = recipe.to_key_spec(&group.source_names);
        if let Some(name) = &spec.from
            && let Some(source) = sources.get(name)
            && spec.field.as_deref() == source.default_field()
        {
            spec.field = None;
        }
        specs.insert(key.name.into(), with_previous_draw(spec, key));
    }
    specs
}

/// Two kinds of key have text in the spec that a render drew at random: a literal that varies, and a UUID in groups,
/// whose template has the digit for its variant. That text is live, so it is taken from the previous Component.
fn with_previous_draw(mut spec: KeySpec, key: &SecretKey) -> KeySpec {
    let previous = key.previous.as_ref().and_then(|previous| previous.definition.spec.as_ref());
    let Some(previous) = previous.filter(|_| key.value.varies()) else { return spec };
    if spec.value.is_some() && previous.value.as_ref().is_some_and(|text| !text.is_empty()) {
        spec = previous.clone();
    } else if spec.template.is_some() && previous.template.is_some() && is_uuid(&key.value.first) {
        spec.template.clone_from(&previous.template);
    }
    spec
}

/// Where a Secret copies all three fields of a certificate under their own names, writes one `include` instead.
fn include_whole_certificates(secret: &mut SecretSpec, sources: &BTreeMap<String, Source>) {
    for (name, source) in sources {
        let is_copied = |field: &str| {
            let copy = KeySpec { from: Some(name.clone()), field: Some(field.into()), ..Default::default() };
            secret.data.get(field) == Some(&copy)
        };
        if source.is_leaf() && CERTIFICATE_FIELDS.into_iter().all(is_copied) {
            for field in CERTIFICATE_FIELDS {
                secret.data.remove(field);
            }
            secret.include.push(name.clone());
        }
    }
}

/// A workload is restarted if the chart restarted it when the Secret changed, or if it uses a certificate that the
/// controller will renew.
fn restart_spec(workload: &Workload, group: &Group, report: &mut Report) -> Option<RestartSpec> {
    if let Some(spec) = workload.restart_in_place_of_chart(&group.secrets) {
        return Some(spec);
    }
    if !uses_renewed_certificate(workload, group) {
        return None;
    }
    let message = "is rolled out when its certificate is renewed; if it reloads by itself, take it out of `restart`";
    report.note(workload.object, message);
    Some(workload.default_restart())
}

fn uses_renewed_certificate(workload: &Workload, group: &Group) -> bool {
    let used_secrets = group.secrets.iter().filter(|secret| workload.uses(secret));
    let mut references = used_secrets.flat_map(|secret| secret.recipes()).flat_map(|recipe| recipe.references());
    references.any(|reference| reference.field == TLS_KEY && group.is_generated(reference))
}

/// The bundles that agree in all of this share one entry of `caBundles`. The entries are sorted by it too.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TargetKey<'a> {
    kind: TargetKind,
    /// It is set only for a namespaced object outside the SecretSource's namespace.
    namespace: Option<&'a str>,
    name: &'a str,
    data_key: Option<&'a str>,
    root: SourceId,
}

impl<'a> TargetKey<'a> {
    fn of(Target { bundle, source }: Target<'a>, group: &Group, renders: &'a Renders) -> Self {
        let root = group.sources.root_of(source);
        let mut key = Self { kind: bundle.kind, namespace: None, name: bundle.object.name(), data_key: None, root };
        if bundle.kind.shape() == TargetShape::Keys {
            key.data_key = bundle.entry;
            let namespace = renders.namespace_of(bundle.object);
            if namespace != group.namespace {
                key.namespace = Some(namespace);
            }
        }
        key
    }

    fn to_spec(&self, source_name: &str) -> TargetSpec {
        TargetSpec {
            from: Some(source_name.into()),
            also: Vec::new(),
            kind: self.kind,
            name: self.name.into(),
            namespace: self.namespace.map(String::from),
            key: self.data_key.map(String::from),
            webhooks: self.kind.has_webhooks().then(Vec::new),
        }
    }
}

fn target_specs(group: &Group, renders: &Renders) -> Vec<TargetSpec> {
    let mut specs = BTreeMap::new();
    for &target in &group.targets {
        let source_name = group.source_names.name_of(target.source);
        let key = TargetKey::of(target, group, renders);
        let spec = specs.entry(key).or_insert_with_key(|key| key.to_spec(source_name));
        let Some(webhook_names) = &mut spec.webhooks else { continue };
        if let Some(name) = target.bundle.entry {
            webhook_names.push(name.into());
        }
        // Without a list, the controller fills every webhook that consents.
        if webhook_names.len() == webhooks(target.bundle.object).len() {
            spec.webhooks = None;
        }
    }
    specs.into_values().collect()
}
