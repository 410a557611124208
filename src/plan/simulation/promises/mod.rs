//! The promises, checked after each write that the API server accepts and each call that reaches Vault. Only a
//! write or a call of ours can break one.
//!
//! These checks share no code with the planner. They look at Secrets, targets, Pods and Vault, and read the state
//! only to learn what has been stored.

mod leases;
mod persist;
mod taking_back;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use self::leases::LeaseLedger;
use super::{
    cluster::{Cluster, Objects},
    replica::Sent,
    scenario::*,
    world::{World, ensure},
};
use crate::{
    material::{Certificate, Hidden, PrivateKey},
    model::{
        Change, Kind, ObjectRef,
        state::{Chain, State},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    TrustBeforeUse,
    Once,
    WholeOrNothing,
    Convergence,
    Quiet,
    /// Every state that is written can be encoded, and is decoded as the same state.
    StateRoundTrips,
    /// No lease is revoked while it is published, within `settle` after that, or while a Pod runs on it.
    RevokeAfterUse,
    /// In calm, a lease that was replaced is revoked as soon as that allows.
    RevokeReplaced,
    /// No more credentials are minted than there were causes.
    MintForCause,
    /// In calm, the published credentials work at all times.
    CredentialsAlive,
    /// No status says `Ready` while the published credentials have ended, or its Secret is known to be gone.
    ReadyIsTrue,
    /// No status that tells of a failure is deferred.
    FailuresFirst,
    /// A value with `persist` is published only once Vault has held it.
    PersistBeforeUse,
    /// A `persist` path gets no more versions than there were causes, and a request is one cause for all clusters.
    RotateOnce,
    /// A value with `persist` never gives way to one that it has replaced, whatever Vault holds. Neither does the
    /// value for one spec give way to that for an earlier one.
    NeverBackwards,
    /// In calm, what is published is what Vault holds, or comes from the root that Vault has.
    AgreeWithVault,
    /// A revoked root leaves every object of a trust domain, and never returns to one.
    Revoked,
    /// No private key leaves its namespace, and no root of a tenant's reaches another.
    Confined,
}

#[derive(Clone, Debug)]
pub struct Broken {
    pub promise: Promise,
    pub how: String,
}

pub type Verdict = Result<(), Broken>;

pub struct Root {
    pub certificate: Certificate,
    /// The oldest moment that the plan which first stored it had seen.
    staged_at: usize,
    /// The furthest that a replica's clock has gone since. What had expired by then is past saving.
    latest_clock: Timestamp,
    revoked: bool,
    is_persisted: bool,
}

/// A certificate that we published or took over. A stranger's is not among them.
pub struct Leaf {
    certificate: Certificate,
    pub root: usize,
    /// When it was last seen in the Secret.
    published_until: Timestamp,
}

/// What has happened so far.
#[derive(Default)]
pub struct Ledger {
    pub roots: Vec<Root>,
    pub leaves: Vec<Leaf>,
    /// Passwords, private keys and leased passwords, in the order in which they were stored.
    stored: Vec<Hidden>,
    last_password: Option<usize>,
    passwords: usize,
    last_hash: Option<Hidden>,
    pub leases: LeaseLedger,
    /// How many events have called for a new root, a new leaf, or a new password.
    pub root_causes: usize,
    pub leaf_causes: usize,
    pub password_causes: usize,
    undos_asked: usize,
    undos_done: usize,
    /// For each request annotation that must lead to something, the values that were stored before it.
    pub owed: BTreeMap<String, Vec<Hidden>>,
    /// The moment at which somebody else last changed an object.
    disturbed: BTreeMap<ObjectRef, usize>,
    trusted_since: BTreeMap<(ObjectRef, usize), Timestamp>,
    /// How much of a wait may have been lost to jumps of the replicas' clock.
    pub clock_error: SignedDuration,
    /// There was a time when nothing said which Service to look behind.
    pub service_unknown: bool,
    pub state_was_lost: bool,
    chains: Vec<(Hidden, Chain)>,
}

impl Ledger {
    pub fn chain(&mut self, text: &Hidden) -> Chain {
        if let Some((_, chain)) = self.chains.iter().find(|(known, _)| known == text) {
            return chain.clone();
        }
        let chain = Chain::parse(text.expose()).unwrap();
        self.chains.push((text.clone(), chain.clone()));
        chain
    }

    pub fn note_disturbance(&mut self, object: &ObjectRef, moment: usize) {
        self.disturbed.insert(object.clone(), moment);
    }

    pub fn was_disturbed(&self, object: &ObjectRef, since: usize) -> bool {
        self.disturbed.get(object).is_some_and(|moment| *moment > since)
    }

    pub fn note_plan(&mut self, clock: Timestamp, from_old_spec: bool) {
        for root in &mut self.roots {
            root.latest_clock = root.latest_clock.max(clock);
        }
        // Going back to the old spec is an edit, and so is coming forward again.
        if from_old_spec {
            self.root_causes += 2;
            self.leases.note_cause();
            self.leases.note_cause();
        }
    }

    /// A leaf and its root may both fall due.
    pub fn note_aging(&mut self) {
        self.root_causes += 1;
        self.leaf_causes += 1;
    }

    pub fn note_request(&mut self, request: &str, cluster: &Cluster) {
        match request {
            "refresh" | "cancel" => return,
            "undo.admin" => {
                self.password_causes += 1;
                self.undos_asked += 1;
                return;
            }
            "rotate.admin" => self.password_causes += 1,
            "rotate.login" => self.leases.note_cause(),
            "rotate.tls" => self.leaf_causes += 1,
            _ => self.root_causes += 1,
        }
        // A value that is there from the start counts as handled.
        if cluster.state().is_some() && !self.state_was_lost {
            self.owed.insert(request.into(), self.stored.clone());
        }
    }

    pub fn note_chart(&mut self, served: &ForeignPki, rendered: &ForeignPki, moment: usize) {
        let root = self.note_root(&served.ca.certificate, moment);
        self.leaves.push(Leaf { certificate: served.leaf.certificate.clone(), root, published_until: START });
        // Without its CA, a certificate can only stand as its own root.
        self.note_root(&rendered.leaf.certificate, moment);
        if served.leaf.certificate != rendered.leaf.certificate {
            self.leaf_causes += 1;
        }
        // Its CA has no key, so the first reissue needs a new one.
        self.root_causes += 1;
    }

    fn note_root(&mut self, certificate: &Certificate, staged_at: usize) -> usize {
        self.roots.iter().position(|root| root.certificate == *certificate).unwrap_or_else(|| {
            let is_persisted = certificate.profile().common_name.starts_with(PERSISTED_CA);
            let certificate = certificate.clone();
            self.roots.push(Root { certificate, staged_at, latest_clock: START, revoked: false, is_persisted });
            self.roots.len() - 1
        })
    }

    fn note_state(&mut self, before: Option<&State>, state: &State, seen_at: usize) -> Verdict {
        if before.is_some_and(|before| before.requests.get("revoke") != state.requests.get("revoke")) {
            for root in &mut self.roots {
                root.revoked = true;
            }
        }
        for root in state.authorities.values().flat_map(|set| [&set.active, set.newest()]) {
            for anchor in &root.anchors {
                self.note_root(anchor, seen_at);
            }
        }
        let leased = state.leases.get("login").map(|lease| &lease.values.fields);
        if let Some(fields) = leased {
            self.leases.note_stored(fields);
        }
        let passwords = state.passwords.values().filter_map(|fields| fields.get("value"));
        let keys = state.issued.values().filter_map(|issued| issued.pair.key.as_ref());
        for value in passwords.chain(keys).chain(leased.map(|fields| &fields["password"])) {
            if !self.stored.contains(value) {
                self.stored.push(value.clone());
            }
        }
        let is_own = |root: &&Root| root.certificate.not_before() > START - days(1);
        let made = self.roots.iter().filter(is_own).count();
        ensure(made <= 1 + self.root_causes, Promise::Once, || format!("{made} roots were made"))
    }

    /// Where a value stands among those that were stored.
    fn place_of(&self, value: &Hidden) -> Option<usize> {
        self.stored.iter().rposition(|stored| stored == value)
    }

    pub fn leaf(&self, certificate: &Certificate) -> Option<&Leaf> {
        self.leaves.iter().find(|leaf| leaf.certificate == *certificate)
    }

    fn has_expired(&self, leaf: &Leaf) -> bool {
        self.roots[leaf.root].latest_clock >= leaf.certificate.not_after()
    }
}

/// The bundle in a target or in a Secret's `ca.crt`, if the object exists.
pub fn bundle<'o>(objects: &'o Objects, object: &ObjectRef) -> Option<&'o str> {
    let bytes = match object.kind {
        Kind::Secret => objects.secrets.get(object)?.data.get("ca.crt").map(Hidden::expose),
        _ => objects.targets.get(object)?.entries.values().next().map(|entry| entry.bundle.as_slice()),
    };
    Some(str::from_utf8(bytes.unwrap_or_default()).unwrap())
}

