//! The last step of a rotation: old roots are dropped once no member serves them.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{evidence::await_rollout, peers::Peers};
use crate::{
    material::Certificate,
    model::domain::Pace,
    model::{
        Listed, ObjectRef, Reason, ServicePort, Switch, Wait,
        state::{Authority, Retiring, State},
        tasks::{Probe, Served},
    },
    plan::{
        effects::Effects,
        input::Input,
        time::{after, start_clock},
    },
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

    /// All but the [spared](super::spare) ones, which only wait for the revocation to end.
    pub fn leaving(&mut self) -> impl Iterator<Item = &mut Retiring> {
        let all = self.inherited.iter_mut().flat_map(|list| list.iter_mut()).chain(&mut self.authority.retiring);
        all.filter(|old| !old.is_spared())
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

    /// Gives what the first root that has to stay waits for.
    fn drop_if_agreed(
        &mut self,
        input: &Input,
        effects: &mut Effects,
        peers: &Peers,
        retirement: Retirement,
    ) -> Result<(), Wait> {
        let (count_before, mut outcome) = (self.len(), Ok(()));
        self.retain(|old| {
            if !retirement.roots.contains(old) {
                return true;
            }
            let Err(wait) = peers.agree_to_retire(input, effects, &old.anchor, retirement.due) else { return false };
            if outcome.is_ok() {
                outcome = Err(wait);
            }
            true
        });
        if self.len() < count_before {
            self.announce(effects, retirement.how);
        }
        outcome
    }

    pub fn drop_revoked(&mut self, effects: &mut Effects) {
        self.retain(Retiring::is_spared);
        self.announce(effects, Authority::REVOKED);
    }

    fn announce(&mut self, effects: &mut Effects, how: &str) {
        effects.announce(Reason::RootRetired, format!("source {} no longer trusts an old root ({how})", self.source));
        self.authority.last_retirement = Some(how.into());
    }
}

/// Old roots that our own objects no longer need.
struct Retirement {
    roots: Vec<Retiring>,
    /// When their overlap ended, if they had one.
    due: Option<Timestamp>,
    how: &'static str,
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

/// After `revoke`: drops every old root that is not spared, as soon as no member publishes a certificate from one.
pub fn at_once(input: &Input, effects: &mut Effects, mut old: Set, members: &[Switch]) -> Result<(), Wait> {
    old.drop_expired(effects, input.now);
    if old.leaving().next().is_some() {
        await_switch(members)?;
        old.drop_revoked(effects);
    }
    Ok(())
}

/// Drops each old root whose `overlap` has passed, once workloads are rolled out and no Pod serves it, and
/// the `peers` agree.
pub fn after_overlap(
    input: &Input,
    effects: &mut Effects,
    mut old: Set,
    members: &[Switch],
    peers: &Peers,
) -> Result<(), Wait> {
    let (now, pace) = (input.now, peers.pace(input));
    old.drop_expired(effects, now);
    if old.leaving().next().is_none() {
        return Ok(());
    }
    let switched = await_switch(members)?;
    let withdrawn = old.leaving().filter(|root| root.is_withdrawn()).map(|root| root.clone()).collect();
    let mut outcome = old.drop_if_agreed(
        input,
        effects,
        peers,
        Retirement { roots: withdrawn, due: None, how: "withdrawn by its publisher" },
    );

    // Each old root has a clock of its own.
    let mut overdue = Vec::new();
    let mut ends = BTreeSet::new();
    for root in old.leaving().filter(|root| !root.is_withdrawn()) {
        let end = after(start_clock(&mut root.since, now), pace.overlap);
        if end <= now {
            overdue.push(root.clone());
        }
        ends.insert(end);
    }
    if let Some(next) = ends.iter().find(|end| **end > now) {
        effects.wake_at(*next, now);
        outcome = outcome.and(Err(Wait::Passing(format!("overlap, until {next:.0}"))));
    }
    let Some(due) = ends.into_iter().rfind(|end| *end <= now) else { return outcome };
    await_rollout(switched.first_rollout, due, now, effects)?;

    let pods = if pace.verify { probe(input, effects, &switched.services, due)? } else { Vec::new() };
    let current = [old.authority.active.anchors.as_slice(), &old.authority.newest().anchors].concat();
    let mut holders = BTreeSet::new();
    overdue.retain(|root| {
        let holding: Vec<_> = pods.iter().filter_map(|pod| why_pod_holds(pod, &root.anchor, &current)).collect();
        let is_free = holding.is_empty();
        holders.extend(holding);
        is_free
    });
    let how = how_checked(pace, peers, &pods);
    let agreed = old.drop_if_agreed(input, effects, peers, Retirement { roots: overdue, due: Some(due), how });
    if !holders.is_empty() {
        let holders = Vec::from_iter(holders);
        return Err(Wait::Held(format!("{}; restart it, or let the controller reach it", Listed(&holders))));
    }
    agreed.and(outcome)
}

fn how_checked(pace: Pace, peers: &Peers, pods: &[&Served]) -> &'static str {
    if !pace.verify {
        "unverified: verify is off"
    } else if pods.is_empty() && matches!(peers, Peers::Members { .. }) {
        "agreed by every member"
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
                let what = format!("a TLS check of the Pods of Service {}", service.name);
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
        let after_overlap: Step =
            |input, effects, old, members| super::after_overlap(input, effects, old, members, &Peers::None);
        // The first member is always ready. The columns: the step, the roots, when `overlap` started, the second
        // member, the outcome, and the roots afterwards.
        let cases: [(Step, _, _, _, _, _); 12] = [
            (after_overlap, "B -A", None, ready(), "waits for overlap", "B -A"),
            (after_overlap, "B -A", Some(-99), ready(), "waits for overlap", "B -A"),
            (after_overlap, "B -A", Some(-100), ready(), "goes on", "B"),
            (after_overlap, "B -A", Some(-100), behind(), "waits for Secret x", "B -A"),
            (after_overlap, "B -A", Some(-100), rolling(), "waits for the rollout", "B -A"),
            (after_overlap, "B -A", Some(-100), serving("new"), "goes on", "B"),
            (after_overlap, "B -A", Some(-100), serving("unasked"), "waits for a TLS check", "B -A"),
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
