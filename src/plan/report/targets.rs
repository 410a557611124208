//! `status.targets`

use super::{Faults, clip};
use crate::{
    api::{TargetShape, TargetState, TargetStatus},
    model::{Fault, Reason, state::State},
    plan::{
        input::{Input, Target},
        publish::{Bundles, targets::is_filled},
    },
};

pub fn status(input: &Input, draft: &State, bundles: &Bundles, target: &Target, faults: &mut Faults) -> TargetStatus {
    let (state, fault) = match (target.access_fault(input.observed), &target.obstacle) {
        (Some(fault), _) => (TargetState::Failed, Some(fault)),
        (None, Some(obstacle)) => (obstacle.state, Some(obstacle.fault.clone())),
        (None, None) if is_filled(input, bundles, target) => {
            (TargetState::Synced, uncovered_service(input, draft, target))
        }
        (None, None) => (TargetState::Pending, None),
    };
    let message = fault.as_ref().map(|fault| clip(fault.message.clone()));
    // A target is often created after its SecretSource, so one that is missing is no fault.
    if let Some(fault) = fault
        && state != TargetState::Missing
    {
        faults.degraded.push(fault.at(&target.object));
    }
    let entries = match target.spec.kind.shape() {
        TargetShape::Webhooks | TargetShape::Keys => target.slots.iter().map(|slot| slot.entry.into()).collect(),
        TargetShape::Single => Vec::new(),
    };
    let namespace = &*target.object.namespace;
    TargetStatus {
        kind: target.spec.kind,
        namespace: (!namespace.is_empty()).then(|| namespace.into()),
        name: target.spec.name.clone(),
        source: target.source.into(),
        also: target.spec.also.clone(),
        entries,
        state,
        message,
    }
}

/// A Service that a target calls, and that none of our certificates from its roots is valid for.
fn uncovered_service(input: &Input, state: &State, target: &Target) -> Option<Fault> {
    let spec = input.spec;
    let sources = spec
        .sources
        .iter()
        .filter(|(name, source)| source.is_leaf() && spec.root_of(name).is_some_and(|root| target.gets(root)));
    let leaves: Vec<_> = sources.filter_map(|(name, _)| Some(state.issued.get(name)?.pair.certificate())).collect();
    if leaves.is_empty() {
        return None;
    }
    let services = target.slots.iter().filter_map(|slot| slot.service);
    let mut names = services.map(|service| service.server_name());
    let name = names.find(|name| !leaves.iter().any(|leaf| leaf.covers(name)))?;
    let advice = "add it to services or dnsNames, or if it is there, use a CA that permits it";
    let message = format!("it calls {name}, which no certificate covers; {advice}");
    Some(Fault::waiting(Reason::NameNotCovered, message))
}
