//! The issuer of a trust domain: what a ClusterSecretSource's spec and state come to for its members.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{
    Domain, DomainAccess, Pace, Signing,
    votes::{Ballot, Motion},
};
use crate::{
    api::{IssuerSpec, NamespaceSelection, RemoteIssuer, Role, SecretSourceSpec},
    material::{self, Certificate, Hidden, PrivateKey, Profile, Subject, keyed_digest, public_digest},
    model::{
        Fault, Footprint, Reason,
        state::{Authority, DomainVersion, MadeFor, Pair, Retiring, Root, State},
        tasks::{Sign, SignedCertificate},
    },
};

pub struct Issuer {
    /// The name of the ClusterSecretSource.
    name: String,
    rules: IssuerSpec,
    namespaces: NamespaceSelection,
    pub domain: Arc<Domain>,
    /// The provider that holds the CA's key, if we do not.
    pub remote: Option<RemoteIssuer>,
    key: Option<Hidden>,
}

/// What decides whether a ClusterSecretSource selects a namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub name: Arc<str>,
    pub labels: BTreeMap<String, String>,
    pub is_terminating: bool,
}

impl Namespace {
    pub fn matches(&self, selection: &NamespaceSelection) -> bool {
        selection.selects(&self.name, &self.labels)
    }
}

impl Issuer {
    /// The same for an issuer that is missing and for one that is not the namespace's to use.
    pub fn refusal(name: &str) -> Fault {
        let message = format!(
            "ClusterSecretSource {name} does not exist, has no issuer or does not select this namespace; \
             ask the cluster's administrator"
        );
        Fault::waiting(Reason::NotAllowed, message)
    }

    /// For an issuer whose CA has not been made or read yet, or whose state cannot be relied on.
    pub fn not_ready(name: &str) -> Fault {
        Fault::waiting(
            Reason::InvalidCa,
            format!("ClusterSecretSource {name} has no usable CA now; its status says why"),
        )
    }

    pub fn of(name: &str, spec: &SecretSourceSpec, state: &State) -> Result<Self, Fault> {
        let (Some(rules), Some(namespaces)) = (&spec.issuer, &spec.namespaces) else { return Err(Self::refusal(name)) };
        let root = spec.root_of(&rules.from).ok_or_else(|| Self::not_ready(name))?;
        let authority = state.authorities.get(root).ok_or_else(|| Self::not_ready(name))?;
        let remote = match spec.sources.get(root).map(|source| source.role()) {
            // The spec may not have been validated, and two issuers must never send a request round in a circle.
            Some(Role::RemoteIssuer(RemoteIssuer::Cluster(_))) => return Err(Self::not_ready(name)),
            Some(Role::RemoteIssuer(remote)) => Some(remote),
            _ => None,
        };

        let signer = if root == rules.from {
            Some(authority.active.clone())
        } else {
            intermediate(state, authority, &rules.from)
        };
        let key = signer.as_ref().and_then(|signer| signer.pair.key.clone());
        let signing = match &remote {
            // A provider signs under its newest root, which the members may not trust yet.
            Some(_) if authority.staged.is_none() => Signing::Remote,
            None if key.is_some() => Signing::Local,
            Some(_) | None => Signing::Paused,
        };
        let mut pace = Pace::of(spec);
        if authority.is_dropping_revoked() {
            pace = Pace { overlap: SignedDuration::ZERO, verify: false, ..pace };
        }

        let active = public_part(signer.as_ref().unwrap_or(&authority.active));
        let staged = (!active.covers(authority.newest())).then(|| public_part(authority.newest()));
        let retiring = retiring(authority, &active, staged.as_ref());
        let ballot = ballot(state, &active, staged.as_ref(), &retiring);
        let version = DomainVersion { state: state.id.clone(), fence: state.fence, revocations: state.revocations };
        let domain = Arc::new(Domain { version, active, staged, retiring, pace, signing, ballot });
        Ok(Self { name: name.into(), rules: rules.clone(), namespaces: namespaces.clone(), domain, remote, key })
    }

    pub fn access(&self, namespace: &Namespace) -> DomainAccess {
        let refusal = (!namespace.matches(&self.namespaces)).then(|| Self::refusal(&self.name));
        DomainAccess { domain: self.domain.clone(), refusal }
    }

