//! The second step of a rotation: every member comes to trust the new root.

use super::evidence::await_rollout;
use crate::{
    model::{Trust, Wait, domain::Pace, state::Authority},
    plan::{
        effects::Effects,
        input::Input,
        time::{after, start_clock},
    },
};

/// Succeeds once certificates from the newest root may be published.
pub fn run(
    input: &Input,
    effects: &mut Effects,
    authority: &mut Authority,
    members: &[Trust],
    pace: Pace,
) -> Result<(), Wait> {
    let now = input.now;
    // Once the active root has expired, waiting protects nobody.
    if authority.staged.is_some() && effects.is_due_else_wake(authority.active.not_after(), now) {
        return Ok(());
    }
    if members.iter().any(|member| matches!(member, Trust::Lacking(_))) {
        authority.trusted_since = None;
    }
    let mut first_rollout = None;
    for member in members {
        match member {
            Trust::Lacking(wait) | Trust::Unconfirmed(wait) => return Err(wait.clone()),
            Trust::Confirmed { rollout } => first_rollout = first_rollout.or(rollout.as_ref()),
        }
    }
    let settled = after(start_clock(&mut authority.trusted_since, now), pace.settle);
    if !effects.is_due_else_wake(settled, now) {
        return Err(Wait::Passing(format!("settle, until {settled:.0}")));
    }
    await_rollout(first_rollout, settled, now, effects)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, at, authority, workload};

    #[test]
    fn a_root_is_trusted_once_every_member_has_had_it_for_settle() {
        let ready = || Trust::Confirmed { rollout: None };
        let stuck = || Trust::Unconfirmed(Wait::Held("ConfigMap x".into()));
        let wiped = || Trust::Lacking(Wait::Passing("ConfigMap x".into()));
        let rolling = || Trust::Confirmed { rollout: Some(workload()) };
        // `settle` is 120 seconds. The first member is always ready. The columns: the roots, when `settle` started,
        // the second member, the outcome, and when `settle` started afterwards.
        let cases = [
            ("A +B", None, ready(), "waits for settle", Some(0)),
            ("A +B", Some(-119), ready(), "waits for settle", Some(-119)),
            ("A +B", Some(-120), ready(), "goes on", Some(-120)),
            ("A +B", Some(3600), ready(), "waits for settle", Some(0)),
            ("A +B", None, stuck(), "held by ConfigMap x", None),
            ("A +B", Some(-120), stuck(), "held by ConfigMap x", Some(-120)),
            ("A +B", Some(-120), wiped(), "waits for ConfigMap x", None),
            ("A +B", Some(-120), rolling(), "waits for the rollout", Some(-120)),
            ("A +B", Some(-720), rolling(), "held by the rollout", Some(-720)),
            ("X +B", None, stuck(), "goes on", None),
        ];
        let fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}}}));
        for (row, (roots, since, other, expected, since_after)) in cases.into_iter().enumerate() {
            let mut authority = Authority { trusted_since: since.map(at), ..authority(roots) };
            let outcome = fixture.step(|input, _| {
                run(input, &mut Effects::default(), &mut authority, &[ready(), other], Pace::of(input.spec))
            });
            assert!(Wait::describe(&outcome).starts_with(expected), "row {row}: {outcome:?}");
            assert_eq!(authority.trusted_since, since_after.map(at), "row {row}");
        }
    }
}
