use crate::{api::GROUP, model::Observed};
use serde_json::{Value, json};
/// The owner references that an object should have, if those are not the ones it has.
pub(super) fn changed_owners(seen: &Observed, current: &[Value], collect: bool) -> Option<Vec<Value>> {
    let is_ours = |reference: &Value| {
        reference["kind"] == "SecretSource"
            && reference["name"] == *seen.owner.name
            && reference["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP))
    };
    let (ours, mut owners): (Vec<_>, Vec<_>) = current.iter().cloned().partition(is_ours);
    if ours.len() == usize::from(collect) && ours.iter().all(|reference| reference["uid"] == *seen.uid) {
        return None;
    }
    if collect {
        let version = format!("{GROUP}/v1");
        owners.push(json!({"apiVersion": version, "kind": "SecretSource", "name": *seen.owner.name, "uid": seen.uid}));
    }
    Some(owners)
}
