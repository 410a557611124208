//! Waiting times that grow with each failure.

use std::time::Duration;

/// Pauses that grow by `factor`, from `first` up to `longest`.
#[derive(Clone, Copy)]
pub struct Pauses {
    pub first: Duration,
    pub factor: u32,
    pub longest: Duration,
}

impl Pauses {
    /// Between failed logins, where failing does no harm.
    pub const USUAL: Self = Self { first: Duration::from_secs(1), factor: 2, longest: Duration::from_secs(60) };

    pub fn after(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(self.factor.saturating_pow(earlier_failures)).min(self.longest)
    }
}
