//! Following a root that somebody else makes: one in a fetched source, or that of a remote issuer.

use std::sync::Arc;

use super::{
    cross_signed, parse, revocation,
    stage::{self, Sharing},
};
use crate::{
    api::{
        CA_CRT, Fetched, RemoteIssuer, TLS_CRT,
        annotations::{REQUEST_PREFIX, ROTATE_SOURCE},
    },
    material::{BACKDATE, Certificate},
    model::{
        Fault, Reason, Values, digests,
        state::{MadeFor, Root, State},
        tasks::ReadIssuer,
    },
    plan::{effects::Effects, encodings::bundle, input::Input, sources::fetched, time::after},
};

/// A source's `ca.crt` is published from its anchors, so the state can do without the text. A short one stays all the
/// same, since every release has stored it and an upgrade need not write each state again.
const LONGEST_STORED_BUNDLE: usize = 16 * 1024;

/// The root in a fetched source is a CA if something names it as its issuer, and else whatever its `ca.crt` holds.
pub fn follow_fetched(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    from: Fetched,
) -> Result<(), Fault> {
    let publisher = publisher_of(input, &from);
    let mut values = fetched::read(input, effects, name, from.clone())?;
    let mut root = if input.spec.is_issuer(name) {
        let mut root = parse::signing_root(&values.fields, MadeFor::Supplied, input.now)?;
        let bundle = certificates_in(&values, CA_CRT);
        let pool = [certificates_in(&values, TLS_CRT).as_slice(), &bundle].concat();
        root.pair.chain = cross_signed::complete(&root.pair.chain, &pool, input.now);
        // A SecretSource's `ca.crt` is its whole set of roots. Anybody else's may hold strangers, and only completes
        // the chain.
        if publisher.is_some() {
            for anchor in bundle {
                if !root.anchors.contains(&anchor) {
                    root.anchors.push(anchor);
                }
            }
        }
        root
    } else if let Fetched::ConfigMap(_) = from {
        let roots = bundle::gather(&values.fields, &bundle::field_names(&from, &values.fields))?;
        parse::bundle_root(&[(CA_CRT.into(), roots)].into())?
    } else {
        parse::bundle_root(&values.fields)?
    };
    let read_fields =
        if input.spec.is_issuer(name) { vec![TLS_CRT, CA_CRT] } else { bundle::field_names(&from, &values.fields) };
    if let Some(fault) = bundle::find_unreadable(&values.fields, &read_fields) {
        effects.notes.degraded.push(fault.at_source(name));
    }
    // The keys of a ConfigMap would hold its roots a second time, and only a Secret needs them.
    if matches!(from, Fetched::ConfigMap(_)) && input.users_of(name).next().is_none() {
        values = Arc::default();
    }
    root.pair.made_for = publisher.map_or(MadeFor::Supplied, MadeFor::Published);
    root.values = Some(without_long_bundle(values).without_version());
    take(input, state, effects, name, root)
}

/// Names the state and the Secret, if another SecretSource publishes the source's `ca.crt`.
fn publisher_of(input: &Input, from: &Fetched) -> Option<String> {
    let Fetched::Secret(secret) = from else { return None };
    let object = input.observed.owner.source_secret(secret);
    let mut marks = input.observed.secrets.get(&object)?.meta.marks();
    let mark = marks.find(|mark| mark.owner != input.observed.owner && mark.keys.contains(CA_CRT))?;
    Some(format!("{}/{}", mark.state?, object.name))
}

fn certificates_in(values: &Values, field: &str) -> Vec<Certificate> {
    values.fields.get(field).map(|text| Certificate::salvage(text.expose())).unwrap_or_default()
}

fn without_long_bundle(mut values: Arc<Values>) -> Arc<Values> {
    if values.fields.get(CA_CRT).is_some_and(|text| text.expose().len() > LONGEST_STORED_BUNDLE) {
        Arc::make_mut(&mut values).fields.remove(CA_CRT);
    }
    values
}

pub fn follow_remote(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    issuer: RemoteIssuer,
) -> Result<(), Fault> {
    let result =
        read_remote(input, state, effects, name, &issuer).and_then(|root| take(input, state, effects, name, root));
    confirm_signers(input, state, name);
    for leaf in input.spec.issued_by(name) {
        revocation::watch(input, state, effects, leaf, &issuer);
    }
    result
}

