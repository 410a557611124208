//! Making a key and its certificate, with a CA's key that we hold or through a provider.

use jiff::{SignedDuration, Timestamp};

use super::{
    gate::Gate,
    parse,
    settings::Settings,
    signer::{Issuers, Signer},
};
use crate::{
    api::RemoteIssuer,
    material::{self, PrivateKey},
    model::{
        Fault, Reason,
        state::{Chain, Pair, State},
        tasks::{GenerateRequest, Sign, SigningRequest},
    },
    plan::{effects::Effects, input::Input, sources::generated::new_key, time::after},
};

/// A shorter one would be renewed in a tight loop.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(2);

pub fn under(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
    signer: &Signer,
) -> Result<Pair, Fault> {
    match &signer.remote {
        Some(remote) => remotely(input, state, effects, name, settings, signer, remote),
        None => locally(input, state, effects, name, settings, Some(signer)),
    }
}

/// Without a signer, the certificate is self-signed.
pub fn locally(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
    signer: Option<&Signer>,
) -> Result<Pair, Fault> {
    let signer_key = match signer.and_then(|signer| signer.pair.key.as_ref()) {
        Some(pem) => Some(PrivateKey::parse(pem.expose())?),
        None => None,
    };
    let key = new_key(input, state, effects, name, settings.algorithm)?;
    let end = after(input.now, settings.life).min(signer.map_or(Timestamp::MAX, Signer::not_after));
    let issuer = signer.map(|signer| signer.pair.certificate()).zip(signer_key.as_ref());
    let certificate = material::issue(&settings.profile, &key, input.now, end, issuer)?;

    let above = signer.map_or(&[][..], |signer| signer.pair.chain.all());
    let chain = Chain::new(certificate, above.iter().filter(|issuer| !issuer.issued_by(issuer)).cloned());
    if let Some(signer) = signer {
        Gate::new(input, state, name, settings).admit(&chain, signer)?;
    }
    state.next_epoch(name);
    Ok(Pair {
        chain,
        key: Some(key.to_pem(settings.format)?),
        made_for: settings.made_for.clone(),
        issued_at: input.now,
    })
}

fn remotely(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
    signer: &Signer,
    remote: &RemoteIssuer,
) -> Result<Pair, Fault> {
    let (epoch, profile, provider) = (state.epoch(name), &settings.profile, remote.provider());
    let task = GenerateRequest { source: name.into(), epoch, algorithm: settings.algorithm, profile: profile.clone() };
    let SigningRequest { key, pem } = effects.ask(input.observed, task)?;

    // A provider refuses a life past its CA's. The exact time left would make another task each second.
    let left = signer.not_after().duration_since(input.now);
    let life = if settings.life < left { settings.life } else { round_down(left) };
    let task = Sign {
        source: name.into(),
        epoch,
        issuer: remote.clone(),
        request: pem.clone(),
        profile: profile.clone(),
        life,
    };
    let answer = effects.ask(input.observed, task)?;

    let Some(leaf) = answer.first().filter(|leaf| leaf.matches(key)) else {
        let message = format!("{provider} answered with a certificate for another key");
        return Err(Fault::stalled(Reason::InvalidValue, message));
    };
    if leaf.not_after() <= after(input.now, SHORTEST_LIFE) {
        let message = format!("{provider}'s certificate expires at once; check its clock and the role's TTL");
        return Err(Fault::stalled(Reason::InvalidValue, message));
    }
    let mut pool = [answer.as_slice(), signer.pair.chain.all(), std::slice::from_ref(&signer.anchor)].concat();
    material::Certificate::sort_valid_first(&mut pool, input.now);
    if !leaf.path(&pool).contains(&signer.anchor) {
        // A new epoch has the issuer read again. Tying it to ours makes that happen once for this answer.
        let issuer = Issuers::of(input.spec, name).issuer;
        if state.epoch(issuer) <= epoch {
            state.epochs.insert(issuer.into(), epoch.saturating_add(1));
        }
        let message = format!("{provider} signs under another root than the one that it shows for the role");
        return Err(Fault::waiting(Reason::InvalidCa, message));
    }
    let (chain, key) = (parse::chain_from(leaf, &pool), Some(key.to_pem(settings.format)?));
    Gate::new(input, state, name, settings).admit(&chain, signer)?;
    state.next_epoch(name);
    Ok(Pair { chain, key, made_for: settings.made_for.clone(), issued_at: input.now })
}

/// Less than `time`, by at most half, and the same for a long while as `time` runs down.
fn round_down(time: SignedDuration) -> SignedDuration {
    let seconds = (time.as_secs() - time.as_secs() / 16).max(1);
    let step = 1 << seconds.ilog2().saturating_sub(2);
    SignedDuration::from_secs(seconds / step * step)
}
