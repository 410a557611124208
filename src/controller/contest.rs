//! A limit on repairs, for when another manager keeps changing an object back.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Fault, ObjectRef, Reason};

const BURST: u32 = 10;
const PACE: Duration = Duration::from_secs(5);

/// The objects of one SecretSource that were changed by others lately.
#[derive(Clone, Default)]
pub struct Contests(Vec<Contest>);

#[derive(Clone)]
struct Contest {
    object: ObjectRef,
    /// Each repair puts this `PACE` further on. When it has passed, the contest is forgotten.
    paid_until: Instant,
    /// Set once a repair had to wait.
    lasting: bool,
    /// A repair is waiting.
    owed: bool,
    manager: Option<String>,
}

impl Contest {
    fn next_repair(&self) -> Option<Instant> {
        self.paid_until.checked_sub(PACE * (BURST - 1))
    }

    fn fault(&self) -> Fault {
        let who = self.manager.as_ref().map_or("another writer".into(), |manager| format!("field manager {manager}"));
        Fault::waiting(
            Reason::Contested,
            format!("{who} keeps changing it, so repairs are slowed down; stop it from doing so"),
        )
    }
}

impl Contests {
    pub fn is_owed(&self, object: &ObjectRef) -> bool {
        self.0.iter().any(|contest| contest.owed && contest.object == *object)
    }

    /// Counts a repair, or says why it has to wait.
    pub fn admit(&mut self, object: &ObjectRef, manager: Option<&str>, now: Instant) -> Result<(), Fault> {
        if self.0.iter().all(|contest| contest.object != *object) {
            self.0.push(Contest {
                object: object.clone(),
                paid_until: now,
                lasting: false,
                owed: false,
                manager: None,
            });
        }
        let Some(contest) = self.0.iter_mut().find(|contest| contest.object == *object) else { return Ok(()) };
        contest.manager = manager.map(String::from).or(contest.manager.take());
        contest.owed = contest.next_repair().is_some_and(|next| next > now);
        if contest.owed {
            contest.lasting = true;
            return Err(contest.fault());
        }
        contest.paid_until = contest.paid_until.max(now) + PACE;
        Ok(())
    }

    pub fn forget_past(&mut self, now: Instant) {
        self.0.retain(|contest| contest.paid_until > now);
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.0.iter().filter(|contest| contest.lasting).map(|contest| contest.fault().at(&contest.object)).collect()
    }

    /// When a repair may go ahead, or a contest is over.
    pub fn wake(&self, now: Instant) -> Option<Instant> {
        let next = |contest: &Contest| {
            contest.next_repair().filter(|next| contest.owed && *next > now).unwrap_or(contest.paid_until)
        };
        self.0.iter().filter(|contest| contest.lasting).map(next).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn repairs_pass_in_a_burst_and_then_at_a_pace_that_names_the_other_manager() {
        let (object, start) = (ObjectRef::new(Kind::Secret, "apps", "web"), Instant::now());
        let mut contests = Contests::default();
        assert_eq!((0..20).filter(|_| contests.admit(&object, Some("helm"), start).is_ok()).count(), 10);
        assert!(contests.faults()[0].message.contains("field manager helm"));
        assert_eq!(contests.wake(start), Some(start + PACE));
        assert!(contests.admit(&object, None, start + PACE).is_ok());
        assert!(contests.admit(&object, None, start + PACE).is_err());
        contests.forget_past(start + PACE * 12);
        assert!(contests.faults().is_empty());
    }
}