/// An answer may be older than what another replica has stored. So one that would change the CA is confirmed by a
/// read that begins after we have seen the state.
fn read_remote(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    name: &str,
    issuer: &RemoteIssuer,
) -> Result<Root, Fault> {
    let is_shared = input.spec.cluster_issuer() == Some(name);
    let mut read = |replaces: Option<String>| -> Result<Root, Fault> {
        // The epoch moves on when the issuer signs under a root that we have not seen, so it is read again at once.
        let task = ReadIssuer { issuer: issuer.clone(), epoch: state.epoch(name), replaces, is_shared };
        let chain = effects.ask(input.observed, task)?;
        let no_ca =
            || parse::invalid_ca(format!("{} has no CA for it; generate or import one there", issuer.provider()));
        let mut pool = chain.clone();
        Certificate::sort_valid_first(&mut pool, input.now);
        let mut root = parse::root_above(chain.first().ok_or_else(no_ca)?, &pool, None, MadeFor::Supplied);
        root.pair.chain = cross_signed::complete(&root.pair.chain, chain, input.now);
        Ok(root)
    };
    let root = read(None)?;
    match state.authorities.get(name).map(|authority| authority.newest()) {
        Some(known) if *known != root => read(Some(fingerprints(known).concat())),
        _ => Ok(root),
    }
}

/// A recovery takes each certificate to be from the issuer's present CA, which may have changed while the state was
/// gone. Only those that this CA has really signed are kept.
pub fn confirm_signers(input: &Input, state: &mut State, name: &str) {
    let Some(authority) = state.authorities.get(name) else { return };
    let ca = &authority.active.pair;
    for issued in state.issued.values_mut().filter(|issued| issued.is_under(name)) {
        if input.is_recovering() {
            issued.signer = None;
        }
        if issued.signer.is_none()
            && ca.made_for != MadeFor::Adopted
            && issued.pair.certificate().issued_by(ca.certificate())
        {
            issued.signer = Some(ca.certificate().fingerprint().into());
        }
    }
}

fn take(input: &Input, state: &mut State, effects: &mut Effects, name: &str, root: Root) -> Result<(), Fault> {
    if input.spec.is_issuer(name) {
        check_dates(input, effects, &root)?;
    }
    go_forward(input, state, name, &root)?;
    stage::offer(state, effects, name, root, Sharing::Shared);
    cross_signed::hand_down(state, name, input.now);
    Ok(())
}

fn check_dates(input: &Input, effects: &mut Effects, root: &Root) -> Result<(), Fault> {
    let signer = root.pair.certificate();
    let end = root.anchors.first().unwrap_or(signer).not_after().min(signer.not_after());
    if effects.is_due_else_wake(end, input.now) {
        return Err(parse::invalid_ca(format!("its CA expired at {end}; replace it")));
    }
    if !effects.is_due_else_wake(after(signer.not_before(), -BACKDATE), input.now) {
        return Err(Fault::waiting(
            Reason::InvalidCa,
            format!(
                "its CA is not valid before {}; wait until then, or supply a CA that is valid now",
                signer.not_before()
            ),
        ));
    }
    Ok(())
}

/// Remembers the CAs that `root` replaces. Fails if it brings an earlier one back, unless `rotate.<source>` asks for that.
/// Going back to the active root is no fault, since the switch has not happened.
fn go_forward(input: &Input, state: &mut State, name: &str, root: &Root) -> Result<(), Fault> {
    let is_asked_for = state.requested.remove(name).is_some();
    let (Some(source), Some(authority)) = (input.spec.sources.get(name), state.authorities.get(name)) else {
        return Ok(());
    };
    let origin = digests::origin(input.spec, source);
    let (active, offered) = (fingerprints(&authority.active), fingerprints(root));
    let mut former = state.former_cas(name, &origin);
    if !is_asked_for && offered.iter().any(|ca| former.contains(ca) && !active.contains(ca)) {
        let advice = format!("put the newer one back, or set {REQUEST_PREFIX}{ROTATE_SOURCE}{name} to rotate to it");
        let message =
            format!("it has gone back to a CA that was rotated away, so the controller does not use that CA; {advice}");
        return Err(Fault::stalled(Reason::WentBack, message));
    }
    former.retain(|ca| !offered.contains(ca));
    // What adoption has made out may be a part of the very CA that is offered.
    let is_guess = authority.active.pair.made_for == MadeFor::Adopted;
    let still_published = still_published(&authority.active, root);
    for ca in active {
        if !is_guess && !offered.contains(&ca) && !still_published.contains(&ca) && !former.contains(&ca) {
            former.push(ca);
        }
    }
    state.set_former_cas(name, &origin, former);
    Ok(())
}

