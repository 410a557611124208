//! One test's namespace. In any YAML given here, `$NS` stands for its name.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::api::path_for;
use super::*;

pub struct Sandbox {
    pub ns: String,
    /// As an administrator.
    pub api: Api,
    /// The label `sandbox` on the SecretSources applied here.
    label: String,
    controller: Option<Mutex<Controller>>,
    /// Paths of the cluster-scoped objects applied here, deleted at the end.
    litter: Mutex<Vec<String>>,
    pub cluster: Arc<Cluster>,
}

impl Sandbox {
    /// A namespace of the shared cluster, with a controller that watches only it.
    pub fn new() -> Self {
        Self::on(Cluster::shared()).with_controller(|launch| launch)
    }

    /// Like [`Self::new`], but the controller watches all namespaces, for the SecretSources that
    /// are applied through this sandbox and its neighbours.
    pub fn cluster_wide() -> Self {
        Self::cluster_wide_on(Cluster::shared())
    }

    pub fn cluster_wide_on(cluster: Arc<Cluster>) -> Self {
        let mut sandbox = Self::on(cluster);
        let selector = format!("--selector=sandbox={}", sandbox.label);
        sandbox.controller = Some(Mutex::new(Launch::new(&sandbox.cluster).flag(&selector).start()));
        sandbox
    }

    /// A namespace without a controller.
    pub fn on(cluster: Arc<Cluster>) -> Self {
        Self::named(cluster, &format!("t{:08x}", fastrand::u32(..)))
    }

    pub fn named(cluster: Arc<Cluster>, ns: &str) -> Self {
        cluster.create_namespace(ns);
        let (api, litter) = (cluster.api.clone(), Mutex::default());
        Self { ns: ns.into(), api, label: ns.into(), controller: None, litter, cluster }
    }

    /// Another namespace, served by this one's controller if that is cluster-wide.
    pub fn neighbour(&self) -> Self {
        let mut neighbour = Self::on(self.cluster.clone());
        neighbour.label.clone_from(&self.label);
        neighbour
    }

    /// The same namespace, with no more rights than this token has.
    pub fn as_holder_of(&self, token: &str) -> Self {
        Self {
            ns: self.ns.clone(),
            api: self.api.with_token(token),
            label: self.label.clone(),
            controller: None,
            litter: Mutex::default(),
            cluster: self.cluster.clone(),
        }
    }

    pub fn with_controller(mut self, adjust: impl FnOnce(Launch) -> Launch) -> Self {
        self.controller = Some(Mutex::new(adjust(self.launch()).start()));
        self
    }

