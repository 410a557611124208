//! Leaves and intermediates: when they are issued, and by whom.

use jiff::{SignedDuration, Timestamp};

use super::{
    layout::Output,
    persist::{Keeping, Want},
    planner::{Planner, after},
    roots::reads,
    settings::Settings,
};
use crate::{
    api::{PkiSource, Source, TLS_CRT, TLS_KEY},
    material::{self, BACKDATE, Certificate, PrivateKey},
    model::{
        Fault, Reason,
        state::{Ask, Chain, Issued, Pair, Root},
        tasks::*,
    },
};

/// A shorter one would be renewed in a tight loop.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(2);

/// The CA that signs for a source now.
pub(super) struct Signer {
    pair: Pair,
    anchor: Certificate,
}

impl Signer {
    fn not_after(&self) -> Timestamp {
        self.pair.chain.all().iter().map(Certificate::not_after).fold(self.anchor.not_after(), Timestamp::min)
    }
}

impl<'a> Planner<'a> {
    pub(super) fn keep_issued(&mut self, outputs: &[Output]) {
        let mut sources: Vec<_> = self.spec.sources.iter().collect();
        sources.sort_by_key(|(name, _)| self.spec.lineage(name).count());
        for (name, source) in sources {
            if let Some(settings) = Settings::of_issued(self.seen, name, source) {
                self.succeed(name, outputs);
                self.follow_root(name);
                if self.may_make(name) {
                    let result = self.keep_one(name, source, &settings, outputs);
                    self.note(name, result);
                }
            }
        }
    }

    /// Whether a certificate is old, or was made while the clock was far ahead.
    pub(super) fn is_due(&mut self, pair: &Pair, renewal: Timestamp) -> bool {
        self.reached(renewal) || pair.chain.first().not_before().min(pair.born) > after(self.now, BACKDATE)
    }

    /// When a certificate gets another root, by an edit or by adoption, that root's set takes in
    /// all that the certificate's users trust now, and the move waits for a Trust step.
    fn follow_root(&mut self, name: &str) {
        let Some((root, issued)) = self.spec.root_of(name).zip(self.state.issued.get_mut(name)) else { return };
        if issued.root == root || !self.state.authorities.contains_key(root) {
            return;
        }
        let former = self.state.authorities.get(&issued.root).map(|former| former.bundle(&[])).unwrap_or_default();
        let trusted: Vec<_> = former.into_iter().chain([&issued.anchor]).cloned().collect();
        if let Some(authority) = self.state.authorities.get_mut(root) {
            authority.retire(trusted);
            if !authority.active.anchors.contains(&issued.anchor) {
                (authority.receiving, authority.trusted_since) = (true, None);
            }
        }
        issued.root = root.into();
    }

    /// The certificate of the CA that signs for `name`, if there is one yet.
    pub(super) fn signer_fingerprint(&self, name: &str) -> String {
        self.signer(name).map(|signer| signer.pair.chain.first().fingerprint().into()).unwrap_or_default()
    }

    fn signer(&self, name: &str) -> Option<Signer> {
        let root = self.spec.root_of(name)?;
        match self.spec.sources.get(name)?.issuer().filter(|issuer| *issuer != root) {
            Some(issuer) => {
                let Issued { pair, anchor, .. } = self.state.issued.get(issuer)?.clone();
                Some(Signer { pair, anchor })
            }
            None => {
                let active = &self.state.authorities.get(root)?.active;
                Some(Signer { pair: active.pair.clone(), anchor: active.anchors.first()?.clone() })
            }
        }
    }

    fn keep_one(
        &mut self,
        name: &'a str,
        source: &'a Source,
        settings: &Settings,
        outputs: &[Output],
    ) -> Result<(), Fault> {
        let root = self.spec.root_of(name).unwrap_or(name);
        let issuer = source.issuer().unwrap_or(name);
        let Some(authority) = self.state.authorities.get(root) else { return Err(self.issuer_fault(root)) };
        let (receiving, anchors) = (authority.receiving, authority.active.anchors.clone());
        let current = self.state.issued.get(name).cloned();
        let (signer, signer_id) = (self.signer(name), self.signer_fingerprint(name));
        let moving = current.as_ref().is_some_and(|current| !anchors.contains(&current.anchor));

        let needed = match &current {
            // An intermediate that only adopted certificates name is not made before one of them needs it.
            None => !self.only_adopted_below(name) || reads(outputs, name, TLS_CRT) || reads(outputs, name, TLS_KEY),
            Some(current) => {
                if current.pair.settings != settings.digest {
                    self.outdated.insert(name);
                }
                let limit = signer.as_ref().filter(|signer| signer.pair.key.is_some() || self.pki(issuer).is_some());
                self.is_worn(name, settings, &current.pair, limit.map(Signer::not_after))
                    || moving
                    || current.signer != signer_id
                    || current.pair.settings != settings.digest
                    || (current.pair.key.is_none() && reads(outputs, name, TLS_KEY))
            }
        };
        let want = Want::new(self.state.asked.get(name), needed);
        let persist = source.persist_path();
        if want == Want::Nothing && persist.is_none() {
            return Ok(());
        }
        let held = moving
            && receiving
            && current.as_ref().is_some_and(|current| current.pair.chain.first().not_after() > self.now);
        let make = |planner: &mut Self| {
            let signer = planner.able_signer(issuer, root, signer.as_ref(), &anchors)?;
            match planner.pki(issuer) {
                _ if held => Err(Fault::pending("waiting until its new root is trusted")),
                Some(pki) => planner.sign_in_vault(name, issuer, settings, pki, signer),
                None => planner.make_pair(name, settings, Some(signer)),
            }
            .map(|pair| (pair, signer.anchor.clone()))
        };
        let (pair, anchor) = match persist {
            None => make(self)?,
            Some(path) if !held => match self.persisted_intermediate(name, path, settings, want, &anchors, make)? {
                Some(found) => found,
                None => return Ok(()),
            },
            Some(_) => return make(self).map(drop),
        };
        if current.is_some() {
            self.announce(Reason::Reissued, format!("source {name} has a new certificate"));
        }
        self.outdated.remove(name);
        self.state.asked.remove(name);
        self.state.issued.insert(name.into(), Issued { pair, anchor, root: root.into(), signer: signer_id });
        Ok(())
    }

