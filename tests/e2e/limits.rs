//! No fight and no loop floods the API server.

use serde_json::{Value, json};

use crate::support::*;

fn writes_of(t: &Sandbox, resource: &str, namespace: &str) -> usize {
    t.controller().writes().iter().filter(|write| write.resource == resource && write.namespace == namespace).count()
}

#[test]
fn secretsources_that_feed_each_other_are_stopped_until_the_loop_is_broken() {
    let t = Sandbox::new();
    let echo = |other: &str| {
        let data = "{text: {template: \"{{ other.text | default('') }}x\"}}";
        format!("{{sources: {{other: {{secret: {{name: {other}}}}}}}, secrets: [{{data: {data}}}]}}")
    };
    t.source("a", "{sources: {pw: {password: {}}}, secrets: [{data: {text: {value: start}}}]}");
    t.source("b", &echo("a"));
    t.ready("b");
    t.source("a", &echo("b"));

    let stopped = eventually("the loop to be stopped", || {
        let is_stopped = |source: &&Value| condition_of(source, "Stalled").is_some_and(|c| c["reason"] == "Loop");
        t.list("SecretSource").iter().find(is_stopped).cloned().ok_or("neither is stalled".into())
    });
    let (stopped, message) =
        (stopped["metadata"]["name"].as_str().unwrap(), &condition_of(&stopped, "Stalled").unwrap()["message"]);
    let other = if stopped == "a" { "b" } else { "a" };
    assert!(message.to_string().contains(&format!("SecretSource {}/{other}", t.ns)), "{message}");
    let text = t.secret(stopped)["text"].clone();
    t.caught_up(other);
    assert_eq!(t.secret(stopped)["text"], text);
    assert!(text.len() < 200, "it went round {} times", text.len());

    t.source(other, "{sources: {pw: {password: {}}}, secrets: [{data: {text: {value: end}}}]}");
    t.secret_where(stopped, |data| data["text"] == "endx");
    t.wait("SecretSource", stopped, |source| condition_of(source, "Stalled").is_none());
}

#[test]
fn a_secret_may_follow_another_that_keeps_changing() {
    let t = Sandbox::new();
    t.put_secret("input", &[("text", "start")]);
    // Writing to the same Secret makes no loop.
    t.put_secret("shared", &[("theirs", "kept")]);
    t.source("other", "{sources: {pw: {password: {}}}, secrets: [{name: shared, merge: true, include: [pw]}]}");
    t.source(
        "follower",
        "{sources: {in: {secret: {name: input}}}, secrets: [{name: shared, merge: true, include: [in]}]}",
    );
    for text in (0..15).map(|i| i.to_string()) {
        t.put_secret("input", &[("text", &text)]);
        t.secret_where("shared", |data| data.get("text") == Some(&text));
    }
    assert_eq!(condition_of(&t.caught_up("follower"), "Degraded"), None);
}

#[test]
fn a_replicators_copy_of_our_configmap_is_left_alone_also_after_a_deletion() {
    let t = Sandbox::cluster_wide();
    let elsewhere = t.neighbour();
    t.source("web", "{sources: {tls: {certificate: {services: [web]}}}, caBundles: [{kind: ConfigMap, name: trust}]}");
    let original = t.trusts("ConfigMap", "trust", &t.secret("web")["ca.crt"]);
    let metadata = json!({"name": "trust", "annotations": original["metadata"]["annotations"]});
    let copy = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": original["data"]});
    let copy = elsewhere.try_apply(copy).ok();

    // The controller repairs this only after its watch of ConfigMaps has brought the copy.
    t.patch("ConfigMap", "trust", json!({"data": {"ca.crt": "wiped"}}));
    t.wait("ConfigMap", "trust", |map| map["data"] == original["data"]);
    t.caught_up("web");
    t.delete("SecretSource", "web");
    t.wait("ConfigMap", "trust", |map| map["metadata"]["annotations"].to_string().contains("released="));
    assert_eq!(elsewhere.get("ConfigMap", "trust").unwrap(), copy);
    assert_eq!(writes_of(&t, "configmaps", &elsewhere.ns), 0);
}

#[test]
fn a_policy_that_strips_owner_references_is_reported_and_holds_nothing_up() {
    let t = Sandbox::new();
    t.apply(
        r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: $NS}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}]
  matchConditions: [{name: owned, expression: has(object.metadata.ownerReferences)}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/metadata/ownerReferences'}]"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS}
"#,
    );
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "any", "uid": "any"}]);
    let owned = json!({"metadata": {"name": "trial", "ownerReferences": owners}});
    eventually("the policy", || {
        let stored = t.api.post(&format!("{}?dryRun=All", t.path("Secret", "")), &owned).result()?;
        ensure(stored["metadata"]["ownerReferences"].is_null(), stored)
    });

    let spec = "{deletionPolicy: Delete, sources: {tls: {certificate: {services: [web]}}}, rotation: {settle: 0s, overlap: 0s}}";
    t.source("web", spec);
    let complaint = t.complaint("web", &["Secret", "removes its owner reference"]);
    assert_eq!((&complaint["type"], &complaint["reason"]), (&json!("Degraded"), &json!("WriteUndone")));
    let first = t.secret("web");
    t.annotate("web", "rotate", "1");
    t.rotated("web", "1");
    assert_ne!(t.secret("web")["ca.crt"], first["ca.crt"]);
    let writes = writes_of(&t, "secrets", &t.ns);
    assert!(writes < 60, "{writes} writes");

    t.delete("MutatingAdmissionPolicyBinding", &t.ns);
    t.wait("Secret", "web", |secret| secret["metadata"]["ownerReferences"][0]["name"] == "web");
}
