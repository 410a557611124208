//! Who can open a file, and with what.

use std::net::TcpListener;

use super::*;

const PLAIN: &str = "password: hunter2\n";

#[test]
fn every_age_key_in_the_secret_is_tried_and_a_changed_file_or_key_is_published_by_watch() {
    let (sh, t) = (shell(), Sandbox::new());
    t.put_secret("file", &[("values.yaml", &encrypt(&sh, PLAIN))]);
    declare(&t, "db", json!({"secret": {"name": "file", "key": "values.yaml"}}));
    assert_eq!(t.complaint("db", &["sops-age does not exist"])["reason"], "CredentialMissing");
    t.put_secret("sops-age", &[("plugin", "AGE-PLUGIN-YUBIKEY-1QQQ")]);
    t.complaint("db", &["holds no key"]);
    let quantum = sh.run("age-keygen -pq -o pq.txt 2>/dev/null; age-keygen -y pq.txt");
    new_age_key(&sh, "other.txt");
    t.put_secret("sops-age", &[("a", &sh.run("cat other.txt key.txt")), ("b", &sh.run("cat pq.txt"))]);
    assert_eq!(t.secret("db")["password"], "hunter2");

    sh.write("plain.yaml", "password: changed");
    t.put_secret("file", &[("values.yaml", &sh.run(&format!("sops encrypt --age {} plain.yaml", quantum.trim())))]);
    t.secret_where("db", |data| data["password"] == "changed");
    let shown = sh.at(&t).run("secretsource status db");
    assert!(shown.contains("SOPS file values.yaml in Secret file"), "{shown}");
}

#[test]
fn one_namespace_cannot_open_anothers_file_and_consent_to_decrypt_is_none_to_read() {
    let sh = shell();
    let tenant = Sandbox::cluster_wide();
    let (keeper, stranger) = (tenant.neighbour(), tenant.neighbour());
    let (key, text) = (sh.run("cat key.txt"), encrypt(&sh, PLAIN));
    let consent =
        |annotations: Value| keeper.patch("Secret", "sops-age", json!({"metadata": {"annotations": annotations}}));
    keeper.put_secret("sops-age", &[("keys.txt", &key)]);
    consent(json!({"secretsource.dev/allow": format!("{}/nothing", tenant.ns)}));
    declare(&keeper, "db", json!({"text": text}));
    assert_eq!(keeper.secret("db")["password"], "hunter2");

    declare(&tenant, "own", json!({"text": text}));
    let borrowing = json!({"text": text, "ageKey": {"namespace": keeper.ns}});
    for t in [&tenant, &stranger] {
        declare(t, "db", borrowing.clone());
        assert_eq!(t.complaint("db", &["secretsource.dev/allow-decrypt"])["reason"], "NotAllowed");
    }
    consent(json!({"secretsource.dev/allow-decrypt": format!("{}/*", tenant.ns)}));
    assert_eq!(tenant.secret("db")["password"], "hunter2");

    tenant.source("thief", &format!("sources: {{key: {{secret: {{namespace: {}, name: sops-age}}}}}}", keeper.ns));
    tenant.complaint("thief", &["does not allow this SecretSource"]);
    tenant.complaint("own", &["sops-age does not exist"]);
    stranger.caught_up("db");
    assert!(!stranger.exists("Secret", "db") && !tenant.exists("Secret", "own") && !tenant.exists("Secret", "thief"));
    let secrets = tenant.list("Secret");
    assert!(secrets.iter().all(|secret| !json!(data_of(secret)).to_string().contains("AGE-SECRET-KEY")));

    consent(json!({"secretsource.dev/allow-decrypt": null}));
    tenant.complaint("db", &["does not allow this SecretSource"]);
}