pub fn trusts(bundle: Option<&str>, root: &Certificate) -> bool {
    bundle.is_some_and(|bundle| bundle.contains(root.pem()))
}

impl World {
    pub fn judge(&mut self, sent: &Sent) -> Verdict {
        let moment = self.cluster.moment();
        let before = self.cluster.past[moment - 1].clone();
        let object = &sent.write.object;
        match &sent.write.change {
            Change::State { state, .. } => {
                self.judge_round_trip(state)?;
                let before = before.state.as_ref().map(|(_, state)| &**state);
                if let Some(before) = before {
                    self.note_steps_back(before, state);
                }
                self.ledger.note_state(before, state, sent.seen_at.secrets.min(sent.seen_at.targets))?;
                return self.judge_direction(before, state);
            }
            Change::Secret { .. } if *object == *WEB => self.judge_pair(sent, &before)?,
            Change::Secret { .. } if *object == *CONFIG => return self.judge_config(),
            Change::Secret { .. } if *object == *LOGIN => return self.judge_login(),
            Change::Secret { .. } | Change::Target { .. } => {}
            Change::Meta(_) | Change::Restart { .. } | Change::Withdraw { .. } | Change::Delete => return Ok(()),
        }
        self.judge_persisted_roots(object)?;
        self.judge_bundle(object, &before)
    }

