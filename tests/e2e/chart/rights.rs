//! Who may do what under the chart's roles and its lists of names.

use serde_json::json;

use crate::support::*;

#[test]
fn the_roles_grant_no_unlisted_token_and_when_scoped_no_other_namespace() {
    let t = Sandbox::on(Cluster::shared());
    let may = |user: &str, request: &str| {
        let [verb, resource, namespace, name] = request.split(' ').collect::<Vec<_>>()[..] else { panic!("{request}") };
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"spec": {"user": user, "resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace.replace("$NS", &t.ns), "name": name}}});
        t.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).ok()["status"]["allowed"] == true
    };
    let ns = &t.ns;
    let values = format!(
        "{{watchNamespace: {ns}, fullnameOverride: {ns}, rbac: {{tokenServiceAccounts: [], clusterTargets: false, deleteSecrets: false, aggregate: false}}}}"
    );
    for object in render_chart(&values).into_iter().filter(|object| object["kind"].as_str().unwrap().contains("Role")) {
        t.try_apply(object).ok();
    }
    let [wide, scoped] = ["secretsource", ns].map(|name| format!("system:serviceaccount:secretsource:{name}"));
    for (request, by_default, when_scoped) in [
        ("get secrets $NS s", true, true),
        ("list vaultconnections.secretsource.dev  ", true, true),
        ("update leases.coordination.k8s.io secretsource secretsource", true, false),
        ("update leases.coordination.k8s.io secretsource other", false, false),
        ("get secrets kube-system s", true, false),
        ("patch apiservices.apiregistration.k8s.io  a", true, false),
        ("create serviceaccounts/token $NS default", true, false),
        ("create serviceaccounts/token $NS other", false, false),
        ("delete secrets $NS s", true, false),
        ("deletecollection secrets $NS ", false, false),
        ("delete configmaps $NS c", true, false),
        ("deletecollection configmaps $NS ", false, false),
        ("watch namespaces  ", true, false),
        ("patch namespaces  n", false, false),
        ("watch clustersecretsources.secretsource.dev  ", true, false),
        ("patch clustersecretsources.secretsource.dev/status  c", true, false),
        ("patch clustersecretsources.secretsource.dev  c", false, false),
        ("patch vaultconnections.secretsource.dev  default", false, false),
        ("patch secretsources.secretsource.dev $NS s", false, false),
        ("update leases.coordination.k8s.io kube-system l", false, false),
    ] {
        eventually(request, || {
            let seen = (may(&wide, request), may(&scoped, request));
            ensure(seen == (by_default, when_scoped), format!("{seen:?}"))
        });
    }

    t.cluster.controller_manager();
    for role in ["view", "edit"] {
        t.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: {role}}},
              roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{kind: User, name: {role}}}]}}"
        ));
        eventually(role, || ensure(may(role, "get secretsources.secretsource.dev $NS s"), "not aggregated"));
    }
    eventually("edit", || ensure(may("edit", "create secretsources.secretsource.dev $NS s"), "not aggregated"));
    assert!(!may("view", "create secretsources.secretsource.dev $NS s"));
    assert!(!may("edit", "patch secretsources.secretsource.dev/status $NS s"));
    // A review that names the namespace asks what the role holds, which a ClusterRoleBinding would grant.
    for verb in ["create", "update", "patch", "delete"] {
        assert!(!may("edit", &format!("{verb} clustersecretsources.secretsource.dev $NS c")));
    }
}

#[test]
fn only_a_release_for_all_namespaces_may_delete_config_maps_and_one_value_takes_all_deleting_away() {
    for (values, expected) in [
        ("{}", json!([["configmaps"], ["secrets"]])),
        ("watchNamespace: apps", json!([["secrets"]])),
        ("rbac: {deleteSecrets: false}", json!([])),
    ] {
        let objects = render_chart(values);
        let roles = objects.iter().filter(|object| object["metadata"]["name"] == "secretsource");
        let rules = roles.filter_map(|role| role["rules"].as_array()).flatten();
        let deleting = rules.filter(|rule| rule["verbs"].as_array().unwrap().contains(&json!("delete")));
        assert_eq!(json!(deleting.map(|rule| &rule["resources"]).collect::<Vec<_>>()), expected, "{values}");
    }
}

#[test]
fn deletion_policy_delete_adopts_a_secret_where_only_a_deleter_may_set_its_owner() {
    let t = Sandbox::new();
    t.put_secret("web", &[("admin", "chosen")]);
    t.source("web", "{adopt: Required, deletionPolicy: Delete, sources: {admin: {password: {}}}}");
    let uid = t.ready("web")["metadata"]["uid"].take();
    let secret = t.get("Secret", "web").unwrap();
    assert_eq!(secret["metadata"]["ownerReferences"][0]["uid"], uid);
    assert_eq!(data_of(&secret)["admin"], "chosen");

    // That proves something only while the test cluster has the admission plugin on.
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: patcher},
          rules: [{apiGroups: [''], resources: [secrets], verbs: [patch]}]}
---
         {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: patcher},
          roleRef: {kind: Role, name: patcher}, subjects: [{kind: ServiceAccount, name: default}]}",
    );
    let patcher = t.api.with_token(&t.cluster.token(&t.ns, "default"));
    eventually("the plugin to refuse", || {
        let reply = patcher.patch(&t.path("Secret", "web"), &json!({"metadata": {"ownerReferences": null}}));
        let refusal = reply.result().expect_err("the plugin is off");
        ensure(refusal.contains("cannot set an ownerRef on a resource you can't delete"), refusal)
    });
}

#[test]
fn a_denied_login_names_the_value_in_which_a_star_lets_every_service_account_log_in() {
    let t = Sandbox::new();
    t.vault().put(&format!("{}/db", t.ns), json!({"user": "app"}));
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}");
    t.source("db", "{vaultAuth: {serviceAccount: reader}, sources: {db: {vault: {path: secret/$NS/db}}}}");
    t.complaint("db", &["reader", "rbac.tokenServiceAccounts"]);

    let scope = format!("watchNamespace: {0}\nfullnameOverride: {0}\nserviceAccount: {{name: secretsource}}", t.ns);
    for object in render_chart(&format!("{scope}\nrbac: {{tokenServiceAccounts: ['*']}}")) {
        if object["metadata"]["namespace"] == t.ns {
            t.try_apply(object).ok();
        }
    }
    assert_eq!(t.secret("db")["user"], "app");
}
