//! `template`: text made from the fields of any number of sources.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{Access, Encoding, Gap, KeyContext, Lookup, Read, decoded};
use crate::{
    api::{Decode, Fetched, Role, Source, limits},
    material::{self, Hidden, find_bcrypt},
    model::{
        Class, Fault, Listed, Observed, OverBudget, Reason, Size, Values, digests,
        tasks::{AnyTask, Bcrypt},
    },
    sync::lock,
    template,
};

/// Each round of rendering finds the bcrypt inputs that have no hash yet. There is more than one such round only
/// where one hash feeds another.
const ROUNDS: usize = 4;

pub struct Template<'a> {
    pub text: &'a str,
    /// What is done to the result before it is published.
    pub decode: Option<Decode>,
}

/// The sources of one template, by name.
type Context<'a> = BTreeMap<&'a str, template::Source<'a>>;

/// One call of the `bcrypt` filter.
struct HashInput {
    id: String,
    input: Hidden,
}

struct Round {
    output: Result<Hidden, material::Error>,
    hashed: Vec<HashInput>,
}

impl<'a> Encoding<'a> for Template<'a> {
    fn reads(&self, observed: &'a Observed) -> Vec<Read<'a>> {
        let Some(template) = observed.templates.get(self.text) else { return Vec::new() };
        let names = template.variables().iter();
        names.map(|source| Read { source, access: Access::Template { template, source } }).collect()
    }

    fn value(&self, key: &mut KeyContext) -> Result<Hidden, Gap> {
        let sources = key.sources;
        let unchecked =
            || Gap::Broken(Fault::stalled(Reason::Internal, "its template has not been checked; report this as a bug"));
        let template = sources.observed.templates.get(self.text).ok_or_else(unchecked)?;

        let mut context = BTreeMap::new();
        for name in template.variables() {
            match values_of(template, sources, name) {
                Ok(values) => context.insert(name.as_str(), typed(values)),
                // The published text cannot stand in for one source when it also holds another, which may have changed.
                Err(Gap::SourceFails(fault)) if template.variables().len() > 1 => return Err(Gap::Broken(fault)),
                Err(gap) => return Err(gap),
            };
        }

        for _ in 0..ROUNDS {
            let Round { output, mut hashed } = render(template, &context, key)?;
            key.hashes_in_use.extend(hashed.iter().map(|hash| hash.id.clone()));
            hashed.retain(|hash| !key.state.hashes.contains_key(&hash.id));
            if hashed.is_empty() {
                if !output.as_ref().is_ok_and(|output| self.is_published(output, key)) {
                    check_types_are_known(template, context, key, &output)?;
                }
                let class = failure_class(template, sources.observed);
                return output.map_err(|error| Gap::Broken(Fault::new(class, Reason::TemplateFailed, error.0)));
            }
            make_hashes(hashed, key).map_err(Gap::Broken)?;
        }
        Err(Gap::Broken(Fault::stalled(Reason::TemplateFailed, "bcrypt is nested too deeply")))
    }
}

impl Template<'_> {
    fn is_published(&self, output: &Hidden, key: &KeyContext) -> bool {
        decoded(output.clone(), self.decode).is_ok_and(|value| Some(&value) == key.published)
    }
}

/// The values of a source, if they include every known field that the template asks for.
fn values_of<'s>(template: &template::Template, sources: &'s Lookup, name: &str) -> Result<&'s Values, Gap> {
    let values = sources.values(name)?;
    let known = sources.observed.spec.sources.get(name).and_then(Source::fields).unwrap_or_default();
    for field in known.iter().filter(|field| template.asks_for(name, field)) {
        sources.field(name, field)?;
    }
    Ok(values)
}

fn typed(values: &Values) -> template::Source<'_> {
    template::Source { fields: &values.fields, json: values.json_fields().collect(), nulls: &values.nulls }
}

