//! Templates over JSON give what version 0.1 gave, but for the results that are listed here as corrected.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

const STORED: &str = r#"{
    "tls": false, "on": true, "zero": 0, "port": 8080, "ratio": 2.50,
    "huge": 1234567890123456789012345678901234567890123, "hosts": ["b", "a"], "empty": [],
    "db": {"ssl": false, "user": "app"}, "nothing": null, "word": "false", "list": "[1]"
}"#;

/// What a template gives that fails, and so publishes nothing.
const FAILS: &str = "(fails)";

/// A template, in which `X` stands for each field in turn, and each field for which it now has another result.
type Shape = (&'static str, &'static [(&'static str, &'static str)]);

/// Each takes a Secret, and a SecretSource has at most 32.
const SHAPES: [Shape; 32] = [
    // As text, nothing changes.
    ("{{ X }} {{ 'a' ~ X ~ X }}", &[]),
    ("{{ X | tojson }} {{ {'k': X} | tojson }}", &[]),
    ("{{ X | upper }} {{ X | lower }} {{ X | capitalize }} {{ X | title }} {{ X | trim('[0') }}", &[]),
    ("{{ X | b64encode }} {{ X | urlencode }} {{ X | indent(2, true) }} {{ X | replace('a', X) }}", &[]),
    ("{{ X | split(',') | join(X) }} {{ X | lines | length }} {{ [X, X] | join('-') }}", &[]),
    ("{{ X | string | length }} {{ X | lower | first }} {{ (X ~ '')[1:-1] }} {{ 1 if X | string else 2 }}", &[]),
    ("<{{ X[1:-1] }}> {{ X[1:-1] | replace('\"','') }} {{ X[2:-2] }} {{ X[1:-1] | split(',') | length }}", &[]),
    ("{{ X | int }}", &[]),
    ("{{ X | int(7) is odd }} {{ X is startingwith('[') }} {{ X is endingwith(0) }}", &[]),
    ("{{ X | default('d') }} {{ X is defined }} {{ X is undefined }}", &[]),
    ("{% for k, x in v | items %}{{ k }}={{ x }} {% endfor %}{{ v | tojson }} {{ v | length }} {{ v }}", &[]),
    ("{{ 'nothing' in v }} {{ 'tls' in v }} {{ v[X] | default('none') }}", &[]),
    ("{{ X > '1' }} {{ X in 'false,8080' }} {{ '\"a\"' in X }}", &[]),
    (
        "{{ X == 'false' }} {{ X != '8080' }} {{ X == '2.5' }} {{ X in ['0', '[]'] }}",
        &[("nothing", "False True False False")],
    ),
    // Conditions.
    ("{% if X %}on{% else %}off{% endif %}", &[("tls", "off"), ("zero", "off"), ("empty", "off"), ("nothing", "off")]),
    ("{{ X or 'else' }}", &[("tls", "else"), ("zero", "else"), ("empty", "else"), ("nothing", "else")]),
    ("{{ X and 'then' }}", &[("tls", "false"), ("zero", "0"), ("empty", "[]")]),
    ("{{ X | default('d', true) }}", &[("tls", "d"), ("zero", "d"), ("empty", "d")]),
    (
        "{{ 'yes' if X == false or X == 8080 or X == [] or X is none else 'no' }}",
        &[("tls", "yes"), ("zero", "yes"), ("port", "yes"), ("empty", "yes"), ("nothing", "yes")],
    ),
    // Version 0.1 took any text for greater than any number.
    ("{{ X > 1024 }}", &[("tls", "False"), ("on", "False"), ("zero", "False"), ("ratio", "False")]),
    ("{{ X in [true, 2.5] }}", &[("on", "True"), ("ratio", "True"), ("nothing", "False")]),
    ("{{ 'a' in X }} {{ ',' in X }}", &[("hosts", "True False"), ("db", "False False")]),
    ("{{ X is even }}", &[("zero", "True"), ("port", "True"), ("nothing", "False")]),
    (
        "{{ 'text' if X is string else '-' }}",
        &[
            ("tls", "-"),
            ("on", "-"),
            ("zero", "-"),
            ("port", "-"),
            ("ratio", "-"),
            ("huge", "-"),
            ("hosts", "-"),
            ("empty", "-"),
            ("db", "-"),
            ("nothing", "-"),
        ],
    ),
    // Version 0.1 took the characters of the text for the items.
    ("{% for x in X %}<{{ x }}>{% endfor %}.", &[("hosts", "<b><a>."), ("empty", "."), ("db", "<ssl><user>.")]),
    ("{{ X | join(',') }}.", &[("hosts", "b,a."), ("empty", "."), ("db", "ssl,user.")]),
    ("{{ X | length }}", &[("hosts", "2"), ("empty", "0"), ("db", "2")]),
    ("{{ X | first }}{{ X | last }}", &[("hosts", "ba"), ("empty", FAILS), ("db", "ssluser")]),
    ("{{ X | sort | join }}.", &[("hosts", "ab."), ("empty", "."), ("db", "ssluser.")]),
    ("{{ X[0] }} {{ X[1:] | join }}", &[("hosts", "b a"), ("empty", FAILS), ("db", FAILS)]),
    // These only failed.
    ("{{ X.user }} {{ X | items | length }}", &[("db", "app 2")]),
    ("{{ 1 if X % 2 == 0 else 2 }}", &[("zero", "1"), ("port", "1"), ("ratio", "2")]),
];

