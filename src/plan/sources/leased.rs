//! Leased credentials: renewed while that gains time, and replaced before they end. `revoke` ends the old ones.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{LeaseSource, Role, Source, annotations::REFRESH},
    material::Hidden,
    model::{
        Fault, Reason, Values, digests,
        state::{Grant, Lease, LeaseMethod, Replaced, State},
        tasks::{CheckLease, Credentials, LeaseCheck, RenewLease, Renewal, TakeLease},
    },
    plan::{effects::Effects, input::Input, time::after},
};

/// Keeps a lease that ends at once from being replaced in a tight loop.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(1);

/// What to do about a source's credentials.
#[derive(Debug, PartialEq)]
enum Next {
    Keep,
    /// The credentials stay, and their lease has new terms.
    Update(Box<Lease>),
    Replace,
    /// Ask again, which may give the same credentials. The number tells this refresh from the others.
    Refresh(u64),
}

pub fn run(input: &Input, state: &mut State) -> Effects {
    let mut effects = Effects::default();
    let is_declared = |name: &str| matches!(input.spec.sources.get(name).map(Source::role), Some(Role::Leased(_)));
    state.leases.retain(|name, lease| is_declared(name) || lease.grant.ends.is_some_and(|ends| ends > input.now));

    for (name, source) in &input.spec.sources {
        if let Role::Leased(settings) = source.role()
            && let Err(fault) = update(input, state, &mut effects, name, settings, digests::origin(input.spec, source))
        {
            effects.source_failed(name, fault);
        }
    }
    effects
}

fn update(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    source: &LeaseSource,
    origin: String,
) -> Result<(), Fault> {
    let next = match state.leases.get(name) {
        None => Next::Replace,
        Some(lease) if lease.origin != origin => {
            effects.notes.outdated.insert(name.into());
            Next::Replace
        }
        Some(_) if state.requested.contains_key(name) => Next::Replace,
        Some(lease) => decide(input, effects, name, lease)?,
    };
    let epoch = match next {
        Next::Keep => return Ok(()),
        Next::Update(lease) => {
            state.leases.insert(name.into(), *lease);
            return Ok(());
        }
        Next::Replace => state.epoch(name),
        Next::Refresh(refresh) => state.epoch(name).wrapping_add(refresh),
    };

    let body = source.body();
    let method = if body.is_some() { LeaseMethod::Post } else { LeaseMethod::Get };
    let task = TakeLease { source: name.into(), epoch, path: source.path.clone(), body };
    let Credentials { grant, values } = effects.ask(input.observed, task)?.clone();
    effects.notes.outdated.remove(name);
    state.requested.remove(name);
    let lease = Lease {
        origin,
        path: source.path.clone(),
        method,
        seconds: seconds_left(&grant, input.now),
        grant,
        values,
        issued_at: input.now,
        refresh: refresh_request(input),
        exhausted: false,
    };
    replace(state, effects, name, lease);
    Ok(())
}

fn replace(state: &mut State, effects: &mut Effects, name: &str, new: Lease) {
    let is_unchanged = |old: &Lease| old.origin == new.origin && are_same_credentials(&old.values, &new.values);
    if new.grant.id.is_none() && state.leases.get(name).is_some_and(is_unchanged) {
        return;
    }
    if let Some(Lease { path, method, grant, .. }) = state.leases.insert(name.into(), new) {
        effects.announce(Reason::Rotated, format!("source {name} has new credentials"));
        if grant.id.is_some() {
            state.replaced.push(Replaced { source: name.into(), path, method, grant, since: None });
        }
    }
    state.next_epoch(name);
}

/// A static role's `ttl` counts down to its next rotation, which is no change of credentials.
fn are_same_credentials(a: &Values, b: &Values) -> bool {
    let matters = |(key, _): &(&String, &Hidden)| *key != "ttl";
    a.fields.iter().filter(matters).eq(b.fields.iter().filter(matters))
}

fn decide(input: &Input, effects: &mut Effects, name: &str, lease: &Lease) -> Result<Next, Fault> {
    // A GET's reply without a lease, such as a static role's, is asked for again at each refresh. A POST's is not,
    // since it is something new each time.
    if lease.grant.id.is_none() && lease.method == LeaseMethod::Get {
        return Ok(refresh(input, effects, lease));
    }
    if check(input, effects, name, lease) == LeaseCheck::Gone {
        return Ok(Next::Update(ended(lease, input.now)));
    }
    renew_or_replace(input, effects, lease)
}

fn refresh(input: &Input, effects: &mut Effects, lease: &Lease) -> Next {
    let interval = input.spec.refresh_interval().get().as_secs();
    let intervals_passed = input.now.duration_since(lease.issued_at).as_secs().max(0) / interval.max(1);
    let next_refresh = SignedDuration::from_secs(interval.saturating_mul(intervals_passed + 1));
    effects.wake_at(after(lease.issued_at, next_refresh), input.now);

    let new_request = match refresh_request(input) {
        Some(digest) if lease.refresh.as_ref() != Some(&digest) => u64::from_str_radix(&digest, 16).unwrap_or(0),
        _ => 0,
    };
    match intervals_passed.unsigned_abs().wrapping_add(new_request) {
        0 => Next::Keep,
        refresh => Next::Refresh(refresh),
    }
}

fn refresh_request(input: &Input) -> Option<String> {
    input.observed.requests.get(REFRESH).map(|value| digests::request_value(value))
}

/// Looks at each refresh whether somebody has revoked the lease, or the login that made it. Until we know that,
/// it counts as alive.
fn check(input: &Input, effects: &mut Effects, name: &str, lease: &Lease) -> LeaseCheck {
    if lease.grant.id.is_none() || lease.grant.ends.is_some_and(|ends| ends <= input.now) {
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

fn seconds_left(grant: &Grant, now: Timestamp) -> i64 {
    grant.ends.map_or(0, |ends| ends.duration_since(now).as_secs())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, NOW, at, grant};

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
}
