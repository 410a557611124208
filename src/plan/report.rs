//! The status: the one place that turns faults into conditions.

use jiff::Timestamp;

use super::{planner::Planner, render::Secret, targets::Target};
use crate::{
    api::*,
    material::Certificate,
    model::{Class, Event, Fault, Listed, Reason, state::Authority},
};

/// What the API server allows in an event's note; a condition gets the same.
const LONGEST_MESSAGE: usize = 1000;

fn clip(mut message: String) -> String {
    if message.len() > LONGEST_MESSAGE {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE - 3));
        message.push_str("...");
    }
    message
}

/// The reason of the gravest fault, and every different message.
fn summary(faults: &[&Fault]) -> Option<(Reason, String)> {
    let mut faults = faults.to_vec();
    faults.sort_by_key(|fault| std::cmp::Reverse(fault.class));
    let mut messages: Vec<&str> = Vec::new();
    for fault in &faults {
        if messages.iter().all(|earlier| !earlier.contains(&fault.message)) {
            messages.push(&fault.message);
        }
    }
    Some((faults.first()?.reason, clip(Listed(&messages).to_string())))
}

fn conditions(
    previous: &SecretSourceStatus,
    generation: i64,
    unready: &[Fault],
    degraded: &[Fault],
    now: Timestamp,
) -> Vec<Condition> {
    let condition = |type_: &str, holds: bool, (reason, message): (Reason, String)| {
        let status = if holds { "True" } else { "False" };
        let since = previous.condition(type_).filter(|old| old.status == status).map(|old| old.last_transition_time);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.to_string(),
            message,
            observed_generation: generation,
            last_transition_time: since.unwrap_or_else(|| whole_seconds(now)),
        }
    };
    let stalled: Vec<_> = unready.iter().chain(degraded).filter(|fault| fault.class == Class::Stalled).collect();
    let [unready, degraded, stalled] =
        [unready.iter().collect(), degraded.iter().collect(), stalled].map(|faults: Vec<_>| summary(&faults));
    let fine = || (Reason::AsExpected, String::new());
    vec![
        condition(
            READY,
            unready.is_none(),
            unready.unwrap_or_else(|| (Reason::Published, "every Secret is published".into())),
        ),
        condition(DEGRADED, degraded.is_some(), degraded.unwrap_or_else(fine)),
        condition(STALLED, stalled.is_some(), stalled.unwrap_or_else(fine)),
    ]
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// The status when nothing can be planned. What was reported about Secrets and targets stays.
pub fn halted(previous: &SecretSourceStatus, generation: i64, fault: &Fault, now: Timestamp) -> SecretSourceStatus {
    let conditions = conditions(previous, generation, std::slice::from_ref(fault), &[], now);
    SecretSourceStatus { observed_generation: generation, conditions, ..previous.clone() }
}

/// Suspending changes nothing that is published, so it stays ready until the spec is edited again or a certificate expires.
pub fn suspended(previous: &SecretSourceStatus, generation: i64, now: Timestamp) -> SecretSourceStatus {
    let fault = Fault::waiting(Reason::Suspended, "spec.suspend is true, so nothing is read or written");
    let was_suspended = previous.condition(READY).is_some_and(|ready| ready.reason == fault.reason.name());
    let stands = previous.is(READY)
        && (!was_suspended || previous.observed_generation == generation)
        && previous.not_after.is_none_or(|end| end > now);
    let unready = if stands { &[][..] } else { std::slice::from_ref(&fault) };
    let mut conditions = conditions(previous, generation, unready, &[], now);
    if let Some(ready) = conditions.first_mut() {
        (ready.reason, ready.message) = (fault.reason.to_string(), fault.message);
    }
    SecretSourceStatus { observed_generation: generation, conditions, ..previous.clone() }
}

/// The warnings that a change of status calls for. A status that stays the same calls for none.
pub fn warnings(previous: &SecretSourceStatus, status: &SecretSourceStatus) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    let mut warn = |reason: &str, message: String| {
        if events.iter().all(|event| !event.message.contains(&message)) {
            events.push(Event::warning(reason.parse().unwrap_or(Reason::Internal), clip(message)));
        }
    };
    for (type_, bad) in [(READY, "False"), (DEGRADED, "True")] {
        let describe = |status: &SecretSourceStatus| {
            status.condition(type_).filter(|c| c.status == bad).map(|c| (c.reason.clone(), c.message.clone()))
        };
        if let Some((reason, message)) = describe(status).filter(|now| Some(now) != describe(previous).as_ref())
            && !["Progressing", "Suspended"].contains(&reason.as_str())
        {
            warn(&reason, message);
        }
    }
    for target in status
        .targets
        .iter()
        .filter(|target| target.state == TargetState::Missing && !previous.targets.contains(target))
    {
        warn(
            "TargetMissing",
            format!("{} {}: {}", target.kind, target.name, target.message.as_deref().unwrap_or_default()),
        );
    }
    for request in status.requests.iter().filter(|request| !previous.requests.contains(request)) {
        if let Some(message) = &request.message {
            let reason = if request.outcome == Outcome::Ignored { "RequestIgnored" } else { "RequestRefused" };
            warn(reason, format!("{}{}: {message}", annotations::REQUEST_PREFIX, request.name));
        }
    }
    events
}

