//! Everything that a change of version must leave as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use super::installation::{Installation, items, name_of};
use super::rotations::ROTATIONS;
use crate::support::*;

/// Values by a description, such as `Secret app: key admin`.
#[derive(Default)]
pub struct Snapshot(BTreeMap<String, Value>);

impl Installation {
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.add_secrets(&self.t);
        for source in self.t.list("SecretSource") {
            snapshot.add_status(&source);
            snapshot.add_targets_and_workloads(&self.t, &source);
        }
        snapshot.add_vault(&self.vault, &self.t.ns);
        snapshot
    }
}

impl Snapshot {
    fn add_secrets(&mut self, t: &Sandbox) {
        // A version may write the state in its own way, as long as the next one can go on from it.
        for secret in t.list("Secret").iter().filter(|secret| secret["type"] != "secretsource.dev/state") {
            let name = name_of(secret);
            for (key, value) in data_of(secret) {
                self.0.insert(format!("Secret {name}: key {key}"), value.into());
            }
            for field in ["uid", "labels", "annotations", "ownerReferences"] {
                self.0.insert(format!("Secret {name}: {field}"), secret["metadata"][field].clone());
            }
        }
    }

    fn add_status(&mut self, source: &Value) {
        let (name, status) = (name_of(source), &source["status"]);
        for certificate in items(&status["certificates"]) {
            let times = json!([certificate["notAfter"], certificate["renewalTime"]]);
            self.0.insert(format!("SecretSource {name}: expiry and renewal of {}", certificate["source"]), times);
        }
        for rotation in items(&status["rotations"]) {
            // A clock that started again would end later.
            let clock = rotation["waitingFor"].as_str().and_then(|text| text.split("until ").nth(1));
            let progress = json!([rotation["phase"], rotation["lastHandled"], clock]);
            self.0.insert(format!("SecretSource {name}: rotation of {}", rotation["source"]), progress);
        }
    }

    fn add_targets_and_workloads(&mut self, t: &Sandbox, source: &Value) {
        for reference in items(&source["spec"]["caBundles"]).iter().chain(items(&source["spec"]["restart"])) {
            let [kind, name] = ["kind", "name"].map(|field| reference[field].as_str().unwrap());
            let namespace = reference["namespace"].as_str().unwrap_or(&t.ns);
            let object = t.api.get(&path_of(kind, namespace, name)).ok();
            for part in ["/metadata/generation", "/metadata/annotations", "/spec", "/webhooks", "/data"] {
                if let Some(value) = object.pointer(part) {
                    self.0.insert(format!("{kind} {name}: {part}"), value.clone());
                }
            }
        }
    }

    /// Counts, in Vault's audit log, the requests that minted a lease, signed a certificate or stored a value.
    fn add_vault(&mut self, vault: &Vault, namespace: &str) {
        let log = fs::read_to_string(vault.dir.join("audit.log")).unwrap();
        let mut counts = BTreeMap::<String, u64>::new();
        // A line without its end is still being written.
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let entry: Value = serde_json::from_str(line).unwrap();
            let path = entry["request"]["path"].as_str().unwrap_or_default();
            let writes = matches!(entry["request"]["operation"].as_str(), Some("create" | "update" | "patch"));
            let mints = entry["response"]["secret"]["lease_id"].is_string();
            let by_controller = entry["auth"]["policies"] != json!(["root"]) && path.contains(namespace);
            if entry["type"] == "response" && by_controller && (writes || mints) {
                *counts.entry(path.replace(namespace, "$NS")).or_default() += 1;
            }
        }
        for path in ["$NS-db/creds/app", "$NS-idle/sign/web", "secret/data/$NS/persisted/admin"] {
            assert!(counts.contains_key(path), "Vault's audit log lacks {path}: {counts:?}");
        }
        for (path, count) in counts {
            self.0.insert(format!("Vault {path}: requests"), count.into());
        }
    }

    /// Leaves out what the end of the rotations changes.
    pub fn without_rotations(mut self) -> Self {
        self.0.retain(|description, _| {
            let (object, _) = description.split_once(':').unwrap();
            !ROTATIONS.iter().any(|rotation| object.contains(rotation.name))
        });
        self
    }

    #[track_caller]
    pub fn assert_same_as(&self, before: &Self, version: &Version) {
        let show =
            |value: Option<&Value>| value.map_or("nothing".into(), |value| format!("{:.200}", value.to_string()));
        let mut changes = Vec::new();
        for description in before.0.keys().chain(self.0.keys()).collect::<BTreeSet<_>>() {
            let (old, new) = (before.0.get(description), self.0.get(description));
            if old != new {
                changes.push(format!("{description}\n    was {}\n    is  {}", show(old), show(new)));
            }
        }
        assert!(changes.is_empty(), "after the swap to {}, these changed:\n{}", version.name, changes.join("\n"));
    }
}
