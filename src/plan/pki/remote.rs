//! Having a certificate signed by a provider, which never sees its key.

use jiff::SignedDuration;

use super::{
    cross_signed,
    gate::Gate,
    parse, revocation,
    settings::Settings,
    signer::{Issuers, Signer},
};
use crate::{
    api::{RemoteIssuer, Role, Source, X509, annotations::REFRESH},
    material::{Certificate, PrivateKey, Profile},
    model::{
        Fault, Reason, digests,
        state::{Chain, Pair, State},
        tasks::{GenerateRequest, Sign, SigningRequest},
    },
    plan::{effects::Effects, input::Input, time::after},
};

/// A shorter one would be renewed in a tight loop.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(2);
/// The pauses after a rejected answer double between these. They get long, since each try leaves a certificate with
/// the provider.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(10);

pub fn sign(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
    signer: &Signer,
    issuer: &RemoteIssuer,
) -> Result<Pair, Fault> {
    let epoch = state.epoch(name);
    let mut profile = settings.profile.clone();
    let mut fallback_name = None;
    if has_invented_name(input, name, &profile) {
        fallback_name = Some(std::mem::take(&mut profile.common_name));
    }
    let task = GenerateRequest { source: name.into(), epoch, algorithm: settings.algorithm, profile: profile.clone() };
    let SigningRequest { key, pem } = effects.ask(input.observed, task)?;

    // A provider refuses a life past its CA's. The exact time left would make another task each second.
    let left = signer.not_after().duration_since(input.now);
    let first_attempt = Sign {
        source: name.into(),
        epoch,
        issuer: issuer.clone(),
        request: pem.clone(),
        profile,
        fallback_name,
        life: if settings.life < left { settings.life } else { round_down(left) },
        signer: signer.fingerprint(),
        roots: input.domain(Issuers::of(input.spec, name).root).map(|domain| domain.ballot.roots.clone()),
        is_optional: settings.is_optional,
        attempt: 0,
        refresh: input.observed.requests.get(REFRESH).map(|value| digests::request_value(value)),
    };
    let task = latest_attempt(input, first_attempt);
    let answer = effects.ask(input.observed, task.clone())?;

    let chain = match accept(input, state, &task, &answer.chain, key, settings, signer) {
        Ok(chain) => chain,
        // The next one would have the same flaw, and the stored certificate is not due.
        Err(fault) if settings.is_optional && fault.reason == Reason::InvalidCertificate => return Err(fault),
        Err(fault) => {
            if effects.is_due_else_wake(after(answer.received, pause_after(task.attempt)), input.now) {
                effects.request(input.observed, Sign { attempt: task.attempt.saturating_add(1), ..task });
            }
            return Err(fault);
        }
    };
    let key = Some(key.to_pem(settings.format)?);
    revocation::note_lease(input, state, name, chain.first(), answer.lease.as_ref());
    state.next_epoch(name);
    Ok(Pair { chain, key, made_for: settings.made_for.clone(), issued_at: input.now })
}

/// Whether the common name is neither in the spec nor one of the certificate's names.
fn has_invented_name(input: &Input, name: &str, profile: &Profile) -> bool {
    let Some(Role::X509(X509::Leaf(leaf))) = input.spec.sources.get(name).map(Source::role) else { return false };
    let has_other_names = !profile.dns_names.is_empty() || !profile.ip_addresses.is_empty() || !profile.uris.is_empty();
    leaf.common_name.is_none() && has_other_names && !profile.dns_names.contains(&profile.common_name)
}

/// The last attempt that has had a reply. The count is not stored, so a lasting rejection costs no write.
fn latest_attempt(input: &Input, first: Sign) -> Sign {
    let answered = input.observed.replies.of_kind::<Sign>().map(|reply| &*reply.task);
    let attempts = answered.filter(|task| Sign { attempt: 0, ..(*task).clone() } == first);
    Sign { attempt: attempts.map(|task| task.attempt).max().unwrap_or(0), ..first }
}

fn pause_after(attempt: u32) -> SignedDuration {
    FIRST_PAUSE.saturating_mul(2_i32.saturating_pow(attempt)).min(LONGEST_PAUSE)
}

