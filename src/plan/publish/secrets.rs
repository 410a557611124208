//! What each Secret should hold, and the write that gets it there.

use std::collections::BTreeMap;

use super::{
    applied, detach,
    metadata::{Collect, changed_owners, keep_annotations},
    previous_owner,
    render::{Completeness, Rendered, render},
    rollout_record, secret_type, trust_gate,
};
use crate::{
    material::{Fields, Hidden},
    model::{
        Allowance, Change, Fault, LastChange, Mark, MetaPatch, OverBudget, OwnerKind, Reason, SourceValues, Write,
        state::{Claim, State},
    },
    plan::{
        effects::{Effects, Problems, WithEffects},
        encodings::Lookup,
        footprint,
        input::{Input, Mode, Output},
    },
};

/// One Secret of the spec.
pub struct Secret<'a> {
    pub output: &'a Output<'a>,
    pub rendered: Result<Rendered, Fault>,
    pub update: Update,
    /// Removes another tool's tracking. A policy may refuse that, so it is never part of the update.
    pub detachment: Option<Box<Write>>,
}

#[derive(Debug)]
pub enum Update {
    /// Its data, its metadata and its mark are as they should be.
    Unneeded,
    Write(Box<Write>),
    Blocked(Fault),
}

impl Secret<'_> {
    /// Why it cannot have all its keys.
    pub fn why_incomplete(&self) -> Option<&Fault> {
        match &self.rendered {
            Err(fault) | Ok(Rendered { completeness: Completeness::BundlesOnly(fault), .. }) => Some(fault),
            Ok(_) => None,
        }
    }

    /// Whether it has been read back with the data that it should hold.
    pub fn is_current(&self) -> bool {
        let (Ok(rendered), Some(live), Some(mark)) = (&self.rendered, self.output.live, &self.output.mark) else {
            return false;
        };
        mark.keys.iter().eq(rendered.data.keys())
            && rendered.data.iter().all(|(key, value)| live.data.get(key) == Some(value))
    }
}

impl Rendered {
    pub fn is_fresh(&self) -> bool {
        self.completeness == Completeness::Fresh
    }
}

pub fn run<'i>(
    input: &'i Input,
    state: &mut State,
    values: &SourceValues,
    problems: &Problems,
    mut allowance: Allowance,
) -> Result<WithEffects<Vec<Secret<'i>>>, OverBudget> {
    let mut effects = Effects::default();
    let sources = Lookup { observed: input.observed, values, problems };
    let mut secrets = Vec::new();
    for output in &input.outputs {
        let mut rendered = render(input, state, &mut effects, &sources, output)
            .and_then(|rendered| previous_owner::check_equal(input, output, &rendered.data).map(|()| rendered));
        match &mut rendered {
            Ok(rendered) => {
                allowance = allowance.without(footprint::share_published(&mut rendered.data, output.live))?
            }
            Err(fault) if fault.reason == Reason::OverBudget => return Err(OverBudget),
            Err(_) => {}
        }
        let mut detachment = None;
        let update = match &rendered {
            Ok(rendered) => {
                let mut mark = next_mark(input, output, rendered);
                let removal = plan_removal(input, &mut effects, output, &mut mark);
                let update = update(input, state, &mut effects, output, rendered, &mark);
                if let (Update::Unneeded, Some(write)) = (&update, removal) {
                    if let Some(fault) = input.observed.refused.get(&output.object) {
                        effects.notes.degraded.push(fault.clone().at(&output.object));
                    }
                    detachment = Some(Box::new(write));
                }
                update
            }
            Err(fault) => Update::Blocked(fault.clone()),
        };
        if output.is_wholly_ours()
            && let Some(fault) = previous_owner::other_controller(output)
        {
            effects.notes.degraded.push(fault);
        }
        secrets.push(Secret { output, rendered, update, detachment });
    }
    if input.mode != Mode::Frozen {
        drop_unused_hashes(state, &secrets);
        record_claims(state, &secrets);
    }
    Ok(effects.with(secrets))
}

pub fn writes(secrets: &[Secret]) -> Vec<Write> {
    let mut writes = Vec::new();
    for secret in secrets {
        if let Update::Write(write) = &secret.update {
            writes.push(Write::clone(write));
        }
    }
    writes
}

pub fn detachments(secrets: &[Secret]) -> Vec<Write> {
    secrets.iter().filter_map(|secret| secret.detachment.as_deref().cloned()).collect()
}

/// Only when every key was made afresh do we know which hashes are in use.
fn drop_unused_hashes(state: &mut State, secrets: &[Secret]) {
    let fresh: Vec<_> =
        secrets.iter().filter_map(|secret| secret.rendered.as_ref().ok()).filter(|data| data.is_fresh()).collect();
    if fresh.len() == secrets.len() && state.lost.is_empty() {
        state.hashes.retain(|id, _| fresh.iter().any(|rendered| rendered.hashes.contains(id)));
    }
}

