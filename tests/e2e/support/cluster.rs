//! A control plane: etcd, an API server with RBAC and, on request, a controller manager.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::{Value, json};

use super::etcd::Etcd;
use super::*;

/// The namespace, ServiceAccount and Helm release of the controller.
pub(super) const RELEASE: &str = "secretsource";

pub struct Cluster {
    /// As an administrator.
    pub api: Api,
    /// An administrator's.
    pub kubeconfig: PathBuf,
    /// The API server's CA, in PEM.
    pub ca: String,
    pub dir: PathBuf,
    manager: OnceLock<Process>,
    apiserver: Mutex<Process>,
    etcd: Mutex<Etcd>,
}

impl Cluster {
    /// The cluster that tests share. Do nothing to it that another test could notice.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(Cluster::start);
        SHARED.clone()
    }

    /// A private cluster with the CRDs and the chart's RBAC.
    pub fn start() -> Arc<Self> {
        let cluster = Self::bare(&[]);
        cluster.install_rbac();
        cluster.install_crds();
        cluster
    }

    /// A private cluster with nothing of ours in it. `flags` go to the API server, and win.
    pub fn bare(flags: &[&str]) -> Arc<Self> {
        Self::launch("kube-apiserver", flags)
    }

    /// Like [`Self::bare`], with the oldest Kubernetes that the chart accepts. That has no API for the Pin.
    pub fn oldest() -> Arc<Self> {
        Self::launch("kube-apiserver-oldest", &["--feature-gates=MutatingAdmissionPolicy=false"])
    }

    fn launch(apiserver: &str, flags: &[&str]) -> Arc<Self> {
        let dir = scratch("cluster");
        let etcd = Etcd::start(&dir);
        let authority = Authority::new("cluster");
        let serving = authority.issue(&["localhost", "127.0.0.1"]);
        let signer = authority.issue(&["service-accounts"]);
        let token = format!("{:032x}", fastrand::u128(..));
        for (name, text) in [
            ("ca.crt", &*authority.pair.cert),
            ("tls.crt", &serving.cert),
            ("tls.key", &serving.key),
            ("sa.crt", &signer.cert),
            ("sa.key", &signer.key),
            ("tokens.csv", &format!("{token},admin,admin,system:masters\n")),
            ("audit.yaml", audit::POLICY),
        ] {
            fs::write(dir.join(name), text).unwrap();
        }
        let port = free_port();
        let mut apiserver = command(tool(apiserver));
        apiserver.current_dir(&dir).args([
            &format!("--etcd-servers={}", etcd.url),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=sa.crt",
            "--service-account-signing-key-file=sa.key",
            "--audit-policy-file=audit.yaml",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            "--profiling=false",
        ]);
        apiserver.args(flags);
        let mut apiserver = Process::spawn_quiet(apiserver);
        let ca = authority.pair.cert;
        let api = Api::new(&format!("https://127.0.0.1:{port}"), Some(&ca), &token);
        apiserver.wait_until(|| api.get("/readyz").result().map(drop));
        Arc::new(Self {
            kubeconfig: kubeconfig(&api, &ca, "default"),
            api,
            ca,
            dir,
            manager: OnceLock::new(),
            apiserver: Mutex::new(apiserver),
            etcd: Mutex::new(etcd),
        })
    }

    pub fn install_crds(&self) {
        let files = fs::read_dir(repository().join("crds")).expect("crds/");
        let files = files.map(|file| file.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|e| e == "yaml")) {
            for crd in documents(&fs::read_to_string(file).unwrap()) {
                self.api.apply(&crd, "", "").ok();
            }
        }
        for kind in ["SecretSource", "ClusterSecretSource", "VaultConnection", "AwsConnection"] {
            eventually(kind, || self.api.get(&path_of(kind, "default", "")).result());
        }
    }

    /// The controller may do exactly what the chart grants, so every test also tests that.
    pub fn install_rbac(&self) {
        static RENDER: LazyLock<Vec<Value>> = LazyLock::new(|| {
            let mut helm = command(tool("helm"));
            helm.args(["template", RELEASE, "charts/secretsource", "--namespace", RELEASE]);
            documents(&run(helm.current_dir(repository())))
        });
        self.create_namespace(RELEASE);
        for object in RENDER.iter() {
            if object["kind"] == "ServiceAccount" || object["apiVersion"] == "rbac.authorization.k8s.io/v1" {
                self.api.apply(object, RELEASE, "").ok();
            }
        }
    }

    /// With its `default` ServiceAccount, which no controller manager may be there to make.
    pub fn create_namespace(&self, name: &str) {
        for (kind, object) in [("Namespace", name), ("ServiceAccount", "default")] {
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": object}});
            self.api.apply(&object, name, "").ok();
        }
    }

    /// Starts garbage collection, namespace deletion and role aggregation. Few tests need them.
    pub fn controller_manager(&self) {
        self.controller_manager_with("garbagecollector,namespace,serviceaccount,clusterrole-aggregation");
    }

    /// For a private cluster: the first call decides which controllers run.
    pub fn controller_manager_with(&self, controllers: &str) {
        self.manager.get_or_init(|| {
            let mut manager = command(tool("kube-controller-manager"));
            manager.current_dir(&self.dir).arg("--kubeconfig").arg(&self.kubeconfig);
            manager.args(["--secure-port=0", "--leader-elect=false", "--root-ca-file=ca.crt"]);
            manager.arg("--service-account-private-key-file=sa.key");
            manager.arg(format!("--controllers={controllers}"));
            Process::spawn_quiet(manager)
        });
    }

    /// For a private cluster: `kill -9`, until [`Self::restart_apiserver`].
    pub fn kill_apiserver(&self) {
        self.apiserver.lock().unwrap().kill();
    }

    /// For a private cluster: kills the API server, and waits until a new one is ready.
    pub fn restart_apiserver(&self) {
        let mut apiserver = self.apiserver.lock().unwrap();
        apiserver.respawn();
        apiserver.wait_until(|| self.api.get("/readyz").result().map(drop));
    }

    pub fn snapshot_etcd(&self) -> PathBuf {
        self.etcd.lock().unwrap().snapshot()
    }

    /// For a private cluster: as Kubernetes' documentation says, with the API server stopped meanwhile.
    pub fn restore_etcd(&self, snapshot: &Path) {
        self.kill_apiserver();
        self.etcd.lock().unwrap().restore(snapshot);
        self.restart_apiserver();
    }

    /// A new token of a ServiceAccount, good for a week.
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("{}/token", path_of("ServiceAccount", namespace, account));
        let reply = self.api.post(&path, &json!({"spec": {"expirationSeconds": 604_800}})).ok();
        reply["status"]["token"].as_str().unwrap().into()
    }

    /// Writes a kubeconfig for the holder of `token`.
    pub fn kubeconfig_for(&self, token: &str, namespace: &str) -> PathBuf {
        kubeconfig(&self.api.with_token(token), &self.ca, namespace)
    }

    /// A pinned client such as `kubectl` or `helm`, as an administrator of this cluster.
    pub fn client(&self, name: &str) -> Command {
        let mut client = command(tool(name));
        client.env("KUBECONFIG", &self.kubeconfig);
        client
    }
}

pub(super) fn kubeconfig(api: &Api, ca: &str, namespace: &str) -> PathBuf {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": api.url, "certificate-authority-data": base64(ca)}}],
        "users": [{"name": "test", "user": {"token": api.token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
    });
    let path = scratch("kubeconfig").join("config");
    fs::write(&path, config.to_string()).unwrap();
    path
}
