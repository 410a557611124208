//! Revoking leases that are no longer in use. It is best effort, since a lease also ends by itself.

use super::{
    effects::Effects,
    input::Input,
    publish::{Published, Secret, restart},
    time::after,
};
use crate::model::{
    Class, Observed, Reason, Stored,
    state::{Lease, Replaced, State},
    tasks::{FindOldPods, OldPods, RevokeLease},
};

/// Revokes each replaced lease that no Pod can still be using, and forgets those that are over.
pub fn run(input: &Input, state: &mut State, published: &Published) -> Effects {
    let mut effects = Effects::default();
    let has_ended = |old: &Replaced| old.grant.ends.is_some_and(|ends| ends <= input.now);
    for mut old in std::mem::take(&mut state.replaced) {
        // A cache in front of the provider can hand out a lease that we have had before.
        if old.grant.id.is_some() && state.leases.values().any(|lease| lease.grant.id == old.grant.id) {
            continue;
        }
        let holders: Vec<_> = published.secrets.iter().filter(|secret| may_hold(secret, &old.source)).collect();
        let copies_have_let_go = published.edited.as_ref().is_none_or(|edited| edited.have_let_go(input));
        let progress = if copies_have_let_go && holders.iter().all(|secret| has_successor(secret)) {
            advance(input, &mut effects, published, &holders, &mut old)
        } else {
            // One record is enough for the status to say that a Secret holds credentials that have ended.
            let tells_of_end = |old: &Replaced| has_ended(old) && old.since.is_none();
            let is_told = state.replaced.iter().any(|kept| kept.source == old.source && tells_of_end(kept));
            if has_ended(&old) && (is_told || !tells_of_end(&old)) { Progress::Over } else { Progress::Waiting }
        };
        if progress == Progress::Waiting {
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

/// A Secret that was last written for an earlier spec may hold a source that it no longer draws on.
fn may_hold(secret: &Secret, source: &str) -> bool {
    let output = secret.output;
    output.draws_on(source)
        || output.mark.as_ref().is_some_and(|mark| !mark.keys.is_empty() && mark.recipe != output.recipe)
}

/// A Secret that is incomplete counts as current while it keeps its old keys, the lease's among them.
pub fn has_successor(secret: &Secret) -> bool {
    secret.output.is_merge_into_missing() || (secret.is_current() && secret.why_incomplete().is_none())
}

/// A Pod sees a Secret late. So the successor must have been published for `settle`, the workloads must have been
/// rolled out, and their old Pods must be gone.
fn advance(
    input: &Input,
    effects: &mut Effects,
    published: &Published,
    holders: &[&Secret],
    old: &mut Replaced,
) -> Progress {
    let now = input.now;
    if old.grant.id.is_none() || old.grant.ends.is_some_and(|ends| effects.is_due_else_wake(ends, now)) {
        return Progress::Over;
    }
    let since = *old.since.get_or_insert(now);
    if !effects.is_due_else_wake(after(since, input.spec.settle().get()), now) {
        return Progress::Waiting;
    }
    if published.rollouts.unfinished_for(holders).is_some() {
        restart::poll(effects, now);
        return Progress::Waiting;
    }
    if !published.rollouts.old_pods_for(holders).all(|task| are_gone(input, effects, task)) {
        return Progress::Waiting;
    }
    match effects.ask(input.observed, RevokeLease { lease: old.reference() }) {
        Ok(()) => Progress::Over,
        Err(fault) if matches!(fault.class, Class::Pending | Class::Retry) => Progress::Waiting,
        Err(fault) => {
            let message =
                format!("the old lease of source {} was not revoked, and is left to expire: {fault}", old.source);
            effects.warn(Reason::RevocationFailed, message);
            Progress::Over
        }
    }
}

fn are_gone(input: &Input, effects: &mut Effects, task: &FindOldPods) -> bool {
    match effects.ask(input.observed, task.clone()) {
        Ok(pods) => *pods == OldPods::Gone,
        Err(fault) => {
            if !fault.is_pending() {
                effects
                    .notes
                    .degraded
                    .push(fault.at(format_args!("revoking an old lease waits for the Pods of {}", task.workload)));
            }
            false
        }
    }
}

/// What to revoke once the SecretSource is deleted. Under `Retain` its Secrets stay in use, so their leases run out.
pub fn final_revocations(observed: &Observed) -> Option<Vec<RevokeLease>> {
    let Stored::Found { state, .. } = &observed.state else { return None };
    // The leases in a state from another namespace belong to the SecretSource there.
    if !observed.spec.deletes() || observed.state_moved_from().is_some() {
        return None;
    }
    let leases = state.leases.values().map(Lease::reference).chain(state.replaced.iter().map(Replaced::reference));
    let tasks: Vec<_> = leases.filter(|lease| lease.grant.id.is_some()).map(|lease| RevokeLease { lease }).collect();
    (!tasks.is_empty()).then_some(tasks)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::Allowance;
    use crate::{
        model::{
            state::{Grant, LeaseMethod},
            tasks::AnyTask,
        },
        plan::{
            effects::Problems,
            fixture::{Fixture, at, fields, grant},
            publish::{Rollouts, secrets},
        },
    };

    fn replaced(id: &str, seconds_left: i64) -> Replaced {
        let grant = Grant { id: Some(id.into()), ..grant(seconds_left) };
        Replaced { source: "db".into(), path: "db/creds/app".into(), method: LeaseMethod::Get, grant, since: None }
    }

    /// The source `db` has the lease `new`, and the Secret holds `published`. Gives the ids of the leases
    /// that are revoked, and of those that stay in the state.
    fn outcome(data: serde_json::Value, published: &str, old: Vec<Replaced>) -> [Vec<String>; 2] {
        let sources = json!({"db": {"vaultLease": {"path": "db/creds/app"}}});
        let mut fixture =
            Fixture::new(json!({"sources": sources, "secrets": [{"data": data}], "rotation": {"settle": "0s"}}));
        fixture.secret("web", &[("password", published)], Some("keys=password recipe=earlier whole=true"));
        fixture.step(|input, state| {
            let values = Arc::new(fields(&[("password", "new")]).into());
            let Replaced { path, method, grant, .. } = replaced("new", 100);
            let lease = Lease {
                origin: String::new(),
                path,
                method,
                grant,
                values: Arc::clone(&values),
                issued_at: at(0),
                seconds: 100,
                refresh: None,
                exhausted: false,
            };
            state.leases.insert("db".into(), lease);
            state.replaced = old;
            let secrets = secrets::run(
                input,
                state,
                &[("db".into(), Ok(values))].into(),
                &Problems::default(),
                Allowance::UNLIMITED,
            )
            .unwrap()
            .value;
            let effects = run(
                input,
                state,
                &Published { secrets, rollouts: Rollouts::default(), bundles: Default::default(), edited: None },
            );
            let revoked = effects.tasks.iter().filter_map(|task| match task {
                AnyTask::RevokeLease(task) => task.lease.grant.id.clone(),
                _ => None,
            });
            [revoked.collect(), state.replaced.iter().filter_map(|old| old.grant.id.clone()).collect()]
        })
    }

    #[test]
    fn a_lease_is_revoked_only_once_no_secret_can_hold_it_and_never_while_it_is_current() {
        let leased = || json!({"password": {"from": "db"}});
        let edited = || json!({"password": {"value": "fixed"}});
        let old = || vec![replaced("old", 50)];
        assert_eq!(outcome(leased(), "new", old()), [["old"], ["old"]]);
        assert_eq!(outcome(leased(), "old", old()), [vec![], vec!["old"]]);
        assert_eq!(outcome(edited(), "old", old()), [vec![], vec!["old"]]);
        assert_eq!(outcome(edited(), "fixed", old()), [["old"], ["old"]]);
        assert_eq!(outcome(leased(), "new", vec![replaced("new", 50)]), [[""; 0]; 2]);
    }

    #[test]
    fn one_lease_that_has_ended_is_remembered_while_a_secret_lacks_its_successor() {
        let leased = || json!({"password": {"from": "db"}});
        let old = || vec![replaced("first", -20), replaced("second", -10), replaced("third", 10)];
        assert_eq!(outcome(leased(), "first", old()), [vec![], vec!["first", "third"]]);
        assert_eq!(outcome(leased(), "new", old()), [["third"], ["third"]]);
    }
}
