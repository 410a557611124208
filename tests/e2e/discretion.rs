//! What the controller must not do: write when there is nothing to change, or show a value.

use serde_json::{Value, json};

use crate::support::*;

const CANARY: &str = "canary7Qx2Vb9Lm4Zt6Rk8Pw3";

#[test]
fn once_converged_or_lastingly_wrong_ten_refreshes_write_nothing() {
    let t = Sandbox::new();
    // A Vault of its own, whose audit log counts the refreshes.
    let vault = Vault::start();
    vault.connect(&t.cluster, &t.ns, "kubernetes");
    vault.admit("kubernetes", &t.ns);
    let audit = vault.dir.join("audit.log");
    vault.write("sys/audit/file", json!({"type": "file", "options": {"file_path": audit}}));
    let path = format!("{}/db", t.ns);
    vault.put(&path, json!({"password": "p"}));
    let reads = || {
        let log = std::fs::read_to_string(&audit).unwrap();
        let words = [r#""type":"response""#, r#""operation":"read""#, &format!(r#""secret/data/{path}""#)];
        log.lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    };
    let refresh = |times| {
        let enough = reads() + times;
        eventually("refreshes", || ensure(reads() >= enough, reads()));
    };

    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    t.try_apply(webhook.configuration("MutatingWebhookConfiguration")).ok();
    let often = "vaultAuth: {connection: $NS}\nrefreshInterval: 1s";
    t.source(
        "web",
        &format!(
            r#"{often}
sources:
  db: {{vault: {{path: secret/$NS/db}}}}
  tls: {{certificate: {{services: [hook]}}}}
secrets:
  - include: [db, tls]
    data: {{hash: {{template: "{{{{ db.password | bcrypt }}}}"}}}}
caBundles:
  - {{kind: MutatingWebhookConfiguration, name: $NS}}
  - {{kind: ValidatingWebhookConfiguration, name: missing}}
  - {{kind: ConfigMap, name: trust}}
"#
        ),
    );
    t.source("absent", &format!("{often}\nsources: {{db: {{vault: {{path: secret/$NS/absent}}}}}}"));
    t.source("denied", &format!("{often}\nsources: {{db: {{vault: {{path: secret/denied}}}}}}"));
    t.ready("web");
    t.target_state("web", &t.ns, "Synced");
    t.complaint("absent", &["/absent"]);
    t.complaint("denied", &["secret/denied"]);
    refresh(2);

    let converged = t.controller().writes();
    assert!(converged.iter().any(|write| write.resource == "secrets"), "the audit log sees writes");
    refresh(10);
    assert_eq!(t.controller().writes()[converged.len()..], []);
    t.controller().restart();
    refresh(3);
    assert_eq!(t.controller().writes()[converged.len()..], [], "after a restart");
}

#[test]
fn no_value_appears_in_a_log_an_event_a_status_a_mark_or_a_metric() {
    let t = Sandbox::new();
    let vault = t.vault();
    let broken_pem = |tag| format!("-----BEGIN {tag}-----\n{CANARY}!\n-----END {tag}-----\n");
    let put = |name: &str, data| vault.put(&format!("{}/{name}", t.ns), data);
    put("db", json!({"password": CANARY, "odd": format!("{CANARY}!"), "nested": {"inner": CANARY}}));
    put("pem", json!({"tls.crt": broken_pem("CERTIFICATE"), "tls.key": broken_pem("PRIVATE KEY")}));
    put("large", json!({"a": CANARY.repeat(25_000), "b": CANARY.repeat(25_000)}));
    t.apply(&format!(
        "
{{apiVersion: v1, kind: Secret, metadata: {{name: taken}}, stringData: {{password: {CANARY}}}}}
---
{{apiVersion: v1, kind: Secret, type: secretsource.dev/state, metadata: {{name: damaged-secretsource-state}}, stringData: {{state: '{{\"format\": \"{CANARY}\"}}'}}}}
"
    ));
    let db = "sources: {db: {vault: {path: secret/$NS/db}}}";
    let template = |text: &str| format!("{db}\nsecrets: [{{data: {{k: {{template: '{text}'}}}}}}]");
    let failing = [
        ("taken", db.to_owned()),
        ("damaged", "sources: {admin: {password: {}}}".into()),
        ("pair", "sources: {db: {vault: {path: secret/$NS/pem}}}".into()),
        ("large", "sources: {db: {vault: {path: secret/$NS/large}}}".into()),
        (
            "issuer",
            "sources: {ca: {vault: {path: secret/$NS/pem}}, tls: {certificate: {issuer: ca, services: [x]}}}".into(),
        ),
        ("decode", format!("{db}\nsecrets: [{{data: {{k: {{from: db, field: odd, decode: base64}}}}}}]")),
        (
            "rejected",
            format!(
                "{db}\nsecrets: [{{type: kubernetes.io/dockerconfigjson, data: {{.dockerconfigjson: {{from: db, field: password}}}}}}]"
            ),
        ),
        ("filter", template("{{ db.odd | b64decode }}")),
        ("number", template("{{ db.password | int }}")),
        ("operator", template("{{ db.password - 1 }}")),
        ("lookup", template("{{ db[db.password] }}")),
    ];
    for (name, spec) in &failing {
        t.source(name, spec);
    }
    t.source(
        "good",
        r#"
sources:
  db: {vault: {path: secret/$NS/db}}
  admin: {password: {}}
  tls: {certificate: {services: [web]}}
secrets: [{include: [db, admin, tls], data: {url: {template: "x://{{ db.password }}"}}}]
rotation: {settle: 0s, overlap: 0s}
"#,
    );
    let good = t.secret("good");
    assert_eq!(good["password"], CANARY);
    t.patch("Secret", "good", json!({"stringData": {"admin": format!("{CANARY}-tampered")}}));
    t.secret_where("good", |data| *data == good);
    t.annotate("good", "rotate", "1");
    t.rotated("good", "1");
    for (name, _) in &failing {
        t.complaint(name, &[]);
    }

    let metrics = t.controller().http.get("/metrics").ok().to_string();
    let marks: Vec<_> = t.list("Secret").iter().map(|secret| secret["metadata"].clone()).collect();
    let places = [
        ("log", t.controller().log()),
        ("events", json!(t.list("Event")).to_string()),
        ("status", json!(t.list("SecretSource")).to_string()),
        ("marks", json!(marks).to_string()),
        ("metrics", metrics),
    ];
    assert_absent(&[&good["admin"], good["tls.key"].lines().nth(1).unwrap()], &places);
}

#[test]
fn no_value_of_a_cluster_secret_source_or_its_tenants_appears_outside_a_secret() {
    let home = Sandbox::cluster_wide();
    let (member, taken) = (home.tenant(), home.tenant());
    let put = |odd: &str| home.vault().put(&format!("{}/db", home.ns), json!({"password": CANARY, "odd": odd}));
    put(&base64(CANARY));
    taken.put_secret("shared", &[("password", CANARY)]);
    taken.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: trust}}, data: {{ca.crt: {CANARY}}}}}"));
    home.cluster_source(&format!(
        "
sources: {{db: {{vault: {{path: secret/$NS/db}}}}, admin: {{password: {{}}}}, root: {{ca: {{}}}}}}
secrets:
  - {{name: shared, include: [db, admin]}}
  - {{name: decoded, data: {{k: {{from: db, field: odd, decode: base64}}}}}}
caBundles: [{{kind: ConfigMap, name: trust, from: root}}]
issuer: {{from: root}}
rotation: {{settle: 0s, overlap: 0s, skip: [{}]}}
",
        taken.ns
    ));
    let issuer = format!("ca: {{clusterIssuer: {{name: {}}}}}", home.ns);
    member.source("web", &format!("sources: {{{issuer}, tls: {{certificate: {{issuer: ca, services: [web]}}}}}}"));
    let (shared, leaf) = (member.secret("shared"), member.secret("web"));
    let state = home.secret(&format!("{}--secretsource-state", home.ns));
    let state: Value = serde_json::from_str(&state["state"]).unwrap();
    member.patch("Secret", "shared", json!({"stringData": {"admin": format!("{CANARY}-tampered")}}));
    member.secret_where("shared", |data| *data == shared);
    home.annotate_cluster_source("rotate", "1");
    home.cluster_rotated("1");
    put(&format!("{CANARY}!"));
    home.annotate_cluster_source("refresh", "1");
    let source = home.wait(CLUSTER_SOURCE, &home.ns, |source| source["status"].to_string().contains("base64"));
    assert_eq!(source["status"]["namespaces"]["selected"], 2);

    let about_it = format!("{}?fieldSelector=involvedObject.name={}", path_of("Event", "default", ""), home.ns);
    let events = home.api.get(&about_it).ok()["items"].take();
    let objects = [&home, &member, &taken].map(|t| [t.list("Secret"), t.list("ConfigMap")].concat()).concat();
    let marks: Vec<_> = objects.iter().map(|object| &object["metadata"]).collect();
    let output =
        Shell::new().at(&member).run(&format!("secretsource status --cluster {}; secretsource status", home.ns));
    let log = home.controller().log();
    let metrics = home.controller().http.get("/metrics").ok().to_string();
    let places = [
        ("log", log),
        ("events", events.to_string()),
        ("member's events", json!(member.list("Event")).to_string()),
        ("status", json!([source, member.list("SecretSource")]).to_string()),
        ("marks", json!(marks).to_string()),
        ("metrics", metrics),
        ("command's output", output),
    ];
    let ca_key = String::from_utf8(unbase64(state["authorities"]["root"]["active"]["pair"]["key"].as_str().unwrap()));
    let (ca_key, state_key) = (ca_key.unwrap(), state["key"].as_str().unwrap());
    let [ca_key, leaf_key] = [&ca_key, &leaf["tls.key"]].map(|pem| pem.lines().nth(2).unwrap());
    assert_absent(&[&shared["admin"], leaf_key, ca_key, state_key], &places);
}

