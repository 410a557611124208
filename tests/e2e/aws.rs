//! `awsSecret`, `awsParameter` and AwsConnection, against an emulator.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const READ: [&str; 3] = ["secretsmanager:GetSecretValue", "ssm:GetParameter", "ssm:GetParametersByPath"];
const DB: &str = "sources: {db: {awsSecret: {name: $NS/db}}}";
const LOGIN: &str = "AssumeRoleWithWebIdentity";

/// With a connection by web identity, and the secret `$NS/db`.
fn with_aws(t: Sandbox) -> (Sandbox, Aws) {
    let aws = Aws::start(&t.cluster);
    aws.admit(&t.ns, &READ);
    aws.connect(&t, "{}");
    create(&t, &aws, "db", json!({"SecretString": r#"{"v": "first"}"#}));
    (t, aws)
}

fn create(t: &Sandbox, aws: &Aws, name: &str, mut input: Value) -> Value {
    input["Name"] = json!(format!("{}/{name}", t.ns));
    aws.call("secretsmanager:CreateSecret", input)
}

fn put(t: &Sandbox, aws: &Aws, value: &str) {
    let input = json!({"SecretId": format!("{}/db", t.ns), "SecretString": json!({"v": value}).to_string()});
    aws.call("secretsmanager:PutSecretValue", input);
}

#[track_caller]
fn source(t: &Sandbox, name: &str, spec: &str) {
    t.source(name, &format!("awsAuth: {{connection: $NS}}\n{spec}"));
}

#[test]
fn json_text_and_binary_secrets_come_in_the_version_that_is_asked_for() {
    let (t, aws) = with_aws(Sandbox::new());
    let first = aws.call("secretsmanager:GetSecretValue", json!({"SecretId": format!("{}/db", t.ns)}));
    put(&t, &aws, "second");
    create(
        &t,
        &aws,
        "json",
        json!({"SecretString": r#"{"pw": "é\n", "price": 2.50, "tls": false, "in": {"a": [1]}}"#}),
    );
    create(&t, &aws, "text", json!({"SecretString": "[1, 2] is no object"}));
    create(&t, &aws, "binary", json!({"SecretBinary": base64(b"{}\xff\x00")}));
    let [id, arn] = ["VersionId", "ARN"].map(|field| first[field].as_str().unwrap());
    let spec = format!(
        r#"
sources:
  json: {{awsSecret: {{name: $NS/json}}}}
  text: {{awsSecret: {{name: $NS/text}}}}
  binary: {{awsSecret: {{name: $NS/binary}}}}
  by_arn: {{awsSecret: {{name: "{arn}"}}}}
  by_stage: {{awsSecret: {{name: $NS/db, versionStage: AWSPREVIOUS}}}}
  by_id: {{awsSecret: {{name: $NS/db, versionId: {id}}}}}
secrets:
  - include: [json, text]
    data:
      binary: {{from: binary}}
      nested: {{from: json, pointer: /in/a/0}}
      versions: {{template: "{{{{ by_arn.v }}}} {{{{ by_stage.v }}}} {{{{ by_id.v }}}} {{{{ 'on' if json.tls else 'off' }}}}"}}
"#
    );
    source(&t, "all", &spec);
    let expected = json!({
        "pw": "é\n", "price": "2.50", "tls": "false", "in": r#"{"a":[1]}"#, "value": "[1, 2] is no object",
        "binary": "{}\\xff\0", "nested": "1", "versions": "second first first off",
    });
    assert_eq!(json!(t.secret("all")), expected);
    let reported = t.ready("all")["status"]["sources"].take();
    let by_stage = reported.as_array().unwrap().iter().find(|source| source["name"] == "by_stage").unwrap();
    let created = jiff::Timestamp::from_second(first["CreatedDate"].as_f64().unwrap() as i64).unwrap();
    assert_eq!((&by_stage["version"], &by_stage["changedAt"]), (&json!(id), &json!(created)));
    let shown = Shell::new().at(&t).run("secretsource status all");
    assert!(shown.contains(&format!("AWS secret {}/db, version AWSPREVIOUS", t.ns)), "{shown}");
}

#[test]
fn parameters_are_decrypted_and_a_path_is_read_over_all_its_pages() {
    let (t, aws) = with_aws(Sandbox::new());
    let put = |name: &str, value: &str, type_: &str| {
        aws.call(
            "ssm:PutParameter",
            json!({"Name": format!("/{}/{name}", t.ns), "Value": value, "Type": type_, "Overwrite": true}),
        );
    };
    let mut expected = Data::new();
    for i in 0..23 {
        put(&format!("app/p{i}"), &i.to_string(), if i % 2 == 0 { "String" } else { "SecureString" });
        expected.insert(format!("p{i}"), i.to_string());
    }
    put("application/other", "beside it", "String");
    put("deep/er/pw", "old", "SecureString");
    put("deep/er/pw", "new", "SecureString");
    source(&t, "app", "sources: {app: {awsParameter: {path: /$NS/app}}}");
    source(
        &t,
        "single",
        "sources: {one: {awsParameter: {name: /$NS/deep/er/pw}}, old: {awsParameter: {name: '/$NS/deep/er/pw:1'}},
          deep: {awsParameter: {path: $NS/deep/}}, none: {awsParameter: {path: /$NS/none, optional: true}}}
secrets: [{include: [one, none], data: {old: {from: old}, deep: {from: deep, field: er/pw}}}]",
    );
    source(&t, "missing", "sources: {one: {awsParameter: {name: /$NS/none}}}");

    assert_eq!(t.secret("app"), expected);
    assert_eq!(aws.calls("GetParametersByPath").iter().filter(|call| call.contains("/app\"")).count(), 3);
    assert_eq!(json!(t.secret("single")), json!({"value": "new", "old": "old", "deep": "new"}));
    let reported = t.ready("single")["status"]["sources"].take();
    let versions: Vec<_> = reported.as_array().unwrap().iter().map(|source| source["version"].as_str()).collect();
    assert_eq!(versions, [None, None, Some("1"), Some("2")], "of deep, none, old and one");
    assert_eq!(t.complaint("missing", &["AWS parameter", "does not exist"])["reason"], "NotFound");
}

#[test]
fn there_is_one_login_for_each_identity_and_one_read_for_each_name() {
    let (blue, aws) = with_aws(Sandbox::cluster_wide());
    let green = blue.neighbour();
    aws.admit(&green.ns, &READ);
    create(&blue, &aws, "other", json!({"SecretString": "other"}));
    blue.controller().kill();
    let names = ["a", "b", "c", "d", "e", "f"];
    for t in [&blue, &green] {
        for (name, secret) in names.into_iter().zip(["db", "other"].into_iter().cycle()) {
            let sources = format!("{{s: {{awsSecret: {{name: {}/{secret}, optional: {}}}}}}}", blue.ns, name < "c");
            t.source(
                name,
                &format!("{{refreshInterval: 100d, awsAuth: {{connection: {}}}, sources: {sources}}}", blue.ns),
            );
        }
    }
    blue.controller().restart();
    for t in [&blue, &green] {
        names.into_iter().for_each(|name| t.healthy(name));
    }
    assert_eq!([LOGIN, "GetSecretValue"].map(|action| aws.calls(action).len()), [2, 4]);
}

#[test]
fn throttling_a_denial_and_a_deletion_each_keep_the_last_data_and_only_the_deletion_empties_an_optional_source() {
    let (t, aws) = with_aws(Sandbox::new());
    aws.throttle("GetSecretValue", 2);
    source(&t, "db", &format!("refreshInterval: 1s\n{DB}"));
    source(&t, "optional", "refreshInterval: 1s\nsources: {db: {awsSecret: {name: $NS/db, optional: true}}}");
    let both_keep_their_data = |words: &[&str]| {
        for name in ["db", "optional"] {
            assert_eq!(t.complaint(name, words)["type"], "Degraded");
            assert_eq!(t.secret(name)["v"], "first");
        }
    };
    t.healthy("db");
    t.healthy("optional");

    aws.throttle("GetSecretValue", usize::MAX);
    both_keep_their_data(&["secretsmanager", "is limiting requests"]);
    aws.throttle("GetSecretValue", 0);
    aws.allow(&t.ns, &["ssm:*"]);
    both_keep_their_data(&["access denied", "secretsmanager:GetSecretValue"]);
    aws.allow(&t.ns, &READ);

    let id = json!({"SecretId": format!("{}/db", t.ns)});
    aws.call("secretsmanager:DeleteSecret", id.clone());
    t.complaint("db", &["scheduled for deletion"]);
    assert_eq!(t.secret("db")["v"], "first");
    t.secret_where("optional", Data::is_empty);
    t.healthy("optional");

    // An outage must not bring back what was deleted.
    aws.throttle("GetSecretValue", usize::MAX);
    t.complaint("optional", &["is limiting requests"]);
    assert_eq!(t.secret("optional"), Data::new());
    aws.throttle("GetSecretValue", 0);
    aws.call("secretsmanager:RestoreSecret", id);
    t.healthy("db");
    t.secret_where("optional", |data| data.contains_key("v"));
    assert!(!json!(t.list("SecretSource")).to_string().contains("canary"), "a status quotes AWS");
}

#[test]
fn temporary_credentials_are_replaced_before_they_end_and_when_aws_says_that_they_have() {
    let (t, aws) = with_aws(Sandbox::new());
    aws.set_life_of_credentials(Duration::from_secs(9));
    source(&t, "db", &format!("refreshInterval: 1s\n{DB}"));
    eventually("a second login", || ensure(aws.calls(LOGIN).len() == 2, "one"));
    assert_eq!(aws.calls("expired").len(), 0);
    aws.set_life_of_credentials(Duration::from_secs(3600));
    eventually("a third login", || ensure(aws.calls(LOGIN).len() == 3, "two"));
    put(&t, &aws, "second");
    t.secret_where("db", |data| data["v"] == "second");

    aws.end_credentials_early();
    put(&t, &aws, "third");
    t.secret_where("db", |data| data["v"] == "third");
    assert_eq!(aws.calls(LOGIN).len(), 4);
    // A ServiceAccount's token begins with an encoded `{"alg"`, and the id of a temporary key with `ASIA`.
    let log = t.controller().log();
    assert!(log.contains("asked AWS") && !log.contains("eyJhbGci") && !log.contains("ASIA"));
}

#[test]
fn a_refused_login_says_what_to_change_in_aws() {
    let (t, aws) = with_aws(Sandbox::new());
    let role = format!("arn:aws:iam::{ACCOUNT}:role/secrets-{{namespace}}");
    aws.connect(&t, &format!("auth: {{webIdentity: {{roleArn: '{role}', audience: vault}}}}"));
    source(&t, "db", DB);
    assert_eq!(t.complaint("db", &["OIDC provider"])["reason"], "LoginRefused");
    aws.connect(&t, &format!("auth: {{webIdentity: {{roleArn: '{role}-other'}}}}"));
    t.complaint("db", &[&format!("secrets-{}-other", t.ns), "trust policy"]);
    aws.connect(&t, "{}");
    t.healthy("db");
}

#[test]
fn an_access_key_gives_a_namespace_only_its_allowed_names_and_the_controllers_own_identity_is_never_used() {
    let t = Sandbox::on(Cluster::shared());
    let aws = Aws::start(&t.cluster);
    let [id, secret] = aws.access_key(&t.ns, &READ);
    let t = t.with_controller(|launch| launch.env(id.0, &id.1).env(secret.0, &secret.1));
    create(&t, &aws, "db", json!({"SecretString": "own"}));
    let foreign =
        aws.call("secretsmanager:CreateSecret", json!({"Name": format!("x{}/db", t.ns), "SecretString": "x"}));
    let auth = "auth: {accessKey: {secretRef: {namespace: $NS, name: aws}}}";
    aws.connect(&t, auth);
    source(&t, "db", DB);
    assert_eq!(t.complaint("db", &["allowedNames"])["reason"], "NotAllowed");

    aws.connect(&t, &format!("{auth}\nallowedNames: ['{{namespace}}/*']"));
    t.complaint("db", &["Secret", "/aws does not exist"]);
    t.put_secret("aws", &[(id.0, &id.1), (secret.0, "wrong")]);
    assert_eq!(t.complaint("db", &["does not accept the credentials"])["reason"], "CredentialInvalid");
    t.put_secret("aws", &[(id.0, &id.1), (secret.0, &secret.1)]);
    assert_eq!(t.secret("db")["value"], "own");

    let others = [
        "awsSecret: {name: x$NS/db, optional: true}".to_owned(),
        format!("awsSecret: {{name: {}}}", foreign["ARN"]),
        "awsParameter: {path: /}".into(),
        "awsParameter: {name: /x$NS/db}".into(),
    ];
    for (i, other) in others.iter().enumerate() {
        source(&t, &format!("other{i}"), &format!("sources: {{s: {{{other}}}}}"));
        t.complaint(&format!("other{i}"), &["allowedNames"]);
    }
    let asked = ["GetSecretValue", "GetParameter", "GetParametersByPath"].map(|action| aws.calls(action)).concat();
    assert!(asked.iter().all(|body| body.contains(&format!("\"{}/db\"", t.ns))), "{asked:?}");
    aws.connect(&t, &format!("{auth}\nallowedNames: ['*']\nallowedNamespaces: [other]"));
    t.complaint("db", &["allowedNamespaces"]);
}

#[test]
fn the_manual_sets_aws_up() {
    let (t, aws) = with_aws(Sandbox::new());
    let mut connection = yaml(&documented("guides/aws.md", "# A connection").replace("111122223333", ACCOUNT));
    (connection["metadata"]["name"], connection["spec"]["endpoint"]) = (json!(t.ns), json!(aws.url));
    t.try_apply(connection).ok();
    create(&t, &aws, "stripe", json!({"SecretString": "sk"}));
    aws.call(
        "ssm:PutParameter",
        json!({"Name": format!("/{}/web/LOG_LEVEL", t.ns), "Value": "info", "Type": "String"}),
    );
    let example = documented("guides/aws.md", "# A SecretSource").replace("shop", &t.ns);
    let sh = Shell::new();
    sh.write("all.yaml", format!("{example}---\n{}", documented("guides/aws.md", "# A connection")));
    sh.run("secretsource check all.yaml");
    sh.fails("sed s/region:/regoin:/ all.yaml | secretsource check -", 1, "unknown field");
    let mut example = yaml(&example);
    example["spec"]["awsAuth"] = json!({"connection": t.ns});
    t.try_apply(example).ok();
    assert_eq!(json!(t.secret("web")), json!({"v": "first", "STRIPE_KEY": "sk", "LOG_LEVEL": "info"}));
}
