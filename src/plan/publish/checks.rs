//! What the data of a Secret must pass before it is published.

use crate::{
    api::{Adopt, TLS_CRT, TLS_KEY, limits},
    material::{Certificate, Fields, PrivateKey},
    model::{Fault, Reason},
    plan::{
        encodings::Access,
        input::{Input, Output},
    },
};

pub fn size(data: &Fields) -> Result<(), Fault> {
    let size: usize = data.values().map(|value| value.expose().len()).sum();
    if size > limits::SECRET_BYTES {
        let message = format!("its data would be {size} bytes, and the limit is {}; split it", limits::SECRET_BYTES);
        return Err(Fault::stalled(Reason::TooLarge, message));
    }
    Ok(())
}

/// Adopting a Secret must not change a generated value in it, as it would if the source had another already. A
/// copy is the exception, since all copies must be the same.
pub fn adoption_changes_nothing(input: &Input, output: &Output, data: &Fields) -> Result<(), Fault> {
    if output.claim.is_some() || input.spec.adopt() == Adopt::Never || input.spec.is_cluster_wide() {
        return Ok(());
    }
    for used in &output.uses {
        let is_copied_secret = matches!(used.access, Access::Copy(_)) && used.access.may_serve();
        if is_copied_secret
            && input.is_made_here(used.source)
            && let (Some(key), Some(published)) = (&used.key, input.adoptable_value(output, used))
            && data.get(key) != Some(published)
        {
            let source = used.source;
            let message =
                format!("key {key} disagrees with the value that source {source} has already; remove that key");
            return Err(Fault::stalled(Reason::AdoptionFailed, message));
        }
    }
    Ok(())
}

/// Checks that a `tls.crt` and a `tls.key` belong together, unless we made them as a pair.
pub fn tls_pair(input: &Input, output: &Output, data: &Fields) -> Result<(), Fault> {
    let (Some(chain), Some(key)) = (data.get(TLS_CRT), data.get(TLS_KEY)) else { return Ok(()) };
    let use_of = |key: &str| output.uses.iter().find(|used| used.key.as_deref() == Some(key));
    if let (Some(chain_use), Some(key_use)) = (use_of(TLS_CRT), use_of(TLS_KEY))
        && chain_use.source == key_use.source
        && chain_use.access == Access::Copy(TLS_CRT)
        && key_use.access == Access::Copy(TLS_KEY)
        && input.is_made_here(chain_use.source)
    {
        return Ok(());
    }

    let invalid = |key: &str, why: &str| Fault::stalled(Reason::InvalidPair, format!("key {key}: {why}"));
    let chain = Certificate::parse_all(chain.expose()).map_err(|error| invalid(TLS_CRT, &error.0))?;
    let key = PrivateKey::parse(key.expose()).map_err(|error| invalid(TLS_KEY, &error.0))?;
    if !chain.first().is_some_and(|leaf| leaf.matches(&key)) {
        return Err(invalid(TLS_KEY, "it does not match the first certificate in tls.crt"));
    }
    Ok(())
}
