//! Collects what `migrate` has to tell the user.

use super::{Finding, Object, finding::Rule};

#[derive(Default)]
pub struct Report {
    /// A note is worth knowing, but the Component works.
    pub notes: Vec<Finding>,
    /// A problem means that the patched render still varies, still holds a secret, or is wrong. The command fails.
    pub problems: Vec<Finding>,
    /// A conflict means that a value of the previous Component could change. The new one must not be written.
    pub conflicts: Vec<Finding>,
}

impl Report {
    pub fn note(&mut self, object: &Object, message: impl Into<String>) {
        self.notes.push(object.finding(Rule::Migration, message));
    }

    pub fn note_at(&mut self, object: &Object, path: &str, message: impl Into<String>) {
        self.notes.push(object.finding_at(Rule::Migration, path, message));
    }

    pub fn problem(&mut self, object: &Object, message: impl Into<String>) {
        self.problems.push(object.finding(Rule::Migration, message));
    }

    pub fn problem_at(&mut self, object: &Object, path: &str, message: impl Into<String>) {
        self.problems.push(object.finding_at(Rule::Migration, path, message));
    }

    pub fn conflict(&mut self, object: &Object, message: impl Into<String>) {
        self.conflicts.push(object.finding(Rule::Migration, message));
    }

    pub fn conflict_at(&mut self, object: &Object, path: &str, message: impl Into<String>) {
        self.conflicts.push(object.finding_at(Rule::Migration, path, message));
    }

    pub fn sort_and_deduplicate(&mut self) {
        for findings in [&mut self.notes, &mut self.problems, &mut self.conflicts] {
            findings.sort();
            findings.dedup();
        }
    }
}
