//! Replacing a certificate that its remote issuer has revoked, or is going to revoke.
//!
//! A provider may put a certificate under a lease, and then revokes it when the login that asked for it ends. If that
//! is before the certificate's own end, the lease is kept among the state's leases, under the certificate's name.

use jiff::SignedDuration;

use crate::{
    api::RemoteIssuer,
    material::Certificate,
    model::{
        Fault, Reason,
        state::{Grant, Lease, LeaseRef, State},
        tasks::{CertificateCheck, CheckCertificate, RenewLease, Renewal},
    },
    plan::{effects::Effects, input::Input, time::after},
};

/// Keeps a certificate whose login ends at once from being replaced in a tight loop.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(1);

/// Asks for a new certificate for the source called `name`, if its present one cannot be relied on any more.
pub fn watch(input: &Input, state: &mut State, effects: &mut Effects, name: &str, issuer: &RemoteIssuer) {
    let Some(issued) = state.issued.get(name) else { return };
    let (certificate, issued_at) = (issued.pair.certificate().clone(), issued.pair.issued_at);

    // A fault is left to the read of the issuer, which meets it too.
    let task = CheckCertificate { issuer: issuer.clone(), serial_number: certificate.serial_number() };
    let check = effects.request(input.observed, task).and_then(|reply| reply.answer);
    let is_revoked = check == Some(CertificateCheck::Revoked);
    if is_revoked {
        let message = format!(
            "{} has revoked the certificate of source {name}; the controller asks for a new one",
            issuer.provider()
        );
        effects.notes.degraded.push(Fault::waiting(Reason::InvalidCertificate, message));
    }
    let lease = state.leases.get_mut(name).filter(|lease| lease.origin == certificate.fingerprint());
    let must_go = is_revoked || lease.is_some_and(|lease| is_login_ending(input, effects, lease, &certificate));
    if must_go && effects.is_due_else_wake(after(issued_at, SHORTEST_USE), input.now) {
        state.requested.entry(name.into()).or_default();
    }
}

/// The login is renewed when half of its time is left. Gives whether that has gained nothing, and a third is left.
fn is_login_ending(input: &Input, effects: &mut Effects, lease: &mut Lease, certificate: &Certificate) -> bool {
    let Some(ends) = lease.grant.login_ends.filter(|ends| *ends < certificate.not_after()) else { return false };
    let term = SignedDuration::from_secs(lease.seconds.max(0));
    if !effects.is_due_else_wake(after(ends, -term / 2), input.now) {
        return false;
    }
    let is_late = effects.is_due_else_wake(after(ends, -term / 3), input.now);
    match effects.ask(input.observed, RenewLease { lease: lease.reference() }) {
        Ok(Renewal::Granted(grant)) if grant.login_ends > Some(ends) => {
            lease.grant = ending_with_its_login(grant, certificate);
            false
        }
        Err(fault) if fault.is_pending() => false,
        Ok(_) | Err(_) => is_late,
    }
}

/// Stores the lease of a new certificate, if its login would end first.
pub fn note_lease(input: &Input, state: &mut State, name: &str, certificate: &Certificate, lease: Option<&LeaseRef>) {
    state.leases.remove(name);
    let Some(LeaseRef { path, method, grant }) = lease else { return };
    let Some(ends) = grant.login_ends.filter(|ends| *ends < certificate.not_after()) else { return };
    let lease = Lease {
        origin: certificate.fingerprint().into(),
        path: path.clone(),
        method: *method,
        grant: ending_with_its_login(grant, certificate),
        values: Default::default(),
        issued_at: input.now,
        seconds: ends.duration_since(input.now).as_secs(),
        refresh: None,
        exhausted: false,
    };
    state.leases.insert(name.into(), lease);
}

fn ending_with_its_login(grant: &Grant, certificate: &Certificate) -> Grant {
    let ends = grant.login_ends.map_or(certificate.not_after(), |ends| ends.min(certificate.not_after()));
    Grant { ends: Some(ends), ..grant.clone() }
}
