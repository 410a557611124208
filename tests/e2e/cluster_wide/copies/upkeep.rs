//! Making copies, keeping them as they should be, and what that costs.

use super::*;

#[test]
fn copies_reach_every_matching_namespace_follow_a_change_and_are_repaired() {
    let home = Sandbox::cluster_wide();
    let (first, outsider) = (home.tenant(), home.neighbour());
    home.cluster_source(&SPEC.replace("[pw]", "[pw], data: {hash: {template: '{{ pw.value | bcrypt }}'}}"));
    home.cluster_synced(1);
    let (old, root) = (first.secret("shared"), first.bundle("ConfigMap", "trust"));
    let state = home.get("Secret", &state_name(&home)).unwrap();

    let labels = json!({"estate": home.ns});
    let name = format!("{}-later", home.ns);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
    home.api.post(&path_of("Namespace", "", ""), &namespace).ok();
    let later = Sandbox::named(home.cluster.clone(), &name);
    home.cluster_synced(2);
    for unselected in [&home, &outsider] {
        assert!(COPIES.iter().all(|(kind, name)| !unselected.exists(kind, name)));
    }
    home.select(&outsider);
    let status = home.cluster_synced(3)["status"].take();
    assert_eq!(status["namespaces"]["selected"], 3);
    for tenant in [&later, &outsider] {
        assert_eq!((&tenant.secret("shared"), &tenant.bundle("ConfigMap", "trust")), (&old, &root));
    }
    assert_eq!(home.get("Secret", &state_name(&home)).unwrap(), state, "the state knows no namespace");

    home.annotate_cluster_source("rotate.pw", "1");
    let new = first.secret_where("shared", |data| *data != old);
    assert!(new["pw"] != old["pw"] && bcrypt::verify(&new["pw"], &new["hash"]).unwrap());
    for tenant in [&later, &outsider] {
        tenant.secret_where("shared", |data| *data == new);
    }

    for (kind, name) in COPIES {
        let wanted = first.get(kind, name).unwrap()["data"].take();
        let repaired = || first.wait(kind, name, |copy| copy["data"] == wanted && is_owned(copy));
        let key = wanted.as_object().unwrap().keys().next().unwrap();
        let other = json!({"metadata": {"name": name}, "data": {key: base64("other")}});
        first.delete(kind, name);
        repaired();
        first.patch(kind, name, other.clone());
        repaired();
        first.api.put(&first.path(kind, name), &other).ok();
        repaired();
    }
}

#[test]
fn work_for_one_namespace_touches_no_other_and_neither_a_restart_nor_a_move_to_another_shard_writes() {
    let home = Sandbox::on(Cluster::shared());
    let [a, b] = [home.tenant(), home.tenant()];
    let shard = |selector: &str| launch(&home).flag(&format!("--selector=sandbox={},{selector}", home.ns)).start();
    let first = shard("shard!=green");
    home.cluster_source(&format!("{SPEC}\ndeletionPolicy: Delete"));
    home.cluster_synced(2);
    let published = copies_in(&b);
    drop(first);

    // The cluster is shared, so a controller also tidies up after other tests.
    let ours = |requests: Vec<Request>| -> Vec<Request> {
        let is_ours =
            |request: &Request| request.name == home.ns || [&home.ns, &a.ns, &b.ns].contains(&&request.namespace);
        requests.into_iter().filter(is_ours).collect()
    };
    let requests_in = |controller: &Controller, tenant: &Sandbox| {
        controller.requests().iter().filter(|request| request.namespace == tenant.ns).count()
    };
    let takes_over_without_a_write = |controller: &Controller| {
        eventually("a look at each copy", || {
            ensure([&a, &b].iter().all(|tenant| requests_in(controller, tenant) >= COPIES.len()), "too few")
        });
        have_repaired(controller, &a);
        let writes = ours(controller.writes());
        assert!(writes.len() == 1 && writes[0].namespace == a.ns, "{writes:?}");
    };
    let (blue, green) = (shard("shard!=green"), shard("shard=green"));
    takes_over_without_a_write(&blue);

    let before = requests_in(&blue, &b);
    let passing = home.tenant();
    home.cluster_synced(3);
    home.deselect(&passing);
    wait_until_gone(&passing, &COPIES);
    home.cluster_synced(2);
    have_repaired(&blue, &a);
    assert_eq!(requests_in(&blue, &b), before);
    for write in ours(blue.writes()) {
        assert!(write.namespace == a.ns || write.resource == "clustersecretsources/status", "{write:?}");
    }

    let written = ours(blue.writes());
    home.patch(CLUSTER_SOURCE, &home.ns, json!({"metadata": {"labels": {"shard": "green"}}}));
    eventually("blue to let go", || ensure(!has_metrics(&blue, &home), "it still serves it"));
    takes_over_without_a_write(&green);
    assert_eq!(ours(blue.writes()), written);
    assert_eq!(copies_in(&b), published);
}

#[test]
fn the_pin_keeps_a_copy_until_its_namespace_stops_matching() {
    let home = Sandbox::on(Cluster::policed());
    let (_controller, tenant) = (launch(&home).start(), home.tenant());
    home.cluster_source(SPEC);
    home.cluster_synced(1);
    // No repair can pass for the Pin's work in a dry run.
    let emptied = |kind: &str, name: &str| {
        let path = format!("{}?dryRun=All", tenant.path(kind, name));
        tenant.api.put(&path, &json!({"metadata": {"name": name}})).ok()
    };
    for (kind, name) in COPIES {
        let (copy, kept) = (tenant.get(kind, name).unwrap(), emptied(kind, name));
        assert_eq!((&kept["data"], mark_of(&kept)), (&copy["data"], mark_of(&copy)));
    }
    home.deselect(&tenant);
    for (kind, name) in COPIES {
        tenant.wait(kind, name, |copy| !is_owned(copy));
        assert_eq!(emptied(kind, name)["data"], Value::Null);
    }
}

#[test]
fn a_changed_copy_restarts_the_workload_of_each_namespace_once_and_a_lost_state_restarts_none() {
    let home = Sandbox::cluster_wide();
    let [a, b, idle] = [home.tenant(), home.tenant(), home.tenant()];
    for tenant in [&a, &b] {
        tenant.apply(
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, template: {
              metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: shared}}]}]}}}}",
        );
    }
    let assert_rollouts = |count: u64| {
        for tenant in [&a, &b] {
            assert_eq!(tenant.get("Deployment", "app").unwrap()["metadata"]["generation"], count + 1);
        }
    };
    let publish = |value: &str| {
        home.cluster_source(&format!(
            "
sources: {{given: {{secret: {{name: given}}}}}}
secrets: [{{name: shared, include: [given], data: {{v: {{value: {value}}}}}}}]
restart: [{{kind: Deployment, name: app}}]"
        ));
        home.cluster_synced(3);
        assert_eq!(idle.secret("shared")["v"], value);
    };
    home.put_secret("given", &[("token", "x")]);
    publish("one");
    have_repaired(&home.controller(), &a);
    assert_rollouts(0);
    publish("two");
    assert_rollouts(1);

    home.controller().kill();
    home.delete("Secret", &state_name(&home));
    edit(&home, "refreshInterval: 1h");
    home.controller().restart();
    home.cluster_synced(3);
    assert_rollouts(1);
    publish("one");
    assert_rollouts(2);
}
