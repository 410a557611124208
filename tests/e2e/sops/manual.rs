//! The steps of `docs/guides/sops.md`.

use super::*;

fn recipe(comment: &str) -> String {
    documented("guides/sops.md", comment)
}

/// A shell in which the manual's commands have made the key and `secrets.yaml`.
fn prepared(t: &Sandbox) -> Shell {
    let sh = shell().at(t);
    sh.run("rm key.txt");
    sh.write("secrets.yaml", recipe("# secrets.yaml"));
    sh.run(&recipe("# Make a key").replace("-n shop", "-n $NS"));
    sh
}

#[test]
fn kustomize_carries_the_file_in_a_config_map_whose_name_has_a_suffix() {
    let t = Sandbox::new();
    let sh = prepared(&t);
    for file in ["kustomization.yaml", "references.yaml", "web.yaml"] {
        sh.write(file, recipe(&format!("# {file}")).replace("namespace: shop", &format!("namespace: {}", t.ns)));
    }
    let deploy = "kustomize build . | tee all.yaml | kubectl apply -f - && secretsource check all.yaml";
    sh.run(deploy);
    assert_eq!(json!(t.secret("web")), json!({"API_TOKEN": "t0ken", "DB_PASSWORD": "hunter2"}));

    sh.run(&format!(r#"sops set secrets.yaml '["db"]["password"]' '"changed"' && {deploy}"#));
    t.secret_where("web", |data| data["DB_PASSWORD"] == "changed");
    assert_eq!(t.list("ConfigMap").iter().filter(|map| map["data"]["secrets.yaml"].is_string()).count(), 2);
}

#[test]
fn helm_carries_the_file_with_no_plugin_and_no_key() {
    let t = Sandbox::new();
    let sh = prepared(&t);
    sh.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    sh.write("chart/templates/secrets.yaml", recipe("# templates/secrets.yaml"));
    sh.run("mv secrets.yaml chart/; rm key.txt");
    sh.run("helm template web chart | secretsource check - && helm install web chart");
    assert_eq!(t.secret("web")["DB_PASSWORD"], "hunter2");
}
