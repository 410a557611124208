//! A Vault with file storage and a configuration file, which can be backed up and restored.

use std::sync::Mutex;

use super::*;

pub struct StoredVault {
    pub vault: Arc<Vault>,
    unseal_key: Value,
}

impl StoredVault {
    /// It serves plain HTTP, and on each of `listeners` too. KV v2 is at `secret/`.
    pub fn start(listeners: &[Value]) -> Self {
        let dir = scratch("vault");
        let address = format!("127.0.0.1:{}", free_port());
        let plain = json!({"address": address, "tls_disable": true});
        let listeners: Vec<_> = listeners.iter().chain([&plain]).map(|tcp| json!({"tcp": tcp})).collect();
        let config = json!({
            "storage": {"file": {"path": dir.join("data")}},
            "listener": listeners,
            "api_addr": format!("http://{address}"),
            "disable_mlock": true,
        });
        std::fs::write(dir.join("config.json"), config.to_string()).unwrap();
        let mut server = command(tool("vault"));
        server.args(["server", "-config"]).arg(dir.join("config.json"));
        let mut process = Process::spawn_quiet(server);

        let api = Api::new(&format!("http://{address}"), None, "");
        process.wait_until(|| api.get("/v1/sys/seal-status").result().map(drop));
        let mut keys = api.post("/v1/sys/init", &json!({"secret_shares": 1, "secret_threshold": 1})).ok();
        let api = api.with_token(keys["root_token"].as_str().unwrap());
        let vault = Arc::new(Vault { api, ca: None, dir, process: Mutex::new(process) });
        let stored = Self { vault, unseal_key: keys["keys"][0].take() };
        stored.unseal();
        stored.vault.write("sys/mounts/secret", json!({"type": "kv", "options": {"version": "2"}}));
        eventually("the KV engine", || stored.vault.api.get("/v1/secret/config").result());
        stored
    }

    pub fn back_up(&self) {
        self.while_stopped("cp -a data backup");
    }

    pub fn restore(&self) {
        self.while_stopped("rm -r data && cp -a backup data");
    }

    fn while_stopped(&self, script: &str) {
        let mut process = self.vault.process.lock().unwrap();
        process.terminate();
        run(command("sh").args(["-c", script]).current_dir(&self.vault.dir));
        process.respawn();
        process.wait_until(|| self.vault.api.get("/v1/sys/seal-status").result().map(drop));
        self.unseal();
    }

    fn unseal(&self) {
        self.vault.write("sys/unseal", json!({"key": self.unseal_key}));
        eventually("an active Vault", || self.vault.api.get("/v1/sys/mounts").result());
    }
}