#[test]
fn vault_and_kms_are_asked_through_the_connections_and_nothing_that_the_file_names_is_dialled() {
    let t = Sandbox::new();
    let (vault, aws) = (Vault::shared(), Aws::start(&t.cluster));
    let (address, arn) = (transit(&t), kms(&t, &aws));
    let sh = aws.for_shell(shell()).with_vault(&vault);
    sh.write("plain.yaml", PLAIN);
    let bait = TcpListener::bind("127.0.0.1:0").unwrap();
    bait.set_nonblocking(true).unwrap();
    let by_vault = sh.run(&format!("sops encrypt --hc-vault-transit {address} plain.yaml"));
    let by_vault = by_vault.replace(&vault.api.url, &format!("http://{}", bait.local_addr().unwrap()));
    let by_kms = sh.run(&format!("sops encrypt --kms {arn} --encryption-context app:web,env:prod plain.yaml"));
    let foreign = format!("aws_profile: admin\n          role: arn:aws:iam::{ACCOUNT}:role/admin");
    assert!(by_kms.contains("aws_profile: \"\""), "{by_kms}");
    let by_kms = by_kms.replace("aws_profile: \"\"", &foreign);
    store(&t, "vault", &by_vault);
    store(&t, "kms", &by_kms);
    for name in ["vault", "kms"] {
        assert_eq!(t.secret(name)["password"], "hunter2");
    }
    assert_eq!(bait.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    let logins = [aws.calls("AssumeRole"), aws.calls("AssumeRoleWithWebIdentity")].concat();
    assert!(logins.len() == 1 && logins[0].contains(&t.ns), "{logins:?}");

    let mount = format!("engine_path: {}", t.ns);
    let refused = [
        (by_vault.replace(&mount, &format!("engine_path: secret/data/{}", t.ns)), "not a key of a transit engine"),
        (by_vault.replace("key_name: k", "key_name: ../keys/k/rotate"), "must not"),
        (by_vault.replace("key_name: k", "key_name: none"), "the key does not exist"),
        (by_kms.replace("env: prod", "env: test"), "this key and context"),
        (by_kms.replace(REGION, "us-east-1"), "is not in eu-west-1"),
    ];
    for (i, (text, words)) in refused.into_iter().enumerate() {
        declare(&t, &format!("refused{i}"), json!({"text": text, "optional": true}));
        t.complaint(&format!("refused{i}"), &[words]);
    }

    // What has been decrypted before is not served from memory once the rules forbid it.
    t.patch("VaultConnection", &t.ns, json!({"spec": {"allowedWritePaths": []}}));
    t.complaint("vault", &["decrypt/k", "allowedWritePaths"]);
    aws.connect(&t, "allowedNames: []");
    t.complaint("kms", &["KMS key", "allowedNames"]);
}

#[test]
fn key_groups_open_a_file_once_their_threshold_is_reached() {
    let t = Sandbox::new();
    let aws = Aws::start(&t.cluster);
    let sh = aws.for_shell(shell()).with_vault(&Vault::shared());
    let (first, second) = (new_age_key(&sh, "first.txt"), new_age_key(&sh, "second.txt"));
    let groups = json!([
        {"age": [first]},
        {"hc_vault": [transit(&t)]},
        {"age": [second], "kms": [{"arn": kms(&t, &aws)}]},
    ]);
    sh.write("plain.yaml", PLAIN);
    sh.write("plain.env", "password=hunter2\n");
    sh.write("plain.ini", "[password]\nv = hunter2\n");
    for (name, threshold, file) in [("two", 2, "plain.yaml"), ("three", 3, "plain.env"), ("ini", 2, "plain.ini")] {
        sh.write(
            ".sops.yaml",
            json!({"creation_rules": [{"shamir_threshold": threshold, "key_groups": groups}]}).to_string(),
        );
        store(&t, name, &sh.run(&format!("sops encrypt {file}")));
    }
    assert_eq!(t.secret("two")["password"], "hunter2");
    assert_eq!(t.secret("ini")["password"], r#"{"v":"hunter2"}"#);
    t.complaint("three", &["needs 3 key groups, and 2 can be opened", "sops-age does not exist"]);
    t.put_secret("sops-age", &[("key", &sh.run("cat first.txt"))]);
    assert_eq!(t.secret("three")["password"], "hunter2");

    aws.connect(&t, "allowedNames: []");
    t.complaint("three", &["needs 3 key groups", "allowedNames"]);
    // That is a denial, although another key has another fault. So nothing is served from memory.
    t.delete("Secret", "three");
    t.wait("SecretSource", "three", |source| condition_of(source, "Ready").is_none());
    assert!(!t.exists("Secret", "three"));
    t.put_secret("sops-age", &[("key", &sh.run("cat first.txt second.txt"))]);
    t.healthy("three");
}

#[test]
fn a_ca_from_a_file_signs_for_a_cluster_and_its_key_cannot_be_copied() {
    let (sh, home) = (shell(), Sandbox::cluster_wide());
    let member = home.tenant();
    let ca = Authority::new("from git").pair;
    home.put_secret("sops-age", &[("key", &sh.run("cat key.txt"))]);
    home.put_secret("file", &[("ca.yaml", &encrypt(&sh, &json!({"tls.crt": ca.cert, "tls.key": ca.key}).to_string()))]);
    let file = "{sops: {secret: {name: file, key: ca.yaml}}}";
    let spec = format!("sources: {{ca: {file}, again: {file}}}\nissuer: {{from: ca}}");
    home.cluster_source(&spec);
    member.source(
        "web",
        &format!(
            "sources: {{ca: {{clusterIssuer: {{name: {}}}}}, tls: {{certificate: {{issuer: ca, services: [web]}}}}}}",
            home.ns
        ),
    );
    assert!(chains_to(&member.secret("web")["tls.crt"], &ca.cert));

    for key in ["{from: again, field: tls.key}", "{from: ca, pointer: /tls.key}"] {
        home.cluster_source(&format!("{spec}\nsecrets: [{{name: leak, data: {{k: {key}}}}}]"));
        home.wait(CLUSTER_SOURCE, &home.ns, |source| {
            condition_of(source, "Stalled")
                .is_some_and(|stalled| stalled["message"].to_string().contains("private key"))
        });
    }
    assert!(!member.exists("Secret", "leak"));
}
