//! The whole loop against a fake API server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    fixtures::{context, source_json},
    *,
};
use crate::cluster::fake::{Exchange, FakeServer, expired, soon};

/// Holds one SecretSource and the Secrets that the controller writes. Its watches bring no events.
struct Api {
    server: FakeServer,
    secrets: BTreeMap<String, Value>,
    version: u64,
    is_ready: bool,
    /// The open watches, by resource.
    watches: BTreeMap<String, Exchange>,
}

fn merge(object: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => {
            for (name, value) in fields {
                merge(&mut object[name], value);
            }
        }
        None => *object = patch.clone(),
    }
}

impl Api {
    async fn serve_until(&mut self, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            let exchange = self.server.next().await;
            self.serve(exchange);
        }
    }

    fn serve(&mut self, exchange: Exchange) {
        let path = exchange.request.uri.path().to_owned();
        let last = path.rsplit('/').next().unwrap();
        if exchange.parameter("watch").is_some() {
            self.watches.insert(last.into(), exchange);
            return;
        }
        self.version += 1;
        let metadata = json!({"metadata": {"resourceVersion": self.version.to_string()}});
        let list = |items: Vec<Value>| Some(json!({"metadata": metadata["metadata"], "items": items}));
        let reply = match (exchange.request.method.as_str(), last) {
            ("GET", "secretsources") => list(vec![source_json("web", "1")]),
            ("GET", "secrets") => list(self.secrets.values().cloned().collect()),
            ("GET", _) if exchange.parameter("limit").is_some() => list(Vec::new()),
            ("GET", _) if path.contains("/secretsources/") => Some(source_json("web", &self.version.to_string())),
            ("GET", name) => self.secrets.get(name).cloned(),
            ("PATCH", "status") => {
                self.is_ready = exchange.body[1]["value"]["conditions"][0]["status"] == "True";
                Some(metadata)
            }
            ("POST", "events") => Some(metadata),
            _ => {
                let name = exchange.body["metadata"]["name"].as_str().unwrap();
                let secret = self.secrets.entry(name.into()).or_insert(json!({"metadata": {"namespace": "apps"}}));
                merge(secret, &exchange.body);
                merge(secret, &metadata);
                Some(secret.clone())
            }
        };
        match reply {
            Some(reply) => exchange.reply(200, &reply),
            None => exchange.reply(404, &json!({})),
        }
    }
}

/// Deletes a published Secret without an event, and lets `expire` end the watch.
async fn a_secret_that_vanishes_in_the_gap_is_put_back(expire: fn(Exchange)) {
    let (server, cluster) = FakeServer::start();
    let mut api = Api { server, secrets: BTreeMap::new(), version: 1, is_ready: false, watches: BTreeMap::new() };
    let health = Arc::new(Health::new(cluster.visibility().clone()));
    let scenario = async {
        api.serve_until(|api| api.is_ready && api.watches.contains_key("secrets")).await;
        assert!(health.has_first_lists.load(Ordering::Relaxed));
        let published = api.secrets.remove("web").unwrap();
        assert!(published["data"]["admin"].is_string());
        expire(api.watches.remove("secrets").unwrap());
        api.serve_until(|api| api.secrets.contains_key("web")).await;
        assert_eq!(api.secrets["web"]["data"], published["data"]);
    };
    tokio::select! {
        () = soon(scenario) => {}
        panic = run(context(cluster), Lead::AtOnce, health.clone()) => panic!("{panic}"),
    }
}

#[tokio::test]
async fn the_list_after_status_410_finds_a_deleted_secret() {
    a_secret_that_vanishes_in_the_gap_is_put_back(|watch| watch.reply(410, &expired())).await;
}

#[tokio::test]
async fn the_list_after_an_error_event_finds_a_deleted_secret() {
    a_secret_that_vanishes_in_the_gap_is_put_back(|watch| watch.reply_with_events(&[("ERROR", expired())])).await;
}
