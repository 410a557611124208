//! `diff` says what then happens, for edits in a drawn order.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const SEED: u64 = 1;
const CANARY: &str = "canary-7f3a9c";

const SPEC: &str = r#"
refreshInterval: 1000d
rotation: {settle: 1h}
sources:
  db: {vault: {path: secret/$NS/db}}
  pw: {password: {}}
  kept: {password: {persist: secret/$NS/kept}}
  tls: {certificate: {services: [web], subject: {organizationalUnits: [shop]}}}
  pki: {vaultPki: {mount: $NS, role: web}}
  signed: {certificate: {issuer: pki, dnsNames: [web.example.com]}}
  lease: {vaultLease: {path: $NS/issue/web, parameters: {common_name: lease.example.com}}}
secrets:
  - name: app
    include: [db, pw]
    data:
      mode: {value: first}
      url: {template: "{{ db.user }}:{{ kept.value }}"}
      token: {from: lease, field: private_key}
  - name: tls
    include: [tls]
    data:
      keystore.p12: {pkcs12: {certificate: tls, password: {from: pw}}}
      truststore.p12: {pkcs12: {trust: [tls], password: {value: changeit}}}
  - {name: signed, include: [signed]}
  - {name: small, dataFrom: [{from: db, prefix: DB_, case: upperSnake}], data: {user: {from: db, field: user}}}
caBundles: [{kind: ConfigMap, name: trust, from: tls}]
restart: [{kind: Deployment, name: app, secrets: [app, signed]}, {selector: {}}]
"#;

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: none, envFrom: [{secretRef: {name: tls}}]}]}";

