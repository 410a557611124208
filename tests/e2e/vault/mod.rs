//! Vault in full: logins, tenancy, outages, PKI, leases and `persist`.

mod front;
mod stored;

mod adoption;
mod copies;
mod ends;
mod folders;
mod kv;
mod leases;
mod limits;
mod logins;
mod manual;
mod outages;
mod persist;
mod pki;
mod refusals;
mod restore;
mod slow;
mod standby;
mod tenancy;
mod transport;

use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::*;

/// A sandbox with a VaultConnection, an auth mount, a role and a policy of its own, all named as its namespace.
struct Tenant {
    sandbox: Sandbox,
    vault: Arc<Vault>,
}

impl Deref for Tenant {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Tenant {
    fn new() -> Self {
        Self::of(Sandbox::new(), Vault::shared())
    }

    fn of(sandbox: Sandbox, vault: Arc<Vault>) -> Self {
        vault.audit();
        vault.connect(&sandbox.cluster, &sandbox.ns, &sandbox.ns);
        vault.admit(&sandbox.ns, &sandbox.ns);
        Self { sandbox, vault }
    }

    fn text(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }

    /// A SecretSource that uses this tenant's connection, unless it names another.
    #[track_caller]
    fn source(&self, name: &str, spec: &str) {
        let mut spec = yaml(spec);
        if spec["vaultAuth"]["connection"].is_null() {
            spec["vaultAuth"]["connection"] = json!(self.ns);
        }
        self.sandbox.source(name, &spec.to_string());
    }

    /// A SecretSource for one KV path, read every second.
    #[track_caller]
    fn reader(&self, name: &str, path: &str) {
        self.source(name, &json!({"refreshInterval": "1s", "sources": {"kv": {"vault": {"path": path}}}}).to_string());
    }

    /// Merges YAML into the connection's spec.
    #[track_caller]
    fn connection(&self, spec: &str) {
        self.patch("VaultConnection", &self.ns, json!({"spec": yaml(&self.text(spec))}));
    }

    /// Writes YAML to Vault, as root.
    #[track_caller]
    fn write(&self, path: &str, body: &str) -> Value {
        self.vault.write(&self.text(path), yaml(&self.text(body)))
    }

    /// Stores `value` under the key `v` of `secret/$NS/db`.
    fn put(&self, value: &str) {
        self.vault.put(&self.text("$NS/db"), json!({"v": value}));
    }

    /// Stores a new value there, and waits for it in the Secret `name`.
    #[track_caller]
    fn follows(&self, name: &str) {
        let value = format!("value-{}", fastrand::u64(..));
        self.put(&value);
        self.secret_where(name, |data| data.get("v") == Some(&value));
    }

    fn credential(&self, data: Value) {
        self.try_apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": data}),
        )
        .ok();
    }

    /// The answers in Vault's audit log to this tenant's requests for paths that begin with `path`.
    fn audited(&self, path: &str) -> Vec<Value> {
        let (log, path) = (std::fs::read(self.vault.dir.join("audit.log")).unwrap(), self.text(path));
        let log = String::from_utf8_lossy(&log);
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&self.ns));
        let entries = lines.filter(|line| line.contains(&path)).map(|line| serde_json::from_str(line).unwrap());
        let wanted = |entry: &Value| {
            entry["type"] == "response"
                && entry["auth"]["policies"] != json!(["root"])
                && entry["request"]["path"].as_str().is_some_and(|asked| asked.starts_with(&path))
        };
        entries.filter(wanted).collect()
    }

    #[track_caller]
    fn wait_for_requests(&self, path: &str, count: usize) {
        eventually(&format!("{count} requests for {path}"), || {
            let seen = self.audited(path).len();
            ensure(seen >= count, seen)
        });
    }

    fn logins(&self) -> usize {
        self.audited("auth/$NS/login").len()
    }

    /// How many tokens from this tenant's auth mount are alive.
    fn tokens(&self) -> usize {
        self.leases("auth/$NS/login").len()
    }

    fn leases(&self, path: &str) -> Vec<String> {
        let path = self.text(path);
        let reply = self.vault.api.get(&format!("/v1/sys/leases/lookup/{path}?list=true"));
        assert!(matches!(reply.status, 200 | 404), "{reply:?}");
        let keys = reply.body["data"]["keys"].as_array().into_iter().flatten();
        keys.map(|key| format!("{path}/{}", key.as_str().unwrap())).collect()
    }
}