/// The chain to publish. A fault here has the provider asked again after a pause, if a certificate is needed.
fn accept(
    input: &Input,
    state: &mut State,
    task: &Sign,
    answer: &[Certificate],
    key: &PrivateKey,
    settings: &Settings,
    signer: &Signer,
) -> Result<Chain, Fault> {
    let provider = task.issuer.provider();
    let Some(leaf) = answer.first().filter(|leaf| leaf.matches(key)) else {
        let message = format!(
            "{provider} answered with a certificate for another key; check the signing service and any proxy in front \
             of it"
        );
        return Err(Fault::stalled(Reason::InvalidValue, message));
    };
    if leaf.not_after() <= after(input.now, SHORTEST_LIFE) {
        let message = format!("{provider}'s certificate expires at once; check its clock and the role's TTL");
        return Err(Fault::stalled(Reason::InvalidValue, message));
    }
    let mut pool = [answer, signer.pair.chain.all(), std::slice::from_ref(&signer.anchor)].concat();
    Certificate::sort_valid_first(&mut pool, input.now);
    if !leaf.path(&pool).contains(&signer.anchor) {
        // A new epoch has the issuer read again. Tying it to ours makes that happen once for this certificate.
        let issuer = Issuers::of(input.spec, &task.source).issuer;
        if state.epoch(issuer) <= task.epoch {
            state.epochs.insert(issuer.into(), task.epoch.saturating_add(1));
        }
        let message = format!(
            "{provider} signs under another root than the one that it shows for the role; if this lasts, check the \
             role's issuer"
        );
        return Err(Fault::waiting(Reason::InvalidCa, message));
    }
    let chain = cross_signed::complete(&parse::chain_from(leaf, &pool), &pool, input.now);
    Gate::new(input, state, &task.source, settings).admit(&chain, signer)?;
    Ok(chain)
}