    fn judge_round_trip(&self, written: &State) -> Verdict {
        if let Some(fault) = &self.cluster.state_fault {
            return ensure(false, Promise::StateRoundTrips, || fault.to_string());
        }
        let is_same = self.cluster.state().is_some_and(|decoded| **decoded == *written);
        ensure(is_same, Promise::StateRoundTrips, || "the state was decoded as another".into())
    }

    pub fn published(&mut self, objects: &Objects) -> Option<Chain> {
        Some(self.ledger.chain(objects.secrets.get(&WEB)?.data.get("tls.crt")?))
    }

    /// No write makes anything distrust a certificate that may still be served, or trust a stranger.
    fn judge_bundle(&mut self, object: &ObjectRef, before: &Objects) -> Verdict {
        let after = self.cluster.live.clone();
        let published = self.published(&after);
        let (old, new) = (bundle(before, object), bundle(&after, object));
        for (number, root) in self.ledger.roots.iter().enumerate() {
            if trusts(new, &root.certificate) && !trusts(old, &root.certificate) {
                self.ledger.trusted_since.insert((object.clone(), number), self.now);
            }
        }
        let in_pods = self.pods.iter().filter_map(|pod| pod.serves.as_ref()).map(|chain| (chain, false));
        for (chain, is_published) in in_pods.chain(published.iter().map(|chain| (chain, true))) {
            let Some(leaf) = self.ledger.leaf(chain.first()).filter(|leaf| !self.ledger.has_expired(leaf)) else {
                continue;
            };
            let root = &self.ledger.roots[leaf.root];
            let unverifiable = self.scenario.unverified || self.ledger.service_unknown;
            let overlapped = leaf.published_until + OVERLAP <= self.now + self.ledger.clock_error;
            let may_drop = !is_published && (root.revoked || (unverifiable && overlapped));
            let kept = trusts(new, &root.certificate) || !trusts(old, &root.certificate);
            let place = if is_published { "the Secret" } else { "a Pod" };
            let how = || format!("{object} dropped root {}, whose certificate is in {place}", leaf.root);
            ensure(kept || may_drop, Promise::TrustBeforeUse, how)?;
        }
        let stranger = trusts(new, &STRANGER.ca.certificate) && !self.ledger.state_was_lost;
        ensure(!stranger, Promise::TrustBeforeUse, || format!("{object} was made to trust a stranger"))
    }

