//! The first step of a rotation: a new root, made by us or supplied, is staged.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    layout::Output,
    persist::{Keeping, Want},
    planner::{Planner, after},
    settings::Settings,
};
use crate::{
    api::{CA_CRT, Source, TLS_CRT, TLS_KEY},
    material::{BACKDATE, Certificate, Fields, Hidden, PrivateKey},
    model::{
        Fault, Reason, Values,
        state::{Authority, Chain, Pair, Root},
        tasks::*,
    },
};

/// In place of a digest of settings, for a root that somebody else makes.
const SUPPLIED: &str = "supplied";
/// The same, for the root of an adopted certificate before its supplied issuer has been read.
pub(super) const ADOPTED: &str = "adopted";

fn invalid(message: impl Into<String>) -> Fault {
    Fault::stalled(Reason::InvalidCa, message)
}

fn field<'f>(fields: &'f Fields, name: &str) -> Result<&'f [u8], Fault> {
    let missing = || Fault::waiting(Reason::KeyMissing, format!("it has no key {name}"));
    fields.get(name).map(Hidden::expose).ok_or_else(missing)
}

impl Pair {
    /// A pair that was made elsewhere.
    pub(super) fn found(chain: Chain, key: Option<Hidden>, settings: &str) -> Self {
        let (start, end) = (chain.first().not_before(), chain.first().not_after());
        let born = Some(after(start, BACKDATE)).filter(|born| *born < end).unwrap_or(start);
        Self { chain, key, settings: settings.into(), born }
    }

