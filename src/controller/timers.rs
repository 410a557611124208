//! Which SecretSource is due next.

use std::collections::BTreeSet;

use tokio::time::Instant;

use crate::model::Owner;

/// At most one timer for each SecretSource. The caller knows its time, so it is not stored twice.
#[derive(Default)]
pub struct Timers(BTreeSet<(Instant, Owner)>);

impl Timers {
    /// Sets, moves or cancels a timer.
    pub fn change(&mut self, owner: &Owner, from: Option<Instant>, to: Option<Instant>) {
        if let Some(time) = from {
            self.0.remove(&(time, owner.clone()));
        }
        if let Some(time) = to {
            self.0.insert((time, owner.clone()));
        }
    }

    pub fn next(&self) -> Option<Instant> {
        self.0.first().map(|(time, _)| *time)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Owner> {
        if self.next()? > now {
            return None;
        }
        self.0.pop_first().map(|(_, owner)| owner)
    }
}
