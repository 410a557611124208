//! The Pin: the API server keeps what a mark says is ours. Marks are written by hand here, so that no
//! repair can pass for the Pin's work; `resync` has it with a controller.

use serde_json::{Value, json};

use crate::support::*;

const MARK: &str = "mark.secretsource.dev/0123456789abcdef";

fn mark(t: &Sandbox, words: &str) -> String {
    format!("owner={}/web state=4f1c revision=10 {words}", t.ns)
}

/// Creates `stored` with this mark, replaces it by `sent`, and returns what the API server kept.
#[track_caller]
fn replace(t: &Sandbox, mark: &str, mut stored: Value, sent: &Value) -> Value {
    let (kind, name) = (stored["kind"].clone(), stored["metadata"]["name"].clone());
    let path = t.path(kind.as_str().unwrap(), name.as_str().unwrap());
    stored["metadata"]["annotations"][MARK] = json!(mark);
    t.try_apply(stored).ok();
    // The API server's own controllers write the status of a CRD and of an APIService.
    eventually("the replacement", || {
        let mut sent = sent.clone();
        sent["metadata"]["resourceVersion"] = t.api.get(&path).ok()["metadata"]["resourceVersion"].take();
        let reply = t.api.put(&format!("{path}?dryRun=All"), &sent);
        ensure(reply.status != 409, "a conflict").map(|()| reply.ok())
    })
}

fn secret(data: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": yaml(data)})
}

fn values(secret: &Value) -> Value {
    json!(data_of(secret))
}

#[test]
fn owned_keys_and_the_mark_are_kept_and_nothing_else() {
    let t = Sandbox::on(Cluster::policed());
    let mark = mark(&t, "keys=a,b,empty released=c");
    let mut stored = secret("{a: old, b: old, empty: '', c: old, theirs: old}");
    stored["metadata"]["annotations"] = json!({"theirs": "old", "helm.sh/resource-policy": "keep"});
    let kept = replace(&t, &mark, stored.clone(), &secret("{a: new, c: new, added: new}"));
    assert_eq!(values(&kept), yaml("{a: old, b: old, empty: '', c: new, added: new}"));
    assert_eq!(kept["metadata"]["annotations"], json!({MARK: mark}));
    assert_eq!(values(&replace(&t, &mark, stored, &secret("{}"))), yaml("{a: old, b: old, empty: ''}"));

    let map = |fields: &str| yaml(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, {fields}}}"));
    let kept = replace(&t, &mark, map("data: {a: old, theirs: old}"), &map("binaryData: {a: bmV3, other: bmV3}"));
    assert_eq!([&kept["data"], &kept["binaryData"]], [&json!({"a": "old"}), &json!({"other": "bmV3"})]);
}

#[test]
fn each_owner_of_a_shared_secret_keeps_its_keys_and_an_adopted_one_its_protection() {
    let t = Sandbox::on(Cluster::policed());
    let mut stored = secret("{a: old, b: old}");
    stored["metadata"]["annotations"] = json!({
        "mark.secretsource.dev/ffffffffffffffff": format!("keys=b owner={}/other", t.ns),
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
        "helm.toolkit.fluxcd.io/driftDetection": "disabled",
    });
    let kept = replace(&t, &mark(&t, "adopted=true keys=a"), stored, &secret("{a: new, b: new}"));
    assert_eq!(values(&kept), yaml("{a: old, b: old}"));
    assert_eq!(kept["metadata"]["annotations"], t.get("Secret", "s").unwrap()["metadata"]["annotations"]);
}