/// Records each Secret as ours before its first write, so that it stays ours when somebody wipes its mark.
fn record_claims(state: &mut State, secrets: &[Secret]) {
    let earlier = std::mem::take(&mut state.claims);
    for Secret { output, rendered, .. } in secrets {
        let name = &*output.object.name;
        let claim = if rendered.is_ok() { Some(next_claim(output)) } else { earlier.get(name).copied() };
        if let Some(claim) = claim {
            state.claims.insert(name.into(), claim);
        }
    }
}

/// How a Secret is ours once it has been written.
fn next_claim(output: &Output) -> Claim {
    let whole = !output.spec.merges();
    let is_taken_over = output.live.is_some() && !output.is_wholly_ours();
    let was_adopted = output.claim.is_some_and(|claim| claim.adopted);
    Claim { whole, adopted: whole && (is_taken_over || was_adopted) }
}

/// The write that detaches an adopted Secret, if one is due. It records the attempt in a mark of its own. If none is
/// due, `mark` gets the time of the next.
fn plan_removal(input: &Input, effects: &mut Effects, output: &Output, mark: &mut Mark) -> Option<Write> {
    if !mark.adopted {
        return None;
    }
    let mut meta = MetaPatch::default();
    let detaching = detach::run(input, effects, output, &mut meta);
    if meta.is_empty() {
        mark.detaching = detaching;
        return None;
    }
    meta.annotations.insert(Mark::annotation(&mark.owner), Some(Mark { detaching, ..mark.clone() }.to_string()));
    let version = output.live.map(|live| live.meta.version.clone());
    Some(Write { object: output.object.clone(), version, change: Change::Meta(meta) })
}

fn update(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    output: &Output,
    rendered: &Rendered,
    mark: &Mark,
) -> Update {
    let data = data_patch(output, &rendered.data);
    let mut meta = meta_patch(input, output);
    let bears_trust = output.uses.iter().any(|used| input.spec.root_of(used.source).is_some());
    let is_marked = output.mark.as_ref().is_some_and(|old| old.says_the_same_as(mark))
        && (!bears_trust || input.is_fenced(output.mark.as_ref()));
    let is_published = data.is_empty() && meta.is_empty() && is_marked;

    for annotation in applied::outdated_copies(output, &rendered.data, &data) {
        meta.annotations.insert(annotation, None);
    }
    if is_published && meta.is_empty() {
        return Update::Unneeded;
    }

    if let Some(fault) = input.observed.refused.get(&output.object) {
        return Update::Blocked(fault.clone());
    }
    if !data.is_empty() {
        if output.live.is_some_and(|live| live.immutable) {
            let message = "it is immutable; delete it, and it is made again";
            return Update::Blocked(Fault::stalled(Reason::SecretRefused, message));
        }
        if let Err(fault) = trust_gate::check(input, state, output, &rendered.data) {
            return Update::Blocked(fault);
        }
    }
    let mut mark = mark.clone();
    if let Some(change) = change_to_tell(input, output, &data) {
        effects.events.push(change.event(&output.object.name).after_write_of(&output.object));
        mark.last_change = Some(change);
    }
    meta.annotations.insert(Mark::annotation(&mark.owner), Some(mark.to_string()));
    if let Some(warning) = previous_owner::replaced_values(input, output, &data) {
        effects.events.push(warning);
    }
    let change = if is_published {
        Change::Meta(meta)
    } else {
        Change::Secret { type_: secret_type::of(input.observed, output, &rendered.data).into(), data, meta }
    };
    let version = output.live.map(|live| live.meta.version.clone());
    Update::Write(Box::new(Write { object: output.object.clone(), version, change }))
}

/// A first publication and a repair are no news. A ClusterSecretSource tells of a change once, and not for each copy.
fn change_to_tell(input: &Input, output: &Output, patch: &BTreeMap<String, Option<Hidden>>) -> Option<LastChange> {
    let is_repair = input.observed.changed_by_others.contains(&output.object);
    if output.mark.is_none() || is_repair || input.spec.is_cluster_wide() {
        return None;
    }
    LastChange::new(patch.keys().map(String::as_str), input.now)
}

fn data_patch(output: &Output, wanted: &Fields) -> BTreeMap<String, Option<Hidden>> {
    let mut ours = Vec::new();
    if let Some(mark) = &output.mark {
        ours.extend(&mark.keys);
        // Keys that were released from somebody else's Secret may be theirs by now.
        if mark.whole {
            ours.extend(&mark.released);
        }
    }
    ours.retain(|key| output.rivals.iter().all(|rival| !rival.keys.contains(*key)));
    patch(output.live.map(|live| &live.data), wanted, ours)
}

