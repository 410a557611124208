//! The `token_num_uses` of a login.
//!
//! Vault revokes a token at its last use, and every lease with it. So the last use is kept back.

use std::sync::atomic::{AtomicU32, Ordering};

pub enum Uses {
    Unlimited,
    /// How many more requests may be sent.
    Limited(AtomicU32),
}

impl Uses {
    /// Vault writes 0 for no limit.
    pub fn of(num_uses: u32) -> Self {
        match num_uses {
            0 => Self::Unlimited,
            // Vault gives such a token no lease, so there is nothing to keep its use for.
            1 => Self::Limited(1.into()),
            _ => Self::Limited((num_uses - 1).into()),
        }
    }

    pub fn is_limited(&self) -> bool {
        matches!(self, Self::Limited(_))
    }

    /// Counts one request, and returns whether it may be sent.
    pub fn take(&self) -> bool {
        match self {
            Self::Unlimited => true,
            Self::Limited(left) => {
                left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_use_is_kept_unless_it_is_the_only_one() {
        for (num_uses, granted) in [(0, 10), (1, 1), (2, 1), (5, 4)] {
            let uses = Uses::of(num_uses);
            assert_eq!((0..10).filter(|_| uses.take()).count(), granted, "{num_uses}");
        }
    }
}
