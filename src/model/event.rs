//! Kubernetes events about a SecretSource.

use super::{Change, ObjectRef, Reason, Write};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub reason: Reason,
    pub message: String,
    /// The object whose write it tells of. Without one, it tells of a write of the state.
    written: Option<ObjectRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub fn normal(reason: Reason, message: String) -> Self {
        Self { severity: Severity::Normal, reason, message, written: None }
    }

    pub fn warning(reason: Reason, message: String) -> Self {
        Self { severity: Severity::Warning, reason, message, written: None }
    }

    pub fn after_write_of(self, object: &ObjectRef) -> Self {
        Self { written: Some(object.clone()), ..self }
    }

    /// Whether it has happened once this write has succeeded.
    pub fn follows(&self, write: &Write) -> bool {
        match &self.written {
            Some(object) => *object == write.object,
            None => matches!(write.change, Change::State { .. }),
        }
    }
}
