//! Taking over published values: by `adopt`, and when the state is lost or behind.

use std::collections::BTreeSet;

use super::{
    layout::{How, Output, Use},
    planner::Planner,
    targets::Target,
    values::complete,
};
use crate::{
    api::{Adopt, Source, VALUE},
    material::{Fields, Hidden},
    model::{Fault, HIGHEST_REVISION, Mark, Reason, state::Persistence},
};

const FORMER_IDS: usize = 16;

impl<'a> Planner<'a> {
    /// Our marks that the state does not account for. A target's mark counts only while it is held:
    /// after `deletionPolicy: Delete` it is all that is left, and a new start is what was asked for.
    pub(super) fn marks_ahead<'m>(&self, outputs: &'m [Output], targets: &'m [Target]) -> Vec<&'m Mark> {
        let on_secrets = outputs.iter().filter_map(|output| output.mark.as_ref());
        let filled = targets.iter().filter(|target| !target.slots.is_empty() && !target.is_foreign(self.seen));
        let on_targets = filled.filter_map(|target| target.mark.as_ref()).filter(|mark| !mark.keys.is_empty());
        on_secrets.chain(on_targets).filter(|mark| self.is_ahead(mark)).collect()
    }

    fn is_ahead(&self, mark: &Mark) -> bool {
        !mark.state.is_empty()
            && self.stored.is_none_or(|stored| {
                if mark.state == stored.id {
                    mark.revision > stored.revision
                } else {
                    !stored.former_ids.contains(&mark.state)
                }
            })
    }

    pub(super) fn take_over(&mut self, outputs: &[Output], targets: &[Target]) {
        self.begin_recovery(outputs, targets);
        self.bar_sources(outputs);
        // A source that now comes from elsewhere has nothing left to lose.
        let is_kept_here = |source: &Source| source.is_made_here() && source.persist_path().is_none();
        self.state.lost.retain(|name| self.spec.sources.get(name).is_none_or(is_kept_here));
        if !self.recovering && self.spec.adopt.unwrap_or_default() == Adopt::Never {
            return;
        }
        for (name, source) in &self.spec.sources {
            if matches!(source, Source::Password(_) | Source::Key(_)) && self.is_open(name) {
                let result = self.adopt_value(name, source, outputs);
                self.settle_adoption(name, result, outputs);
            }
        }
        for root in self.spec.roots() {
            self.adopt_family(root, outputs, targets);
        }
        self.bar_issuers(outputs);
    }

    fn begin_recovery(&mut self, outputs: &[Output], targets: &[Target]) {
        let ahead = self.marks_ahead(outputs, targets);
        let Some(newest) = ahead.iter().max_by_key(|mark| mark.revision) else { return };
        self.recovering = true;
        let state = &mut self.state;
        let mut ids: BTreeSet<_> = ahead.iter().map(|mark| mark.state.clone()).collect();
        if newest.revision < HIGHEST_REVISION / 4 {
            state.revision = state.revision.max(newest.revision);
            if self.stored.is_none() {
                state.id = newest.state.clone();
            }
        } else {
            // No count gets this high, and going on from it would run out of numbers.
            let id = crate::model::digests::next_state_id(&state.key, &state.id);
            ids.insert(std::mem::replace(&mut state.id, id));
        }
        let known = std::mem::take(&mut state.former_ids).into_iter().take(FORMER_IDS);
        state.former_ids = known.chain(ids).filter(|id| *id != state.id).collect();
        // What was under way may have been finished, or undone, since.
        state.asked.clear();
        state.leases.clear();
        state.replaced.clear();
        state.restarts.clear();
        state.fetched.clear();
        state.persisted.clear();
        state.slots.clear();
        let what = if self.stored.is_none() { "is missing" } else { "is older than what is published" };
        self.warn(
            Reason::StateRecovered,
            format!("{} {what}; the published values were taken over", self.seen.owner.state_secret()),
        );
    }

    pub(super) fn has_material(&self, name: &str) -> bool {
        match self.spec.sources.get(name) {
            Some(Source::Password(_)) => self.state.passwords.contains_key(name),
            Some(Source::Key(_)) => self.state.keys.contains_key(name),
            Some(source) if source.issuer().is_some() || matches!(source, Source::Certificate(_)) => {
                self.state.issued.contains_key(name)
            }
            _ => self.state.authorities.contains_key(name),
        }
    }

