//! What goes wrong in one namespace harms no other.

use aws_lc_rs::digest::{SHA256, digest};

use super::*;

/// Uses up a quota of Secrets. No controller manager counts them here, so this also writes the quota's status.
fn use_up_quota(tenant: &Sandbox) {
    tenant.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {secrets: '0'}}}");
    let status = json!({"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}});
    tenant.api.patch(&format!("{}/status", quota_path(tenant)), &status).ok();
    eventually("the quota to apply", || {
        let reply = try_creating_secret(tenant).result();
        ensure(reply.as_ref().is_err_and(|error| error.contains("exceeded quota")), format_args!("{reply:?}"))
    });
}

fn quota_path(tenant: &Sandbox) -> String {
    format!("/api/v1/namespaces/{}/resourcequotas/none", tenant.ns)
}

#[track_caller]
fn counts(home: &Sandbox, expected: [u64; 3]) -> Value {
    home.wait(CLUSTER_SOURCE, &home.ns, |source| {
        ["selected", "synced", "failed"].map(|count| source["status"]["namespaces"][count].as_u64())
            == expected.map(Some)
    })
}

#[test]
fn a_quota_a_policy_a_strangers_secret_and_a_terminating_namespace_harm_only_themselves() {
    let home = Sandbox::cluster_wide();
    let [well, full, denying, taken, ending] = [(); 5].map(|()| home.tenant());
    use_up_quota(&full);
    deny(&denying, "CREATE");
    taken.put_secret("shared", &[("pw", "theirs")]);
    let theirs = taken.get("Secret", "shared").unwrap();
    home.cluster_source(&format!("{SPEC}\nrotation: {{settle: 0s, overlap: 0s}}"));

    let source = counts(&home, [5, 2, 3]);
    assert!(condition_of(&source, "Ready").is_some() && condition_of(&source, "Stalled").is_none());
    assert_eq!(condition_of(&source, "Degraded").unwrap()["reason"], "CopyFailed");
    let failures = source["status"]["namespaces"]["failures"].as_array().unwrap();
    for (tenant, words) in [(&full, "ResourceQuota"), (&denying, "admission policy"), (&taken, "somebody else")] {
        let failure = failures.iter().find(|failure| failure["namespace"] == tenant.ns).unwrap();
        assert!(failure["message"].as_str().unwrap().contains(words), "{failure}");
        assert_eq!(tenant.bundle("ConfigMap", "trust"), well.bundle("ConfigMap", "trust"));
    }

    // A finalizer keeps the namespace, and its copy, whether or not a controller manager runs.
    let held = ending.patch("ConfigMap", "trust", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    ending.delete("Namespace", &ending.ns);
    counts(&home, [4, 1, 3]);
    let old = well.secret("shared");
    home.annotate_cluster_source("rotate.pw", "1");
    home.annotate_cluster_source("rotate", "1");
    home.cluster_rotated("1");
    let new = well.secret_where("shared", |data| *data != old);
    let left_alone = ending.get("ConfigMap", "trust").unwrap();
    assert_eq!((&left_alone["data"], mark_of(&left_alone)), (&held["data"], mark_of(&held)));
    assert_eq!(taken.get("Secret", "shared").unwrap(), theirs);

    let crowd = [(); 9].map(|()| home.neighbour());
    for tenant in &crowd {
        tenant.put_secret("shared", &[]);
        home.select(tenant);
    }
    assert_eq!(counts(&home, [13, 1, 12])["status"]["namespaces"]["failures"].as_array().unwrap().len(), 10);

    for tenant in &crowd {
        home.deselect(tenant);
    }
    full.api.delete(&quota_path(&full)).ok();
    denying.delete("ValidatingAdmissionPolicyBinding", &denying.ns);
    taken.delete("Secret", "shared");
    for tenant in [&full, &denying] {
        eventually("the obstacle to go", || try_creating_secret(tenant).result());
    }
    // An edit spares the test the pause before the next attempt.
    edit(&home, "refreshInterval: 1h");
    assert!(condition_of(&counts(&home, [4, 4, 0]), "Degraded").is_none());
    for tenant in [&full, &denying, &taken] {
        assert_eq!(tenant.secret("shared"), new);
    }
}

#[test]
fn the_marks_that_a_tenant_writes_change_nothing_elsewhere() {
    let home = Sandbox::cluster_wide();
    let [tenant, neighbour] = [home.tenant(), home.tenant()];
    home.cluster_source(&format!("{SPEC}\ndeletionPolicy: Delete"));
    home.cluster_synced(2);
    let (published, state) = (copies_in(&neighbour), home.get("Secret", &state_name(&home)).unwrap());

    // Its own copies, with other values that claim to come from a newer state.
    for ((kind, name), copy) in COPIES.into_iter().zip(copies_in(&tenant)) {
        let (key, _) = mark_of(&copy).unwrap();
        let entry = copy["data"].as_object().unwrap().keys().next().unwrap();
        let mark = format!("owner={}/{} as=copy state=newer revision=999 keys={entry} whole=true", tenant.ns, home.ns);
        tenant.patch(kind, name, json!({"metadata": {"annotations": {key: mark}}, "data": {entry: base64("other")}}));
        tenant.wait(kind, name, |repaired| repaired["data"] == copy["data"]);
    }

    // Its neighbour's copy, as a backup tool brings it here.
    let metadata = json!({"name": "restored", "annotations": published[1]["metadata"]["annotations"]});
    let path = format!("{}?fieldManager=secretsource", tenant.path("ConfigMap", ""));
    let restored = tenant.api.post(&path, &json!({"metadata": metadata, "data": published[1]["data"]})).ok();

    // A mark that says that the home is here.
    let id = digest(&SHA256, format!("{}/{} home", tenant.ns, home.ns).as_bytes());
    let id: String = id.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let mark = format!("owner={}/{} as=home state=newer revision=999 keys=pw", tenant.ns, home.ns);
    let metadata = json!({"name": "false-home", "annotations": {format!("mark.secretsource.dev/{id}"): mark}});
    tenant.try_apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})).ok();
    tenant.wait("Secret", "false-home", |secret| !is_owned(secret));
    have_repaired(&home.controller(), &tenant);

    assert!(has_metrics(&home.controller(), &home));
    assert_eq!(copies_in(&neighbour), published);
    assert_eq!(home.get("Secret", &state_name(&home)).unwrap(), state);
    home.deselect(&neighbour);
    wait_until_gone(&neighbour, &COPIES);
    assert!(condition_of(&home.cluster_synced(1), "Degraded").is_none());
    assert_eq!(tenant.get("ConfigMap", "restored").unwrap(), restored);
}

