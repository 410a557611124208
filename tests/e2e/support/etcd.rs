//! One etcd, with real snapshots.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

pub(super) struct Etcd {
    pub url: String,
    /// The flags that say who it is, which a restore writes into the new data.
    membership: [String; 2],
    data: PathBuf,
    process: Process,
}

impl Etcd {
    pub fn start(dir: &Path) -> Self {
        let [url, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let membership = [format!("--initial-advertise-peer-urls={peer}"), format!("--initial-cluster=default={peer}")];
        let data = dir.join("etcd");
        let mut server = command(tool("etcd"));
        server.arg("--data-dir").arg(&data).args(["--unsafe-no-fsync", "--logger=zap"]).args(&membership);
        server.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
        let mut etcd = Self { url, membership, data, process: Process::spawn_quiet(server) };
        etcd.wait_until_healthy();
        etcd
    }

    pub fn snapshot(&self) -> PathBuf {
        let file = scratch("snapshot").join("etcd.db");
        run(command(tool("etcdctl"))
            .args(["--endpoints", &self.url, "--command-timeout=5m", "snapshot", "save"])
            .arg(&file));
        file
    }

    pub fn restore(&mut self, snapshot: &Path) {
        self.process.kill();
        fs::remove_dir_all(&self.data).unwrap();
        let mut etcdctl = command(tool("etcdctl"));
        run(etcdctl
            .args(["snapshot", "restore"])
            .arg(snapshot)
            .arg("--data-dir")
            .arg(&self.data)
            .args(&self.membership));
        self.process.respawn();
        self.wait_until_healthy();
    }

    fn wait_until_healthy(&mut self) {
        let health = Api::new(&self.url, None, "");
        self.process.wait_until(|| health.get("/health").result().map(drop));
    }
}