/// Less than `time`, by at most half, and the same for a long while as `time` runs down.
fn round_down(time: SignedDuration) -> SignedDuration {
    let seconds = (time.as_secs() - time.as_secs() / 16).max(1);
    let step = 1 << seconds.ilog2().saturating_sub(2);
    SignedDuration::from_secs(seconds / step * step)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{Algorithm, Usage},
        material,
        model::{
            Class,
            state::{Issued, RotationRequest},
            tasks::{AnyTask, SignedCertificate},
        },
        plan::{
            effects::Problems,
            fixture::{Fixture, NOW, at, authority, root},
            pki::{gate, issue},
        },
    };

    /// Answers the request for a key, and gives the signings that are asked for and have no answer.
    fn open_signings(fixture: &mut Fixture) -> Vec<Sign> {
        let mut open = Vec::new();
        for task in fixture.step(|input, state| issue::run(input, state, &Problems::default()).tasks) {
            match task {
                _ if fixture.observed.replies.contains(&task) => {}
                AnyTask::GenerateRequest(task) => {
                    fixture.answer((*task).clone(), task.run());
                    return open_signings(fixture);
                }
                AnyTask::Sign(task) => open.push((*task).clone()),
                other => panic!("{other:?}"),
            }
        }
        open
    }

    #[test]
    fn a_rejected_answer_is_asked_for_again_after_a_growing_pause_or_on_refresh() {
        let tls = json!({"certificate": {"issuer": "pki", "services": ["web"]}});
        let pki = json!({"vaultPki": {"mount": "pki", "role": "web"}});
        let mut fixture = Fixture::new(json!({"sources": {"pki": pki, "tls": tls}}));
        fixture.store(|state| state.authorities = [("pki".into(), authority("A"))].into());

        // Each answer is for another key. It is so many seconds old, and the last is too young for another attempt.
        for (attempt, age) in [2, 4, 7].into_iter().enumerate() {
            let [task] = open_signings(&mut fixture).try_into().unwrap();
            assert_eq!(task.attempt as usize, attempt);
            fixture.answer(task, Ok(SignedCertificate { chain: root('B').anchors, received: at(-age), lease: None }));
        }
        assert_eq!(open_signings(&mut fixture), []);
        assert_eq!(fixture.step(|input, state| issue::run(input, state, &Problems::default()).wake), Some(at(1)));

        fixture.observed.requests.insert(REFRESH.into(), "1".into());
        assert_eq!(open_signings(&mut fixture).len(), 1);
        assert_eq!(pause_after(u32::MAX), LONGEST_PAUSE);
    }

    #[test]
    fn a_flaw_that_the_role_repeats_is_asked_about_once_and_only_degrades() {
        let tls = json!({"certificate": {"issuer": "pki", "commonName": "web.example.test"}});
        let pki = json!({"vaultPki": {"mount": "pki", "role": "web"}});
        let mut fixture = Fixture::new(json!({"sources": {"pki": pki, "tls": tls}}));
        let ca = root('A').pair;
        let ca_key = PrivateKey::parse(ca.key.as_ref().unwrap().expose()).unwrap();
        let settings = Settings::of_issued(&fixture.observed, "tls").unwrap();
        let sign_as = |usage: Usage, key: &PrivateKey| {
            let profile = Profile { usages: [usage].into(), ..settings.profile.clone() };
            material::issue(&profile, key, NOW, at(86_400), Some((ca.certificate(), &ca_key))).unwrap()
        };
        let nameless = sign_as(Usage::Server, &PrivateKey::generate(Algorithm::EcdsaP256).unwrap());
        let stored = Issued {
            pair: Pair {
                chain: Chain::new(nameless, []),
                made_for: settings.made_for.clone(),
                issued_at: NOW,
                ..ca.clone()
            },
            anchor: ca.certificate().clone(),
            root: Some("pki".into()),
            signer: Some(ca.certificate().fingerprint().into()),
        };
        fixture.store(|state| {
            state.authorities.insert("pki".into(), authority("A"));
            state.issued.insert("tls".into(), stored.clone());
        });

        let [task] = open_signings(&mut fixture).try_into().unwrap();
        let request = fixture.observed.replies.of_kind::<GenerateRequest>().next().unwrap();
        let chain = vec![sign_as(Usage::Client, &request.answer.as_ref().unwrap().key)];
        fixture.answer(task, Ok(SignedCertificate { chain, received: at(-3600), lease: None }));
        assert_eq!(open_signings(&mut fixture), []);
        fixture.step(|input, state| {
            assert!(issue::run(input, state, &Problems::default()).problems.failed.is_empty());
            assert_eq!(state.issued["tls"], stored);
            let [fault] = gate::review(input, state).value.try_into().unwrap();
            assert_eq!((fault.class, fault.reason), (Class::Waiting, Reason::InvalidCertificate));
        });
    }

    /// A certificate from an intermediate of the root `A` that may sign only for clients.
    fn signed_under_a_client_ca(profile: &Profile, key: &PrivateKey) -> Chain {
        let root = root('A').pair;
        let root_key = PrivateKey::parse(root.key.as_ref().unwrap().expose()).unwrap();
        let ca_key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        let ca =
            Profile { is_ca: true, common_name: "ca".into(), usages: [Usage::Client].into(), ..Profile::default() };
        let ca = material::issue(&ca, &ca_key, NOW, at(86_400), Some((root.certificate(), &root_key))).unwrap();
        Chain::new(material::issue(profile, key, NOW, at(86_400), Some((&ca, &ca_key))).unwrap(), [ca])
    }

    #[test]
    fn a_rejected_replacement_is_not_published_when_a_certificate_is_asked_for_later() {
        let tls = json!({"certificate": {"issuer": "pki", "dnsNames": ["web.example.test"]}});
        let pki = json!({"vaultPki": {"mount": "pki", "role": "web"}});
        let mut fixture = Fixture::new(json!({"sources": {"pki": pki, "tls": tls}}));
        let ca = root('A').pair;
        let Settings { profile, made_for, .. } = Settings::of_issued(&fixture.observed, "tls").unwrap();
        let chain = signed_under_a_client_ca(&profile, &PrivateKey::generate(Algorithm::EcdsaP256).unwrap());
        let stored = Issued {
            pair: Pair { chain, made_for, issued_at: NOW, ..ca.clone() },
            anchor: ca.certificate().clone(),
            root: Some("pki".into()),
            signer: Some(ca.certificate().fingerprint().into()),
        };
        let fill = |state: &mut State| {
            state.authorities.insert("pki".into(), authority("A"));
            state.issued.insert("tls".into(), stored.clone());
        };
        fixture.store(fill);

        let [task] = open_signings(&mut fixture).try_into().unwrap();
        let request = fixture.observed.replies.of_kind::<GenerateRequest>().next().unwrap();
        let chain = signed_under_a_client_ca(&profile, &request.answer.as_ref().unwrap().key).all().to_vec();
        fixture.answer(task, Ok(SignedCertificate { chain, received: NOW, lease: None }));
        assert_eq!(open_signings(&mut fixture), []);

        fixture.store(|state| {
            fill(state);
            state.requested.insert("tls".into(), RotationRequest::default());
        });
        fixture.step(|input, state| {
            let problems = issue::run(input, state, &Problems::default()).problems;
            assert!(state.issued["tls"] == stored, "the rejected answer is stored");
            assert!(problems.failed["tls"].is_pending());
        });
        assert_eq!(open_signings(&mut fixture).len(), 1);
    }
}
