//! The first step of a rotation: a new root is stored beside the active one.

use crate::{
    material::Certificate,
    model::{
        Reason,
        state::{Authority, MadeFor, Root, State},
    },
    plan::effects::Effects,
};

/// Who may be issuing from a source's roots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// Only this SecretSource has the keys.
    Private,
    /// The root is supplied or persisted, so even one that is only staged here may be served elsewhere.
    Shared,
}

/// Makes `root` the newest root of a source.
pub fn offer(state: &mut State, effects: &mut Effects, name: &str, root: Root, sharing: Sharing) {
    let Some(authority) = state.authorities.get(name) else {
        state.authorities.insert(name.into(), Authority::new(root));
        return;
    };
    if *authority.newest() == root {
        return;
    }
    if is_issuer_of_adopted(authority, &root) {
        return replace_adopted(state, name, root);
    }
    let Some(authority) = state.authorities.get_mut(name) else { return };
    // A root that its publisher has dropped from the staged set is served by nobody.
    let is_publishers_word = authority.newest().has_same_publisher(&root) && !is_swap(authority.newest(), &root);
    if !is_publishers_word && authority.active.has_same_publisher(&root) {
        // Nobody has given the active root an overlap, so it gets ours, like any supplied one.
        authority.active.pair.made_for = MadeFor::Supplied;
    }
    let is_trusted_already = authority.active.covers(&root);
    let goes_on = |staged: &Root| {
        staged.anchors == root.anchors || (is_publishers_word && staged.covers(&root) && !is_trusted_already)
    };
    if authority.staged.as_ref().is_some_and(goes_on) {
        authority.staged = Some(root);
        return;
    }

    let overtaken = match authority.staged.take() {
        Some(staged) if sharing == Sharing::Shared && !is_publishers_word => staged.anchors,
        _ => Vec::new(),
    };
    authority.retire(overtaken);
    authority.trusted_since = None;
    if is_trusted_already {
        authority.activate(root);
    } else {
        authority.staged = Some(root);
        announce(effects, name);
    }
}

pub fn announce(effects: &mut Effects, name: &str) {
    effects.announce(Reason::RootStaged, format!("source {name} has a new root, which is now being made trusted"));
}

/// Whether one root has taken the place of another in a single step, as when a SecretSource only copies a CA. One
/// that rotates its CA shows both together first, and swaps only a staged root, while the same key goes on signing.
fn is_swap(old: &Root, new: &Root) -> bool {
    let has_same_signer = old.pair.key.is_some() && old.pair.certificate() == new.pair.certificate();
    !has_same_signer && !old.covers(new) && !new.covers(old)
}

/// The anchor of `root` that `certificate` chains to.
fn anchor_above(certificate: &Certificate, root: &Root) -> Option<Certificate> {
    let pool = [root.pair.chain.all(), &root.anchors].concat();
    certificate.path(&pool).pop().filter(|top| root.anchors.contains(top))
}

/// Whether the certificates that were adopted, before their supplied issuer had been read, come from this very CA.
fn is_issuer_of_adopted(authority: &Authority, root: &Root) -> bool {
    authority.active.pair.made_for == MadeFor::Adopted
        && authority.staged.is_none()
        && authority.active.anchors.iter().all(|anchor| anchor_above(anchor, root).is_some())
}

/// Puts the real CA in place of what adoption could make out. Nothing changes for the certificates below it.
fn replace_adopted(state: &mut State, name: &str, root: Root) {
    let Some(authority) = state.authorities.get_mut(name) else { return };
    let guessed_signer = authority.active.pair.certificate().fingerprint();
    for issued in state.issued.values_mut().filter(|issued| issued.is_under(name)) {
        if let Some(anchor) = anchor_above(&issued.anchor, &root) {
            issued.anchor = anchor;
        }
        if issued.signer.as_deref() == Some(guessed_signer) {
            issued.signer = Some(root.pair.certificate().fingerprint().into());
        }
    }
    authority.active = root;
    authority.retire([]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::{authority, describe, root};

    #[test]
    fn a_new_root_is_staged_and_one_that_it_overtakes_stays_only_if_others_may_use_it() {
        let cases = [
            ("A", 'A', Sharing::Private, "A"),
            ("A", 'B', Sharing::Private, "A +B"),
            ("A +B", 'B', Sharing::Shared, "A +B"),
            ("A +B", 'C', Sharing::Private, "A +C"),
            ("A +B", 'C', Sharing::Shared, "A +C -B"),
            ("A +B", 'A', Sharing::Shared, "A -B"),
            ("B -A", 'A', Sharing::Shared, "B +A -A"),
        ];
        for (before, offered, sharing, after) in cases {
            let mut state = State::new().unwrap();
            state.authorities.insert("ca".into(), authority(before));
            offer(&mut state, &mut Effects::default(), "ca", root(offered), sharing);
            assert_eq!(describe(&state.authorities["ca"]), after, "{offered} offered to {before}");
        }
    }
}
