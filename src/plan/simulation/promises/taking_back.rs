//! What `cancel` and `undo` may do. Each excuses one step back, and no other promise gives way to them.

use super::{
    super::{coverage::Situation, world::World},
    Ledger,
};
use crate::model::state::State;

impl World {
    /// Looks at a write of the state, before the other promises do.
    pub(super) fn note_steps_back(&mut self, before: &State, after: &State) {
        if before.requests.get("cancel") != after.requests.get("cancel") {
            let has_new_root = |state: &State, name: &str| {
                state.authorities.get(name).is_some_and(|set| set.staged.is_some() || set.requested.is_some())
            };
            // A `revoke` is still owed.
            if before.authorities.keys().any(|name| has_new_root(before, name) && !has_new_root(after, name)) {
                self.ledger.owed.remove("rotate");
                self.coverage.note(Situation::RootWithdrawn);
            }
        }
        if self.ledger.note_undo(before, after) {
            self.coverage.note(Situation::PasswordUndone);
        }
    }
}

impl Ledger {
    /// A password that was asked back counts as the newest from then on. Gives whether there is one.
    fn note_undo(&mut self, before: &State, after: &State) -> bool {
        let password = |state: &State| Some(state.passwords.get("admin")?["value"].clone());
        let (Some(old), Some(new)) = (password(before), password(after)) else { return false };
        if self.place_of(&new).is_none() || self.place_of(&new) >= self.place_of(&old) {
            return false;
        }
        // A state that is put back may have forgotten a request whose result was never published.
        let may_repeat = self.state_was_lost && self.undos_asked > 0;
        if self.undos_done >= self.undos_asked && !may_repeat {
            return false;
        }
        self.undos_done += 1;
        self.stored.push(new);
        self.owed.remove("rotate.admin");
        true
    }
}
