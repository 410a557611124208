//! Restores into another namespace, and restores that come after git has made the SecretSource again.

use serde_json::{Value, json};

use crate::support::*;

const STATE: &str = "web-secretsource-state";
/// `db` cannot be read back from the Secret, and neither can the key of `root`.
const SPEC: &str = "
sources:
  admin: {password: {}}
  db: {password: {}}
  root: {ca: {}}
  middle: {ca: {issuer: root}}
  tls: {certificate: {issuer: middle, dnsNames: [web.example.com]}}
secrets: [{include: [admin, tls], data: {url: {template: 'postgres://u:{{ db.value | sha256 }}@db'}}}]";

/// An object as a backup tool or a replicator carries it to another place.
pub fn copy_of(t: &Sandbox, kind: &str, name: &str) -> Value {
    let mut object = t.get(kind, name).unwrap();
    let kept = ["name", "labels", "annotations"];
    object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
    object
}

/// Gives status 409 for an object that exists, which Velero then skips.
pub fn create(t: &Sandbox, object: &Value) -> Reply {
    t.api.post(&t.path(object["kind"].as_str().unwrap(), ""), object)
}

fn assert_healthy(t: &Sandbox) {
    let source = t.caught_up("web");
    let conditions = ["Ready", "Degraded"].map(|kind| condition_of(&source, kind).is_some());
    assert_eq!(conditions, [true, false], "{}", source["status"]);
    assert_eq!(source["status"]["phase"], "Idle");
}

#[test]
fn a_restore_into_another_namespace_keeps_every_value_and_a_mere_copy_is_left_alone() {
    let original = Sandbox::cluster_wide();
    let spec = format!("{SPEC}\ncaBundles: [{{kind: ConfigMap, name: trust}}]");
    original.source("web", &spec);
    original.ready("web");
    let values = original.secret("web");
    let [secret, state, trust] = [("Secret", "web"), ("Secret", STATE), ("ConfigMap", "trust")]
        .map(|(kind, name)| copy_of(&original, kind, name));
    // A backup from before the state's Secret said where it belongs.
    let mut earlier_state = state.clone();
    earlier_state["metadata"]["annotations"] = json!({});

    for state in [state, earlier_state] {
        let t = original.neighbour();
        let copy = create(&t, &secret).ok();
        create(&t, &trust).ok();
        t.source("web", &spec);
        t.complaint("web", &["is a copy from", &original.ns, "adopt"]);
        assert_eq!(t.get("Secret", "web").unwrap(), copy);

        create(&t, &state).ok();
        t.ready("web");
        assert_healthy(&t);
        assert_eq!(t.secret("web"), values);
        let annotations = t.get("Secret", "web").unwrap()["metadata"]["annotations"].to_string();
        assert!(annotations.contains(&t.ns) && !annotations.contains(&original.ns), "{annotations}");
        t.event("web", "StateMoved");

        // The same CA goes on signing, and the ConfigMap is still repaired.
        t.patch("ConfigMap", "trust", json!({"data": {"ca.crt": ""}}));
        t.trusts("ConfigMap", "trust", &values["ca.crt"]);
        t.annotate("web", "rotate.tls", "1");
        let reissued = t.secret_where("web", |data| data["tls.crt"] != values["tls.crt"]);
        assert!(reissued["ca.crt"] == values["ca.crt"] && chains_to(&reissued["tls.crt"], &values["ca.crt"]));
    }
    assert_healthy(&original);
    assert_eq!(original.secret("web"), values);
}

#[test]
fn a_late_restore_that_is_skipped_or_undone_gets_a_warning_whose_advice_brings_the_old_values_back() {
    let t = Sandbox::on(Cluster::policed()).with_controller(|launch| launch);
    t.source("web", SPEC);
    t.ready("web");
    let old = t.secret("web");
    let backup = [STATE, "web"].map(|name| copy_of(&t, "Secret", name));
    assert!(t.list("Event").iter().all(|event| event["type"] != "Warning"));

    // What the deletion of the namespace comes to, and the sync that follows it.
    t.controller().signal("STOP");
    for (kind, name) in [("SecretSource", "web"), ("Secret", STATE), ("Secret", "web")] {
        t.delete(kind, name);
    }
    t.controller().signal("CONT");
    // A repair of another Secret shows that the watch has brought those deletions.
    t.source("later", "{sources: {pw: {password: {}}}}");
    t.ready("later");
    t.delete("Secret", "later");
    t.secret("later");
    t.source("web", SPEC);
    let new = t.secret_where("web", |data| data["admin"] != old["admin"]);
    assert_healthy(&t);

    let assert_names_the_way = |reason: &str| {
        let event = t.event("web", reason);
        assert!(event["type"] == "Warning" && event["message"].to_string().contains("set spec.suspend"), "{event}");
    };
    assert!(backup.iter().all(|object| create(&t, object).status == 409));
    assert_names_the_way("StartedOver");
    for object in &backup {
        t.api.put(&t.path("Secret", object["metadata"]["name"].as_str().unwrap()), object).ok();
        t.caught_up("web");
    }
    assert_names_the_way("is not the state Secret that the published values come from");
    assert_eq!(t.secret("web")["admin"], new["admin"]);

    let shell = Shell::new().at(&t);
    shell.write("backup.yaml", json!({"apiVersion": "v1", "kind": "List", "items": backup}).to_string());
    shell.run(&documented("guides/backup.md", "# Go back to the values in a backup"));
    assert_healthy(&t);
    assert_eq!(t.secret("web"), old);
    t.annotate("web", "rotate.tls", "1");
    let reissued = t.secret_where("web", |data| data["tls.crt"] != old["tls.crt"]);
    assert!(reissued["url"] == old["url"] && chains_to(&reissued["tls.crt"], &old["ca.crt"]));
}
