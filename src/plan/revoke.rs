//! Revoking leases that are no longer in use. It is best effort, since a lease also ends by itself.

use super::{
    effects::Effects,
    input::Input,
    publish::{Published, restart},
    time::after,
};
use crate::model::{
    Class, Observed, Reason, Stored,
    state::{Lease, Replaced, State},
    tasks::RevokeLease,
};

/// Revokes each replaced lease that no Pod can still be using, and forgets those that are over.
pub fn run(input: &Input, state: &mut State, published: &Published) -> Effects {
    let mut effects = Effects::default();
    for mut old in std::mem::take(&mut state.replaced) {
        if advance(input, &mut effects, published, &mut old) == Progress::Waiting {
            state.replaced.push(old);
        }
    }
    effects
}

#[derive(PartialEq)]
enum Progress {
    Waiting,
    /// It has ended, has been revoked, or cannot be revoked.
    Over,
}

/// A Pod sees a Secret late. So the successor must have been published for `settle`, and the workloads rolled out.
fn advance(input: &Input, effects: &mut Effects, published: &Published, old: &mut Replaced) -> Progress {
    let now = input.now;
    if old.grant.ends.is_some_and(|ends| effects.is_due_else_wake(ends, now)) {
        return Progress::Over;
    }
    let users: Vec<_> = published.secrets.iter().filter(|secret| secret.output.draws_on(&old.source)).collect();
    if !users.iter().all(|secret| secret.output.is_merge_into_missing() || secret.is_current()) {
        return Progress::Waiting;
    }
    let since = *old.since.get_or_insert(now);
    if !effects.is_due_else_wake(after(since, input.spec.settle().get()), now) {
        return Progress::Waiting;
    }
    if published.rollouts.unfinished_for(&users).is_some() {
        restart::poll(effects, now);
        return Progress::Waiting;
    }
    match effects.ask(input.observed, RevokeLease { lease: old.reference() }) {
        Ok(()) => Progress::Over,
        Err(fault) if matches!(fault.class, Class::Pending | Class::Retry) => Progress::Waiting,
        Err(fault) => {
            let message = format!("the old lease of source {} is left to end: {fault}", old.source);
            effects.warn(Reason::RevocationFailed, message);
            Progress::Over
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
