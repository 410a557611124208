//! The `Retry-After` of a 429.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

use crate::sync::lock;

/// A longer wait is cut to this, so that a quota which has been lifted is soon noticed.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// The header holds seconds or a date. `None` if it is neither, or the date has passed.
pub fn parse_retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now).try_into().ok()?,
    };
    Some(wait.min(LONGEST_HOLD))
}

/// Until when no request is sent to each path. A quota may be for one path or mount, so the others are not held.
#[derive(Default)]
pub struct Holds(Mutex<HashMap<String, Instant>>);

impl Holds {
    pub fn hold(&self, path: &str, wait: Duration, now: Instant) {
        let mut holds = lock(&self.0);
        holds.retain(|_, until| *until > now);
        holds.insert(path.into(), now + wait);
    }

    pub fn remaining(&self, path: &str, now: Instant) -> Duration {
        lock(&self.0).get(path).map(|until| until.saturating_duration_since(now)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_or_a_date_and_has_a_cap() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        for (text, seconds) in [
            ("0", Some(0)),
            ("7", Some(7)),
            ("18446744073709551615", Some(60)),
            ("Tue, 01 Jan 2030 00:00:09 GMT", Some(9)),
            ("Wed, 02 Jan 2030 00:00:00 GMT", Some(60)),
            ("Mon, 31 Dec 2029 00:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(parse_retry_after(text, now), seconds.map(Duration::from_secs), "{text}");
        }
    }

    #[test]
    fn only_the_path_that_was_refused_is_held_and_only_for_its_time() {
        let (holds, now, second) = (Holds::default(), Instant::now(), Duration::from_secs(1));
        holds.hold("a", second * 3, now);
        assert_eq!(holds.remaining("a", now + second), second * 2);
        assert_eq!(holds.remaining("b", now + second), Duration::ZERO);
        assert_eq!(holds.remaining("a", now + second * 4), Duration::ZERO);
        holds.hold("b", second, now + second * 4);
        assert_eq!(lock(&holds.0).len(), 1);
    }
}