#[test]
fn no_value_or_key_of_a_sops_file_of_aws_or_of_a_folder_appears_outside_a_secret() {
    let t = Sandbox::new();
    let aws = Aws::start(&t.cluster);
    let [id, access_key] = aws.access_key(&t.ns, &["*"]);
    t.put_secret("aws", &[(id.0, &id.1), (access_key.0, &access_key.1)]);
    aws.connect(&t, "{auth: {accessKey: {secretRef: {namespace: $NS, name: aws}}}, allowedNames: ['*']}");
    let values = json!({"password": CANARY, "odd": format!("{CANARY}!"), "nested": {"inner": CANARY}});
    aws.call("secretsmanager:CreateSecret", json!({"Name": t.ns, "SecretString": values.to_string()}));
    aws.call(
        "ssm:PutParameter",
        json!({"Name": format!("/{}/odd", t.ns), "Value": values["odd"], "Type": "SecureString"}),
    );
    let vault = t.vault();
    vault.put(&format!("{}/db", t.ns), values.clone());
    let policy = json!({"path": {format!("secret/+/{}/*", t.ns): {"capabilities": ["read", "list"]}}});
    vault.write(&format!("sys/policies/acl/{}", t.ns), json!({"policy": policy.to_string()}));

    let sh = Shell::new().at(&t).set("SOPS", tool("sops").display()).set("KEYGEN", tool("age-keygen").display());
    sh.write("plain.json", values.to_string());
    let age_key = sh.run("$KEYGEN 2>/dev/null | tee key.txt | tail -1");
    let file = sh.run("$SOPS encrypt --age $($KEYGEN -y key.txt) plain.json");
    t.put_secret("sops-age", &[("key", &age_key), ("broken", &format!("AGE-SECRET-KEY-1{CANARY}"))]);
    t.put_secret(
        "files",
        &[("good", &file), ("plain", &values.to_string()), ("junk", &format!("{CANARY}: [{CANARY}"))],
    );

    let sops = |key| format!("sops: {{secret: {{name: files, key: {key}}}}}");
    let sources = [
        (sops("good"), "odd"),
        ("awsSecret: {name: $NS}".into(), "odd"),
        ("awsParameter: {path: /$NS}".into(), "odd"),
        ("vaultFolder: {path: secret/$NS}".into(), "db/odd"),
    ];
    let declare = |name: &str, source: &str, key: &str| {
        t.source(
            name,
            &format!(
                "{{awsAuth: {{connection: $NS}}, sources: {{s: {{{source}}}}}, secrets: [{{data: {{k: {key}}}}}]}}"
            ),
        );
    };
    for (i, (source, field)) in sources.iter().enumerate() {
        declare(&format!("good{i}"), source, &format!("{{from: s, field: {field}}}"));
        declare(&format!("decode{i}"), source, &format!("{{from: s, field: {field}, decode: base64}}"));
        declare(&format!("pointer{i}"), source, &format!("{{from: s, pointer: /{}/x}}", field.replace('/', "~1")));
        assert_eq!(t.secret(&format!("good{i}"))["k"], values["odd"]);
        t.complaint(&format!("decode{i}"), &["base64"]);
        t.complaint(&format!("pointer{i}"), &["has no value"]);
    }
    for key in ["plain", "junk"] {
        declare(key, &sops(key), "{from: s}");
        t.complaint(key, &["the file"]);
    }

    let marks: Vec<_> = t.list("Secret").iter().map(|secret| secret["metadata"].clone()).collect();
    let log = t.controller().log();
    let metrics = t.controller().http.get("/metrics").ok().to_string();
    assert!(metrics.contains("secretsource_aws_request_duration_seconds_count"));
    let places = [
        ("log", log),
        ("events", json!(t.list("Event")).to_string()),
        ("status", json!(t.list("SecretSource")).to_string()),
        ("marks", json!(marks).to_string()),
        ("metrics", metrics),
        ("command's output", sh.try_run("secretsource status").text),
    ];
    assert_absent(&[&access_key.1, age_key.trim()], &places);
}

/// Searches each named text for these values, the canary, and any token.
#[track_caller]
fn assert_absent(values: &[&str], places: &[(&str, String)]) {
    // Vault's tokens begin with `hvs.`, and a ServiceAccount's with an encoded `{"alg"`.
    let secrets = [values, &[CANARY, "hvs.", "eyJhbGci"]].concat();
    for (place, text) in places {
        assert!(text.len() > 100, "no {place} to search");
        for spelling in secrets.iter().flat_map(|secret| spellings(secret)) {
            let line = text.lines().find(|line| line.contains(&spelling));
            assert_eq!(line, None, "{spelling} is in the {place}");
        }
    }
}

/// A value as text and, if it is long enough not to match by chance, as `Debug` bytes, in base64
/// at each alignment, and as the start of its plain hash.
fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned()];
    if let Some(bytes) = value.as_bytes().get(..20) {
        all.push(format!("{bytes:?}").trim_matches(['[', ']']).into());
        all.extend((0..3).map(|skip| base64(&bytes[skip..skip + 18])));
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, value.as_bytes());
        all.push(hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect());
    }
    all
}
