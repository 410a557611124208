//! Which namespace a state belongs to.
//!
//! The state's format names no owner, so an annotation of its Secret does. A backup keeps that annotation, which is
//! how a state that was restored into another namespace is recognised.

use super::{Mark, Observed, Owner, Stored, state::State};

pub const HOME: &str = "secretsource.dev/home";

/// The annotation's value. It names the state too, since a restore that patches can leave it on another one.
pub fn home_annotation(namespace: &str, state: &State) -> String {
    format!("{namespace} {}", state.id)
}

impl Observed {
    /// The SecretSource that wrote the stored state, if that one is in another namespace.
    pub fn state_moved_from(&self) -> Option<Owner> {
        let Stored::Found { meta, state } = &self.state else { return None };
        let home = match meta.annotations.get(HOME).and_then(|text| text.split_once(' ')) {
            Some((namespace, id)) if id == state.id => {
                Owner::of_kind(self.owner.kind, namespace.into(), self.owner.name.clone())
            }
            _ => self.owner_in_marks(state)?,
        };
        (home != self.owner).then_some(home)
    }

    /// A state from before the annotation existed belongs to whoever marked its Secrets from it.
    fn owner_in_marks(&self, state: &State) -> Option<Owner> {
        let is_from_state = |mark: &Mark| mark.owner.name == self.owner.name && mark.state.as_ref() == Some(&state.id);
        let mut owners = Vec::new();
        for (object, live) in &self.secrets {
            if object.namespace == self.owner.namespace && state.claims.contains_key(&*object.name) {
                owners.extend(live.meta.marks().filter(is_from_state).map(|mark| mark.owner));
            }
        }
        if owners.contains(&self.owner) { Some(self.owner.clone()) } else { owners.pop() }
    }
}
