//! Pauses between attempts.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::model::tasks::Backoff;

/// How long to wait after `failures` in a row. Jitter makes a pause up to twice as long as its step, so the steps
/// stop doubling at half of `longest`.
pub fn pause(Backoff { first, longest }: Backoff, failures: u32) -> Duration {
    const MOST_DOUBLINGS: u32 = 16;
    let steps = ExponentialBuilder::new().with_min_delay(first.min(longest / 2)).with_max_delay(longest / 2);
    let mut pauses = steps.with_jitter().without_max_times().build();
    pauses.nth(failures.saturating_sub(1).min(MOST_DOUBLINGS) as usize).unwrap_or(longest).min(longest)
}
