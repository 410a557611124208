//! What `make playground` starts, and the tutorial is written for.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::*;

/// A private cluster with the Guard, the Pin and a controller, and a Vault that is connected to it.
pub struct Playground {
    pub demo: Sandbox,
    pub vault: Arc<Vault>,
    /// It serves the Secret `policy` in `demo`, once that exists. Like a Pod, it sees changes late.
    pub webhook: Webhook,
    controller: Controller,
}

impl Playground {
    /// The file that sets up a shell, below the folder in which the reader works.
    pub const ENVIRONMENT: &str = "target/playground.env";

    pub fn start() -> Self {
        let cluster = Cluster::start();
        cluster.controller_manager();
        cluster.install_policies();
        let vault = Vault::start();
        vault.connect(&cluster, "default", "kubernetes");
        for namespace in ["demo", "platform"] {
            vault.admit("kubernetes", namespace);
        }
        let controller = Launch::new(&cluster).flag("--log-level=info").start();
        let demo = Sandbox::named(cluster, "demo");
        let webhook = Webhook::start(&demo, "policy", "policy", Reload::After(Duration::from_secs(2)));
        Self { demo, vault, webhook, controller }
    }

    /// Registers the webhook without a `caBundle`, and writes [`Self::ENVIRONMENT`] below `folder`.
    pub fn open_to_reader(&self, folder: &Path) {
        // It is asked about one name only, so that it stands in the way of nothing else that a reader tries.
        let mut configuration = self.webhook.configuration(HOOKS);
        configuration["metadata"]["name"] = json!("policy");
        let entry = &mut configuration["webhooks"][0];
        entry["objectSelector"] = json!({});
        entry["matchConditions"] = json!([{"name": "hello", "expression": "object.metadata.name == 'hello'"}]);
        self.demo.try_apply(configuration).ok();

        let bin = scratch("bin");
        symlink(binary(), bin.join("secretsource")).unwrap();
        for program in ["kubectl", "vault", "helm", "openssl"] {
            symlink(tool(program), bin.join(program)).unwrap();
        }
        let kubeconfig = self.demo.cluster.kubeconfig_for(&self.demo.api.token, &self.demo.ns);
        let exports = [
            format!("export KUBECONFIG={}", quoted(&kubeconfig)),
            format!("export VAULT_ADDR={} VAULT_TOKEN={}", self.vault.api.url, self.vault.api.token),
            format!("export PLAYGROUND_LOG={}", quoted(self.controller.log_file())),
            format!("export PATH={}:\"$PATH\"", quoted(&bin)),
        ];
        let file = folder.join(Self::ENVIRONMENT);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, exports.join("\n") + "\n").unwrap();
    }
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
