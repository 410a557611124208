//! Honouring `Retry-After`.
//!
//! The pause is kept for a path and not for a request, so it also binds a caller that gives up and starts again. It is
//! not kept for the whole server, because one kind's cache or one namespace's webhook can ask for it too.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use tokio::time::{Instant, sleep_until};

use crate::sync::lock;

/// Also for a 429 that names no number of seconds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Priority and Fairness asks for at most 32 s. One odd reply must not stop us for hours.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Throttle {
    /// When each path may be asked again.
    paused: Mutex<HashMap<String, Instant>>,
}

impl Throttle {
    pub async fn wait(&self, path: &str) {
        // The reply to another request may make the pause longer meanwhile.
        loop {
            let earliest = self.earliest(path);
            if earliest <= Instant::now() {
                return;
            }
            sleep_until(earliest).await;
        }
    }

    /// When a request for `path` may be sent.
    pub fn earliest(&self, path: &str) -> Instant {
        self.paused().get(path).copied().unwrap_or_else(Instant::now)
    }

    /// Takes note of the pause that a reply asks for.
    pub fn observe(&self, path: &str, status: StatusCode, headers: &HeaderMap) {
        let Some(pause) = requested_pause(status, headers) else { return };
        tracing::debug!(path, seconds = pause.as_secs(), "the API server asks for a pause");
        let now = Instant::now();
        let mut paused = self.paused();
        paused.retain(|_, end| *end > now);
        let end = paused.entry(path.into()).or_insert(now);
        *end = (now + pause).max(*end);
    }

    fn paused(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        lock(&self.paused)
    }
}

fn requested_pause(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let pause = seconds.map(|seconds| Duration::from_secs(seconds).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    if status == StatusCode::TOO_MANY_REQUESTS {
        Some(pause.unwrap_or(SHORTEST_PAUSE))
    } else if status.is_server_error() {
        pause
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(retry_after: Option<&str>) -> HeaderMap {
        retry_after.iter().map(|value| (RETRY_AFTER, value.parse().unwrap())).collect()
    }

    #[test]
    fn a_pause_is_what_the_server_asks_for_within_limits() {
        let cases = [
            (429, Some("8"), Some(8)),
            (429, Some("0"), Some(1)),
            (429, Some("18446744073709551615"), Some(120)),
            (429, Some("soon"), Some(1)),
            (429, None, Some(1)),
            (503, Some("5"), Some(5)),
            (503, None, None),
            (200, Some("5"), None),
        ];
        for (status, header, seconds) in cases {
            let pause = requested_pause(StatusCode::from_u16(status).unwrap(), &headers(header));
            assert_eq!(pause, seconds.map(Duration::from_secs), "{status} {header:?}");
        }
    }

    #[test]
    fn a_pause_binds_only_its_path_and_a_later_reply_does_not_shorten_it() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        throttle.observe("/a", StatusCode::TOO_MANY_REQUESTS, &headers(Some("100")));
        throttle.observe("/a", StatusCode::TOO_MANY_REQUESTS, &headers(Some("1")));
        assert!(throttle.earliest("/a") >= start + Duration::from_secs(100));
        assert!(throttle.earliest("/b") <= Instant::now());
    }
}
