//! Makes the draft for an ExternalSecret or a ClusterExternalSecret.

use std::collections::BTreeSet;

use serde_json::json;

use super::{fetch::Fetcher, namespaces, template};
use crate::{
    api::Span,
    manifests::{
        Object,
        convert::{
            obstacle::Obstacle,
            setting::Setting,
            stores::{Draft, Inventory, Placement, Target},
        },
    },
};

const DEFAULT_REFRESH_INTERVAL: Span = Span::seconds(3600);
const VERSIONS: [&str; 2] = ["external-secrets.io/v1", "external-secrets.io/v1beta1"];

pub struct Request<'a> {
    pub object: &'a Object,
    /// It is `None` for a ClusterExternalSecret.
    pub namespace: Option<&'a str>,
    /// The name, the spec and the metadata of the ExternalSecret, or of those that a ClusterExternalSecret makes.
    pub name: &'a str,
    pub spec: Setting<'a>,
    pub metadata: Setting<'a>,
    pub target: Target<'a>,
    /// The ExternalSecrets in the input that a ClusterExternalSecret has made.
    pub children: Vec<&'a Object>,
}

impl<'a> Request<'a> {
    pub fn namespaced(object: &'a Object, inventory: &Inventory<'a>) -> Self {
        let (namespace, name) = (inventory.namespace_of(object), object.name());
        let (spec, metadata) = (Setting::of(object, "spec"), Setting::of(object, "metadata"));
        let target = target(&spec, name, &BTreeSet::from([namespace]), inventory);
        Self { object, namespace: Some(namespace), name, spec, metadata, target, children: Vec::new() }
    }

    pub fn cluster_wide(object: &'a Object, children: Vec<&'a Object>, inventory: &Inventory<'a>) -> Self {
        let outer = Setting::of(object, "spec");
        let name = outer.get("externalSecretName").text().unwrap_or(object.name());
        let (spec, metadata) = (outer.get("externalSecretSpec"), outer.get("externalSecretMetadata"));
        let mut namespaces = BTreeSet::from_iter(Setting::of(object, "status").get("provisionedNamespaces").texts());
        namespaces.extend(outer.get("namespaces").texts());
        namespaces.extend(children.iter().map(|child| inventory.namespace_of(child)));
        let target = target(&spec, name, &namespaces, inventory);
        Self { object, namespace: None, name, spec, metadata, target, children }
    }

