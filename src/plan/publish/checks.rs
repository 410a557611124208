//! What the data of a Secret must pass before it is published.

use std::collections::BTreeSet;

use crate::{
    api::{Adopt, KeySpec, Source, TLS_CRT, TLS_KEY, limits},
    material::Fields,
    model::{Fault, Reason},
    plan::{
        encodings::{Access, pair::matching_pair},
        input::{Input, Output},
    },
    template::Piece,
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
    if input.spec.adopt() == Adopt::Required {
        templates_keep_their_passwords(input, output, data)?;
    }
    Ok(())
}

/// A key that a simple template makes of a password must stay as it is, unless somebody has asked for a new password.
fn templates_keep_their_passwords(input: &Input, output: &Output, data: &Fields) -> Result<(), Fault> {
    let was_asked_for = |password: &String| input.stored.is_some_and(|stored| stored.handled.contains_key(password));
    for (key, spec) in &output.spec.data {
        let used = output.uses.iter().find(|used| used.key.as_ref() == Some(key));
        let published = used.and_then(|used| input.adoptable_value(output, used));
        if published.is_none() || published == data.get(key) {
            continue;
        }
        let passwords = passwords_in_simple_template(input, spec);
        if let Some(source) = passwords.first()
            && !passwords.iter().any(was_asked_for)
        {
            let message = format!(
                "key {key} is not what its template makes of the value that source {source} has already; correct the \
                 template, or remove that key"
            );
            return Err(Fault::stalled(Reason::AdoptionFailed, message));
        }
    }
    Ok(())
}

/// The passwords that a key's template uses, even if only as a hash. A template that is not simple gives none.
fn passwords_in_simple_template(input: &Input, spec: &KeySpec) -> BTreeSet<String> {
    let mut passwords = BTreeSet::new();
    for piece in spec.pieces().unwrap_or_default() {
        if let Piece::Field(tag) = piece
            && matches!(input.spec.sources.get(&tag.source), Some(Source::Password(_)))
        {
            passwords.insert(tag.source);
        }
    }
    passwords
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

    matching_pair(chain, key, |field| format!("key {field}"))?;
    Ok(())
}
