//! The fields of each source, as they may be published now.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    layout::{Output, origin},
    planner::Planner,
};
use crate::{
    api::{
        CA_CRT, STATE_TYPE, SecretRef, Source, TLS_CRT, TLS_KEY, TOKEN_TYPES,
        annotations::{ALLOW, grants},
    },
    material::{Certificate, Fields, Hidden},
    model::{
        Fault, Reason, Values,
        state::{Authority, Fetched, Pair},
        tasks::*,
    },
};

/// Larger sources are not copied into the state, which they could fill.
const LARGEST_KEPT: usize = 64 * 1024;

pub(super) type Sources<'a> = BTreeMap<&'a str, Result<Arc<Values>, Fault>>;

pub(super) fn lost(source: &str) -> Fault {
    let advice = format!("restore the state, or set secretsource.dev/rotate.{source} to make a new one");
    Fault::stalled(Reason::ValueLost, format!("its value was published but cannot be read back; {advice}"))
}

pub(super) fn pem(certificates: &[&Certificate]) -> Vec<u8> {
    certificates.iter().map(|certificate| certificate.pem()).collect::<String>().into_bytes()
}

impl Authority {
    fn ca_crt(&self) -> Hidden {
        let bundle = self.bundle(&[]);
        let same = |adopted: &[Certificate]| {
            adopted.iter().all(|one| bundle.contains(&one)) && bundle.iter().all(|one| adopted.contains(one))
        };
        match &self.adopted_bundle {
            Some(adopted) if same(adopted.all()) => adopted.text(),
            _ => Hidden::new(pem(&bundle)),
        }
    }
}

fn pair_fields(pair: Option<&Pair>) -> Fields {
    let Some(pair) = pair else { return Fields::new() };
    [(TLS_CRT.into(), pair.chain.text())].into_iter().chain(pair.key.clone().map(|key| (TLS_KEY.into(), key))).collect()
}

impl<'a> Planner<'a> {
    /// What a `vault` or `secret` source holds. Through a passing fault, that is what it last held.
    pub(super) fn fetch(&mut self, name: &'a str, source: &Source) -> Result<Arc<Values>, Fault> {
        let location = match source.role() {
            crate::api::Role::Fetched(crate::api::Fetched::Secret(secret)) => return self.read_secret(secret),
            crate::api::Role::Fetched(crate::api::Fetched::Remote(location)) => location,
            _ => return Err(Fault::retry(Reason::Internal, "it is not fetched")),
        };
        match self.reply(Fetch { location }) {
            Some(Reply { answer: Some(values), fault, .. }) if !fault.as_ref().is_some_and(Fault::is_denial) => {
                self.note(name, fault.clone().map_or(Ok(()), Err));
                Ok(values.clone())
            }
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            _ => Err(Fault::pending("waiting for Vault")),
        }
    }

    fn read_secret(&self, source: &SecretRef) -> Result<Arc<Values>, Fault> {
        let owner = &self.seen.owner;
        let object = owner.source_secret(source);
        if let Some(fault) = self.seen.unreadable.get(&object) {
            return Err(fault.clone().at(&object));
        }
        let live = self.seen.secrets.get(&object);
        let allow = live.and_then(|live| live.meta.annotations.get(ALLOW));
        let consents = allow.is_some_and(|allow| grants(allow, &owner.namespace, &owner.name, None, false));
        // One message for both, so that a tenant cannot learn which Secrets exist elsewhere.
        if object.namespace != owner.namespace && !consents {
            let message = format!("{object} does not exist or does not consent; annotate it with {ALLOW}: {owner}");
            return Err(Fault::waiting(Reason::NotAllowed, message));
        }
        match live {
            None => Err(Fault::waiting(Reason::SecretMissing, format!("{object} does not exist"))),
            Some(live)
                if live.type_ == STATE_TYPE
                    || (object.namespace != owner.namespace && TOKEN_TYPES.contains(&&*live.type_)) =>
            {
                Err(Fault::stalled(
                    Reason::NotAllowed,
                    format!("{object} has type {}, which is not a source", live.type_),
                ))
            }
            Some(live) => {
                // Reading back what we write there would feed a template its own output for ever.
                let ours = live.meta.mark_of(owner).map(|mark| mark.keys).unwrap_or_default();
                let fields = live.data.iter().filter(|(key, _)| !ours.contains(*key));
                let fields = fields.map(|(key, value)| (key.clone(), value.clone())).collect();
                Ok(Arc::new(Values { fields, nulls: Vec::new() }))
            }
        }
    }

