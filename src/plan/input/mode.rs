//! Whether the stored state can be believed, and whether it can be written.

use super::{Output, Target};
use crate::model::{Fault, Mark, Observed, state::State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The state accounts for everything that is published.
    Normal,
    /// The state has refused its write, so only what it already holds may be published.
    Frozen,
    /// The state is missing or older than a mark, so the published values win.
    Recovering,
}

impl Mode {
    /// Fails if the state can be neither written nor believed.
    pub fn of(observed: &Observed, stored: Option<&State>, marks_ahead: &[&Mark]) -> Result<Self, Fault> {
        match observed.state_refusal() {
            // A state from another namespace is not ours before it has been written.
            Some(fault) if observed.state_moved_from().is_some() => Err(fault),
            None if marks_ahead.is_empty() => Ok(Self::Normal),
            None => Ok(Self::Recovering),
            Some(_) if stored.is_some() && marks_ahead.is_empty() => Ok(Self::Frozen),
            Some(fault) => Err(fault),
        }
    }
}

/// Our marks that the stored state does not account for.
pub fn marks_ahead<'m>(stored: Option<&State>, outputs: &'m [Output], targets: &'m [Target]) -> Vec<&'m Mark> {
    let on_secrets = outputs.iter().filter_map(|output| output.mark.as_ref());
    // A target's mark counts only while it owns something. After `deletionPolicy: Delete` a released mark is all
    // that is left, and a new start is what was asked for.
    let filled = targets.iter().filter(|target| !target.slots.is_empty() && !target.is_foreign);
    let on_targets = filled.filter_map(|target| target.mark.as_ref()).filter(|mark| !mark.keys.is_empty());
    on_secrets.chain(on_targets).filter(|mark| is_ahead(mark, stored)).collect()
}

/// Whether a mark was written from a state that is newer than the stored one, or unknown to it.
pub fn is_ahead(mark: &Mark, stored: Option<&State>) -> bool {
    let Some(id) = &mark.state else { return false };
    match stored {
        None => true,
        Some(stored) if *id == stored.id => mark.revision > stored.revision,
        Some(stored) => !stored.former_ids.contains(id),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{model::Reason, plan::fixture::Fixture};

    #[test]
    fn the_mode_follows_from_the_marks_and_from_whether_the_state_can_be_written() {
        // The stored state has the id `current`, the former id `former` and the revision 5.
        let cases = [
            ("", true, false, Some(Mode::Normal)),
            ("", false, false, Some(Mode::Normal)),
            ("state=current revision=5", true, false, Some(Mode::Normal)),
            ("state=former revision=9", true, false, Some(Mode::Normal)),
            ("state=current revision=6", true, false, Some(Mode::Recovering)),
            ("state=other revision=1", true, false, Some(Mode::Recovering)),
            ("state=current revision=5", false, false, Some(Mode::Recovering)),
            ("state=current revision=5", true, true, Some(Mode::Frozen)),
            ("state=current revision=6", true, true, None),
            ("", false, true, None),
        ];
        for (mark, has_state, state_refuses, expected) in cases {
            let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {}}}}));
            fixture.secret("web", &[("pw", "x")], Some(&format!("keys=pw {mark}")));
            if has_state {
                fixture.store(|state| state.former_ids = ["former".into()].into());
            }
            if state_refuses {
                let state = fixture.observed.owner.state_secret();
                fixture.observed.refused.insert(state, Fault::retry(Reason::Forbidden, "no"));
            }
            assert_eq!(fixture.mode(), expected, "{mark:?}, state: {has_state}, refuses: {state_refuses}");
        }
    }
}
