//! Whether clients accept a certificate. A path passes only if both Go and OpenSSL would take it.
//!
//! A *path* is a certificate followed by its issuers, as far as the one that a client trusts. webpki verifies it in
//! [`web_pki`]. But webpki looks at nothing of a root except its key and name constraints, ignores key usage, refuses
//! every URI and subject under a constraint, and cannot judge a certificate that is yet to be signed. [`rules`] and
//! [`constraints`] cover that. They run first, because they can say what is wrong.

mod constraints;
mod rules;
mod web_pki;

use std::collections::BTreeSet;

use jiff::Timestamp;
use x509_parser::prelude::X509Certificate;

use super::{BACKDATE, Certificate, Error, Profile, Usage};

/// The path that a client builds when it is shown `chain` and trusts `roots`. `None` if there is none.
pub fn path_to(chain: &[Certificate], roots: &[Certificate], now: Timestamp) -> Option<Vec<Certificate>> {
    let (first, shown) = chain.split_first()?;
    let mut pool = roots.to_vec();
    // A client does not trust a root for being shown it.
    pool.extend(shown.iter().filter(|issuer| !issuer.issued_by(issuer)).cloned());
    Certificate::sort_valid_first(&mut pool, now);
    let mut path = first.path(&pool);
    let top = path.iter().rposition(|certificate| roots.contains(certificate))?;
    path.truncate(top + 1);
    Some(path)
}

/// Checks all but the dates of a path whose first certificate is to serve each of `usages`.
pub fn check_path(path: &[Certificate], usages: &BTreeSet<Usage>) -> Result<(), Error> {
    flaws_of_path(path, usages).into_iter().next().map_or(Ok(()), Err)
}

/// All that [`check_path`] finds, so that two certificates can be compared without one flaw hiding another.
pub fn flaws_of_path(path: &[Certificate], usages: &BTreeSet<Usage>) -> Vec<Error> {
    let Some((first, above)) = path.split_first() else { return Vec::new() };
    let (end, issuers) = match (first.x509(), parse(above)) {
        (Ok(end), Ok(issuers)) => (end, issuers),
        (Err(error), _) | (_, Err(error)) => return vec![error],
    };
    let mut flaws = flaws_under(&Profile { usages: usages.clone(), ..first.profile() }, above, &issuers);
    flaws.extend(rules::flaws_of_end(&end, usages));
    let checks =
        [rules::check_policies(&end, &issuers), constraints::check_subjects(&end, &issuers), web_pki::verify(path)];
    flaws.extend(checks.into_iter().filter_map(Result::err));
    flaws
}

/// The flaws that can be known of a certificate for `profile` before it is signed by the first of `issuers`.
pub fn flaws_of_request(profile: &Profile, issuers: &[Certificate]) -> Vec<Error> {
    match parse(issuers) {
        Ok(parsed) => flaws_under(profile, issuers, &parsed),
        Err(error) => vec![error],
    }
}

fn flaws_under(profile: &Profile, issuers: &[Certificate], parsed: &[X509Certificate<'_>]) -> Vec<Error> {
    let mut flaws = Vec::from_iter(rules::check_names(profile).err());
    for (position, ca) in parsed.iter().enumerate() {
        // A CA is of no use unless a certificate may follow it.
        if let Err(flaw) = rules::check_ca(ca, position + usize::from(profile.is_ca), &profile.usages) {
            flaws.push(flaw);
        }
        flaws.extend(constraints::flaws_of_names(ca, profile));
        for between in issuers.iter().take(position) {
            flaws.extend(constraints::flaws_of_names(ca, &between.profile()));
        }
    }
    flaws
}

/// Whether the name constraints of all `issuers` allow the names in `profile`.
pub fn permits_names(issuers: &[Certificate], profile: &Profile) -> bool {
    let mut constrained = issuers.iter().filter(|ca| ca.has_name_constraints());
    constrained.all(|ca| ca.x509().is_ok_and(|ca| constraints::flaws_of_names(&ca, profile).is_empty()))
}

/// Checks that each certificate is valid now. A start that is only as far off as clocks may differ counts as past.
pub fn check_dates(path: &[Certificate], now: Timestamp) -> Result<(), Error> {
    for (position, certificate) in path.iter().enumerate() {
        let which = if position == 0 { "it" } else { "a CA in its chain" };
        if certificate.not_after() <= now {
            return Err(Error(format!("{which} expired at {}", certificate.not_after())));
        }
        if now < earliest_use(certificate) {
            return Err(Error(format!("{which} is not valid before {}", certificate.not_before())));
        }
    }
    Ok(())
}

/// The next time at which [`check_dates`] may answer otherwise.
pub fn next_date(path: &[Certificate], now: Timestamp) -> Option<Timestamp> {
    let dates = path.iter().flat_map(|certificate| [earliest_use(certificate), certificate.not_after()]);
    dates.filter(|date| *date > now).min()
}

fn earliest_use(certificate: &Certificate) -> Timestamp {
    certificate.not_before().checked_sub(BACKDATE).unwrap_or(Timestamp::MIN)
}

fn parse(certificates: &[Certificate]) -> Result<Vec<X509Certificate<'_>>, Error> {
    certificates.iter().map(Certificate::x509).collect()
}