    /// Checks a request against the issuer's rules, and gives what may be signed for it.
    pub fn authorise(&self, task: &Sign, namespace: &Namespace, cluster_domain: &str) -> Result<Sign, Fault> {
        if let Some(refusal) = self.access(namespace).refusal {
            return Err(refusal);
        }
        let check = |profile: &Profile| self.rules.check(profile, &namespace.name, cluster_domain);
        check(&task.profile).map_err(|why| {
            Fault::stalled(Reason::NotAllowed, format!("ClusterSecretSource {} refuses to sign: {why}", self.name))
        })?;
        // A member that has not seen the present roots could start with a bundle that is out of date.
        let is_current = task.roots.as_ref() == Some(&self.domain.ballot.roots)
            && task.signer == self.domain.active.pair.certificate().fingerprint();
        if !is_current || self.domain.signing == Signing::Paused {
            return Err(Fault::pending("its issuer's roots have just changed; the controller tries again"));
        }
        let is_allowed = |name: &String| check(&Profile { common_name: name.clone(), ..task.profile.clone() }).is_ok();
        let fallback_name = task.fallback_name.clone().filter(is_allowed);
        Ok(Sign { life: task.life.min(self.rules.max_duration().get()), fallback_name, ..task.clone() })
    }

    /// Checks what a provider has signed for a member, since its settings may add names or make a CA. The subject is left
    /// to those settings, which are the administrator's too.
    pub fn check_delegated(&self, leaf: &Certificate, namespace: &str, cluster_domain: &str) -> Result<(), Fault> {
        let names =
            Profile { common_name: String::new(), organization: None, subject: Subject::default(), ..leaf.profile() };
        self.rules.check(&names, namespace, cluster_domain).map_err(|why| {
            let message = format!(
                "the provider of ClusterSecretSource {} has signed a certificate that the issuer's \
                 rules forbid: {why}; ask the cluster's administrator",
                self.name
            );
            Fault::stalled(Reason::NotAllowed, message)
        })
    }

    /// Signs what [`Self::authorise`] has given, with the key that we hold.
    pub fn sign(&self, task: &Sign, now: Timestamp) -> Result<SignedCertificate, Fault> {
        let key = PrivateKey::parse(self.key.as_ref().ok_or_else(|| Self::not_ready(&self.name))?.expose())?;
        let signer = &self.domain.active.pair;
        let end = now.checked_add(task.life).unwrap_or(Timestamp::MAX).min(signer.certificate().not_after());
        let leaf = material::issue_for_request(&task.profile, &task.request, now, end, signer.certificate(), &key)?;
        Ok(SignedCertificate { chain: [&[leaf], signer.chain.all()].concat(), received: now, lease: None })
    }
}

impl Footprint for Issuer {
    fn footprint(&self) -> usize {
        self.domain.roots().map(Certificate::footprint).sum()
    }
}

/// An intermediate that signs, under its root. After a switch that is the old root until the intermediate has been
/// issued again, so the members see the switch only then.
fn intermediate(state: &State, authority: &Authority, name: &str) -> Option<Root> {
    let issued = state.issued.get(name).filter(|issued| authority.bundle(&[]).contains(&&issued.anchor))?;
    let mut anchors = vec![issued.anchor.clone()];
    if authority.active.anchors.contains(&issued.anchor) {
        anchors.extend(authority.active.anchors.iter().filter(|anchor| **anchor != issued.anchor).cloned());
    }
    Some(Root { anchors, pair: issued.pair.clone(), values: None })
}

fn public_part(root: &Root) -> Root {
    let chain = root.pair.chain.without_other_text();
    let pair = Pair { chain, key: None, made_for: MadeFor::Supplied, ..root.pair.clone() };
    Root { anchors: root.anchors.clone(), pair, values: None }
}

fn retiring(authority: &Authority, active: &Root, staged: Option<&Root>) -> Vec<Retiring> {
    let mut retiring = Vec::new();
    for anchor in authority.bundle(&[]) {
        if !active.anchors.contains(anchor) && staged.is_none_or(|staged| !staged.anchors.contains(anchor)) {
            let withdrawn = authority.retiring.iter().find(|old| old.anchor == *anchor && old.is_withdrawn());
            retiring.push(withdrawn.cloned().unwrap_or(Retiring { anchor: anchor.clone(), since: None }));
        }
    }
    retiring
}

fn ballot(state: &State, active: &Root, staged: Option<&Root>, retiring: &[Retiring]) -> Ballot {
    let mut motions = Vec::from_iter(retiring.iter().map(|old| Motion::Retire(old.anchor.fingerprint().into())));
    if staged.is_some() {
        motions.push(Motion::Switch);
    }
    let mut words = Vec::from_iter(active.anchors.iter().map(Certificate::fingerprint));
    words.push("staged");
    words.extend(staged.iter().flat_map(|root| &root.anchors).map(Certificate::fingerprint));
    words.push("retiring");
    words.extend(retiring.iter().map(|old| old.anchor.fingerprint()));
    let key = Hidden::new(keyed_digest(&state.key, [b"votes".as_slice()]));
    Ballot { key, roots: public_digest(words.join(" ").as_bytes()), motions }
}
