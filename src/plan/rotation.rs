//! The steps after staging: Trust, Switch and Retire.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    layout::How,
    planner::{Planner, after},
    render::Secret,
    restart::Rollouts,
    targets::{Target, contains},
};
use crate::{
    api::{CA_CRT, Source},
    material::Certificate,
    model::{
        Fault, Listed, Reason, ServicePort,
        state::{Authority, Issued, Retiring},
        tasks::*,
    },
};

/// A clock that started further ahead than this was set by a wrong time, and starts again.
const SKEW: SignedDuration = SignedDuration::from_mins(5);
/// How long a rollout may take after a step is due before the rotation counts as held.
const ROLLOUT_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// Everything that publishes or trusts one root.
struct Users<'u> {
    root: &'u str,
    secrets: Vec<&'u Secret<'u>>,
    targets: Vec<&'u Target<'u>>,
    rollouts: &'u Rollouts,
}

/// Why a step cannot be taken yet.
struct Wait {
    what: String,
    /// It will not pass by itself.
    held: bool,
}

impl Wait {
    fn passing(what: String) -> Self {
        Self { what, held: false }
    }

    fn on(object: impl std::fmt::Display, fault: Option<&Fault>) -> Self {
        match fault.filter(|fault| !fault.is_pending()) {
            Some(fault) => Self { what: format!("{object}: {fault}"), held: true },
            None => Self::passing(object.to_string()),
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn rotate(&mut self, secrets: &[Secret], targets: &[Target], rollouts: &Rollouts) {
        // Marks can only be compared with a set that has been stored.
        if self.recovering || !self.stored.is_some_and(|stored| stored.trusts_as(&self.state)) {
            return;
        }
        for root in self.spec.roots() {
            let Some(mut authority) = self.state.authorities.get(root).cloned() else { continue };
            let is_user = |secret: &&Secret| {
                !secret.output.is_absent_host()
                    && secret.output.uses.iter().any(|used| self.spec.root_of(used.source) == Some(root))
            };
            let users = Users {
                root,
                secrets: secrets.iter().filter(is_user).collect(),
                targets: targets.iter().filter(|target| target.root == root).collect(),
                rollouts,
            };
            let retiring = self.retire(&mut authority, &users, targets);
            let trusting = if authority.is_trusting() { self.trust(&mut authority, &users, targets) } else { Ok(()) };
            if let Err(Wait { what, held }) = trusting.and(retiring) {
                if held {
                    self.degraded.push(Fault::waiting(
                        Reason::RotationHeld,
                        format!("the rotation of source {root} waits for {what}"),
                    ));
                }
                self.waiting.insert(root, what);
            }
            self.state.authorities.insert(root.into(), authority);
        }
    }

    fn clock(&self, since: &mut Option<Timestamp>) -> Timestamp {
        *since.insert(since.filter(|since| *since <= after(self.now, SKEW)).unwrap_or(self.now))
    }

    /// Why a Secret has not been read back as it should be.
    fn unwritten(&self, secret: &Secret, targets: &[Target]) -> Option<Wait> {
        let object = &secret.output.object;
        match self.secret_write(secret, targets) {
            Ok(None) => None,
            Ok(Some(_)) => Some(Wait::on(object, None)),
            // Labels that it refuses do not matter here.
            Err(_) if secret.is_current() && self.is_fenced(secret.output.mark.as_ref()) => None,
            Err(fault) => Some(Wait::on(object, Some(&fault))),
        }
    }

    fn trust(&mut self, authority: &mut Authority, users: &Users, all_targets: &[Target]) -> Result<(), Wait> {
        let expired = authority.staged.is_some() && self.reached(authority.active.not_after());
        if !expired {
            // A Secret that never was ours has no reader that depends on us.
            // Nor can we wait for one that is itself waiting for a certificate from the new root.
            let awaits_switch = |secret: &Secret| !self.unanswered && secret.gap().is_some_and(Fault::is_pending);
            let starved = users.secrets.iter().any(|secret| awaits_switch(secret));
            let can_trust =
                |secret: &&Secret| secret.output.held.is_some() && (secret.rendered.is_ok() || !awaits_switch(secret));
            let secrets: Vec<_> = users.secrets.iter().copied().filter(can_trust).collect();
            let anchors = &authority.newest().anchors;
            let intact = |target: &&Target| {
                target.trusts(anchors)
                    && target.slots.iter().all(|slot| {
                        target.mark.as_ref().is_some_and(|mark| !mark.unrecorded && mark.keys.contains(slot.entry))
                    })
            };
            if !(users.targets.iter().all(intact)
                && secrets.iter().all(|secret| self.has_roots(secret, users.root, anchors)))
            {
                authority.trusted_since = None;
            }
            if let Some(target) = users.targets.iter().find(|target| !self.is_filled(target)) {
                return Err(Wait::on(&target.object, self.target_fault(target).as_ref()));
            }
            secrets.iter().find_map(|secret| self.unwritten(secret, all_targets)).map_or(Ok(()), Err)?;
            let until = after(self.clock(&mut authority.trusted_since), self.spec.settle().get());
            if !self.reached(until) {
                return Err(Wait::passing(format!("settle, until {until:.0}")));
            }
            // Pods that lack their certificate, or have an expired one, may not come up before the switch.
            let is_dead =
                |issued: &Issued| issued.root == users.root && issued.pair.chain.first().not_after() <= self.now;
            if !starved
                && !self
                    .state
                    .issued
                    .iter()
                    .any(|(name, issued)| self.spec.sources.contains_key(name) && is_dead(issued))
            {
                self.rolled_out(users, until)?;
            }
        }
        (authority.receiving, authority.trusted_since) = (false, None);
        if let Some(staged) = authority.staged.take() {
            authority.activate(staged);
            self.announce(Reason::RootSwitched, format!("source {} now issues from its new root", users.root));
        }
        Ok(())
    }

    /// Whether each key that carries the bundle still holds `anchors`. Other changes to a Secret must
    /// not start `settle` again, or a short lease beside a certificate would hold a rotation for ever.
    fn has_roots(&self, secret: &Secret, root: &str, anchors: &[Certificate]) -> bool {
        let Some(live) = secret.output.live else { return false };
        let mut uses = secret
            .output
            .uses
            .iter()
            .filter(|used| self.spec.root_of(used.source) == Some(root) && used.may_read(CA_CRT));
        uses.all(|used| {
            let key = used.key.as_deref().unwrap_or(CA_CRT);
            let wanted = secret.rendered.as_ref().ok().and_then(|rendered| rendered.data.get(key));
            live.data.get(key).map_or(secret.rendered.is_ok() && wanted.is_none(), |text| {
                let may_be_encoded = used.how != How::Copy(CA_CRT) && wanted.is_none_or(|wanted| wanted == text);
                may_be_encoded || anchors.iter().all(|anchor| contains(text.expose(), anchor))
            })
        })
    }

    fn rolled_out(&mut self, users: &Users, due: Timestamp) -> Result<(), Wait> {
        match self.await_rollouts(users.rollouts, &users.secrets) {
            Some(what) => Err(Wait { what, held: self.now >= after(due, ROLLOUT_PATIENCE) }),
            None => Ok(()),
        }
    }

    /// Why some Secret may still hold a certificate from another root than the active one.
    fn unswitched(&self, authority: &Authority, users: &Users, all_targets: &[Target]) -> Option<Wait> {
        let members = self.spec.sources.iter().filter(|(name, _)| self.spec.root_of(name) == Some(users.root));
        let mut behind = members.filter(|(name, source)| {
            let issued = self
                .state
                .issued
                .get(*name)
                .filter(|_| source.issuer().is_some() || matches!(source, Source::Certificate(_)));
            self.state.lost.contains(*name)
                || issued.map_or(matches!(source, Source::Certificate(_)), |issued| {
                    !authority.active.anchors.contains(&issued.anchor)
                })
        });
        let behind = behind.next().map(|(name, _)| {
            Wait::on(format_args!("a new certificate for source {name}"), Some(&self.why_absent(name)))
        });
        let incomplete = |secret: &Secret| Some(Wait::on(&secret.output.object, Some(secret.gap()?)));
        behind.or_else(|| {
            users.secrets.iter().find_map(|secret| incomplete(secret).or_else(|| self.unwritten(secret, all_targets)))
        })
    }

    fn retire(&mut self, authority: &mut Authority, users: &Users, all_targets: &[Target]) -> Result<(), Wait> {
        let mut slots = std::mem::take(&mut self.state.slots);
        let unswitched = match authority.retiring.is_empty() && slots.values().all(|record| record.inherited.is_empty())
        {
            true => None,
            false => self.unswitched(authority, users, all_targets),
        };
        // The record of a target that is missing still names the root from before an edit.
        let served = slots.iter().filter(|(id, record)| {
            record.root == users.root
                || users.targets.iter().any(|target| target.has_slot(id) && target.slots.is_empty())
        });
        let services = served.filter_map(|(_, record)| record.service.clone());
        let services = services.filter(|service| *service.namespace == *self.seen.owner.namespace).collect();
        let own = slots.values_mut().filter(|record| record.root == users.root);
        let mut lists: Vec<_> = own.map(|record| &mut record.inherited).collect();
        let kept = [&authority.active, authority.newest()].into_iter().flat_map(|root| root.anchors.clone()).collect();
        let revoking = authority.revoking && authority.staged.is_none();
        lists.push(&mut authority.retiring);
        for list in &mut lists {
            list.retain(|retiring| !self.reached(retiring.anchor.not_after()));
        }

        let mut step = Retirement { lists, services, kept, note: None };
        let result = match unswitched {
            _ if step.lists.iter().all(|list| list.is_empty()) => Ok(()),
            Some(wait) => Err(wait),
            None if revoking => {
                step.lists.iter_mut().for_each(|list| list.clear());
                step.note = Some("revoked".into());
                Ok(())
            }
            None => self.drop_unserved(&mut step, users),
        };
        if let Some(note) = step.note {
            self.announce(Reason::RootRetired, format!("source {} no longer trusts an old root ({note})", users.root));
            authority.last_retirement = Some(note);
        }
        authority.revoking &= !(revoking && result.is_ok());
        self.state.slots = slots;
        result
    }

    fn drop_unserved(&mut self, step: &mut Retirement, users: &Users) -> Result<(), Wait> {
        let overlap = self.spec.overlap().get();
        let ends: Vec<_> = step
            .lists
            .iter_mut()
            .flat_map(|list| list.iter_mut())
            .map(|old| after(self.clock(&mut old.since), overlap))
            .collect();
        let (passed, ahead): (Vec<_>, Vec<_>) = ends.into_iter().partition(|end| self.reached(*end));
        let later = ahead.iter().min().map_or(Ok(()), |until| Err(Wait::passing(format!("overlap, until {until:.0}"))));
        let Some(due) = passed.into_iter().max() else { return later };
        self.rolled_out(users, due)?;

        let pods = if self.spec.verify() { self.probe(&step.services, due)? } else { Vec::new() };
        let mut holders = BTreeSet::new();
        let mut dropped = false;
        for list in &mut step.lists {
            list.retain(|old| {
                if old.since.is_none_or(|since| after(since, overlap) > self.now) {
                    return true;
                }
                let holding: Vec<_> = pods.iter().filter_map(|pod| holds(pod, &old.anchor, &step.kept)).collect();
                dropped |= holding.is_empty();
                holders.extend(holding.iter().cloned());
                !holding.is_empty()
            });
        }
        step.note = dropped.then(|| match (self.spec.verify(), pods.is_empty()) {
            (true, false) => "verified".into(),
            (true, true) => "unverified: no running Pod stands behind a target".into(),
            (false, _) => "unverified: verify is off".into(),
        });
        match Vec::from_iter(holders) {
            holders if holders.is_empty() => later,
            holders => Err(Wait {
                what: format!("{}; restart it, or let the controller reach it", Listed(&holders)),
                held: true,
            }),
        }
    }

    fn probe(&mut self, services: &BTreeSet<ServicePort>, after: Timestamp) -> Result<Vec<&'a Served>, Wait> {
        let answers: Vec<_> =
            services.iter().map(|service| (service, self.ask(Probe { service: service.clone(), after }))).collect();
        let mut pods = Vec::new();
        for (service, answer) in answers {
            let fault = match answer {
                Ok(served) => {
                    pods.extend(served);
                    continue;
                }
                Err(fault) => fault,
            };
            return Err(Wait::on(format_args!("a look at the Pods of Service {}", service.name), Some(&fault)));
        }
        Ok(pods)
    }
}

/// The old roots of one source: its own, and those that its targets had before.
struct Retirement<'s> {
    lists: Vec<&'s mut Vec<Retiring>>,
    services: BTreeSet<ServicePort>,
    /// The roots that stay.
    kept: Vec<Certificate>,
    /// How a root was dropped, if one was.
    note: Option<String>,
}

/// Says how a Pod keeps `old` trusted, if it does.
fn holds(pod: &Served, old: &Certificate, kept: &[Certificate]) -> Option<String> {
    let Some(chain) = &pod.chain else { return Some(format!("Pod {}, which cannot be reached", pod.pod)) };
    let leaf = chain.first()?;
    let reaches = |anchor: &Certificate| leaf.path(&[std::slice::from_ref(anchor), chain].concat()).contains(anchor);
    (reaches(old) && !kept.iter().any(reaches)).then(|| format!("Pod {}, which still serves an old root", pod.pod))
}
