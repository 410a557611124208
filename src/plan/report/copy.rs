//! The report of one namespace to the home of its ClusterSecretSource.

use std::cmp::Reverse;

use super::{Ends, Faults, secrets, targets};
use crate::{
    api::TargetState,
    model::{CopyReport, Fault, SourceValues, state::State},
    plan::{
        effects::{Effects, StatusNotes, WithEffects},
        input::{Input, Target},
        pki,
        publish::{Published, restart},
        revoke,
    },
};

/// All of the report but the evidence for rotations.
pub fn run(
    input: &Input,
    state: &State,
    values: &SourceValues,
    published: &Published,
    notes: &StatusNotes,
) -> WithEffects<CopyReport> {
    let mut effects = Effects::default();
    let mut faults = Faults::of_writes(input.observed, notes);
    for secret in &published.secrets {
        secrets::status(input, secret, &mut faults);
    }
    for target in &input.targets {
        if targets::status(input, state, &published.bundles, target, &mut faults).state == TargetState::Pending {
            add_unfilled(values, target, &mut faults);
        }
    }
    faults.degraded.extend(effects.unpack(pki::copies::review(input, state, values, &published.secrets)));
    let ends = Ends::of(input, state, values, &published.secrets, notes);
    ends.add_expiries(input.now, &mut effects, &mut faults);

    let holders: Vec<_> = published.secrets.iter().filter(|secret| secret.output.claim.is_some()).collect();
    let is_rolling_out = published.rollouts.unfinished_for(&holders).is_some();
    if is_rolling_out && !state.replaced.is_empty() {
        restart::poll(&mut effects, input.now);
    }
    effects.with(CopyReport {
        unready: gravest(faults.unready),
        degraded: gravest(faults.degraded),
        certificates: ends.certificates,
        has_let_go: !state.replaced.is_empty()
            && !is_rolling_out
            && holders.iter().all(|secret| revoke::has_successor(secret)),
        ..CopyReport::default()
    })
}

/// A ConfigMap that lacks its bundle, which is mostly for want of a source.
fn add_unfilled(values: &SourceValues, target: &Target, faults: &mut Faults) {
    let mut sources = std::iter::once(target.source).chain(target.spec.also.iter().map(String::as_str));
    let cause = sources.find_map(|source| values.get(source)?.as_ref().err());
    let fault = cause.cloned().unwrap_or_else(|| Fault::pending("it has no bundle yet")).at(&target.object);
    if target.slots.iter().all(|slot| slot.bundle.is_empty()) {
        faults.unready.push(fault);
    } else {
        faults.degraded.push(fault);
    }
}

fn gravest(faults: Vec<Fault>) -> Option<Fault> {
    faults.into_iter().min_by_key(|fault| Reverse(fault.class))
}
