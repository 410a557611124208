//! Taking over the certificates that hang from one root, and finding that root.

use super::{
    layout::{How, Output},
    planner::Planner,
    roots::ADOPTED,
    settings::Settings,
    targets::Target,
};
use crate::{
    api::{CA_CRT, Source, TLS_CRT, TLS_KEY},
    material::{Certificate, Fields, Hidden, PrivateKey},
    model::{
        Fault, Reason,
        state::{Ask, Authority, Chain, Issued, Pair, Root},
    },
};

/// A certificate as it stands in a Secret.
struct Found<'a> {
    name: &'a str,
    chain: Chain,
    key: Option<Hidden>,
    revision: u64,
}

fn found_pair(fields: &Fields, must_sign: bool) -> Result<Option<(Chain, Option<Hidden>)>, Fault> {
    let Some(text) = fields.get(TLS_CRT) else { return Ok(None) };
    let chain = Chain::parse(text.expose()).map_err(|error| Fault::from(error).at(TLS_CRT))?;
    if let Some(key) = fields.get(TLS_KEY) {
        let key = PrivateKey::parse(key.expose()).map_err(|error| Fault::from(error).at(TLS_KEY))?;
        if !chain.first().matches(&key) {
            return Err(Fault::stalled(
                Reason::InvalidValue,
                "tls.key does not belong to the first certificate in tls.crt",
            ));
        }
    }
    if must_sign && !chain.first().is_ca() {
        return Err(Fault::stalled(Reason::InvalidValue, "tls.crt is not a CA"));
    }
    Ok(Some((chain, fields.get(TLS_KEY).cloned())))
}

impl<'a> Planner<'a> {
    pub(super) fn adopt_family(&mut self, root: &'a str, outputs: &[Output], targets: &[Target]) {
        let members: Vec<_> =
            self.spec.sources.iter().filter(|(name, _)| self.spec.root_of(name) == Some(root)).collect();
        let open: Vec<_> =
            members.iter().filter(|(name, source)| source.is_made_here() && self.is_open(name)).collect();
        if open.is_empty() {
            return;
        }
        let mut found = Vec::new();
        for (name, source) in open {
            let result = self.read_back(name, outputs).and_then(|(fields, revision)| {
                let pair = found_pair(&fields, matches!(source, Source::Ca(_)))?;
                Ok(pair.map(|(chain, key)| found.push(Found { name, chain, key, revision })).is_some())
            });
            self.settle_adoption(name, result, outputs);
        }
        found.sort_by_key(|found| (found.name != root, std::cmp::Reverse(found.revision)));

        let mut bundles = Vec::new();
        for output in outputs {
            let places = output
                .uses
                .iter()
                .filter(|used| used.how == How::Copy(CA_CRT) && self.spec.root_of(used.source) == Some(root));
            bundles.extend(places.filter_map(|used| Chain::parse(self.published(output, used)?.expose()).ok()));
        }
        let slots = targets
            .iter()
            .filter(|target| target.root == root && !target.is_foreign(self.seen))
            .flat_map(|target| &target.slots);
        let in_targets: Vec<_> = slots.flat_map(|slot| Certificate::salvage(slot.bundle)).collect();
        let in_secrets: Vec<_> = bundles.iter().flat_map(Chain::all).cloned().collect();
        let trusted = [in_secrets.as_slice(), &in_targets].concat();

        let former = if self.recovering { self.state.authorities.remove(root) } else { None };
        let known = former.iter().chain(self.state.authorities.get(root)).flat_map(|authority| authority.bundle(&[]));
        let pool: Vec<_> =
            found.iter().flat_map(|found| found.chain.all()).chain(&trusted).chain(known).cloned().collect();
        let anchor_of = |chain: &Chain| chain.first().path(&pool).pop().unwrap_or_else(|| chain.first().clone());

        if !self.state.authorities.contains_key(root) {
            // Our bundles start with the active root. A root that is only in a target is worth having
            // only if no certificate is to be issued from it.
            let from_target =
                in_targets.first().filter(|_| self.recovering && (former.is_some() || !self.has_leaves(root)));
            let anchor = found
                .first()
                .map(|found| anchor_of(&found.chain))
                .or_else(|| in_secrets.first().or(from_target).cloned());
            let authority = match anchor {
                Some(anchor) => {
                    self.adopted_authority(root, anchor, found.first(), former, &in_secrets, bundles.first())
                }
                None => former,
            };
            self.state.authorities.extend(authority.map(|authority| (root.to_string(), authority)));
        }
        self.adopt_issued(root, found, anchor_of, &trusted);
    }

