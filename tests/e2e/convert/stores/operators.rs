//! A stand-in for the External Secrets Operator 2.9 and the Vault Secrets Operator 1.4.
//!
//! It owns, overwrites, deletes and revokes as their controllers do. A test says which bytes they would publish.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::*;

const EXTERNAL: &str = "external-secrets.io/v1";
const HASHICORP: &str = "secrets.hashicorp.com/v1beta1";
const FINALIZER: &str = "example.com/operator";
const KINDS: [(&str, &str); 9] = [
    (EXTERNAL, "SecretStore"),
    (EXTERNAL, "ClusterSecretStore"),
    (EXTERNAL, "ExternalSecret"),
    (EXTERNAL, "ClusterExternalSecret"),
    (HASHICORP, "VaultConnection"),
    (HASHICORP, "VaultAuth"),
    (HASHICORP, "VaultStaticSecret"),
    (HASHICORP, "VaultDynamicSecret"),
    (HASHICORP, "VaultPKISecret"),
];

/// What an operator has read for one Secret.
#[derive(Clone)]
struct Fetched {
    data: Data,
    lease: Option<String>,
}

pub struct Operators {
    api: Api,
    vault: Api,
    /// By `namespace/name` of the Secret.
    fetched: Mutex<BTreeMap<String, Fetched>>,
}

impl Operators {
    pub fn start(cluster: &Cluster, vault: &Vault) -> Arc<Self> {
        for (version, kind) in KINDS {
            serve_kind(cluster, version, kind);
        }
        let operators =
            Arc::new(Self { api: cluster.api.clone(), vault: vault.api.clone(), fetched: Mutex::default() });
        let running = operators.clone();
        std::thread::spawn(move || {
            loop {
                running.reconcile_all();
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        operators
    }

    pub fn will_publish(&self, namespace: &str, secret: &str, data: &Data, lease: Option<&str>) {
        let fetched = Fetched { data: data.clone(), lease: lease.map(String::from) };
        self.fetched.lock().unwrap().insert(format!("{namespace}/{secret}"), fetched);
    }

    /// A write that meets a conflict is made again in the next round.
    fn reconcile_all(&self) {
        for (version, kind) in KINDS.into_iter().filter(|(_, kind)| kind.ends_with("Secret")) {
            let list = self.api.get(&collection(version, kind, "")).body;
            for object in list["items"].as_array().into_iter().flatten() {
                let is_deleted = !object["metadata"]["deletionTimestamp"].is_null();
                match kind {
                    "ClusterExternalSecret" => self.cluster_external_secret(object, is_deleted),
                    "ExternalSecret" => self.external_secret(object, is_deleted),
                    _ => self.vault_secret(object, is_deleted),
                }
                self.keep_finalizer(object, is_deleted);
            }
        }
    }

    fn keep_finalizer(&self, object: &Value, is_deleted: bool) {
        let mut finalizers = object["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        if finalizers.contains(&json!(FINALIZER)) != is_deleted {
            return;
        }
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        finalizers.extend((!is_deleted).then(|| json!(FINALIZER)));
        let version = &object["metadata"]["resourceVersion"];
        self.api.patch(&path(object), &json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}}));
    }

    /// However it is deleted, its ExternalSecrets are deleted with their dependents.
    fn cluster_external_secret(&self, parent: &Value, is_deleted: bool) {
        for namespace in parent["spec"]["namespaces"].as_array().unwrap() {
            let (name, owners) = (&parent["metadata"]["name"], [controller_reference(parent)]);
            let metadata = json!({"name": name, "namespace": namespace, "ownerReferences": owners});
            let spec = &parent["spec"]["externalSecretSpec"];
            let child = json!({"apiVersion": EXTERNAL, "kind": "ExternalSecret", "metadata": metadata, "spec": spec});
            if is_deleted {
                self.api.delete(&path(&child));
            } else {
                self.api.apply(&child, "", "");
            }
        }
    }

    fn external_secret(&self, object: &Value, is_deleted: bool) {
        let target = &object["spec"]["target"];
        let name = target["name"].as_str().unwrap_or(text(object, "/metadata/name"));
        let (mut secret, Some(fetched)) = self.secret_and_data(object, name) else { return };
        if is_deleted {
            if target["deletionPolicy"] == "Delete"
                && secret["metadata"]["ownerReferences"][0] == controller_reference(object)
            {
                self.api.delete(&path(&secret));
            }
            return;
        }
        let owns = target["creationPolicy"].as_str().unwrap_or("Owner") == "Owner";
        secret["metadata"]["ownerReferences"] = if owns { json!([controller_reference(object)]) } else { json!([]) };
        secret["metadata"]["labels"]["reconcile.external-secrets.io/managed"] = "true".into();
        secret["metadata"]["annotations"]["reconcile.external-secrets.io/data-hash"] = "hash".into();
        self.write(secret, &target["template"]["type"], &fetched.data);
    }

    fn vault_secret(&self, object: &Value, is_deleted: bool) {
        let destination = &object["spec"]["destination"];
        let (mut secret, Some(fetched)) = self.secret_and_data(object, text(destination, "/name")) else { return };
        if is_deleted {
            if let Some(lease) = fetched.lease {
                self.vault.post("/v1/sys/leases/revoke", &json!({"lease_id": lease, "sync": true}));
            }
            return;
        }
        let owners = json!([owner(object)]);
        if secret["metadata"]["uid"].is_null() || secret["metadata"]["ownerReferences"] == owners {
            secret["metadata"]["ownerReferences"] = owners;
            secret["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "hashicorp-vso"});
            self.write(secret, &destination["type"], &fetched.data);
        }
    }

    /// The Secret is a new one without a UID if there is none.
    fn secret_and_data(&self, object: &Value, name: &str) -> (Value, Option<Fetched>) {
        let namespace = text(object, "/metadata/namespace");
        let new = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}});
        let secret = self.api.get(&path(&new)).result().unwrap_or(new);
        (secret, self.fetched.lock().unwrap().get(&format!("{namespace}/{name}")).cloned())
    }

    fn write(&self, mut secret: Value, type_: &Value, data: &Data) {
        secret["type"] = type_.as_str().unwrap_or("Opaque").into();
        secret["data"] = data.iter().map(|(key, value)| (key.clone(), base64(value))).collect();
        if secret["metadata"]["uid"].is_null() {
            self.api.post(&path_of("Secret", text(&secret, "/metadata/namespace"), ""), &secret);
        } else {
            self.api.put(&path(&secret), &secret);
        }
    }
}

fn owner(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"], "uid": metadata["uid"]})
}

fn collection(version: &str, kind: &str, namespace: &str) -> String {
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{version}{scope}/{}s", kind.to_lowercase())
}

fn path(object: &Value) -> String {
    let [version, kind, namespace, name] =
        ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(|pointer| text(object, pointer));
    format!("{}/{name}", collection(version, kind, namespace))
}
