//! Noticing a read that is older than an earlier one: from a standby that lags, or from a Vault that was restored.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};

use crate::sync::lock;

/// The pauses before a stale read is made again. After the last, it counts as what Vault holds.
pub const PAUSES_AFTER_STALE_READ: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_millis(800)];
/// How far the clocks of Vault's nodes may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// A path that nobody reads for this long is forgotten.
const REMEMBERED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// One version of a secret. Its number comes again after a restore or a deletion of the metadata, and its time does not.
#[derive(Clone, Copy)]
pub struct Version {
    pub number: u64,
    pub created: Timestamp,
}

impl Version {
    fn is_older_than(self, other: Self) -> bool {
        let tolerance = if self.number > other.number { CLOCK_SKEW } else { SignedDuration::ZERO };
        other.created.duration_since(self.created) > tolerance
    }
}

/// The newest version that has been read of each path in one Vault. It holds no values.
#[derive(Default)]
pub struct NewestVersions {
    /// Paths are kept as hashes, since they may be long.
    hasher: RandomState,
    paths: Mutex<HashMap<u64, Seen>>,
}

struct Seen {
    newest: Version,
    last_read: Instant,
}

impl NewestVersions {
    /// Takes note of a read, and returns whether it is as new as every earlier one.
    pub fn admit(&self, path: &str, version: Version, now: Instant) -> bool {
        let mut paths = lock(&self.paths);
        let seen = paths.entry(self.hasher.hash_one(path)).or_insert(Seen { newest: version, last_read: now });
        seen.last_read = now;
        if version.is_older_than(seen.newest) {
            return false;
        }
        seen.newest = version;
        true
    }

    pub fn sweep(&self, now: Instant) {
        lock(&self.paths).retain(|_, seen| now < seen.last_read + REMEMBERED_FOR);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(number: u64, second: i64) -> Version {
        Version { number, created: Timestamp::from_second(second).unwrap() }
    }

    #[test]
    fn what_was_written_earlier_is_refused_whatever_its_number() {
        let cases = [
            ("the same", version(5, 1000), true),
            ("the next", version(6, 1001), true),
            ("the next, from a node whose clock is behind", version(6, 990), true),
            ("written after a restore, or anew", version(1, 1001), true),
            ("a standby's, or a restored one", version(4, 999), false),
            ("restored from before the number was given out again", version(5, 999), false),
            ("restored from before the metadata was deleted", version(9, 100), false),
        ];
        for (case, read, is_admitted) in cases {
            let (versions, now) = (NewestVersions::default(), Instant::now());
            assert!(versions.admit("kv/a", version(5, 1000), now));
            assert_eq!(versions.admit("kv/a", read, now), is_admitted, "{case}");
            assert_eq!(versions.admit("kv/a", read, now), is_admitted, "{case}, again");
            assert!(versions.admit("kv/b", read, now), "{case}");
        }
    }

    #[test]
    fn a_path_is_remembered_while_it_is_read_even_in_vain() {
        let (versions, start) = (NewestVersions::default(), Instant::now());
        versions.admit("kv/a", version(2, 2), start);
        for (halves, is_admitted) in [(1, false), (2, false), (5, true)] {
            let now = start + REMEMBERED_FOR / 2 * halves;
            versions.sweep(now);
            assert_eq!(versions.admit("kv/a", version(1, 1), now), is_admitted);
        }
    }
}
