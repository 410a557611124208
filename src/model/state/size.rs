//! How many bytes a state takes, and how many of them are there for one source.

use std::{collections::BTreeMap, io};

use serde::Serialize;

use super::{State, previous::previous_key_id};
use crate::model::digests;

impl State {
    /// The length of what [`Self::encode`] gives.
    pub fn encoded_len(&self) -> usize {
        encoded_len(self)
    }

    /// What a source's material takes, with the roots that its targets trusted before they were ours.
    pub fn share_of(&self, source: &str) -> usize {
        let slots = self.slots.values().filter(|record| record.root == source);
        entry_len(&self.passwords, source)
            + entry_len(&self.keys, source)
            + entry_len(&self.keys, &previous_key_id(source))
            + entry_len(&self.authorities, source)
            + entry_len(&self.issued, source)
            + entry_len(&self.leases, source)
            + entry_len(&self.fetched, source)
            + entry_len(&self.fetched, &digests::added_roots_id(source))
            + entry_len(&self.persisted, source)
            + slots.map(encoded_len).sum::<usize>()
    }
}

fn entry_len(map: &BTreeMap<String, impl Serialize>, source: &str) -> usize {
    map.get(source).map_or(0, encoded_len)
}

fn encoded_len(value: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    // What cannot be encoded is reported when the state is written.
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
