//! Taking over the certificates below one root source, and working out which root they come from.

use std::cmp::Reverse;

use super::{
    Takeover, may_take_over,
    read_back::{read_back, roots_in_truststores},
    record,
};
use crate::{
    api::{CA_CRT, Source},
    material::{Certificate, tidy_pem},
    model::{
        Fault, Reason,
        state::{Authority, Chain, Issued, MadeFor, Root, RotationRequest, State},
    },
    plan::{
        effects::Effects,
        encodings::Access,
        input::Input,
        pki::{
            Signer,
            parse::{self, PublishedPair},
            settings::Settings,
        },
    },
};

/// The certificate of one source, as Secrets hold it.
struct Found<'a> {
    source: &'a str,
    pair: PublishedPair,
    revision: u64,
}

/// The roots that are trusted now in the places where this source's bundle goes.
struct Trusted {
    /// The `ca.crt` of the first Secret that has one.
    first_bundle: Option<Chain>,
    in_secrets: Vec<Certificate>,
    in_targets: Vec<Certificate>,
}

pub fn take_over(input: &Input, state: &mut State, effects: &mut Effects, root: &str) {
    let is_open = |(name, source): &(&String, &Source)| {
        input.spec.root_of(name) == Some(root) && source.is_made_here() && may_take_over(input, state, effects, name)
    };
    let open: Vec<_> = input.spec.sources.iter().filter(is_open).collect();
    if open.is_empty() {
        return;
    }
    let mut found = Vec::new();
    for (name, source) in open {
        let outcome = match find(input, name, source) {
            Ok(Some(certificate)) => {
                found.push(certificate);
                Ok(Takeover::Taken)
            }
            Ok(None) => Ok(Takeover::NothingPublished),
            Err(fault) => Err(fault),
        };
        record(input, state, effects, name, outcome);
    }
    // The first one decides which root is active: the root's own certificate, or else the newest.
    found.sort_by_key(|found| (found.source != root, Reverse(found.revision)));

    let mut trusted = Trusted::of(input, root);
    // After a revocation, a member's Secrets have dropped the root even if its certificate and its targets are stuck.
    let follows_secrets =
        input.is_recovering() && input.cluster_issuer(root).is_some() && !trusted.in_secrets.is_empty();
    if follows_secrets {
        trusted.in_targets.clear();
    }
    let mut pool: Vec<_> =
        found.iter().flat_map(|found| found.pair.chain.all()).chain(trusted.all()).cloned().collect();
    if let Some(known) = state.authorities.get(root) {
        pool.extend(known.bundle(&[]).into_iter().cloned());
    }
    Certificate::sort_valid_first(&mut pool, input.now);
    if follows_secrets {
        found.retain(|found| trusted.all().any(|anchor| *anchor == parse::top_of(found.pair.chain.first(), &pool)));
    }
    if input.is_recovering() || !state.authorities.contains_key(root) {
        let stored = state.authorities.get(root);
        if let Some(anchor) = active_anchor(input, root, found.first(), &trusted, &pool, stored) {
            let authority = authority_for(input, root, anchor, found.first(), &trusted, stored);
            state.authorities.insert(root.into(), authority);
        }
    }
    if input.is_recovering() {
        review_stored_certificates(state, root, &trusted);
    }
    store_certificates(input, state, root, found, &pool);
}

/// A target's bundle is written anew at its first claim, with only those certificates of it that can be read.
pub fn warn_of_unreadable_bundles(input: &Input, state: &State, effects: &mut Effects) {
    for target in &input.targets {
        let mut unclaimed = target.slots.iter().filter(|slot| !state.slots.contains_key(&slot.id));
        if unclaimed.any(|slot| Certificate::count_unreadable(slot.bundle) > 0) {
            let message = format!(
                "{} held a certificate that cannot be read, and is not kept; if clients need it, put it as valid PEM \
                 into a source, and list that source under also",
                target.object
            );
            effects.warn(Reason::InvalidCertificate, message);
        }
    }
}

fn find<'a>(input: &Input, name: &'a str, source: &Source) -> Result<Option<Found<'a>>, Fault> {
    let published = read_back(input, name)?;
    let Some(pair) = parse::published_pair(&published.fields)? else { return Ok(None) };
    if source.is_ca() && !pair.chain.first().is_ca() {
        return Err(Fault::stalled(Reason::InvalidValue, "tls.crt is not a CA"));
    }
    Ok(Some(Found { source: name, pair, revision: published.revision }))
}

