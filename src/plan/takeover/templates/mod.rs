//! Taking over passwords that no key holds by themselves, from the keys that simple templates make of them.
//!
//! This step follows the takeover of all that is published as it is. So those values count as known text here, and
//! a password that is only in templates has been marked as lost, which it stays unless this step can read it.

mod keys;
mod pattern;
mod reader;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::{
    keys::TemplateKey,
    reader::{Obstacle, Reading},
};
use super::{record, values};
use crate::{
    api::{Adopt, Role, Source},
    model::{Fault, OverBudget, Reason, state::State},
    plan::{
        effects::{Effects, Problems},
        input::Input,
    },
};

pub fn read_templates(input: &Input, state: &mut State, problems: &Problems) -> Result<Effects, OverBudget> {
    let mut effects = Effects::default();
    let wanted = wanted_passwords(input, state, problems);
    if wanted.is_empty() {
        return Ok(effects);
    }
    let keys = keys::showing(input, state, &wanted);
    if keys.is_empty() {
        return Ok(effects);
    }
    let reading = reader::read(input, state, problems, &mut effects, &wanted, &keys);
    for (name, source) in input.spec.sources.iter().filter(|(name, _)| wanted.contains(name.as_str())) {
        match first_obstacle(name, &keys, &reading) {
            Some(Blocked { obstacle: Obstacle::MissingInput(fault), .. }) if fault.reason == Reason::OverBudget => {
                return Err(OverBudget);
            }
            Some(Blocked { obstacle: Obstacle::MissingInput(fault), .. }) => {
                wait(input, state, &mut effects, name, fault.clone());
            }
            Some(Blocked { key, obstacle: Obstacle::Mismatch(mismatch) }) => {
                stall(input, state, &mut effects, name, source, key.fault(name, *mismatch));
            }
            None => {
                if let (Role::Generated(kind), Some(fields)) = (source.role(), reading.passwords.get(name)) {
                    let outcome = values::store(input, state, name, kind, source.persist_path(), fields);
                    record(input, state, &mut effects, name, outcome);
                }
            }
        }
    }
    Ok(effects)
}

/// The passwords that are lost or yet to be made, unless somebody has asked for a new value.
fn wanted_passwords<'i>(input: &'i Input, state: &State, problems: &Problems) -> BTreeSet<&'i str> {
    let is_adopting = input.spec.adopt() != Adopt::Never && !input.is_recovering();
    let mut wanted = BTreeSet::new();
    for (name, source) in &input.spec.sources {
        let is_missing = state.lost.contains(name) || (is_adopting && !state.passwords.contains_key(name));
        if matches!(source, Source::Password(_))
            && is_missing
            && !state.requested.contains_key(name)
            && !problems.blocked.contains_key(name)
        {
            wanted.insert(name.as_str());
        }
    }
    wanted
}

/// A key that keeps a password from being taken over.
struct Blocked<'a> {
    key: &'a TemplateKey<'a>,
    obstacle: &'a Obstacle,
}

/// In an adoption every key that shows the password must fit. Among keys that we have published, the newest decide.
fn first_obstacle<'a>(password: &str, keys: &'a [TemplateKey], reading: &'a Reading) -> Option<Blocked<'a>> {
    let newest = keys.iter().find(|key| key.shows(password))?.revision;
    for (key, outcome) in keys.iter().zip(&reading.outcomes) {
        if let Err(obstacle) = outcome
            && key.revision == newest
            && key.shows(password)
        {
            return Some(Blocked { key, obstacle });
        }
    }
    None
}

/// Keeps a password from being made until the rest of its key is known.
fn wait(input: &Input, state: &mut State, effects: &mut Effects, name: &str, fault: Fault) {
    // Only the state remembers that a password of ours is still to be read once the recovery is over.
    if input.is_recovering() || input.stored.is_some_and(|stored| stored.lost.contains(name)) {
        state.lost.insert(name.into());
        effects.problems.unreadable.insert(name.into(), fault);
    } else {
        state.lost.remove(name);
        effects.problems.blocked.insert(name.into(), fault);
    }
}

/// A password with a `persist` path gets its value from there instead, unless the spec requires the published one.
fn stall(input: &Input, state: &mut State, effects: &mut Effects, name: &str, source: &Source, fault: Fault) {
    if source.persist_path().is_none() || input.spec.adopt() == Adopt::Required {
        state.lost.insert(name.into());
        effects.problems.unreadable.insert(name.into(), fault);
    }
}
