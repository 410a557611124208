//! A circuit breaker. While a server is down it fails requests at once, and lets one *probe* through at a time to
//! see whether the server is back.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{model::Fault, sync::lock};

/// When this many resources have failed with no answer in between, the server is taken to be at fault.
const FAILED_RESOURCES_TO_OPEN: usize = 3;
/// Jitter adds up to as much again.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A provider keeps one for each server.
#[derive(Default)]
pub struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    last_answer: Option<Instant>,
    failed_resources: Vec<String>,
    open: Option<Open>,
}

struct Open {
    fault: Fault,
    until: Instant,
    pauses: ExponentialBackoff,
    probing: bool,
}

/// What a failure says is broken.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Server,
    /// It may be only the resource of this name, such as a path that has a quota.
    Resource(&'a str),
}

impl State {
    fn check(&self, now: Instant) -> Result<(), Fault> {
        match &self.open {
            Some(open) if open.probing || now < open.until => Err(open.fault.clone()),
            _ => Ok(()),
        }
    }

    /// Opens the breaker, or keeps it open for a longer pause than the last.
    fn trip(&mut self, fault: &Fault, now: Instant) {
        let mut pauses = match self.open.take() {
            Some(open) => open.pauses,
            None => ExponentialBuilder::new()
                .with_min_delay(FIRST_PAUSE)
                .with_max_delay(LONGEST_PAUSE)
                .with_jitter()
                .without_max_times()
                .build(),
        };
        let until = now + pauses.next().unwrap_or(LONGEST_PAUSE);
        self.open = Some(Open { fault: fault.clone(), until, pauses, probing: false });
    }
}

impl Breaker {
    /// Fails as [`Self::admit`] would, without taking the probe's turn.
    pub fn check(&self, now: Instant) -> Result<(), Fault> {
        lock(&self.0).check(now)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.0).open.is_some()
    }

    /// Lets one request through, or repeats the fault that opened the breaker.
    pub fn admit(&self, now: Instant) -> Result<Permit<'_>, Fault> {
        let mut state = lock(&self.0);
        state.check(now)?;
        if let Some(open) = &mut state.open {
            open.probing = true;
        }
        Ok(Permit { breaker: self, admitted: now, is_probe: state.open.is_some() })
    }
}

/// Permission to send one request. The sender reports how it went, or drops the permit if that says nothing about
/// the server.
pub struct Permit<'a> {
    breaker: &'a Breaker,
    admitted: Instant,
    is_probe: bool,
}

impl Permit<'_> {
    pub fn answered(self, now: Instant) {
        *lock(&self.breaker.0) = State { last_answer: Some(now), ..State::default() };
    }

    pub fn failed(self, fault: &Fault, scope: Scope, now: Instant) {
        let mut state = lock(&self.breaker.0);
        let answered_meanwhile = state.last_answer.is_some_and(|answer| answer > self.admitted);
        let opened_meanwhile = state.open.is_some() && !self.is_probe;
        if answered_meanwhile || opened_meanwhile {
            return;
        }
        if let Scope::Resource(resource) = scope
            && !self.is_probe
        {
            if !state.failed_resources.iter().any(|failed| failed == resource) {
                state.failed_resources.push(resource.into());
            }
            if state.failed_resources.len() < FAILED_RESOURCES_TO_OPEN {
                return;
            }
        }
        state.trip(fault, now);
    }
}

impl Drop for Permit<'_> {
    /// A probe that is cancelled must make way for the next.
    fn drop(&mut self) {
        if self.is_probe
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
            probe.failed(&down(), Scope::Server, now);
            assert_eq!(breaker.check(now + FIRST_PAUSE / 2), Err(down()));
            now += LONGEST_PAUSE * 2;
        }
        let probe = breaker.admit(now).unwrap();
        assert!(breaker.admit(now).is_err());
        drop(probe);
        breaker.admit(now).unwrap().answered(now);
        let permits = [breaker.admit(now), breaker.admit(now)];
        assert!(permits.iter().all(Result::is_ok));
    }

    #[test]
    fn one_failing_path_does_not_shut_out_the_others() {
        let (breaker, now) = (Breaker::default(), Instant::now());
        for path in ["a", "a", "a", "a", "b", "c"] {
            breaker.admit(now).unwrap().failed(&down(), Scope::Resource(path), now);
        }
        assert!(breaker.check(now).is_err());
    }

    #[test]
    fn a_request_that_hangs_while_others_are_answered_opens_nothing() {
        let (breaker, now) = (Breaker::default(), Instant::now());
        let slow = breaker.admit(now).unwrap();
        breaker.admit(now).unwrap().answered(now + FIRST_PAUSE);
        slow.failed(&down(), Scope::Server, now + LONGEST_PAUSE);
        assert_eq!(breaker.check(now + LONGEST_PAUSE), Ok(()));
    }
}
