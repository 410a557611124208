//! Kubernetes events about a SecretSource.

use super::Reason;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub fn normal(reason: Reason, message: String) -> Self {
        Self { severity: Severity::Normal, reason, message }
    }

    pub fn warning(reason: Reason, message: String) -> Self {
        Self { severity: Severity::Warning, reason, message }
    }
}
