//! A stand-in for an Application with automatic pruning. It follows `gitops-engine/pkg/sync` of Argo CD 3, which
//! applies objects with kubectl's own code.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::await_health;
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum HealthCheck {
    Installed,
    /// Argo CD then counts a SecretSource as done once it is applied.
    Missing,
}

pub struct Application<'a> {
    t: &'a Sandbox,
    health_check: HealthCheck,
    /// What the last sync applied.
    tracked: Vec<Value>,
}

impl<'a> Application<'a> {
    pub fn new(t: &'a Sandbox, health_check: HealthCheck) -> Self {
        Self { t, health_check, tracked: Vec::new() }
    }

    /// Each wave prunes, then applies, and then waits until what it applied is healthy. Returns each object as the
    /// API server stored it in this sync, before anybody could repair it.
    pub fn sync(&mut self, manifests: &str) -> Vec<Value> {
        let wanted = documents(manifests);
        let mut dropped = std::mem::replace(&mut self.tracked, wanted.clone());
        dropped.retain(|old| wanted.iter().all(|new| id(new) != id(old)));
        // Argo CD reverses the waves of what it prunes, so that can come as early as the first of them.
        let prune_wave = dropped.iter().map(wave).min();
        let waves: BTreeSet<_> = wanted.iter().map(wave).chain(prune_wave).collect();

        let mut stored = Vec::new();
        for current in waves {
            if prune_wave == Some(current) {
                for object in &dropped {
                    self.prune(object);
                }
            }
            let objects: Vec<_> = wanted.iter().filter(|object| wave(object) == current).collect();
            for object in &objects {
                stored.push(self.apply(object));
            }
            for (kind, name) in objects.into_iter().map(id) {
                if kind == "SecretSource" && self.health_check == HealthCheck::Installed {
                    await_health(self.t, name, "Healthy", "");
                }
                if kind == "Job" {
                    self.t.wait(kind, name, |job| job["status"]["completionTime"].is_string());
                }
            }
        }
        stored
    }

    fn prune(&self, object: &Value) {
        let (kind, name) = id(object);
        if !has_sync_option(&self.t.get(kind, name).unwrap(), "Prune=false") {
            self.t.delete(kind, name);
        }
    }

    fn apply(&self, object: &Value) -> Value {
        let file = scratch("sync").join("object.json");
        fs::write(&file, object.to_string()).unwrap();
        let mut kubectl = self.t.cluster.client("kubectl");
        kubectl.args(["apply", "--field-manager=argocd-controller", "--validate=false", "--namespace", &self.t.ns]);
        if has_sync_option(object, "ServerSideApply=true") {
            kubectl.args(["--server-side", "--force-conflicts"]);
        }
        serde_json::from_str(&run(kubectl.args(["--output=json", "--filename"]).arg(file))).unwrap()
    }
}

/// The kind and the name.
fn id(object: &Value) -> (&str, &str) {
    (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

/// A wave of one phase. All waves of the phase `PreSync` come before those of `Sync`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wave {
    PreSync(i32),
    Sync(i32),
}

/// Argo CD's own annotations count before Helm's.
fn wave(object: &Value) -> Wave {
    let annotation = |own: &str, helms: &str| {
        let annotations = &object["metadata"]["annotations"];
        annotations[own].as_str().or(annotations[helms].as_str())
    };
    let number = annotation("argocd.argoproj.io/sync-wave", "helm.sh/hook-weight").map_or(0, |n| n.parse().unwrap());
    let hooks = annotation("argocd.argoproj.io/hook", "helm.sh/hook").unwrap_or_default();
    let is_early = hooks.split(',').any(|hook| ["PreSync", "pre-install", "pre-upgrade"].contains(&hook));
    if is_early { Wave::PreSync(number) } else { Wave::Sync(number) }
}

fn has_sync_option(object: &Value, option: &str) -> bool {
    let options = object["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].as_str();
    options.unwrap_or_default().split(',').any(|present| present.trim() == option)
}
