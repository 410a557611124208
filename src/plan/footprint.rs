//! How much memory a plan takes beside what it is made from.
//!
//! A small spec can ask for much: many sources can name one large Secret, and one large bundle can go to many targets.

use crate::{
    api::{Fetched, Role, SecretSourceSpec, Source, TargetShape},
    material::Fields,
    model::{Footprint, LiveSecret, ObjectRef, Observed, Stored, tasks::Fetch},
};

/// Certificates take this many times their text once they are parsed and in a draft of the state.
const PARSED: usize = 5;

/// All but the data of the Secrets, whose size shows only when they are rendered.
pub fn before_rendering(observed: &Observed) -> usize {
    let spec = &observed.spec;
    let (mut total, mut largest_bundle, mut bundles) = (0, largest_stored_bundle(observed), 0);
    for (name, source) in &spec.sources {
        let values = fetched_values(observed, source);
        if spec.root_of(name).is_some() {
            total += PARSED * values;
            largest_bundle = largest_bundle.max(values);
            bundles += 1;
        } else if matches!(source.role(), Role::Fetched(Fetched::PublicRoots)) {
            // All SecretSources share one copy, and it is not parsed.
        } else if spec.is_added(name) || is_in_truststore(spec, name) {
            total += PARSED * values;
        } else {
            total += values;
        }
    }
    for target in &spec.ca_bundles {
        let live = observed.targets.get(&observed.owner.target(target));
        total += live.map_or(0, Footprint::footprint);
        let slots = match target.kind.shape() {
            TargetShape::Webhooks => live.map_or(0, |live| live.entries.len()),
            TargetShape::Single | TargetShape::Keys => 1,
        };
        bundles += slots;
        for name in &target.also {
            total += match spec.sources.get(name) {
                Some(source) if spec.root_of(name).is_none() => slots * fetched_values(observed, source),
                _ => slots * largest_bundle,
            };
        }
    }
    total + bundles * largest_bundle
}

fn is_in_truststore(spec: &SecretSourceSpec, source: &str) -> bool {
    spec.stores().filter_map(|store| store.trust.as_ref()).flatten().any(|trusted| trusted == source)
}

fn fetched_values(observed: &Observed, source: &Source) -> usize {
    match source.role() {
        Role::Fetched(Fetched::Secret(secret)) => data_of(observed, &observed.owner.source_secret(secret)),
        Role::Fetched(Fetched::ConfigMap(map)) => data_of(observed, &observed.owner.source_config_map(map)),
        Role::Fetched(Fetched::PublicRoots) => observed.public_roots.footprint(),
        Role::Fetched(Fetched::Remote(location)) => {
            let inputs =
                location.inputs().into_iter().map(|input| data_of(observed, &observed.owner.source_input(input)));
            let replies = observed.replies.of_kind::<Fetch>().filter(|reply| reply.task.location == location);
            inputs.sum::<usize>() + replies.map(|reply| reply.answer.footprint()).max().unwrap_or(0)
        }
        Role::Leased(_) | Role::Generated(_) | Role::X509(_) | Role::RemoteIssuer(_) => 0,
    }
}

/// Of a Secret or a ConfigMap.
fn data_of(observed: &Observed, object: &ObjectRef) -> usize {
    let secret = observed.secrets.get(object).map(|live| live.data.footprint());
    let config_map =
        || observed.targets.get(object).map(|live| live.entries.footprint() + live.binary_data.footprint());
    secret.or_else(config_map).unwrap_or(0)
}

fn largest_stored_bundle(observed: &Observed) -> usize {
    let Stored::Found { state, .. } = &observed.state else { return 0 };
    state.authorities.values().map(|authority| authority.ca_crt().footprint()).max().unwrap_or(0)
}

/// Makes `data` share each value that is published already, and gives what it then takes.
pub fn share_published(data: &mut Fields, live: Option<&LiveSecret>) -> usize {
    let mut total = 0;
    for (key, value) in data {
        total += key.footprint();
        match live.and_then(|live| live.data.get(key)) {
            Some(published) if published == value => *value = published.clone(),
            // The write holds the key a second time.
            _ => total += key.footprint() + value.footprint(),
        }
    }
    total
}
