//! Rendering the chart, and turning its admission policies on.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::cluster::RELEASE;
use super::*;

/// `<helm> <verb> secretsource charts/secretsource -n secretsource`, with these values as YAML.
pub fn chart_command(helm: &str, verb: &str, values: &str) -> Command {
    let file = scratch("values").join("values.yaml");
    std::fs::write(&file, values).unwrap();
    let mut helm = command(tool(helm));
    helm.current_dir(repository()).args([verb, RELEASE, "charts/secretsource", "--namespace", RELEASE]);
    helm.arg("--values").arg(file);
    helm
}

/// The objects of the chart, with these values as YAML.
#[track_caller]
pub fn render_chart(values: &str) -> Vec<Value> {
    documents(&run(&mut chart_command("helm", "template", values)))
}

impl Cluster {
    /// A second shared cluster, in which the Guard and the Pin are on everywhere, as by default.
    pub fn policed() -> Arc<Self> {
        static POLICED: LazyLock<Arc<Cluster>> = LazyLock::new(|| {
            let cluster = Cluster::start();
            cluster.install_policies();
            cluster
        });
        POLICED.clone()
    }

    /// For a private cluster: turns the Guard and the Pin on everywhere.
    pub fn install_policies(self: &Arc<Self>) {
        for object in render_chart("pin: {enabled: true}") {
            if object["kind"].as_str().unwrap().contains("AdmissionPolicy") {
                self.api.apply(&object, "", "").ok();
            }
        }
        self.await_policies();
    }

    pub fn await_policies(self: &Arc<Self>) {
        let t = Sandbox::named(self.clone(), "policy-probe");
        t.await_guard();
        t.await_pin();
    }
}

impl Sandbox {
    /// Turns the Pin on for what this namespace's SecretSources own, until the sandbox ends.
    pub fn pin(&self) {
        self.pin_with("pin: {enabled: true}");
    }

    /// Like [`Self::pin`], with these values of the chart as YAML.
    pub fn pin_with(&self, values: &str) {
        self.install_policy("MutatingAdmissionPolicy", values);
        self.await_pin();
    }

    /// Turns the Guard on, as `deny` or `warn`, for this namespace until the sandbox ends.
    pub fn guard(&self, mode: &str) {
        self.install_policy("ValidatingAdmissionPolicy", &format!("guard: {{mode: {mode}}}"));
        self.await_guard();
    }

    fn install_policy(&self, kind: &str, values: &str) {
        let ns = &self.ns;
        let scope = format!("watchNamespace: {ns}\nfullnameOverride: {ns}\nserviceAccount: {{name: {RELEASE}}}");
        for object in render_chart(&format!("{scope}\n{values}")) {
            if object["kind"].as_str().unwrap().starts_with(kind) {
                self.try_apply(object).ok();
            }
        }
    }

    /// The API server takes up a policy about a second after it is stored.
    pub fn await_guard(&self) {
        let secret = json!({"metadata": {"name": "probe"}, "stringData": {"k": "<path:a#b>"}});
        eventually("the Guard", || {
            let reply = self.api.post(&format!("{}?dryRun=All", self.path("Secret", "")), &secret);
            ensure(reply.status == 422 || !reply.warnings.is_empty(), format!("{reply:?}"))
        });
    }

    fn await_pin(&self) {
        let mark = json!({"mark.secretsource.dev/0000000000000000": format!("owner={}/probe keys=k", self.ns)});
        let probe = json!({"metadata": {"name": "pin-probe", "annotations": mark}, "data": {"k": "pinned"}});
        eventually("the Pin", || {
            self.api.post(&self.path("ConfigMap", ""), &probe).ok();
            let patched = self.patch("ConfigMap", "pin-probe", json!({"data": {"k": "changed"}}));
            self.delete("ConfigMap", "pin-probe");
            ensure(patched["data"]["k"] == "pinned", &patched["data"])
        });
    }
}
