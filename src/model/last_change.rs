//! The last change to the data of a Secret, which the status and the event `Updated` tell of.

use std::fmt;

use jiff::Timestamp;

use super::{Event, Reason};
use crate::api::{SecretStatus, is_secret_key};

/// How many keys are remembered.
const MOST_KEYS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastChange {
    /// In whole seconds.
    pub at: Timestamp,
    /// The first of the keys that were added, changed or removed.
    pub keys: Vec<String>,
}

impl LastChange {
    /// `None` if there is no key.
    pub fn new<'k>(keys: impl IntoIterator<Item = &'k str>, at: Timestamp) -> Option<Self> {
        let keys: Vec<_> = keys.into_iter().take(MOST_KEYS).map(String::from).collect();
        let at = Timestamp::from_second(at.as_second()).ok()?;
        (!keys.is_empty()).then_some(Self { at, keys })
    }

    /// As a mark spells it: the time in seconds, and then the keys.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(',');
        let at = Timestamp::from_second(parts.next()?.parse().ok()?).ok()?;
        // A status cannot hold a year before 0.
        Self::new(parts.filter(|key| is_secret_key(key)), at.max(Timestamp::UNIX_EPOCH))
    }

    /// What a status has said of a Secret.
    pub fn reported(status: &SecretStatus) -> Option<Self> {
        Self::new(status.changed_keys.iter().map(String::as_str), status.changed_at?)
    }

    pub fn event(&self, secret: &str) -> Event {
        let perhaps_more = if self.keys.len() == MOST_KEYS { ", and perhaps more" } else { "" };
        let keys = self.keys.join(", ");
        Event::normal(Reason::Updated, format!("Secret {secret} changed at {}: {keys:.600}{perhaps_more}", self.at))
    }
}

impl fmt::Display for LastChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.at.as_second(), self.keys.join(","))
    }
}
