//! Revoking leases that are no longer in use. It is best effort, since a lease also ends by itself.

use super::{effects::Effects, input::Input, publish::Published, time::after};
use crate::model::{
    Class, Observed, Reason, Stored,
    state::{Lease, Replaced, State},
    tasks::RevokeLease,
};

/// Revokes each replaced lease that no Pod can still be using, and forgets those that are over.
pub fn run(input: &Input, state: &mut State, published: &Published) -> Effects {
    let mut effects = Effects::default();
    state.replaced.retain_mut(|old| {
        let has_ended = old.grant.ends.is_some_and(|ends| effects.is_due_else_wake(ends, input.now));
        let is_over = has_ended || (is_unused(input, &mut effects, published, old) && revoke(input, &mut effects, old));
        !is_over
    });
    effects
}

/// A Pod sees a Secret late. So the successor must have been published for `settle`, and the workloads rolled out.
fn is_unused(input: &Input, effects: &mut Effects, published: &Published, old: &mut Replaced) -> bool {
    let users: Vec<_> = published.secrets.iter().filter(|secret| secret.output.draws_on(&old.source)).collect();
    if !users.iter().all(|secret| secret.output.is_merge_into_missing() || secret.is_current()) {
        return false;
    }
    let since = *old.since.get_or_insert(input.now);
    if !effects.is_due_else_wake(after(since, input.spec.settle().get()), input.now) {
        return false;
    }
    if published.rollouts.unfinished_for(&users).is_some() {
        super::publish::restart::poll(effects, input.now);
        return false;
    }
    true
}

/// Whether there is nothing more to do for this lease.
fn revoke(input: &Input, effects: &mut Effects, old: &Replaced) -> bool {
    let Err(fault) = effects.ask(input.observed, RevokeLease { lease: old.reference() }) else { return true };
    match fault.class {
        Class::Pending | Class::Retry => false,
        Class::Waiting | Class::Stalled => {
            let message = format!("the old lease of source {} is left to end: {fault}", old.source);
            effects.warn(Reason::RevocationFailed, message);
            true
        }
    }
}

/// What to revoke once the SecretSource is deleted. Under `Retain` its Secrets stay in use, so their leases run out.
pub fn final_revocations(observed: &Observed) -> Option<Vec<RevokeLease>> {
    let Stored::Found { state, .. } = &observed.state else { return None };
    if !observed.spec.deletes() {
        return None;
    }
    let leases = state.leases.values().map(Lease::reference).chain(state.replaced.iter().map(Replaced::reference));
    let tasks: Vec<_> = leases.filter(|lease| lease.grant.id.is_some()).map(|lease| RevokeLease { lease }).collect();
    (!tasks.is_empty()).then_some(tasks)
}
