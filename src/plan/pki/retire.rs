//! The last step of a rotation: old roots are dropped once no member serves them.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::evidence::{Switch, Wait, await_rollout, start_clock};
use crate::{
    material::Certificate,
    model::{
        Listed, ObjectRef, Reason, ServicePort,
        state::{Authority, Retiring, State},
        tasks::{Probe, Served},
    },
    plan::{effects::Effects, input::Input, time::after},
};

/// The old roots of one source: its own, and those that its targets trusted before they were ours.
pub struct Set<'a> {
    source: &'a str,
    authority: &'a mut Authority,
    inherited: Vec<&'a mut Vec<Retiring>>,
}

impl<'a> Set<'a> {
    pub fn of(source: &'a str, authority: &'a mut Authority, state: &'a mut State) -> Self {
        let records = state.slots.values_mut().filter(|record| record.root == source);
        Self { source, authority, inherited: records.map(|record| &mut record.inherited).collect() }
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Retiring> {
        self.inherited.iter_mut().flat_map(|list| list.iter_mut()).chain(&mut self.authority.retiring)
    }

    fn retain(&mut self, mut stays: impl FnMut(&Retiring) -> bool) {
        for list in &mut self.inherited {
            list.retain(&mut stays);
        }
        self.authority.retiring.retain(stays);
    }

    fn len(&self) -> usize {
        self.authority.retiring.len() + self.inherited.iter().map(|list| list.len()).sum::<usize>()
    }

    /// An expired root goes without any check, since no client accepts its certificates.
    fn drop_expired(&mut self, effects: &mut Effects, now: Timestamp) {
        self.retain(|old| !effects.is_due_else_wake(old.anchor.not_after(), now));
    }

    fn announce(&mut self, effects: &mut Effects, how: &str) {
        effects.announce(Reason::RootRetired, format!("source {} no longer trusts an old root ({how})", self.source));
        self.authority.last_retirement = Some(how.into());
    }
}

/// What is left to check once every member has switched.
#[derive(Default)]
struct Switched<'m> {
    first_rollout: Option<&'m ObjectRef>,
    services: Vec<&'m ServicePort>,
}

fn await_switch(members: &[Switch]) -> Result<Switched<'_>, Wait> {
    let mut all = Switched::default();
    for member in members {
        match member {
            Switch::Unconfirmed(wait) => return Err(wait.clone()),
            Switch::Confirmed { rollout, services } => {
                all.first_rollout = all.first_rollout.or(rollout.as_ref());
                all.services.extend(services);
            }
        }
    }
    Ok(all)
}

/// After `revoke`: drops every old root as soon as no member publishes a certificate from one.
pub fn at_once(input: &Input, effects: &mut Effects, mut old: Set, members: &[Switch]) -> Result<(), Wait> {
    old.drop_expired(effects, input.now);
    if old.len() > 0 {
        await_switch(members)?;
        old.retain(|_| false);
        old.announce(effects, "revoked");
    }
    Ok(())
}

/// Drops each old root whose `overlap` has passed, once workloads are rolled out and no Pod serves it.
pub fn after_overlap(input: &Input, effects: &mut Effects, mut old: Set, members: &[Switch]) -> Result<(), Wait> {
    let (now, overlap) = (input.now, input.spec.overlap().get());
    old.drop_expired(effects, now);
    if old.len() == 0 {
        return Ok(());
    }
    let switched = await_switch(members)?;
    if old.iter_mut().any(|root| root.is_withdrawn()) {
        old.retain(|root| !root.is_withdrawn());
        old.announce(effects, "withdrawn by its publisher");
    }

    // Each old root has a clock of its own.
    let ends: BTreeSet<_> = old.iter_mut().map(|root| after(start_clock(&mut root.since, now), overlap)).collect();
    let mut outcome = Ok(());
    if let Some(next) = ends.iter().find(|end| **end > now) {
        effects.wake_at(*next, now);
        outcome = Err(Wait::Passing(format!("overlap, until {next:.0}")));
    }
    let Some(due) = ends.into_iter().rfind(|end| *end <= now) else { return outcome };
    await_rollout(switched.first_rollout, due, now, effects)?;

    let pods = if input.spec.verify() { probe(input, effects, &switched.services, due)? } else { Vec::new() };
    let current = [old.authority.active.anchors.as_slice(), &old.authority.newest().anchors].concat();
    let count_before = old.len();
    let mut holders = BTreeSet::new();
    old.retain(|root| {
        if root.since.is_none_or(|since| after(since, overlap) > now) {
            return true;
        }
        let holding: Vec<_> = pods.iter().filter_map(|pod| why_pod_holds(pod, &root.anchor, &current)).collect();
        let stays = !holding.is_empty();
        holders.extend(holding);
        stays
    });
    if old.len() < count_before {
        old.announce(effects, how_checked(input, &pods));
    }
    if !holders.is_empty() {
        let holders = Vec::from_iter(holders);
        return Err(Wait::Held(format!("{}; restart it, or let the controller reach it", Listed(&holders))));
    }
    outcome
}