/// Version 0.1 stored a provider's values without their types, so there `false` may have been a boolean or a string.
/// `output` took such fields for strings. It may be published only if the types do not matter.
///
/// This holds for fetched values, whose next reading brings the types. A lease may never be read again, so it stays
/// text, as it was in version 0.1.
fn check_types_are_known<'s>(
    template: &template::Template,
    mut context: Context<'s>,
    key: &KeyContext<'s>,
    output: &Result<Hidden, material::Error>,
) -> Result<(), Gap> {
    let mut untyped_sources = Vec::new();
    for (name, source) in &mut context {
        let role = key.sources.observed.spec.sources.get(*name).map(Source::role);
        if !matches!(role, Some(Role::Fetched(Fetched::Remote(_)))) {
            continue;
        }
        let untyped: Vec<_> = key.sources.values(name)?.untyped_fields().collect();
        if !untyped.is_empty() {
            source.json.extend(untyped);
            untyped_sources.push(*name);
        }
    }
    if untyped_sources.is_empty() || render(template, &context, key)?.output == *output {
        return Ok(());
    }
    let message = format!(
        "the result depends on JSON's types, and an earlier version stored the values of {} without them; \
         wait until they have been read again",
        Listed(&untyped_sources)
    );
    Err(Gap::Broken(Fault::waiting(Reason::TemplateFailed, message)))
}

/// A name that is missing in a fetched or leased source may still appear. Otherwise only an edit can help.
fn failure_class(template: &template::Template, observed: &Observed) -> Class {
    let has_known_fields = |name| observed.spec.sources.get(name).and_then(Source::fields).is_some();
    if template.variables().iter().all(has_known_fields) { Class::Stalled } else { Class::Waiting }
}

/// Renders with the hashes that are stored, and with empty text in place of the others.
fn render(template: &template::Template, context: &Context, key: &KeyContext) -> Result<Round, Gap> {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let bcrypt = {
        let (calls, stored, state_key) = (calls.clone(), key.state.hashes.clone(), key.state.key.clone());
        let (secret_name, key) = (key.secret_name.to_owned(), key.key.to_owned());
        move |input: &Hidden| {
            let id = digests::bcrypt_id(&state_key, &secret_name, &key, input);
            let hash = stored.get(&id).cloned().unwrap_or_default();
            lock(&calls).push(HashInput { id, input: input.clone() });
            hash
        }
    };
    let output = match key.sources.observed.allowance.size {
        Size::Small => template.render_if_light(context, bcrypt).ok_or_else(|| Gap::Broken(OverBudget.into()))?,
        Size::Large => template.render(context, bcrypt),
    };
    let hashed = std::mem::take(&mut *lock(&calls));
    Ok(Round { output, hashed })
}

/// Asks for all the hashes at once, stores those that are ready, and gives the first fault.
fn make_hashes(inputs: Vec<HashInput>, key: &mut KeyContext) -> Result<(), Fault> {
    let observed = key.sources.observed;
    if let Some(fault) = observed.state_refusal() {
        return Err(fault);
    }
    // A published hash that fits is kept, so that adopting a Secret does not change it.
    let candidates = key.published.map(|text| find_bcrypt(text.expose())).unwrap_or_default();
    let mut outcome = Ok(());
    for HashInput { id, input } in inputs {
        let asked = key.effects.tasks.iter().filter(|task| matches!(task, AnyTask::Bcrypt(_))).count();
        if asked >= limits::BCRYPT_HASHES {
            let message = format!(
                "the templates need more than {} new bcrypt hashes; split the SecretSource",
                limits::BCRYPT_HASHES
            );
            return outcome.and(Err(Fault::stalled(Reason::TemplateFailed, message)));
        }
        match key.effects.ask(observed, Bcrypt { input, candidates: candidates.clone() }) {
            Ok(hash) => {
                key.state.hashes.insert(id, hash.clone());
            }
            Err(fault) => outcome = outcome.and(Err(fault)),
        }
    }
    outcome
}
