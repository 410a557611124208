//! What goes into a truststore. Each root is there once, under the alias `<source>-<fingerprint>`.

use std::collections::{BTreeMap, BTreeSet};

use super::kept;
use crate::{
    api::{CA_CRT, Fetched, Role, Source},
    material::{Certificate, Hidden, pkcs12::Contents},
    model::{Fault, Reason},
    plan::encodings::{Gap, KeyContext, bundle},
};

/// The roots of each source of a truststore.
pub struct Roots<'a>(Vec<Share<'a>>);

struct Share<'a> {
    source: &'a str,
    given: Given,
}

enum Given {
    Pem(Hidden),
    /// The source fails, and keeps the roots that it has in the earlier store.
    AsBefore,
}

impl<'a> Roots<'a> {
    /// Fails if any source does.
    pub fn of_all(sources: &'a [String], key: &mut KeyContext) -> Result<Self, Gap> {
        Self::of(sources, key, Err)
    }

    /// Does without the sources that fail. As in `also`, one that is no longer allowed loses its roots.
    pub fn of_working(sources: &'a [String], key: &mut KeyContext) -> Result<Self, Gap> {
        Self::of(sources, key, |gap| match gap {
            Gap::SourceFails(ref fault) if fault.is_pending() => Err(gap),
            Gap::SourceFails(fault) if fault.is_denial() => Ok(Given::Pem(Hidden::default())),
            Gap::SourceFails(_) | Gap::Broken(_) => Ok(Given::AsBefore),
        })
    }

    fn of(sources: &'a [String], key: &mut KeyContext, on_gap: fn(Gap) -> Result<Given, Gap>) -> Result<Self, Gap> {
        let mut shares = Vec::new();
        for source in sources {
            shares.push(Share { source, given: read(source, key).map(Given::Pem).or_else(on_gap)? });
        }
        // A root that two sources have counts as that of the one which rotates it.
        shares.sort_by_key(|share| (key.sources.observed.spec.root_of(share.source).is_none(), share.source));
        shares.dedup_by_key(|share| share.source);
        Ok(Self(shares))
    }

    pub fn truststore(&self, password: &Hidden, key: &mut KeyContext) -> Result<Hidden, Gap> {
        let mut inputs = vec![b"truststore".as_slice()];
        for Share { source, given } in &self.0 {
            inputs.push(source.as_bytes());
            inputs.push(match given {
                Given::Pem(text) => text.expose(),
                Given::AsBefore => b"as before",
            });
        }
        kept::store(&inputs, password, key, |key| self.contents(password, key)).map_err(Gap::Broken)
    }

    fn contents(&self, password: &Hidden, key: &KeyContext) -> Result<Contents, Fault> {
        let mut earlier = None;
        if self.0.iter().any(|share| matches!(share.given, Given::AsBefore)) {
            earlier = kept::earlier_stores(key).iter().rev().find_map(|store| Contents::open(store, password));
        }
        let (mut trusted, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for Share { source, given } in &self.0 {
            let roots = match (given, &earlier) {
                (Given::Pem(text), _) => Certificate::salvage(text.expose()),
                (Given::AsBefore, Some(earlier)) => roots_from(earlier, source),
                (Given::AsBefore, None) => {
                    return Err(Fault::waiting(Reason::InvalidCa, "its roots are not known").at_source(source));
                }
            };
            for root in roots.into_iter().filter(|root| seen.insert(root.pem().to_owned())) {
                trusted.insert(alias(source, &root), root);
            }
        }
        if trusted.is_empty() {
            return Err(Fault::waiting(
                Reason::InvalidCa,
                "none of its sources has a root; name a source that has one",
            ));
        }
        Ok(Contents { identity: None, trusted })
    }
}

fn alias(source: &str, root: &Certificate) -> String {
    format!("{source}-{}", root.fingerprint())
}

/// The roots that a truststore of ours has from one source.
pub fn roots_from(contents: &Contents, source: &str) -> Vec<Certificate> {
    let own = contents.trusted.iter().filter(|(name, root)| **name == alias(source, root));
    own.map(|(_, root)| root.clone()).collect()
}

/// The roots of one source, as PEM. An optional source that is not there has none.
fn read(name: &str, key: &mut KeyContext) -> Result<Hidden, Gap> {
    let spec = &key.sources.observed.spec;
    let source = spec.sources.get(name);
    let from = match source.map(Source::role) {
        Some(Role::Fetched(Fetched::PublicRoots)) => return key.sources.field(name, CA_CRT),
        Some(Role::Fetched(from)) if spec.root_of(name).is_none() => from,
        // This is the whole set of a source that is rotated.
        _ => return key.sources.field(name, CA_CRT),
    };
    let fields = &key.sources.values(name)?.fields;
    if fields.is_empty() && source.is_some_and(Source::is_optional) {
        return Ok(Hidden::default());
    }
    let names = bundle::field_names(&from, fields);
    if let Some(fault) = bundle::find_unreadable(fields, &names).map(|fault| fault.at_source(name))
        && !key.effects.notes.degraded.contains(&fault)
    {
        key.effects.notes.degraded.push(fault);
    }
    bundle::gather(fields, &names).map_err(|fault| Gap::Broken(fault.at_source(name)))
}
