//! `migrate --sops` over a file that the real `sops` made.

use super::*;
use crate::sops::shell;

const MIGRATE: &str = "secretsource migrate --chart ./app -n $NS --out out --sops secrets.yaml";

const VALUES: &str = "
db: {user: postgres, password: 'canary/pä@1', port: 6432}
# Two values are equal by chance.
cache: {password: 'canary/pä@1'}
tokens:
  # A comment in a list is an item of its own to SOPS.
  - canary-token
encoded: Y2FuYXJ5LWVuY29kZWQ=
debug: false
";

const TEMPLATE: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: app}
data:
  encoded: {{ .Values.encoded }}
stringData:
  password: {{ required "a password is required" .Values.db.password | quote }}
  cache: {{ .Values.cache.password | quote }}
  port: {{ .Values.db.port | quote }}
  url: postgres://{{ .Values.db.user }}:{{ urlquery .Values.db.password }}@postgres/postgres
  token: {{ index .Values.tokens 0 | quote }}
  name: shop
  session: {{ randAlphaNum 20 | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {debug: {{ .Values.debug | quote }} }
"#;

fn prepare(t: &Sandbox, template: &str) -> Shell {
    let sh = shell().at(t);
    write_chart(&sh, template);
    sh.write("secrets.yaml", VALUES);
    sh.run("sops encrypt --age $RECIPIENT --in-place secrets.yaml");
    sh
}

#[test]
fn the_files_values_reach_the_secret_without_vault_and_follow_an_edit() {
    let t = Sandbox::new();
    let sh = prepare(&t, TEMPLATE);
    sh.run("cp secrets.yaml before.yaml; helm install app ./app -f <(sops decrypt secrets.yaml)");
    let before = t.secret("app");

    let printed = sh.run(&format!("{MIGRATE} --existing"));
    assert!(!printed.contains("canary") && !printed.contains("Vault"), "{printed}");
    sh.fails("cmp secrets.yaml before.yaml; grep -r canary out", 1, "");
    sh.run(&step(&printed, "kubectl create secret"));
    apply_sources(&t, &sh);
    sh.run(&step(&printed, "HELM_PLUGINS="));
    sh.run(&step(&printed, "helm template"));
    assert_eq!(t.secret("app"), before);
    assert_eq!(t.get("ConfigMap", "app").unwrap()["data"]["debug"], "false");

    sh.run(r#"sops set secrets.yaml '["db"]["password"]' '"new&1"'"#);
    sh.fails(&step(&printed, "helm template"), 1, "holds a copy of ../secrets.yaml, which has changed");
    sh.run(MIGRATE);
    apply_sources(&t, &sh);
    let mut expected = before;
    expected.insert("password".into(), "new&1".into());
    expected.insert("url".into(), "postgres://postgres:new%261@postgres/postgres".into());
    assert_eq!(t.secret("app"), expected);
}

#[test]
fn a_use_of_a_value_that_no_template_repeats_is_a_problem() {
    let t = Sandbox::on(Cluster::shared());
    let template = r#"
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData:
  salted: {{ print "salt" .Values.db.password | sha256sum | quote }}
  length: {{ len .Values.db.user | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  user: {{ .Values.db.user }}
  default: {{ eq .Values.db.user "postgres" | quote }}
"#;
    let printed = prepare(&t, template).fails(MIGRATE, 1, "nothing was written");
    for expected in [
        "stringData.salted: is made from a value of the SOPS file",
        "stringData.length: is made from the SOPS file",
        "data.user: holds the value at /db/user of the SOPS file",
        "data.default: depends on a value of the SOPS file",
    ] {
        assert!(printed.contains(expected), "{expected}\n{printed}");
    }
}
