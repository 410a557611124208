//! `status.certificates`, and whether something that is published has expired.

use jiff::Timestamp;

use super::{Faults, conditions::whole_seconds};
use crate::{
    api::{CertificateStatus, Role, Source},
    model::{Fault, Reason, state::State},
    plan::{
        effects::{Effects, StatusNotes},
        input::Input,
        publish::Secret,
    },
};

pub fn statuses(input: &Input, state: &State, secrets: &[Secret], notes: &StatusNotes) -> Vec<CertificateStatus> {
    let mut statuses = Vec::new();
    for (name, source) in &input.spec.sources {
        if let Some(not_after) = fetched_end(secrets, name).or_else(|| stored_end(input, state, name, source)) {
            let renewal_time = notes.renewals.get(name).copied().map(whole_seconds);
            statuses.push(CertificateStatus { source: name.clone(), not_after, renewal_time });
        }
    }
    statuses
}

fn fetched_end(secrets: &[Secret], source: &str) -> Option<Timestamp> {
    let fetched = secrets.iter().filter_map(|secret| secret.rendered.as_ref().ok()?.fetched_certificate.as_ref());
    fetched.filter(|certificate| certificate.source == source).map(|certificate| certificate.not_after).min()
}

fn stored_end(input: &Input, state: &State, name: &str, source: &Source) -> Option<Timestamp> {
    let pair = if source.is_issued() {
        &state.issued.get(name)?.pair
    } else {
        &state.authorities.get(input.spec.root_of(name)?)?.active.pair
    };
    Some(pair.certificate().not_after())
}

fn lease_end(state: &State, name: &str, source: &Source) -> Option<Timestamp> {
    let grant = &state.leases.get(name)?.grant;
    if matches!(source.role(), Role::Leased(_)) && grant.id.is_some() { grant.ends } else { None }
}

/// A SecretSource is not ready once a certificate or a lease that it publishes has ended.
pub fn add_expiries(
    input: &Input,
    state: &State,
    certificates: &[CertificateStatus],
    effects: &mut Effects,
    faults: &mut Faults,
) {
    for (name, source) in &input.spec.sources {
        let certificate = certificates.iter().find(|certificate| certificate.source == *name);
        let end = certificate.map(|certificate| certificate.not_after).or_else(|| lease_end(state, name, source));
        if let Some(end) = end
            && input.outputs.iter().any(|output| output.may_serve(name))
            && effects.is_due_else_wake(end, input.now)
        {
            faults.unready.push(Fault::waiting(Reason::Expired, format!("source {name} expired at {end:.0}")));
        }
    }
}
