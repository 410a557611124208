//! Who owns which part of one object.

use crate::{
    api::{
        Adopt,
        annotations::{ALLOW, grants},
    },
    model::{Kind, Mark, Meta, ObjectRef, Observed, OwnerKind, Stored},
};

pub struct Marks {
    pub ours: Option<Mark>,
    /// The marks of other SecretSources, including those that somebody has just wiped.
    pub rivals: Vec<Mark>,
    /// The marks that came with a copy from another namespace, and give way to ours.
    pub superseded: Vec<Mark>,
}

impl Marks {
    /// A home writes no Secret, so there the mark of its own namespace's copy counts as ours.
    pub fn on(observed: &Observed, object: &ObjectRef, meta: Option<&Meta>) -> Self {
        let is_home_copy = observed.owner.kind == OwnerKind::Home && object.kind == Kind::Secret;
        let owner =
            if is_home_copy { observed.owner.copy_in(&observed.owner.namespace) } else { observed.owner.clone() };
        let mut marks = Self { ours: None, rivals: Vec::new(), superseded: Vec::new() };
        for mark in meta.into_iter().flat_map(Meta::marks) {
            if mark.owner == owner {
                marks.ours = Some(mark);
            } else if object.namespace != observed.owner.namespace || !came_with_copy(object, meta, &mark) {
                marks.rivals.push(mark);
            } else if is_restored(observed, object, &mark) {
                // No new state follows the restore of a copy. A mark that names none is written again all the same.
                let state = if owner.kind == OwnerKind::Copy { None } else { mark.state.clone() };
                marks.ours.get_or_insert_with(|| Mark { owner: owner.clone(), state, ..mark.clone() });
                marks.superseded.push(mark);
            } else if object.kind == Kind::Secret && adopts(observed, meta) {
                // The mark of another name stays, since a SecretSource of that name may have been restored too.
                if mark.owner.name == observed.owner.name {
                    marks.superseded.push(mark);
                }
            } else {
                // It may be a replicator's copy, which only `adopt` may take.
                marks.rivals.push(mark);
            }
        }
        for remembered in observed.rivals.iter().filter(|rival| rival.object == *object) {
            let is_ours_now = marks.ours.as_ref().is_some_and(|ours| !ours.keys.is_disjoint(&remembered.mark.keys));
            let is_still_there = marks.rivals.iter().any(|rival| rival.owner == remembered.mark.owner);
            if !is_ours_now && !is_still_there {
                marks.rivals.push(remembered.mark.clone());
            }
        }
        marks
    }
}

/// Whether a mark's owner cannot have written it there. No SecretSource writes a Secret outside its namespace, and
/// another object only with its consent.
fn came_with_copy(object: &ObjectRef, meta: Option<&Meta>, mark: &Mark) -> bool {
    let owner = &mark.owner;
    let allow = meta.and_then(|meta| meta.annotations.get(ALLOW)).map_or("", String::as_str);
    let is_granted = |key: &String| grants(allow, &owner.namespace, &owner.name, Some(key), true);
    owner.namespace != object.namespace && (object.kind == Kind::Secret || !mark.keys.iter().any(is_granted))
}

/// A Secret that was adopted stays ours when `adopt` leaves the spec.
fn adopts(observed: &Observed, meta: Option<&Meta>) -> bool {
    let our_mark = meta.and_then(|meta| meta.mark_of(&observed.owner));
    observed.spec.adopt() != Adopt::Never || our_mark.is_some_and(|mark| mark.adopted)
}

/// Whether a copied mark was written from our own state, before both were restored into this namespace.
fn is_restored(observed: &Observed, object: &ObjectRef, mark: &Mark) -> bool {
    // The copies of one ClusterSecretSource are the same everywhere.
    if observed.owner.kind == OwnerKind::Copy {
        return mark.owner == observed.owner.copy_in(&mark.owner.namespace);
    }
    let (Stored::Found { state, .. }, Some(id)) = (&observed.state, &mark.state) else { return false };
    mark.owner.name == observed.owner.name
        && (*id == state.id || state.former_ids.contains(id))
        && (object.kind != Kind::Secret || state.claims.contains_key(&*object.name))
}
