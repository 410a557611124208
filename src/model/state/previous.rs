//! The value that a password or key had before its last rotation.
//!
//! A password has it as a field. Format 1 has no place for a key's, so it is kept among the keys, under a name that no
//! source can have, which every release carries along.

use super::State;
use crate::{
    api::{Generated, PREVIOUS, PRIVATE, PUBLIC, VALUE},
    material::Fields,
};

/// The public key that took its place. A recovery or version 0.1 may change a key and leave the previous one as it is.
const SUCCESSOR: &str = "successor";

pub(super) fn previous_key_id(source: &str) -> String {
    format!("{source}/previous")
}

impl State {
    /// The fields that a source has after going back from `newest`, which a `persist` path may hold before the state
    /// does. `None` if nothing is known to have come before.
    pub fn previous_value(&self, kind: Generated, source: &str, newest: &Fields) -> Option<Fields> {
        match kind {
            Generated::Password(_) => {
                let (value, previous) = (newest.get(VALUE)?, newest.get(PREVIOUS)?);
                (value != previous).then(|| [(VALUE.into(), previous.clone()), (PREVIOUS.into(), value.clone())].into())
            }
            Generated::Key(_) => {
                let stored = self.keys.get(source)?;
                if stored.get(PRIVATE) != newest.get(PRIVATE) {
                    return Some(stored.clone());
                }
                let mut previous = self.keys.get(&previous_key_id(source))?.clone();
                (previous.remove(SUCCESSOR)? == *stored.get(PUBLIC)?).then_some(previous)
            }
        }
    }

    /// Gives a password or key a value, and remembers the one that it replaces.
    pub fn set_generated(&mut self, kind: Generated, source: &str, fields: Fields) {
        let successor = fields.get(PUBLIC).cloned();
        let replaced = self.generated_mut(kind).insert(source.into(), fields);
        if let (Generated::Key(_), Some(mut replaced), Some(successor)) = (kind, replaced, successor)
            && replaced.get(PUBLIC) != Some(&successor)
        {
            replaced.insert(SUCCESSOR.into(), successor);
            self.keys.insert(previous_key_id(source), replaced);
        }
    }
}