/// The fingerprints of what the `ca.crt` of a published CA holds. While the publisher's mark is absent, `offered` has
/// only the root that signs, but the others have not been rotated away.
fn still_published(active: &Root, offered: &Root) -> Vec<String> {
    let (MadeFor::Published(_), Some(values)) = (&active.pair.made_for, &offered.values) else { return Vec::new() };
    certificates_in(values, CA_CRT).iter().map(|ca| ca.fingerprint().into()).collect()
}

/// Those of its anchors and of the CA that signs.
fn fingerprints(root: &Root) -> Vec<String> {
    root.anchors.iter().chain([root.pair.certificate()]).map(|ca| ca.fingerprint().into()).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{
        material::{self, PrivateKey},
        plan::{
            effects::Problems,
            fixture::{Fixture, NOW, at, describe, root},
            pki::{issue, roots, switch},
        },
    };

    const PUBLISHED: Option<&str> = Some("owner=apps/ca state=theirs revision=1 keys=ca.crt,tls.crt,tls.key");

    fn pem(names: &str) -> String {
        names.chars().map(|name| root(name).anchors[0].pem().to_owned()).collect()
    }

    /// Takes the steps for roots and certificates, while the supplied Secret holds this.
    fn supply(state: &mut State, signer: char, tls_crt: &str, ca_crt: &str, mark: Option<&str>) -> Option<Reason> {
        let tls = json!({"certificate": {"issuer": "ca", "services": ["web"]}});
        let mut fixture = Fixture::new(json!({"sources": {"ca": {"secret": {"name": "ca"}}, "tls": tls}}));
        let key = root(signer).pair.key.unwrap();
        let key = str::from_utf8(key.expose()).unwrap();
        fixture.secret("ca", &[("tls.crt", tls_crt), ("tls.key", key), ("ca.crt", ca_crt)], mark);
        fixture.step(|input, _| {
            let problems = roots::run(input, state, &Problems::default()).problems;
            assert!(issue::run(input, state, &Problems::default()).problems.failed.is_empty());
            problems.failed.get("ca").map(|fault| fault.reason)
        })
    }

    /// Each word of `history` is a `ca.crt` whose first root signs, or `switch`, or `rotate` for that request.
    fn after_history(history: &str, mark: Option<&str>) -> (State, Option<Reason>) {
        let (mut state, mut fault) = (State::new().unwrap(), None);
        for word in history.split(' ') {
            match word {
                "switch" => switch::run(&mut Effects::default(), "ca", state.authorities.get_mut("ca").unwrap()),
                "rotate" => state.requested = [("ca".into(), Default::default())].into(),
                _ => fault = supply(&mut state, word.chars().next().unwrap(), &pem(&word[..1]), &pem(word), mark),
            }
        }
        (state, fault)
    }

    #[test]
    fn a_root_that_was_switched_away_from_comes_back_only_on_request() {
        let cases = [
            ("A B A", "A -B", None),
            ("A B A B", "A +B -B", None),
            ("A B switch A", "B -A", Some(Reason::WentBack)),
            ("A B switch C switch A", "C -A -B", Some(Reason::WentBack)),
            ("A B switch A B", "B -A", None),
            ("A BA switch BA A", "B -A", Some(Reason::WentBack)),
            ("A B switch A rotate A A", "B +A -A", None),
            ("A B switch rotate B A", "B -A", Some(Reason::WentBack)),
        ];
        for (history, roots, expected) in cases {
            let (state, fault) = after_history(history, None);
            assert_eq!((describe(&state.authorities["ca"]).as_str(), fault), (roots, expected), "{history}");
        }
    }

    #[test]
    fn only_the_bundle_of_a_secretsource_is_trusted_whole_and_withdraws_roots() {
        // The columns: the history, the mark, the roots that are trusted afterwards, and those that are withdrawn.
        let cases = [
            ("AB", None, "A", ""),
            ("A B switch", None, "BA", ""),
            ("A AB", PUBLISHED, "AB", ""),
            ("A AB AC", PUBLISHED, "AC", ""),
            ("A AB switch BA", PUBLISHED, "BA", ""),
            ("A AB switch BA B", PUBLISHED, "BA", "A"),
            ("A AB B switch", PUBLISHED, "BA", "A"),
            ("A B switch", PUBLISHED, "BA", ""),
            ("A B BC switch", PUBLISHED, "BCA", ""),
            ("A B C switch", PUBLISHED, "CBA", ""),
            ("AC BC switch", PUBLISHED, "BCA", ""),
        ];
        for (history, mark, trusted, withdrawn) in cases {
            let (state, fault) = after_history(history, mark);
            let authority = &state.authorities["ca"];
            let found = authority.retiring.iter().filter(|old| old.is_withdrawn()).map(|old| old.anchor.pem());
            assert_eq!((found.collect::<String>(), fault), (pem(withdrawn), None), "{history}");
            assert_eq!(authority.ca_crt().expose(), pem(trusted).as_bytes(), "{history}");
        }
    }

    #[test]
    fn a_root_has_not_gone_back_when_its_publishers_mark_returns() {
        // The columns: the signer and `ca.crt` while the mark is absent, and then when it is back.
        for (absent, back) in [("AB", "AB"), ("AB", "BA"), ("BA", "BA")] {
            let (mut state, _) = after_history("A AB switch", PUBLISHED);
            for (word, mark) in [(absent, None), (absent, None), (back, PUBLISHED)] {
                let fault = supply(&mut state, word.chars().next().unwrap(), &pem(&word[..1]), &pem(word), mark);
                assert_eq!((fault, state.has_former_cas("ca")), (None, false), "{absent}, then {back}");
            }
        }
    }

    fn a_signed_by_b(issued_at: Timestamp) -> Certificate {
        let (new, old) = (root('A').pair, root('B').pair);
        let [new_key, old_key] =
            [&new, &old].map(|pair| PrivateKey::parse(pair.key.as_ref().unwrap().expose()).unwrap());
        let issuer = Some((old.certificate(), &old_key));
        material::issue(&new.certificate().profile(), &new_key, issued_at, at(3600), issuer).unwrap()
    }

    #[test]
    fn a_cross_signed_certificate_in_a_supplied_ca_reaches_its_leaves_and_does_not_shorten_them() {
        let cross = a_signed_by_b(NOW);
        let (mut state, _) = after_history("A", None);
        let before = state.issued["tls"].pair.clone();
        let tls_crt = pem("A") + cross.pem() + &pem("B");
        supply(&mut state, 'A', &tls_crt, "", None);
        assert_eq!(state.issued["tls"].pair.chain.all(), [before.certificate().clone(), cross.clone()]);

        state.issued.clear();
        supply(&mut state, 'A', &tls_crt, "", None);
        let chain = &state.issued["tls"].pair.chain;
        assert_eq!((&chain.all()[1..], chain.first().not_after()), (&[cross][..], before.certificate().not_after()));
    }

    #[test]
    fn a_certificate_that_was_issued_without_an_older_cross_signed_one_stays_as_it_is_until_it_is_reissued() {
        let (mut state, _) = after_history("A", None);
        let before = state.issued["tls"].clone();
        let cross = a_signed_by_b(at(-60));
        let tls_crt = pem("A") + cross.pem() + &pem("B");
        supply(&mut state, 'A', &tls_crt, "", None);
        assert!(state.issued["tls"] == before, "the stored certificate has changed");

        state.requested = [("tls".into(), Default::default())].into();
        supply(&mut state, 'A', &tls_crt, "", None);
        assert_eq!(state.issued["tls"].pair.chain.all()[1..], [cross]);
    }
}
