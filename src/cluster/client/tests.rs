use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
};

use super::*;
use crate::{
    cluster::{
        Resource,
        fake::{FakeServer, soon},
        request::Collection,
    },
    model::Kind,
};

fn secrets() -> Collection {
    Collection::new(Resource::of(Kind::Secret), "apps")
}

/// Answers the next request with 429, and its repetition with a Secret. Gives the bodies of both.
async fn throttle_once(server: &mut FakeServer) -> [Value; 2] {
    let first = server.next().await;
    let (line, first_body, earliest) = (first.line(), first.body.clone(), Instant::now() + Duration::from_secs(1));
    first.throttle(1);
    let second = server.next().await;
    assert!(Instant::now() >= earliest, "it was sent again too early");
    assert_eq!(second.line(), line);
    let bodies = [first_body, second.body.clone()];
    second.reply(200, &json!({"metadata": {"name": "web"}}));
    bodies
}

#[tokio::test]
async fn a_throttled_write_is_sent_again_after_the_pause() {
    let (mut server, cluster) = FakeServer::start();
    let secret = json!({"metadata": {"name": "web"}});
    let (result, bodies) = tokio::join!(cluster.bytes(secrets().create(&secret)), throttle_once(&mut server));
    result.unwrap();
    assert_eq!(bodies, [secret.clone(), secret]);
}

#[tokio::test]
async fn the_requests_of_providers_are_throttled_too() {
    let (mut server, cluster) = FakeServer::start();
    let api = kube::Api::<Secret>::namespaced(cluster.client(), "apps");
    let (secret, _) = tokio::join!(api.get("web"), throttle_once(&mut server));
    assert_eq!(secret.unwrap().metadata.name.as_deref(), Some("web"));
}

#[tokio::test]
async fn a_pause_past_the_deadline_fails_the_request_and_holds_back_the_next_for_that_path_only() {
    let (mut server, cluster) = FakeServer::start();
    let (result, ()) = tokio::join!(cluster.bytes(secrets().get("web")), async { server.next().await.throttle(100) });
    assert_eq!(result.unwrap_err().to_string(), "the API server answered 429");

    let both = async { tokio::join!(cluster.bytes(secrets().get("web")), cluster.bytes(secrets().get("other"))) };
    tokio::select! {
        biased;
        _ = both => panic!("nothing was answered"),
        next = server.next() => assert_eq!(next.line(), "GET /api/v1/namespaces/apps/secrets/other"),
    }
}

#[tokio::test]
async fn a_proxy_is_asked_for_a_tunnel_with_the_credentials_in_its_url() {
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = proxy.local_addr().unwrap();
    let mut config = kube::Config::new("https://api.invalid:6443".parse().unwrap());
    config.accept_invalid_certs = true;
    config.root_cert = Some(Vec::new());
    config.proxy_url = Some(format!("http://me:p%40ss@{address}").parse().unwrap());
    let cluster = Cluster::connect(config).unwrap();
    let read_head = async {
        let mut lines = BufReader::new(proxy.accept().await.unwrap().0).lines();
        let mut head = Vec::new();
        while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
            head.push(line);
        }
        head
    };
    let (_, head) = tokio::join!(cluster.bytes(secrets().get("web")), soon(read_head));
    assert_eq!(head[0], "CONNECT api.invalid:6443 HTTP/1.1");
    assert!(head.contains(&"Proxy-Authorization: Basic bWU6cEBzcw==".into()), "{head:?}");
}
