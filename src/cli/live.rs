//! Holds a SecretSource or a ClusterSecretSource as the cluster has it, even if this version of the program cannot read
//! all of it.

use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{READY, SecretSourceSpec, SecretSourceStatus, SecretState};

pub struct LiveSecretSource {
    pub object: DynamicObject,
    /// It is `None` if the spec cannot be read. The status is still worth showing then.
    pub spec: Option<SecretSourceSpec>,
    /// It is empty if there is no status, or if that cannot be read.
    pub status: SecretSourceStatus,
}

impl LiveSecretSource {
    pub fn new(object: DynamicObject) -> Self {
        let spec = SecretSourceSpec::deserialize(&object.data["spec"]).ok();
        let status = SecretSourceStatus::deserialize(&object.data["status"]).unwrap_or_default();
        Self { object, spec, status }
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    /// Returns `namespace/name`, or `ClusterSecretSource name`.
    pub fn qualified_name(&self) -> String {
        match &self.object.metadata.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name()),
            None => format!("ClusterSecretSource {}", self.name()),
        }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// This reads the raw object, so that it also works for a spec that cannot be read.
    pub fn is_suspended(&self) -> bool {
        self.object.data.pointer("/spec/suspend") == Some(&Value::Bool(true))
    }

    /// Whether it is `Ready`, with every Secret published in every namespace that is not in `rotation.skip`.
    ///
    /// A ClusterSecretSource stays `Ready` while some namespaces fail, and its rotation of a password is `Idle` at once.
    /// So only the counts show whether the copies have the new material.
    pub fn is_published_everywhere(&self) -> bool {
        let SecretSourceStatus { secrets, namespaces, .. } = &self.status;
        self.status.is(READY)
            && secrets.iter().all(|secret| secret.state == SecretState::Published)
            && namespaces.as_ref().is_none_or(|counts| counts.synced.saturating_add(counts.skipped) >= counts.selected)
    }

    /// Whether one of its sources reads this path of a store. If the spec cannot be read, a warning says so.
    pub fn reads(&self, path: &str) -> bool {
        let Some(spec) = &self.spec else {
            eprintln!(
                "warning: {} is left out, because this version of secretsource cannot read its spec",
                self.qualified_name()
            );
            return false;
        };
        spec.sources.values().any(|source| source.reads(path))
    }

    /// Whether a controller has ever written its status. Generations start at 1.
    pub fn was_reconciled(&self) -> bool {
        self.status.observed_generation > 0
    }

    /// Whether the status describes the spec as it is now.
    pub fn has_current_status(&self) -> bool {
        self.was_reconciled() && self.object.metadata.generation == Some(self.status.observed_generation)
    }
}
