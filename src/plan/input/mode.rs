//! Whether the stored state can be believed, and whether it can be written.

use super::Input;
use crate::{
    api::{
        Source, StateStatus,
        annotations::{REQUEST_PREFIX, ROTATE, shown_value},
    },
    model::{Fault, Mark, Observed, OwnerKind, Reason, state::State},
};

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
pub fn marks_ahead<'i>(input: &'i Input) -> Vec<&'i Mark> {
    let on_secrets = input.outputs.iter().filter_map(|output| output.mark.as_ref());
    // A target's mark counts only while it owns something. After `deletionPolicy: Delete` a released mark is all
    // that is left, and a new start is what was asked for.
    let filled = input.targets.iter().filter(|target| !target.slots.is_empty() && !target.is_foreign);
    let on_targets = filled.filter_map(|target| target.mark.as_ref()).filter(|mark| !mark.keys.is_empty());
    on_secrets.chain(on_targets).chain(&input.published_from).filter(|mark| is_ahead(mark, input.stored)).collect()
}

/// See [`Input::published_from`]. Fails if the state does not account for it. Nothing can be taken over from the
/// copies, so going on would change values and roots in every namespace, and a person must ask for that.
pub(super) fn published_from(observed: &Observed, stored: Option<&State>) -> Result<Option<Mark>, Fault> {
    let Some(StateStatus { id, revision }) = &observed.previous.state else { return Ok(None) };
    let mark = Mark { state: Some(id.clone()), revision: revision.unsigned_abs(), ..Mark::new(&observed.owner) };
    let spec = &observed.spec;
    let has_material = spec.roots().next().is_some() || spec.sources.values().any(Source::is_made_here);
    let is_asked_for = observed.requests.get(ROTATE).is_some_and(|value| {
        !observed.previous.requests.iter().any(|handled| handled.name == ROTATE && handled.value == shown_value(value))
    });
    if observed.owner.kind == OwnerKind::Home && is_ahead(&mark, stored) && has_material && !is_asked_for {
        let message = format!(
            "it is missing, or older than the values in the copies; restore its latest backup, or set \
             {REQUEST_PREFIX}{ROTATE} to a new value to keep the values that are left and generate the rest again"
        );
        return Err(Fault::stalled(Reason::ValueLost, message).at(observed.owner.state_secret()));
    }
    Ok((observed.owner.kind == OwnerKind::Home).then_some(mark))
}

/// Whether a mark was written from a state that is newer than the stored one, or unknown to it.
pub fn is_ahead(mark: &Mark, stored: Option<&State>) -> bool {
    let Some(id) = &mark.state else { return false };
    stored.is_none_or(|stored| !stored.accounts_for(id, mark.revision))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::Fixture;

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
