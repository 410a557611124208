//! The rotation of one source's roots, as a state machine.
//!
//! ```text
//!                        stage (a root is due, or a supplied one has changed)
//!                   +-----------------------------------------------+
//!                   |                                               v
//! NewRoot:        None --(a request)--> Requested ----stage----> Trusting --trust, then switch--> None
//!                                                                                      |
//!                                                                                      v
//! OldRoots:       None <--------------------------retire--------------------- Overlapping or Revoked
//! ```
//!
//! The two rows run side by side, since a source can get a new root while an older one is still retiring. Neither
//! is stored: both follow from the fields of the [`Authority`]. `roots` takes the Stage step, earlier in the plan,
//! because it needs no evidence. This file takes the others. The request `cancel` takes the first row back to its start.

use super::{
    copy_member::CopyMember,
    evidence::{Member, Roots},
    own_member::OwnMember,
    peers::Peers,
    retire, switch, trust, urgent,
};
use crate::{
    api::Phase,
    model::{
        CopyEvidence, Fault, Reason, Switch, Trust, Wait,
        state::{Authority, State},
    },
    plan::{
        effects::{Answers, Effects, Problems, WithEffects},
        input::Input,
        publish::{Published, restart},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    pub new_root: NewRoot,
    pub old_roots: OldRoots,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewRoot {
    None,
    /// A new root has been asked for, and is yet to be made and staged.
    Requested,
    /// A root is being made trusted: a staged one, or the active one for a certificate that moves to it.
    Trusting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldRoots {
    None,
    /// They go once nothing serves them any more.
    Overlapping,
    /// They go as soon as nothing publishes a certificate from them.
    Revoked,
}

impl Rotation {
    pub fn of(state: &State, root: &str, authority: &Authority) -> Self {
        let new_root = if authority.is_trusting() {
            NewRoot::Trusting
        } else if authority.requested.is_some() {
            NewRoot::Requested
        } else {
            NewRoot::None
        };
        let has_inherited = state.slots.values().any(|record| record.root == root && !record.inherited.is_empty());
        let old_roots = if authority.retiring.is_empty() && !has_inherited {
            OldRoots::None
        } else if authority.is_dropping_revoked() {
            OldRoots::Revoked
        } else {
            OldRoots::Overlapping
        };
        Self { new_root, old_roots }
    }

    /// What the status shows.
    pub fn phase(self) -> Phase {
        match (self.new_root, self.old_roots) {
            (NewRoot::Requested | NewRoot::Trusting, _) => Phase::Trusting,
            (NewRoot::None, OldRoots::Overlapping | OldRoots::Revoked) => Phase::Overlapping,
            (NewRoot::None, OldRoots::None) => Phase::Idle,
        }
    }
}

/// Takes each rotation as far as the evidence allows.
pub fn run(input: &Input, state: &mut State, published: &Published, problems: &Problems, answers: Answers) -> Effects {
    let mut effects = Effects::default();
    // The evidence is in marks, which can only be compared with a set of roots that has been stored.
    if !input.stored.is_some_and(|stored| stored.trusts_as(state)) {
        return effects;
    }
    for root in input.spec.roots() {
        let Some(peers) = Peers::of(input, state, root) else { continue };
        let own = OwnMember::new(input, published, problems, root);
        let copies = published.edited.as_ref().map(|edited| CopyMember::all(input, edited, root)).unwrap_or_default();
        let mut members: Vec<&dyn Member> = vec![&own];
        members.extend(copies.iter().map(|copy| copy as &dyn Member));
        let what = match advance(input, state, &mut effects, root, &members, &peers, answers) {
            Ok(()) => continue,
            Err(Wait::Passing(what)) => what,
            Err(Wait::Held(what)) => {
                let message = format!("the rotation of source {root} waits for {what}");
                effects.notes.degraded.push(Fault::waiting(Reason::RotationHeld, message));
                what
            }
        };
        effects.notes.waiting.insert(root.into(), what);
    }
    effects
}

/// What the copies in one namespace have to show for each rotation, which their home takes further.
pub fn evidence_of_copy(input: &Input, state: &State, published: &Published) -> WithEffects<Vec<CopyEvidence>> {
    let (mut effects, mut evidence, problems) = (Effects::default(), Vec::new(), Problems::default());
    for root in input.spec.roots() {
        let Some(authority) = state.authorities.get(root) else { continue };
        let (own, roots) =
            (OwnMember::new(input, published, &problems, root), Roots { authority, state, answers: Answers::Complete });
        let (trust, switch) = (own.trust(&roots), own.switch(&roots));
        let is_rolling_out = matches!(trust, Trust::Confirmed { rollout: Some(_) })
            || matches!(switch, Switch::Confirmed { rollout: Some(_), .. });
        if is_rolling_out && Rotation::of(state, root, authority).phase() != Phase::Idle {
            restart::poll(&mut effects, input.now);
        }
        evidence.push(CopyEvidence { root: root.into(), trust, switch });
    }
    effects.with(evidence)
}

/// If both the new root and the old ones wait for something, gives what the new root waits for.
fn advance(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    root: &str,
    members: &[&dyn Member],
    peers: &Peers,
    earlier_answers: Answers,
) -> Result<(), Wait> {
    let Some(mut authority) = state.authorities.get(root).cloned() else { return Ok(()) };
    let rotation = Rotation::of(state, root, &authority);
    let is_urgent = authority.revoking && input.spec.is_cluster_wide();

    // Retiring comes first, so that a root that is switched away from in this plan is not looked at before the
    // switch has been stored.
    let switches = || {
        let roots = Roots { authority: &authority, state, answers: earlier_answers };
        Vec::from_iter(members.iter().map(|member| member.switch(&roots)))
    };
    let retired = match rotation.old_roots {
        OldRoots::None => Ok(()),
        OldRoots::Overlapping => {
            let evidence = switches();
            retire::after_overlap(input, effects, retire::Set::of(root, &mut authority, state), &evidence, peers)
        }
        OldRoots::Revoked if is_urgent => {
            let evidence = switches();
            urgent::retire(input, effects, retire::Set::of(root, &mut authority, state), &evidence, peers)
        }
        OldRoots::Revoked => {
            let evidence = switches();
            retire::at_once(input, effects, retire::Set::of(root, &mut authority, state), &evidence)
        }
    };
    if retired.is_ok() && authority.is_dropping_revoked() {
        authority.revoking = false;
        if let Peers::Members { .. } = peers {
            state.revocations = state.revocations.saturating_add(1);
        }
    }

    let trusted = match rotation.new_root {
        NewRoot::None | NewRoot::Requested => Ok(()),
        NewRoot::Trusting => {
            let answers =
                if earlier_answers.are_complete() { effects.answers(input.observed) } else { Answers::Pending };
            let roots = Roots { authority: &authority, state, answers };
            let evidence: Vec<_> = members.iter().map(|member| member.trust(&roots)).collect();
            let is_trusted = if is_urgent {
                urgent::trust(input, effects, &mut authority, &evidence, peers)
            } else {
                trust::run(input, effects, &mut authority, &evidence, peers.pace(input))
                    .and_then(|()| peers.agree_to_switch(input, effects, &mut authority))
            };
            is_trusted.map(|()| switch::run(effects, root, &mut authority))
        }
    };
    state.authorities.insert(root.into(), authority);
    trusted.and(retired)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::authority;

    #[test]
    fn the_steps_follow_from_the_stored_fields() {
        let cases = [
            ("A", NewRoot::None, OldRoots::None, Phase::Idle),
            ("A requested", NewRoot::Requested, OldRoots::None, Phase::Trusting),
            ("A +B", NewRoot::Trusting, OldRoots::None, Phase::Trusting),
            ("B -A", NewRoot::None, OldRoots::Overlapping, Phase::Overlapping),
            ("B -A receiving", NewRoot::Trusting, OldRoots::Overlapping, Phase::Trusting),
            ("B +C -A revoking", NewRoot::Trusting, OldRoots::Overlapping, Phase::Trusting),
            ("B -A revoking", NewRoot::None, OldRoots::Revoked, Phase::Overlapping),
        ];
        for (stored, new_root, old_roots, phase) in cases {
            let rotation = Rotation::of(&State::new().unwrap(), "ca", &authority(stored));
            assert_eq!((rotation, rotation.phase()), (Rotation { new_root, old_roots }, phase), "{stored}");
        }
    }
}
