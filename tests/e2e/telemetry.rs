//! Metrics in a real Prometheus, and spans at an OTLP receiver.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

const CANARY: &str = "canary4Hn8Wq1Zs5Kd7Tb2Jx9";

/// A SecretSource `web` that reads the canary, and one that fails on it. Returns all that must not show.
fn publish(t: &Sandbox) -> Vec<String> {
    t.vault().put(&format!("{}/db", t.ns), json!({"password": CANARY}));
    let db = "db: {vault: {path: secret/$NS/db}}";
    t.source(
        "web",
        &format!("sources: {{{db}, admin: {{password: {{}}}}, tls: {{certificate: {{services: [hook]}}}}}}"),
    );
    t.source(
        "wrong",
        &format!("{{sources: {{{db}}}, secrets: [{{data: {{k: {{from: db, field: password, decode: base64}}}}}}]}}"),
    );
    t.ready("web");
    t.complaint("wrong", &["base64"]);
    let data = t.secret("web");
    let values = [CANARY, &data["admin"], data["tls.key"].lines().nth(1).unwrap()];
    // The last two begin a Vault token and a JWT.
    values
        .into_iter()
        .flat_map(|value| [value.into(), base64(value)])
        .chain(["hvs.".into(), "eyJhbGci".into()])
        .collect()
}

#[track_caller]
fn assert_hidden(secrets: &[String], text: &str) {
    for secret in secrets {
        assert!(!text.contains(secret), "{secret} shows");
    }
}

#[test]
fn prometheus_scrapes_every_metric_that_the_alerts_and_the_dashboard_use() {
    let t = Sandbox::cluster_wide();
    let secrets = publish(&t);
    let tenants = [t.tenant(), t.tenant(), t.tenant()];
    tenants[0].put_secret("shared", &[("admin", "somebody else's")]);
    t.cluster_source("{sources: {admin: {password: {}}}, secrets: [{name: shared, include: [admin]}]}");
    let dir = scratch("prometheus");
    let target = t.controller().http.url.replace("http://", "");
    let files = repository().join("charts/secretsource/files");
    // As the chart's ServiceMonitor scrapes, with the namespace of the Pod among the target's labels.
    let targets = json!([{"targets": [target], "labels": {"namespace": "of-the-pod"}}]);
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [files.join("alerts.yaml")],
        "scrape_configs": [{"job_name": "secretsource", "honor_labels": true, "static_configs": targets}],
    });
    fs::write(dir.join("prometheus.yml"), config.to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut server = command(tool("prometheus"));
    server.current_dir(&dir).arg(format!("--web.listen-address={address}"));
    let mut server = Process::spawn_quiet(server);
    let api = Api::new(&format!("http://{address}"), None, "");
    server.wait_until(|| api.get("/-/ready").result().map(drop));
    let query = |query: &str| {
        let reply = api.get(&format!("/api/v1/query?query={}", utf8_percent_encode(query, NON_ALPHANUMERIC)));
        reply.ok()["data"]["result"].as_array().unwrap().clone()
    };
    let holds = |expression: &str| eventually(expression, || ensure(!query(expression).is_empty(), "no series"));

    t.patch("Secret", "web", json!({"stringData": {"admin": CANARY}}));
    t.annotate("web", "rotate", "1");
    t.vault().api.delete(&format!("/v1/secret/data/{}/db", t.ns)).ok();
    t.annotate("web", "refresh", "1");
    t.source("stalled", "{sources: {admin: {password: {}}}, secrets: [{data: {k: {template: '{{ nobody.value }}'}}}]}");
    for expression in [
        "secretsource_leader == 1",
        "0 < secretsource_memory_budget_used_bytes < secretsource_memory_budget_bytes",
        "secretsource_ready{name='web'} == 1",
        "secretsource_ready{name='wrong'} == 0",
        "secretsource_stalled{name='stalled'}",
        "secretsource_repairs_total{name='web',kind='Secret'} == 1",
        "secretsource_rotation_phase{name='web',source='tls',phase='Trusting'}",
        "360 < (secretsource_certificate_expiry_timestamp_seconds{name='web'} - time()) / 86400 < 366",
        "secretsource_vault_request_duration_seconds_count{connection='default'} > 0",
        "ALERTS{alertname='SecretSourceRefreshFailing',name='web'}",
    ] {
        holds(expression);
    }

    tenants[1].secret("shared");
    tenants[1].patch("Secret", "shared", json!({"stringData": {"admin": CANARY}}));
    let cluster_source = format!("name='{}',namespace=''", t.ns);
    for expression in [
        "secretsource_ready{$IT} == 1",
        "secretsource_degraded{$IT,reason='CopyFailed'}",
        "secretsource_repairs_total{$IT,kind='Secret'} == 1",
        "secretsource_namespaces{$IT,state='synced'} == 2",
        "secretsource_namespaces{$IT,state='failed'} == 1",
        "ALERTS{$IT,alertname='SecretSourceCopiesFailing'}",
    ] {
        holds(&expression.replace("$IT", &cluster_source));
    }
    let page = t.controller().http.get("/metrics").ok().to_string();
    assert!(tenants.iter().all(|tenant| !page.contains(&tenant.ns)), "a namespace has series of its own: {page}");

    let [dashboard, alerts] =
        ["dashboard.json", "alerts.yaml"].map(|name| fs::read_to_string(files.join(name)).unwrap());
    for panel in yaml(&dashboard)["panels"].as_array().unwrap() {
        let expression = panel["targets"][0]["expr"].as_str().unwrap();
        holds(&expression.replace("$namespace", ".*").replace("$__rate_interval", "1m"));
    }
    let words = alerts.split(|c: char| c != '_' && !c.is_ascii_lowercase());
    words.filter(|word| word.starts_with("secretsource_") && *word != "secretsource_dev_shard").for_each(holds);
    assert_hidden(&secrets, &json!(query("{job='secretsource'}")).to_string());

    t.delete("SecretSource", "web");
    holds("absent({job='secretsource',name='web'})");
    t.delete(CLUSTER_SOURCE, &t.ns);
    holds(&format!("absent({{job='secretsource',{cluster_source}}})"));
}

