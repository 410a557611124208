//! Vault in development mode, with KV v2 at `secret/`.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use super::*;

pub struct Vault {
    /// With the root token. Paths begin with `/v1/`.
    pub api: Api,
    /// The CA of its listener in PEM, if it serves TLS.
    pub ca: Option<String>,
    pub dir: PathBuf,
    /// For a private Vault: `signal("STOP")` makes it hang.
    pub process: Mutex<Process>,
}

impl Vault {
    /// The Vault that tests share. The shared cluster's connection `default` leads to it.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Vault>> = LazyLock::new(|| {
            let vault = Vault::start();
            vault.audit();
            vault.connect(&Cluster::shared(), "default", "kubernetes");
            vault
        });
        SHARED.clone()
    }

    /// A private Vault on plain HTTP.
    pub fn start() -> Arc<Self> {
        Self::launch(false)
    }

    /// A private Vault with a CA of its own.
    pub fn start_tls() -> Arc<Self> {
        Self::launch(true)
    }

    fn launch(tls: bool) -> Arc<Self> {
        let dir = scratch("vault");
        let address = format!("127.0.0.1:{}", free_port());
        let token = format!("{:032x}", fastrand::u128(..));
        let mut vault = command(tool("vault"));
        vault.args(["server", "-dev", "-dev-no-store-token", "-dev-listen-address", &address]);
        vault.env("VAULT_DEV_ROOT_TOKEN_ID", &token);
        if tls {
            vault.args(["-dev-tls", "-dev-tls-cert-dir"]).arg(&dir);
        }
        let mut process = Process::spawn_quiet(vault);
        let mut api = Api::new(&format!("http://{address}"), None, &token);
        let mut ca = None;
        process.wait_until(|| {
            if tls {
                let pem = std::fs::read_to_string(dir.join("vault-ca.pem")).unwrap_or_default();
                ensure(pem.contains("-----END"), "no CA yet")?;
                api = Api::new(&format!("https://{address}"), Some(&pem), &token);
                ca = Some(pem);
            }
            // The mount is the last thing to come up.
            api.get("/v1/secret/config").result().map(drop)
        });
        Arc::new(Self { api, ca, dir, process: Mutex::new(process) })
    }

    /// Starts `audit.log` in its directory, if that is not there. Vault may fail requests that come meanwhile.
    pub fn audit(&self) {
        let log = self.dir.join("audit.log");
        if !log.exists() {
            self.write("sys/audit/file", json!({"type": "file", "options": {"file_path": log, "log_raw": "true"}}));
        }
    }

    /// A write that must succeed. The path has no `/v1/`.
    #[track_caller]
    pub fn write(&self, path: &str, body: Value) -> Value {
        self.api.post(&format!("/v1/{path}"), &body).ok()
    }

    /// `vault kv put secret/<path>`.
    #[track_caller]
    pub fn put(&self, path: &str, data: Value) {
        self.write(&format!("secret/data/{path}"), json!({"data": data}));
    }

    /// Mounts Kubernetes auth for `cluster`.
    pub fn trust(&self, cluster: &Cluster, mount: &str) {
        let reviewer = documents(
            "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: vault}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: vault}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:auth-delegator'}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: vault}]
",
        );
        for object in &reviewer {
            cluster.api.apply(object, "kube-system", "").ok();
        }
        self.write(&format!("sys/auth/{mount}"), json!({"type": "kubernetes"}));
        let config = json!({
            "kubernetes_host": cluster.api.url,
            "kubernetes_ca_cert": cluster.ca,
            "token_reviewer_jwt": cluster.token("kube-system", "vault"),
            "disable_local_ca_jwt": true,
        });
        self.write(&format!("auth/{mount}/config"), config);
    }

    /// Like [`Self::trust`], and makes the VaultConnection `name` that uses that mount.
    pub fn connect(&self, cluster: &Cluster, name: &str, mount: &str) {
        self.trust(cluster, mount);
        let mut connection = json!({
            "apiVersion": "secretsource.dev/v1",
            "kind": "VaultConnection",
            "metadata": {"name": name},
            "spec": {"address": self.api.url, "auth": {"kubernetes": {"mount": mount}}},
        });
        if let Some(ca) = &self.ca {
            connection["spec"]["caBundle"] = json!(ca);
        }
        cluster.api.apply(&connection, "", "").ok();
    }

    /// Gives a namespace's ServiceAccounts a role and a policy, both named as the namespace. They
    /// may use `secret/<namespace>/*` and any mount whose name begins with the namespace.
    pub fn admit(&self, mount: &str, namespace: &str) {
        let rule = json!({"capabilities": ["create", "read", "update"]});
        let policy = json!({"path": {format!("secret/+/{namespace}/*"): rule, format!("{namespace}*"): rule}});
        self.write(&format!("sys/policies/acl/{namespace}"), json!({"policy": policy.to_string()}));
        let role = json!({
            "bound_service_account_names": "*",
            "bound_service_account_namespaces": namespace,
            "audience": "vault",
            "token_policies": namespace,
        });
        self.write(&format!("auth/{mount}/role/{namespace}"), role);
    }

    /// For a private Vault.
    pub fn seal(&self) {
        self.write("sys/seal", json!({}));
    }

    pub fn unseal(&self) {
        let key = eventually("the unseal key", || {
            let log = self.process.lock().unwrap().log();
            let key = log.lines().find_map(|line| line.strip_prefix("Unseal Key: "));
            key.map(str::to_owned).ok_or(log.clone())
        });
        self.write("sys/unseal", json!({"key": key}));
    }
}
