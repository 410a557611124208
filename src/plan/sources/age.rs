//! `rotateEvery`: the age of a password or key.
//!
//! Each cluster counts from when it first had the value. Clusters that share a `persist` path still rotate once between
//! them, because the one that comes second finds another value there, which is all that it wanted.

use jiff::Timestamp;

use crate::{
    api::{Generated, Role, Source, Span},
    material::{Fields, Hidden},
    model::state::State,
    plan::{
        effects::Effects,
        input::Input,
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

/// Adds the time to fields that are to be persisted.
pub fn stamped(source: &Source, mut fields: Fields, now: Timestamp) -> Fields {
    if period(source).is_some() {
        fields.insert(CREATED.into(), Hidden::new(format!("{now:.0}")));
    }
    fields
}

pub fn stamp_of(persisted: &Fields) -> Option<Timestamp> {
    str::from_utf8(persisted.get(CREATED)?.expose()).ok()?.parse().ok()
}
