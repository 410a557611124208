//! The third step of a rotation: the trusted root becomes the active one.
//!
//! That is all that this step stores. In the next plan, `issue` finds certificates that are not from the active
//! root, and makes them anew.

use crate::{
    model::{Reason, state::Authority},
    plan::effects::Effects,
};

pub fn run(effects: &mut Effects, name: &str, authority: &mut Authority) {
    authority.receiving = false;
    authority.trusted_since = None;
    if let Some(staged) = authority.staged.take() {
        authority.activate(staged);
        announce(effects, name);
    }
}

pub fn announce(effects: &mut Effects, name: &str) {
    effects.announce(Reason::RootSwitched, format!("source {name} now issues from its new root"));
}