    /// Its fields as they are persisted. `None` without a key.
    pub(super) fn fields(&self, anchor: &Certificate) -> Option<Fields> {
        let fields = [(TLS_CRT, self.chain.text()), (TLS_KEY, self.key.clone()?), (CA_CRT, Hidden::new(anchor.pem()))];
        Some(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

impl Root {
    /// The root above `signer`, as far as `pool` reaches.
    pub(super) fn above(signer: &Certificate, pool: &[Certificate], key: Option<Hidden>, settings: &str) -> Self {
        let path = signer.path(pool);
        let anchors = vec![path.last().unwrap_or(signer).clone()];
        let issuers = path.into_iter().skip(1).filter(|issuer| !issuer.issued_by(issuer));
        Self { anchors, pair: Pair::found(Chain::new(signer.clone(), issuers), key, settings), values: None }
    }

    /// A CA from `tls.crt`, `tls.key` and perhaps `ca.crt`. The signer is the certificate that the key belongs to.
    pub(super) fn from_fields(fields: &Fields, settings: &str) -> Result<Self, Fault> {
        let at = |name| move |error: crate::material::Error| invalid(error.0).at(name);
        let mut pool = Certificate::parse_all(field(fields, TLS_CRT)?).map_err(at(TLS_CRT))?;
        let key = PrivateKey::parse(field(fields, TLS_KEY)?).map_err(at(TLS_KEY))?;
        let signer = pool.iter().filter(|candidate| candidate.matches(&key)).max_by_key(|signer| signer.not_after());
        let signer = signer.cloned().ok_or_else(|| invalid("tls.key belongs to no certificate in tls.crt"))?;
        if !signer.is_ca() {
            return Err(invalid("the certificate in tls.crt is not a CA that may sign certificates"));
        }
        pool.extend(fields.get(CA_CRT).map(|text| Certificate::salvage(text.expose())).unwrap_or_default());
        Ok(Self::above(&signer, &pool, fields.get(TLS_KEY).cloned(), settings))
    }

    pub(super) fn not_after(&self) -> Timestamp {
        self.anchors.iter().map(Certificate::not_after).max().unwrap_or(Timestamp::MIN)
    }

    fn persisted(&self) -> Option<Fields> {
        self.pair.fields(self.anchors.first()?)
    }
}

impl<'a> Planner<'a> {
    pub(super) fn keep_roots(&mut self, outputs: &[Output]) {
        for name in self.spec.roots() {
            let result = match self.spec.sources.get(name) {
                Some(source @ (Source::Ca(_) | Source::Certificate(_))) if self.may_make(name) => {
                    self.keep_own_root(name, source, outputs)
                }
                Some(source) if !source.is_made_here() && !self.barred.contains_key(name) => {
                    self.keep_supplied_root(name, source)
                }
                _ => Ok(()),
            };
            self.note(name, result);
        }
    }

    fn keep_own_root(&mut self, name: &'a str, source: &'a Source, outputs: &[Output]) -> Result<(), Fault> {
        let Some(settings) = Settings::of_root(self.seen, name, source) else { return Ok(()) };
        let authority = self.state.authorities.get(name);
        let ask = authority.map_or_else(|| self.state.asked.get(name), |authority| authority.asked.as_ref()).cloned();
        // A revocation ends before the next rotation starts, or it would be put off and take the newer root too.
        let revoking = authority.filter(|authority| authority.revoking && authority.staged.is_none());
        if revoking
            .is_some_and(|authority| authority.active.not_after() > self.now && authority.active.pair.key.is_some())
            && !ask.as_ref().is_some_and(|ask| ask.revoke)
        {
            return Ok(());
        }
        let newest = authority.map(|authority| authority.newest().clone());
        let needed = newest.as_ref().is_none_or(|newest| {
            let renewal = settings.renewal_time(&newest.pair);
            if matches!(source, Source::Ca(_)) {
                self.renewals.insert(name, renewal);
            }
            let key_missing =
                newest.pair.key.is_none() && matches!(source, Source::Ca(_)) && reads(outputs, name, TLS_KEY);
            self.is_due(&newest.pair, renewal) || newest.pair.settings != settings.digest || key_missing
        });
        let want = Want::new(ask.as_ref(), needed);
        let make = |planner: &mut Self| -> Result<Root, Fault> {
            let pair = planner.make_pair(name, &settings, None)?;
            Ok(Root { anchors: vec![pair.chain.first().clone()], pair, values: None })
        };
        match source.persist_path() {
            None if want == Want::Nothing => return Ok(()),
            None => {
                let root = make(self)?;
                self.offer(name, root, false);
            }
            Some(path) => {
                let local = newest.as_ref().and_then(Root::persisted);
                let keeping = Keeping { source: name, path, local: local.clone(), want };
                let kept = self.persist(keeping, |planner, _| Ok(make(planner)?.persisted().unwrap_or_default()))?;
                if local.is_none_or(|local| local.get(TLS_CRT) != kept.fields.get(TLS_CRT)) {
                    let root = Root::from_fields(&kept.fields, &settings.digest);
                    self.offer(name, root.map_err(|fault| fault.at(format_args!("persist path {path}")))?, true);
                }
                if !kept.done {
                    return Ok(());
                }
            }
        }
        if newest.is_none() {
            self.state.asked.remove(name);
        }
        if let Some(authority) = self.state.authorities.get_mut(name) {
            authority.revoking |= authority.asked.take().is_some_and(|ask| ask.revoke);
        }
        Ok(())
    }

    fn keep_supplied_root(&mut self, name: &'a str, source: &'a Source) -> Result<(), Fault> {
        let root = match source {
            Source::VaultPki(pki) => {
                let issuer = crate::api::RemoteIssuer::Vault(pki.clone());
                let chain = self.ask(ReadIssuer { issuer, epoch: self.state.turn(name) })?;
                let signer = chain.first().ok_or_else(|| invalid("the PKI mount has no CA"))?;
                Root::above(signer, chain, None, SUPPLIED)
            }
            _ => {
                let values = self.fetch(name, source)?;
                let known = self.state.authorities.get(name).map(Authority::newest);
                let signs = self.spec.is_issuer(name);
                match known.filter(|known| known.values.as_ref() == Some(&values) && known.pair.key.is_some() == signs)
                {
                    Some(known) => known.clone(),
                    None => supplied(values, signs)?,
                }
            }
        };
        if self.spec.is_issuer(name) {
            let signer = root.pair.chain.first();
            if self.reached(signer.not_after().min(root.not_after())) {
                return Err(invalid(format!(
                    "its CA expired at {}; replace it",
                    signer.not_after().min(root.not_after())
                )));
            }
            if !self.reached(after(signer.not_before(), -BACKDATE)) {
                return Err(Fault::waiting(
                    Reason::InvalidCa,
                    format!("its CA is not valid before {}", signer.not_before()),
                ));
            }
        }
        self.offer(name, root, true);
        Ok(())
    }

    /// Makes `root` the newest. A `shared` root that it replaces while staged may be served elsewhere.
    fn offer(&mut self, name: &str, root: Root, shared: bool) {
        let Some(authority) = self.state.authorities.get_mut(name) else {
            self.state.authorities.insert(name.into(), Authority::new(root));
            return;
        };
        if *authority.newest() == root {
            return;
        }
        let within = |known: &Root| root.anchors.iter().all(|anchor| known.anchors.contains(anchor));
        if authority.active.pair.settings == ADOPTED && authority.staged.is_none() {
            let pool = [root.pair.chain.all(), &root.anchors].concat();
            let above = |anchor: &Certificate| anchor.path(&pool).pop().filter(|top| root.anchors.contains(top));
            if authority.active.anchors.iter().all(|anchor| above(anchor).is_some()) {
                // The adopted certificates come from this very CA, so nothing changes for them.
                for issued in self.state.issued.values_mut().filter(|issued| issued.root == name) {
                    if let Some(top) = above(&issued.anchor) {
                        issued.anchor = top;
                    }
                    if issued.signer == authority.active.pair.chain.first().fingerprint() {
                        issued.signer = root.pair.chain.first().fingerprint().into();
                    }
                }
                authority.active = root;
                authority.retire([]);
                return;
            }
        }
        if let Some(staged) = authority.staged.as_mut().filter(|staged| staged.anchors == root.anchors) {
            *staged = root;
            return;
        }
        let replaced = authority.staged.take().filter(|_| shared);
        authority.retire(replaced.into_iter().flat_map(|root| root.anchors));
        authority.trusted_since = None;
        if within(&authority.active) {
            authority.activate(root);
        } else {
            authority.staged = Some(root);
            self.announce(Reason::RootStaged, format!("source {name} has a new root, which is now being made trusted"));
        }
    }
}

/// The root in a fetched source: a CA if it `signs`, else whatever its `ca.crt` holds.
fn supplied(values: Arc<Values>, signs: bool) -> Result<Root, Fault> {
    let root = match signs {
        true => Root::from_fields(&values.fields, SUPPLIED)?,
        false => {
            let chain = Chain::parse(field(&values.fields, CA_CRT)?).map_err(|error| invalid(error.0).at(CA_CRT))?;
            let anchors = chain.all().to_vec();
            Root { anchors, pair: Pair::found(Chain::new(chain.first().clone(), []), None, SUPPLIED), values: None }
        }
    };
    Ok(Root { values: Some(values), ..root })
}

/// Whether some Secret needs this field of a source.
pub(super) fn reads(outputs: &[Output], source: &str, field: &str) -> bool {
    outputs.iter().any(|output| output.uses_of(source).any(|used| used.may_read(field)))
}
