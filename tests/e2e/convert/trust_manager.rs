//! A Bundle, with a stand-in for trust-manager 0.24.

use std::thread;

use super::*;

/// The finalizer stretches the moment in which the Bundle is being deleted, so that the stand-in is sure to run in it.
const BUNDLE: &str = "
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: $NS, finalizers: [example.com/hold]}
spec:
  sources: [{configMap: {name: partner, key: root.pem}}, {inLine: $INLINE}]
  target: {configMap: {key: trust.pem}, namespaceSelector: {matchLabels: {estate: $NS}}}
";

fn bundle_path(home: &Sandbox) -> String {
    format!("/apis/trust.cert-manager.io/v1alpha1/bundles/{}", home.ns)
}

/// trust-manager writes its ConfigMaps, with an owner reference, whenever it can read all sources. It does not ask
/// whether the Bundle is being deleted.
fn reconcile(home: &Sandbox, tenant: &Sandbox) {
    let Ok(bundle) = home.api.get(&bundle_path(home)).result() else { return };
    let read = |source: &Value| match source["configMap"]["name"].as_str() {
        Some(name) => Some(home.get("ConfigMap", name).ok()?["data"][source["configMap"]["key"].as_str()?].clone()),
        None => Some(source["inLine"].clone()),
    };
    let texts: Option<Vec<_>> = bundle["spec"]["sources"].as_array().unwrap().iter().map(read).collect();
    let synced = json!({"type": "Synced", "status": if texts.is_some() { "True" } else { "False" }});
    home.api.patch(&bundle_path(home), &json!({"status": {"conditions": [synced]}})).ok();
    let Some(texts) = texts else { return };
    let roots: String = texts.iter().filter_map(Value::as_str).collect();
    let metadata = json!({
        "name": home.ns,
        "labels": {"trust.cert-manager.io/bundle": home.ns},
        "ownerReferences": [controller_reference(&bundle)],
    });
    let copy =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"trust.pem": roots.trim()}});
    stand_in::apply_as(tenant, "trust-manager", &tenant.path("ConfigMap", &home.ns), &copy);
}

fn trusts_only(copy: &Value, roots: &[&str]) -> bool {
    let held = copy["data"]["trust.pem"].as_str().unwrap_or_default();
    certificates(held).len() == roots.len() && roots.iter().all(|root| holds_root(held, root))
}

#[test]
fn the_config_maps_of_a_bundle_survive_it_and_follow_their_sources() {
    let home = namespace();
    let (tenant, sh) = (home.tenant(), shell(&home));
    let [partner, inline, next] = ["partner", "inline", "next"].map(|name| Authority::new(name).pair.cert);
    let set_partner = |root: &str| {
        let data = json!({"root.pem": root});
        home.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "partner"}, "data": data}))
            .ok()
    };
    set_partner(&partner);
    deploy(&home, &sh, &BUNDLE.replace("$INLINE", &json!(inline).to_string()));
    reconcile(&home, &tenant);
    let uid = tenant.get("ConfigMap", &home.ns).unwrap()["metadata"]["uid"].take();

    sh.run("kubectl get bundle/$NS configmap/partner -o yaml >input.yaml");
    for command in printed_commands(&sh) {
        thread::scope(|scope| {
            scope.spawn(|| sh.run(&command));
            if command.starts_with("kubectl delete") {
                tenant.wait("ConfigMap", &home.ns, |copy| copy["metadata"]["ownerReferences"].is_null());
                reconcile(&home, &tenant);
                home.api.patch(&bundle_path(&home), &json!({"metadata": {"finalizers": null}})).ok();
            }
        });
        reconcile(&home, &tenant);
    }
    let name = format!("{}-bundle", home.ns);
    home.wait(CLUSTER_SOURCE, &name, |source| source["status"]["namespaces"]["synced"] == 1);
    let copy = tenant.get("ConfigMap", &home.ns).unwrap();
    assert!(trusts_only(&copy, &[&partner, &inline]) && copy["metadata"]["ownerReferences"].is_null(), "{copy}");

    set_partner(&next);
    let copy = tenant.wait("ConfigMap", &home.ns, |copy| trusts_only(copy, &[&next, &inline]));
    assert_eq!(copy["metadata"]["uid"], uid);
}
