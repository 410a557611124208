//! Changes to watched objects, and a log of those that a running reconcile may have missed.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use crate::{
    controller::dependency::{Dependency, is_at_least},
    model::ObjectRef,
};

/// The room that the log keeps after a burst of events.
const KEPT_CAPACITY: usize = 1024;

/// How an object reached us.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A watch may lag behind what we have read or written, so an older version is no news.
    Watch,
    /// In a list, an older version is news too: etcd may have been restored.
    List,
}

pub enum Change {
    Present {
        version: Arc<str>,
        origin: Origin,
    },
    Deleted {
        version: Arc<str>,
    },
    /// A complete list did not bring it.
    Vanished,
}

pub struct ObjectEvent {
    pub object: ObjectRef,
    pub change: Change,
}

impl Change {
    pub fn origin(&self) -> Origin {
        match self {
            Self::Present { origin, .. } => *origin,
            Self::Deleted { .. } => Origin::Watch,
            Self::Vanished => Origin::List,
        }
    }

    /// Whether it tells of something other than what a SecretSource has read or written itself.
    pub fn is_news_to(&self, dependency: &Dependency) -> bool {
        let Some(known) = &dependency.version else { return matches!(self, Self::Present { .. }) };
        match self {
            Self::Present { version, origin: Origin::List } => known != version,
            Self::Present { version, origin: Origin::Watch } | Self::Deleted { version } => {
                !is_at_least(known, version)
            }
            Self::Vanished => true,
        }
    }
}

/// The events since the oldest running reconcile began.
///
/// Which objects a reconcile depends on, and which versions it has read, is known only when it ends. So events are
/// kept until then.
#[derive(Default)]
pub struct EventLog {
    events: VecDeque<ObjectEvent>,
    /// How many events have ever been kept.
    end: u64,
    /// How many open cursors stand at each position.
    cursors: BTreeMap<u64, usize>,
}

/// A position in the log. Later events are kept until it is closed.
pub struct Cursor(u64);

impl EventLog {
    pub fn open(&mut self) -> Cursor {
        *self.cursors.entry(self.end).or_default() += 1;
        Cursor(self.end)
    }

    pub fn push(&mut self, event: ObjectEvent) {
        if !self.cursors.is_empty() {
            self.events.push_back(event);
            self.end += 1;
        }
    }

    /// The last change to `object` since the cursor was opened.
    pub fn latest(&self, cursor: &Cursor, object: &ObjectRef) -> Option<&Change> {
        let mut newest_first = self.events.iter().rev().take(self.count_since(cursor.0));
        newest_first.find(|event| event.object == *object).map(|event| &event.change)
    }

    pub fn close(&mut self, cursor: Cursor) {
        if let Some(count) = self.cursors.get_mut(&cursor.0) {
            *count -= 1;
            if *count == 0 {
                self.cursors.remove(&cursor.0);
            }
        }
        let needed = self.cursors.keys().next().map_or(0, |oldest| self.count_since(*oldest));
        self.events.drain(..self.events.len().saturating_sub(needed));
        self.events.shrink_to(KEPT_CAPACITY);
    }

    fn count_since(&self, position: u64) -> usize {
        usize::try_from(self.end - position).unwrap_or(usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::fixtures::secret;

    #[test]
    fn events_are_kept_only_while_a_cursor_needs_them() {
        let event = |name| ObjectEvent { object: secret(name), change: Change::Vanished };
        let mut log = EventLog::default();
        log.push(event("unneeded"));
        let first = log.open();
        log.push(event("a"));
        let (second, third) = (log.open(), log.open());
        log.push(event("b"));
        assert_eq!(log.events.len(), 2);
        assert!(log.latest(&first, &secret("a")).is_some());
        assert!(log.latest(&second, &secret("a")).is_none());

        log.close(first);
        log.close(second);
        assert_eq!(log.events.len(), 1);
        assert!(log.latest(&third, &secret("b")).is_some());
        log.close(third);
        assert!(log.events.is_empty());
    }
}