    /// A further controller for this namespace, for the test to hold.
    pub fn launch(&self) -> Launch<'_> {
        Launch::new(&self.cluster).flag(&format!("--watch-namespace={}", self.ns))
    }

    pub fn controller(&self) -> MutexGuard<'_, Controller> {
        self.controller.as_ref().expect("this sandbox has no controller").lock().unwrap()
    }

    /// The shared Vault, in which this namespace may now use `secret/$NS/*`.
    pub fn vault(&self) -> Arc<Vault> {
        let vault = Vault::shared();
        vault.admit("kubernetes", &self.ns);
        vault
    }

    /// The built binary, as an administrator whose current namespace is this one.
    pub fn cli(&self) -> Command {
        let mut cli = command(binary());
        cli.env("KUBECONFIG", self.cluster.kubeconfig_for(&self.api.token, &self.ns));
        cli
    }

    /// Applies every document on the server side, as a GitOps tool does.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        for object in documents(&manifests.replace("$NS", &self.ns)) {
            self.try_apply(object).ok();
        }
    }

    pub fn try_apply(&self, mut object: Value) -> Reply {
        if object["kind"] == "SecretSource" || object["kind"] == CLUSTER_SOURCE {
            object["metadata"]["labels"]["sandbox"] = json!(self.label);
        }
        let path = path_for(&object, &self.ns);
        if !path.contains("/namespaces/") {
            self.litter.lock().unwrap().push(path);
        }
        self.api.apply(&object, &self.ns, "")
    }

    /// Applies the SecretSource `name` with this `spec`.
    #[track_caller]
    pub fn source(&self, name: &str, spec: &str) {
        self.try_source(name, spec).ok();
    }

    #[track_caller]
    pub fn try_source(&self, name: &str, spec: &str) -> Reply {
        self.try_apply(json!({
            "apiVersion": "secretsource.dev/v1",
            "kind": "SecretSource",
            "metadata": {"name": name},
            "spec": yaml(&spec.replace("$NS", &self.ns)),
        }))
    }

    pub fn path(&self, kind: &str, name: &str) -> String {
        path_of(kind, &self.ns, name)
    }

    /// The object now, or why not: made for `?` inside [`eventually`].
    pub fn get(&self, kind: &str, name: &str) -> Result<Value, String> {
        self.api.get(&self.path(kind, name)).result()
    }

    pub fn exists(&self, kind: &str, name: &str) -> bool {
        let reply = self.api.get(&self.path(kind, name));
        assert!(matches!(reply.status, 200 | 404), "{reply:?}");
        reply.status == 200
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.api.get(&self.path(kind, "")).ok()["items"].as_array().unwrap().clone()
    }

    /// A JSON patch if `patch` is a list, else a merge patch; by the field manager `e2e`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.api.patch(&self.path(kind, name), &patch).ok()
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.api.delete(&self.path(kind, name)).ok();
    }

    /// Sets `secretsource.dev/<request>` on a SecretSource.
    #[track_caller]
    pub fn annotate(&self, name: &str, request: &str, value: &str) {
        let annotations = json!({format!("secretsource.dev/{request}"): value});
        self.patch("SecretSource", name, json!({"metadata": {"annotations": annotations}}));
    }

    /// Waits until the object exists and `holds`.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}"), || {
            let mut object = self.get(kind, name)?;
            if holds(&object) {
                return Ok(object);
            }
            object["metadata"]["managedFields"].take();
            Err(format!("{:.4000}", object.to_string()))
        })
    }

    /// Waits for a Secret, and returns its values.
    #[track_caller]
    pub fn secret(&self, name: &str) -> Data {
        self.secret_where(name, |_| true)
    }

    #[track_caller]
    pub fn secret_where(&self, name: &str, holds: impl Fn(&Data) -> bool) -> Data {
        data_of(&self.wait("Secret", name, |secret| holds(&data_of(secret))))
    }

    /// Waits until a SecretSource is `Ready` for its current generation, and returns it.
    #[track_caller]
    pub fn ready(&self, name: &str) -> Value {
        self.wait("SecretSource", name, |source| condition_of(source, "Ready").is_some())
    }

    /// Waits until a SecretSource is ready and has nothing to complain of.
    #[track_caller]
    pub fn healthy(&self, name: &str) {
        self.wait("SecretSource", name, |source| {
            ["Ready", "Degraded", "Stalled"].map(|kind| condition_of(source, kind).is_some()) == [true, false, false]
        });
    }

    /// Waits until a SecretSource has a condition whose message holds all of `words`, and returns
    /// that condition. Only bad news counts: `Ready` false, or another condition true.
    #[track_caller]
    pub fn complaint(&self, name: &str, words: &[&str]) -> Value {
        let find = |source: &Value| {
            let mut conditions = current_conditions(source).iter();
            let found = conditions.find(|condition| {
                let message = condition["message"].as_str().unwrap_or_default();
                (condition["type"] == "Ready") != (condition["status"] == "True")
                    && words.iter().all(|word| message.contains(word))
            });
            found.cloned()
        };
        find(&self.wait("SecretSource", name, |source| find(source).is_some())).unwrap()
    }

    /// Waits for an event about `name` whose reason or message holds `text`.
    #[track_caller]
    pub fn event(&self, name: &str, text: &str) -> Value {
        eventually(&format!("an event with {text:?}"), || {
            let mut events = self.list("Event");
            events.retain(|event| event["involvedObject"]["name"] == name);
            let say = |e: &Value| format!("{}: {}", e["reason"], e["message"].as_str().unwrap_or(""));
            let found = events.iter().find(|event| say(event).contains(text));
            found.cloned().ok_or_else(|| events.iter().map(say).collect::<Vec<_>>().join("\n"))
        })
    }

    /// Waits until the request `value` is handled and no rotation is under way.
    #[track_caller]
    pub fn rotated(&self, name: &str, value: &str) -> Value {
        self.wait("SecretSource", name, |source| has_rotated(source, value))
    }
}

/// Whether the request `value` is handled, and no rotation is under way.
pub fn has_rotated(source: &Value, value: &str) -> bool {
    source["status"]["rotations"].as_array().is_some_and(|rotations| {
        rotations.iter().any(|rotation| rotation["lastHandled"] == value)
            && rotations.iter().all(|rotation| rotation["phase"] == "Idle")
    })
}

/// The condition of this type, if it is true for the current generation.
pub fn condition_of<'a>(source: &'a Value, kind: &str) -> Option<&'a Value> {
    current_conditions(source).iter().find(|c| c["type"] == kind && c["status"] == "True")
}

fn current_conditions(source: &Value) -> &[Value] {
    let current = source["status"]["observedGeneration"] == source["metadata"]["generation"];
    source["status"]["conditions"].as_array().filter(|_| current).map_or(&[], Vec::as_slice)
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let sources = self.api.get(&self.path("SecretSource", "")).body;
            for source in sources["items"].as_array().into_iter().flatten() {
                eprintln!("--- status of {}: {}", source["metadata"]["name"], source["status"]);
            }
        }
        self.controller.take();
        // An APIService or a conversion webhook without its server would break others' discovery.
        for path in self.litter.get_mut().into_iter().flatten() {
            self.api.delete(path);
        }
    }
}
