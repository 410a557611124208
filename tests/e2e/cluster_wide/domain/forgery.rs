//! Nothing that a tenant writes advances a rotation for others.

use super::{tenants::as_tenant, *};

const STATE: &str = "web-secretsource-state";

#[test]
fn a_vote_that_is_copied_or_left_from_an_earlier_step_does_not_count() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, "{settle: 0s, overlap: 1h}");
    let (honest, forger, slow) = (member(&home), member(&home), member(&home));
    let old = honest.secret(&home.ns);
    stop_serving(&home, &slow);
    home.annotate_cluster_source("rotate", "1");
    let earlier = has_voted(&forger)["status"]["votes"].take();

    // The second request replaces the staged root, which the forger does not get to see.
    stop_serving(&home, &forger);
    let honest_before = has_voted(&honest)["status"]["votes"].take();
    home.annotate_cluster_source("rotate", "2");
    let has_new_vote =
        |source: &Value| source["status"]["votes"].is_array() && source["status"]["votes"] != honest_before;
    let mut status = honest.wait("SecretSource", "web", has_new_vote)["status"].take();
    status["votes"] = json!([status["votes"][0], earlier[0]]);
    // The ClusterSecretSource repeats this reason, which shows that it has counted the forged votes.
    status["conditions"][0]["reason"] = json!("Forbidden");
    let (path, forged) = (forger.path("SecretSource", "web/status"), json!({"status": status}));
    assert_eq!(as_tenant(&forger).api.patch(&path, &forged).status, 403);
    forger.api.patch(&path, &forged).ok();

    slow.delete("SecretSource", "web");
    let named = format!("{}/web (Forbidden)", forger.ns);
    home.wait(CLUSTER_SOURCE, &home.ns, |source| {
        let waiting_for = source["status"]["rotations"][0]["waitingFor"].as_str().unwrap_or_default();
        source["status"]["phase"] == "Trusting" && waiting_for.contains(&named) && !waiting_for.contains(&slow.ns)
    });
    assert_eq!(Pair::of(&honest.secret(&home.ns)), Pair::of(&old));

    serve_again(&home, &forger);
    honest.secret_where(&home.ns, |data| !chains_to(&data["tls.crt"], &old["ca.crt"]));
}

#[test]
fn a_forged_state_or_mark_and_a_request_of_a_member_advance_nothing() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let (honest, admin) = (member(&home), member(&home));
    let (forger, old) = (as_tenant(&admin), honest.secret(&home.ns));
    freeze(&forger, "ConfigMap", &home.ns);
    home.annotate_cluster_source("rotate", "1");
    waits_for(&home, "Trusting", &forger.ns);
    has_voted(&honest);
    has_voted(&forger);

    // Its copy lacks the new root, and gets the mark of one that has it.
    let is_ahead = |copy: &Value| certificates(copy["data"]["ca.crt"].as_str().unwrap()).len() == 2;
    let marks = honest.wait("ConfigMap", &home.ns, is_ahead)["metadata"]["annotations"].take();
    let marks = marks.to_string().replace(&honest.ns, &forger.ns);
    forger.patch("ConfigMap", &home.ns, json!({"metadata": {"annotations": yaml(&marks)}}));

    // Its state says that the domain has switched and revoked, and it asks for a certificate from the new root.
    let mut state: Value = serde_json::from_str(&forger.secret(STATE)["state"]).unwrap();
    let roots = &mut state["authorities"]["company"];
    roots["active"] = roots["staged"].take();
    state["memberships"]["company"]["version"]["fence"] = json!(1_000_000);
    state["memberships"]["company"]["version"]["revocations"] = json!(7);
    state["revocations"] = json!(7);
    let before = forger.secret(&home.ns);
    forger.patch("Secret", STATE, json!({"stringData": {"state": state.to_string()}}));
    for request in ["rotate.tls", "rotate.company", "rotate", "revoke"] {
        forger.annotate("web", request, "1");
    }
    let reissued = forger.secret_where(&home.ns, |data| data["tls.crt"] != before["tls.crt"]);
    assert!(chains_to(&reissued["tls.crt"], &old["ca.crt"]));

    // A new generation, once it is reported on, shows that the ClusterSecretSource has seen all of that.
    edit_domain(&home, json!({"refreshInterval": "2h"}));
    waits_for(&home, "Trusting", &forger.ns);
    let unmoved = honest.secret(&home.ns);
    assert!(Pair::of(&unmoved) == Pair::of(&old) && holds_root(&unmoved["ca.crt"], &old["ca.crt"]));

    forger.delete("ConfigMap", &home.ns);
    let root = next_root(&home, &honest, &old["ca.crt"]);
    uses_only(&home, &forger, &root);
}