    fn only_adopted_below(&self, name: &str) -> bool {
        let mut children = self.spec.sources.iter().filter(|(_, source)| source.issuer() == Some(name)).peekable();
        children.peek().is_some()
            && children.all(|(child, _)| match self.state.issued.get(child) {
                Some(issued) => issued.signer.is_empty(),
                None => self.only_adopted_below(child),
            })
    }

    /// Whether a certificate is due, and a new one would last longer than it does.
    fn is_worn(&mut self, name: &'a str, settings: &Settings, pair: &Pair, limit: Option<Timestamp>) -> bool {
        let renewal = settings.renewal_time(pair);
        let due = self.is_due(pair, renewal);
        let Some(limit) =
            limit.filter(|limit| pair.chain.first().not_after() >= *limit && pair.born <= after(self.now, BACKDATE))
        else {
            self.renewals.insert(name, renewal);
            return due;
        };
        let root = self.spec.root_of(name).unwrap_or(name);
        // One that ends with a root of ours is renewed when that root is.
        let own_root = self.spec.sources.get(root).and_then(|source| Settings::of_root(self.seen, root, source));
        if let Some((own, authority)) = own_root.zip(self.state.authorities.get(root)) {
            self.renewals.insert(name, own.renewal_time(&authority.active.pair));
        }
        if due && self.spec.sources.get(root).is_some_and(|root| !root.is_made_here()) {
            let message = format!(
                "source {name} cannot be renewed past {limit}, when its CA expires; replace the CA of source {root}"
            );
            self.degraded.push(Fault::waiting(Reason::IssuerExpiring, message));
        }
        false
    }

