//! The status of a SecretSource.

mod changes;
mod conditions;
pub(super) mod copy;
mod deferral;
mod ends;
mod events;
mod namespaces;
mod rotations;
mod secrets;
mod targets;
mod workloads;

use self::{conditions::Faults, ends::Ends};
pub use self::{
    conditions::{halted, suspended, whole_seconds},
    deferral::can_wait,
    events::events,
};
use super::{
    effects::{Effects, Problems, StatusNotes, WithEffects},
    input::Input,
    pki,
    publish::Published,
    requests, sources,
};
use crate::{
    api::{SecretSourceStatus, StateStatus},
    model::{Class, Fault, Observed, Reason, SourceValues, state::State},
};

/// What the API server allows in an event's note. Every message of the status gets the same.
const LONGEST_MESSAGE: usize = 1000;

fn clip(mut message: String) -> String {
    if message.len() > LONGEST_MESSAGE {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE - 3));
        message.push_str("...");
    }
    message
}

pub(super) fn run(
    input: &Input,
    state: &State,
    values: &SourceValues,
    published: &Published,
    problems: &Problems,
    notes: &StatusNotes,
) -> WithEffects<SecretSourceStatus> {
    let observed = input.observed;
    let mut effects = Effects::default();
    let mut faults = Faults::of_writes(observed, notes);
    if let Some(fault) = observed.state_refusal() {
        faults.degraded.push(fault);
    }
    add_source_faults(input, state, problems, notes, &mut faults);
    faults.degraded.extend(effects.unpack(pki::gate::review(input, state)));
    faults.degraded.extend(effects.unpack(pki::copies::review(input, state, values, &published.secrets)));

    let mut secrets: Vec<_> =
        published.secrets.iter().map(|secret| secrets::status(input, secret, &mut faults)).collect();
    let targets = input
        .targets
        .iter()
        .map(|target| targets::status(input, state, &published.bundles, target, &mut faults))
        .collect();
    let ends = Ends::of(input, state, values, &published.secrets, notes);
    ends.add_expiries(input.now, &mut effects, &mut faults);
    let Ends { mut certificates, leases, .. } = ends;
    let (mut workloads, mut namespaces, mut published_from) = (Vec::new(), None, None);
    match &published.edited {
        None => workloads = workloads::statuses(input, &mut effects),
        Some(edited) => {
            secrets = namespaces::secrets(input, edited, &mut faults);
            namespaces = Some(namespaces::status(input.spec, edited, &mut faults));
            namespaces::add_certificates(edited, &mut certificates);
            published_from = Some(StateStatus { id: state.id.clone(), revision: state.revision.cast_signed() });
        }
    }
    changes::add_to_secrets(input, published, &mut secrets);
    let rotations = rotations::statuses(input, state, &published.secrets, problems, notes);
    effects.with(SecretSourceStatus {
        observed_generation: observed.generation,
        conditions: faults.conditions(&observed.previous, observed.generation, input.now),
        phase: rotations.iter().map(|rotation| rotation.phase).max(),
        not_after: certificates.iter().map(|certificate| certificate.not_after).min(),
        sources: changes::sources(input, state, values, &secrets, notes),
        rotations,
        requests: requests::statuses(input, state),
        certificates,
        leases,
        secrets,
        targets,
        workloads,
        namespaces,
        state: published_from,
        votes: notes.votes.iter().cloned().collect(),
    })
}

impl Faults {
    /// Those that earlier steps have noted, and the writes that were slowed down or undone.
    fn of_writes(observed: &Observed, notes: &StatusNotes) -> Self {
        let mut degraded = [observed.slowed.as_slice(), &notes.degraded].concat();
        degraded.extend(observed.disowned.iter().map(|object| owner_reference_removed().at(object)));
        Self { unready: Vec::new(), degraded }
    }
}

fn owner_reference_removed() -> Fault {
    let message = "an admission webhook or policy removes its owner reference, so it would not be deleted with the \
                   SecretSource; exempt the controller from that, or set deletionPolicy: Retain";
    Fault::retry(Reason::WriteUndone, message)
}

fn add_source_faults(input: &Input, state: &State, problems: &Problems, notes: &StatusNotes, faults: &mut Faults) {
    for (name, fault) in problems.failed.iter().filter(|(_, fault)| !fault.is_pending()) {
        let mut fault = fault.clone().at_source(name);
        // What is published for it does not belong to this generation.
        if notes.outdated.contains(name) {
            faults.unready.push(fault.clone());
        }
        if fault.class != Class::Stalled {
            fault.reason = Reason::RefreshFailed;
        }
        faults.degraded.push(fault);
    }
    for name in state.lost.iter().filter(|name| input.spec.sources.contains_key(*name)) {
        faults.degraded.push(sources::lost(problems, name).at_source(name));
    }
}
