//! Checks that the `conditions` of a ClusterSecretStore admit a request. A connection must not give a namespace what
//! the store refused it.

use std::collections::BTreeMap;

use regex::bytes::RegexBuilder;

use super::{namespaces, request::Request};
use crate::{
    api::LabelSelector,
    manifests::convert::{obstacle::Obstacle, setting::Setting, stores::Inventory},
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub fn check<'a>(conditions: &Setting<'a>, request: &Request<'a>, inventory: &Inventory) -> Result<(), Obstacle> {
    if !conditions.is_set() {
        return Ok(());
    }
    let users = match request.namespace {
        Some(namespace) => vec![namespace],
        None => namespaces::only_names(request.object).ok_or_else(|| {
            conditions.obstacle("may refuse a namespace that a selector finds; list the `namespaces` by name")
        })?,
    };
    let all = conditions.items();
    for namespace in users {
        if !all.iter().any(|condition| admits(condition, namespace, inventory)) {
            return Err(conditions.obstacle(format!(
                "is not known to admit the namespace {namespace}; if it does so by labels, add that Namespace to the \
                 input"
            )));
        }
    }
    Ok(())
}

fn admits(condition: &Setting, namespace: &str, inventory: &Inventory) -> bool {
    let matches = |pattern: &&str| {
        let regex = RegexBuilder::new(pattern).unicode(false).build();
        regex.is_ok_and(|regex| regex.is_match(namespace.as_bytes()))
    };
    condition.get("namespaces").texts().contains(&namespace)
        || condition.get("namespaceRegexes").texts().iter().any(matches)
        || selects(&condition.get("namespaceSelector"), namespace, inventory)
}

fn selects(selector: &Setting, namespace: &str, inventory: &Inventory) -> bool {
    let Some(object) = inventory.find("", "Namespace", "", namespace) else { return false };
    let Ok(selector) = serde_json::from_value::<LabelSelector>(selector.json()) else { return false };
    let mut labels = BTreeMap::from([(NAME_LABEL.to_owned(), namespace.to_owned())]);
    for (key, value) in object.root.at("metadata.labels").entries() {
        labels.insert(key.into(), value.text().unwrap_or_default().into());
    }
    selector.matches(&labels)
}