    /// A certificate that is new to the spec, but goes where we have published another, takes that one's
    /// place: it is then reissued like an edited one, after a Trust step if its root is another.
    pub(super) fn succeed(&mut self, name: &str, outputs: &[Output]) {
        let is_leaf = matches!(self.spec.sources.get(name), Some(Source::Certificate(_)));
        if !is_leaf || self.has_material(name) || !self.may_make(name) || self.recovering {
            return;
        }
        let ours = |field: &str| {
            outputs.iter().find_map(|output| {
                let key = output.uses_of(name).find(|used| used.how == How::Copy(field))?.key.as_ref()?;
                output.live?.data.get(key).filter(|_| output.mark.as_ref().is_some_and(|mark| mark.keys.contains(key)))
            })
        };
        let fields =
            [TLS_CRT, TLS_KEY].into_iter().filter_map(|field| Some((field.into(), ours(field)?.clone()))).collect();
        let Ok(Some((chain, key))) = found_pair(&fields, false) else { return };
        let path = |pool: &[Certificate]| chain.first().path(&[chain.all(), pool].concat());
        let from_state = self.state.authorities.iter().find_map(|(root, authority)| {
            let roots: Vec<_> = authority.bundle(&[]).into_iter().cloned().collect();
            Some((root.clone(), path(&roots).into_iter().rfind(|above| roots.contains(above))?))
        });
        // One that was fetched has its root beside it, if anywhere.
        let beside = || {
            let roots = Certificate::salvage(ours(CA_CRT).filter(|_| self.stored.is_none())?.expose());
            Some((String::new(), path(&roots).into_iter().rfind(|above| roots.contains(above))?))
        };
        if let Some((root, anchor)) = from_state.or_else(beside) {
            let issued = Issued { pair: Pair::found(chain, key, ""), anchor, root, signer: String::new() };
            self.state.issued.insert(name.into(), issued);
        }
    }

    fn has_leaves(&self, root: &str) -> bool {
        self.spec.is_issuer(root) || matches!(self.spec.sources.get(root), Some(Source::Certificate(_)))
    }

    fn adopted_authority(
        &self,
        name: &str,
        anchor: Certificate,
        first: Option<&Found>,
        former: Option<Authority>,
        in_secrets: &[Certificate],
        bundle: Option<&Chain>,
    ) -> Option<Authority> {
        let source = self.spec.sources.get(name)?;
        let settings = Settings::of_root(self.seen, name, source).map_or(ADOPTED.into(), |settings| settings.digest);
        let itself = first.filter(|first| first.name == name && matches!(source, Source::Ca(_)));
        // A request that was under way still stands if the root that it was meant to replace does.
        let unreplaced = former.as_ref().filter(|former| former.active.anchors.contains(&anchor));
        let asked = unreplaced.and_then(|former| {
            let revocation = former.revoking && former.staged.is_some();
            former.asked.clone().or(revocation.then_some(Ask { request: None, revoke: true }))
        });
        let remembered = former.into_iter().flat_map(|former| [Some(former.active), former.staged]).flatten();
        let remembered = remembered.into_iter().find(|root| {
            root.anchors.contains(&anchor)
                && itself.is_none_or(|itself| itself.chain.first() == root.pair.chain.first())
        });
        let active = remembered.unwrap_or_else(|| {
            let pair = match itself {
                Some(itself) => Pair::found(itself.chain.clone(), itself.key.clone(), &settings),
                None => Pair::found(Chain::new(anchor.clone(), []), None, &settings),
            };
            Root { anchors: vec![anchor], pair, values: None }
        });
        let mut authority = Authority::new(active);
        authority.retire(in_secrets.iter().cloned());
        (authority.adopted_bundle, authority.asked) = (bundle.cloned(), asked);
        Some(authority)
    }

    fn adopt_issued(
        &mut self,
        root: &str,
        found: Vec<Found<'a>>,
        anchor_of: impl Fn(&Chain) -> Certificate,
        trusted: &[Certificate],
    ) {
        let active =
            self.state.authorities.get(root).map(|authority| authority.active.anchors.clone()).unwrap_or_default();
        // No root's name, so that `follow_root` takes in a root other than the active one.
        let home = |anchor: &Certificate| if active.contains(anchor) { root.to_string() } else { String::new() };
        if self.recovering {
            // A remembered certificate whose root is trusted nowhere any more may have been revoked.
            self.state.issued.retain(|_, issued| {
                issued.root != root || active.contains(&issued.anchor) || trusted.contains(&issued.anchor)
            });
            self.state
                .issued
                .values_mut()
                .filter(|issued| issued.root == root)
                .for_each(|issued| issued.root = home(&issued.anchor));
        }
        let mut taken = Vec::new();
        for Found { name, chain, key, .. } in found {
            let settings = self.spec.sources.get(name).and_then(|source| Settings::of_issued(self.seen, name, source));
            let Some(settings) = settings else { continue };
            let anchor = anchor_of(&chain);
            let remembered =
                self.state.issued.get(name).filter(|issued| issued.pair.chain == chain && issued.anchor == anchor);
            let pair =
                remembered.map_or_else(|| Pair::found(chain, key, &settings.digest), |issued| issued.pair.clone());
            self.state.issued.insert(name.into(), Issued { pair, root: home(&anchor), anchor, signer: String::new() });
            taken.push(name);
        }
        for name in taken {
            let signer = self.signer_fingerprint(name);
            self.state.issued.entry(name.into()).and_modify(|issued| issued.signer = signer);
        }
    }
}