#[derive(Clone, Copy, Debug)]
enum Edit {
    Nothing,
    Literal,
    /// Adds a key, or removes it again.
    Key,
    /// The same for a Secret.
    Secret,
    /// The same for a mistyped field.
    Mistake,
    InVault,
    Names(&'static str),
    Rotate(&'static str),
}

const EDITS: [Edit; 16] = [
    Edit::Nothing,
    Edit::Literal,
    Edit::Key,
    Edit::Key,
    Edit::Secret,
    Edit::Secret,
    Edit::Mistake,
    Edit::Mistake,
    Edit::InVault,
    Edit::Names("tls"),
    Edit::Names("signed"),
    Edit::Rotate("rotate"),
    Edit::Rotate("rotate.pw"),
    Edit::Rotate("rotate.kept"),
    Edit::Rotate("rotate.lease"),
    Edit::Rotate("rotate.signed"),
];

impl Edit {
    fn make(self, step: usize, object: &mut Value, t: &Sandbox, vault: &Vault) {
        let secrets = object["spec"]["secrets"].as_array_mut().unwrap();
        let toggle = |secret: &mut Value, key: &str, value: Value| {
            let data = secret["data"].as_object_mut().unwrap();
            if data.remove(key).is_none() {
                data.insert(key.into(), value);
            }
        };
        match self {
            Self::Nothing => {}
            Self::Literal => secrets[0]["data"]["mode"]["value"] = json!(format!("step {step}")),
            Self::Key => toggle(&mut secrets[0], "extra", json!({"from": "db", "field": "password"})),
            Self::Mistake => toggle(&mut secrets[3], "wrong", json!({"template": "{{ db.pasword }}"})),
            Self::Secret if secrets.len() > 4 => secrets.truncate(4),
            Self::Secret => secrets.push(json!({"name": "more", "include": ["db"]})),
            Self::InVault => {
                vault.put(&format!("{}/db", t.ns), json!({"user": "other", "password": CANARY, "new": CANARY}))
            }
            Self::Names(source) => {
                object["spec"]["sources"][source]["certificate"]["dnsNames"] = json!([format!("n{step}.example.com")]);
            }
            Self::Rotate(request) => {
                object["metadata"]["annotations"][format!("secretsource.dev/{request}")] = json!(step.to_string());
            }
        }
    }
}

/// What can be seen of the namespace from outside: each key, each rollout and each rotation.
fn observe(t: &Sandbox) -> BTreeMap<String, String> {
    let mut seen = BTreeMap::new();
    for kind in ["Secret", "ConfigMap"] {
        for object in t.list(kind).iter().filter(|object| object["type"] != "secretsource.dev/state") {
            let name = object["metadata"]["name"].as_str().unwrap();
            // A controller manager, which another test may have started, publishes this one.
            if name != "kube-root-ca.crt" {
                let data = object["data"].as_object().into_iter().flatten();
                seen.extend(data.map(|(key, value)| (format!("{kind} {name} {key}"), value.as_str().unwrap().into())));
            }
        }
    }
    seen.insert("Deployment app".into(), t.get("Deployment", "app").unwrap()["spec"]["template"].to_string());
    seen
}

fn happened(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for name in before.keys().chain(after.keys()) {
        found.insert(match (before.get(name), after.get(name)) {
            (old, new) if old == new => continue,
            (None, _) => format!("added {name}"),
            (_, None) => format!("removed {name}"),
            _ => format!("changed {name}"),
        });
    }
    found
}

fn predicted(diff: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for change in diff["changes"].as_array().unwrap() {
        let object = format!("{} {}", change["kind"].as_str().unwrap(), change["name"].as_str().unwrap());
        if change["action"] == "restart" {
            found.insert(format!("changed {object}"));
        }
        for (how, keys) in change["keys"].as_object().unwrap() {
            found
                .extend(keys.as_array().unwrap().iter().map(|key| format!("{how} {object} {}", key.as_str().unwrap())));
        }
    }
    found
}

/// Applies it with a new `refresh`, and gives its status once the controller has done all that follows.
fn apply(t: &Sandbox, object: &Value, step: &str) -> Value {
    let mut object = object.clone();
    object["metadata"]["annotations"]["secretsource.dev/refresh"] = json!(step);
    let generation = t.try_apply(object).ok()["metadata"]["generation"].take();
    let mut source = t.wait("SecretSource", "web", |source| {
        let mut requests = source["status"]["requests"].as_array().into_iter().flatten();
        source["status"]["observedGeneration"] == generation
            && requests.any(|request| request["name"] == "refresh" && request["value"] == step)
    });
    source["status"].take()
}

#[test]
fn diff_agrees_with_what_then_happens_writes_nothing_and_prints_no_value() {
    let t = Sandbox::new();
    let vault = t.vault();
    vault.put(&format!("{}/db", t.ns), json!({"user": "web", "password": CANARY}));
    vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "pki", "config": {"max_lease_ttl": "87600h"}}));
    vault.write(&format!("{}/roles/web", t.ns), json!({"key_type": "ec", "max_ttl": "24h", "allow_any_name": true}));
    let root = json!({"common_name": "root", "key_type": "ec", "ttl": "87600h"});
    vault.write(&format!("{}/root/generate/internal", t.ns), root);
    t.apply(DEPLOYMENT);
    // They may write and sign, so that only the command keeps them from it.
    let (mut person, token) = (Person::new(&t, EVERYTHING), vault_token(&vault, &t.ns));
    person.shell = person.shell.set("VAULT_ADDR", &vault.api.url).set("VAULT_TOKEN", &token);
    let sh = &person.shell;

    let mut object = yaml(&manifest("SecretSource", "web", &SPEC.replace("$NS", &t.ns)));
    sh.write("web.json", object.to_string());
    let mut printed = sh.fails("secretsource diff web.json", 1, "1 of 1 object would change");
    assert_has(&printed, &["+ Secret", "/signed\n      + ca.crt\n      + tls.crt\n", "* Persisted: source kept"]);
    assert_has(&printed, &["* Leased: source lease", "? cannot see Secret app: its keys depend"]);
    assert!(!t.exists("SecretSource", "web") && t.list("Secret").is_empty());
    apply(&t, &object, "start");
    t.healthy("web");

    let mut edits = EDITS;
    fastrand::Rng::with_seed(SEED).shuffle(&mut edits);
    let mut values = BTreeSet::from([CANARY.to_owned(), token.clone()]);
    let taking_back = [Edit::Rotate("undo.pw"), Edit::Rotate("cancel")];
    for (step, edit) in edits.into_iter().chain(taking_back).enumerate() {
        let before = observe(&t);
        edit.make(step, &mut object, &t, &vault);
        sh.write("web.json", object.to_string());
        let said = sh.try_run("secretsource diff web.json -o json");
        let diff = &serde_json::from_str::<Value>(&said.text).expect(&said.text)["items"][0];

        let status = apply(&t, &object, &step.to_string());
        let at = format!("step {step}, {edit:?}: {diff:#}");
        let effects = happened(&before, &observe(&t));
        assert_eq!(predicted(diff), effects, "{at}");
        assert!(!effects.is_empty() || may_change_no_key(edit, diff), "{at}");
        assert_eq!(diff["rotations"].as_array().unwrap().len(), usize::from(status["phase"] == "Trusting"), "{at}");
        let mut conditions = status["conditions"].as_array().unwrap().iter();
        let fault = conditions.find(|each| (each["type"] == "Ready") != (each["status"] == "True"));
        assert_eq!(diff["faults"][0]["message"], fault.unwrap_or(&Value::Null)["message"], "{at}");
        assert_eq!(diff["unseen"], json!([]), "{at}");
        assert_eq!(said.code, i32::from(fault.is_some() || diff["changes"] != json!([])), "{at}");

        printed += &said.text;
        let app = t.secret("app");
        values.extend(["pw", "url", "token"].map(|key| app[key].clone()));
    }

    for value in values {
        assert!(!printed.contains(&value) && !printed.contains(&base64(&value)) && !printed.contains("BEGIN"));
    }
    let requests = person.requests();
    assert!(requests.iter().any(|request| request.name == "web-secretsource-state"));
    assert_eq!(requests.iter().find(|request| !["get", "list"].contains(&&*request.verb)), None);
    let requests = vault_requests(&vault, &token);
    assert!(requests.contains(&format!("read secret/data/{}/db", t.ns)), "{requests:?}");
    assert_eq!(requests.iter().find(|request| !request.starts_with("read ")), None);
}

fn may_change_no_key(edit: Edit, diff: &Value) -> bool {
    matches!(edit, Edit::Nothing | Edit::Mistake) || diff["changes"][0]["action"] == "release"
}
