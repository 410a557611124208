//! The check that a certificate and a key belong together, for a Secret and for a keystore.

use crate::{
    api::{TLS_CRT, TLS_KEY},
    material::{Certificate, Hidden, PrivateKey},
    model::{Fault, Reason},
};

/// The chain in a `tls.crt` and the key in a `tls.key`, if they belong together. `place` names a field in a fault.
pub fn matching_pair(
    chain: &Hidden,
    key: &Hidden,
    place: impl Fn(&str) -> String,
) -> Result<(Vec<Certificate>, PrivateKey), Fault> {
    let invalid = |field: &str, why: &str| Fault::stalled(Reason::InvalidPair, why).at(place(field));
    let chain = Certificate::parse_all(chain.expose()).map_err(|error| invalid(TLS_CRT, &error.0))?;
    let key = PrivateKey::parse(key.expose()).map_err(|error| invalid(TLS_KEY, &error.0))?;
    if !chain.first().is_some_and(|leaf| leaf.matches(&key)) {
        return Err(invalid(TLS_KEY, "it does not match the first certificate in tls.crt"));
    }
    Ok((chain, key))
}
