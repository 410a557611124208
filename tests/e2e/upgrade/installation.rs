//! A cluster with the chart, a controller, everything in `sources.yaml`, and the consumers of what it publishes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::*;

const WIDGETS: &str = "widgets.trusting.example.com";

pub struct Installation {
    pub load: Load,
    controller: Controller,
    /// By the name of their SecretSource.
    pub webhooks: BTreeMap<String, Webhook>,
    /// The credentials of a lease that has a successor and is not revoked yet.
    replaced_lease: Option<Data>,
    postgres: Postgres,
    pub vault: Arc<Vault>,
    pub t: Sandbox,
}

impl Installation {
    /// Has `version` publish all that `release` can publish too.
    pub fn new(version: &Version, release: &Version) -> Self {
        let cluster = Cluster::bare(&[]);
        install_chart(&cluster, version);
        let t = Sandbox::on(cluster);
        let (vault, postgres) = (Vault::start(), Postgres::start());
        prepare_vault(&t, &vault, &postgres);

        let mut objects = documents(&include_str!("sources.yaml").replace("$NS", &t.ns));
        objects.retain(|object| match object["metadata"]["annotations"]["since"].as_str() {
            Some(since) => !release.is_older_than(since),
            None => true,
        });
        let webhooks = start_webhooks(&t, &objects);
        create_other_targets(&t, &webhooks["trusting"]);
        create_workloads(&t, &objects);
        create_secrets_of_others(&t);
        for object in objects {
            t.try_apply(object).ok();
        }

        let controller = start_controller(&t.cluster, version);
        await_healthy_sources(&t);
        let load = Load::start(&t);
        Self { load, controller, webhooks, replaced_lease: None, postgres, vault, t }
    }

    /// Does what `helm upgrade` and the Deployment's rollout do: the new replica is ready before the old one stops.
    /// Returns once the new one has looked at every SecretSource, and has asked Vault again.
    pub fn swap_to(&mut self, version: &Version) {
        install_chart(&self.t.cluster, version);
        let successor = start_controller(&self.t.cluster, version);
        assert!(self.controller.terminate().success());
        self.controller = successor;

        // What the first round set off, such as a read or a new key, has its effect by the end of the second.
        for _ in 0..2 {
            for name in source_names(&self.t) {
                self.t.caught_up(&name);
            }
            await_healthy_sources(&self.t);
            self.await_empty_queues();
            self.load.go_on();
        }
    }

    fn await_empty_queues(&self) {
        eventually("the controller's queues to empty", || {
            let metrics = self.controller.http.get("/metrics").result()?;
            let mut depths: Vec<_> = metrics.as_str().unwrap().lines().collect();
            depths.retain(|line| line.starts_with("secretsource_queue_depth{"));
            ensure(!depths.is_empty() && depths.iter().all(|line| line.ends_with(" 0")), depths.join("\n"))
        });
    }

    /// The API server's audit log also shows a change that was undone before anybody looked.
    pub fn assert_nothing_was_published(&self) {
        let mut writes = self.controller.writes();
        assert!(writes.iter().any(|write| write.resource == "secretsources/status"), "the audit log lacks its writes");
        writes.retain(|write| {
            !matches!(&*write.resource, "secretsources/status" | "vaultconnections/status" | "events")
                && !write.name.ends_with("-secretsource-state")
        });
        assert!(writes.is_empty(), "the new controller wrote: {writes:#?}");
    }

    pub fn assert_consumers_work(&self) {
        self.load.go_on();
        let Tally { admitted, failures } = self.load.tally();
        assert!(failures.is_empty(), "{} admissions failed, {admitted} passed: {}", failures.len(), failures[0]);

        let widget = self.t.api.get(&format!("/apis/trusting.example.com/v2/namespaces/{}/widgets/w", self.t.ns));
        assert_eq!(widget.ok()["metadata"]["annotations"]["converted"], "true");

        self.log_in(&self.t.secret("db")).unwrap();
        if let Some(credentials) = &self.replaced_lease {
            self.log_in(credentials).expect("the replaced lease must last until `settle` has passed");
        }
        let app = self.t.secret("app");
        let hash = app["htpasswd"].lines().find_map(|line| line.strip_prefix("admin:")).unwrap();
        assert!(bcrypt::verify(&app["admin"], hash).unwrap());
    }

    fn log_in(&self, credentials: &Data) -> Result<(), String> {
        self.postgres.open(&credentials["username"], &credentials["password"])
    }