    pub fn creation_policy(&self) -> &'a str {
        self.spec.get("target").get("creationPolicy").text().unwrap_or("Owner")
    }

    pub fn draft(&self, inventory: &Inventory<'a>) -> Result<Draft<'a>, Obstacle> {
        self.check_fields()?;
        let placement = Placement::Namespace(self.namespace.unwrap_or_default());
        let mut draft = Draft::new(self.object, self.target.clone(), placement);
        draft.spec["refreshInterval"] = self.refresh_interval()?.to_string().into();
        if self.creation_policy() == "Owner" {
            draft.spec["deletionPolicy"] = "Delete".into();
        }
        let is_optional = self.tolerates_missing_secrets(&mut draft)?;
        let fetched = Fetcher { request: self, inventory, draft: &mut draft, is_optional }.fetch_all()?;
        template::publish(self, &fetched, &mut draft)?;
        self.place(&mut draft)?;
        Ok(draft)
    }

    fn check_fields(&self) -> Result<(), Obstacle> {
        check_version(self.object)?;
        Setting::of(self.object, "metadata").get("ownerReferences").refuse_if_set(
            "says that another object has made it, and would make it again; add that one to the input if it is a \
             ClusterExternalSecret",
        )?;
        self.spec.allow_only(&["secretStoreRef", "target", "refreshPolicy", "refreshInterval", "data", "dataFrom"])?;
        let target = self.spec.get("target");
        target.allow_only(&["name", "creationPolicy", "deletionPolicy", "template"])?;
        if !matches!(self.creation_policy(), "Owner" | "Orphan" | "Merge") {
            return Err(target.get("creationPolicy").obstacle("has no equivalent; use Owner, Orphan or Merge"));
        }
        Ok(())
    }

    fn refresh_interval(&self) -> Result<Span, Obstacle> {
        const NEVER: &str = "stops refreshes, and a SecretSource always follows its store";
        let (policy, interval) = (self.spec.get("refreshPolicy"), self.spec.get("refreshInterval"));
        if policy.text().is_some_and(|policy| policy != "Periodic") {
            return Err(policy.obstacle(format!("{NEVER}; remove it, and give each reference a version")));
        }
        match interval.duration()?.unwrap_or(DEFAULT_REFRESH_INTERVAL) {
            zero if zero == Span::seconds(0) => {
                Err(interval.obstacle(format!("{NEVER}; remove it, and give each reference a version")))
            }
            span => Ok(span),
        }
    }

    /// The operator's `deletionPolicy` says what happens when a secret leaves the store.
    fn tolerates_missing_secrets(&self, draft: &mut Draft<'a>) -> Result<bool, Obstacle> {
        let policy = self.spec.get("target").get("deletionPolicy");
        match policy.text() {
            None | Some("Retain") => Ok(false),
            Some("Merge") => Ok(true),
            Some("Delete") => {
                draft.note(&policy, "when all its secrets have left the store, the Secret is emptied and not deleted");
                Ok(true)
            }
            Some(_) => Err(policy.obstacle("is not known; use Retain, Merge or Delete")),
        }
    }

    /// A SecretSource logs in as its own namespace. A request that logs in as another one needs a ClusterSecretSource
    /// whose home is there.
    fn place(&self, draft: &mut Draft<'a>) -> Result<(), Obstacle> {
        let reference = self.spec.get("secretStoreRef");
        let homes: BTreeSet<_> = draft.connections.iter().map(|connection| connection.namespace).collect();
        let home = match Vec::from_iter(homes)[..] {
            [home] => home,
            [] => return Err(self.spec.obstacle("reads nothing from a store; use a plain Secret or ConfigMap")),
            _ => return Err(reference.obstacle("logs in as several namespaces; split it into one for each store")),
        };
        match self.namespace {
            Some(namespace) if namespace == home => {}
            Some(namespace) => {
                let name = format!("{namespace}.{}", self.name);
                draft.placement = Placement::Cluster { name, home, namespaces: json!({"names": [namespace]}) };
                let message = format!(
                    "logs in as a ServiceAccount of the namespace {home}, so it becomes a ClusterSecretSource, which \
                     only an administrator can apply"
                );
                draft.note(&reference, message);
            }
            None => {
                let namespaces = namespaces::selection(self.object)?;
                draft.placement = Placement::Cluster { name: self.object.name().into(), home, namespaces };
            }
        }
        Ok(())
    }
}

pub fn check_version(object: &Object) -> Result<(), Obstacle> {
    if VERSIONS.contains(&object.api_version()) {
        return Ok(());
    }
    Err(Setting::of(object, "apiVersion").obstacle("is not known; use external-secrets.io/v1"))
}

fn target<'a>(spec: &Setting<'a>, name: &'a str, namespaces: &BTreeSet<&str>, inventory: &Inventory<'a>) -> Target<'a> {
    let target = spec.get("target");
    let name = target.get("name").text().unwrap_or(name);
    let in_input = namespaces.iter().filter_map(|namespace| inventory.secret(namespace, name)).collect();
    let merges = matches!(target.get("creationPolicy").text(), Some("Merge" | "CreateOrMerge" | "None"));
    Target { name, merges, keys: known_keys(spec), in_input }
}

fn known_keys<'a>(spec: &Setting<'a>) -> Option<BTreeSet<&'a str>> {
    let template = spec.get("target").get("template");
    if spec.get("dataFrom").is_set() || template.get("templateFrom").is_set() {
        return None;
    }
    let mut keys: BTreeSet<_> = template.get("data").entries().into_iter().map(|(key, _)| key).collect();
    keys.extend(spec.get("data").items().iter().filter_map(|entry| entry.get("secretKey").text()));
    Some(keys)
}
