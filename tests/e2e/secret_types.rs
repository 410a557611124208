//! The type that a Secret gets when the spec names none.

use serde_json::json;

use crate::support::*;

#[test]
fn a_new_secret_gets_the_type_that_its_keys_imply_and_one_that_exists_keeps_its_own() {
    const DOCKER: &str = "kubernetes.io/dockerconfigjson";
    const BASIC_AUTH: &str = "kubernetes.io/basic-auth";
    let t = Sandbox::new();
    // The columns: the type and the data of the source, and the type of its copy.
    let cases = [
        (DOCKER, json!({".dockerconfigjson": r#"{"auths": {}}"#}), DOCKER),
        ("Opaque", json!({".dockerconfigjson": "{}", "note": "x"}), DOCKER),
        ("Opaque", json!({".dockerconfigjson": "no JSON"}), "Opaque"),
        ("Opaque", json!({".dockercfg": "{}"}), "kubernetes.io/dockercfg"),
        ("Opaque", json!({"ssh-privatekey": "x"}), "kubernetes.io/ssh-auth"),
        ("Opaque", json!({"ssh-privatekey": ""}), "Opaque"),
        (BASIC_AUTH, json!({"username": "u", "password": "p"}), BASIC_AUTH),
        ("Opaque", json!({"username": "u", "password": "p"}), "Opaque"),
        ("helm.sh/release.v1", json!({"release": "x"}), "Opaque"),
    ];
    for (row, (type_, data, expected)) in cases.into_iter().enumerate() {
        let (from, copy) = (format!("from{row}"), format!("copy{row}"));
        let metadata = json!({"name": from});
        t.try_apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": type_, "stringData": data}),
        )
        .ok();
        t.source(&copy, &format!("sources: {{from: {{secret: {{name: {from}}}}}}}"));
        assert_eq!(t.wait("Secret", &copy, |_| true)["type"], expected, "{data}");
    }

    // An Opaque copy, as an earlier release made it.
    t.source("web", "{sources: {from: {secret: {name: from0}}}, secrets: [{include: [from], type: Opaque}]}");
    t.ready("web");
    let before = t.get("Secret", "web").unwrap();
    t.edit("secrets: [{include: [from]}]");
    t.ready("web");
    assert_eq!(t.get("Secret", "web").unwrap(), before);
    t.delete("Secret", "web");
    t.wait("Secret", "web", |secret| secret["type"] == DOCKER);
}