    /// Whether published values may become this source's.
    pub(super) fn is_open(&self, name: &str) -> bool {
        self.recovering || !(self.has_material(name) || self.barred.contains_key(name))
    }

    /// Generating for a Secret that we may not write would get in the way of adopting it later.
    fn bar_sources(&mut self, outputs: &[Output]) {
        let required = self.spec.adopt == Some(Adopt::Required);
        for name in
            self.spec.sources.keys().filter(|name| self.spec.sources.get(*name).is_some_and(Source::is_made_here))
        {
            if self.has_material(name) || self.recovering {
                continue;
            }
            let users: Vec<_> = outputs.iter().filter(|output| output.uses_of(name).next().is_some()).collect();
            let serves = |output: &&&Output| output.uses_of(name).any(Use::may_serve);
            let is_there = |output: &&Output| {
                output.uses_of(name).any(|used| used.may_serve() && self.published(output, used).is_some())
            };
            let missing = match users.iter().any(|output| serves(&output)) {
                true => users.iter().filter(serves).find(|output| output.live.is_none()),
                false => users.first().filter(|_| users.iter().all(|output| output.live.is_none())),
            };
            let fault = match (users.first(), missing) {
                (Some(first), _) if users.iter().all(|output| output.barred.is_some()) => {
                    first.barred.clone().map(|fault| fault.at(&first.object))
                }
                (_, Some(missing)) if required && !users.iter().any(is_there) => {
                    let message = format!(
                        "{} does not exist, and adopt: Required generates nothing in its place",
                        missing.object
                    );
                    Some(Fault::waiting(Reason::SecretMissing, message))
                }
                _ => None,
            };
            self.barred.extend(fault.map(|fault| (name.as_str(), fault)));
        }
        self.bar_issuers(outputs);
    }

    /// An issuer waits with its certificates, since adopting them decides which root is active.
    fn bar_issuers(&mut self, outputs: &[Output]) {
        let mut issuers: Vec<_> = self.spec.sources.keys().filter(|name| self.spec.is_issuer(name)).collect();
        issuers.sort_by_key(|name| std::cmp::Reverse(self.spec.lineage(name).count()));
        for name in issuers {
            let children = self.spec.sources.iter().filter(|(_, source)| source.issuer() == Some(name));
            let faults: Option<Vec<_>> = children.map(|(child, _)| self.barred.get(child.as_str())).collect();
            let in_use = |output: &Output| output.barred.is_none() && output.uses_of(name).any(Use::may_serve);
            let free =
                self.has_material(name) || (self.spec.adopt != Some(Adopt::Required) && outputs.iter().any(in_use));
            if let Some(fault) = faults.filter(|_| !free).and_then(|faults| faults.first().copied().cloned()) {
                self.barred.entry(name).or_insert(fault);
            }
        }
    }

