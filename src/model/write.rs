//! The writes that a plan asks for. Each one fails unless the object is still as it was observed.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Kind, Mark, Meta, ObjectRef, Owner, state::State};
use crate::material::Hidden;

#[derive(Clone, Debug)]
pub struct Write {
    pub object: ObjectRef,
    /// The `resourceVersion` that it must have. `None`: it must not exist.
    pub version: Option<String>,
    pub change: Change,
}

#[derive(Clone, Debug)]
pub enum Change {
    State {
        state: Arc<State>,
        owners: Vec<Value>,
    },
    /// `type_` counts only for a new Secret. In `data`, `None` removes a key.
    Secret {
        type_: String,
        data: BTreeMap<String, Option<Hidden>>,
        meta: MetaPatch,
    },
    /// Sets `bundles` by entry, and the mark. `order` is the target's. `owners` replaces its owner references.
    Target {
        bundles: BTreeMap<String, Vec<u8>>,
        mark: Mark,
        order: Vec<String>,
        owners: Option<Vec<Value>>,
    },
    Meta(MetaPatch),
    /// Restarts a workload, and leaves `token` in an annotation to show that this was done.
    Restart {
        annotation: String,
        token: String,
    },
    /// Removes a mark, and the keys that it owns, from a Secret or a ConfigMap.
    Withdraw {
        mark: Mark,
        owners: Option<Vec<Value>>,
    },
    Delete,
}

/// Only what differs. `None` removes an entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetaPatch {
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<String, Option<String>>,
    pub owners: Option<Vec<Value>>,
}

impl MetaPatch {
    /// Sets the annotation of `mark` to `text`, or removes it.
    pub fn of_mark(mark: &Mark, text: Option<String>, owners: &Option<Vec<Value>>) -> Self {
        let annotations = [(Mark::annotation(&mark.owner), text)].into();
        Self { annotations, owners: owners.clone(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Lets go of what `owner` holds on an object, and leaves the data as it stands.
pub fn release(object: &ObjectRef, meta: &Meta, owner: &Owner, owners: Option<Vec<Value>>) -> Option<Write> {
    // A Secret in another namespace has the mark only because it is somebody's copy.
    if object.kind == Kind::Secret && object.namespace != owner.namespace {
        return None;
    }
    let mark = meta.mark_of(owner)?;
    let mut patch = MetaPatch { owners, ..MetaPatch::default() };
    if !mark.keys.is_empty() {
        patch.annotations.insert(Mark::annotation(owner), Some(mark.release().to_string()));
    }
    let version = Some(meta.version.clone());
    (!patch.is_empty()).then(|| Write { object: object.clone(), version, change: Change::Meta(patch) })
}
