//! The states whose deletion we have seen.
//!
//! A namespace takes everything with it. So only this memory shows that a SecretSource which starts without a state
//! had one before, and that somebody may be about to restore it.

use std::collections::{BTreeSet, VecDeque};

use crate::{
    api::STATE_SUFFIX,
    model::{Kind, ObjectRef},
};

const REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct DeletedStates {
    states: BTreeSet<ObjectRef>,
    oldest_first: VecDeque<ObjectRef>,
}

impl DeletedStates {
    /// Remembers a deleted object if it is a state.
    pub fn note(&mut self, object: &ObjectRef) {
        let is_state = object.kind == Kind::Secret && object.name.ends_with(STATE_SUFFIX);
        if is_state && self.states.insert(object.clone()) {
            self.oldest_first.push_back(object.clone());
        }
        if self.oldest_first.len() > REMEMBERED
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.states.remove(&oldest);
        }
    }

    pub fn contains(&self, state: &ObjectRef) -> bool {
        self.states.contains(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::fixtures::secret;

    #[test]
    fn only_the_latest_states_are_remembered() {
        let state = |number: usize| secret(&format!("s{number}{STATE_SUFFIX}"));
        let mut deleted = DeletedStates::default();
        for number in 0..=REMEMBERED {
            deleted.note(&state(number));
            deleted.note(&secret("web"));
        }
        let objects = [state(0), state(1), state(REMEMBERED), secret("web")];
        assert_eq!(objects.map(|object| deleted.contains(&object)), [false, true, true, false]);
    }
}
