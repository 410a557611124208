//! Estimates of the memory that things take. They err on the high side, and count shared bytes for each who holds them.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Entry, Fault, LiveSecret, LiveTarget, LiveWorkload, MARK_PREFIX, Meta, ObjectRef, Values};
use crate::material::{Certificate, Hidden};

/// What a text costs beyond its bytes: its place in a map or a list, and the allocator's overhead.
const TEXT: usize = 64;
/// What a map costs once it has an entry, since a `BTreeMap` makes room for eleven.
const MAP: usize = 640;

pub trait Footprint {
    /// In bytes.
    fn footprint(&self) -> usize;
}

/// The most that JSON takes once it is parsed, found without parsing it. Many small parts take far more than their text.
pub fn parsed_json(text: &[u8]) -> usize {
    let (mut parts, mut rest) = (0, text);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' => parts += MAP,
            b'[' | b',' | b':' => parts += TEXT,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    text.len() + parts
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(position) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[position] == b'"' {
            return &rest[position + 1..];
        }
        rest = rest.get(position + 2..).unwrap_or_default();
    }
    &[]
}

/// The footprint of any value that can be hashed, since hashing visits each of its parts.
pub fn hashed(value: &impl Hash) -> usize {
    struct Counter(usize);

    impl Hasher for Counter {
        fn write(&mut self, bytes: &[u8]) {
            // A text arrives in two writes: its bytes, and its length or its end.
            self.0 += bytes.len() + TEXT / 2;
        }

        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }

    let mut counter = Counter(0);
    value.hash(&mut counter);
    counter.0
}

impl Footprint for str {
    fn footprint(&self) -> usize {
        TEXT + self.len()
    }
}

impl Footprint for String {
    fn footprint(&self) -> usize {
        self.as_str().footprint()
    }
}

impl Footprint for Hidden {
    fn footprint(&self) -> usize {
        TEXT + self.expose().len()
    }
}

impl Footprint for Certificate {
    /// It is kept as PEM, as DER, and in parts.
    fn footprint(&self) -> usize {
        MAP + 4 * self.pem().len()
    }
}

impl<T: Footprint + ?Sized> Footprint for Arc<T> {
    fn footprint(&self) -> usize {
        T::footprint(self)
    }
}

impl<T: Footprint> Footprint for Option<T> {
    fn footprint(&self) -> usize {
        self.as_ref().map_or(0, T::footprint)
    }
}

impl<T: Footprint> Footprint for Vec<T> {
    fn footprint(&self) -> usize {
        self.iter().map(T::footprint).sum()
    }
}

impl<T: Footprint> Footprint for BTreeSet<T> {
    fn footprint(&self) -> usize {
        self.iter().map(T::footprint).sum()
    }
}

impl<K: Footprint, V: Footprint> Footprint for BTreeMap<K, V> {
    fn footprint(&self) -> usize {
        self.iter().map(|(key, value)| key.footprint() + value.footprint()).sum()
    }
}

impl Footprint for ObjectRef {
    fn footprint(&self) -> usize {
        self.namespace.footprint() + self.name.footprint()
    }
}

impl Footprint for Fault {
    fn footprint(&self) -> usize {
        self.message.footprint()
    }
}

impl Footprint for Values {
    fn footprint(&self) -> usize {
        let types: usize = self.types.keys().map(String::footprint).sum();
        let version = self.version.as_ref().map_or(0, |version| version.id.footprint());
        self.fields.footprint() + self.nulls.footprint() + types + version
    }
}

impl Footprint for Meta {
    /// The planner parses each mark into lists of names.
    fn footprint(&self) -> usize {
        let marks = self.annotations.iter().filter(|(key, _)| key.starts_with(MARK_PREFIX));
        let parsed_marks: usize = marks.map(|(_, text)| MAP + text.len() + text.matches(',').count() * TEXT).sum();
        self.labels.footprint() + self.annotations.footprint() + parsed_marks + self.owners.len() * 2 * MAP
    }
}

impl Footprint for LiveSecret {
    fn footprint(&self) -> usize {
        self.meta.footprint() + self.data.footprint()
    }
}

impl Footprint for Entry {
    fn footprint(&self) -> usize {
        size_of::<Self>() + TEXT + self.bundle.len() + hashed(&self.service)
    }
}

impl Footprint for LiveTarget {
    fn footprint(&self) -> usize {
        self.meta.footprint() + self.entries.footprint() + self.binary_data.footprint() + self.order.footprint()
    }
}

impl Footprint for LiveWorkload {
    fn footprint(&self) -> usize {
        self.secrets.footprint() + self.labels.footprint() + self.annotations.footprint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_weighed_by_its_parts_and_what_is_inside_a_string_is_only_text() {
        let cases = [
            (r#""{[,:""#, 0),
            (r#""\"{""#, 0),
            (r#"["\\",1]"#, 2 * TEXT),
            (r#"{"a":{"b":1,"c":2}}"#, 2 * MAP + 4 * TEXT),
            (r#"["no end\"#, TEXT),
        ];
        for (json, parts) in cases {
            assert_eq!(parsed_json(json.as_bytes()), json.len() + parts, "{json}");
        }
    }

    #[test]
    fn hashing_finds_the_bytes_of_every_part() {
        let parts = vec!["a".repeat(1000), "b".repeat(2000)];
        assert!((parts.footprint()..parts.footprint() + TEXT).contains(&hashed(&parts)), "{}", hashed(&parts));
    }
}
