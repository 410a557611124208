//! The proof that a new leader's copies of the SecretSources are no older than those that the last leader acted on.
//!
//! A standby keeps its copies by a watch, which may lag. With an old spec, it would undo what the last leader did for a
//! newer one. So the new leader asks the storage for its version after it has taken the Lease. Its copies are current
//! once the watch has come that far. Until then, each reconcile reads its SecretSource before it does anything but read.

/// Versions that are not numbers have no order, and so prove nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ViewProof {
    /// The watch has brought every change up to this version.
    reached: u64,
    needed: Option<u64>,
}

impl ViewProof {
    /// For a controller that leads before it lists, and so has nothing to prove.
    pub fn given() -> Self {
        Self { reached: 0, needed: Some(0) }
    }

    pub fn watch_reached(&mut self, version: &str) {
        self.reached = version.parse().unwrap_or(0);
    }

    /// Takes in a version that the storage had after the Lease was taken.
    pub fn storage_was_at(&mut self, version: &str) {
        self.needed = version.parse().ok();
    }

    pub fn holds(self) -> bool {
        self.needed.is_some_and(|needed| self.reached >= needed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_once_the_watch_is_as_far_as_the_storage_was() {
        let cases = [
            ("9", None, false),
            ("9", Some("10"), false),
            ("10", Some("10"), true),
            ("100", Some("99"), true),
            ("b", Some("a"), false),
            ("b", Some("10"), false),
        ];
        for (watch, storage, holds) in cases {
            let mut proof = ViewProof::default();
            proof.watch_reached(watch);
            if let Some(storage) = storage {
                proof.storage_was_at(storage);
            }
            assert_eq!(proof.holds(), holds, "{watch} {storage:?}");
        }
        assert!(ViewProof::given().holds());
    }
}