    fn judge_pair(&mut self, sent: &Sent, before: &Objects) -> Verdict {
        let after = self.cluster.live.clone();
        let data = &after.secrets[&WEB].data;
        let keys = Vec::from_iter(data.keys());
        ensure(keys == ["ca.crt", "tls.crt", "tls.key"], Promise::WholeOrNothing, || format!("web holds {keys:?}"))?;
        let (old, chain) = (self.published(before), self.ledger.chain(&data["tls.crt"]));
        let certificate = chain.first();
        if let Some(old) = &old
            && let Some(leaf) = self.ledger.leaves.iter_mut().find(|leaf| leaf.certificate == *old.first())
        {
            leaf.published_until = self.now;
        }
        let old_key = before.secrets.get(&WEB).and_then(|secret| secret.data.get("tls.key"));
        if old.as_ref() == Some(&chain) && old_key == data.get("tls.key") {
            return Ok(());
        }
        let key = PrivateKey::parse(data["tls.key"].expose()).unwrap();
        ensure(certificate.matches(&key), Promise::WholeOrNothing, || "web holds halves of two pairs".into())?;
        let ledger = &mut self.ledger;
        ensure(ledger.stored.contains(&data["tls.key"]), Promise::Once, || "a key was published unstored".into())?;

        let top = chain.all().last().unwrap();
        let is_above = |root: &Root| root.certificate == *top || top.issued_by(&root.certificate);
        let root = ledger.roots.iter().position(is_above).expect("a stored certificate has a stored root");
        if ledger.leaf(certificate).is_none() {
            ledger.leaves.push(Leaf { certificate: certificate.clone(), root, published_until: self.now });
        }
        let (made, causes) = (ledger.leaves.len(), ledger.leaf_causes + ledger.root_causes);
        ensure(made <= 1 + causes, Promise::Once, || format!("{made} certificates were published"))?;
        let is_whole = trusts(bundle(&after, &WEB), &ledger.roots[root].certificate);
        ensure(is_whole, Promise::WholeOrNothing, || "web's ca.crt lacks the root of its tls.crt".into())?;
        self.judge_publication(sent, old, root, &after)
    }

    /// Nothing is published before all that must trust it do, and a new root has had time to settle.
    fn judge_publication(&self, sent: &Sent, old: Option<Chain>, number: usize, objects: &Objects) -> Verdict {
        let (ledger, owner) = (&self.ledger, &self.cluster.owner);
        let root = &ledger.roots[number];
        // Nothing fences the creation of a Secret, and another replica drops a root at once when it finds it expired.
        if old.is_none() && root.latest_clock >= root.certificate.not_after() {
            return Ok(());
        }
        let mut replaces_ours = false;
        if let Some(old) = &old {
            // Holding back helps nobody if the Secret holds a certificate from that root already, or an expired one.
            let helps_nobody = match ledger.leaf(old.first()) {
                Some(leaf) => leaf.root == number || ledger.has_expired(leaf),
                None => ledger.roots.iter().any(|root| root.latest_clock >= old.first().not_after()),
            };
            if helps_nobody {
                return Ok(());
            }
            replaces_ours = ledger.leaf(old.first()).is_some();
        }
        let mut trusting: Vec<_> = sent.spec.ca_bundles.iter().map(|target| owner.target(target)).collect();
        if self.scenario.trust && replaces_ours {
            trusting.push(secret("trust"));
        }
        for object in trusting {
            let Some(held) = bundle(objects, &object) else { continue };
            let is_known = !ledger.was_disturbed(&object, sent.seen_at.of(&object));
            // With two leaders, one may repair a target while the other starts `settle` from an older view.
            let is_calm = !ledger.was_disturbed(&object, root.staged_at) && !ledger.state_was_lost;
            let must_trust = is_known && (object.kind != Kind::Secret || is_calm);
            let how = || format!("a certificate from root {number} was published, which {object} does not trust");
            ensure(trusts(Some(held), &root.certificate) || !must_trust, Promise::TrustBeforeUse, how)?;
            if is_calm
                && replaces_ours
                && let Some(since) = ledger.trusted_since.get(&(object.clone(), number))
            {
                let settled = *since + SETTLE <= self.now + ledger.clock_error;
                ensure(settled, Promise::TrustBeforeUse, || format!("{object} had no time to take in root {number}"))?;
            }
        }
        Ok(())
    }

