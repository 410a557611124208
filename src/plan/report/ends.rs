//! When what is published ends: `status.certificates`, `status.leases` and the reason `Expired`.
//!
//! A Secret that refuses its write still holds what the state has replaced, so the Secrets are asked first.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Faults, conditions::whole_seconds};
use crate::{
    api::{CertificateStatus, LeaseStatus, Role, Source, TLS_CRT},
    material::{self, Certificate, Hidden, PrivateKey},
    model::{
        Fault, Reason, SourceValues,
        expiry::earlier,
        state::{Lease, State},
    },
    plan::{
        effects::{Effects, Problems, StatusNotes},
        encodings::{Access, Lookup, included},
        input::{Input, Output, Use},
        publish::{Secret, stores::published_certificates},
    },
};

#[derive(Default)]
pub struct Ends {
    pub certificates: Vec<CertificateStatus>,
    pub leases: Vec<LeaseStatus>,
    /// The first end of what each source has published, as far as that counts against `Ready`.
    deadlines: BTreeMap<String, Timestamp>,
}

impl Ends {
    pub fn of(input: &Input, state: &State, values: &SourceValues, secrets: &[Secret], notes: &StatusNotes) -> Self {
        let mut ends = Self::default();
        for (name, source) in &input.spec.sources {
            let servers: Vec<_> = secrets.iter().filter(|secret| secret.output.may_serve(name)).collect();
            let renewal = notes.renewals.get(name).copied().map(whole_seconds);
            let stored = stored_end(input, state, name, source);
            let in_secrets =
                || servers.iter().filter_map(|secret| foreign_end(input, secret.output, values, name)).min();

            let mut deadline = None;
            let certificate = match source.role() {
                Role::Generated(_) => None,
                Role::RemoteIssuer(_) => stored,
                Role::X509(_) => {
                    servers.iter().filter_map(|secret| own_end(input, secret, name, source).or(stored)).min().or(stored)
                }
                Role::Fetched(_) => in_secrets().or(stored),
                Role::Leased(_) => {
                    let (in_secrets, replaced) = (in_secrets(), replaced_end(state, name));
                    let lease = state.leases.get(name);
                    let others = earlier(in_secrets, replaced);
                    if let Some(end) = earlier(others, lease.and_then(Lease::end)) {
                        ends.leases.push(LeaseStatus { source: name.clone(), not_after: whole_seconds(end) });
                    }
                    // A static role's password works until its provider has really replaced it.
                    let own_end = if notes.still_served.contains(name) { Lease::fixed_end } else { Lease::end };
                    deadline = earlier(others, lease.and_then(own_end));
                    let is_tls = |secret: &&Secret| held_keys(input, secret.output, values, name).contains_key(TLS_CRT);
                    if servers.iter().any(is_tls) { in_secrets } else { None }
                }
            };
            if let Some(not_after) = certificate {
                // The time of renewal is that of the newest certificate.
                let newest = stored.or_else(|| state.leases.get(name)?.fixed_end());
                let renewal_time = if newest == certificate { renewal } else { None };
                ends.certificates.push(CertificateStatus { source: name.clone(), not_after, renewal_time });
            }
            if let Some(deadline) = earlier(deadline, certificate)
                && !servers.is_empty()
            {
                ends.deadlines.insert(name.clone(), deadline);
            }
        }
        ends
    }

    /// A SecretSource is not ready once a certificate or a lease that it publishes has ended.
    pub fn add_expiries(&self, now: Timestamp, effects: &mut Effects, faults: &mut Faults) {
        for (name, end) in &self.deadlines {
            if effects.is_due_else_wake(*end, now) {
                faults.unready.push(Fault::waiting(
                    Reason::Expired,
                    format!("source {name} expired at {end:.0}; fix what keeps it from being renewed"),
                ));
            }
        }
    }
}

/// The end of a source's newest certificate, or of its active root.
fn stored_end(input: &Input, state: &State, name: &str, source: &Source) -> Option<Timestamp> {
    let pair = if source.is_issued() {
        &state.issued.get(name)?.pair
    } else {
        &state.authorities.get(input.spec.root_of(name)?)?.active.pair
    };
    Some(pair.certificate().not_after())
}