    /// The value in a place that may be taken over.
    pub(super) fn published<'o>(&self, output: &'o Output, used: &Use) -> Option<&'o Hidden> {
        let key = used.key.as_ref()?;
        let ours = output.mark.as_ref().is_some_and(|mark| mark.names(key));
        let adopts = self.spec.adopt.unwrap_or_default() != Adopt::Never;
        // A Secret whose mark was wiped holds somebody else's values, unless there is no record to say so.
        let wiped = output.mark.is_none() && self.stored.is_some() && output.held.is_some();
        let open = if ours { self.recovering } else { adopts && !wiped && output.barred.is_none() };
        output.live?.data.get(key).filter(|value| open && !value.expose().is_empty())
    }

    /// The fields of a source that stand in Secrets as they are, and the highest revision among those.
    /// In a recovery the newest Secret wins; otherwise all must agree.
    pub(super) fn read_back(&self, name: &str, outputs: &[Output]) -> Result<(Fields, u64), Fault> {
        let mut places = Vec::new();
        for output in outputs {
            for used in output.uses_of(name) {
                if let (How::Copy(field), Some(value)) = (used.how, self.published(output, used)) {
                    let revision = output.mark.as_ref().map_or(0, |mark| mark.revision);
                    places.push((revision, field, value, output, used.key.as_deref().unwrap_or_default()));
                }
            }
        }
        places.sort_by_key(|(revision, ..)| *revision);
        let mut fields = Fields::new();
        for (_, field, value, output, key) in &places {
            let differs =
                |(_, other_field, other, ..): &&(_, &str, &Hidden, _, _)| other_field == field && other != value;
            if let Some((.., other, other_key)) = places.iter().find(differs).filter(|_| !self.recovering) {
                let message = format!(
                    "key {key} of {} and key {other_key} of {} disagree; make them equal",
                    output.object, other.object
                );
                return Err(Fault::stalled(Reason::AdoptionFailed, message));
            }
            fields.insert(field.to_string(), (*value).clone());
        }
        Ok((fields, places.last().map_or(0, |(revision, ..)| *revision)))
    }

    /// Whether it was adopted.
    fn adopt_value(&mut self, name: &str, source: &Source, outputs: &[Output]) -> Result<bool, Fault> {
        let Some(fields) = complete(source, &self.read_back(name, outputs)?.0)? else { return Ok(false) };
        let (found, _) = self.read_back(name, outputs)?;
        let values = self.state.values_like(source);
        // The stored value knows fields that are not published.
        if values.get(name).is_none_or(|stored| found.iter().any(|(field, value)| stored.get(field) != Some(value))) {
            let mut fields = fields;
            if let Some(older) = values.get(name).and_then(|stored| stored.get(VALUE)).filter(|_| found.len() == 1) {
                fields.insert(crate::api::PREVIOUS.into(), older.clone());
            }
            values.insert(name.into(), fields);
        }
        if let Some(path) = source.persist_path().filter(|_| !self.recovering) {
            let record = Persistence { path: path.into(), adopted: true, ..Persistence::default() };
            self.state.persisted.insert(name.into(), record);
        }
        Ok(true)
    }

    /// Records how the adoption of one source went. What was published and could not be taken over is
    /// lost: making it anew would change it under those who use it.
    pub(super) fn settle_adoption(&mut self, name: &'a str, result: Result<bool, Fault>, outputs: &[Output]) {
        match result {
            Ok(true) => {
                self.state.lost.remove(name);
                if !self.recovering {
                    self.announce(Reason::Adopted, format!("source {name} took over the values that were there"));
                }
            }
            Err(fault) if !self.recovering => {
                let message = format!("cannot be adopted: {}", fault.message);
                self.barred.insert(name, Fault::stalled(Reason::AdoptionFailed, message));
            }
            _ if self.was_published(name, outputs) => _ = self.state.lost.insert(name.into()),
            _ => {}
        }
    }

    fn was_published(&self, name: &str, outputs: &[Output]) -> bool {
        let Some(source) = self.spec.sources.get(name) else { return false };
        // An ask is the answer to a loss, and Vault still has what was persisted.
        if (!self.recovering && self.state.asked.contains_key(name)) || source.persist_path().is_some() {
            return false;
        }
        let is_value = matches!(source, Source::Password(_) | Source::Key(_));
        let secret_is_ahead = outputs.iter().any(|output| output.mark.as_ref().is_some_and(|mark| self.is_ahead(mark)));
        let gone_with_its_secret = is_value && secret_is_ahead && !self.has_material(name);
        let asked_before = !self.recovering && self.state.handled.contains_key(name) && !self.state.lost.contains(name);
        !asked_before
            && outputs.iter().any(|output| {
                let is_marked =
                    |used: &Use| output.mark.as_ref().zip(used.key.as_ref()).is_some_and(|(mark, key)| mark.names(key));
                output.uses_of(name).filter(|used| used.may_serve()).any(|used| {
                    self.published(output, used).is_some()
                        || (is_value && self.recovering && is_marked(used))
                        || (gone_with_its_secret && output.live.is_none())
                })
            })
    }

    /// A stored value that is in doubt is right after all if it gives what is published.
    pub(super) fn confirm_lost(&mut self, outputs: &[Output]) {
        let doubted: BTreeSet<_> = self.state.lost.iter().filter(|name| self.has_material(name)).cloned().collect();
        for name in doubted {
            self.state.lost.remove(&name);
            let sources = self.resolve_sources(outputs);
            let confirmed = outputs.iter().filter(|output| output.uses_of(&name).next().is_some()).all(|output| {
                let Some(live) = output.live else { return true };
                self.render(output, &sources).is_ok_and(|rendered| {
                    let mut keys = output.uses_of(&name).filter_map(|used| used.key.as_ref());
                    !rendered.carries && keys.all(|key| rendered.data.get(key) == live.data.get(key))
                })
            });
            if !confirmed {
                self.state.lost.insert(name);
            }
        }
    }
}