    /// Leaves a restart, bcrypt hashes, a lease and a pending revocation that the running version wrote.
    pub fn replace_password_and_lease(&mut self) {
        let t = &self.t;
        let password = t.secret("app")["admin"].clone();
        let generation = t.get("Deployment", "app").unwrap()["metadata"]["generation"].as_u64().unwrap();
        t.annotate("app", "rotate.admin", &new_request());
        assert_eq!(t.secret_where("app", |data| data["admin"] != password)["previous"], password);
        t.wait("Deployment", "app", |app| app["metadata"]["generation"] == generation + 1);

        let credentials = t.secret("db");
        self.set_pace("db", "{settle: 1h}");
        t.annotate("db", "rotate.db", &new_request());
        t.secret_where("db", |data| *data != credentials);
        self.replaced_lease = Some(credentials);
    }

    /// The running version revokes a lease that the one before it took out.
    pub fn revoke_replaced_lease(&mut self) {
        let credentials = self.replaced_lease.take().unwrap();
        self.set_pace("db", "{settle: 0s}");
        eventually("the replaced lease to be revoked", || ensure(self.log_in(&credentials).is_err(), "it works"));
    }

    /// Merges YAML into `spec.rotation`.
    pub fn set_pace(&self, name: &str, rotation: &str) {
        self.t.patch("SecretSource", name, json!({"spec": {"rotation": yaml(rotation)}}));
    }
}

/// A value that no request annotation has had.
pub fn new_request() -> String {
    format!("r{:016x}", fastrand::u64(..))
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// The elements of a list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn source_names(t: &Sandbox) -> Vec<String> {
    t.list("SecretSource").iter().map(|source| name_of(source).to_owned()).collect()
}

fn await_healthy_sources(t: &Sandbox) {
    for name in source_names(t) {
        t.wait("SecretSource", &name, |source| {
            ["Ready", "Degraded", "Stalled"].map(|kind| condition_of(source, kind).is_some()) == [true, false, false]
                && items(&source["status"]["targets"]).iter().all(|target| target["state"] == "Synced")
        });
    }
}

/// Brings the version's CRDs, RBAC, Guard and Pin. No kubelet runs its Deployment.
fn install_chart(cluster: &Cluster, version: &Version) {
    let mut helm = cluster.client("helm");
    helm.args(["upgrade", "--install", "secretsource"]).arg(version.chart());
    run(helm.args(["--namespace=secretsource", "--create-namespace", "--set=pin.enabled=true"]));
    for kind in ["SecretSource", "VaultConnection"] {
        eventually(kind, || cluster.api.get(&path_of(kind, "default", "")).result());
    }
}

fn start_controller(cluster: &Cluster, version: &Version) -> Controller {
    Launch::new(cluster).binary(&version.binary).flag("--leader-election=true").flag("--log-level=debug").start()
}

fn prepare_vault(t: &Sandbox, vault: &Vault, postgres: &Postgres) {
    let ns = &t.ns;
    vault.audit();
    vault.connect(&t.cluster, "default", "kubernetes");
    vault.admit("kubernetes", ns);
    let rule = json!({"capabilities": ["create", "read", "update"]});
    let policy =
        json!({"path": {format!("secret/+/{ns}/*"): rule, format!("{ns}-*"): rule, "sys/leases/revoke": rule}});
    vault.write(&format!("sys/policies/acl/{ns}"), json!({"policy": policy.to_string()}));

    for token in ["first", "second"] {
        vault.put(&format!("{ns}/app"), json!({"token": token, "encoded": base64("text"), "port": 5432}));
    }
    let ca = Authority::new("in Vault").pair;
    vault.put(&format!("{ns}/ca"), json!({"tls.crt": ca.cert, "tls.key": ca.key}));

    for mount in [format!("{ns}-idle"), format!("{ns}-pki")] {
        vault.write(&format!("sys/mounts/{mount}"), json!({"type": "pki", "config": {"max_lease_ttl": "87600h"}}));
        vault.write(&format!("{mount}/roles/web"), json!({"key_type": "ec", "max_ttl": "24h", "allow_any_name": true}));
        new_pki_root(vault, &mount);
    }

    vault.write(&format!("sys/mounts/{ns}-db"), json!({"type": "database"}));
    let connection = json!({
        "plugin_name": "postgresql-database-plugin",
        "connection_url": format!("postgresql://{{{{username}}}}:{{{{password}}}}@127.0.0.1:{}/postgres", postgres.port),
        "username": Postgres::USER,
        "password": Postgres::PASSWORD,
        "allowed_roles": "app",
    });
    vault.write(&format!("{ns}-db/config/db"), connection);
    let create = r#"CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}'"#;
    vault.write(
        &format!("{ns}-db/roles/app"),
        json!({"db_name": "db", "creation_statements": [create], "default_ttl": "24h"}),
    );
}

