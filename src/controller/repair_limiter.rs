//! A limit on repairs, for when another manager keeps changing an object back.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Fault, ObjectRef, Reason};

/// How many repairs of one object may follow each other at once. After that, one passes in each `PACE`.
const BURST: u32 = 10;
const PACE: Duration = Duration::from_secs(5);

/// A leaky bucket for each object of one SecretSource that others have changed lately.
#[derive(Default)]
pub struct RepairLimiter(Vec<Bucket>);

struct Bucket {
    object: ObjectRef,
    /// Each repair puts this `PACE` further on. When it has passed, the bucket is forgotten.
    empty_at: Instant,
    /// Some repair has had to wait. The status says so until the bucket is empty.
    contested: bool,
    /// A repair is waiting now.
    waiting: bool,
    /// Who changed the object last.
    manager: Option<String>,
}

impl Bucket {
    /// When the next repair may go ahead, if it may not now.
    fn blocked_until(&self, now: Instant) -> Option<Instant> {
        self.empty_at.checked_sub(PACE * (BURST - 1)).filter(|next| *next > now)
    }

    fn admit(&mut self, manager: Option<&str>, now: Instant) -> Result<(), Fault> {
        if let Some(manager) = manager {
            self.manager = Some(manager.into());
        }
        self.waiting = self.blocked_until(now).is_some();
        if self.waiting {
            self.contested = true;
            return Err(self.fault());
        }
        self.empty_at = self.empty_at.max(now) + PACE;
        Ok(())
    }

    fn fault(&self) -> Fault {
        let who = self.manager.as_ref().map_or("another writer".into(), |manager| format!("field manager {manager}"));
        Fault::waiting(
            Reason::Contested,
            format!("{who} keeps changing it, so repairs are slowed down; stop it from doing so"),
        )
    }
}

impl RepairLimiter {
    /// Counts a repair, or says why it has to wait.
    pub fn admit(&mut self, object: &ObjectRef, manager: Option<&str>, now: Instant) -> Result<(), Fault> {
        if let Some(bucket) = self.0.iter_mut().find(|bucket| bucket.object == *object) {
            return bucket.admit(manager, now);
        }
        let mut bucket =
            Bucket { object: object.clone(), empty_at: now, contested: false, waiting: false, manager: None };
        let verdict = bucket.admit(manager, now);
        self.0.push(bucket);
        verdict
    }

    /// Whether a repair of this object has been held back and is still to be made.
    pub fn is_waiting(&self, object: &ObjectRef) -> bool {
        self.0.iter().any(|bucket| bucket.waiting && bucket.object == *object)
    }

    pub fn forget_past(&mut self, now: Instant) {
        self.0.retain(|bucket| bucket.empty_at > now);
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.contested().map(|bucket| bucket.fault().at(&bucket.object)).collect()
    }

    /// When a repair that waits may go ahead, or else when an object stops counting as contested.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        let wake = |bucket: &Bucket| match bucket.blocked_until(now) {
            Some(next) if bucket.waiting => next,
            _ => bucket.empty_at,
        };
        self.contested().map(wake).min()
    }

    fn contested(&self) -> impl Iterator<Item = &Bucket> {
        self.0.iter().filter(|bucket| bucket.contested)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn repairs_pass_in_a_burst_and_then_at_a_pace_that_names_the_other_manager() {
        let (object, start) = (ObjectRef::new(Kind::Secret, "apps", "web"), Instant::now());
        let mut limiter = RepairLimiter::default();
        assert_eq!((0..20).filter(|_| limiter.admit(&object, Some("helm"), start).is_ok()).count(), 10);
        assert!(limiter.faults()[0].message.contains("field manager helm"));
        assert_eq!(limiter.next_wake(start), Some(start + PACE));
        assert!(limiter.admit(&object, None, start + PACE).is_ok());
        assert!(limiter.admit(&object, None, start + PACE).is_err());
        limiter.forget_past(start + PACE * 12);
        assert!(limiter.faults().is_empty());
    }
}