fn meta_patch(input: &Input, output: &Output) -> MetaPatch {
    let (meta, claim) = (output.live.map(|live| &live.meta), next_claim(output));
    let mut annotations = if claim.adopted { keep_annotations(meta) } else { BTreeMap::new() };
    annotations.extend(output.spec.annotations.clone());
    let collect = if claim.whole { Collect::by_policy(input.spec) } else { Collect::Never };
    let mark = output.mark.as_ref();
    let copied_marks: Vec<_> = output.superseded.iter().map(|copied| Mark::annotation(&copied.owner)).collect();
    MetaPatch {
        labels: patch(meta.map(|meta| &meta.labels), &output.spec.labels, mark.iter().flat_map(|mark| &mark.labels)),
        annotations: patch(
            meta.map(|meta| &meta.annotations),
            &annotations,
            mark.iter().flat_map(|mark| &mark.annotations).chain(&copied_marks),
        ),
        owners: changed_owners(input.observed, &output.object, meta.map_or(&[], |meta| &meta.owners), collect),
    }
}

/// What must change for `live` to hold `wanted`, and no longer hold any other key that is `ours`.
fn patch<'k, V: Clone + PartialEq>(
    live: Option<&BTreeMap<String, V>>,
    wanted: &BTreeMap<String, V>,
    ours: impl IntoIterator<Item = &'k String>,
) -> BTreeMap<String, Option<V>> {
    let live_value = |key: &str| live?.get(key);
    let mut patch = BTreeMap::new();
    for key in ours {
        if !wanted.contains_key(key) && live_value(key).is_some() {
            patch.insert(key.clone(), None);
        }
    }
    for (key, value) in wanted {
        if live_value(key) != Some(value) {
            patch.insert(key.clone(), Some(value.clone()));
        }
    }
    patch
}

fn next_mark(input: &Input, output: &Output, rendered: &Rendered) -> Mark {
    let Claim { whole, adopted } = next_claim(output);
    let recipe = match (&rendered.completeness, &output.mark) {
        (Completeness::BundlesOnly(_), Some(old)) => &old.recipe,
        _ => &output.recipe,
    };
    let mut rolled_out_with = None;
    if let (OwnerKind::Copy, Some(state), [_, ..]) =
        (input.observed.owner.kind, input.stored, input.spec.restart.as_slice())
    {
        rolled_out_with = Some(rollout_record::next(&state.key, output, &rendered.data));
    }
    Mark {
        rolled_out_with,
        keys: rendered.data.keys().cloned().collect(),
        labels: output.spec.labels.keys().cloned().collect(),
        annotations: output.spec.annotations.keys().cloned().collect(),
        recipe: recipe.clone(),
        whole,
        adopted,
        detaching: output.mark.as_ref().and_then(|old| old.detaching),
        last_change: output.mark.as_ref().and_then(|old| old.last_change.clone()),
        ..input.new_mark()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, fields};

    /// The keys that the write sets or removes, or the reason why there is none.
    fn outcome(fixture: &Fixture, db: Result<Fields, Fault>) -> String {
        let values = [("db".into(), db.map(|fields| std::sync::Arc::new(fields.into())))].into();
        fixture.step(|input, state| {
            match &run(input, state, &values, &Problems::default(), Allowance::UNLIMITED).unwrap().value[0].update {
                Update::Unneeded => "nothing".into(),
                Update::Blocked(fault) => fault.reason.to_string(),
                Update::Write(write) => {
                    let Change::Secret { data, .. } = &write.change else { panic!("{write:?}") };
                    data.iter()
                        .map(|(key, value)| format!("{}{key}", if value.is_some() { '+' } else { '-' }))
                        .collect()
                }
            }
        })
    }

    #[test]
    fn a_write_changes_only_our_keys_and_a_failing_source_leaves_them_as_they_are() {
        let spec = json!({"sources": {"db": {"vault": {"path": "kv/db"}}}});
        let recipe = Fixture::new(spec.clone()).step(|input, _| input.outputs[0].recipe.clone());
        let down = || Err(Fault::retry(Reason::VaultUnavailable, "down"));
        let cases = [
            (&*recipe, Ok(fields(&[("a", "1"), ("b", "2")])), "nothing"),
            (&*recipe, Ok(fields(&[("a", "9"), ("b", "2")])), "+a"),
            (&*recipe, Ok(fields(&[("a", "1"), ("c", "3")])), "-b+c"),
            (&*recipe, Ok(fields(&[("a b", "1")])), "InvalidKey"),
            (&*recipe, Ok(fields(&[("tls.crt", "x"), ("tls.key", "y")])), "InvalidPair"),
            (&*recipe, down(), "nothing"),
            ("earlier", down(), "VaultUnavailable"),
        ];
        for (recipe, db, expected) in cases {
            let mut fixture = Fixture::new(spec.clone());
            let mark = format!("keys=a,b recipe={recipe} whole=true");
            fixture.secret("web", &[("a", "1"), ("b", "2"), ("theirs", "x")], Some(&mark));
            assert_eq!(outcome(&fixture, db), expected);
        }
    }
}