impl<'a> Planner<'a> {
    pub(super) fn report(&mut self, secrets: &[Secret], targets: &[Target]) -> SecretSourceStatus {
        let mut unready = Vec::new();
        let mut degraded = self.seen.contested.clone();
        degraded.append(&mut self.degraded);
        degraded.extend(self.state_refusal());
        for (name, fault) in self.faults.iter().filter(|(_, fault)| !fault.is_pending()) {
            let fault = fault.clone().at(format_args!("source {name}"));
            unready.extend(self.outdated.contains(name).then(|| fault.clone()));
            degraded.push(Fault {
                reason: if fault.class == Class::Stalled { fault.reason } else { Reason::RefreshFailed },
                ..fault
            });
        }
        for name in self.state.lost.iter().filter(|name| self.spec.sources.contains_key(*name)) {
            degraded.push(super::sources::lost(name).at(format_args!("source {name}")));
        }

        let secret_statuses =
            secrets.iter().map(|secret| self.secret_status(secret, targets, &mut unready, &mut degraded)).collect();
        let target_statuses = targets.iter().map(|target| self.target_status(target, &mut degraded)).collect();
        let certificates = self.certificates(secrets, &mut unready);
        let rotations = self.rotations(secrets);
        let generation = self.seen.generation;
        SecretSourceStatus {
            observed_generation: generation,
            conditions: conditions(&self.seen.previous, generation, &unready, &degraded, self.now),
            phase: rotations.iter().map(|rotation| rotation.phase).max(),
            not_after: certificates.iter().map(|certificate| certificate.not_after).min(),
            rotations,
            requests: self.request_statuses(),
            certificates,
            secrets: secret_statuses,
            targets: target_statuses,
        }
    }

    fn secret_status(
        &self,
        secret: &Secret,
        targets: &[Target],
        unready: &mut Vec<Fault>,
        degraded: &mut Vec<Fault>,
    ) -> SecretStatus {
        let output = secret.output;
        let name = output.object.name.to_string();
        let Some(fault) = self.secret_write(secret, targets).err().or_else(|| secret.gap().cloned()) else {
            return SecretStatus { name, state: SecretState::Published, message: None };
        };
        let ours = output.barred.is_none() && output.held.is_some() && output.live.is_some();
        let message = Some(clip(fault.message.clone()));
        // The last good data of this very spec is still there, so only a refresh or a rotation has failed.
        let previous = &self.seen.previous;
        let was_ready = previous.is(READY) && previous.observed_generation == self.seen.generation;
        let is_intact = output.mark.as_ref().zip(output.live).is_some_and(|(mark, live)| {
            let served = output
                .uses
                .iter()
                .filter(|used| used.may_serve())
                .filter_map(|used| live.data.get(used.key.as_deref().unwrap_or(TLS_CRT)));
            let mut leaves = served.filter_map(|text| Certificate::salvage(text.expose()).into_iter().next());
            mark.recipe == output.recipe
                && mark.keys.iter().all(|key| live.data.contains_key(key))
                && leaves.all(|leaf| leaf.not_after() > self.now)
        });
        let stands = ours && is_intact && (was_ready || secret.rendered.is_err());
        if stands { degraded } else { unready }.push(fault.at(&output.object));
        SecretStatus { name, state: if ours { SecretState::Stale } else { SecretState::Unpublished }, message }
    }

    fn target_status(&self, target: &Target, degraded: &mut Vec<Fault>) -> TargetStatus {
        let (state, fault) = match (self.target_fault(target), &target.trouble) {
            (Some(fault), _) => (TargetState::Failed, Some(fault)),
            (None, Some((state, fault))) => (*state, Some(fault.clone())),
            (None, None) if self.is_filled(target) => (TargetState::Synced, self.uncovered(target)),
            (None, None) => (TargetState::Pending, None),
        };
        let message = fault.as_ref().map(|fault| clip(fault.message.clone()));
        degraded.extend(fault.filter(|_| state != TargetState::Missing).map(|fault| fault.at(&target.object)));
        let named = target.spec.kind == TargetKind::ConfigMap || target.spec.kind.has_webhooks();
        TargetStatus {
            kind: target.spec.kind,
            namespace: Some(target.object.namespace.to_string()).filter(|namespace| !namespace.is_empty()),
            name: target.spec.name.clone(),
            source: target.source.into(),
            entries: target.slots.iter().filter(|_| named).map(|slot| slot.entry.into()).collect(),
            state,
            message,
        }
    }

