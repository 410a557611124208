//! `rotateEvery`: the age of a password or key.
//!
//! Each cluster counts from when it first had the value. Clusters that share a `persist` path still rotate once between
//! them, because the one that comes second finds another value there, which is all that it wanted.

use jiff::Timestamp;

use crate::{
    api::{Adopt, Generated, Role, Source, Span},
    material::{Fields, Hidden},
    model::state::State,
    plan::{
        effects::Effects,
        input::{Input, Output},
        time::{after, start_clock},
    },
};

/// Beside the fields at a `persist` path: when they were made. A cluster that is built anew counts from there.
const CREATED: &str = "secretsource.dev/created";

fn period(source: &Source) -> Option<Span> {
    match source.role() {
        Role::Generated(Generated::Password(password)) => password.rotate_every,
        Role::Generated(Generated::Key(key)) => key.rotate_every,
        Role::Fetched(_) | Role::Leased(_) | Role::X509(_) | Role::RemoteIssuer(_) => None,
    }
}

pub fn rotation_time(state: &State, name: &str, source: &Source) -> Option<Timestamp> {
    Some(after(*state.created.get(name)?, period(source)?.get()))
}

/// A value waits for the Secrets that are yet to be adopted, since they would disagree with a new one. The home of a
/// ClusterSecretSource may adopt a value from a Secret that it never writes.
pub fn is_due(input: &Input, state: &State, name: &str, source: &Source) -> bool {
    let is_adoptable = |output: &Output| output.live.is_some() && output.claim.is_none() && output.blocker.is_none();
    let awaits_adoption =
        input.spec.adopt() != Adopt::Never && !input.spec.is_cluster_wide() && input.users_of(name).any(is_adoptable);
    !awaits_adoption && rotation_time(state, name, source).is_some_and(|time| time <= input.now)
}

pub fn forget_unused(input: &Input, state: &mut State) {
    state.created.retain(|name, _| input.spec.sources.get(name).and_then(period).is_some());
}

/// Starts a source's clock at `start`, or else now, unless it is running.
pub fn keep_clock(input: &Input, state: &mut State, effects: &mut Effects, name: &str, start: Option<Timestamp>) {
    let Some(period) = input.spec.sources.get(name).and_then(period) else { return };
    let created = start_clock(&mut state.created.get(name).copied().or(start), input.now);
    state.created.insert(name.into(), created);
    effects.wake_at(after(created, period.get()), input.now);
}

/// Adds the time to fields that are to be persisted over `old`, whose time would otherwise stay beside them.
pub fn stamped(source: &Source, old: Option<&Fields>, mut fields: Fields, now: Timestamp) -> Fields {
    if period(source).is_some() || old.is_some_and(|old| old.contains_key(CREATED)) {
        fields.insert(CREATED.into(), Hidden::new(format!("{now:.0}")));
    }
    fields
}

pub fn stamp_of(persisted: &Fields) -> Option<Timestamp> {
    str::from_utf8(persisted.get(CREATED)?.expose()).ok()?.parse().ok()
}
