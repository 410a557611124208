//! Clusters full of SecretSources.

use std::path::Path;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};
use std::time::Duration;

use serde_json::{Value, json};

use crate::observe::Tail;
use crate::support::*;

/// Longer than any part should take on a small machine.
pub const PATIENCE: Duration = Duration::from_secs(1200);

/// Calls `each` for `0..count`, several at a time.
pub fn for_each(count: usize, each: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let work =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|i| *i < count).for_each(&each);
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(work)));
}

/// A private cluster with the Guard and the Pin, whose object `i` is called `s<i>` and lives in namespace
/// `n<i % namespaces>`.
pub struct Rig {
    pub cluster: Arc<Cluster>,
    pub namespaces: usize,
    /// Of each [`Self::replica`]. It is the chart's default unless a part needs more.
    pub memory_limit: &'static str,
}

impl Rig {
    pub fn new(namespaces: usize) -> Self {
        let rig = Self { cluster: Cluster::start(), namespaces, memory_limit: "256Mi" };
        rig.cluster.install_policies();
        for_each(namespaces, |i| rig.cluster.create_namespace(&rig.namespace(i)));
        rig
    }

    /// Goes back to a snapshot of etcd, and waits until the API server is as warm as one that has run for a while.
    pub fn restore(&self, snapshot: &Path) {
        self.cluster.restore_etcd(snapshot);
        self.cluster.await_policies();
        // The server builds its cache of a custom resource at the first request, and refuses watches until then.
        for resource in ["secretsources", "clustersecretsources", "vaultconnections", "awsconnections"] {
            let watch = "watch=true&timeoutSeconds=1&fieldSelector=metadata.name%3Dnone&resourceVersion=0";
            let path = format!("/apis/secretsource.dev/v1/{resource}?{watch}");
            eventually_within(PATIENCE, resource, || self.cluster.api.get(&path).result());
        }
    }

    pub fn controller_token(&self) -> String {
        self.cluster.token("secretsource", "secretsource")
    }

    pub fn namespace(&self, i: usize) -> String {
        format!("n{}", i % self.namespaces)
    }

    pub fn path(&self, kind: &str, i: usize) -> String {
        path_of(kind, &self.namespace(i), &format!("s{i}"))
    }

    /// Lets every namespace log in at `mount`.
    pub fn connect(&self, vault: &Vault, mount: &str) {
        vault.connect(&self.cluster, "default", mount);
        for_each(self.namespaces, |i| vault.admit(mount, &self.namespace(i)));
    }

    pub fn declare(&self, i: usize, spec: Value) {
        declare(&self.cluster.api, &self.namespace(i), &format!("s{i}"), spec);
    }

    pub fn launch(&self) -> Launch<'_> {
        Launch::new(&self.cluster).flag("--log-level=info")
    }

    /// With leader election, as the chart runs it.
    pub fn replica(&self, version: &Version) -> Launch<'_> {
        let launch = self.launch().binary(&version.binary).flag("--leader-election=true");
        // Version 0.1 does not know the flag.
        launch.env("SECRETSOURCE_MEMORY_LIMIT", self.memory_limit)
    }

    /// What the controller's account asks of the API server from now on.
    pub fn audit(&self) -> Tail {
        Tail::from_end(self.cluster.dir.join("audit.log"))
    }

    pub fn count_ready(&self) -> usize {
        let in_namespace = |i| {
            let list = self.cluster.api.get(&path_of("SecretSource", &self.namespace(i), "")).ok();
            list["items"].as_array().unwrap().iter().filter(|source| condition_of(source, "Ready").is_some()).count()
        };
        (0..self.namespaces).map(in_namespace).sum()
    }

    pub fn await_ready(&self, count: usize) {
        eventually_within(PATIENCE, "all to be ready", || {
            let ready = self.count_ready();
            ensure(ready == count, ready)
        });
    }
}

pub fn declare(api: &Api, namespace: &str, name: &str, spec: Value) {
    let source =
        json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": {"name": name}, "spec": spec});
    api.post(&path_of("SecretSource", namespace, ""), &source).ok();
}

/// A webhook that is never called: it has no rules.
pub fn declare_webhook(api: &Api, namespace: &str, name: &str) {
    let entry = json!({
        "name": "check.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let kind = "ValidatingWebhookConfiguration";
    api.post(&path_of(kind, "", ""), &json!({"metadata": {"name": name}, "webhooks": [entry]})).ok();
}

pub fn certificate_spec(name: &str) -> Value {
    json!({
        "sources": {"tls": {"certificate": {"services": [name]}}},
        "caBundles": [{"kind": "ValidatingWebhookConfiguration", "name": name}],
    })
}

/// It opts out of the Pin, which would otherwise leave nothing to repair.
pub fn wipe_bundle(api: &Api, name: &str) -> Value {
    let wipe = json!([
        {"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"},
        {"op": "add", "path": "/metadata/annotations/secretsource.dev~1pin", "value": "disabled"},
    ]);
    api.patch(&path_of("ValidatingWebhookConfiguration", "", name), &wipe).body
}
