//! The CA that signs for a source, and whether it can sign now.

use jiff::Timestamp;

use crate::{
    api::{RemoteIssuer, Role, SecretSourceSpec},
    material::Certificate,
    model::domain::Signing,
    model::{
        Fault, Reason,
        state::{Issued, MadeFor, Pair, State},
    },
    plan::{effects::Problems, input::Input},
};

#[derive(Clone)]
pub struct Signer {
    pub pair: Pair,
    /// The root above it.
    pub anchor: Certificate,
    /// Set if a provider holds its key.
    pub remote: Option<RemoteIssuer>,
}

/// The two sources above a leaf or an intermediate. They may be the same, and for a private root both are the
/// certificate's own source.
#[derive(Clone, Copy)]
pub struct Issuers<'a> {
    pub issuer: &'a str,
    pub root: &'a str,
}

impl<'a> Issuers<'a> {
    pub fn of(spec: &'a SecretSourceSpec, name: &'a str) -> Self {
        let issuer = spec.sources.get(name).and_then(|source| source.issuer()).unwrap_or(name);
        Self { issuer, root: spec.root_of(name).unwrap_or(name) }
    }
}

impl Signer {
    /// `None` if the issuer of the source called `name` has no certificate yet.
    pub fn of(spec: &SecretSourceSpec, state: &State, name: &str) -> Option<Self> {
        let Issuers { issuer, root } = Issuers::of(spec, name);
        if issuer != root {
            let Issued { pair, anchor, .. } = state.issued.get(issuer)?.clone();
            return Some(Self { pair, anchor, remote: None });
        }
        let active = &state.authorities.get(root)?.active;
        let remote = match spec.sources.get(root)?.role() {
            Role::RemoteIssuer(remote) => Some(remote),
            _ => None,
        };
        Some(Self { pair: active.pair.clone(), anchor: active.anchors.first()?.clone(), remote })
    }

    pub fn fingerprint(&self) -> String {
        self.pair.certificate().fingerprint().into()
    }

    /// No certificate from it is valid for longer than this. A cross-signed certificate in its chain does not count.
    pub fn not_after(&self) -> Timestamp {
        let path = self.pair.certificate().path(&[self.pair.chain.all(), std::slice::from_ref(&self.anchor)].concat());
        path.iter().map(Certificate::not_after).fold(self.anchor.not_after(), Timestamp::min)
    }

    pub fn has_key(&self) -> bool {
        self.pair.key.is_some() || self.remote.is_some()
    }
}

/// The signer of a source, if it can sign under the active root now. An issuer of ours that lacks its key is asked to
/// renew itself.
pub fn ready(input: &Input, state: &mut State, problems: &Problems, name: &str) -> Result<Signer, Fault> {
    let issuers = Issuers::of(input.spec, name);
    let Issuers { issuer, root } = issuers;
    let authority = match state.authorities.get(root) {
        Some(authority) if !problems.is_denied(issuer) => authority,
        _ => return Err(issuer_fault(problems, issuer)),
    };
    let has_gone_back = problems.failed.get(issuer).is_some_and(|fault| fault.reason == Reason::WentBack);
    let can_sign = |signer: &Signer| match signer.remote {
        Some(RemoteIssuer::Cluster(_)) => input.domain(root).is_some_and(|domain| domain.signing != Signing::Paused),
        // A provider signs under its newest root, so that must be our active one.
        Some(_) => authority.staged.is_none() && signer.pair.made_for != MadeFor::Adopted && !has_gone_back,
        None => signer.pair.key.is_some(),
    };
    let Some(signer) = Signer::of(input.spec, state, name).filter(can_sign) else {
        request_new_issuer(input, state, issuers);
        return Err(issuer_fault(problems, issuer));
    };
    let has_expired = signer.not_after() <= input.now;
    if has_expired && !problems.failed.contains_key(issuer) {
        return Err(Fault::waiting(
            Reason::InvalidCa,
            format!("its issuer {issuer} expired at {}; rotate or replace that CA", signer.not_after()),
        ));
    }
    if has_expired || !authority.active.anchors.contains(&signer.anchor) {
        return Err(issuer_fault(problems, issuer));
    }
    Ok(signer)
}

fn request_new_issuer(input: &Input, state: &mut State, Issuers { issuer, root }: Issuers) {
    if issuer != root {
        state.requested.entry(issuer.into()).or_default();
    } else if let Some(authority) = state.authorities.get_mut(root)
        && authority.staged.is_none()
        && input.is_made_here(root)
    {
        authority.requested.get_or_insert_default();
    }
}

/// Why an issuer is of no use to those below it.
pub fn issuer_fault(problems: &Problems, issuer: &str) -> Fault {
    match problems.failed.get(issuer).or(problems.blocked.get(issuer)) {
        Some(fault) => fault.clone().at(format_args!("issuer {issuer}")),
        None => Fault::pending(format!("waiting for its issuer {issuer}")),
    }
}
