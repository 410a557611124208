//! Secrets that share a source, as one SecretSource.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Options, Renders, Report, metadata,
    names::names,
    order,
    restart::Workload,
    slots::{Secret, Slot},
    sources::{Draft, Recipe, SourceId, Sources},
};
use crate::{
    api::*,
    manifests::{Component, bundles::Bundle, component::UNOWNED, emit::prune},
    material::Fields,
};

pub struct Group<'g, 'a> {
    pub secrets: Vec<&'g Secret<'a>>,
    pub targets: Vec<(&'g Bundle<'a>, SourceId)>,
    pub name: String,
    pub namespace: &'a str,
    pub names: BTreeMap<SourceId, String>,
    pub sources: &'g Sources<'g>,
}

impl<'g, 'a> Group<'g, 'a> {
    pub fn all(
        secrets: &'g [Secret<'a>],
        sources: &'g Sources<'g>,
        trust: &[(&'g Bundle<'a>, SourceId)],
        previous: Option<&Component>,
    ) -> Vec<Self> {
        // A Vault path that a placeholder names can be read twice, so it ties no Secrets together.
        let ties = |source: &SourceId| {
            sources.drafts.get(*source).is_some_and(|d| d.source.is_made_here() || !d.stored.is_empty())
        };
        let mut sets: Vec<(Vec<&Secret>, BTreeSet<String>)> = Vec::new();
        for secret in secrets {
            let references = secret.slots.iter().filter_map(|slot| slot.recipe.as_ref()).flat_map(Recipe::references);
            let used = references.flat_map(|reference| sources.lineage(reference.source)).filter(ties);
            let owner = previous.and_then(|previous| previous.output(secret.object)).map(|output| output.owner);
            let owner = owner.map(|owner| format!("{}/{owner}", secret.namespace));
            let mut bonds: BTreeSet<_> = used.map(|source| source.to_string()).chain(owner).collect();
            let mut members = vec![secret];
            for (others, theirs) in sets.extract_if(.., |(_, theirs)| !theirs.is_disjoint(&bonds)).collect::<Vec<_>>() {
                members.extend(others);
                bonds.extend(theirs);
            }
            members.sort_by_key(|secret| (secret.namespace, secret.object.name()));
            sets.push((members, bonds));
        }
        let group = |(secrets, _): (Vec<&'g Secret<'a>>, _)| {
            let (name, names) = names(&secrets, sources, previous);
            let targets = trust.iter().filter(|(_, source)| names.contains_key(source)).copied().collect();
            Some(Self { namespace: secrets.first()?.namespace, secrets, targets, name, names, sources })
        };
        let mut groups: Vec<_> = sets.into_iter().filter_map(group).collect();
        groups.sort_by_key(|group| (group.namespace, group.name.clone()));
        groups
    }

    fn drafts(&self) -> impl Iterator<Item = (SourceId, &String, &Draft)> {
        self.names.iter().filter_map(|(source, name)| Some((*source, name, self.sources.drafts.get(*source)?)))
    }

    pub fn recipes(&self) -> impl Iterator<Item = (&Secret<'a>, &Slot<'a>, &Recipe)> {
        let slots = self.secrets.iter().flat_map(|secret| secret.slots.iter().map(move |slot| (*secret, slot)));
        slots.filter_map(|(secret, slot)| Some((secret, slot, slot.recipe.as_ref()?)))
    }

    /// `None` if its Secrets must stay as they are. They stay together, or they would disagree.
    pub fn manifest(
        &self,
        workloads: &[Workload],
        renders: &Renders<'a>,
        options: &Options,
        report: &mut Report,
    ) -> Option<Value> {
        let mut remarks = Report::default();
        let spec = self.spec(workloads, renders, options, &mut remarks);
        let obstacle = if let Some(broken) =
            self.secrets.iter().find(|s| s.slots.iter().any(|slot| slot.recipe.is_none()))
        {
            Some(format!("of the problem in {}", broken.object))
        } else if self.secrets.iter().any(|secret| secret.namespace != self.namespace) {
            Some("it shares a generated value across namespaces; publish that in one, and copy it with a `secret` source".into())
        } else if !self.is_adoptable(options, &mut remarks) {
            Some("a live value could not be kept".into())
        } else {
            spec.validate(&self.name).first().map(|invalid| format!("its SecretSource would be invalid: {invalid}"))
        };
        report.problems.extend(remarks.problems);
        if let Some(why) = obstacle {
            self.secrets
                .iter()
                .for_each(|secret| report.problem(secret.object, "", format!("is left as it is, because {why}")));
            return None;
        }
        report.notes.extend(remarks.notes);
        let mut spec = serde_json::to_value(spec).ok()?;
        prune(&mut spec);
        order::report_early_users(&self.secrets, renders, options.existing, report);
        let mut annotations = json!({order::WAVE: order::wave(&self.secrets).to_string()});
        let unowned = self.recipes().filter(|(_, slot, _)| slot.is_unowned);
        let unowned: Vec<_> =
            unowned.map(|(secret, slot, _)| format!("{}/{}", secret.object.name(), slot.key)).collect();
        if !unowned.is_empty() {
            annotations[UNOWNED] = unowned.join(",").into();
        }
        let metadata = json!({"name": self.name, "namespace": self.namespace, "annotations": annotations});
        Some(json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": metadata, "spec": spec}))
    }

    /// The controller reads a live value only from a key that is a plain copy of it.
    fn is_adoptable(&self, options: &Options, report: &mut Report) -> bool {
        let is_copied = |source, field: &str| {
            self.recipes().filter_map(|(.., recipe)| recipe.direct()).any(|to| to.source == source && to.field == field)
        };
        let mut all = true;
        for (secret, slot, recipe) in self.recipes() {
            let hidden = recipe.references().any(|to| {
                let generated = self.sources.drafts.get(to.source).is_some_and(|draft| draft.source.is_made_here());
                generated && ![CA_CRT, PUBLIC].contains(&&*to.field) && !is_copied(to.source, &to.field)
            });
            if hidden && !secret.is_new {
                let say = if options.existing { Report::problem } else { Report::note };
                say(
                    report,
                    secret.object,
                    &slot.entry.field,
                    "has a generated part that no key holds by itself, so a live value cannot be adopted; for a running release, set the live value in the chart's values, or make the whole key one password with --generate",
                );
                all = false;
            }
        }
        all || !options.existing
    }

    fn spec(
        &self,
        workloads: &[Workload],
        renders: &Renders<'a>,
        options: &Options,
        report: &mut Report,
    ) -> SecretSourceSpec {
        let source = |(_, name, draft): (SourceId, &String, &Draft)| {
            let mut source = draft.source.clone();
            if let Source::Ca(CaSource { issuer, .. }) | Source::Certificate(CertificateSource { issuer, .. }) =
                &mut source
            {
                *issuer = draft.issuer.and_then(|issuer| self.names.get(&issuer).cloned());
            }
            (name.clone(), source)
        };
        let sources = self.drafts().map(source).collect();
        let secrets = self.secrets.iter().map(|secret| self.output(secret, &sources, renders, report)).collect();
        let mut spec = SecretSourceSpec {
            sources,
            secrets: Some(secrets),
            ca_bundles: self.ca_bundles(renders),
            restart: workloads.iter().filter_map(|workload| self.restart(workload, report)).collect(),
            adopt: Some(if options.existing && !self.secrets.iter().any(|secret| secret.is_new) {
                Adopt::Required
            } else {
                Adopt::IfPresent
            }),
            ..Default::default()
        };
        // A spec needs a source, also when every key is a literal. One that nothing names is never published.
        if spec.sources.is_empty() {
            spec.sources.insert("unused".into(), Source::Password(Default::default()));
            spec.adopt = Some(Adopt::IfPresent);
        }
        spec
    }

    fn output(
        &self,
        secret: &Secret<'a>,
        sources: &BTreeMap<String, Source>,
        renders: &Renders<'a>,
        report: &mut Report,
    ) -> SecretSpec {
        let mut output = metadata::output(secret, renders, report);
        for slot in secret.slots.iter().filter(|slot| !slot.is_unowned) {
            let mut key = slot.recipe.clone().unwrap_or_default().key_spec(&self.names);
            let default = key.from.as_ref().and_then(|from| sources.get(from)?.default_field());
            key.field.take_if(|field| default == Some(field));
            output.data.insert(slot.key.into(), key);
        }
        for (name, _) in sources.iter().filter(|(_, source)| matches!(source, Source::Certificate(_))) {
            let fields = [TLS_CRT, TLS_KEY, CA_CRT];
            let copy =
                |field: &str| KeySpec { from: Some(name.clone()), field: Some(field.into()), ..Default::default() };
            if fields.iter().all(|field| output.data.get(*field) == Some(&copy(field))) {
                output.data.retain(|key, _| !fields.contains(&&**key));
                output.include.push(name.clone());
            }
        }
        output
    }

    fn restart(&self, workload: &Workload, report: &mut Report) -> Option<RestartSpec> {
        workload.restart(&self.secrets).or_else(|| {
            let is_pair = |recipe: &Recipe| {
                let renewed =
                    |source: SourceId| self.sources.drafts.get(source).is_some_and(|draft| draft.source.is_made_here());
                recipe.references().any(|to| to.field == TLS_KEY && renewed(to.source))
            };
            self.recipes().find(|(secret, _, recipe)| workload.uses(secret) && is_pair(recipe))?;
            let message =
                "is rolled out when its certificate is renewed; if it reloads by itself, take it out of `restart`";
            report.note(workload.object, "", message);
            Some(workload.entry())
        })
    }

    fn ca_bundles(&self, renders: &Renders<'a>) -> Vec<TargetSpec> {
        let mut targets = BTreeMap::new();
        for (bundle, source) in &self.targets {
            let (kind, object) = (bundle.kind, bundle.object);
            let key = bundle.entry.filter(|_| kind == TargetKind::ConfigMap);
            let namespace = key.map(|_| renders.namespace_of(object)).filter(|namespace| *namespace != self.namespace);
            let root = self.sources.lineage(*source).last();
            let target = targets.entry((kind, namespace, object.name(), key, root)).or_insert_with(|| TargetSpec {
                from: self.names.get(source).cloned(),
                kind,
                name: object.name().into(),
                namespace: namespace.map(Into::into),
                key: key.map(Into::into),
                webhooks: kind.has_webhooks().then(Vec::new),
            });
            target.webhooks.iter_mut().for_each(|names| names.extend(bundle.entry.map(Into::into)));
            target.webhooks.take_if(|names| names.len() == object.root.get("webhooks").items().len());
        }
        targets.into_values().collect()
    }

    /// The grant that a target needs, if it does not consent as it is.
    pub fn consent(&self, bundle: &Bundle) -> Option<String> {
        let home = match bundle.kind {
            TargetKind::ConfigMap => bundle.object.namespace().or(Some(&self.sources.options.namespace)),
            _ => bundle.service_namespace,
        };
        let part = bundle.entry.map(|entry| format!(":{entry}")).unwrap_or_default();
        (home != Some(self.namespace)).then(|| format!("{}/{}{part}", self.namespace, self.name))
    }

    pub fn stored(&self) -> impl Iterator<Item = (String, Fields)> {
        self.drafts().filter_map(|(.., draft)| match &draft.source {
            Source::Vault(vault) if !draft.stored.is_empty() => Some((vault.path.clone(), draft.stored.clone())),
            _ => None,
        })
    }
}
