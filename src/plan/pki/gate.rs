//! The gate before publishing: a leaf or an intermediate is stored only if clients would accept it, whoever signed it.
//!
//! A stored certificate may have *flaws* all the same: it was adopted, an earlier version made it, or a CA above it
//! has expired. It is replaced if the new one passes this gate, and else reported. So no replacement can repeat.

use super::{
    settings::Settings,
    signer::{Issuers, Signer},
};
use crate::{
    api::{Usage, annotations::REQUEST_PREFIX},
    material::{Certificate, Error, Profile, validation},
    model::{
        Fault, Reason,
        state::{Chain, Issued, State},
    },
    plan::{
        effects::{Effects, WithEffects},
        input::Input,
    },
};

/// Judges the certificates of one source.
pub struct Gate<'a> {
    input: &'a Input<'a>,
    state: &'a State,
    name: &'a str,
    settings: &'a Settings,
}

impl<'a> Gate<'a> {
    pub fn new(input: &'a Input<'a>, state: &'a State, name: &'a str, settings: &'a Settings) -> Self {
        Self { input, state, name, settings }
    }

    /// The profile to ask `signer` for. Fails if it is certain already that clients would refuse the certificate.
    pub fn request(&self, signer: &Signer) -> Result<Profile, Fault> {
        let mut issuers = self.path(&signer.pair.chain, &signer.anchor).unwrap_or_default();
        let profile = self.settings.profile_within(|names| validation::permits_names(&issuers, names));
        // A provider may sign with another intermediate than the one that it shows.
        if signer.remote.is_some() {
            issuers = vec![signer.anchor.clone()];
        }
        let check = |profile: &Profile| self.refuse_unless_inherited(validation::flaws_of_request(profile, &issuers));
        match check(&profile) {
            Ok(()) => Ok(profile),
            // The name that would mend a flaw may be forbidden. The certificate is then renewed without it.
            Err(_) if check(&self.settings.profile).is_ok() && !self.settings.inherited_flaws.is_empty() => {
                Ok(self.settings.profile.clone())
            }
            Err(fault) => Err(fault),
        }
    }

    /// Lets a new certificate through, or says why clients would refuse it.
    pub fn admit(&self, chain: &Chain, signer: &Signer) -> Result<(), Fault> {
        let path = self.path(chain, &signer.anchor).map_err(refusal)?;
        // A root of ours with wrong dates is replaced, and its rotation needs the Secrets that wait for this.
        if !self.input.is_made_here(self.root()) {
            validation::check_dates(&path, self.input.now).map_err(refusal)?;
        }
        self.refuse_unless_inherited(validation::flaws_of_path(&path, &self.settings.profile.usages))?;
        check_has_names(chain.first(), &self.settings.profile).map_err(refusal)?;
        check_has_subject(chain.first(), &self.settings.profile)
    }

    /// Why clients refuse a stored certificate.
    pub fn flaws(&self, issued: &Issued) -> Vec<Error> {
        let (chain, usages) = (&issued.pair.chain, &self.settings.profile.usages);
        let path = match self.path(chain, &issued.anchor) {
            Ok(path) => path,
            Err(gap) => {
                return [vec![gap], validation::flaws_of_path(&chain.first().path(chain.all()), usages)].concat();
            }
        };
        let mut flaws = validation::flaws_of_path(&path, usages);
        // A certificate that is out of date itself is due for renewal, and is reported as that.
        if chain.first().is_valid_at(self.input.now)
            && let Err(flaw) = validation::check_dates(&path, self.input.now)
        {
            flaws.push(flaw);
        }
        flaws
    }

    /// Whether `signer` should be asked to replace a certificate that has a flaw.
    pub fn would_replace(&self, issued: &Issued, signer: &Signer) -> bool {
        // Adoption must change nothing, so it ends first.
        let is_being_adopted = self.input.users_of(self.name).any(|user| user.live.is_some() && user.claim.is_none());
        // One for a client may well be in use as that, although the spec has the default usage.
        let usages = issued.pair.certificate().profile().usages;
        let has_other_use = !usages.is_empty() && !usages.is_superset(&self.settings.profile.usages);
        let Ok(issuers) = self.path(&signer.pair.chain, &signer.anchor) else { return false };
        let can_sign = signer.has_key() && validation::check_dates(&issuers, self.input.now).is_ok();
        // Nothing is lost by not asking, so a provider too is judged by the intermediates that it shows.
        let would_pass = |profile: Profile| validation::flaws_of_request(&profile, &issuers).is_empty();
        !is_being_adopted && !has_other_use && can_sign && self.request(signer).is_ok_and(would_pass)
    }

    fn refuse_unless_inherited(&self, flaws: Vec<Error>) -> Result<(), Fault> {
        match flaws.into_iter().find(|flaw| !self.settings.inherited_flaws.contains(flaw)) {
            Some(flaw) => Err(refusal(flaw)),
            None => Ok(()),
        }
    }