fn first_release() -> &'static Version {
    &Version::releases()[0]
}

fn fields() -> Vec<String> {
    serde_json::from_str::<BTreeMap<String, Value>>(STORED).unwrap().into_keys().collect()
}

/// Has `version` render each shape for each field, each into a Secret of its own.
fn start_rendering(version: &Version) -> Sandbox {
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| launch.binary(&version.binary));
    let vault = t.vault();
    // KV v1 keeps a number as it was written.
    vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "kv", "options": {"version": "1"}}));
    vault.api.send("POST", &format!("/v1/{}/v", t.ns), "application/json", STORED.into()).ok();
    for field in fields() {
        let secrets = SHAPES.iter().enumerate().map(|(index, (shape, _))| {
            let template = shape.replace('X', &format!("v.{field}"));
            json!({"name": format!("{field}-{index}"), "data": {"k": {"template": template}}})
        });
        let spec = json!({"sources": {"v": {"vault": {"path": "$NS/v"}}}, "secrets": Vec::from_iter(secrets)});
        t.source(&field, &spec.to_string());
    }
    t
}

/// What each template gave, by the name of its Secret.
fn results(t: &Sandbox) -> BTreeMap<String, String> {
    let mut results = BTreeMap::new();
    for field in fields() {
        let has_failed = |secret: &Value| secret["message"].as_str().is_some_and(|text| text.starts_with("key k: "));
        let source = t.wait("SecretSource", &field, |source| {
            let secrets = source["status"]["secrets"].as_array();
            secrets.is_some_and(|all| all.iter().all(|secret| secret["state"] == "Published" || has_failed(secret)))
        });
        for secret in source["status"]["secrets"].as_array().unwrap().iter().filter(|secret| has_failed(secret)) {
            results.insert(secret["name"].as_str().unwrap().into(), FAILS.into());
        }
    }
    for secret in t.list("Secret") {
        if let Some(text) = data_of(&secret).remove("k") {
            results.insert(secret["metadata"]["name"].as_str().unwrap().into(), text);
        }
    }
    results
}

#[test]
fn every_result_that_differs_from_the_first_release_is_a_listed_correction() {
    let sandboxes = [start_rendering(first_release()), start_rendering(&Version::current())];
    let [released, current] = sandboxes.each_ref().map(results);
    let mut surprises = Vec::new();
    for (index, (shape, corrections)) in SHAPES.iter().enumerate() {
        for field in fields() {
            let name = format!("{field}-{index}");
            let (was, is) = (&released[&name], &current[&name]);
            let listed = corrections.iter().find(|(corrected, _)| *corrected == field).map(|(_, result)| *result);
            if listed != (was != is).then_some(is.as_str()) {
                surprises.push(format!("{shape} for {field} was {was:?}, is {is:?}, and is listed as {listed:?}"));
            }
        }
        assert!(fields().iter().any(|field| current[&format!("{field}-{index}")] != FAILS), "{shape} always fails");
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn stored_values_render_as_fresh_ones_through_an_upgrade_and_a_rollback() {
    let t = Sandbox::on(Cluster::shared());
    let vault = t.vault();
    let path = format!("{}/v", t.ns);
    let change_version = |action: &str| vault.write(&format!("secret/{action}/{path}"), json!({"versions": [1]}));
    let start = |version: &Version| t.launch().binary(&version.binary).start();
    let text = || t.secret("web")["k"].clone();
    // A new password shows that the key was rendered again.
    let rotate = |request: &str| {
        let before = t.secret("web")["pw"].clone();
        t.annotate("web", "rotate.pw", request);
        t.secret_where("web", |data| data["pw"] != before);
    };
    vault.put(&path, json!({"tls": false, "word": "false"}));
    t.source(
        "web",
        "
refreshInterval: 1s
sources: {v: {vault: {path: secret/$NS/v}}, pw: {password: {}}}
secrets:
  - include: [pw]
    data: {k: {template: '{{ 1 if v.tls else 0 }}{{ 1 if v.word else 0 }} {{ pw.value }}'}}",
    );
    let mut controller = start(first_release());
    assert!(text().starts_with("11 "));
    controller.terminate();

    // The release stored no types, and Vault cannot tell them now.
    change_version("delete");
    let published = text();
    controller = start(&Version::current());
    t.complaint("web", &["version 1 is deleted"]);
    t.annotate("web", "rotate.pw", "1");
    t.wait("SecretSource", "web", |source| source["status"].to_string().contains("depends on JSON's types"));
    assert_eq!(text(), published);

    change_version("undelete");
    t.secret_where("web", |data| data["k"].starts_with("01 "));
    controller.terminate();
    change_version("delete");
    controller = start(&Version::current());
    rotate("2");
    assert!(text().starts_with("01 "));

    // With the version deleted, the release can only have its values from the state.
    controller.terminate();
    let _controller = start(first_release());
    rotate("3");
    assert!(text().starts_with("11 "));
}
