//! `migrate` and `check --component` over large renders. Their time must grow as the render does.

use std::time::Instant;

use crate::{Size, support::*, verdict};

const TEMPLATE: &str = r#"
{{- range $i := until (int .Values.count) }}
{{- $password := randAlphaNum 16 }}
{{- $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}
{{- $cert := genSignedCertWithKey "web" nil (list (print "web" $i)) 365 $ca (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata: {name: s{{ $i }}}
stringData:
  password: {{ quote $password }}
  url: postgres://app:{{ $password }}@db{{ $i }}/app
  api-key: fixed-key-{{ $i }}
  user: postgres
  ca.crt: {{ quote $ca.Cert }}
  tls.crt: {{ quote $cert.Cert }}
  tls.key: {{ quote $cert.Key }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: d{{ $i }}}
spec:
  template:
    metadata: {annotations: {checksum/secret: {{ sha256sum $password | quote }} }}
    spec:
      containers: [{name: c, env: [{name: API_KEY, value: fixed-key-{{ $i }}}], envFrom: [{secretRef: {name: s{{ $i }}}}]}]
{{- end }}
"#;

/// A later run also reads the Component of the first.
const COMMANDS: [(&str, &str); 3] = [
    ("a first run", "secretsource migrate 1.yaml 2.yaml -n apps --out out"),
    ("a later run", "secretsource migrate 2.yaml 1.yaml -n apps --out out"),
    ("check --component", "secretsource check 1.yaml --component out"),
];

pub fn run(size: Size) {
    let count = size.pick(30, 3000);
    let [small, large] = [count / 10, count].map(seconds_for);
    for (index, (name, _)) in COMMANDS.iter().enumerate() {
        println!("       {name} over {count} Secrets with Deployments: {:.2} s", large[index]);
        verdict(&format!("{name}, against a tenth of them"), large[index] / small[index], 13.0, "x");
    }
}

fn seconds_for(count: usize) -> [f64; COMMANDS.len()] {
    let sh = Shell::new();
    sh.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    sh.write("app/templates/all.yaml", TEMPLATE);
    sh.run(&format!("for i in 1 2; do helm template app --set count={count} >$i.yaml; done"));
    let seconds = COMMANDS.map(|(_, command)| {
        let start = Instant::now();
        sh.run(command);
        start.elapsed().as_secs_f64()
    });
    assert_eq!(sh.run("grep -c '^kind: SecretSource' out/secretsources.yaml").trim(), count.to_string());
    seconds
}
