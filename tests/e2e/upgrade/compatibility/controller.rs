//! Annotations, HTTP routes and metrics, as a running controller shows them.

use serde_json::{Value, json};

use super::*;
use crate::support::*;
use crate::upgrade::installation::items;

/// The names that the manual of a version gives.
fn documented_offers(version: &Version) -> Offers {
    let mut offers = Offers::new();
    let annotations = if has_first_manual(version) {
        section(&version.read("docs/reference.md"), "## Annotations").join("\n")
    } else {
        version.read("docs/reference/annotations.md")
    };
    for annotation in first_column(&Vec::from_iter(annotations.lines())) {
        // Some are shown with a value.
        offers.insert(format!("the annotation {}", annotation.split(':').next().unwrap()));
    }
    for metric in first_column(&section(&metrics_page(version), "## Metrics")) {
        offers.insert(format!("the metric secretsource_{metric}"));
    }
    offers.extend(documented_routes(version).iter().map(|route| format!("the route {route}")));
    offers
}

fn metrics_page(version: &Version) -> String {
    version.read(if has_first_manual(version) { "docs/operations.md" } else { "docs/reference/telemetry.md" })
}

fn documented_routes(version: &Version) -> Vec<String> {
    let page = metrics_page(version);
    let spans = section(&page, "## Metrics").into_iter().flat_map(code_spans);
    let routes: Vec<_> = spans.filter(|span| span.starts_with('/')).map(String::from).collect();
    assert!(!routes.is_empty(), "{} documents no route", version.name);
    routes
}

#[test]
fn the_manual_still_names_every_released_annotation_metric_and_route() {
    for release in Version::releases() {
        assert_compatible(release, &gone(&documented_offers(release), &documented_offers(&Version::current())));
    }
}

/// Starts a controller, and gives it cause to use each annotation and to report each metric.
fn provoke(version: &Version) -> Sandbox {
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| launch.binary(&version.binary));
    let vault = t.vault();
    t.put_secret("web", &[("admin", "adopted")]);
    // The webhook has no rules, so nothing calls it. It has no Service either, so it must consent.
    t.apply(&format!(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: $NS, annotations: {{secretsource.dev/allow: $NS/tls}}}}
webhooks:
  - {{name: a.example.com, clientConfig: {{url: 'https://127.0.0.1:{}'}}, sideEffects: None, admissionReviewVersions: [v1]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: none}}]}}}}
",
        free_port()
    ));
    let restart = "restart: [{kind: Deployment, name: web, secrets: [web]}]";
    t.source("web", &format!("adopt: Required\nsources: {{admin: {{password: {{}}}}}}\n{restart}"));
    t.source(
        "tls",
        &format!("sources: {{tls: {{certificate: {{services: [x]}}}}}}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}]"),
    );
    for (name, interval) in [("refreshed", "1000d"), ("degraded", "1s")] {
        vault.put(&format!("{}/{name}", t.ns), json!({"value": "old"}));
        t.source(
            name,
            &format!("refreshInterval: {interval}\nsources: {{kv: {{vault: {{path: secret/$NS/{name}}}}}}}"),
        );
    }
    t.source("stalled", "{sources: {a: {password: {}}}, secrets: [{data: {k: {template: '{{ nobody.value }}'}}}]}");
    for name in ["web", "tls", "refreshed", "degraded"] {
        t.ready(name);
    }

    t.annotate("web", "rotate.admin", "1");
    t.annotate("tls", "rotate", "1");
    t.annotate("tls", "revoke", "1");
    vault.put(&format!("{}/refreshed", t.ns), json!({"value": "new"}));
    t.annotate("refreshed", "refresh", "1");
    t.patch("Secret", "degraded", json!({"stringData": {"value": "to be repaired"}}));
    t.secret_where("degraded", |data| data["value"] == "old");
    vault.api.delete(&format!("/v1/secret/data/{}/degraded", t.ns)).ok();
    t
}

/// The annotations that the controller has obeyed or written.
fn annotations_in_use(t: &Sandbox) -> Vec<String> {
    let mut names = Vec::new();
    for source in t.list("SecretSource") {
        for request in items(&source["status"]["requests"]).iter().filter(|request| request["outcome"] == "Accepted") {
            let name = request["name"].as_str().unwrap().replace("rotate.admin", "rotate.<source>");
            names.push(format!("secretsource.dev/{name}"));
        }
    }
    if t.secret("refreshed")["value"] == "new" {
        names.push("secretsource.dev/refresh".into());
    }
    if !t.hook_bundle().is_empty() {
        names.push("secretsource.dev/allow".into());
    }
    let (secret, deployment) = (t.get("Secret", "web").unwrap(), t.get("Deployment", "web").unwrap());
    for metadata in [&secret["metadata"], &deployment["spec"]["template"]["metadata"]] {
        for (name, _) in metadata["annotations"].as_object().into_iter().flatten() {
            match name.split_once(".secretsource.dev/") {
                Some((prefix, _)) => names.push(format!("{prefix}.secretsource.dev/<id>")),
                None => names.push(name.clone()),
            }
        }
    }
    names
}

/// The annotations that exempt an object from one of the chart's policies.
fn exemptions(version: &Version) -> Offers {
    let mut helm = command(tool("helm"));
    helm.args(["template", "secretsource", "--set=pin.enabled=true"]).arg(version.chart());
    let mut offers = Offers::new();
    for object in documents(&run(&mut helm)) {
        for condition in items(&object["spec"]["matchConditions"]) {
            let strings = condition["expression"].as_str().unwrap().split('\'').skip(1).step_by(2);
            let names = strings.filter(|text| text.starts_with("secretsource.dev/"));
            offers.extend(names.map(|name| format!("the annotation {name}")));
        }
    }
    offers
}

/// Each metric that has a sample, with its type and the names of its labels.
fn metrics(text: &str) -> Offers {
    let mut offers = Offers::new();
    let (mut family, mut kind) = ("", "");
    for line in text.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            (family, kind) = declaration.split_once(' ').unwrap();
        }
        if line.starts_with('#') || line.is_empty() {
            continue;
        }
        offers.insert(format!("the metric {family}"));
        offers.insert(format!("the type {kind} of {family}"));
        let Some((_, labels)) = line.split_once('{') else { continue };
        for (label, _) in labels.split(',').filter_map(|pair| pair.split_once('=')) {
            offers.insert(format!("the label {label} of {family}"));
        }
    }
    offers
}

/// Runs a version until it has shown all of `expected`, and returns all that it showed.
fn await_offers(version: &Version, routes: &[String], expected: &Offers) -> Offers {
    let t = provoke(version);
    let http = t.controller().http.clone();
    assert_eq!(http.get("/no-such-route").status, 404);
    let mut offers = exemptions(version);
    eventually(&format!("{} to show all that was released", version.name), || {
        offers.extend(annotations_in_use(&t).iter().map(|name| format!("the annotation {name}")));
        for route in routes.iter().filter(|route| http.get(route).status == 200) {
            offers.insert(format!("the route {route}"));
        }
        if let Ok(Value::String(text)) = http.get("/metrics").result() {
            offers.extend(metrics(&text));
        }
        let breaks = gone(expected, &offers);
        ensure(breaks.is_empty(), breaks.join("\n"))
    });
    offers
}

#[test]
fn every_released_annotation_route_and_metric_remains() {
    for release in Version::releases() {
        // The release's manual shows whether `provoke` is complete. Its binary adds the types and labels.
        let routes = documented_routes(release);
        let released = await_offers(release, &routes, &documented_offers(release));
        await_offers(&Version::current(), &routes, &released);
    }
}
