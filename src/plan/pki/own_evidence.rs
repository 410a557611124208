//! The evidence from a SecretSource's own Secrets, targets and workloads.

use std::collections::BTreeSet;

use super::evidence::{RetireEvidence, TrustEvidence, Wait};
use crate::{
    api::CA_CRT,
    material::Certificate,
    model::{
        Fault, ServicePort, digests,
        state::{Authority, SlotRecord, State},
    },
    plan::{
        effects::{Answers, Problems},
        encodings::Access,
        input::{Input, Target, holds_certificate},
        publish::{Published, Rollouts, Secret, Update, targets},
    },
};

/// Everything in the SecretSource that publishes or trusts the roots of one source.
pub struct OwnMember<'a> {
    input: &'a Input<'a>,
    root: &'a str,
    secrets: Vec<&'a Secret<'a>>,
    targets: Vec<&'a Target<'a>>,
    rollouts: &'a Rollouts,
}

impl<'a> OwnMember<'a> {
    pub fn new(input: &'a Input, published: &'a Published, root: &'a str) -> Self {
        let is_user = |secret: &&Secret| {
            !secret.output.is_merge_into_missing()
                && secret.output.uses.iter().any(|used| input.spec.root_of(used.source) == Some(root))
        };
        Self {
            input,
            root,
            secrets: published.secrets.iter().filter(is_user).collect(),
            targets: input.targets.iter().filter(|target| target.root == root).collect(),
            rollouts: &published.rollouts,
        }
    }

    pub fn trust_evidence(&self, state: &State, new_anchors: &[Certificate], answers: Answers) -> TrustEvidence {
        // With no answer left to wait for, a Secret whose gap is pending needs a certificate from the new root.
        let awaits_switch = |secret: &Secret| answers.are_complete() && secret.gap().is_some_and(Fault::is_pending);
        // We cannot wait for such a Secret if it has nothing else to publish. Nor need we wait for one that never
        // was ours, since it has no reader that depends on us.
        let must_trust =
            |secret: &&Secret| secret.output.claim.is_some() && (secret.rendered.is_ok() || !awaits_switch(secret));
        let secrets: Vec<_> = self.secrets.iter().copied().filter(must_trust).collect();

        let is_intact =
            |target: &&Target| target.trusts(new_anchors) && target.slots.iter().all(|slot| target.is_marked(slot));
        let has_new_root =
            self.targets.iter().all(is_intact) && secrets.iter().all(|secret| self.holds(secret, new_anchors));

        let unwritten = match self.targets.iter().find(|target| !targets::is_filled(self.input, state, target)) {
            Some(target) => Some(Wait::on(&target.object, target.access_fault(self.input.observed).as_ref())),
            None => secrets.iter().find_map(|secret| self.unwritten(secret)),
        };

        // Pods that lack their certificate, or have an expired one, may not come up before the switch.
        let pods_need_switch =
            self.secrets.iter().any(|secret| awaits_switch(secret)) || self.has_expired_certificate(state);
        let rollout = if pods_need_switch { None } else { self.rollouts.unfinished_for(&self.secrets).cloned() };
        TrustEvidence { lacks_new_root: !has_new_root, unwritten, rollout }
    }

    pub fn retire_evidence(&self, state: &State, authority: &Authority, problems: &Problems) -> RetireEvidence {
        let unswitched = match self.source_without_new_certificate(state, authority) {
            Some(name) => {
                let fault = problems.why_absent(self.input.observed, name);
                Some(Wait::on(format_args!("a new certificate for source {name}"), Some(&fault)))
            }
            None => self.secrets.iter().find_map(|secret| match secret.gap() {
                Some(fault) => Some(Wait::on(&secret.output.object, Some(fault))),
                None => self.unwritten(secret),
            }),
        };
        let rollout = self.rollouts.unfinished_for(&self.secrets).cloned();
        RetireEvidence { unswitched, rollout, services: self.services(state) }
    }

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
            let key = used.key.as_deref().unwrap_or(CA_CRT);
            let wanted = secret.rendered.as_ref().ok().and_then(|rendered| rendered.data.get(key));
            let Some(text) = live.data.get(key) else { return secret.rendered.is_ok() && wanted.is_none() };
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
                _ => source.is_leaf(),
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
            record.root == self.root || self.targets.iter().any(is_missing)
        };
        let records = state.slots.iter().filter(|(id, record)| is_ours(id, record));
        let services = records.filter_map(|(_, record)| record.service.clone());
        services.filter(|service| *service.namespace == *self.input.observed.owner.namespace).collect()
    }
}
