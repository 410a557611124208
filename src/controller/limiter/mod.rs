//! One limit over all that a SecretSource writes, for each object and in total.
//!
//! Events are not counted, because they are sent only after a write of the state or the status.

mod bucket;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tokio::time::Instant;

use self::bucket::{Bucket, Rate};
use crate::model::{Fault, Footprint, Listed, ObjectRef, Owner, Reason};

/// The burst has room for two rotations of a SecretSource with as many Secrets and targets as it may have.
const OF_SOURCE: Rate = Rate { burst: 1000, pace: Duration::from_millis(100) };
/// This leaves room for a value that changes at every refresh, with the shortest `refreshInterval`.
const OF_OBJECT: Rate = Rate { burst: 100, pace: Duration::from_millis(500) };
/// For writes that answer somebody else's, and so may be answered in turn.
const OF_REACTIONS: Rate = Rate { burst: 10, pace: Duration::from_secs(5) };

/// A write that asks to go ahead.
pub struct Attempt<'a> {
    pub object: &'a ObjectRef,
    /// It undoes a change by somebody else.
    pub is_repair: bool,
    /// It changes a Secret or a target after an object that is a source has changed.
    pub is_echo: bool,
    /// It makes an object that does not exist.
    pub creates: bool,
    /// The field manager, other than us, that changed the object last.
    pub manager: Option<&'a str>,
}

/// What one SecretSource has written lately.
#[derive(Default)]
pub struct WriteLimiter {
    total: Bucket,
    status: Bucket,
    /// When a status that was held back may be written.
    status_due: Option<Instant>,
    objects: Vec<ObjectWrites>,
}

struct ObjectWrites {
    object: ObjectRef,
    all: Bucket,
    repairs: Bucket,
    echoes: Bucket,
    /// Both are rare, and boxed so that they cost the others little.
    slowed: Option<Box<Slowed>>,
    suspicion: Option<Box<Suspicion>>,
}

/// Some write of the object has had to wait.
struct Slowed {
    fault: Fault,
    /// The status says so until then, so that it does not change with each write that passes.
    reported_until: Instant,
    /// The write that is waiting now.
    waiting: Option<Waiting>,
}

struct Waiting {
    until: Instant,
    is_repair: bool,
}

/// An object has followed its sources so often that it may be feeding them.
struct Suspicion {
    since: Instant,
    /// The SecretSources through which it does, once they have been found.
    loop_through: Vec<Owner>,
}

/// The limit that holds a write back.
struct Block {
    fault: Fault,
    until: Instant,
    bucket: Bucket,
    rate: Rate,
}

impl Block {
    fn by(bucket: Bucket, rate: Rate, now: Instant, fault: impl FnOnce() -> Fault) -> Option<Self> {
        let until = bucket.blocked_until(rate, now)?;
        Some(Self { fault: fault(), until, bucket, rate })
    }
}

impl WriteLimiter {
    /// Counts a write, or says why it may not be made now.
    pub fn admit(&mut self, attempt: &Attempt, now: Instant) -> Result<(), Fault> {
        let total = self.total;
        let writes = self.writes_of(attempt.object);
        writes.check_for_loop(attempt, now)?;
        if let Some(block) = writes.block(attempt, total, now) {
            writes.slowed = Some(Box::new(Slowed {
                fault: block.fault.clone(),
                reported_until: block.bucket.drained_at(now) + block.rate.pace,
                waiting: Some(Waiting { until: block.until, is_repair: attempt.is_repair }),
            }));
            return Err(block.fault);
        }
        if let Some(slowed) = &mut writes.slowed {
            slowed.waiting = None;
        }
        writes.all.add(OF_OBJECT, now);
        if attempt.is_repair {
            writes.repairs.add(OF_REACTIONS, now);
        }
        self.total.add(OF_SOURCE, now);
        Ok(())
    }

    /// Counts a write of the status, unless it has to wait. The total does not hold it back, since the status is what
    /// says that the total has been reached.
    pub fn admit_status(&mut self, now: Instant) -> bool {
        self.status_due = self.status.blocked_until(OF_OBJECT, now);
        if self.status_due.is_some() {
            return false;
        }
        self.status.add(OF_OBJECT, now);
        true
    }

    fn writes_of(&mut self, object: &ObjectRef) -> &mut ObjectWrites {
        let position = self.objects.iter().position(|writes| writes.object == *object).unwrap_or_else(|| {
            // Most SecretSources write one or two objects, and a `Vec` that grows by itself makes room for four.
            self.objects.reserve_exact(1);
            self.objects.push(ObjectWrites::new(object.clone()));
            self.objects.len() - 1
        });
        &mut self.objects[position]
    }

