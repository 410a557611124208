//! Names the sources of a SecretSource.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// A template cannot use these words as variables.
const RESERVED_WORDS: [&str; 14] =
    ["and", "elif", "else", "false", "if", "in", "is", "loop", "none", "not", "or", "range", "self", "true"];
/// This leaves room for a number within the limit on a source's name.
const LONGEST_STEM: usize = 30;

#[derive(Default)]
pub struct Sources {
    pub by_name: Map<String, Value>,
    /// The name of each source, by its JSON text.
    names: BTreeMap<String, String>,
}

impl Sources {
    /// Returns the source's name, which comes from the last part of `path`. Equal sources are added once.
    pub fn add(&mut self, path: &str, source: Value) -> String {
        let text = source.to_string();
        if let Some(name) = self.names.get(&text) {
            return name.clone();
        }
        let stem = stem(path);
        let mut name = stem.clone();
        let mut number = self.by_name.len();
        while self.by_name.contains_key(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.by_name.insert(name.clone(), source);
        self.names.insert(text, name.clone());
        name
    }
}

fn stem(path: &str) -> String {
    let last_part = path.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default();
    let as_word = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let word: String = last_part.chars().take(LONGEST_STEM).map(as_word).collect();
    let word = word.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).trim_end_matches('_');
    if word.is_empty() || RESERVED_WORDS.contains(&word) { "values".into() } else { word.into() }
}
