//! Where a task runs, and when it runs again.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub pool: Pool,
    pub repeat: Repeat,
    /// The pauses after faults that may pass. A fault that only a person can fix is not retried this fast.
    pub retry: Backoff,
}

/// Each pool has its own workers, so that one kind of work can be slow without holding up the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    /// Requests to a provider that have no effect.
    Reads,
    /// Requests to a provider that have an effect, and may wait for a database behind it.
    Calls,
    Compute,
    Probes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// Its first answer is final.
    Never,
    /// Once in each `refreshInterval`, and when the user sets `refresh`.
    EachRefresh,
    /// All the time, with the pauses of `retry`, which grow while the answer stays the same.
    Poll,
    /// As `Poll` while its fault is pending, and otherwise as `Never`.
    WhilePending,
}

/// Pauses that double from `first` up to `longest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Policy {
    pub const READ: Self = Self {
        pool: Pool::Reads,
        repeat: Repeat::EachRefresh,
        retry: Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) },
    };
    pub const CALL: Self = Self {
        pool: Pool::Calls,
        repeat: Repeat::Never,
        retry: Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(60) },
    };
    pub const AWAIT: Self = Self {
        pool: Pool::Calls,
        repeat: Repeat::WhilePending,
        retry: Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(15) },
    };
    pub const COMPUTE: Self = Self { pool: Pool::Compute, ..Self::CALL };
    pub const PROBE: Self = Self {
        pool: Pool::Probes,
        repeat: Repeat::Poll,
        retry: Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) },
    };
}
