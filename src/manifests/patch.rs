//! Defines a patch of a Component.

use serde_json::{Value, json};

use super::Object;
use crate::api::annotations::ALLOW;

pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// These sync options choose how Argo CD writes an object.
const WRITE_OPTIONS: [&str; 3] = ["ServerSideApply=", "Replace=", "Force="];

/// A strategic merge patch for one rendered object.
pub struct Patch<'a> {
    pub object: &'a Object,
    /// The patch without the fields that say which object it is for.
    pub body: Value,
    /// The paths of the fields that it removes. A patch that deletes its whole object lists none.
    pub fields: Vec<String>,
}

impl<'a> Patch<'a> {
    pub fn delete(object: &'a Object) -> Self {
        Self { object, body: json!({"$patch": "delete"}), fields: Vec::new() }
    }

    pub fn deletes_object(&self) -> bool {
        self.body["$patch"] == "delete"
    }

    /// The value that it gives the object's [`ALLOW`] annotation, if it sets that.
    pub fn grants(&self) -> Option<&str> {
        self.body["metadata"]["annotations"][ALLOW].as_str()
    }
}

/// Returns the sync options of a target, changed so that Argo CD applies it on the server side. That leaves a bundle to
/// the controller, while a client-side apply deletes it once, and a replacement deletes it at every sync.
pub fn with_server_side_apply(target: &Object) -> String {
    let mut options: Vec<_> = target.annotation(SYNC_OPTIONS).unwrap_or_default().split(',').map(str::trim).collect();
    options.retain(|option| !option.is_empty() && !WRITE_OPTIONS.iter().any(|name| option.starts_with(name)));
    options.push("ServerSideApply=true");
    options.join(",")
}
