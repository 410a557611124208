//! Noticing that a cluster issuer has changed, whichever shard serves it, so that its members read it again.

use std::collections::HashMap;

use super::{Effect, ListNumber};
use crate::{
    api::STATE_SUFFIX,
    cluster::{owner_of, watch::Item},
    model::ObjectRef,
};

/// Every ClusterSecretSource, by name.
#[derive(Default)]
pub struct Issuers(HashMap<String, Known>);

struct Known {
    uid: String,
    generation: i64,
    state: ObjectRef,
    /// The list that last confirmed it.
    list: ListNumber,
}

impl Issuers {
    pub fn seen(&mut self, item: &Item, list: ListNumber) -> Vec<Effect> {
        let meta = &item.metadata;
        let known =
            Known { uid: meta.uid.clone(), generation: meta.generation, state: owner_of(item).state_secret(), list };
        match self.0.insert(meta.name.clone(), known) {
            Some(before) if before.uid == meta.uid && before.generation == meta.generation => Vec::new(),
            Some(_) | None => vec![Effect::IssuerChanged(meta.name.clone())],
        }
    }

    pub fn gone(&mut self, name: &str) -> Vec<Effect> {
        self.0.remove(name);
        vec![Effect::IssuerChanged(name.into())]
    }

    /// Takes those that a complete list did not bring as gone.
    pub fn sweep(&mut self, list: ListNumber) -> Vec<Effect> {
        self.0.extract_if(|_, known| known.list != list).map(|(name, _)| Effect::IssuerChanged(name)).collect()
    }

    pub fn object_changed(&self, object: &ObjectRef) -> Vec<Effect> {
        if !object.name.ends_with(STATE_SUFFIX) {
            return Vec::new();
        }
        let changed = self.0.iter().filter(|(_, known)| known.state == *object);
        changed.map(|(name, _)| Effect::IssuerChanged(name.clone())).collect()
    }
}