/// Makes a new root the default issuer of a PKI mount.
pub fn new_pki_root(vault: &Vault, mount: &str) {
    let name = new_request();
    let root = json!({"common_name": name, "issuer_name": name, "key_type": "ec", "ttl": "87600h"});
    vault.write(&format!("{mount}/issuers/generate/root/internal"), root);
    vault.write(&format!("{mount}/config/issuers"), json!({"default": name}));
}

fn start_webhooks(t: &Sandbox, objects: &[Value]) -> BTreeMap<String, Webhook> {
    let mut webhooks = BTreeMap::new();
    for object in objects {
        if items(&object["spec"]["caBundles"]).iter().any(|target| target["kind"] == HOOKS) {
            let name = name_of(object);
            let webhook = Webhook::start(t, name, name, LATE);
            create_configuration(t, HOOKS, name, &webhook);
            webhooks.insert(name.to_owned(), webhook);
        }
    }
    webhooks
}

fn create_configuration(t: &Sandbox, kind: &str, name: &str, webhook: &Webhook) {
    let mut configuration = webhook.configuration(kind);
    configuration["metadata"]["name"] = json!(name);
    configuration["webhooks"][0]["name"] = json!(format!("{name}.example.com"));
    t.try_apply(configuration).ok();
}

fn create_other_targets(t: &Sandbox, webhook: &Webhook) {
    create_configuration(t, "MutatingWebhookConfiguration", "trusting", webhook);
    let client = webhook.client_config();
    let service = &client["service"];
    t.apply(&format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {WIDGETS}}}
spec:
  group: trusting.example.com
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {client}}}}}
  versions:
    - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}
    - {{name: v2, served: true, storage: false, schema: {{openAPIV3Schema: {{type: object}}}}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {{name: v1.metrics.trusting.example.com}}
spec:
  group: metrics.trusting.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 1
  service: {service}
"
    ));
    let widget = yaml("{apiVersion: trusting.example.com/v1, kind: Widget, metadata: {name: w}}");
    eventually("a widget", || t.try_apply(widget.clone()).result());
}

/// Each workload under `restart` reads the Secret that is named as its SecretSource.
fn create_workloads(t: &Sandbox, objects: &[Value]) {
    for object in objects {
        for workload in items(&object["spec"]["restart"]) {
            let labels = json!({"workload": workload["name"]});
            let container =
                json!({"name": "app", "image": "none", "envFrom": [{"secretRef": {"name": name_of(object)}}]});
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
            let workload = json!({
                "apiVersion": "apps/v1",
                "kind": workload["kind"],
                "metadata": {"name": workload["name"]},
                "spec": {"selector": {"matchLabels": labels}, "template": template},
            });
            t.try_apply(workload).ok();
        }
    }
}

fn create_secrets_of_others(t: &Sandbox) {
    t.put_secret("plain", &[("near", "a value")]);
    t.put_secret("host", &[("theirs", "a value")]);
    t.put_pair("limited-ca", &Authority::limited_to("limited", &["example.com", "limited"]).pair);
    t.put_pair("supplied-ca", &Authority::new("supplied").pair);
    t.apply(
        "{apiVersion: v1, kind: Secret, stringData: {far: a value},
          metadata: {namespace: default, name: shared, annotations: {secretsource.dev/allow: $NS/fetched}}}",
    );

    // A chart leaves a pair, a password and a bundle behind, but not the key of its CA.
    let chart = Authority::new("chart");
    let Pair { cert, key } = chart.issue(&[&format!("adopted.{}.svc", t.ns)]);
    t.put_secret(
        "adopted",
        &[("admin", "chosen"), ("ca.crt", &chart.pair.cert), ("tls.crt", &cert), ("tls.key", &key)],
    );
    t.patch(HOOKS, "adopted", json!([{"op": "add", "path": bundle_pointer(HOOKS), "value": base64(&chart.pair.cert)}]));
}
