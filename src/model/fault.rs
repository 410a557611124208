//! The one error type that reaches conditions, events and logs.

use std::fmt::{self, Display};

use super::Reason;
use crate::material;

/// What it takes to clear a fault, which decides its condition and the next wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// Our own work is under way.
    Pending,
    /// Something may still appear or be granted.
    Waiting,
    /// A server failed; trying again may work.
    Retry,
    /// Only a person can fix it.
    Stalled,
}

/// A message never holds a secret value, and is the same each time the same thing goes wrong:
/// a message that varied would rewrite the status for ever.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub class: Class,
    pub reason: Reason,
    pub message: String,
}

impl Fault {
    pub fn new(class: Class, reason: Reason, message: impl Into<String>) -> Self {
        Self { class, reason, message: message.into() }
    }

    pub fn pending(message: impl Into<String>) -> Self {
        Self::new(Class::Pending, Reason::Progressing, message)
    }

    pub fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Class::Waiting, reason, message)
    }

    pub fn retry(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Class::Retry, reason, message)
    }

    pub fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Class::Stalled, reason, message)
    }

    /// Puts the thing at fault in front of the message.
    pub fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub fn at_source(self, source: &str) -> Self {
        self.at(format_args!("source {source}"))
    }

    pub fn is_pending(&self) -> bool {
        self.class == Class::Pending
    }

    /// Whether the store of a fetched source has said that the values are not there. No outage or denial does.
    pub fn is_absence(&self) -> bool {
        matches!(self.reason, Reason::NotFound | Reason::SecretMissing | Reason::ConfigMapMissing)
    }

    /// For a 404 from a request that was not for the values themselves.
    pub fn without_absence(self) -> Self {
        if self.is_absence() { Self { reason: Reason::InvalidConnection, ..self } } else { self }
    }

    /// Whether it withdraws the right to use a source, so that no remembered value may stand in for it.
    pub fn is_denial(&self) -> bool {
        self.reason == Reason::NotAllowed
    }
}

impl From<material::Error> for Fault {
    fn from(error: material::Error) -> Self {
        Self::stalled(Reason::InvalidValue, error.0)
    }
}

/// Joins names for a message, and counts those past the first few.
pub struct Listed<'a, T>(pub &'a [T]);

impl<T> Listed<'_, T> {
    pub const SHOWN: usize = 5;
}

impl<T: Display> Display for Listed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, item) in self.0.iter().take(Self::SHOWN).enumerate() {
            write!(f, "{}{item}", if i == 0 { "" } else { "; " })?;
        }
        match self.0.len().saturating_sub(Self::SHOWN) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}