    /// The path that a client builds from `chain` to the source's bundle, which holds `anchor`.
    fn path(&self, chain: &Chain, anchor: &Certificate) -> Result<Vec<Certificate>, Error> {
        let mut roots = vec![anchor.clone()];
        if let Some(authority) = self.state.authorities.get(self.root()) {
            roots.extend(authority.bundle(&[]).into_iter().cloned());
        }
        let path = validation::path_to(chain.all(), &roots, self.input.now);
        path.ok_or_else(|| Error::new("its tls.crt lacks a certificate on the way to its root"))
    }

    fn root(&self) -> &'a str {
        Issuers::of(self.input.spec, self.name).root
    }

    /// What fails for only some clients or some names. Many rely on such a certificate, so this holds nothing up.
    fn caveat(&self, path: &[Certificate]) -> Option<String> {
        if let [_, .., top] = path
            && !top.names_as_issuer(top)
        {
            let root = self.root();
            let advice = format!("give source {root} the root above its CA, with no SHA-1 signature on the way");
            return Some(format!("OpenSSL refuses it, as its ca.crt has no root; {advice}"));
        }
        // Listing a short form that was left out is no edit, since the names in the spec stay the same.
        let permits = |names: &Profile| validation::permits_names(path.get(1..).unwrap_or_default(), names);
        let profile = self.settings.profile_within(permits);
        if !permits(&profile) {
            return Some(
                "a CA in its chain forbids a name in the spec, so its certificate lacks that name; remove the \
                 name, or use a CA that permits it"
                    .into(),
            );
        }
        let is_too_wide = |name: &&String| name.strip_prefix("*.").is_some_and(|domain| !domain.contains('.'));
        let wildcard = profile.dns_names.iter().find(is_too_wide)?;
        let message = format!("OpenSSL matches no host with {wildcard:?}; give a wildcard at least two more labels");
        profile.usages.contains(&Usage::Server).then_some(message)
    }
}

/// A fault for each stored certificate that clients refuse.
pub fn review(input: &Input, state: &State) -> WithEffects<Vec<Fault>> {
    let mut effects = Effects::default();
    let mut faults = Vec::new();
    for (name, issued) in &state.issued {
        // One from an earlier spec is reported as that.
        let is_current = |settings: &Settings| settings.made_for == issued.pair.made_for;
        let Some(settings) = Settings::of_issued(input.observed, name).filter(is_current) else { continue };
        let gate = Gate::new(input, state, name, &settings);
        let path = gate.path(&issued.pair.chain, &issued.anchor).unwrap_or_default();
        if let Some(date) = validation::next_date(&path, input.now) {
            effects.wake_at(date, input.now);
        }
        let message = match gate.flaws(issued).first() {
            Some(flaw) => {
                let advice = format!("correct the source or its issuer, or set {REQUEST_PREFIX}rotate.{name}");
                Some(format!("clients refuse its certificate: {flaw}; {advice}"))
            }
            None => gate.caveat(&path),
        };
        if let Some(message) = message {
            faults.push(Fault::waiting(Reason::InvalidCertificate, message).at_source(name));
        }
    }
    effects.with(faults)
}

/// A provider may leave out a name that it was asked for.
fn check_has_names(certificate: &Certificate, wanted: &Profile) -> Result<(), Error> {
    let found = certificate.profile();
    let is_complete = wanted.dns_names.is_subset(&found.dns_names)
        && wanted.ip_addresses.is_subset(&found.ip_addresses)
        // Go writes a URI again in its own way.
        && (wanted.uris.is_empty() || !found.uris.is_empty());
    if is_complete { Ok(()) } else { Err(Error::new("its issuer left out a name that it was asked for")) }
}

/// A Vault role decides the subject, whatever it is asked for.
fn check_has_subject(certificate: &Certificate, wanted: &Profile) -> Result<(), Fault> {
    if certificate.profile().subject.includes(&wanted.subject) {
        return Ok(());
    }
    let message = "its issuer left out a value of subject; set it as ou, country, province or locality of the Vault \
                   role, or remove it";
    Err(Fault::stalled(Reason::InvalidCertificate, message))
}

