//! Every digest and id that is stored in a state, a mark or an annotation.
//!
//! Their inputs are spelled out here, because they are part of the stored format. If one changed, an upgrade would
//! rotate CAs, mint leases or restart workloads. `plan/simulation/golden.txt` holds the released values.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{ObjectRef, Owner, OwnerKind};
use crate::{
    api::{SecretSourceSpec, SecretSpec, Source},
    material::{Algorithm, Constraints, Hidden, KeyFormat, Profile, Subject, keyed_digest, public_digest},
};

/// A short stand-in for a SecretSource's name, for the keys of annotations.
pub fn owner_id(owner: &Owner) -> String {
    let suffix = match owner.kind {
        OwnerKind::SecretSource => "",
        OwnerKind::Home => " home",
        OwnerKind::Copy => " copy",
    };
    public_digest(format!("{}/{}{suffix}", owner.namespace, owner.name).as_bytes())
}

/// Changes with every edit that calls for a new certificate.
pub fn certificate_settings(
    profile: &Profile,
    life: SignedDuration,
    algorithm: Algorithm,
    format: KeyFormat,
) -> String {
    // Taken apart, so that a new field does not compile until it has a place here.
    let Profile { is_ca, common_name, organization, subject, dns_names, ip_addresses, uris, usages, constraints } =
        profile;
    let Subject { organizational_units, countries, provinces, localities } = subject;
    let Constraints { permitted_domains, max_path_length } = constraints;
    let profile = json!({
        "is_ca": is_ca,
        "common_name": common_name,
        "organization": organization,
        "dns_names": dns_names,
        "ip_addresses": ip_addresses,
        "uris": uris,
        "usages": usages,
        "organizational_units": organizational_units,
        "countries": countries,
        "provinces": provinces,
        "localities": localities,
        "permitted_domains": permitted_domains,
        "max_path_length": max_path_length,
    });
    of_settings(json!([profile, life.as_secs(), algorithm, format]))
}

/// From 0 to 999, and always the same for one source. It spreads the renewals of certificates.
pub fn renewal_jitter(owner: &Owner, source: &str) -> i32 {
    let digest = public_digest(format!("{}/{}/{source}", owner.namespace, owner.name).as_bytes());
    digest.get(..6).and_then(|digits| i32::from_str_radix(digits, 16).ok()).unwrap_or(0) % 1000
}

/// Where a source that is not made here comes from. The source goes in as a manifest spells it, with the field
/// names of the CRD, which never change.
pub fn origin(spec: &SecretSourceSpec, source: &Source) -> String {
    of_settings(json!([source, source.kind().connection(spec)]))
}

/// What a Secret's data is made from. While it stays the same, published values can stand in for a source that
/// fails. `sources` names those that the Secret uses.
pub fn recipe(spec: &SecretSourceSpec, secret: &SecretSpec, sources: &BTreeSet<&str>) -> String {
    let included: BTreeSet<_> = secret.include.iter().collect();
    let from_elsewhere =
        sources.iter().filter_map(|name| spec.sources.get(*name)).filter(|source| !source.is_made_here());
    let origins: Vec<_> = from_elsewhere.map(|source| origin(spec, source)).collect();
    let mut parts = vec![json!(included), json!(secret.data), json!(origins)];
    if !secret.data_from.is_empty() {
        parts.push(json!(secret.data_from));
    }
    of_settings(parts.into())
}

/// Stands in for the value of a request annotation.
pub fn request_value(value: &str) -> String {
    public_digest(value.as_bytes())
}

/// The key of one bundle in `State::slots`.
pub fn slot_id(target: &ObjectRef, entry: &str) -> String {
    format!("{} {entry}", slot_prefix(target))
}

/// The entry that a key of `State::slots` names, if that key belongs to `target`.
pub fn slot_entry<'s>(slot_id: &'s str, target: &ObjectRef) -> Option<&'s str> {
    let (prefix, entry) = slot_id.rsplit_once(' ')?;
    (prefix == slot_prefix(target)).then_some(entry)
}

fn slot_prefix(target: &ObjectRef) -> String {
    let slash = if target.namespace.is_empty() { "" } else { "/" };
    format!("{} {}{slash}{}", target.kind.name(), target.namespace, target.name)
}

/// The key in `State::fetched` of the roots that a source adds to targets. No source can have such a name.
pub fn added_roots_id(source: &str) -> String {
    format!("{source}/roots")
}

/// The key of a workload in `State::restarts`.
pub fn workload_id(workload: &ObjectRef) -> String {
    format!("{}/{}", workload.kind.name(), workload.name)
}

/// Stands for the data of a Secret, which must come in the order of its keys.
pub fn secret_data<'d>(state_key: &Hidden, data: impl Iterator<Item = (&'d String, &'d Hidden)>) -> String {
    keyed_digest(state_key, data.flat_map(|(key, value)| [key.as_bytes(), value.expose()]))
}

/// Tells the keys of two states apart.
pub fn key_id(state_key: &Hidden) -> String {
    format!("{:.8}", keyed_digest(state_key, [b"key id".as_slice()]))
}

/// The annotation's value that rolls a workload out, from the [`secret_data`] of its Secrets before and after a
/// change. With both sides in it, going back to earlier data is a change too.
pub fn restart_token(
    state_key: &Hidden,
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> String {
    keyed_digest(state_key, before.values().chain(after.values()).map(String::as_bytes))
}

/// The key in `State::hashes` of the bcrypt hash of `input`, in the template for `key` of the Secret `secret`.
pub fn bcrypt_id(state_key: &Hidden, secret: &str, key: &str, input: &Hidden) -> String {
    keyed_digest(state_key, [format!("{secret}/{key}").as_bytes(), input.expose()])
}

/// What the key in `State::hashes` of the PKCS#12 store under `key` of the Secret `secret` starts with.
pub fn store_place(secret: &str, key: &str) -> String {
    format!("{secret}/{key} ")
}

/// The whole of that key. `inputs` is all that the store is made from.
pub fn store_id<'i>(state_key: &Hidden, place: &str, inputs: impl IntoIterator<Item = &'i [u8]>) -> String {
    format!("{place}{}", keyed_digest(state_key, inputs))
}

/// The id that a state takes when it cannot go on under the one that it has.
pub fn next_state_id(state_key: &Hidden, id: &str) -> String {
    keyed_digest(state_key, [id.as_bytes()])
}

/// Settings are not secret. Unset fields are left out, so that a field that a later release adds is no edit.
fn of_settings(mut settings: Value) -> String {
    drop_unset(&mut settings);
    settings.sort_all_objects();
    public_digest(settings.to_string().as_bytes())
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty()));
            fields.values_mut().for_each(drop_unset);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}
