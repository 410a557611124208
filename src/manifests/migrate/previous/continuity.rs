//! Compares the new Component with the previous one, and finds each live value that it could change.
//!
//! The other steps try to decide as the previous run did. This one does not rely on them: it reads both specs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Definition, PreviousKey, VaultField, definition::Input};
use crate::{
    api::SecretSourceSpec,
    manifests::{
        Component,
        convert::{CONVERTED_FROM, Conversion},
        migrate::{
            group::Group,
            options::Mode,
            recipe::is_piece_field,
            renders::Renders,
            secrets::{ReplacedSecrets, Secret, SecretKey},
            variables::{InlineVariable, Variable},
        },
        report::Report,
        secret,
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
            let Some(PreviousKey { owner, definition: old, .. }) = &key.previous else { continue };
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

/// Reports the Secrets that the previous Component replaces, and that the new one would hand back to the chart.
pub fn find_unreplaced(
    renders: &Renders,
    replaced: &ReplacedSecrets,
    conversion: &Conversion,
    previous: &Component,
    report: &mut Report,
) {
    for object in renders.secrets() {
        let is_taken = replaced.contains(renders.namespace_of(object), object.name()) || conversion.has_claimed(object);
        if !is_taken && previous.output_for(object).is_some() {
            report.conflict(object, "would no longer be replaced, so the chart would write it again");
        }
    }
}

/// Reports the keys of the previous Component that the render no longer has. A generated value would be lost with its
/// key, also if the chart has only renamed it. Any other value stays in Vault or in git.
pub fn find_dropped_keys(renders: &Renders, replaced: &[&Secret], previous: &Component, report: &mut Report) {
    let mut rendered = BTreeSet::new();
    for secret in replaced {
        rendered.extend(secret.keys.iter().map(|key| (secret.namespace, secret.name(), key.name)));
    }
    for object in renders.secrets() {
        let keys = secret::entries(object).into_keys();
        rendered.extend(keys.map(|key| (renders.namespace_of(object), object.name(), key)));
    }
    for (object, output) in previous.outputs().filter(|(object, _)| object.annotation(CONVERTED_FROM).is_none()) {
        let name = output.secret().name(output.owner_name());
        for key in output.known_keys().keys() {
            if rendered.contains(&(renders.namespace_of(object), name, key.as_str())) {
                continue;
            }
            if Definition::read(output.spec(), output.secret(), key).is_some_and(|old| old.has_generated_input()) {
                report
                    .conflict(object, format!("would lose the generated {name}/{key}, which the render no longer has"));
            } else {
                let advice = "if the chart lacks it only because you took its value out, put a dummy there";
                report.note(object, format!("no longer publishes {name}/{key}; {advice}"));
            }
        }
    }
}

/// Reports the environment variables that came from a Secret, and would now take the render's value, which may be a dummy.
pub fn find_unpatched_variables(renders: &Renders, variables: &[Variable], previous: &Component, report: &mut Report) {
    let patched: BTreeSet<_> =
        variables.iter().map(|variable| (variable.object.id(), variable.path.as_str())).collect();
    for object in &renders.first {
        object.root.walk(&mut |path, node| {
            if InlineVariable::at(path, node).is_some()
                && previous.replacement_of_item(object, path).is_some_and(|entry| entry.get("valueFrom").is_some())
                && !patched.contains(&(object.id(), path))
            {
                report.conflict_at(object, path, "came from a Secret, and would have the render's value");
            }
        });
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
        input.vault_field().is_some() && (is_piece_field(&input.field, self.key.name) || !self.old.is_template())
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
