//! Compares the objects before and after a dry run. Values are compared, and never kept.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{LiveSecret, LiveTarget, MARK_PREFIX, Meta, ObjectRef, Observed, Owner};

#[derive(Debug, Serialize)]
pub struct ObjectChange {
    pub kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub action: Action,
    /// The keys of a Secret, or the entries of a target.
    pub keys: Names,
    pub labels: Names,
    pub annotations: Names,
    /// Whether the garbage collector would now treat it otherwise.
    pub owners: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    /// It exists, and all or a part of it becomes ours.
    Claim,
    /// It keeps its data, and is no longer kept up.
    Release,
    Delete,
    Restart,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Names {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Names {
    fn between<V: PartialEq>(before: &BTreeMap<&str, V>, after: &BTreeMap<&str, V>) -> Self {
        let mut names = Self::default();
        for (name, value) in after {
            match before.get(name) {
                None => names.added.push(name.to_string()),
                Some(old) if old != value => names.changed.push(name.to_string()),
                Some(_) => {}
            }
        }
        names.removed = before.keys().filter(|name| !after.contains_key(*name)).map(|name| name.to_string()).collect();
        names
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl ObjectChange {
    fn new(object: &ObjectRef, action: Action) -> Self {
        Self {
            kind: object.kind.name(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            action,
            keys: Names::default(),
            labels: Names::default(),
            annotations: Names::default(),
            owners: false,
        }
    }

    /// Whether both do the same to objects of one name, as to the copies in two namespaces.
    pub fn is_like(&self, other: &Self) -> bool {
        let Self { kind, namespace: _, name, action, keys, labels, annotations, owners } = self;
        (kind, name, action, owners) == (&other.kind, &other.name, &other.action, &other.owners)
            && (keys, labels, annotations) == (&other.keys, &other.labels, &other.annotations)
    }
}

/// What is compared of a Secret or a target.
#[derive(Default)]
struct Content<'c> {
    data: BTreeMap<&'c str, &'c [u8]>,
    labels: BTreeMap<&'c str, &'c str>,
    /// Without marks, which also change when nothing else does.
    annotations: BTreeMap<&'c str, &'c str>,
    owners: &'c [serde_json::Value],
    is_owned: bool,
}

impl<'c> Content<'c> {
    fn new(meta: &'c Meta, data: BTreeMap<&'c str, &'c [u8]>, owner: &Owner) -> Self {
        let borrow = |(key, value): (&'c String, &'c String)| (key.as_str(), value.as_str());
        Self {
            data,
            labels: meta.labels.iter().map(borrow).collect(),
            annotations: meta.annotations.iter().filter(|(key, _)| !key.starts_with(MARK_PREFIX)).map(borrow).collect(),
            owners: &meta.owners,
            is_owned: meta.mark_of(owner).is_some_and(|mark| !mark.keys.is_empty()),
        }
    }

    fn of_secret(live: &'c LiveSecret, owner: &Owner) -> Self {
        Self::new(&live.meta, live.data.iter().map(|(key, value)| (key.as_str(), value.expose())).collect(), owner)
    }

    fn of_target(live: &'c LiveTarget, owner: &Owner) -> Self {
        let filled = live.entries.iter().filter(|(_, entry)| !entry.bundle.is_empty());
        Self::new(&live.meta, filled.map(|(name, entry)| (name.as_str(), entry.bundle.as_slice())).collect(), owner)
    }

    fn of(observed: &'c Observed, object: &ObjectRef) -> Option<Self> {
        let secret = observed.secrets.get(object).map(|live| Self::of_secret(live, &observed.owner));
        secret.or_else(|| observed.targets.get(object).map(|live| Self::of_target(live, &observed.owner)))
    }
}

pub fn between(before: &Observed, after: &Observed) -> Vec<ObjectChange> {
    let all = [before, after].into_iter().flat_map(|observed| observed.secrets.keys().chain(observed.targets.keys()));
    let mut changes = Vec::new();
    for object in all.collect::<BTreeSet<_>>() {
        changes.extend(compare(object, Content::of(before, object), Content::of(after, object)));
    }
    for (object, live) in &after.workloads {
        if before.workloads.get(object) != Some(live) {
            changes.push(ObjectChange::new(object, Action::Restart));
        }
    }
    changes
}

fn compare(object: &ObjectRef, before: Option<Content>, after: Option<Content>) -> Option<ObjectChange> {
    let action = match (&before, &after) {
        (None, _) => Action::Create,
        (_, None) => Action::Delete,
        (Some(before), Some(after)) if !before.is_owned && after.is_owned => Action::Claim,
        (Some(before), Some(after)) if before.is_owned && !after.is_owned && before.data == after.data => {
            Action::Release
        }
        (Some(_), Some(_)) => Action::Update,
    };
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let mut change =
        ObjectChange { keys: Names::between(&before.data, &after.data), ..ObjectChange::new(object, action) };
    if !matches!(action, Action::Create | Action::Delete) {
        change.labels = Names::between(&before.labels, &after.labels);
        change.annotations = Names::between(&before.annotations, &after.annotations);
        change.owners = before.owners != after.owners;
    }
    let is_same = change.keys.is_empty() && change.labels.is_empty() && change.annotations.is_empty() && !change.owners;
    (action != Action::Update || !is_same).then_some(change)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    /// From text such as `a=1 b=2 ours`.
    fn content(text: &str) -> Option<Content<'_>> {
        let data = text.split(' ').filter_map(|word| word.split_once('=')).map(|(key, value)| (key, value.as_bytes()));
        (!text.is_empty()).then(|| Content {
            data: data.collect(),
            is_owned: text.ends_with("ours"),
            ..Content::default()
        })
    }

    #[test]
    fn a_change_names_what_happens_to_the_object_and_to_each_key() {
        let cases = [
            ("a=1 ours", "a=1 ours", ""),
            ("a=1", "a=1", ""),
            ("", "a=1 ours", "Create +a ~ -"),
            ("a=1 b=1 c=1 ours", "a=1 b=2 d=1 ours", "Update +d ~b -c"),
            ("a=1", "a=1 ours", "Claim + ~ -"),
            ("a=1 ours", "a=1", "Release + ~ -"),
            ("a=1 b=1 ours", "b=1", "Update + ~ -a"),
            ("a=1 ours", "", "Delete + ~ -a"),
        ];
        for (before, after, expected) in cases {
            let change = compare(&ObjectRef::new(Kind::Secret, "apps", "web"), content(before), content(after));
            let found = change.map(|ObjectChange { action, keys, .. }| {
                format!("{action:?} +{} ~{} -{}", keys.added.concat(), keys.changed.concat(), keys.removed.concat())
            });
            assert_eq!(found.unwrap_or_default(), expected, "{before} to {after}");
        }
    }
}
