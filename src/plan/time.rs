//! Arithmetic on times that cannot fail.

use jiff::{SignedDuration, Timestamp};

/// Saturates, since the times in a state are tenant input.
pub fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(if wait.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}
