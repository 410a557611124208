//! A leaky bucket.

use std::time::Duration;

use tokio::time::Instant;

/// So many writes may follow each other at once. After that, one passes in each `pace`.
#[derive(Clone, Copy)]
pub struct Rate {
    pub burst: u32,
    pub pace: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Bucket {
    /// Each write puts this one `pace` further on.
    empty_at: Option<Instant>,
}

impl Bucket {
    /// When the next write may go ahead, if it may not now.
    pub fn blocked_until(self, rate: Rate, now: Instant) -> Option<Instant> {
        self.empty_at?.checked_sub(rate.pace * (rate.burst - 1)).filter(|next| *next > now)
    }

    pub fn add(&mut self, rate: Rate, now: Instant) {
        self.empty_at = Some(self.drained_at(now) + rate.pace);
    }

    /// When it is empty, which is `now` at the earliest.
    pub fn drained_at(self, now: Instant) -> Instant {
        self.empty_at.map_or(now, |empty_at| empty_at.max(now))
    }

    pub fn is_empty(self, now: Instant) -> bool {
        self.drained_at(now) == now
    }
}
