//! The type of a new Secret. One that exists keeps its own, since Kubernetes lets no type change.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use crate::{
    api::{Fetched, Role, Source, TLS_CRT, TLS_KEY},
    material::Fields,
    model::{Fault, Observed, Reason},
    plan::input::Output,
};

const OPAQUE: &str = "Opaque";
const TLS: &str = "kubernetes.io/tls";
const DOCKER_CONFIG_JSON: &str = "kubernetes.io/dockerconfigjson";
const DOCKER_CONFIG: &str = "kubernetes.io/dockercfg";
const SSH_AUTH: &str = "kubernetes.io/ssh-auth";
const BASIC_AUTH: &str = "kubernetes.io/basic-auth";

/// The types whose keys mean nothing else. `username` and `password` are too common to imply [`BASIC_AUTH`].
const IMPLIED_BY_KEYS: [&str; 4] = [TLS, DOCKER_CONFIG_JSON, DOCKER_CONFIG, SSH_AUTH];

/// The spec's type, else the built-in type of an included Secret, else the type that the keys imply.
pub fn of<'a>(observed: &'a Observed, output: &'a Output, data: &Fields) -> &'a str {
    if let Some(type_) = &output.spec.type_ {
        return type_;
    }
    let included = output.spec.inclusions().filter_map(|inclusion| type_of_source(observed, inclusion.source));
    included.chain(IMPLIED_BY_KEYS).find(|type_| fits(type_, data)).unwrap_or(OPAQUE)
}

/// A type cannot change. So a Secret that was made while an optional source was not there may lack the type that its
/// keys now call for, and without which the kubelet or an ingress would pass it over.
pub fn missed(observed: &Observed, output: &Output, data: &Fields) -> Option<Fault> {
    let is_optional = |source| observed.spec.sources.get(source).is_some_and(Source::is_optional);
    let was_made_by_us = output.claim.is_some_and(|claim| claim.whole && !claim.adopted);
    if !was_made_by_us || output.live?.type_ != OPAQUE || !output.uses.iter().any(|used| is_optional(used.source)) {
        return None;
    }
    let wanted = Some(of(observed, output, data)).filter(|wanted| *wanted != OPAQUE)?;
    let message = format!(
        "its keys now call for the type {wanted}, and it was made as Opaque; delete it so that it is made again, or set \
         type: Opaque"
    );
    Some(Fault::waiting(Reason::SecretRefused, message))
}

fn type_of_source<'a>(observed: &'a Observed, source: &str) -> Option<&'a str> {
    let Some(Role::Fetched(Fetched::Secret(secret))) = observed.spec.sources.get(source).map(Source::role) else {
        return None;
    };
    Some(&observed.secrets.get(&observed.owner.source_secret(secret))?.type_)
}

/// Whether `type_` is a built-in type, and the API server accepts this data for it.
fn fits(type_: &str, data: &Fields) -> bool {
    let holds_json_object = |key: &str| {
        data.get(key).is_some_and(|text| serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(text.expose()).is_ok())
    };
    match type_ {
        TLS => data.contains_key(TLS_CRT) && data.contains_key(TLS_KEY),
        DOCKER_CONFIG_JSON => holds_json_object(".dockerconfigjson"),
        DOCKER_CONFIG => holds_json_object(".dockercfg"),
        SSH_AUTH => data.get("ssh-privatekey").is_some_and(|key| !key.expose().is_empty()),
        BASIC_AUTH => data.contains_key("username") || data.contains_key("password"),
        _ => false,
    }
}
