//! Compares the new Component with the previous one, and finds each live value that it could change.
//!
//! The other steps try to decide as the previous run did. This one does not rely on them: it reads both specs.

use std::collections::BTreeMap;

use super::{Definition, PreviousKey, VaultField, definition::Input};
use crate::{
    api::{GROUP, SecretSourceSpec},
    manifests::{
        Component,
        check::parse_spec,
        migrate::{
            group::Group,
            options::Mode,
            renders::Renders,
            report::Report,
            secrets::{Secret, SecretKey},
        },
    },
    material::{Fields, Hidden},
};

/// Values that get a new place in Vault, by the path and the field that they had. The live values stay only if Vault
/// holds the same ones there, which the render cannot show.
pub type MovedValues = BTreeMap<String, Fields>;

/// Reports the keys of a group that `spec` makes in another way than the previous Component does.
pub fn compare_keys(group: &Group, spec: &SecretSourceSpec, moved: &mut MovedValues, report: &mut Report) {
    let stored = group.values_to_store();
    for (secret, secret_spec) in group.secrets.iter().zip(spec.secrets.iter().flatten()) {
        for key in &secret.keys {
            let Some(PreviousKey { owner, definition: old }) = &key.previous else { continue };
            let Some(new) = &Definition::read(spec, secret_spec, key.name) else { continue };
            if old.has_generated_input() && *owner != group.name {
                let message =
                    format!("would move from the SecretSource {owner}, which keeps its value, to {}", group.name);
                report.conflict_at(secret.object, &key.entry.field, message);
                continue;
            }
            let outcome = Comparison { key, old, new, stored: &stored }.moves();
            if outcome.and_then(|moves| record(moves, moved)).is_err() {
                let message = format!("was made of {}, and would be made of {}", describe(old), describe(new));
                report.conflict_at(secret.object, &key.entry.field, message);
            }
        }
    }
}

/// Reports the Secrets and keys that the previous Component publishes and the new one does not. A chart may leave out
/// a key only because its value has been taken out of the chart's values.
pub fn find_losses(renders: &Renders, replaced: &[&Secret], previous: &Component, report: &mut Report) {
    let replaced: BTreeMap<_, _> = replaced.iter().map(|secret| ((secret.namespace, secret.name()), secret)).collect();
    for object in previous.resources.iter().filter(|object| object.is(GROUP, "SecretSource")) {
        let Ok(spec) = parse_spec::<SecretSourceSpec>(object) else { continue };
        for secret_spec in spec.outputs().iter() {
            let name = secret_spec.name(object.name());
            let Some(secret) = replaced.get(&(renders.namespace_of(object), name)) else {
                report.conflict(object, format!("would no longer publish the Secret {name}"));
                continue;
            };
            for (key, _) in secret_spec.data.iter().filter(|(_, key_spec)| key_spec.value.is_none()) {
                if !secret.keys.iter().any(|rendered| rendered.name == key) {
                    report.conflict(secret.object, format!("would lose the key {key}"));
                }
            }
        }
    }
}

/// The live value could change.
struct Changes;

/// The new Component stores `value` at another path, in place of the field `from`.
struct Move<'a> {
    from: VaultField<'a>,
    value: &'a Hidden,
}

/// Fails if keys that shared a field no longer agree on its value.
fn record(moves: Vec<Move>, moved: &mut MovedValues) -> Result<(), Changes> {
    for Move { from, value } in moves {
        let fields = moved.entry(from.path.into()).or_default();
        if fields.entry(from.field.into()).or_insert_with(|| value.clone()) != value {
            return Err(Changes);
        }
    }
    Ok(())
}

struct Comparison<'a> {
    key: &'a SecretKey<'a>,
    old: &'a Definition,
    new: &'a Definition,
    /// What the new Component needs in Vault, by path.
    stored: &'a BTreeMap<String, Fields>,
}

impl<'a> Comparison<'a> {
    /// Returns the moves on which it depends that the key keeps its value.
    fn moves(&self) -> Result<Vec<Move<'a>>, Changes> {
        let Self { key, old, new, .. } = self;
        // With a placeholder, it is the chart that says which field of Vault the key has.
        if key.has_placeholder && !old.has_generated_input() {
            return Ok(Vec::new());
        }
        if old.inputs.is_empty() {
            let is_filled_by_chart = old.is_empty() && key.mode != Mode::Generate;
            let gets_new_value = new.has_generated_input() && !is_filled_by_chart;
            return if gets_new_value { Err(Changes) } else { Ok(Vec::new()) };
        }
        // Text in Vault fits only between the same neighbours. With `--literal` it comes from the render instead.
        let is_drawn_literal = new.inputs.is_empty() && key.value.varies();
        let takes_text_from_render = key.mode == Mode::Literal && !is_drawn_literal;
        let has_text_in_vault = old.inputs.iter().any(|input| self.is_own_text(input));
        if old.copied().is_some_and(Input::is_generated) || (has_text_in_vault && !takes_text_from_render) {
            self.match_in_order()
        } else {
            self.match_in_any_order()
        }
    }

    /// Whether the input is the key's own text in Vault: all of it, or a piece between its other parts.
    fn is_own_text(&self, input: &Input) -> bool {
        let piece_number = input.field.strip_prefix(self.key.name).and_then(|rest| rest.strip_prefix('.'));
        let is_piece = piece_number.is_some_and(|number| number.parse::<u32>().is_ok());
        input.vault_field().is_some() && (is_piece || !self.old.is_template())
    }

    fn match_in_order(&self) -> Result<Vec<Move<'a>>, Changes> {
        if self.old.is_template() != self.new.is_template() || self.old.inputs.len() != self.new.inputs.len() {
            return Err(Changes);
        }
        let pairs = self.old.inputs.iter().zip(&self.new.inputs);
        pairs
            .filter(|(old, new)| !old.is_same_as(new))
            .map(|(old, new)| self.as_move(old, new).ok_or(Changes))
            .collect()
    }

    fn match_in_any_order(&self) -> Result<Vec<Move<'a>>, Changes> {
        let (old_inputs, new_inputs) = (&self.old.inputs, &self.new.inputs);
        let is_in = |inputs: &[Input], input: &Input| inputs.iter().any(|other| other.is_same_as(input));
        let lost = old_inputs.iter().filter(|old| !self.is_own_text(old) && !is_in(new_inputs, old));
        let mut gained = new_inputs.iter().filter(|new| !is_in(old_inputs, new));
        lost.map(|old| gained.find_map(|new| self.as_move(old, new)).ok_or(Changes)).collect()
    }

    fn as_move(&self, old: &'a Input, new: &Input) -> Option<Move<'a>> {
        let (from, to) = (old.vault_field()?, new.vault_field()?);
        let value = self.stored.get(to.path)?.get(to.field)?;
        (from.path != to.path && old.filters == new.filters).then_some(Move { from, value })
    }
}

fn describe(definition: &Definition) -> String {
    if definition.inputs.is_empty() {
        return "a literal".into();
    }
    definition.inputs.iter().map(Input::to_string).collect::<Vec<_>>().join(" + ")
}
