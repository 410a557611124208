//! How much memory one reconcile may use.

use super::{Fault, Reason, footprint::parsed_json};

const KIB: usize = 1024;

/// Many small reconciles run at once, and only one large one. Each starts as small, and starts again as large if it
/// needs more than a small one may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Size {
    #[default]
    Small,
    Large,
}

/// What is left for a reconcile to use, by the [`Footprint`](super::Footprint) of what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub size: Size,
    bytes: usize,
}

/// A reconcile needs more than its allowance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OverBudget;

impl Allowance {
    pub const SMALL: Self = Self { size: Size::Small, bytes: 512 * KIB };
    pub const UNLIMITED: Self = Self { size: Size::Large, bytes: usize::MAX };

    /// `room` is what the namespace has left of the budget. Even with none, any one object can be read.
    pub fn large(room: usize) -> Self {
        Self { size: Size::Large, bytes: room.max(8192 * KIB) }
    }

    /// What is left beside `bytes`.
    pub fn without(self, bytes: usize) -> Result<Self, OverBudget> {
        Ok(Self { bytes: self.bytes.checked_sub(bytes).ok_or(OverBudget)?, ..self })
    }

    /// What is left once `bytes` have been given back.
    pub fn with(self, bytes: usize) -> Self {
        Self { bytes: self.bytes.saturating_add(bytes), ..self }
    }

    /// How many requests may be under way.
    pub fn requests_at_once(self) -> usize {
        match self.size {
            Size::Small => 4,
            Size::Large => 1,
        }
    }

    /// The longest reply that may be received.
    pub fn longest_reply(self) -> usize {
        match self.size {
            Size::Small => 128 * KIB,
            Size::Large => self.bytes / 2,
        }
    }

    /// Whether a reply may be parsed. A small reconcile may pass its allowance for that, because only as many replies
    /// are being parsed as there are threads.
    pub fn check_parse(self, json: &[u8]) -> Result<(), OverBudget> {
        let most = match self.size {
            Size::Small => 2048 * KIB,
            Size::Large => self.bytes,
        };
        if parsed_json(json) > most { Err(OverBudget) } else { Ok(()) }
    }
}

impl From<OverBudget> for Fault {
    fn from(OverBudget: OverBudget) -> Self {
        let message = "it needs more of the controller's memory than its namespace has left, so its Secrets are not \
                       updated; make the namespace's SecretSources or what they read smaller and set \
                       secretsource.dev/refresh, or have the controller's memory limit raised";
        Self::waiting(Reason::OverBudget, message)
    }
}