/// The head and the body of a request.
type Export = (String, Vec<u8>);

/// Takes OTLP over HTTP.
fn receiver() -> (String, Arc<Mutex<Vec<Export>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(vec![])));
    let kept = requests.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or_default()];
            if stream.read_exact(&mut body).is_ok() {
                kept.lock().unwrap().push((head.join("\n"), body));
                let _ =
                    stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
            }
        }
    });
    (url, requests)
}

#[test]
fn a_reconcile_is_a_trace_with_its_vault_and_api_calls_and_no_value() {
    let (url, requests) = receiver();
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| {
        let launch = launch.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("OTEL_EXPORTER_OTLP_HEADERS", "tenant=blue");
        launch.env("OTEL_BSP_SCHEDULE_DELAY", "100").env("OTEL_RESOURCE_ATTRIBUTES", "cluster=north")
    });
    let secrets = publish(&t);
    let decode = |body: &[u8]| ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
    eventually("the spans", || {
        let batches: Vec<_> = requests.lock().unwrap().iter().flat_map(|(_, body)| decode(body)).collect();
        let spans: Vec<Span> =
            batches.into_iter().flat_map(|batch| batch.scope_spans).flat_map(|scope| scope.spans).collect();
        let in_a_reconcile = |word: &str| {
            let mut calls =
                spans.iter().filter(|span| span.name.to_lowercase().contains(word) && !span.parent_span_id.is_empty());
            calls.any(|call| spans.iter().any(|root| root.name == "reconcile" && root.trace_id == call.trace_id))
        };
        let names = spans.iter().map(|span| &span.name).collect::<std::collections::BTreeSet<_>>();
        ensure(in_a_reconcile("vault") && in_a_reconcile("secret"), format!("{names:?}"))
    });

    assert!(t.controller().terminate().success());
    for (head, body) in requests.lock().unwrap().iter() {
        assert!(head.starts_with("POST /v1/traces ") && head.contains("tenant: blue"), "{head}");
        let resource = format!("{:?}", decode(body)[0].resource);
        assert!(resource.contains("\"secretsource\"") && resource.contains("\"north\""), "{resource}");
        assert_hidden(&secrets, &String::from_utf8_lossy(body));
    }
    let log = t.controller().log();
    assert_hidden(&secrets, &log);
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for line in &lines {
        assert!(line["timestamp"].is_string() && line["level"].is_string() && line["message"].is_string(), "{line}");
    }
    // A field called `name` would be lost behind the span's own name.
    let about_web = json!({"name": "reconcile", "namespace": t.ns, "secretsource": "web"});
    assert!(lines.iter().any(|line| line["spans"][0] == about_web), "{log}");
}

#[test]
fn a_collector_that_hangs_holds_up_neither_work_nor_the_exit() {
    // Connections complete in the backlog, and are never answered.
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", collector.local_addr().unwrap());
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| {
        let launch = launch.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
        launch.env("OTEL_BSP_SCHEDULE_DELAY", "10").env("OTEL_BSP_MAX_QUEUE_SIZE", "4")
    });
    t.source("first", "sources: {admin: {password: {}}}");
    collector.set_nonblocking(true).unwrap();
    let _export = eventually("an export", || collector.accept().map_err(|error| error.to_string()));
    for name in ["a", "b", "c", "d", "e"] {
        t.source(name, "sources: {admin: {password: {}}}");
        t.ready(name);
    }
    assert!(t.controller().terminate().success());
}
