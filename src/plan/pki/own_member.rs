//! A SecretSource's own Secrets, targets and workloads, as one member of a rotation.

use std::collections::BTreeSet;

use super::evidence::{Member, Roots};
use crate::{
    api::CA_CRT,
    material::Certificate,
    model::{
        Fault, OwnerKind, ServicePort, Switch, Trust, Wait, digests,
        state::{Authority, SlotRecord, State},
    },
    plan::{
        effects::Problems,
        encodings::Access,
        input::{Input, Target, holds_certificate},
        publish::{Bundles, Published, Rollouts, Secret, Update, targets},
    },
};

/// Everything in the SecretSource that publishes or trusts the roots of one source.
pub struct OwnMember<'a> {
    input: &'a Input<'a>,
    root: &'a str,
    /// Other namespaces wait for it.
    holds_up_others: bool,
    secrets: Vec<&'a Secret<'a>>,
    targets: Vec<&'a Target<'a>>,
    rollouts: &'a Rollouts,
    bundles: &'a Bundles,
    problems: &'a Problems,
}

impl<'a> OwnMember<'a> {
    pub fn new(input: &'a Input, published: &'a Published, problems: &'a Problems, root: &'a str) -> Self {
        let is_user = |secret: &&Secret| {
            !secret.output.is_merge_into_missing()
                && secret.output.uses.iter().any(|used| input.spec.root_of(used.source) == Some(root))
        };
        // What has never been published has no reader, so it must not hold up other namespaces.
        let is_copy = input.observed.owner.kind == OwnerKind::Copy;
        let holds_up_others = input.follows_others(root);
        let is_awaited = |secret: &&Secret| !holds_up_others || secret.output.claim.is_some();
        let is_filled_by_us = |target: &&Target| {
            !is_copy
                || target.is_unreadable()
                || target.mark.is_some()
                || input.observed.owned_before(&target.object).is_some()
        };
        Self {
            input,
            holds_up_others,
            root,
            secrets: published.secrets.iter().filter(is_user).filter(is_awaited).collect(),
            targets: input.targets.iter().filter(|target| target.gets(root)).filter(is_filled_by_us).collect(),
            rollouts: &published.rollouts,
            bundles: &published.bundles,
            problems,
        }
    }
}

impl Member for OwnMember<'_> {
    fn trust(&self, roots: &Roots) -> Trust {
        let anchors = &roots.authority.newest().anchors;
        // With no answer left to wait for, a Secret whose fault is pending needs a certificate from the new root.
        let awaits_switch =
            |secret: &Secret| roots.answers.are_complete() && secret.why_incomplete().is_some_and(Fault::is_pending);
        // We cannot wait for such a Secret if it has nothing else to publish. Nor need we wait for one that never
        // was ours, since it has no reader that depends on us.
        let must_trust =
            |secret: &&Secret| secret.output.claim.is_some() && (secret.rendered.is_ok() || !awaits_switch(secret));
        let secrets: Vec<_> = self.secrets.iter().copied().filter(must_trust).collect();

        let is_intact =
            |target: &Target| target.trusts(anchors) && target.slots.iter().all(|slot| target.is_marked(slot));
        let lacking_target = self.targets.iter().find(|target| !is_intact(target)).map(|target| &target.object);
        let lacking_secret =
            secrets.iter().find(|secret| !self.holds(secret, anchors)).map(|secret| &secret.output.object);
        let unwritten = match self.targets.iter().find(|target| !targets::is_filled(self.input, self.bundles, target)) {
            Some(target) => Some(Wait::on(&target.object, target.access_fault(self.input.observed).as_ref())),
            None => secrets.iter().find_map(|secret| self.unwritten(secret)),
        };
        if let Some(object) = lacking_target.or(lacking_secret) {
            return Trust::Lacking(unwritten.unwrap_or_else(|| Wait::on(object, None)));
        }
        if let Some(wait) = unwritten {
            return Trust::Unconfirmed(wait);
        }

        // Pods that lack their certificate, or have an expired one, may not come up before the switch.
        if self.secrets.iter().any(|secret| awaits_switch(secret)) || self.has_expired_certificate(roots.state) {
            return Trust::Confirmed { rollout: None };
        }
        Trust::Confirmed { rollout: self.rollouts.unfinished_for(&self.secrets).cloned() }
    }

    fn switch(&self, roots: &Roots) -> Switch {
        if let Some(name) = self.source_without_new_certificate(roots.state, roots.authority) {
            let fault = self.problems.why_absent(self.input.observed, name);
            return Switch::Unconfirmed(Wait::on(format_args!("a new certificate for source {name}"), Some(&fault)));
        }
        for secret in &self.secrets {
            let incomplete = secret.why_incomplete().map(|fault| Wait::on(&secret.output.object, Some(fault)));
            if let Some(wait) = incomplete.or_else(|| self.unwritten(secret)) {
                return Switch::Unconfirmed(wait);
            }
        }
        let rollout = self.rollouts.unfinished_for(&self.secrets).cloned();
        Switch::Confirmed { rollout, services: self.services(roots.state) }
    }
}

