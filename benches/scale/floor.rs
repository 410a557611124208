//! A bare client that makes only the unavoidable calls. It watches nothing, reads no object, and
//! has its Vault tokens before its clock starts.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::Rig;
use crate::support::*;

const AT_ONCE: usize = 32;

pub struct Floor<'a> {
    rig: &'a Rig,
    client: reqwest::Client,
    /// Of the controller's account, so that both pay for the same authentication, RBAC, Priority and Fairness, and audit.
    token: String,
}

impl<'a> Floor<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let root = reqwest::Certificate::from_pem(rig.cluster.ca.as_bytes()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
        Self { rig, client, token: rig.controller_token() }
    }

    pub fn time(&self, count: usize, each: impl AsyncFn(usize)) -> Duration {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let start = Instant::now();
        runtime.block_on(stream::iter(0..count).for_each_concurrent(AT_ONCE, |i| each(i)));
        start.elapsed()
    }

    pub async fn read_vault(&self, url: String, token: &str) -> Value {
        let reply = self.client.get(url).bearer_auth(token).send().await.unwrap().error_for_status().unwrap();
        serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap()
    }

    async fn write(&self, method: Method, path: String, content_type: &str, body: Value) {
        let request =
            self.client.request(method, format!("{}{path}", self.rig.cluster.api.url)).bearer_auth(&self.token);
        let request = request.header("accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");
        let reply = request.header("content-type", content_type).body(body.to_string()).send().await.unwrap();
        reply.error_for_status().unwrap().bytes().await.unwrap();
    }

    pub async fn create_secret(&self, i: usize, suffix: &str, data: Value) {
        let secret = json!({"metadata": {"name": format!("s{i}{suffix}")}, "stringData": data});
        self.write(Method::POST, path_of("Secret", &self.rig.namespace(i), ""), "application/json", secret).await;
    }

    pub async fn merge(&self, path: String, patch: Value) {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch).await;
    }

    pub async fn patch(&self, path: String, patch: Value) {
        self.write(Method::PATCH, path, "application/json-patch+json", patch).await;
    }

    /// The three conditions that the controller writes, and nothing else.
    pub async fn report(&self, i: usize) {
        let condition = |kind, status| {
            let time = "2026-01-01T00:00:00Z";
            json!({"type": kind, "status": status, "reason": "Published", "message": "", "observedGeneration": 1, "lastTransitionTime": time})
        };
        let conditions = [condition("Ready", "True"), condition("Degraded", "False"), condition("Stalled", "False")];
        let patch =
            json!([{"op": "add", "path": "/status", "value": {"observedGeneration": 1, "conditions": conditions}}]);
        self.patch(format!("{}/status", self.rig.path("SecretSource", i)), patch).await;
    }
}