    fn judge_config(&mut self) -> Verdict {
        let data = self.data(&CONFIG).unwrap().clone();
        let text = |key: &str| data.get(key).map_or("", |value| str::from_utf8(value.expose()).unwrap());
        let url = format!("{}:{}", text("user").replace("user", "password"), text("admin"));
        let is_hashed = text("hash").starts_with(text("admin"));
        let has_all_keys = if self.scenario.hashed { data.len() == 4 && is_hashed } else { data.len() == 3 };
        let whole = has_all_keys && text("url") == url;
        ensure(whole, Promise::WholeOrNothing, || "config mixes two versions, or lacks a key".into())?;
        self.judge_persisted_password(&data["admin"])?;

        let ledger = &mut self.ledger;
        let place = ledger.place_of(&data["admin"]);
        ensure(place.is_some(), Promise::Once, || "a password was published unstored".into())?;
        ensure(place >= ledger.last_password, Promise::Once, || "an earlier password came back".into())?;
        let is_new = place != ledger.last_password;
        let is_kept =
            self.scenario.start == Start::Empty || ledger.password_causes > 0 || text("admin") == "from-the-chart";
        // A recovery knows a real hash by its form, which the stand-in lacks.
        let may_rehash = is_new || ledger.state_was_lost;
        let hash = data.get("hash").cloned();
        ensure(may_rehash || hash == ledger.last_hash, Promise::Once, || "a password was hashed twice".into())?;
        if is_new {
            ledger.passwords += 1;
        }
        (ledger.last_password, ledger.last_hash) = (place, hash);
        let asked = ledger.passwords <= 1 + ledger.password_causes;
        ensure(asked && is_kept, Promise::Once, || "the password changed unasked".into())
    }

    /// An object in a trace, with roots by their number.
    pub fn describe(&self, object: &ObjectRef) -> String {
        let roots = |bundle: &str| {
            let number = |one: &Certificate| self.ledger.roots.iter().position(|root| root.certificate == *one);
            let name = |one: &Certificate| number(one).map_or("new".into(), |number| number.to_string());
            Certificate::salvage(bundle.as_bytes()).iter().map(name).collect::<Vec<_>>().join(",")
        };
        let Some(state) = self.cluster.state().filter(|_| *object == self.cluster.owner.state_secret()) else {
            return format!("trusts [{}]", roots(bundle(&self.cluster.live, object).unwrap_or_default()));
        };
        let sets = state.authorities.iter().map(|(name, set)| {
            let all = roots(&set.bundle(&[]).iter().map(|one| one.pem()).collect::<String>());
            format!("{name} [{all}]{}", if set.is_trusting() { " trusting" } else { "" })
        });
        let issued = state.issued.iter().map(|(name, issued)| format!("{name} under {}", roots(issued.anchor.pem())));
        format!("revision {}, fence {}, {:?}", state.revision, state.fence, Vec::from_iter(sets.chain(issued)))
    }
}
