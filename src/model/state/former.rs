//! The CAs that a supplied source has been rotated away from.
//!
//! Format 1 has no field for them. They are kept among the values of request annotations, under keys that no
//! annotation can have, which every release carries along.

use super::{PastRequest, State};

/// More than a system's bundle holds, so that all its roots are remembered when it is replaced.
const MOST_REMEMBERED: usize = 256;

fn key_prefix(source: &str) -> String {
    format!("former/{source}/")
}

impl State {
    /// Their fingerprints, oldest first. An edit that changes the source's `origin` starts a new list.
    pub fn former_cas(&self, source: &str, origin: &str) -> Vec<String> {
        let stored = self.requests.get(&(key_prefix(source) + origin));
        stored.into_iter().flatten().cloned().map(String::from).collect()
    }

    pub fn has_former_cas(&self, source: &str) -> bool {
        let prefix = key_prefix(source);
        self.requests.keys().any(|key| key.starts_with(&prefix))
    }

    pub fn set_former_cas(&mut self, source: &str, origin: &str, mut fingerprints: Vec<String>) {
        let prefix = key_prefix(source);
        self.requests.retain(|key, _| !key.starts_with(&prefix));
        fingerprints.drain(..fingerprints.len().saturating_sub(MOST_REMEMBERED));
        if !fingerprints.is_empty() {
            self.requests.insert(prefix + origin, fingerprints.into_iter().map(PastRequest::from).collect());
        }
    }
}
