//! An ExternalSecret that reads from AWS gives the same keys as a SecretSource.

use super::*;

const MANIFESTS: &str = "
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  annotations: {eks.amazonaws.com/role-arn: 'arn:aws:iam::$ACCOUNT:role/secrets-$NS'}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: secrets}
spec:
  provider:
    aws: {service: SecretsManager, region: $REGION, prefix: $NS/, auth: {jwt: {serviceAccountRef: {name: default}}}}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: parameters}
spec:
  provider:
    aws: {service: ParameterStore, region: $REGION, prefix: /$NS/, auth: {jwt: {serviceAccountRef: {name: default}}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: secrets}
spec:
  secretStoreRef: {name: secrets}
  dataFrom: [{extract: {key: json}}]
  data:
    - {secretKey: nested, remoteRef: {key: json, property: in.user, version: AWSCURRENT}}
    - {secretKey: text, remoteRef: {key: text}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: parameters}
spec:
  secretStoreRef: {name: parameters}
  target: {template: {mergePolicy: Merge, data: {url: 'db:{{ .port }}'}}}
  dataFrom: [{extract: {key: json}}]
  data:
    - {secretKey: nested, remoteRef: {key: json, property: in.user, version: '1'}}
    - {secretKey: text, remoteRef: {key: json}}
";

#[test]
fn secrets_and_parameters_keep_their_keys() {
    const JSON: &str = r#"{"port": 5432, "in": {"user":"app"}}"#;
    let t = Sandbox::new();
    let (aws, sh) = (Aws::start(&t.cluster), Shell::new().at(&t));
    aws.admit(&t.ns, &["secretsmanager:GetSecretValue", "ssm:GetParameter"]);
    for (name, text) in [("json", JSON), ("text", "plain")] {
        aws.call("secretsmanager:CreateSecret", json!({"Name": format!("{}/{name}", t.ns), "SecretString": text}));
    }
    aws.call("ssm:PutParameter", json!({"Name": format!("/{}/json", t.ns), "Value": JSON, "Type": "SecureString"}));
    sh.write("input.yaml", MANIFESTS.replace("$NS", &t.ns).replace("$ACCOUNT", ACCOUNT).replace("$REGION", REGION));
    Steps::of_migration(&sh, "");

    for mut object in documents(&sh.run("cat out/secretsources.yaml")) {
        // A store cannot name an endpoint, so each connection is led to the emulator before it is applied.
        if object["kind"] == "AwsConnection" {
            object["spec"]["endpoint"] = aws.url.clone().into();
        }
        t.try_apply(object).ok();
    }
    let both = [("port", "5432"), ("in", r#"{"user":"app"}"#), ("nested", "app")];
    assert_eq!(t.secret("secrets"), data(&[&both[..], &[("text", "plain")]].concat()));
    assert_eq!(t.secret("parameters"), data(&[&both[..], &[("text", JSON), ("url", "db:5432")]].concat()));
}
