//! Certificates that are only copied into a Secret, from Vault or from another Secret.
//!
//! We cannot make a better one, and holding one back would leave an older one to expire. So each is published, and
//! is reported if clients refuse it. Nothing says what it is for or who trusts it, so only a certain fault counts.

use std::collections::BTreeSet;

use crate::{
    api::{CA_CRT, TLS_CRT, TLS_KEY, Usage},
    material::{Certificate, Error, Fields, validation},
    model::{Fault, Reason, SourceValues, state::State},
    plan::{
        effects::{Effects, WithEffects},
        encodings::Access,
        input::{Input, Output},
        publish::Secret,
    },
};

/// A fault for each copy that clients refuse, or read only in part.
pub fn review(input: &Input, state: &State, values: &SourceValues, secrets: &[Secret]) -> WithEffects<Vec<Fault>> {
    let mut effects = Effects::default();
    let mut faults = Vec::new();
    for Secret { output, rendered, .. } in secrets {
        let Ok(rendered) = rendered else { continue };
        let result = check_blocks(input, output, &rendered.data).and_then(|()| {
            let mut pairs = copied_pairs(input, values, output, &rendered.data).into_iter();
            pairs.try_for_each(|pair| check_pair(input, state, &mut effects, output, pair))
        });
        if let Err(error) = result {
            let message = format!("{error}; correct it where it comes from");
            faults.push(Fault::waiting(Reason::InvalidCertificate, message).at(&output.object));
        }
    }
    effects.with(faults)
}

fn is_copied(input: &Input, output: &Output, key: &str) -> bool {
    let mut uses = output.uses.iter().filter(|used| used.key.as_deref() == Some(key));
    !uses.any(|used| matches!(used.access, Access::Copy(_)) && input.is_made_here(used.source))
}

/// The fields around each copied certificate with a key: the Secret's own keys, and the sources of its keystores.
fn copied_pairs<'f>(input: &Input, values: &'f SourceValues, output: &Output, data: &'f Fields) -> Vec<&'f Fields> {
    let mut pairs = Vec::new();
    if data.contains_key(TLS_KEY) && is_copied(input, output, TLS_CRT) {
        pairs.push(data);
    }
    for used in output.uses.iter().filter(|used| used.access == Access::Keystore && !input.is_made_here(used.source)) {
        if let Some(Ok(values)) = values.get(used.source) {
            pairs.push(&values.fields);
        }
    }
    pairs
}

fn check_blocks(input: &Input, output: &Output, data: &Fields) -> Result<(), Error> {
    for key in [TLS_CRT, CA_CRT] {
        if let Some(text) = data.get(key)
            && is_copied(input, output, key)
            && Certificate::count_skipped(text.expose()) > 0
        {
            let why = "it is damaged, indented, behind a byte order mark or not labelled CERTIFICATE";
            return Err(Error(format!("clients skip a certificate in {key}, as {why}")));
        }
    }
    Ok(())
}

fn check_pair(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    output: &Output,
    data: &Fields,
) -> Result<(), Error> {
    let certificates = |key| data.get(key).map(|text| Certificate::salvage(text.expose())).unwrap_or_default();
    let chain = certificates(TLS_CRT);
    let Some(leaf) = chain.first() else { return Ok(()) };
    let refused = |why: Error| Error(format!("clients refuse the certificate in {TLS_CRT}: {why}"));

    let callers_roots = callers_roots(input, state, output, leaf);
    let path = match &callers_roots {
        Some(roots) => validation::path_to(&chain, roots, input.now)
            .ok_or_else(|| Error::new("it does not chain to a root in the bundle of the target that calls it")),
        None => likely_path(input, &chain, &certificates(CA_CRT)),
    };
    let path = path.map_err(refused)?;
    if let Some(date) = validation::next_date(&path, input.now) {
        effects.wake_at(date, input.now);
    }
    // One that has expired itself is reported as that.
    if leaf.not_after() > input.now {
        validation::check_dates(&path, input.now).map_err(refused)?;
    }
    // Its own usages say what it may be for, and one of them is enough.
    let usages = leaf.profile().usages;
    let check_as = |usage| validation::check_path(&path, &BTreeSet::from([usage]));
    let result = match (usages.contains(&Usage::Server), usages.contains(&Usage::Client)) {
        _ if callers_roots.is_some() => check_as(Usage::Server),
        (true, true) if !leaf.is_ca() => check_as(Usage::Client).or_else(|_| check_as(Usage::Server)),
        (true, false) if !leaf.is_ca() => check_as(Usage::Server),
        (false, true) if !leaf.is_ca() => check_as(Usage::Client),
        _ => validation::check_path(&path, &BTreeSet::new()),
    };
    result.map_err(refused)
}

/// The bundle of a target that is filled from one of the Secret's sources, and calls a Service that `leaf` names. One
/// with `also` is passed over, since the state does not hold all that it trusts.
fn callers_roots(input: &Input, state: &State, output: &Output, leaf: &Certificate) -> Option<Vec<Certificate>> {
    let target = input.targets.iter().find(|target| {
        let mut services = target.slots.iter().filter_map(|slot| slot.service);
        !input.is_made_here(target.source)
            && target.spec.also.is_empty()
            && output.may_serve(target.source)
            && services.any(|service| leaf.covers(&service.server_name()))
    })?;
    Some(state.authorities.get(target.root)?.bundle(&[]).into_iter().cloned().collect())
}

/// The path to `ca.crt` if there is one. Otherwise `ca.crt` is taken to have another purpose, such as verifying the
/// server's clients, and the path is as much of it as every client needs.
fn likely_path(input: &Input, chain: &[Certificate], ca_crt: &[Certificate]) -> Result<Vec<Certificate>, Error> {
    if let Some(path) = validation::path_to(chain, ca_crt, input.now) {
        return Ok(path);
    }
    let mut pool = chain.to_vec();
    Certificate::sort_valid_first(&mut pool, input.now);
    let mut path = chain.first().map(|leaf| leaf.path(&pool)).unwrap_or_default();
    let Some(top) = path.last().filter(|top| !top.names_as_issuer(top)) else { return Ok(path) };
    if ca_crt.iter().any(|root| top.names_as_issuer(root)) {
        return Err(Error::new("ca.crt holds a CA with the name of its issuer, but with a different key"));
    }
    // The last of several issuers may be a cross-signed root, which only old clients need.
    if path.len() > 2 {
        path.pop();
    }
    Ok(path)
}
