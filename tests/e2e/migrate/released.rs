//! A Component that a release wrote still passes `check`, and a new run over it changes no live value.

use super::*;

/// Version 0.1.0 makes other sources of each of these than today's version does.
const TEMPLATE: &str = r#"
{{- $password := randAlphaNum 16 }}
{{- $ca := genCA "ca" 365 }}
{{- $cert := genSignedCert "app" nil (list "app.example.com" (printf "app.%s.svc" .Release.Namespace)) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData:
  password: {{ $password | quote }}
  url: postgres://app:{{ $password }}@db/app
  id: {{ uuidv4 | quote }}
  list: {{ list (randAlphaNum 10) (randAlphaNum 10) | join "," | quote }}
  fernet: {{ randAlphaNum 32 | b64enc | quote }}
  wrapped: {{ dict "key" (randAlphaNum 32 | b64enc) | toJson | quote }}
  user: postgres
  admin-password: postgres
  port: "5432"
---
apiVersion: v1
kind: Secret
metadata: {name: settings}
stringData: {app.yaml: "workers: 1", USE_TLS: "false", SEND_REPORTS: "false"}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
stringData: {ca.crt: {{ quote $ca.Cert }}, tls.crt: {{ quote $cert.Cert }}, tls.key: {{ quote $cert.Key }} }
"#;

#[test]
fn a_released_component_passes_check_and_a_new_run_changes_no_live_value() {
    for release in Version::releases() {
        let t = Sandbox::new();
        let sh = Shell::new().at(&t).with_vault(&t.vault()).set("RELEASED", release.binary.display());
        write_chart(&sh, TEMPLATE);
        let render = "helm template app ./app -n $NS";
        // Whether 0.1.0 understands every value depends on the draws.
        let first_run = format!("rm -rf out; $RELEASED migrate <({render}) <({render}) -n $NS --out out --push");
        eventually("a Component without problems", || ensure(sh.try_run(&first_run).code == 0, "it has one"));
        sh.run(&format!("{render} | secretsource check - --component out"));
        apply_sources(&t, &sh);
        let before = live_secrets(&t);
        assert_eq!(before.len(), 3);

        for flags in ["--push", "--existing"] {
            sh.run(&format!("secretsource migrate --chart ./app -n $NS --out out {flags}"));
            sh.run(&format!("{render} | secretsource check - --component out"));
            apply_sources(&t, &sh);
            assert_eq!(live_secrets(&t), before, "{} with {flags}", release.name);
        }
    }
}