#[test]
fn a_restore_the_escape_a_release_a_copy_and_the_controller_pass_but_a_stale_mark_does_not() {
    let t = Sandbox::on(Cluster::policed());
    let owned = mark(&t, "keys=a");
    let cases = [
        (owned.clone(), json!({MARK: owned}), "old"),
        (owned.clone(), json!({MARK: owned.replace("revision=10", "revision=9")}), "old"),
        (owned.clone(), json!({MARK: owned.replace("revision=10", "revision=x")}), "old"),
        (owned.clone(), json!({MARK: "= garbled state=a state=b"}), "old"),
        (owned.clone(), json!({MARK: owned.replace("keys", "released")}), "old"),
        (owned.clone(), json!({MARK: owned.replace("revision=10", "revision=11")}), "new"),
        (owned.clone(), json!({MARK: owned.replace("state=4f1c", "state=77aa")}), "new"),
        (owned.clone(), json!({"secretsource.dev/pin": "disabled"}), "new"),
        (mark(&t, "released=a adopted=true"), json!({}), "new"),
        ("owner=elsewhere/web keys=a".into(), json!({}), "new"),
    ];
    for (stored_mark, annotations, expected) in cases {
        let mut sent = secret("{a: new}");
        sent["metadata"]["annotations"] = annotations.clone();
        let kept = replace(&t, &stored_mark, secret("{a: old}"), &sent);
        assert_eq!(data_of(&kept)["a"], expected, "{annotations} over {stored_mark}");
        let expected_mark = if expected == "old" { &json!(stored_mark) } else { &annotations[MARK] };
        assert_eq!(&kept["metadata"]["annotations"][MARK], expected_mark);
        t.delete("Secret", "s");
        assert!(!t.exists("Secret", "s"));
    }

    replace(&t, &owned, secret("{a: old}"), &secret("{}"));
    let controller = t.api.with_token(&t.cluster.token("secretsource", "secretsource"));
    let written = controller.patch(&t.path("Secret", "s"), &json!({"stringData": {"a": "new"}})).ok();
    assert_eq!(data_of(&written)["a"], "new");
}

#[test]
fn webhook_entries_keep_their_bundles_by_name_and_may_be_reordered_removed_or_moved_away() {
    let t = Sandbox::on(Cluster::policed());
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let configuration = |entries: &[(&str, &str, &str)]| {
            let entries = entries.iter().map(|(name, namespace, bundle)| {
                json!({"name": format!("{name}.a.b"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
                       "clientConfig": {"caBundle": base64(bundle), "service": {"namespace": namespace, "name": "s"}}})
            });
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": t.ns},
                   "webhooks": entries.collect::<Vec<_>>()})
        };
        let mark = mark(&t, "keys=blank.a.b,fresh.a.b,gone.a.b,moved.a.b");
        let stored = configuration(&["blank", "fresh", "gone", "moved", "theirs"].map(|name| (name, &*t.ns, name)));
        let sent = [
            ("theirs", &*t.ns, "new"),
            ("moved", "away", "new"),
            ("added", &*t.ns, "new"),
            ("fresh", &*t.ns, "new"),
            ("blank", &*t.ns, ""),
        ];
        let kept = replace(&t, &mark, stored.clone(), &configuration(&sent));
        let entries = kept["webhooks"].as_array().unwrap().iter();
        let bundles: Vec<_> = entries.map(|entry| bundle_text(&entry["clientConfig"]["caBundle"])).collect();
        assert_eq!(bundles, ["new", "new", "new", "fresh", "blank"]);

        let emptied = replace(&t, &mark, stored, &configuration(&[]));
        assert_eq!([&emptied["webhooks"], &emptied["metadata"]["annotations"][MARK]], [&json!(null), &json!(mark)]);
    }
}