impl<'a> OwnMember<'a> {
    /// Why a Secret has not been read back as it should be.
    fn unwritten(&self, secret: &Secret) -> Option<Wait> {
        let object = &secret.output.object;
        match &secret.update {
            Update::Unneeded => None,
            Update::Write(_) => Some(Wait::on(object, None)),
            // Labels that it refuses do not matter here.
            Update::Blocked(_) if secret.is_current() && self.input.is_fenced(secret.output.mark.as_ref()) => None,
            Update::Blocked(fault) => Some(Wait::on(object, Some(fault))),
        }
    }

    /// Whether each key that carries the bundle still holds `anchors`. Other changes to a Secret must not start
    /// `settle` again, or a short lease beside a certificate would hold a rotation for ever.
    fn holds(&self, secret: &Secret, anchors: &[Certificate]) -> bool {
        let Some(live) = secret.output.live else { return false };
        let mut bundles =
            secret.output.uses.iter().filter(|used| self.is_below_root(used.source) && used.access.may_read(CA_CRT));
        bundles.all(|used| {
            let Some(key) = used.key_with(CA_CRT) else { return true };
            let rendered = secret.rendered.as_ref().ok();
            let wanted = rendered.and_then(|rendered| rendered.data.get(&key));
            let Some(text) = live.data.get(&key) else { return rendered.is_some() && wanted.is_none() };
            // It equals what we would write only because we could not make a new one.
            if used.access == Access::Truststore && rendered.is_some_and(|rendered| rendered.stand_ins.contains(&key)) {
                return false;
            }
            // A bundle in another form than PEM can only be compared with what we would write.
            let may_be_encoded = used.access != Access::Copy(CA_CRT) && wanted.is_none_or(|wanted| wanted == text);
            may_be_encoded || anchors.iter().all(|anchor| holds_certificate(text.expose(), anchor))
        })
    }

    fn is_below_root(&self, source: &str) -> bool {
        self.input.spec.root_of(source) == Some(self.root)
    }

    fn has_expired_certificate(&self, state: &State) -> bool {
        state.issued.iter().any(|(name, issued)| {
            self.input.spec.sources.contains_key(name)
                && issued.is_under(self.root)
                && issued.pair.certificate().not_after() <= self.input.now
        })
    }

    fn source_without_new_certificate(&self, state: &State, authority: &Authority) -> Option<&'a str> {
        for (name, source) in self.input.spec.sources.iter().filter(|(name, _)| self.is_below_root(name)) {
            let is_behind = match state.issued.get(name) {
                Some(issued) if source.is_issued() => !authority.active.anchors.contains(&issued.anchor),
                _ => source.is_leaf() && !self.holds_up_others,
            };
            if is_behind || state.lost.contains(name) {
                return Some(name);
            }
        }
        None
    }

    /// The Services that our targets call, in our own namespace. We dial no Pod elsewhere.
    fn services(&self, state: &State) -> BTreeSet<ServicePort> {
        // The record of a target that is missing still names the root from before an edit.
        let is_ours = |id: &str, record: &SlotRecord| {
            let is_missing =
                |target: &&Target| target.slots.is_empty() && digests::slot_entry(id, &target.object).is_some();
            let has_slot = |target: &&Target| target.slots.iter().any(|slot| slot.id == id);
            record.root == self.root || self.targets.iter().any(|target| is_missing(target) || has_slot(target))
        };
        let records = state.slots.iter().filter(|(id, record)| is_ours(id, record));
        let services = records.filter_map(|(_, record)| record.service.clone());
        services.filter(|service| *service.namespace == *self.input.observed.owner.namespace).collect()
    }
}