/// The first end of the replaced credentials whose successors have not reached every Secret.
fn replaced_end(state: &State, name: &str) -> Option<Timestamp> {
    let published = state.replaced.iter().filter(|old| old.source == name && old.since.is_none());
    published.filter_map(|old| old.grant.ends).min()
}

/// The end of our own certificate in a Secret that is behind the state. `None` if it is not, or holds none that we can read.
fn own_end(input: &Input, secret: &Secret, name: &str, source: &Source) -> Option<Timestamp> {
    if secret.is_current() && secret.rendered.as_ref().is_ok_and(|rendered| rendered.is_fresh()) {
        return None;
    }
    let output = secret.output;
    let uses = output.uses_of(name).filter(|used| used.access.may_read(TLS_CRT) && is_held(output, used));
    // A template may put the issuer first.
    let is_own = |certificate: &Certificate| certificate.is_ca() == source.is_ca();
    let certificates = uses.filter_map(|used| published_certificates(input, output, used).into_iter().find(is_own));
    certificates.map(|certificate| certificate.not_after()).min()
}

/// The first end of the certificates that a Secret holds from a fetched or leased source.
fn foreign_end(input: &Input, output: &Output, values: &SourceValues, name: &str) -> Option<Timestamp> {
    let keys: Vec<_> = output.live?.data.values().filter_map(|value| PrivateKey::parse(value.expose()).ok()).collect();
    let held = held_keys(input, output, values, name);
    let in_text = held.values().filter_map(|value| material::credential_end(value.expose(), &keys));
    let keystores = output.uses_of(name).filter(|used| used.access == Access::Keystore && is_held(output, used));
    let in_keystores =
        keystores.filter_map(|used| Some(published_certificates(input, output, used).first()?.not_after()));
    in_text.chain(in_keystores).min()
}

/// The keys of a Secret that we have published from a fetched or leased source.
fn held_keys<'o>(
    input: &Input,
    output: &'o Output,
    values: &SourceValues,
    name: &str,
) -> BTreeMap<&'o str, &'o Hidden> {
    let is_included = is_included_from(input, output, values, name);
    let comes_from = |key: &&String| {
        let mut named = output.uses.iter().filter(|used| used.key.as_ref() == Some(*key));
        match named.next() {
            // Of the sources in one template, we cannot tell which has supplied a certificate.
            Some(first) => first.source == name && (*key == TLS_CRT || named.next().is_none()),
            None => is_included(key),
        }
    };
    let keys = output.mark.iter().flat_map(|mark| &mark.keys).filter(comes_from);
    keys.filter_map(|key| Some((key.as_str(), held_value(output, key)?))).collect()
}

fn held_value<'o>(output: &'o Output, key: &str) -> Option<&'o Hidden> {
    if !output.mark.as_ref()?.names(key) {
        return None;
    }
    output.live?.data.get(key)
}

fn is_held(output: &Output, used: &Use) -> bool {
    used.key.as_ref().is_some_and(|key| held_value(output, key).is_some())
}

/// Tells whether a key that the spec does not name is from this source. One that no source gives now is from a source
/// that fails, or that has dropped it.
fn is_included_from(
    input: &Input,
    output: &Output,
    values: &SourceValues,
    name: &str,
) -> impl Fn(&str) -> bool + use<> {
    let sources = || output.uses.iter().filter(|used| used.key.is_none()).map(|used| used.source);
    let fails = sources().find(|source| !matches!(values.get(*source), Some(Ok(_))));
    let gets_the_rest = fails.or_else(|| sources().next()) == Some(name);
    let lookup = Lookup { observed: input.observed, values, problems: &Problems::default() };
    let mut origins = BTreeMap::new();
    for inclusion in output.spec.inclusions().filter(|inclusion| gets_the_rest || inclusion.source == name) {
        for included in included::values(inclusion, &lookup).unwrap_or_default() {
            origins.entry(included.key).or_insert(inclusion.source == name);
        }
    }
    move |key| origins.get(key).copied().unwrap_or(gets_the_rest)
}
