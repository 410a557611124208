//! Timing one change, from its request to the watch event that answers it.

use std::io::{BufRead, BufReader};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::observe::Spread;
use crate::rig::{PATIENCE, Rig};
use crate::support::*;

/// The events of a watch, each with the time that it arrived.
pub struct Events(mpsc::Receiver<(Instant, Value)>);

impl Events {
    pub fn watch(cluster: &Cluster, path: String) -> Self {
        let root = reqwest::Certificate::from_pem(cluster.ca.as_bytes()).unwrap();
        let client =
            reqwest::blocking::Client::builder().no_proxy().tls_certs_only([root]).timeout(None).build().unwrap();
        let version = cluster.api.get(&format!("{path}?limit=1")).ok()["metadata"]["resourceVersion"].take();
        let url = format!(
            "{}{path}?watch=true&timeoutSeconds=1800&resourceVersion={}",
            cluster.api.url,
            version.as_str().unwrap()
        );
        let response = client.get(url).bearer_auth(&cluster.api.token).send().unwrap();
        let (sender, receiver) = mpsc::channel();
        let mut lines = BufReader::new(response).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send((Instant::now(), line.parse().unwrap()))));
        Self(receiver)
    }

    /// The time from `act` being sent to the next event about `name` for which `holds`.
    pub fn time(&self, name: &str, act: impl FnOnce(), holds: impl Fn(&Value) -> bool) -> Duration {
        self.0.try_iter().for_each(drop);
        let start = Instant::now();
        act();
        self.arrival(name, holds) - start
    }

    /// When the next event about `name` arrived for which `holds`.
    pub fn arrival(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Instant {
        loop {
            let (time, event) = self.0.recv_timeout(PATIENCE).expect("an event");
            if event["object"]["metadata"]["name"] == name && holds(&event) {
                return time;
            }
        }
    }
}

pub fn is_added(event: &Value) -> bool {
    event["type"] == "ADDED"
}

/// The time of one write by the controller's account, on an idle API server.
pub fn bare_writes(rig: &Rig, namespace: &str, samples: usize) -> Spread {
    let api = rig.cluster.api.with_token(&rig.controller_token());
    // This opens the connection, and has the server check the token.
    api.get(&format!("{}?limit=1", path_of("Secret", namespace, ""))).ok();
    let write = |i| {
        let start = Instant::now();
        let secret = json!({"metadata": {"name": format!("bare{i}")}, "stringData": {"password": "x"}});
        api.post(&path_of("Secret", namespace, ""), &secret).ok();
        let time = start.elapsed();
        std::thread::sleep(Duration::from_millis(20));
        time
    };
    (0..samples).map(write).collect()
}
