//! Credentials that last until we replace them: those with a lease, and those from a POST.

use jiff::{SignedDuration, Timestamp};

use super::{Next, SHORTEST_USE, refresh_request, seconds_left, when_a_third_is_left};
use crate::{
    model::{
        Fault,
        state::{Grant, Lease},
        tasks::{CheckLease, LeaseCheck, RenewLease, Renewal},
    },
    plan::{effects::Effects, input::Input, time::after},
};

pub fn decide(input: &Input, effects: &mut Effects, name: &str, lease: &Lease) -> Result<Next, Fault> {
    if let Some(time) = last_use(input, lease) {
        effects.notes.renewals.insert(name.into(), time);
        if effects.is_due_else_wake(time, input.now) {
            return Ok(Next::Replace);
        }
    }
    if lease.grant.id.is_none() {
        return Ok(Next::Keep);
    }
    if check(input, effects, name, lease) == LeaseCheck::Gone {
        return Ok(Next::Update(ended(lease, input.now)));
    }
    renew_or_replace(input, effects, lease)
}

/// When the credentials are replaced because of an end that renewing cannot put off.
fn last_use(input: &Input, lease: &Lease) -> Option<Timestamp> {
    if lease.arrived_ended() {
        return Some(after(lease.issued_at, input.spec.refresh_interval().get()));
    }
    let end = if lease.grant.id.is_some() { lease.fixed_end() } else { lease.end() }?;
    Some(when_a_third_is_left(lease, end))
}

/// Looks at each refresh whether somebody has revoked the lease, or the login that made it. Until we know that,
/// it counts as alive.
fn check(input: &Input, effects: &mut Effects, name: &str, lease: &Lease) -> LeaseCheck {
    if lease.grant.ends.is_some_and(|ends| ends <= input.now) {
        return LeaseCheck::Alive;
    }
    // Not before the first refresh, or a provider that lags behind its own writes would have us mint in a loop.
    let first_refresh = after(lease.issued_at, input.spec.refresh_interval().get());
    if refresh_request(input) == lease.refresh && !effects.is_due_else_wake(first_refresh, input.now) {
        return LeaseCheck::Alive;
    }
    match effects.ask(input.observed, CheckLease { lease: lease.reference() }) {
        Ok(check) => *check,
        Err(fault) => {
            if !fault.is_pending() {
                effects.source_failed(name, fault);
            }
            LeaseCheck::Alive
        }
    }
}

/// A lease is renewed when half of its time is left. If that gains nothing, it is replaced when a third is left.
fn renew_or_replace(input: &Input, effects: &mut Effects, lease: &Lease) -> Result<Next, Fault> {
    let now = input.now;
    let Some(ends) = lease.grant.ends else { return Ok(Next::Keep) };
    let term = SignedDuration::from_secs(lease.seconds.max(0));
    let when_left = |left: SignedDuration| after(ends, -left).max(after(lease.issued_at, SHORTEST_USE));
    let must_go = effects.is_due_else_wake(when_left(term / 3), now);
    let can_renew = lease.grant.renewable && !lease.exhausted && ends > now;
    if !can_renew || !effects.is_due_else_wake(when_left(term / 2), now) {
        return Ok(if must_go { Next::Replace } else { Next::Keep });
    }
    // Even this late, as after a restart, renewing comes before minting.
    match effects.ask(input.observed, RenewLease { lease: lease.reference() }) {
        Ok(Renewal::Granted(grant)) => Ok(Next::Update(renewed(lease, grant, now))),
        Ok(Renewal::Gone) => Ok(Next::Update(ended(lease, now))),
        Err(fault) if must_go && !fault.is_pending() => Ok(Next::Replace),
        Err(fault) => Err(fault),
    }
}

fn renewed(lease: &Lease, grant: &Grant, now: Timestamp) -> Box<Lease> {
    let left = seconds_left(grant, now);
    // Less than two thirds of the usual term means that its longest life is near.
    let is_cut_short = left.saturating_mul(3) < lease.seconds.saturating_mul(2);
    let exhausted = is_cut_short || grant.ends <= lease.grant.ends;
    Box::new(Lease { grant: grant.clone(), seconds: lease.seconds.max(left), exhausted, ..lease.clone() })
}

