//! What becomes of the previous owner of a Secret: its values, its tracking and its copies of the manifest.

use serde_json::{Value, json};

use crate::support::*;

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INSTANCE: &str = "app.kubernetes.io/instance";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const ADOPT: &str = "{adopt: Required, sources: {admin: {password: {}}}}";
const OLD: &str = "the chart's password";

/// The Secret `web` as Argo CD renders it, when it tracks by annotation.
fn rendered(data: Value) -> Value {
    let metadata =
        json!({"name": "web", "labels": {INSTANCE: "shop"}, "annotations": {TRACKING_ID: "shop:/Secret:a/web"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
}

/// Applies with the real kubectl, under Argo CD's name, and returns the object as the API server stored it.
fn apply(t: &Sandbox, object: &Value, flags: &[&str]) -> Value {
    let file = scratch("render").join("object.json");
    std::fs::write(&file, object.to_string()).unwrap();
    let mut kubectl = t.cluster.client("kubectl");
    kubectl.args(["apply", "--field-manager=argocd-controller", "--validate=false", "--output=json"]).args(flags);
    serde_json::from_str(&run(kubectl.args(["--namespace", &t.ns, "--filename"]).arg(file))).unwrap()
}

fn annotation<'s>(secret: &'s Value, name: &str) -> Option<&'s str> {
    secret["metadata"]["annotations"][name].as_str()
}

/// Changes the words of our mark, as the controller may.
fn edit_mark(t: &Sandbox, edit: impl Fn(&str) -> String) {
    let secret = t.get("Secret", "web").unwrap();
    let mut annotations = secret["metadata"]["annotations"].as_object().unwrap().iter();
    let (key, mark) = annotations.find(|(key, _)| key.starts_with("mark.secretsource.dev/")).unwrap();
    t.patch("Secret", "web", json!({"metadata": {"annotations": {key: edit(mark.as_str().unwrap())}}}));
}

fn before_detaching(mark: &str) -> &str {
    mark.split(" detaching=").next().unwrap()
}

#[test]
fn an_adopted_secret_leaves_its_application_without_a_fight_while_the_chart_renders_it() {
    let t = Sandbox::new();
    let chart = rendered(json!({"admin": base64(OLD)}));
    apply(&t, &chart, &[]);
    t.source("web", ADOPT);
    t.ready("web");
    let adopted = t.get("Secret", "web").unwrap();
    assert_eq!((annotation(&adopted, TRACKING_ID), &adopted["metadata"]["labels"][INSTANCE]), (None, &json!("shop")));

    // Argo CD heals the difference, and the controller waits. The wait is made too long for any machine to reach.
    let wait_until = |time: u64| edit_mark(&t, |mark| format!("{} detaching=own,1,{time}", before_detaching(mark)));
    wait_until(99_999_999_999);
    let healed = apply(&t, &chart, &[]);
    assert!(condition_of(&t.caught_up("web"), "Degraded").is_none());
    let version = |secret: &Value| secret["metadata"]["resourceVersion"].clone();
    assert_eq!(version(&t.get("Secret", "web").unwrap()), version(&healed));
    assert!(annotation(&healed, TRACKING_ID).is_some());

    // The chart has stopped rendering it, and the wait ends.
    wait_until(jiff::Timestamp::now().as_second().unsigned_abs() + 2);
    let detached = t.wait("Secret", "web", |secret| annotation(secret, TRACKING_ID).is_none());
    assert_eq!(annotation(&detached, "argocd.argoproj.io/sync-options"), Some("Prune=false,Delete=false"));

    // Tracking by label.
    let mut labelled = chart;
    labelled["metadata"] = json!({"name": "labelled", "labels": {INSTANCE: "shop", "team": "a"}});
    apply(&t, &labelled, &[]);
    t.source("labelled", ADOPT);
    t.ready("labelled");
    assert_eq!(t.get("Secret", "labelled").unwrap()["metadata"]["labels"], json!({"team": "a"}));
}

#[test]
fn a_policy_that_keeps_the_tracking_label_holds_up_neither_adoption_nor_new_data() {
    let t = Sandbox::new();
    let mut chart = rendered(json!({"admin": base64(OLD)}));
    chart["metadata"] = json!({"name": "web", "labels": {INSTANCE: "shop"}});
    apply(&t, &chart, &[]);
    t.apply(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE], resourceNames: [web]}]
  validations: [{expression: "has(object.metadata.labels) && 'app.kubernetes.io/instance' in object.metadata.labels"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
"#,
    );
    let await_removal_status = |status| {
        eventually("the policy", || {
            let path = format!("{}?dryRun=All", t.path("Secret", "web"));
            let reply = t.api.patch(&path, &json!({"metadata": {"labels": null}}));
            ensure(reply.status == status, format!("{reply:?}"))
        })
    };
    await_removal_status(422);

    t.source("web", ADOPT);
    t.ready("web");
    assert_eq!(t.complaint("web", &["Secret"])["type"], "Degraded");
    t.annotate("web", "rotate.admin", "1");
    let rotated = t.wait("Secret", "web", |secret| data_of(secret)["admin"] != OLD);
    assert_eq!(rotated["metadata"]["labels"][INSTANCE], "shop");

    t.patch("ValidatingAdmissionPolicyBinding", &t.ns, json!({"spec": {"validationActions": ["Audit"]}}));
    await_removal_status(200);
    t.annotate("web", "refresh", "1");
    t.wait("Secret", "web", |secret| secret["metadata"]["labels"][INSTANCE].is_null());
    t.wait("SecretSource", "web", |source| condition_of(source, "Degraded").is_none());
}

