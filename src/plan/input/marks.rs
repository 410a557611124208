//! Who owns which part of one object.

use crate::model::{Mark, Meta, ObjectRef, Observed};

pub struct Marks {
    pub ours: Option<Mark>,
    /// The marks of other SecretSources, including those that somebody has just wiped.
    pub rivals: Vec<Mark>,
}

impl Marks {
    pub fn on(observed: &Observed, object: &ObjectRef, meta: Option<&Meta>) -> Self {
        let mut marks = Self { ours: None, rivals: Vec::new() };
        for mark in meta.into_iter().flat_map(Meta::marks) {
            if mark.owner == observed.owner {
                marks.ours = Some(mark);
            } else {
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
