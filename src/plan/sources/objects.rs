//! The data of a Secret or ConfigMap that a source reads.

use crate::{
    api::{CA_CRT, ObjectInput, STATE_TYPE, TOKEN_TYPES, annotations::grants},
    material::{Fields, Hidden},
    model::{Fault, Kind, Meta, ObjectRef, Observed, Reason},
};

/// An object in another namespace must name us in the annotation `consent`.
pub fn read(observed: &Observed, object: &ObjectRef, consent: &str) -> Result<Fields, Fault> {
    if object.kind == Kind::Secret {
        read_secret(observed, object, consent)
    } else {
        read_config_map(observed, object, consent)
    }
}

pub fn read_input(observed: &Observed, input: &ObjectInput) -> Result<Fields, Fault> {
    let object = observed.owner.source_input(input);
    let mut fields = read(observed, &object, input.consent)?;
    let Some(key) = &input.key else { return Ok(fields) };
    match fields.remove_entry(key) {
        Some(entry) => Ok([entry].into()),
        None => Err(Fault::waiting(
            Reason::NotFound,
            format!("{object} has no key {key}; add the key, or correct its name in the spec"),
        )),
    }
}

/// Fails if an object cannot be read, or is in another namespace and does not consent. `meta` is absent if it is.
fn check_access(observed: &Observed, object: &ObjectRef, meta: Option<&Meta>, consent: &str) -> Result<(), Fault> {
    let owner = &observed.owner;
    if let Some(fault) = observed.unreadable.get(object) {
        return Err(fault.clone().at(object));
    }
    let is_elsewhere = object.namespace != owner.namespace;
    let allow = meta.and_then(|meta| meta.annotations.get(consent));
    if is_elsewhere && !allow.is_some_and(|allow| grants(allow, &owner.namespace, &owner.name, None, false)) {
        // One message for both, so that a tenant cannot learn which objects exist elsewhere.
        let message = format!(
            "{object} does not exist or does not allow this SecretSource to read it; annotate it with {consent}: \
             {owner}"
        );
        return Err(Fault::waiting(Reason::NotAllowed, message));
    }
    Ok(())
}

fn read_secret(observed: &Observed, object: &ObjectRef, consent: &str) -> Result<Fields, Fault> {
    let owner = &observed.owner;
    let live = observed.secrets.get(object);
    check_access(observed, object, live.map(|live| &live.meta), consent)?;
    let is_elsewhere = object.namespace != owner.namespace;
    let Some(live) = live else {
        return Err(Fault::waiting(
            Reason::SecretMissing,
            format!("{object} does not exist; create it, or correct the name"),
        ));
    };
    if live.type_ == STATE_TYPE || (is_elsewhere && TOKEN_TYPES.contains(&live.type_.as_str())) {
        let message =
            format!("{object} has type {}, which may not be read as a source; name another Secret", live.type_);
        return Err(Fault::stalled(Reason::NotAllowed, message));
    }
    let mut fields = live.data.clone();
    // Reading back what we write there would feed a template its own output for ever.
    if let Some(mark) = live.meta.mark_of(owner) {
        fields.retain(|key, _| !mark.keys.contains(key));
    }
    Ok(fields)
}

fn read_config_map(observed: &Observed, object: &ObjectRef, consent: &str) -> Result<Fields, Fault> {
    let owner = &observed.owner;
    let live = observed.targets.get(object);
    check_access(observed, object, live.map(|live| &live.meta), consent)?;
    let Some(live) = live else {
        return Err(Fault::waiting(
            Reason::ConfigMapMissing,
            format!("{object} does not exist; create it, or correct the name"),
        ));
    };
    let mut fields = live.binary_data.clone();
    fields.extend(live.entries.iter().map(|(key, entry)| (key.clone(), Hidden::new(entry.bundle.clone()))));
    // A root that we read back could never leave. The spec counts beside the mark, which somebody may have wiped.
    let mut writers = vec![owner.clone()];
    if observed.spec.is_cluster_wide() {
        writers.push(owner.copy_in(&object.namespace));
    }
    for mark in writers.iter().filter_map(|writer| live.meta.mark_of(writer)) {
        fields.retain(|key, _| !mark.keys.contains(key));
    }
    for target in
        observed.spec.ca_bundles.iter().filter(|target| owner.fills(target) && owner.target(target) == *object)
    {
        fields.remove(target.key.as_deref().unwrap_or(CA_CRT));
    }
    Ok(fields)
}