fn ended(lease: &Lease, now: Timestamp) -> Box<Lease> {
    Box::new(Lease { grant: Grant { ends: Some(now), ..lease.grant.clone() }, exhausted: true, ..lease.clone() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::{Reason, state::LeaseMethod},
        plan::{
            fixture::{Fixture, NOW, at, grant},
            sources::leased::tests::unleased,
        },
    };

    /// It was granted for 90 seconds.
    fn lease(age: i64, renewable: bool) -> Lease {
        Lease {
            origin: String::new(),
            path: "db/creds/app".into(),
            method: LeaseMethod::Get,
            grant: Grant { renewable, ..grant(90 - age) },
            values: Default::default(),
            issued_at: at(-age),
            seconds: 90,
            refresh: None,
            exhausted: false,
        }
    }

    #[test]
    fn a_lease_is_renewed_at_half_time_and_replaced_when_a_third_is_left() {
        let down = || Some(Err(Fault::retry(Reason::VaultUnavailable, "down")));
        let granted = |seconds| Some(Ok(Renewal::Granted(grant(seconds))));
        let updated = |age, seconds, exhausted| {
            Ok(Next::Update(Box::new(Lease { grant: grant(seconds), exhausted, ..lease(age, true) })))
        };
        let cases = [
            (lease(10, true), None, Ok(Next::Keep), Some(at(35))),
            (lease(50, false), None, Ok(Next::Keep), Some(at(10))),
            (lease(60, false), None, Ok(Next::Replace), None),
            (lease(50, true), None, Err(Reason::Progressing), Some(at(10))),
            (lease(80, true), None, Err(Reason::Progressing), None),
            (lease(50, true), granted(90), updated(50, 90, false), Some(at(10))),
            (lease(50, true), granted(45), updated(50, 45, true), Some(at(10))),
            (lease(50, true), Some(Ok(Renewal::Gone)), updated(50, 0, true), Some(at(10))),
            (lease(50, true), down(), Err(Reason::VaultUnavailable), Some(at(10))),
            (lease(60, true), down(), Ok(Next::Replace), None),
            (lease(90, true), None, Ok(Next::Replace), None),
        ];
        for (row, (lease, renewal, expected, wake)) in cases.into_iter().enumerate() {
            let mut fixture = Fixture::new(json!({"sources": {"db": {"vaultLease": {"path": "db/creds/app"}}}}));
            if let Some(renewal) = renewal {
                fixture.answer(RenewLease { lease: lease.reference() }, renewal);
            }
            let mut effects = Effects::default();
            let next = fixture.step(|input, _| renew_or_replace(input, &mut effects, &lease));
            assert_eq!((next.map_err(|fault| fault.reason), effects.wake), (expected, wake), "row {row} at {NOW}");
        }
    }

    #[test]
    fn what_ends_at_a_fixed_time_is_replaced_when_a_third_is_left_unless_it_arrived_ended() {
        let expiring = |age, end: i64| unleased(age, &[("expiration", &at(end).as_second().to_string())]);
        let cases = [
            (unleased(10, &[]), Next::Keep, None),
            (expiring(30, 60), Next::Keep, Some(at(30))),
            (expiring(60, 30), Next::Replace, None),
            (unleased(60, &[("ttl", "90")]), Next::Replace, None),
            (expiring(10, -20), Next::Keep, Some(at(290))),
            (expiring(300, -310), Next::Replace, None),
        ];
        let spec = json!({"refreshInterval": "5m", "sources": {"db": {"vaultLease": {"path": "pki/issue/app"}}}});
        for (row, (lease, expected, wake)) in cases.into_iter().enumerate() {
            let mut effects = Effects::default();
            let next = Fixture::new(spec.clone()).step(|input, _| decide(input, &mut effects, "db", &lease));
            assert_eq!((next, effects.wake), (Ok(expected), wake), "row {row}");
        }
    }
}
