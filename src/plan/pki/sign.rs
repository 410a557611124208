//! Making a key and its certificate, with a CA's key that we hold or through a provider.

use jiff::Timestamp;

use super::{gate::Gate, remote, settings::Settings, signer::Signer};
use crate::{
    material::{self, PrivateKey},
    model::{
        Fault,
        state::{Chain, Pair, State},
    },
    plan::{effects::Effects, input::Input, sources::generated::new_key, time::after},
};

pub fn under(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
    signer: &Signer,
) -> Result<Pair, Fault> {
    match &signer.remote {
        Some(issuer) => remote::sign(input, state, effects, name, settings, signer, issuer),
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
