//! Keeping each store in `State::hashes`. Its salts are random, so one that was made again would be a change.

use crate::{
    api::limits,
    material::{Hidden, pkcs12::Contents},
    model::{Fault, Kind, OverBudget, OwnerKind, Reason, Size, digests},
    plan::encodings::KeyContext,
};

/// What a store must leave free in the state, for the rotations of sources.
const RESERVE: usize = 128 * 1024;
/// Parsing and encrypting more than this takes more memory than a small reconcile has.
const LARGEST_LIGHT_INPUT: usize = 32 * 1024;

/// The store that has been made from these inputs, or else one that holds `contents`.
pub fn store(
    inputs: &[&[u8]],
    password: &Hidden,
    key: &mut KeyContext,
    contents: impl FnOnce(&KeyContext) -> Result<Contents, Fault>,
) -> Result<Hidden, Fault> {
    let place = digests::store_place(key.secret_name, key.key);
    let id = digests::store_id(&key.state.key, &place, inputs.iter().copied().chain([password.expose()]));
    key.hashes_in_use.insert(id.clone());
    if let Some(store) = key.state.hashes.get(&id) {
        return Ok(store.clone());
    }

    let observed = key.sources.observed;
    let size: usize = inputs.iter().map(|input| input.len()).sum();
    if observed.allowance.size == Size::Small && size > LARGEST_LIGHT_INPUT {
        return Err(OverBudget.into());
    }
    let contents = contents(key)?;
    if observed.owner.kind == OwnerKind::Copy {
        return Err(Fault::retry(
            Reason::CopyFailed,
            "this PKCS#12 store could not be made in the home namespace; the controller tries again",
        ));
    }
    if let Some(fault) = observed.state_refusal() {
        return Err(fault);
    }
    let has_contents = |store: &Hidden| Contents::open(store, password).as_ref() == Some(&contents);
    let store = match earlier_stores(key).into_iter().find(has_contents) {
        Some(store) => store,
        None => contents.seal(password)?,
    };
    check_room(key, &place, store.expose().len().div_ceil(3) * 4)?;
    // Otherwise a Secret with a lasting fault would collect its old stores, and the keys in them.
    key.state.hashes.retain(|id, _| !id.starts_with(&place));
    key.state.hashes.insert(id, store.clone());
    Ok(store)
}

/// The store that is published and the one that was kept last. A home takes its own namespace's copy as published.
pub fn earlier_stores(key: &KeyContext) -> Vec<Hidden> {
    let observed = key.sources.observed;
    let secret = observed.secrets.get(&observed.owner.object(Kind::Secret, key.secret_name));
    let published = secret.and_then(|secret| secret.data.get(key.key));
    let kept = kept_at(key, &digests::store_place(key.secret_name, key.key));
    let mut stores: Vec<_> = published.into_iter().chain(kept).cloned().collect();
    stores.dedup();
    stores
}

fn kept_at<'k>(key: &'k KeyContext, place: &str) -> Option<&'k Hidden> {
    key.state.hashes.iter().find(|(id, _)| id.starts_with(place)).map(|(_, store)| store)
}

/// A store that replaces another may use half of the reserve, so that a new root does not fail for want of room.
fn check_room(key: &KeyContext, place: &str, encoded_len: usize) -> Result<(), Fault> {
    let replaced = kept_at(key, place).map_or(0, |store| store.expose().len() / 3 * 4);
    let reserve = if replaced > 0 { RESERVE / 2 } else { RESERVE };
    if key.state.encoded_len().saturating_sub(replaced) + encoded_len + reserve > limits::SECRET_BYTES {
        let message = format!(
            "the store does not fit into the state Secret, which holds {} bytes; make it smaller, or move it to a \
             SecretSource of its own",
            limits::SECRET_BYTES
        );
        return Err(Fault::stalled(Reason::TooLarge, message));
    }
    Ok(())
}