    /// Looks into each suspicion. `find_loop` names the SecretSources through which an object feeds its own sources.
    /// A suspicion from before the user `last_asked` for something is dropped, so an edit or a `refresh` tries again.
    pub fn stop_loops(&mut self, last_asked: Instant, find_loop: impl Fn(&ObjectRef) -> Option<Vec<Owner>>) {
        for writes in &mut self.objects {
            let Some(mut suspicion) = writes.suspicion.take() else { continue };
            if suspicion.since < last_asked {
                writes.echoes = Bucket::default();
            } else if let Some(owners) = find_loop(&writes.object) {
                suspicion.loop_through = owners;
                writes.suspicion = Some(suspicion);
            }
        }
    }

    /// Whether a repair of this object has been held back and is still to be made.
    pub fn is_repair_waiting(&self, object: &ObjectRef) -> bool {
        let is_repair = |slowed: &Slowed| slowed.waiting.as_ref().is_some_and(|waiting| waiting.is_repair);
        self.objects.iter().any(|writes| writes.object == *object && writes.slowed.as_deref().is_some_and(is_repair))
    }

    pub fn forget_past(&mut self, now: Instant) {
        self.status_due = None;
        for writes in &mut self.objects {
            writes.slowed.take_if(|slowed| slowed.reported_until <= now);
        }
        self.objects.retain(|writes| !writes.is_past(now));
        self.objects.shrink_to_fit();
    }

    /// Leaves the writes so far out of the count for each object. This is for a first publication, after which most
    /// SecretSources write nothing for a long time, and would keep their records until then.
    pub fn forgive_objects(&mut self) {
        self.objects.retain(|writes| writes.slowed.is_some() || writes.suspicion.is_some());
        self.objects.shrink_to_fit();
    }

    /// Why writes have been slowed down lately.
    pub fn faults(&self) -> Vec<Fault> {
        let fault = |writes: &ObjectWrites| Some(writes.slowed.as_ref()?.fault.clone().at(&writes.object));
        self.objects.iter().filter_map(fault).collect()
    }

    /// When a write that waits may go ahead, or else when a fault is over. `started` is when the last reconcile began:
    /// a write that could go ahead by then is no longer needed.
    pub fn next_wake(&self, started: Instant) -> Option<Instant> {
        let wake = |slowed: &Slowed| match &slowed.waiting {
            Some(waiting) if waiting.until > started => waiting.until,
            _ => slowed.reported_until,
        };
        let objects = self.objects.iter().filter_map(|writes| writes.slowed.as_deref()).map(wake).min();
        [objects, self.status_due].into_iter().flatten().min()
    }
}

impl Footprint for WriteLimiter {
    fn footprint(&self) -> usize {
        self.objects.len() * size_of::<ObjectWrites>()
    }
}

impl ObjectWrites {
    fn new(object: ObjectRef) -> Self {
        let empty = Bucket::default();
        Self { object, all: empty, repairs: empty, echoes: empty, slowed: None, suspicion: None }
    }

    /// Echoes alone hold nothing back, because a source may well change all the time for reasons of its own.
    fn check_for_loop(&mut self, attempt: &Attempt, now: Instant) -> Result<(), Fault> {
        if let Some(suspicion) = &self.suspicion {
            if suspicion.loop_through.is_empty() || attempt.creates {
                return Ok(());
            }
            return Err(loop_fault(&suspicion.loop_through));
        }
        if attempt.is_echo {
            if self.echoes.blocked_until(OF_REACTIONS, now).is_some() {
                self.suspicion = Some(Box::new(Suspicion { since: now, loop_through: Vec::new() }));
            } else {
                self.echoes.add(OF_REACTIONS, now);
            }
        }
        Ok(())
    }

    fn block(&self, attempt: &Attempt, total: Bucket, now: Instant) -> Option<Block> {
        if attempt.is_repair
            && let Some(block) = Block::by(self.repairs, OF_REACTIONS, now, || contested(attempt.manager))
        {
            return Some(block);
        }
        Block::by(self.all, OF_OBJECT, now, || too_many_writes("it changes"))
            .or_else(|| Block::by(total, OF_SOURCE, now, || too_many_writes("the objects of this SecretSource change")))
    }

    fn is_past(&self, now: Instant) -> bool {
        [self.all, self.repairs, self.echoes].iter().all(|bucket| bucket.is_empty(now))
            && self.slowed.is_none()
            && self.suspicion.is_none()
    }
}

fn contested(manager: Option<&str>) -> Fault {
    let who = manager.map_or("another writer".into(), |manager| format!("field manager {manager}"));
    Fault::waiting(
        Reason::Contested,
        format!("{who} keeps changing it, so repairs are slowed down; stop that writer from changing it"),
    )
}

fn too_many_writes(what_changes: &str) -> Fault {
    let advice = "look for a source that keeps changing, or a lease or a certificate with a very short lifetime";
    Fault::waiting(Reason::TooManyWrites, format!("{what_changes} so often that writes are slowed down; {advice}"))
}

fn loop_fault(owners: &[Owner]) -> Fault {
    let titles: Vec<_> = owners.iter().map(Owner::title).collect();
    let message = format!(
        "it feeds back into its own sources through {}, so it is no longer written; take one of these sources out of \
         the loop",
        Listed(&titles)
    );
    Fault::stalled(Reason::Loop, message)
}