#[test]
fn a_home_that_does_not_exist_is_reported_and_waited_for() {
    let t = Sandbox::cluster_wide();
    let tenant = t.neighbour();
    let mut spec = yaml(SPEC);
    spec["home"] = json!(format!("{}-home", t.ns));
    spec["namespaces"] = json!({"names": [format!("{}*", tenant.ns)]});
    let metadata = json!({"name": t.ns});
    t.try_apply(
        json!({"apiVersion": "secretsource.dev/v1", "kind": CLUSTER_SOURCE, "metadata": metadata, "spec": spec}),
    )
    .ok();
    t.wait(CLUSTER_SOURCE, &t.ns, |source| source["status"]["conditions"][0]["reason"] == "HomeMissing");
    t.cluster.create_namespace(spec["home"].as_str().unwrap());
    t.cluster_synced(1);
    assert!(copies_in(&tenant).iter().all(is_owned));
}

#[test]
fn a_loop_through_a_copy_is_stopped() {
    let home = Sandbox::cluster_wide();
    home.select(&home);
    let echo = |input: &str, output: &str| {
        let data = "{text: {template: \"{{ other.text }}x\"}}";
        format!("sources: {{other: {{secret: {{name: {input}}}}}}}\nsecrets: [{{name: {output}, data: {data}}}]")
    };
    home.source("back", "{sources: {pw: {password: {}}}, secrets: [{data: {text: {value: start}}}]}");
    home.cluster_source(&echo("back", "shared"));
    home.secret("shared");
    home.source("back", &echo("shared", "back"));
    home.complaint("back", &["feeds back into its own sources", &format!("ClusterSecretSource {}", home.ns)]);
}