    /// A Service that a target calls, and that none of our certificates is valid for.
    fn uncovered(&self, target: &Target) -> Option<Fault> {
        let leaves = self.spec.sources.iter().filter(|(name, source)| {
            matches!(source, Source::Certificate(_)) && self.spec.root_of(name) == Some(target.root)
        });
        let leaves: Vec<_> =
            leaves.filter_map(|(name, _)| Some(self.state.issued.get(name)?.pair.chain.first())).collect();
        let mut names = target
            .slots
            .iter()
            .filter_map(|slot| slot.service)
            .map(|service| format!("{}.{}.svc", service.name, service.namespace));
        let name = names.find(|name| !leaves.is_empty() && !leaves.iter().any(|leaf| leaf.covers(name)))?;
        Some(Fault::waiting(
            Reason::NameNotCovered,
            format!("it calls {name}, which no certificate covers; add it to services or dnsNames"),
        ))
    }

    fn certificates(&mut self, secrets: &[Secret], unready: &mut Vec<Fault>) -> Vec<CertificateStatus> {
        let mut certificates = Vec::new();
        for (name, source) in &self.spec.sources {
            let fetched = secrets.iter().filter_map(|secret| secret.rendered.as_ref().ok()?.expires.as_ref());
            let fetched = fetched.filter(|(source, _)| source == name).map(|(_, end)| *end).min();
            let pair = match source {
                _ if source.issuer().is_some() || matches!(source, Source::Certificate(_)) => {
                    self.state.issued.get(name).map(|issued| &issued.pair)
                }
                _ if self.spec.root_of(name).is_some() => {
                    self.state.authorities.get(name).map(|authority| &authority.active.pair)
                }
                _ => None,
            };
            let certificate = fetched.or(pair.map(|pair| pair.chain.first().not_after()));
            let lease = self
                .state
                .leases
                .get(name)
                .filter(|lease| matches!(source, Source::VaultLease(_)) && lease.grant.id.is_some());
            let end = certificate.or(lease.and_then(|lease| lease.grant.ends));
            let published = secrets.iter().any(|secret| secret.output.uses_of(name).any(|used| used.may_serve()));
            if let Some(end) = end.filter(|end| published && self.reached(*end)) {
                unready.push(Fault::waiting(Reason::Expired, format!("source {name} expired at {end:.0}")));
            }
            let renewal_time = self.renewals.get(name.as_str()).copied().map(whole_seconds);
            certificates.extend(certificate.map(|not_after| CertificateStatus {
                source: name.clone(),
                not_after,
                renewal_time,
            }));
        }
        certificates
    }

    fn phase(&self, root: &str, authority: &Authority) -> Phase {
        let inherits = self.state.slots.values().any(|record| record.root == root && !record.inherited.is_empty());
        match (authority.is_trusting() || authority.asked.is_some(), inherits || !authority.retiring.is_empty()) {
            (true, _) => Phase::Trusting,
            (false, true) => Phase::Overlapping,
            (false, false) => Phase::Idle,
        }
    }

    fn rotations(&self, secrets: &[Secret]) -> Vec<RotationStatus> {
        let rotation = |(name, source): (&String, &Source)| {
            let root = self.spec.root_of(name);
            if root.is_none() && matches!(source, Source::Vault(_) | Source::Secret(_)) {
                return None;
            }
            let authority = root.and_then(|root| self.state.authorities.get(root));
            let asked =
                self.state.asked.contains_key(name) || authority.is_some_and(|authority| authority.asked.is_some());
            let unmade = asked.then(|| {
                let fault = self.spec.lineage(name).find_map(|name| self.faults.get(name));
                fault.map_or("new material".into(), |fault| format!("new material: {fault}"))
            });
            let mut users = secrets
                .iter()
                .filter(|secret| !secret.output.is_absent_host() && secret.output.uses_of(name).next().is_some());
            let unwritten = users
                .find(|secret| !secret.is_current() || secret.gap().is_some())
                .map(|secret| secret.output.object.to_string());
            let waiting = root.and_then(|root| self.waiting.get(root)).cloned();
            Some(RotationStatus {
                source: name.clone(),
                phase: root.zip(authority).map_or(Phase::Idle, |(root, authority)| self.phase(root, authority)),
                last_handled: self.state.handled.get(name).cloned(),
                waiting_for: waiting.or(unmade).or(unwritten).map(clip),
                last_retirement: authority.and_then(|authority| authority.last_retirement.clone()),
            })
        };
        self.spec.sources.iter().filter_map(rotation).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspended_source_is_ready_until_it_is_edited_or_expires() {
        let [now, end] = [1000, 2000].map(|second| Timestamp::from_second(second).unwrap());
        let conditions = conditions(&SecretSourceStatus::default(), 1, &[], &[], now);
        let ready =
            SecretSourceStatus { observed_generation: 1, conditions, not_after: Some(end), ..Default::default() };
        let paused = suspended(&ready, 2, now);
        assert!(paused.is(READY));
        assert_eq!(suspended(&paused, 2, now), paused);
        assert!(!suspended(&paused, 3, now).is(READY));
        assert!(!suspended(&paused, 2, end).is(READY));
    }
}
