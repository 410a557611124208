//! Sources that must not be generated yet, because a new value would get in the way of adopting the old one later.

use std::cmp::Reverse;

use crate::{
    api::Adopt,
    model::{Fault, Reason, state::State},
    plan::{
        effects::Problems,
        input::{Input, Output},
        sources::has_material,
    },
};

pub fn block_sources(input: &Input, state: &State, problems: &mut Problems) {
    for (name, source) in &input.spec.sources {
        if source.is_made_here()
            && !has_material(input, state, name)
            && let Some(fault) = why_blocked(input, name)
        {
            problems.blocked.insert(name.clone(), fault);
        }
    }
    block_issuers(input, state, problems);
}

fn why_blocked(input: &Input, source: &str) -> Option<Fault> {
    let users: Vec<_> = input.users_of(source).collect();
    let first = users.first()?;
    if users.iter().all(|output| output.blocker.is_some()) {
        return Some(first.blocker.clone()?.at(&first.object));
    }

    let has_value = |output: &&Output| {
        output.uses_of(source).any(|used| used.access.may_serve() && input.adoptable_value(output, used).is_some())
    };
    if input.spec.adopt() != Adopt::Required || users.iter().any(has_value) {
        return None;
    }
    // The value can only be in a Secret that serves it. Where all hold only its bundle, any one of them will do.
    let serving: Vec<_> = users.iter().filter(|output| output.may_serve(source)).collect();
    let missing = if !serving.is_empty() {
        serving.into_iter().find(|output| output.live.is_none())?
    } else if users.iter().all(|output| output.live.is_none()) {
        first
    } else {
        return None;
    };
    let message = format!(
        "{} does not exist, and adopt: Required generates nothing in its place; create or restore it, or set adopt: \
         IfPresent",
        missing.object
    );
    Some(Fault::waiting(Reason::SecretMissing, message))
}

/// An issuer whose certificates are all blocked waits with them, since adopting them decides which root is active.
pub fn block_issuers(input: &Input, state: &State, problems: &mut Problems) {
    let spec = input.spec;
    let mut issuers: Vec<_> = spec.sources.keys().filter(|name| spec.is_issuer(name)).collect();
    issuers.sort_by_key(|name| Reverse(spec.lineage(name).count()));
    for issuer in issuers {
        let is_served = input.outputs.iter().any(|output| output.blocker.is_none() && output.may_serve(issuer));
        if has_material(input, state, issuer) || (is_served && spec.adopt() != Adopt::Required) {
            continue;
        }
        let mut children = spec.issued_by(issuer);
        if children.all(|child| problems.blocked.contains_key(child))
            && let Some(fault) = spec.issued_by(issuer).find_map(|child| problems.blocked.get(child)).cloned()
        {
            problems.blocked.entry(issuer.clone()).or_insert(fault);
        }
    }
}
