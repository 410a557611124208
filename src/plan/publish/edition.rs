//! What the home of a ClusterSecretSource does in place of writing Secrets: it makes an edition for its copies.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Secret, bundles, secrets, trust_gate};
use crate::{
    model::{
        Allowance, Copies, Edition, Fault, LastChange, NamespaceReport, OverBudget, SecretHistory, SourceValues,
        Stored, digests::secret_data, state::State,
    },
    plan::{
        effects::{Effects, WithEffects},
        input::Input,
    },
};

/// An edition, and how far the copies have caught up with it.
pub struct Edited<'a> {
    /// `None` before there is a state, and while nothing can be published but answers are on their way.
    pub edition: Option<Arc<Edition>>,
    /// `None` unless they are about this edition.
    pub reports: Option<&'a [NamespaceReport]>,
    /// See [`Copies::leftovers`].
    pub leftovers: &'a BTreeMap<Arc<str>, Fault>,
    /// Why a Secret could not be made anew in any namespace, by its name.
    pub unmade: BTreeMap<String, Fault>,
}

impl Edited<'_> {
    /// Whether every selected namespace has been reconciled with the edition.
    pub fn is_reported(&self) -> bool {
        self.reports.is_some_and(|reports| reports.iter().all(|each| each.report.is_some()))
    }

    /// Whether no copy can still be using a replaced lease.
    pub fn have_let_go(&self, input: &Input) -> bool {
        let has_let_go = |each: &NamespaceReport| each.report.as_ref().is_some_and(|report| report.has_let_go);
        self.reports
            .is_some_and(|reports| reports.iter().all(|each| has_let_go(each) || input.spec.skips(&each.namespace)))
    }
}

/// Each Secret is rendered once here, as for a new namespace. That stores its bcrypt hashes, which the copies share.
pub fn run<'i>(
    input: &'i Input,
    copies: &'i Copies,
    state: &mut State,
    values: &SourceValues,
    earlier: &Effects,
    allowance: Allowance,
) -> Result<WithEffects<Edited<'i>>, OverBudget> {
    let mut effects = Effects::default();
    let values = with_earlier_answers(input, copies, values);
    let blank = input.without_published_secrets();
    let rendered = effects.unpack(secrets::run(&blank, state, &values, &earlier.problems, allowance)?);
    // The state must not grow with the copies, so it claims none.
    state.claims.clear();

    let mut unmade = BTreeMap::new();
    for secret in &rendered {
        if let Err(fault) = &secret.rendered {
            unmade.insert(secret.output.object.name.to_string(), fault.clone());
        }
    }
    let distrusted = trust_gate::distrusted(input, state);
    let text = |target| bundles::text_for(input, state, &values, target);
    let bundles: Vec<_> =
        input.spec.ca_bundles.iter().map(|target| target.is_copied().then(|| text(target))?).collect();

    let has_something = unmade.len() < rendered.len() || bundles.iter().any(Option::is_some);
    let is_worth_a_round = has_something || earlier.answers(input.observed).are_complete();
    let observed = input.observed;
    let edition = match &observed.state {
        Stored::Found { state, .. } if is_worth_a_round => Some(Arc::new(Edition {
            uid: observed.uid.clone(),
            generation: observed.generation,
            spec: observed.spec.clone(),
            templates: observed.templates.clone(),
            state: state.clone(),
            values,
            bundles,
            distrusted,
            histories: histories(input, copies, state, &rendered),
        })),
        Stored::Found { .. } | Stored::Missing | Stored::Unusable(_) => None,
    };
    let is_same = matches!((&edition, &copies.edition), (Some(new), Some(old)) if new.has_same_content(old));
    let reports = copies.reports.as_deref().ok().filter(|_| is_same);
    Ok(effects.with(Edited { edition, reports, leftovers: &copies.leftovers, unmade }))
}

/// A Secret that cannot be made keeps its history, as its copies keep their data.
fn histories(input: &Input, copies: &Copies, state: &State, secrets: &[Secret]) -> BTreeMap<String, SecretHistory> {
    let last = copies.edition.as_ref().filter(|last| last.state.key == state.key);
    let mut histories = BTreeMap::new();
    for secret in secrets {
        let name = secret.output.object.name.to_string();
        let before = last.and_then(|last| last.histories.get(&name));
        let Ok(rendered) = &secret.rendered else {
            histories.extend(before.map(|before| (name, before.clone())));
            continue;
        };
        let mut digests = BTreeMap::new();
        for (key, value) in &rendered.data {
            digests.insert(key.clone(), secret_data(&state.key, std::iter::once((key, value))));
        }
        let last_change = before.and_then(|before| {
            let keys: BTreeSet<_> = digests.keys().chain(before.digests.keys()).map(String::as_str).collect();
            let changed = keys.into_iter().filter(|key| digests.get(*key) != before.digests.get(*key));
            LastChange::new(changed, input.now).or_else(|| before.last_change.clone())
        });
        histories.insert(name, SecretHistory { digests, last_change });
    }
    histories
}

/// While a source is being read again, the last edition's values stand. Otherwise each `refresh` would cost two rounds
/// through all namespaces.
fn with_earlier_answers(input: &Input, copies: &Copies, values: &SourceValues) -> SourceValues {
    let observed = input.observed;
    let mut values = values.clone();
    let Some(last) = &copies.edition else { return values };
    if last.uid != observed.uid || last.generation != observed.generation {
        return values;
    }
    for (name, value) in &mut values {
        if value.as_ref().is_err_and(Fault::is_pending)
            && input.spec.root_of(name).is_none()
            && let Some(earlier) = last.values.get(name)
        {
            *value = earlier.clone();
        }
    }
    values
}
