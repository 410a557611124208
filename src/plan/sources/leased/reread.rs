//! Credentials that a GET gives without a lease, such as a static role's. The provider decides when they change, so
//! they are read again: at each refresh, when a third of their time is left, and from their end until they change.

use jiff::SignedDuration;

use super::{Next, refresh_request, when_a_third_is_left};
use crate::{
    model::state::Lease,
    plan::{effects::Effects, input::Input, time::after},
};

pub fn decide(input: &Input, effects: &mut Effects, lease: &Lease) -> Next {
    let mut reading = refreshes(input, effects, lease);
    if let Some(end) = lease.end()
        && !lease.arrived_ended()
    {
        if effects.is_due_else_wake(end, input.now) {
            return Next::AwaitRotation { reading, end };
        }
        // An engine that makes a new token for each read can give the next one in good time.
        if effects.is_due_else_wake(when_a_third_is_left(lease, end), input.now) {
            reading = reading.wrapping_add(1);
        }
    }
    if reading == 0 { Next::Keep } else { Next::Reread(reading) }
}

/// A number that changes with each refresh, and is 0 before the first.
fn refreshes(input: &Input, effects: &mut Effects, lease: &Lease) -> u64 {
    let interval = input.spec.refresh_interval().get().as_secs();
    let intervals_passed = input.now.duration_since(lease.issued_at).as_secs().max(0) / interval.max(1);
    let next_refresh = SignedDuration::from_secs(interval.saturating_mul(intervals_passed + 1));
    effects.wake_at(after(lease.issued_at, next_refresh), input.now);

    let new_request = match refresh_request(input) {
        Some(digest) if lease.refresh.as_ref() != Some(&digest) => u64::from_str_radix(&digest, 16).unwrap_or(0),
        _ => 0,
    };
    intervals_passed.unsigned_abs().wrapping_add(new_request)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{
        fixture::{Fixture, at},
        sources::leased::tests::unleased,
    };

    #[test]
    fn a_reply_is_read_again_at_each_refresh_with_a_third_left_and_from_its_end() {
        let awaited = |reading, end| Next::AwaitRotation { reading, end: at(end) };
        let cases = [
            (unleased(10, &[]), Next::Keep, at(290)),
            (unleased(310, &[]), Next::Reread(1), at(290)),
            (unleased(10, &[("ttl", "90")]), Next::Keep, at(50)),
            (unleased(60, &[("ttl", "90")]), Next::Reread(1), at(30)),
            (unleased(90, &[("ttl", "90")]), awaited(0, 0), at(210)),
            (unleased(310, &[("ttl", "90")]), awaited(1, -220), at(290)),
            (unleased(10, &[("expiration", "1000")]), Next::Keep, at(290)),
        ];
        let spec = json!({"refreshInterval": "5m", "sources": {"db": {"vaultLease": {"path": "db/static-creds/app"}}}});
        for (row, (lease, expected, wake)) in cases.into_iter().enumerate() {
            let mut effects = Effects::default();
            let next = Fixture::new(spec.clone()).step(|input, _| decide(input, &mut effects, &lease));
            assert_eq!((next, effects.wake), (expected, Some(wake)), "row {row}");
        }
    }
}