fn refusal(flaw: Error) -> Fault {
    let message = format!("clients would refuse its certificate: {flaw}; change its names or usages, or its issuer");
    Fault::stalled(Reason::InvalidCertificate, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::Algorithm,
        material::{self, PrivateKey},
        plan::{
            effects::Problems,
            fixture::{Fixture, NOW, at, authority, root},
            pki::issue,
        },
    };

    fn signed_by_a(profile: &Profile) -> Chain {
        let ca = root('A').pair;
        let ca_key = PrivateKey::parse(ca.key.as_ref().unwrap().expose()).unwrap();
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        Chain::new(material::issue(profile, &key, NOW, at(86_400), Some((ca.certificate(), &ca_key))).unwrap(), [])
    }

    /// A certificate from the root `A` that has a common name and no other.
    fn nameless(usages: &[Usage]) -> Chain {
        let usages = usages.iter().copied().collect();
        signed_by_a(&Profile { common_name: "web.example.test".into(), usages, ..Profile::default() })
    }

    #[test]
    fn a_flawed_certificate_is_replaced_once_or_reported() {
        #[derive(PartialEq)]
        enum Obstacle {
            None,
            CaWithoutKey,
            UnfinishedAdoption,
        }
        let cases = [
            (Usage::Server, Obstacle::None, "replaced"),
            (Usage::Server, Obstacle::CaWithoutKey, "reported"),
            (Usage::Server, Obstacle::UnfinishedAdoption, "reported"),
            (Usage::Client, Obstacle::None, "reported"),
        ];
        let tls = json!({"certificate": {"issuer": "ca", "commonName": "web.example.test"}});
        for (row, (usage, obstacle, expected)) in cases.into_iter().enumerate() {
            let mut fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}, "tls": tls}, "adopt": "IfPresent"}));
            if obstacle == Obstacle::UnfinishedAdoption {
                fixture.secret("web", &[], None);
            }
            fixture.step(|input, state| {
                let issue = |state: &mut State| {
                    assert!(issue::run(input, state, &Problems::default()).problems.failed.is_empty(), "row {row}");
                    state.issued["tls"].pair.chain.clone()
                };
                state.authorities.insert("ca".into(), authority("A"));
                issue(state);
                let flawed = nameless(&[usage]);
                state.issued.get_mut("tls").unwrap().pair.chain = flawed.clone();
                if obstacle == Obstacle::CaWithoutKey {
                    state.authorities.get_mut("ca").unwrap().active.pair.key = None;
                }

                let after = issue(state);
                assert_eq!(issue(state), after, "row {row}: it is not replaced again");
                let outcome = match (after == flawed, review(input, state).value.len()) {
                    (false, 0) => "replaced",
                    (true, 1) => "reported",
                    _ => "neither",
                };
                assert_eq!(outcome, expected, "row {row}");
            });
        }
    }

    #[test]
    fn a_successor_may_have_any_flaw_of_the_stored_certificate_and_no_other() {
        let tls = json!({"certificate": {"issuer": "ca", "commonName": "web.example.test"}});
        let fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}, "tls": tls}}));
        // The stored one lacks a DNS name. Its successor has that, and is only for clients.
        for (stored_usage, is_admitted) in [(Usage::Client, true), (Usage::Server, false)] {
            fixture.step(|input, state| {
                state.authorities.insert("ca".into(), authority("A"));
                assert!(issue::run(input, state, &Problems::default()).problems.failed.is_empty());
                let mut stored = state.issued["tls"].clone();
                let profile = Profile { usages: [Usage::Client].into(), ..stored.pair.certificate().profile() };
                stored.pair.chain = nameless(&[stored_usage]);

                let mut settings = Settings::of_issued(input.observed, "tls").unwrap();
                settings.inherited_flaws = Gate::new(input, state, "tls", &settings).flaws(&stored);
                let signer = Signer::of(input.spec, state, "tls").unwrap();
                let result = Gate::new(input, state, "tls", &settings).admit(&signed_by_a(&profile), &signer);
                assert_eq!(result.is_ok(), is_admitted, "{result:?}");
            });
        }
    }

    #[test]
    fn a_certificate_must_have_each_value_of_the_subject_and_may_have_more() {
        let with_units = |units: &[&str]| {
            let subject = serde_json::from_value(json!({"organizationalUnits": units})).unwrap();
            Profile { common_name: "web".into(), subject, ..Profile::default() }
        };
        let signed = signed_by_a(&with_units(&["a", "b"]));
        for (wanted, is_admitted) in [(&[][..], true), (&["b"], true), (&["b", "a"], true), (&["a", "c"], false)] {
            assert_eq!(check_has_subject(signed.first(), &with_units(wanted)).is_ok(), is_admitted, "{wanted:?}");
        }
    }

    #[test]
    fn a_provider_is_not_asked_to_mend_a_flaw_of_its_intermediate() {
        let tls = json!({"certificate": {"issuer": "pki", "commonName": "web.example.test"}});
        let pki = json!({"vaultPki": {"mount": "pki", "role": "web"}});
        let fixture = Fixture::new(json!({"sources": {"pki": pki, "tls": tls}}));
        for (usage, is_asked) in [(Usage::Server, true), (Usage::Client, false)] {
            fixture.step(|input, state| {
                let mut ca = authority("A");
                let intermediate =
                    Profile { is_ca: true, common_name: "middle".into(), usages: [usage].into(), ..Profile::default() };
                let mut stored = Issued {
                    pair: ca.active.pair.clone(),
                    anchor: root('A').anchors.remove(0),
                    root: None,
                    signer: None,
                };
                stored.pair.chain = nameless(&[Usage::Server]);
                ca.active.pair.chain = signed_by_a(&intermediate);
                state.authorities.insert("pki".into(), ca);

                let settings = Settings::of_issued(input.observed, "tls").unwrap();
                let signer = Signer::of(input.spec, state, "tls").unwrap();
                assert_eq!(Gate::new(input, state, "tls", &settings).would_replace(&stored, &signer), is_asked);
            });
        }
    }
}