    fn pki(&self, issuer: &str) -> Option<&'a PkiSource> {
        match self.spec.sources.get(issuer)? {
            Source::VaultPki(pki) => Some(pki),
            _ => None,
        }
    }

    fn issuer_fault(&self, issuer: &str) -> Fault {
        match self.faults.get(issuer).or(self.barred.get(issuer)) {
            Some(fault) => fault.clone().at(format_args!("issuer {issuer}")),
            None => Fault::pending(format!("waiting for its issuer {issuer}")),
        }
    }

    /// The signer, if it can sign under the active root. One of our own that has no key is asked to renew itself.
    fn able_signer<'s>(
        &mut self,
        issuer: &str,
        root: &str,
        signer: Option<&'s Signer>,
        anchors: &[Certificate],
    ) -> Result<&'s Signer, Fault> {
        if self.faults.get(issuer).is_some_and(Fault::is_denial) {
            return Err(self.issuer_fault(issuer));
        }
        let can_sign = |signer: &&Signer| match self.pki(issuer) {
            Some(_) => {
                self.state.authorities.get(root).is_some_and(|authority| authority.staged.is_none())
                    && signer.pair.settings != super::roots::ADOPTED
            }
            None => signer.pair.key.is_some(),
        };
        match signer.filter(can_sign) {
            Some(signer) if signer.not_after() <= self.now => match self.faults.contains_key(issuer) {
                true => Err(self.issuer_fault(issuer)),
                false => Err(Fault::waiting(
                    Reason::InvalidCa,
                    format!("its issuer {issuer} expired at {}", signer.not_after()),
                )),
            },
            Some(signer) if anchors.contains(&signer.anchor) => Ok(signer),
            Some(_) => Err(self.issuer_fault(issuer)),
            None => {
                if issuer != root {
                    self.state.asked.entry(issuer.into()).or_default();
                } else if self.spec.sources.get(root).is_some_and(Source::is_made_here)
                    && let Some(authority) =
                        self.state.authorities.get_mut(root).filter(|authority| authority.staged.is_none())
                {
                    authority.asked.get_or_insert_with(Ask::default);
                }
                Err(self.issuer_fault(issuer))
            }
        }
    }

    /// A new key and its certificate, self-signed without a signer.
    pub(super) fn make_pair(
        &mut self,
        name: &str,
        settings: &Settings,
        signer: Option<&Signer>,
    ) -> Result<Pair, Fault> {
        let signing_key = signer
            .and_then(|signer| signer.pair.key.as_ref())
            .map(|key| PrivateKey::parse(key.expose()))
            .transpose()?;
        let key = self.new_key(name, settings.algorithm)?;
        let end = after(self.now, settings.life).min(signer.map_or(Timestamp::MAX, Signer::not_after));
        let issuer = signer.map(|signer| signer.pair.chain.first()).zip(signing_key.as_ref());
        let certificate = material::issue(&settings.profile, &key, self.now, end, issuer)?;
        self.state.next_turn(name);
        let issuers =
            signer.iter().flat_map(|signer| signer.pair.chain.all()).filter(|issuer| !issuer.issued_by(issuer));
        let chain = Chain::new(certificate, issuers.cloned());
        Ok(Pair { chain, key: Some(key.to_pem(settings.format)?), settings: settings.digest.clone(), born: self.now })
    }

    fn sign_in_vault(
        &mut self,
        name: &str,
        issuer: &str,
        settings: &Settings,
        pki: &PkiSource,
        signer: &Signer,
    ) -> Result<Pair, Fault> {
        let (source, turn, profile) = (name.to_string(), self.state.turn(name), settings.profile.clone());
        let request = GenerateRequest {
            source: source.clone(),
            epoch: turn,
            algorithm: settings.algorithm,
            profile: profile.clone(),
        };
        let SigningRequest { key, pem } = self.ask(request)?;
        // Vault refuses a life past its CA's. The exact time left would name another errand each second.
        let left = signer.not_after().duration_since(self.now);
        let life = if settings.life < left { settings.life } else { coarse(left) };
        let remote = crate::api::RemoteIssuer::Vault(pki.clone());
        let chain = self.ask(Sign { source, epoch: turn, issuer: remote, request: pem.clone(), profile, life })?;
        let refused = || Fault::stalled(Reason::InvalidValue, "Vault answered with a certificate for another key");
        let leaf = chain.first().filter(|leaf| leaf.matches(key)).ok_or_else(refused)?;
        if leaf.not_after() <= after(self.now, SHORTEST_LIFE) {
            return Err(Fault::stalled(
                Reason::InvalidValue,
                "Vault's certificate expires at once; check its clock and the role's TTL",
            ));
        }
        let pool = [chain.as_slice(), signer.pair.chain.all(), std::slice::from_ref(&signer.anchor)].concat();
        let signed = Root::above(leaf, &pool, None, "");
        if !leaf.path(&pool).contains(&signer.anchor) {
            if self.state.turn(issuer) <= turn {
                self.state.turns.insert(issuer.into(), turn.saturating_add(1));
            }
            return Err(Fault::waiting(
                Reason::InvalidCa,
                "Vault signs under another root than the one that it shows for the role",
            ));
        }
        self.state.next_turn(name);
        let key = Some(key.to_pem(settings.format)?);
        Ok(Pair { chain: signed.pair.chain, key, settings: settings.digest.clone(), born: self.now })
    }

    /// The intermediate to take from Vault, if it is new to us. One under another root is left to
    /// the cluster that is further on in a rotation, unless we need one now.
    fn persisted_intermediate(
        &mut self,
        name: &'a str,
        path: &'a str,
        settings: &Settings,
        want: Want,
        anchors: &[Certificate],
        make: impl Fn(&mut Self) -> Result<(Pair, Certificate), Fault>,
    ) -> Result<Option<(Pair, Certificate)>, Fault> {
        let draft = |planner: &mut Self, _: Option<&_>| {
            make(planner).map(|(pair, anchor)| pair.fields(&anchor).unwrap_or_default())
        };
        let local = self.state.issued.get(name).and_then(|issued| issued.pair.fields(&issued.anchor));
        let kept = self.persist(Keeping { source: name, path, local: local.clone(), want: want.clone() }, draft)?;
        if local.is_some_and(|local| local.get(TLS_CRT) == kept.fields.get(TLS_CRT)) {
            if kept.done {
                self.state.asked.remove(name);
            }
            return Ok(None);
        }
        let found = Root::from_fields(&kept.fields, &settings.digest)
            .map_err(|fault| fault.at(format_args!("persist path {path}")))?;
        match found.anchors.into_iter().find(|anchor| anchors.contains(anchor)) {
            Some(anchor) => Ok(kept.done.then_some((found.pair, anchor))),
            None if want == Want::Nothing || !kept.done => Ok(None),
            None => {
                let keeping = Keeping { source: name, path, local: Some(kept.fields), want: Want::Another };
                self.persist(keeping, draft).map(|_| None)
            }
        }
    }
}

/// Less than `time`, by at most half, and the same for a long while as `time` runs down.
fn coarse(time: SignedDuration) -> SignedDuration {
    let seconds = (time.as_secs() - time.as_secs() / 16).max(1);
    let step = 1 << seconds.ilog2().saturating_sub(2);
    SignedDuration::from_secs(seconds / step * step)
}
