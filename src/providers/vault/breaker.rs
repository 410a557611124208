//! Fails requests at once while Vault is down, and lets one through at a time to see if it is back.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::lock;
use crate::model::Fault;

/// How many paths must fail, with no answer in between, before the fault is taken for Vault's and not theirs.
const PATHS: usize = 3;
/// Jitter adds up to as much again.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    answered: Option<Instant>,
    failed_paths: Vec<String>,
    open: Option<Open>,
}

struct Open {
    fault: Fault,
    until: Instant,
    pauses: ExponentialBackoff,
    probing: bool,
}

impl State {
    fn check(&self, now: Instant) -> Result<(), Fault> {
        match &self.open {
            Some(open) if open.probing || now < open.until => Err(open.fault.clone()),
            _ => Ok(()),
        }
    }
}

impl Breaker {
    /// Whether a request would be let through.
    pub fn check(&self, now: Instant) -> Result<(), Fault> {
        lock(&self.0).check(now)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.0).open.is_some()
    }

    pub fn admit(&self, now: Instant) -> Result<Pass<'_>, Fault> {
        let mut state = lock(&self.0);
        state.check(now)?;
        let probe = state.open.as_mut().map(|open| open.probing = true).is_some();
        Ok(Pass { breaker: self, since: now, probe })
    }
}

/// Leave to send one request.
pub struct Pass<'a> {
    breaker: &'a Breaker,
    since: Instant,
    probe: bool,
}

impl Pass<'_> {
    pub fn answered(self, now: Instant) {
        *lock(&self.breaker.0) = State { answered: Some(now), ..State::default() };
    }

    /// `path` is given when the failure may be that path's alone, such as a quota on it.
    pub fn failed(self, fault: &Fault, path: Option<&str>, now: Instant) {
        let mut state = lock(&self.breaker.0);
        if state.answered.is_some_and(|answered| answered > self.since) || (state.open.is_some() && !self.probe) {
            return;
        }
        if let Some(path) = path.filter(|_| !self.probe) {
            if !state.failed_paths.iter().any(|failed| failed == path) {
                state.failed_paths.push(path.into());
            }
            if state.failed_paths.len() < PATHS {
                return;
            }
        }
        let mut pauses = state.open.take().map(|open| open.pauses).unwrap_or_else(|| {
            let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
            pauses.with_jitter().without_max_times().build()
        });
        let until = now + pauses.next().unwrap_or(LONGEST_PAUSE);
        state.open = Some(Open { fault: fault.clone(), until, pauses, probing: false });
    }
}

impl Drop for Pass<'_> {
    /// A probe that is cancelled must make way for the next.
    fn drop(&mut self) {
        if self.probe
            && let Some(open) = &mut lock(&self.breaker.0).open
        {
            open.probing = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reason;

    fn down() -> Fault {
        Fault::retry(Reason::VaultUnavailable, "down")
    }

    #[test]
    fn an_open_breaker_repeats_the_fault_and_lets_one_probe_through_after_a_capped_pause() {
        let (breaker, mut now) = (Breaker::default(), Instant::now());
        for _ in 0..20 {
            let probe = breaker.admit(now).unwrap();
            probe.failed(&down(), None, now);
            assert_eq!(breaker.check(now + FIRST_PAUSE / 2), Err(down()));
            now += LONGEST_PAUSE * 2;
        }
        let probe = breaker.admit(now).unwrap();
        assert!(breaker.admit(now).is_err());
        drop(probe);
        breaker.admit(now).unwrap().answered(now);
        let passes = [breaker.admit(now), breaker.admit(now)];
        assert!(passes.iter().all(Result::is_ok));
    }

    #[test]
    fn one_failing_path_does_not_shut_out_the_others() {
        let (breaker, now) = (Breaker::default(), Instant::now());
        for path in ["a", "a", "a", "a", "b", "c"] {
            breaker.admit(now).unwrap().failed(&down(), Some(path), now);
        }
        assert!(breaker.check(now).is_err());
    }

    #[test]
    fn a_request_that_hangs_while_others_are_answered_opens_nothing() {
        let (breaker, now) = (Breaker::default(), Instant::now());
        let slow = breaker.admit(now).unwrap();
        breaker.admit(now).unwrap().answered(now + FIRST_PAUSE);
        slow.failed(&down(), None, now + LONGEST_PAUSE);
        assert_eq!(breaker.check(now + LONGEST_PAUSE), Ok(()));
    }
}