    pub(super) fn resolve_sources(&mut self, outputs: &[Output]) -> Sources<'a> {
        let mixed = mixed_sources(outputs);
        if !self.frozen {
            self.state.fetched.retain(|name, _| mixed.contains(name.as_str()));
        }
        let used = |name: &str| outputs.iter().any(|output| output.uses_of(name).next().is_some());
        let sources = self.spec.sources.iter().filter(|(name, _)| used(name));
        sources
            .map(|(name, source)| (name.as_str(), self.resolve(name, source, mixed.contains(name.as_str()))))
            .collect()
    }

    fn resolve(&mut self, name: &'a str, source: &'a Source, mixed: bool) -> Result<Arc<Values>, Fault> {
        if self.state.lost.contains(name) {
            return Err(lost(name));
        }
        let root = self.spec.root_of(name);
        let authority = root.and_then(|root| self.state.authorities.get(root));
        let fields = match source {
            Source::Vault(_) | Source::Secret(_) if root.is_none() => return self.resolve_fetched(name, source, mixed),
            Source::Vault(_) | Source::Secret(_) if self.faults.get(name).is_some_and(Fault::is_denial) => None,
            Source::Vault(_) | Source::Secret(_) => {
                authority.and_then(|authority| Some(authority.active.values.as_ref()?.fields.clone()))
            }
            Source::VaultLease(_) => {
                return self
                    .state
                    .leases
                    .get(name)
                    .map(|lease| lease.values.clone())
                    .ok_or_else(|| self.why_absent(name));
            }
            Source::VaultPki(_) => authority.map(|_| Fields::new()),
            Source::Password(_) => self.state.passwords.get(name).cloned(),
            Source::Key(_) => self.state.keys.get(name).cloned(),
            Source::Ca(ca) if ca.issuer.is_none() => {
                authority.map(|authority| pair_fields(Some(&authority.active.pair)))
            }
            Source::Ca(_) => authority.map(|_| pair_fields(self.state.issued.get(name).map(|issued| &issued.pair))),
            Source::Certificate(_) => {
                authority.and(self.state.issued.get(name)).map(|issued| pair_fields(Some(&issued.pair)))
            }
        };
        let mut fields = fields.ok_or_else(|| self.why_absent(name))?;
        fields.extend(authority.map(|authority| (CA_CRT.into(), authority.ca_crt())));
        Ok(Arc::new(Values { fields, nulls: Vec::new() }))
    }

    pub(super) fn why_absent(&self, name: &str) -> Fault {
        let fault = self.barred.get(name).or(self.faults.get(name)).cloned().or_else(|| self.state_refusal());
        fault.unwrap_or_else(|| Fault::pending("it has no value yet"))
    }

    fn resolve_fetched(&mut self, name: &'a str, source: &Source, mixed: bool) -> Result<Arc<Values>, Fault> {
        let fetched = self.fetch(name, source);
        self.note(name, fetched.as_ref().map(drop).map_err(Fault::clone));
        if !mixed {
            return fetched;
        }
        let settings = origin(self.seen, source);
        match fetched {
            Ok(values) if !self.frozen => {
                let size: usize = values.fields.values().map(|value| value.expose().len()).sum();
                match size {
                    ..=LARGEST_KEPT => {
                        self.state.fetched.insert(name.into(), Fetched { settings, values: values.clone() })
                    }
                    _ => self.state.fetched.remove(name),
                };
                Ok(values)
            }
            Err(fault) if !fault.is_denial() => {
                let last = self.state.fetched.get(name).filter(|last| last.settings == settings);
                last.map(|last| last.values.clone()).ok_or(fault)
            }
            other => other,
        }
    }
}

/// Sources that share a template with another. The published text cannot stand in for one of them
/// when the other changes, so their last values are kept.
fn mixed_sources<'o>(outputs: &'o [Output]) -> BTreeSet<&'o str> {
    let mut mixed = BTreeSet::new();
    for output in outputs {
        let templates = output.uses.chunk_by(|a, b| a.key.is_some() && a.key == b.key);
        mixed.extend(templates.filter(|uses| uses.len() > 1).flatten().map(|used| used.source));
    }
    mixed
}