#[test]
fn an_update_that_withdraws_consent_brings_its_own_bundle() {
    let t = Sandbox::on(Cluster::policed());
    let map = |bundle: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"ca.crt": bundle}});
    let configuration = |bundle: &str| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
               "metadata": {"name": t.ns},
               "webhooks": [{"name": "hook.a.b", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                             "clientConfig": {"caBundle": bundle, "service": {"namespace": t.ns, "name": "s"}}}]})
    };
    // The grant that is sent, and whether it covers the ConfigMap's key and the webhook.
    for (allow, key, webhook) in [
        (None, false, false),
        (Some("other/web, tenant/other"), false, false),
        (Some("tenant/web:other"), false, false),
        (Some("tenant/web"), false, true),
        (Some("other/x, tenant/*:ca.crt"), true, false),
        (Some("*/web:hook.a.b"), false, true),
        (Some("*/*:ca.crt,*/*"), true, true),
    ] {
        let [ours, theirs] = ["b3Vycw==", "dGhlaXJz"];
        for (mut stored, mut sent, part, pinned) in
            [(map(ours), map(theirs), "ca.crt", key), (configuration(ours), configuration(theirs), "hook.a.b", webhook)]
        {
            let pointer = bundle_pointer(stored["kind"].as_str().unwrap());
            stored["metadata"]["annotations"] = json!({"secretsource.dev/allow": format!("tenant/web:{part}")});
            sent["metadata"]["annotations"] = json!(allow.map(|allow| json!({"secretsource.dev/allow": allow})));
            let kept = replace(&t, &format!("owner=tenant/web keys={part}"), stored, &sent);
            assert_eq!(kept.pointer(pointer).unwrap(), if pinned { ours } else { theirs }, "{part} under {allow:?}");
        }
    }
}

#[test]
fn a_crd_and_an_api_service_keep_their_bundle_while_they_have_a_place_for_it() {
    let t = Sandbox::on(Cluster::policed());
    let pem = Authority::new("ours").pair.cert;
    let service = json!({"namespace": t.ns, "name": "s"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "pins.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Pin", "plural": "pins"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
            "conversion": {"strategy": "Webhook", "webhook": {
                "conversionReviewVersions": ["v1"], "clientConfig": {"service": service, "caBundle": base64(&pem)}}},
        },
    });
    let api_service = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.pin.example.com"},
        "spec": {"group": "pin.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
                 "service": service, "caBundle": base64(&pem)},
    });
    let mark = mark(&t, "keys=caBundle");
    for (stored, field, without_a_place) in
        [(crd, "conversion", json!({"strategy": "None"})), (api_service, "insecureSkipTLSVerify", json!(true))]
    {
        let pointer = bundle_pointer(stored["kind"].as_str().unwrap());
        let mut sent = stored.clone();
        sent.pointer_mut(pointer).unwrap().take();
        assert_eq!(replace(&t, &mark, stored.clone(), &sent).pointer(pointer).map(bundle_text), Some(pem.clone()));
        sent["spec"][field] = without_a_place;
        let kept = replace(&t, &mark, stored, &sent);
        assert_eq!((kept.pointer(pointer), &kept["metadata"]["annotations"][MARK]), (None, &json!(mark)));
    }
}

#[test]
fn a_release_for_one_namespace_pins_only_that_namespaces_marks() {
    let t = Sandbox::on(Cluster::shared());
    t.pin();
    let map = |value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": value, "b": value}});
    let mut stored = map("old");
    stored["metadata"]["annotations"] = json!({"mark.secretsource.dev/ffffffffffffffff": "owner=other/web keys=b"});
    assert_eq!(replace(&t, &mark(&t, "keys=a"), stored, &map("new"))["data"], json!({"a": "old", "b": "new"}));
}

#[test]
fn an_exempt_user_is_named_exactly_or_with_a_star() {
    let t = Sandbox::on(Cluster::shared());
    let account = |name| format!("system:serviceaccount:{}:{name}", t.ns);
    let exempt = ["exact", "backup-*", "o.her"].map(account);
    t.pin_with(&format!("pin: {{enabled: true, exemptUsers: {}}}", json!(exempt)));
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: everybody},
          roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: 'system:serviceaccounts:$NS'}]}",
    );
    let mut stored = secret("{a: old}");
    stored["metadata"]["annotations"][MARK] = json!(mark(&t, "keys=a"));
    t.try_apply(stored).ok();

    let path = format!("{}?dryRun=All", t.path("Secret", "s"));
    for (name, expected) in [("exact", "new"), ("backup-agent", "new"), ("exactly", "old"), ("other", "old")] {
        t.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}"));
        let user = t.api.with_token(&t.cluster.token(&t.ns, name));
        let kept = eventually(name, || user.patch(&path, &json!({"stringData": {"a": "new"}})).result());
        assert_eq!(values(&kept)["a"], expected, "{name}");
    }
}
