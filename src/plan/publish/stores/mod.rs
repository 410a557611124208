//! Looking into a PKCS#12 store that is published, which may be behind the state or may have outlived it.

#[cfg(test)]
mod tests;

use crate::{
    api::{KeyFormat, PREVIOUS, Role, Source, StorePassword, TLS_CRT, TLS_KEY},
    material::{
        self, Certificate, Fields, Hidden,
        pkcs12::{Contents, Identity},
    },
    model::{Class, Fault},
    plan::{
        effects::Effects,
        encodings::Access,
        input::{Input, Output, Use},
        sources::fetched,
    },
};

/// Each try takes milliseconds.
const MOST_PASSWORDS: usize = 4;

/// What the store under `key` holds now. `None` if there is none, or no password that we know opens it.
pub fn open_published(input: &Input, output: &Output, key: &str) -> Option<Contents> {
    let spec = output.spec.data.get(key)?.pkcs12.as_ref()?;
    let store = output.live?.data.get(key)?;
    let mut passwords = Vec::new();
    for password in likely_passwords(input, output, &spec.password) {
        if !passwords.contains(&password) && passwords.len() < MOST_PASSWORDS {
            passwords.push(password);
        }
    }
    passwords.iter().find_map(|password| Contents::open(store, password))
}

/// Reads the passwords that the published stores lack. Fails while one may yet arrive.
pub fn read_passwords(input: &Input, effects: &mut Effects) -> Result<(), Fault> {
    let mut result = Ok(());
    for output in &input.outputs {
        for (key, spec) in &output.spec.data {
            if let Some(source) = spec.pkcs12.as_ref().and_then(|store| store.password.from.as_deref())
                && output.live.is_some_and(|live| live.data.contains_key(key))
                && let Some(Role::Fetched(from)) = input.spec.sources.get(source).map(Source::role)
                && let Err(fault) = fetched::read(input, effects, source, from)
                && matches!(fault.class, Class::Pending | Class::Retry)
                && open_published(input, output, key).is_none()
            {
                result = Err(fault.at_source(source));
            }
        }
    }
    result
}

/// The certificates that a Secret holds now in the key where this use puts a `tls.crt`.
pub fn published_certificates(input: &Input, output: &Output, used: &Use) -> Vec<Certificate> {
    let Some(key) = used.key_with(TLS_CRT) else { return Vec::new() };
    let certificates = if used.access == Access::Keystore {
        open_published(input, output, &key).and_then(|contents| Some(contents.identity?.chain))
    } else {
        output.live.and_then(|live| live.data.get(&key)).map(|text| Certificate::salvage(text.expose()))
    };
    certificates.unwrap_or_default()
}

/// The `tls.crt` and `tls.key` that a keystore was made from.
pub fn fields_of(identity: &Identity, format: KeyFormat) -> Result<Fields, material::Error> {
    let chain: String = identity.chain.iter().map(Certificate::pem).collect();
    Ok([(TLS_CRT.into(), Hidden::new(chain)), (TLS_KEY.into(), identity.key.to_pem(format)?)].into())
}

/// The best guesses come first: what the same Secret holds, what the source has, and what other Secrets hold.
fn likely_passwords(input: &Input, output: &Output, spec: &StorePassword) -> Vec<Hidden> {
    let Some(source) = spec.from.as_deref() else {
        return spec.value.iter().map(|text| Hidden::new(&**text)).collect();
    };
    let field = spec.field.as_deref().or_else(|| input.spec.sources.get(source)?.default_field());
    let copy_in = |output: &Output| {
        let copy = output.uses_of(source).find(|used| match field {
            Some(field) => used.access == Access::Copy(field) || matches!(used.access, Access::Included(_)),
            None => used.access == Access::Any,
        })?;
        output.live?.data.get(&copy.key_with(field.unwrap_or_default())?).cloned()
    };
    let pick = |fields: &Fields| field.map_or(fields.values().next(), |field| fields.get(field)).cloned();

    let mut passwords = Vec::from_iter(copy_in(output));
    if let Some(state) = input.stored {
        if let Some(fields) = state.passwords.get(source) {
            passwords.extend(pick(fields));
            passwords.extend(fields.get(PREVIOUS).cloned());
        }
        passwords.extend(state.leases.get(source).and_then(|lease| pick(&lease.values.fields)));
        passwords.extend(state.fetched.get(source).and_then(|last| pick(&last.values.fields)));
    }
    // The step that resolves the sources asks for this read too, and reports its faults.
    if let Some(Role::Fetched(from)) = input.spec.sources.get(source).map(Source::role)
        && let Ok(values) = fetched::read(input, &mut Effects::default(), source, from)
    {
        passwords.extend(pick(&values.fields));
    }
    passwords.extend(input.outputs.iter().filter_map(copy_in));
    passwords
}
