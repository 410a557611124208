//! Defines a finding: a message to the user about a place in a file.

use std::fmt;

use serde::Serialize;

/// The advice that ends each finding about a stale Component.
pub const RUN_AGAIN: &str = "run `secretsource migrate` again";

/// The kind of a finding. `check --output json` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Unreadable,
    Invalid,
    SecretData,
    PrivateKey,
    Placeholder,
    DroppedKey,
    StaleComponent,
    /// Every note and problem of `migrate` has this rule.
    Migration,
}

/// A finding names objects and fields. It never quotes a value, because the value may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: Option<usize>,
    /// The kind and the name, such as `Secret apps/db`.
    pub object: Option<String>,
    pub field: Option<String>,
    pub rule: Rule,
    pub message: String,
}

impl Finding {
    pub fn unreadable(file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line, object: None, field: None, rule: Rule::Unreadable, message: message.into() }
    }

    /// Returns the file, the line, the object and the field, as far as they are known.
    pub fn place(&self) -> String {
        let mut text = self.file.clone();
        if let Some(line) = self.line {
            text += &format!(":{line}");
        }
        if let Some(object) = &self.object {
            text += &format!(": {object}");
        }
        if let Some(field) = &self.field {
            text += &format!(": {field}");
        }
        text
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}: {}", self.place(), self.message);
        // A name in a manifest must not be able to forge a line of output.
        f.write_str(&text.replace(char::is_control, "\u{fffd}"))
    }
}

impl std::error::Error for Finding {}
