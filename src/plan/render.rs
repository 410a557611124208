//! The data of each Secret: all of it, or a fault.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
};

use jiff::Timestamp;

use super::{
    layout::{How, Output},
    planner::Planner,
    sources::Sources,
};
use crate::{
    api::{Adopt, CA_CRT, KeySpec, Source, TLS_CRT, TLS_KEY, is_secret_key, limits},
    material::{Certificate, Fields, Hidden, PrivateKey, decode_base64, find_bcrypt},
    model::{Fault, Listed, Reason, Values, state::Authority, tasks::*},
};

/// One Secret of the spec, and what it should hold.
pub(super) struct Secret<'o> {
    pub output: &'o Output<'o>,
    pub rendered: Result<Rendered, Fault>,
}

#[derive(Default)]
pub(super) struct Rendered {
    pub data: Fields,
    /// Some keys are the published ones, in place of a failing source's.
    pub carries: bool,
    /// Why these are still the keys of an earlier spec.
    pub incomplete: Option<Fault>,
    /// The source and end of a fetched certificate.
    pub expires: Option<(String, Timestamp)>,
    /// The entries of `State::hashes` in use.
    hashes: BTreeSet<String>,
}

impl Secret<'_> {
    /// Why it cannot have all its keys.
    pub fn gap(&self) -> Option<&Fault> {
        self.rendered.as_ref().map_or_else(Some, |rendered| rendered.incomplete.as_ref())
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

/// Why a key has no new value.
enum Gap {
    /// Its source fails, so the published value may stand in.
    Source(Fault),
    Broken(Fault),
}

impl<'a> Planner<'a> {
    pub(super) fn render_all<'o>(&mut self, outputs: &'o [Output<'o>], sources: &Sources) -> Vec<Secret<'o>> {
        let secrets: Vec<_> =
            outputs.iter().map(|output| Secret { output, rendered: self.render(output, sources) }).collect();
        let whole: Option<Vec<_>> =
            secrets.iter().map(|secret| secret.rendered.as_ref().ok().filter(|r| !r.carries)).collect();
        if let Some(whole) = whole.filter(|_| !self.frozen && self.state.lost.is_empty()) {
            self.state.hashes.retain(|id, _| whole.iter().any(|rendered| rendered.hashes.contains(id)));
        }
        secrets
    }

    pub(super) fn render(&mut self, output: &Output, sources: &Sources) -> Result<Rendered, Fault> {
        if let Some(fault) = &output.barred {
            return Err(fault.clone());
        }
        let mut rendered = Rendered::default();
        let mut origins = BTreeMap::new();
        let mut failing = None;
        for name in &output.spec.include {
            match self.included(name, sources) {
                Ok(fields) => {
                    for (key, value) in fields {
                        let other = origins.insert(key.clone(), name.as_str()).map(|other| format!("source {other}"));
                        if let Some(other) =
                            other.or_else(|| output.spec.data.contains_key(&key).then(|| "data".into()))
                        {
                            let message = format!(
                                "key {key} comes from both source {name} and {other}; name the keys under data"
                            );
                            return Err(Fault::stalled(Reason::DuplicateKey, message));
                        }
                        rendered.data.insert(key, value);
                    }
                }
                Err(Gap::Source(fault)) => failing = failing.or(Some(fault)),
                Err(Gap::Broken(fault)) => return Err(fault),
            }
        }
        for (key, recipe) in &output.spec.data {
            match self.value(output, key, recipe, sources, &mut rendered.hashes) {
                Ok(value) => _ = rendered.data.insert(key.clone(), value),
                Err(Gap::Source(fault)) => failing = failing.or(Some(fault)),
                Err(Gap::Broken(fault)) => return Err(fault.at(format_args!("key {key}"))),
            }
            check_size(&rendered.data)?;
        }
        if let Some(fault) = failing
            && carry(output, &mut rendered).is_none()
        {
            return self.bundles_only(output, sources, &fault).ok_or(fault);
        }
        check_size(&rendered.data)?;
        output.key_conflict(rendered.data.keys()).map_or(Ok(()), Err)?;
        self.check_agreement(output, &rendered.data)?;
        rendered.expires = self.check_pair(output, &rendered.data, &origins)?;
        Ok(rendered)
    }

    /// What is published, with its trust bundles brought up to date. A key that the spec has just gained may
    /// need a new root, and that root is not used before this very Secret trusts it.
    fn bundles_only(&self, output: &Output, sources: &Sources, fault: &Fault) -> Option<Rendered> {
        let root = |source| self.state.authorities.get(self.spec.root_of(source)?);
        let is_trusting = output.uses.iter().any(|used| root(used.source).is_some_and(Authority::is_trusting));
        let (mark, live) = output.mark.as_ref().zip(output.live).filter(|_| fault.is_pending() && is_trusting)?;
        let mut data: Fields =
            mark.keys.iter().map(|key| Some((key.clone(), live.data.get(key)?.clone()))).collect::<Option<_>>()?;
        for used in output.uses.iter().filter(|used| used.how == How::Copy(CA_CRT)) {
            let bundle = lookup(used.source, sources).ok().and_then(|values| values.fields.get(CA_CRT));
            if let Some((published, bundle)) = used.key.as_ref().and_then(|key| data.get_mut(key)).zip(bundle) {
                *published = bundle.clone();
            }
        }
        Some(Rendered { data, carries: true, incomplete: Some(fault.clone()), ..Rendered::default() })
    }

    fn included(&self, name: &str, sources: &Sources) -> Result<Fields, Gap> {
        let values = lookup(name, sources)?;
        if let Some(fields) = self.spec.sources.get(name).and_then(|source| source.included(name)) {
            return fields
                .into_iter()
                .map(|crate::api::IncludedKey { key, field }| Ok((key, self.field(name, values, field)?)))
                .collect();
        }
        let unfit: Vec<_> =
            values.fields.keys().filter(|key| !is_secret_key(key)).map(|key| format!("{key:.80?}")).collect();
        if !unfit.is_empty() {
            let message = format!(
                "source {name} has keys that a Secret cannot have: {}; name the keys under data",
                Listed(&unfit)
            );
            return Err(Gap::Broken(Fault::stalled(Reason::InvalidKey, message)));
        }
        Ok(values.fields.clone())
    }

    fn field(&self, name: &str, values: &Values, field: &str) -> Result<Hidden, Gap> {
        values.fields.get(field).cloned().ok_or_else(|| match self.spec.sources.get(name) {
            // An adopted certificate without its key is about to be replaced.
            Some(source) if source.is_made_here() => {
                Gap::Source(self.why_absent(name).at(format_args!("source {name}")))
            }
            _ if values.nulls.iter().any(|null| null == field) => {
                Gap::Broken(Fault::waiting(Reason::KeyMissing, format!("key {field} of source {name} is null")))
            }
            _ => Gap::Broken(Fault::waiting(Reason::KeyMissing, format!("source {name} has no key {field}"))),
        })
    }

    fn value(
        &mut self,
        output: &Output,
        key: &str,
        recipe: &KeySpec,
        sources: &Sources,
        hashes: &mut BTreeSet<String>,
    ) -> Result<Hidden, Gap> {
        let value = match (&recipe.from, &recipe.template) {
            (Some(name), _) => {
                let values = lookup(name, sources)?;
                let default = || self.spec.sources.get(name).and_then(Source::default_field);
                let sole = || values.fields.keys().next().filter(|_| values.fields.len() == 1).map(String::as_str);
                let Some(field) = recipe.field.as_deref().or_else(default).or_else(sole) else {
                    let message = format!("source {name} has {} keys; say which with field", values.fields.len());
                    return Err(Gap::Broken(Fault::stalled(Reason::KeyMissing, message)));
                };
                self.field(name, values, field)?
            }
            (None, Some(text)) => self.expand(output, key, text, sources, hashes)?,
            (None, None) => Hidden::new(recipe.value.as_deref().unwrap_or_default()),
        };
        match recipe.decode {
            Some(_) => decode_base64(value.expose()).map_err(|error| Gap::Broken(error.into())),
            None => Ok(value),
        }
    }

    fn expand(
        &mut self,
        output: &Output,
        key: &str,
        text: &str,
        sources: &Sources,
        hashes: &mut BTreeSet<String>,
    ) -> Result<Hidden, Gap> {
        let mut context = BTreeMap::new();
        let mut fetched = false;
        let uses: Vec<_> = output.uses.iter().filter(|used| used.key.as_deref() == Some(key)).collect();
        // The published text cannot stand in for one source when it also holds another, which may have changed.
        let alone = |gap| match gap {
            Gap::Source(fault) if uses.len() > 1 => Gap::Broken(fault),
            gap => gap,
        };
        for used in &uses {
            let values = lookup(used.source, sources).map_err(alone)?;
            match self.spec.sources.get(used.source).and_then(Source::fields) {
                Some(fields) => {
                    let mut needed = fields.iter().filter(|field| used.may_read(field));
                    needed.try_for_each(|field| self.field(used.source, values, field).map(drop)).map_err(alone)?;
                }
                None => fetched = true,
            }
            context.insert(used.source, &values.fields);
        }
        // A name that is missing in a fetched source may still appear.
        let broken = |error: crate::material::Error| {
            Gap::Broken(if fetched {
                Fault::waiting(Reason::TemplateFailed, error.0)
            } else {
                Fault::stalled(Reason::TemplateFailed, error.0)
            })
        };
        // A salted hash is made once and stored. Each round finds the inputs that have none yet;
        // there is more than one round only where a hash feeds another.
        const ROUNDS: usize = 4;
        for _ in 0..ROUNDS {
            let inputs = Arc::new(Mutex::new(Vec::new()));
            let (known, found) = (self.state.hashes.clone(), inputs.clone());
            let (secret, place) = (self.state.key.clone(), (output.object.name.clone(), key.to_owned()));
            let result = self.seen.templates[text].render(&context, move |input| {
                let id = crate::model::digests::bcrypt_id(&secret, &place.0, &place.1, input);
                let hash = known.get(&id).cloned().unwrap_or_default();
                found.lock().unwrap_or_else(PoisonError::into_inner).push((id, input.clone()));
                hash
            });
            let mut inputs = std::mem::take(&mut *inputs.lock().unwrap_or_else(PoisonError::into_inner));
            hashes.extend(inputs.iter().map(|(id, _)| id.clone()));
            inputs.retain(|(id, _)| !self.state.hashes.contains_key(id));
            if inputs.is_empty() {
                return result.map_err(broken);
            }
            let published = output.live.and_then(|live| live.data.get(key));
            let candidates = published.map(|text| find_bcrypt(text.expose())).unwrap_or_default();
            let made: Vec<_> = inputs.into_iter().map(|(id, input)| self.hash(id, input, candidates.clone())).collect();
            made.into_iter().collect::<Result<(), _>>().map_err(Gap::Broken)?;
        }
        Err(Gap::Broken(Fault::stalled(Reason::TemplateFailed, "bcrypt is nested too deeply")))
    }

    fn hash(&mut self, id: String, input: Hidden, candidates: Vec<Hidden>) -> Result<(), Fault> {
        self.state_refusal().map_or(Ok(()), Err)?;
        let asked = self.plan.tasks.iter().filter(|errand| matches!(errand, AnyTask::Bcrypt(_))).count();
        if asked >= limits::BCRYPT_HASHES {
            let message = format!("the templates need more than {} new bcrypt hashes", limits::BCRYPT_HASHES);
            return Err(Fault::stalled(Reason::TemplateFailed, message));
        }
        let hash = self.ask(Bcrypt { input, candidates })?;
        self.state.hashes.insert(id, hash.clone());
        Ok(())
    }

    /// Adopting a Secret must not change a generated value in it, as it would if the source had another already.
    fn check_agreement(&self, output: &Output, data: &Fields) -> Result<(), Fault> {
        let adopting = output.held.is_none() && self.spec.adopt.unwrap_or_default() != Adopt::Never;
        let generated = |name| self.spec.sources.get(name).is_some_and(Source::is_made_here);
        let copies = output
            .uses
            .iter()
            .filter(|used| adopting && matches!(used.how, How::Copy(_)) && used.may_serve() && generated(used.source));
        for (used, key) in copies.filter_map(|used| Some((used, used.key.as_ref()?))) {
            if self.published(output, used).is_some_and(|published| Some(published) != data.get(key)) {
                let message = format!(
                    "key {key} disagrees with the value that source {} has already; remove that key",
                    used.source
                );
                return Err(Fault::stalled(Reason::AdoptionFailed, message));
            }
        }
        Ok(())
    }

    /// Checks a `tls.crt` and `tls.key` that we did not make as a pair.
    fn check_pair(
        &self,
        output: &Output,
        data: &Fields,
        origins: &BTreeMap<String, &str>,
    ) -> Result<Option<(String, Timestamp)>, Fault> {
        let (Some(chain), Some(key)) = (data.get(TLS_CRT), data.get(TLS_KEY)) else { return Ok(None) };
        let place = |key: &str| output.uses.iter().find(|used| used.key.as_deref() == Some(key));
        let generated = |name| self.spec.sources.get(name).is_some_and(Source::is_made_here);
        if let (Some(a), Some(b)) = (place(TLS_CRT), place(TLS_KEY))
            && (a.source, a.how, b.how) == (b.source, How::Copy(TLS_CRT), How::Copy(TLS_KEY))
            && generated(a.source)
        {
            return Ok(None);
        }
        let invalid = |key: &str, why: &str| Fault::stalled(Reason::InvalidPair, format!("key {key}: {why}"));
        let chain = Certificate::parse_all(chain.expose()).map_err(|error| invalid(TLS_CRT, &error.0))?;
        let key = PrivateKey::parse(key.expose()).map_err(|error| invalid(TLS_KEY, &error.0))?;
        let leaf = chain.first().filter(|leaf| leaf.matches(&key));
        let leaf = leaf.ok_or_else(|| invalid(TLS_KEY, "it does not match the first certificate in tls.crt"))?;
        let unnamed = || output.uses.iter().find(|used| used.key.is_none()).map(|used| used.source);
        let source = place(TLS_CRT).map(|used| used.source).or(origins.get(TLS_CRT).copied()).or_else(unnamed);
        Ok(source.filter(|source| !generated(source)).map(|source| (source.into(), leaf.not_after())))
    }
}

fn lookup<'s>(name: &str, sources: &'s Sources) -> Result<&'s Values, Gap> {
    match sources.get(name) {
        Some(Ok(values)) => Ok(values),
        Some(Err(fault)) => Err(Gap::Source(fault.clone().at(format_args!("source {name}")))),
        None => Err(Gap::Broken(Fault::stalled(Reason::InvalidSpec, format!("{name} is not a source")))),
    }
}

/// Fills the gaps with what is published, if that came from the same recipe and is all there.
fn carry(output: &Output, rendered: &mut Rendered) -> Option<()> {
    let mark = output.mark.as_ref().filter(|mark| mark.recipe == output.recipe)?;
    for key in mark.keys.iter().chain(&mark.released) {
        if !rendered.data.contains_key(key) {
            rendered.data.insert(key.clone(), output.live?.data.get(key)?.clone());
        }
    }
    rendered.carries = true;
    Some(())
}

fn check_size(data: &Fields) -> Result<(), Fault> {
    let size: usize = data.values().map(|value| value.expose().len()).sum();
    if size > limits::SECRET_BYTES {
        let message = format!("its data would be {size} bytes, and the limit is {}; split it", limits::SECRET_BYTES);
        return Err(Fault::stalled(Reason::TooLarge, message));
    }
    Ok(())
}