#[test]
fn no_replaced_value_stays_in_an_annotation_and_later_applies_neither_delete_keys_nor_bring_values_back() {
    let t = Sandbox::on(Cluster::policed()).with_controller(|launch| launch);
    let chart = rendered(json!({"admin": base64(OLD), "theirs": base64("stays")}));
    let holds_old_value = |secret: &Value| secret.to_string().contains(&base64(OLD));
    apply(&t, &chart, &[]);
    t.source("web", ADOPT);
    t.ready("web");
    assert!(annotation(&t.get("Secret", "web").unwrap(), LAST_APPLIED).is_some(), "nothing has been replaced yet");

    t.annotate("web", "rotate.admin", "1");
    let rotated = t.wait("Secret", "web", |secret| data_of(secret)["admin"] != OLD);
    assert!(!holds_old_value(&rotated), "{rotated}");

    // Even where the Pin does not help, a manifest without our key does not delete it.
    let mut unpinned = rendered(json!({"theirs": base64("stays")}));
    unpinned["metadata"]["annotations"]["secretsource.dev/pin"] = json!("disabled");
    for flags in [&[][..], &["--server-side"]] {
        assert_eq!(data_of(&apply(&t, &unpinned, flags)), data_of(&rotated), "{flags:?}");
    }
    t.patch("Secret", "web", json!({"metadata": {"annotations": {"secretsource.dev/pin": null}}}));

    // The Pin keeps the new value, and the controller removes the copy that the apply has brought.
    let synced = apply(&t, &chart, &[]);
    assert!(data_of(&synced) == data_of(&rotated) && holds_old_value(&synced));
    t.wait("Secret", "web", |secret| !holds_old_value(secret));
    assert!(condition_of(&t.caught_up("web"), "Degraded").is_none());
}

#[test]
fn what_an_earlier_release_left_on_an_adopted_secret_is_removed() {
    let t = Sandbox::new();
    t.put_secret("web", &[("admin", "rotated since")]);
    t.source("web", ADOPT);
    t.ready("web");
    let adopted = t.get("Secret", "web").unwrap();

    t.controller().kill();
    let manifest = rendered(json!({"admin": base64(OLD)})).to_string();
    let left =
        json!({TRACKING_ID: "shop:/Secret:a/web", LAST_APPLIED: manifest, "banzaicloud.com/last-applied": "UEsD"});
    t.patch("Secret", "web", json!({"metadata": {"annotations": left}}));
    t.controller().restart();
    let is_gone = |secret: &Value| left.as_object().unwrap().keys().all(|name| annotation(secret, name).is_none());
    assert_eq!(t.wait("Secret", "web", is_gone)["data"], adopted["data"]);
}

#[test]
fn adopting_over_another_value_names_the_key_and_another_controller_is_reported_until_it_lets_go() {
    let t = Sandbox::new();
    t.vault().put(&format!("{}/db", t.ns), json!({"user": "app", "password": "from-vault"}));
    t.put_secret("web", &[("user", "app"), ("password", "hunter2")]);
    let uid = t.get("ServiceAccount", "default").unwrap()["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": uid, "controller": true});
    t.patch("Secret", "web", json!({"metadata": {"ownerReferences": [owner]}}));

    t.source("web", "{adopt: Required, sources: {db: {vault: {path: secret/$NS/db}}}}");
    let event = t.event("web", "ValueReplaced");
    let message = event["message"].as_str().unwrap();
    assert!(event["type"] == "Warning" && message.contains("key password") && !message.contains("key user"), "{event}");
    assert!(!message.contains("hunter2") && t.secret("web")["password"] == "from-vault");
    assert_eq!(t.complaint("web", &["ServiceAccount default still owns it"])["reason"], "ForeignOwner");
    t.ready("web");

    t.patch("Secret", "web", json!({"metadata": {"ownerReferences": null}}));
    t.wait("SecretSource", "web", |source| condition_of(source, "Degraded").is_none());
    t.patch("Secret", "web", json!({"stringData": {"password": "tampered"}}));
    t.secret_where("web", |data| data["password"] == "from-vault");
    t.caught_up("web");
    assert_eq!(t.list("Event").iter().filter(|event| event["reason"] == "ValueReplaced").count(), 1);
    assert!(!t.exists("Secret", "web-secretsource-state"));
}

#[test]
fn without_a_state_a_replaced_secret_is_ours_for_as_long_as_the_status_says_so() {
    let t = Sandbox::new();
    t.put_secret("from", &[("key", "ours")]);
    t.put_secret("adopted", &[("key", "ours")]);
    let replace = |name: &str| {
        let metadata = json!({"name": name});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": "theirs"}});
        t.api.put(&t.path("Secret", name), &secret).ok();
    };
    for (name, adopt, policy) in [("web", "Never", None), ("adopted", "Required", Some("keep"))] {
        t.source(name, &format!("{{adopt: {adopt}, sources: {{from: {{secret: {{name: from}}}}}}}}"));
        t.ready(name);
        replace(name);
        let repaired = t.wait("Secret", name, |secret| data_of(secret)["key"] == "ours");
        assert_eq!(annotation(&repaired, "helm.sh/resource-policy"), policy);
    }

    t.controller().kill();
    replace("web");
    t.api.patch(&format!("{}/status", t.path("SecretSource", "web")), &json!({"status": null})).ok();
    t.controller().restart();
    t.complaint("web", &["belongs to somebody else", "adopt"]);
    assert_eq!(t.secret("web")["key"], "theirs");
}
