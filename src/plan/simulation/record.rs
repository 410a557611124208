//! Records what the planner decides in a schedule, as text that is the same in every run.
//!
//! Keys, certificates and ids are random, so each is replaced by a number in the order in which it first appears.
//! Two planners that give the same records behave alike, which is how a refactoring is checked.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use crate::{
    material::Hidden,
    model::{Change, MetaPatch},
    plan::Plan,
};

const PEM_END: &str = "-----END CERTIFICATE-----";
/// The length of a state's id, which is the shortest random word.
const SHORTEST_RANDOM_WORD: usize = 16;

#[derive(Default)]
pub struct Record {
    pub lines: Vec<String>,
    numbers: HashMap<Vec<u8>, usize>,
}

impl Record {
    pub fn add(&mut self, plan: &Plan) {
        self.lines.push(format!("plan: {} tasks, wake {:?}", plan.tasks.len(), plan.wake));
        for write in &plan.writes {
            let change = self.change(&write.change);
            self.lines.push(format!("  write {} at {:?}: {change}", write.object, write.version));
        }
        for event in &plan.events {
            self.lines.push(format!("  event {}: {}", event.reason, event.message));
        }
        if let Some(status) = &plan.status {
            self.lines.push(format!("  status {}", json!(status)));
        }
    }

    fn change(&mut self, change: &Change) -> Value {
        match change {
            Change::State { state, owners } => json!({"state": self.json(json!(state)), "owners": owners}),
            Change::Secret { type_, data, meta } => {
                let mut keys = BTreeMap::new();
                for (key, value) in data {
                    keys.insert(key, value.as_ref().map(Hidden::expose).map(|bytes| self.bytes(bytes)));
                }
                json!({"type": type_, "data": keys, "meta": self.meta(meta)})
            }
            Change::Target { bundles, mark, .. } => {
                let bundles: BTreeMap<_, _> = bundles.iter().map(|(name, text)| (name, self.bytes(text))).collect();
                json!({"bundles": bundles, "mark": self.text(&mark.to_string())})
            }
            Change::Meta(meta) => self.meta(meta),
            Change::Restart { annotation, token } => json!({annotation: self.text(token)}),
            Change::Withdraw { .. } | Change::Delete => panic!("a SecretSource removes nothing"),
        }
    }

    fn meta(&mut self, patch: &MetaPatch) -> Value {
        self.json(json!({"labels": patch.labels, "annotations": patch.annotations, "owners": patch.owners}))
    }

    fn json(&mut self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                let mut numbered = serde_json::Map::new();
                for (name, field) in fields {
                    // These are sorted by their random text.
                    let field = match name.as_str() {
                        "formerIds" => field.as_array().unwrap().len().into(),
                        "hashes" => field.as_object().unwrap().len().into(),
                        _ => self.json(field),
                    };
                    numbered.insert(name, field);
                }
                numbered.into()
            }
            other => other,
        }
    }

    fn text(&mut self, text: &str) -> String {
        if text.contains(PEM_END) {
            return self.bytes(text.as_bytes());
        }
        let is_random = |word: &str| {
            word.len() >= SHORTEST_RANDOM_WORD && word.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        };
        let words: Vec<_> = text
            .split(' ')
            .map(|word| if is_random(word) { self.number(word.as_bytes()) } else { word.to_owned() })
            .collect();
        words.join(" ")
    }

    /// Each certificate of a bundle gets its own number.
    fn bytes(&mut self, bytes: &[u8]) -> String {
        match str::from_utf8(bytes) {
            Ok(text) if text.contains(PEM_END) => {
                let blocks: Vec<_> = text.split(PEM_END).map(|block| self.number(block.trim().as_bytes())).collect();
                format!("{} and {} newlines", blocks.join(" "), text.len() - text.trim_end().len())
            }
            _ => self.number(bytes),
        }
    }

    fn number(&mut self, bytes: &[u8]) -> String {
        let next = self.numbers.len();
        format!("#{}", self.numbers.entry(bytes.to_vec()).or_insert(next))
    }
}