impl Trusted {
    fn of(input: &Input, root: &str) -> Self {
        let mut bundles = Vec::new();
        for output in &input.outputs {
            for used in &output.uses {
                if used.access == Access::Copy(CA_CRT)
                    && input.spec.root_of(used.source) == Some(root)
                    && let Some(text) = input.adoptable_value(output, used)
                    && let Ok(bundle) = Chain::parse(tidy_pem(text.expose()).expose())
                {
                    bundles.push(bundle);
                }
            }
        }
        let targets = input.targets.iter().filter(|target| target.root == root && !target.is_foreign);
        Self {
            in_secrets: bundles.iter().flat_map(Chain::all).cloned().chain(roots_in_truststores(input, root)).collect(),
            in_targets: targets
                .flat_map(|target| &target.slots)
                .flat_map(|slot| Certificate::salvage(slot.bundle))
                .collect(),
            first_bundle: bundles.into_iter().next(),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Certificate> {
        self.in_secrets.iter().chain(&self.in_targets)
    }
}

/// The root that what is published shows to be the active one. Our bundles start with it.
fn active_anchor(
    input: &Input,
    root: &str,
    first: Option<&Found>,
    trusted: &Trusted,
    pool: &[Certificate],
    stored: Option<&Authority>,
) -> Option<Certificate> {
    if let Some(first) = first {
        return Some(parse::top_of(first.pair.chain.first(), pool));
    }
    if let Some(anchor) = trusted.in_secrets.first() {
        return Some(anchor.clone());
    }
    // A root that is only in a target is worth having if we may still have its key, or nothing is issued from it.
    let signs = input.spec.is_issuer(root) || input.spec.sources.get(root).is_some_and(Source::is_leaf);
    if input.is_recovering() && (stored.is_some() || !signs) { trusted.in_targets.first().cloned() } else { None }
}

/// A set of roots with `anchor` active. It keeps what an older, `stored` set knows about that root.
fn authority_for(
    input: &Input,
    root: &str,
    anchor: Certificate,
    first: Option<&Found>,
    trusted: &Trusted,
    stored: Option<&Authority>,
) -> Authority {
    let is_ca = input.spec.sources.get(root).is_some_and(Source::is_ca);
    let own_pair = first.filter(|first| is_ca && first.source == root).map(|first| &first.pair);
    let is_same_root = |known: &&Root| {
        known.anchors.contains(&anchor) && own_pair.is_none_or(|own| own.chain.first() == known.pair.certificate())
    };
    let known_roots = stored.into_iter().flat_map(|stored| [&stored.active, stored.newest()]);
    let active = known_roots.into_iter().find(is_same_root).cloned().unwrap_or_else(|| {
        let made_for = Settings::of_root(input.observed, root).map_or(MadeFor::Adopted, |settings| settings.made_for);
        let pair = match own_pair {
            Some(own) => parse::foreign_pair(own.chain.clone(), own.key.clone(), made_for),
            None => parse::foreign_pair(Chain::new(anchor.clone(), []), None, made_for),
        };
        Root { anchors: vec![anchor.clone()], pair, values: None }
    });

    let mut authority = Authority::new(active);
    authority.retire(trusted.in_secrets.iter().cloned());
    authority.adopted_bundle = trusted.first_bundle.clone();
    authority.requested = stored.and_then(|stored| unserved_request(stored, &anchor));
    authority
}

/// A request that was under way still stands if the root that it was meant to replace is still the active one.
fn unserved_request(stored: &Authority, active: &Certificate) -> Option<RotationRequest> {
    if !stored.active.anchors.contains(active) {
        return None;
    }
    let was_revoking = stored.revoking && stored.staged.is_some();
    stored.requested.clone().or(was_revoking.then_some(RotationRequest { annotation: None, revoke: true }))
}

/// What a certificate from `anchor` has as its `Issued::root`. One from another root than the active one is under no
/// source yet, so that the active root goes through a Trust step before the certificate moves to it.
fn root_for(state: &State, root: &str, anchor: &Certificate) -> Option<String> {
    let is_active = state.authorities.get(root).is_some_and(|authority| authority.active.anchors.contains(anchor));
    is_active.then(|| root.into())
}

/// Goes over the certificates that an older state remembers.
fn review_stored_certificates(state: &mut State, root: &str, trusted: &Trusted) {
    let mut stored = std::mem::take(&mut state.issued);
    stored.retain(|_, issued| {
        if !issued.is_under(root) {
            return true;
        }
        issued.root = root_for(state, root, &issued.anchor);
        // One whose root is trusted nowhere any more may have been revoked.
        issued.root.is_some() || trusted.all().any(|anchor| *anchor == issued.anchor)
    });
    state.issued = stored;
}

fn store_certificates(input: &Input, state: &mut State, root: &str, found: Vec<Found>, pool: &[Certificate]) {
    let mut names = Vec::new();
    for Found { source, pair: PublishedPair { chain, key }, .. } in found {
        let Some(settings) = Settings::of_issued(input.observed, source) else { continue };
        let anchor = parse::top_of(chain.first(), pool);
        let pair = match state.issued.get(source) {
            Some(stored) if stored.pair.chain == chain && stored.anchor == anchor => stored.pair.clone(),
            _ => parse::foreign_pair(chain, key, settings.made_for),
        };
        let root = root_for(state, root, &anchor);
        state.issued.insert(source.into(), Issued { pair, anchor, root, signer: None });
        names.push(source);
    }
    // Each counts as made by the signer that it has now, which may be an intermediate that was only just stored.
    for name in names {
        let signer = Signer::of(input.spec, state, name).map(|signer| signer.fingerprint());
        if let Some(issued) = state.issued.get_mut(name) {
            issued.signer = signer;
        }
    }
}
