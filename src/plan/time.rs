//! Arithmetic on times that cannot fail.

use jiff::{SignedDuration, Timestamp};

/// Saturates, since the times in a state are tenant input.
pub fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(if wait.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

/// A clock that started further ahead than this was set by a wrong time, and starts again.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Gives when a clock started, and starts it now if it has not.
pub fn start_clock(since: &mut Option<Timestamp>, now: Timestamp) -> Timestamp {
    let start = since.filter(|since| *since <= after(now, SKEW)).unwrap_or(now);
    *since = Some(start);
    start
}
