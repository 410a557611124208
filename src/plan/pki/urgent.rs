//! The Trust and Retire steps of a ClusterSecretSource after `revoke`, which no namespace may hold up.
//!
//! A member that fails is not waited for. One that is still on its way is, but only for a moment.

use jiff::{SignedDuration, Timestamp};

use super::{peers::Peers, retire};
use crate::{
    model::{Switch, Trust, Wait, state::Authority},
    plan::{
        effects::Effects,
        input::Input,
        time::{after, start_clock},
    },
};

const GRACE: SignedDuration = SignedDuration::from_secs(10);

/// Succeeds once `settle` has passed, and the members that can follow have done so.
pub fn trust(
    input: &Input,
    effects: &mut Effects,
    authority: &mut Authority,
    members: &[Trust],
    peers: &Peers,
) -> Result<(), Wait> {
    let settled = after(start_clock(&mut authority.trusted_since, input.now), input.spec.settle().get());
    if !effects.is_due_else_wake(settled, input.now) {
        return Err(Wait::Passing(format!("settle, until {settled:.0}")));
    }
    if is_grace_over(input, effects, settled) {
        return Ok(());
    }
    for member in members {
        if let Trust::Lacking(wait) | Trust::Unconfirmed(wait) = member {
            unless_held(Err(wait.clone()))?;
        }
    }
    unless_held(peers.agree_to_switch(input, effects, authority))
}

/// Drops every old root once the members that can follow have switched.
pub fn retire(
    input: &Input,
    effects: &mut Effects,
    mut old: retire::Set,
    members: &[Switch],
    peers: &Peers,
) -> Result<(), Wait> {
    let Some(switched) = old.leaving().map(|root| start_clock(&mut root.since, input.now)).max() else { return Ok(()) };
    if !is_grace_over(input, effects, switched) {
        for member in members {
            if let Switch::Unconfirmed(wait) = member {
                unless_held(Err(wait.clone()))?;
            }
        }
        for root in old.leaving() {
            unless_held(peers.agree_to_retire(input, effects, &root.anchor, None))?;
        }
    }
    old.drop_revoked(effects);
    Ok(())
}

fn is_grace_over(input: &Input, effects: &mut Effects, due: Timestamp) -> bool {
    effects.is_due_else_wake(after(due, GRACE), input.now)
}

fn unless_held(outcome: Result<(), Wait>) -> Result<(), Wait> {
    match outcome {
        Err(Wait::Held(_)) => Ok(()),
        passing_or_done => passing_or_done,
    }
}