fn how_checked(input: &Input, pods: &[&Served]) -> &'static str {
    if !input.spec.verify() {
        "unverified: verify is off"
    } else if pods.is_empty() {
        "unverified: no running Pod stands behind a target"
    } else {
        "verified"
    }
}

/// What the members' Pods serve, seen later than `after`. All Services are asked for at once.
fn probe<'i>(
    input: &'i Input,
    effects: &mut Effects,
    services: &[&ServicePort],
    after: Timestamp,
) -> Result<Vec<&'i Served>, Wait> {
    let mut pods = Vec::new();
    let mut first_wait = None;
    for &service in services {
        match effects.ask(input.observed, Probe { service: service.clone(), after }) {
            Ok(served) => pods.extend(served),
            Err(fault) => {
                let what = format!("a look at the Pods of Service {}", service.name);
                first_wait.get_or_insert(Wait::on(what, Some(&fault)));
            }
        }
    }
    first_wait.map_or(Ok(pods), Err)
}

/// Says how a Pod keeps `old` trusted, if it does. It does not if its chain also leads to a `current` root.
fn why_pod_holds(pod: &Served, old: &Certificate, current: &[Certificate]) -> Option<String> {
    let Some(chain) = &pod.chain else { return Some(format!("Pod {}, which cannot be reached", pod.pod)) };
    let leaf = chain.first()?;
    let leads_to = |anchor: &Certificate| leaf.path(&[std::slice::from_ref(anchor), chain].concat()).contains(anchor);
    (leads_to(old) && !current.iter().any(leads_to)).then(|| format!("Pod {}, which still serves an old root", pod.pod))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, at, authority, describe, root, workload};

    type Step = fn(&Input, &mut Effects, Set, &[Switch]) -> Result<(), Wait>;

    /// A Service in another namespace, named after what its Pod serves.
    fn service(name: &str) -> ServicePort {
        ServicePort { namespace: "other".into(), name: name.into(), port: 443 }
    }

    #[test]
    fn an_old_root_goes_only_when_no_member_publishes_or_serves_it() {
        let mut fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}}, "rotation": {"overlap": "100s"}}));
        for (name, chain) in [("old", Some(root('A').anchors)), ("new", Some(root('B').anchors)), ("dead", None)] {
            fixture
                .answer(Probe { service: service(name), after: at(0) }, Ok(vec![Served { pod: name.into(), chain }]));
        }
        let ready = || Switch::Confirmed { rollout: None, services: [].into() };
        let behind = || Switch::Unconfirmed(Wait::Passing("Secret x".into()));
        let rolling = || Switch::Confirmed { rollout: Some(workload()), services: [].into() };
        let serving = |name| Switch::Confirmed { rollout: None, services: [service(name)].into() };
        // The first member is always ready. The columns: the step, the roots, when `overlap` started, the second
        // member, the outcome, and the roots afterwards.
        let cases: [(Step, _, _, _, _, _); 12] = [
            (after_overlap, "B -A", None, ready(), "waits for overlap", "B -A"),
            (after_overlap, "B -A", Some(-99), ready(), "waits for overlap", "B -A"),
            (after_overlap, "B -A", Some(-100), ready(), "goes on", "B"),
            (after_overlap, "B -A", Some(-100), behind(), "waits for Secret x", "B -A"),
            (after_overlap, "B -A", Some(-100), rolling(), "waits for the rollout", "B -A"),
            (after_overlap, "B -A", Some(-100), serving("new"), "goes on", "B"),
            (after_overlap, "B -A", Some(-100), serving("unasked"), "waits for a look", "B -A"),
            (after_overlap, "B -A -C", Some(-100), serving("old"), "held by Pod old, which still", "B -A"),
            (after_overlap, "B -A -C", Some(-100), serving("dead"), "held by Pod dead, which cannot", "B -A -C"),
            (after_overlap, "B -X", None, behind(), "goes on", "B"),
            (at_once, "B -A", None, behind(), "waits for Secret x", "B -A"),
            (at_once, "B -A -C", None, serving("old"), "goes on", "B"),
        ];
        for (row, (step, before, since, other, expected, after)) in cases.into_iter().enumerate() {
            let mut authority = authority(before);
            for old in &mut authority.retiring {
                old.since = since.map(at);
            }
            let outcome = fixture.step(|input, state| {
                step(input, &mut Effects::default(), Set::of("ca", &mut authority, state), &[ready(), other])
            });
            assert!(Wait::describe(&outcome).starts_with(expected), "row {row}: {outcome:?}");
            assert_eq!(describe(&authority), after, "row {row}");
        }
    }
}
