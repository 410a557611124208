//! `secretsource run`, as the chart's ServiceAccount.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::cluster::{RELEASE, kubeconfig};
use super::*;

/// What the image sets, so that glibc gives large blocks back and does not keep them for each thread.
pub const ALLOCATOR: [(&str, &str); 2] = [("MALLOC_ARENA_MAX", "2"), ("MALLOC_MMAP_THRESHOLD_", "131072")];

/// How to start a controller. Leader election is off unless a flag turns it on.
pub struct Launch<'a> {
    cluster: &'a Cluster,
    binary: PathBuf,
    flags: Vec<String>,
    env: Vec<(String, String)>,
    url: String,
}

impl<'a> Launch<'a> {
    /// A controller for the whole of `cluster`.
    pub fn new(cluster: &'a Cluster) -> Self {
        let launch = Self { cluster, binary: binary(), flags: vec![], env: vec![], url: cluster.api.url.clone() };
        launch.flag("--leader-election=false").flag("--log-level=trace")
    }

    /// Sets `--name=value`, in place of an earlier value.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.retain(|old| old.split('=').next() != flag.split('=').next());
        self.flags.push(flag.into());
        self
    }

    /// Sets the flags of one of the chart's Deployments, except for its address.
    pub fn with_flags_of(mut self, deployment: &Value) -> Self {
        for argument in deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap() {
            let argument = argument.as_str().unwrap();
            if argument != "run" && !argument.starts_with("--http-addr") {
                self = self.flag(argument);
            }
        }
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs this program in place of the built one.
    pub fn binary(self, binary: &Path) -> Self {
        Self { binary: binary.into(), ..self }
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        Self { url: format!("http://{}", proxy.address), ..self }
    }

    pub fn behind(self, relay: &Relay) -> Self {
        Self { url: format!("http://{}", relay.address), ..self }
    }

    fn value(&self, flag: &str) -> Option<&str> {
        self.flags.iter().find_map(|given| given.strip_prefix(flag)?.strip_prefix('='))
    }

    /// The chart grants a Lease by name, so each other name needs the Role of a release that is called so.
    fn grant_lease(&self) {
        let scope = ["--watch-namespace", "--selector"].map(|flag| self.value(flag).unwrap_or_default()).join("/");
        let name = match self.value("--lease-name") {
            Some(name) => name.into(),
            None if scope == "/" => return,
            None => {
                let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, scope.as_bytes());
                digest.as_ref()[..8].iter().fold(format!("{RELEASE}-"), |name, byte| format!("{name}{byte:02x}"))
            }
        };
        for object in render_chart(&format!("{{fullnameOverride: {name}, serviceAccount: {{name: {RELEASE}}}}}")) {
            if object["metadata"]["name"] == format!("{name}-leases") {
                self.cluster.api.apply(&object, RELEASE, "").ok();
            }
        }
    }

    /// Starts it and waits until it is ready.
    pub fn start(self) -> Controller {
        let mut controller = self.spawn();
        controller.wait_until_ready();
        controller
    }

    /// Starts it and does not wait.
    pub fn spawn(self) -> Controller {
        if self.value("--leader-election") == Some("true") {
            self.grant_lease();
        }
        // A token of its own tells its requests from other controllers' in the audit log.
        let token = self.cluster.token(RELEASE, RELEASE);
        let address = format!("127.0.0.1:{}", free_port());
        let mut run = command(&self.binary);
        let mut api = self.cluster.api.with_token(&token);
        api.url = self.url;
        run.env("KUBECONFIG", kubeconfig(&api, &self.cluster.ca, RELEASE));
        run.args(["run", "--http-addr", &address]).args(self.flags).envs(ALLOCATOR).envs(self.env);
        Controller {
            process: Process::spawn(run),
            http: Api::new(&format!("http://{address}"), None, ""),
            audit_log: self.cluster.dir.join("audit.log"),
            token_id: audit::token_id(&token),
        }
    }
}

/// A running controller. It is a [`Process`]: see `log`, `kill`, `signal` and `terminate` there.
pub struct Controller {
    /// For `/healthz`, `/readyz` and `/metrics`.
    pub http: Api,
    process: Process,
    audit_log: PathBuf,
    token_id: String,
}

impl Controller {
    /// `kill -9`, then the same command again, until it is ready.
    pub fn restart(&mut self) {
        self.process.respawn();
        self.wait_until_ready();
    }

    fn wait_until_ready(&mut self) {
        self.process.wait_until(|| self.http.get("/readyz").result().map(drop));
    }

    /// Whether its metrics say that it sees a resource. `None` if they do not name it.
    pub fn visibility(&self, resource: &str) -> Option<bool> {
        let series = format!("secretsource_cluster_visible{{resource=\"{resource}\"}} ");
        let page = self.http.get("/metrics").ok();
        page.as_str().unwrap().lines().find_map(|line| Some(line.strip_prefix(&series)? == "1"))
    }

    #[track_caller]
    pub fn wait_for_visibility(&self, resource: &str, expected: bool) {
        eventually(&format!("the visibility of {resource} to be {expected}"), || {
            let seen = self.visibility(resource);
            ensure(seen == Some(expected), format!("{seen:?}"))
        });
    }

    /// Its finished requests to the API server, over all restarts.
    pub fn requests(&self) -> Vec<Request> {
        audit::requests(&self.audit_log, &self.token_id)
    }

    /// Those that tried to store something, whether or not they did.
    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
