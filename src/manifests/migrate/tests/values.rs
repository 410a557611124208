use super::*;

#[test]
fn a_random_string_becomes_a_password_of_its_length_and_alphabet() {
    for (a, b, expected) in [
        (RANDOM[0], RANDOM[1], json!({"length": 16})),
        ("9f86d081884c7d65", "2c26b46b68ffc68f", json!({"length": 16, "alphabet": "hex"})),
        ("48151623", "90210733", json!({"length": 8, "characters": "0123456789"})),
        ("qwhzkrmv", "plxnbcty", json!({"length": 8, "characters": "abcdefghijklmnopqrstuvwxyz"})),
        ("k$8~ w!Z@r(1", "]9=Qp^#t&x;L", json!({"length": 12, "alphabet": "printable"})),
        ("3q2+7wABAgMEBQYHCAkKCw==", "yv66vt6tvu/+7fres9gLAQ==", json!({"bytes": 16})),
    ] {
        let outcome = migrated(&[a, b].map(|value| secret("db", &[("DB-pass", value)])), &options());
        assert_eq!(outcome.specs["db"]["sources"], json!({"db_pass": {"password": expected}}), "{a}");
        assert_eq!(outcome.key("db", "DB-pass"), &json!({"from": "db_pass"}));
        assert_eq!((&*outcome.problems, outcome.shown.contains(a)), ("", false));
    }
}

#[test]
fn equal_values_share_one_source_and_others_get_a_secretsource_each() {
    let render = |random: &str| {
        json!([
            secret("app-web", &[("token", random), ("db", "canary-one")]),
            secret("app-job", &[("token", random), ("encoded", &to_base64(random.as_bytes())), ("empty", "")]),
            secret("app-db", &[("password", "canary-one")]),
            secret("other", &[("password", "canary-two")]),
        ])
    };
    let outcome = migrated(&twice(render), &options());
    assert_eq!(Vec::from_iter(outcome.specs.keys()), ["app-db", "other"]);
    let spec = &outcome.specs["app-db"];
    assert_eq!(
        spec["sources"],
        json!({"job_token": {"password": {"length": 16}}, "vault": {"vault": {"path": "secret/apps/app-db"}}})
    );
    let job = json!({"token": {"from": "job_token"}, "encoded": {"template": "{{ job_token.value | b64encode }}"}, "empty": {"value": ""}});
    assert_eq!(spec["secrets"][1]["data"], job);
    assert_eq!(
        spec["secrets"][2]["data"],
        json!({"token": {"from": "job_token"}, "db": {"from": "vault", "field": "password"}})
    );
    assert_eq!((outcome.in_vault("secret/apps/app-db", "password"), outcome.stored.len()), ("canary-one", 2));
    assert_eq!(spec["adopt"], "IfPresent");
    assert!(!outcome.shown.contains("canary") && !outcome.shown.contains(&to_base64(b"canary-one")));
}

#[test]
fn the_text_around_a_generated_value_stays_out_of_git_unless_it_is_called_literal() {
    let text = |random: &str| format!("{{\"a\": {{{{1}}}}, \"key\": \"canary-fixed\", \"p\": {{{random}}}}}\r\n");
    let render =
        |random: &str| secret("db", &[("password", random), ("config", &text(random)), ("key", "canary-fixed")]);
    let outcome = migrated(&twice(render), &options());
    assert_eq!(outcome.key("db", "config")["template"], "{{ vault[\"config.1\"] }}{{ password.value }}}}\r\n");
    assert!(outcome.in_vault("secret/apps/db", "config.1").contains("canary") && !outcome.shown.contains("canary"));

    let outcome = migrated(&twice(render), &Options { literal: vec!["db/config".into()], ..options() });
    let template = outcome.key("db", "config")["template"].as_str().unwrap().replace("vault.key", "password.key");
    let made = rendered(&json!({"template": template}), "password", &[("value", "NEW"), ("key", "canary-fixed")]);
    assert_eq!((made, outcome.shown.contains("canary")), (text("NEW"), false));
}

#[test]
fn a_generated_part_that_cannot_be_read_back_never_replaces_a_live_value() {
    let existing = Options { existing: true, ..options() };
    let outcome = migrated(&twice(|random| secret("db", &[("url", &format!("redis://:{random}@cache"))])), &existing);
    assert_eq!(outcome.key("db", "url")["template"], "{{ vault[\"url.1\"] }}{{ url.value }}{{ vault[\"url.2\"] }}");
    assert_eq!(outcome.problems, "");

    let renders = twice(|random| secret("db", &[("auth", &to_base64(format!("admin:{random}").as_bytes()))]));
    assert!(migrated(&renders, &options()).notes.contains("cannot be adopted"));
    let outcome = migrated(&renders, &existing);
    assert!(outcome.specs.is_empty() && outcome.patches.is_empty() && outcome.stored.is_empty());
    assert!(outcome.problems.contains("data.auth: has a generated part"), "{}", outcome.problems);
}

#[test]
fn a_fixed_start_is_kept_even_where_the_whole_would_pass_for_base64() {
    let renders = twice(|random| secret("db", &[("k", &format!("tok/{random}"))]));
    let outcome = migrated(&renders, &Options { literal: vec!["db/k".into()], ..options() });
    assert_eq!(outcome.key("db", "k")["template"], "tok/{{ k.value }}");
}

#[test]
fn a_uuid_keeps_its_shape() {
    let uuids = ["1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "6ec0bd7f-11c0-43da-975e-2a8ad9ebae0b"];
    let outcome = migrated(&uuids.map(|uuid| secret("db", &[("id", uuid)])), &options());
    assert_eq!(outcome.key("db", "id"), &json!({"from": "id"}));
    assert_eq!(outcome.specs["db"]["sources"], json!({"id": {"password": {"bytes": 16, "encoding": "uuid"}}}));
}

#[test]
fn a_bcrypt_line_is_matched_to_its_password() {
    let render = |random: &str| {
        let hash = |password: &str| bcrypt::hash(password, 4).unwrap();
        let lines = format!("admin:{}\nci:{}\n", hash(random), hash("canary-fixed"));
        secret("auth", &[("admin", random), ("ci", "canary-fixed"), ("htpasswd", &lines), ("lone", &hash("unknown"))])
    };
    let outcome = migrated(&twice(render), &options());
    assert_eq!(
        outcome.key("auth", "htpasswd")["template"],
        "admin:{{ admin.value | bcrypt }}\nci:{{ vault.ci | bcrypt }}\n"
    );
    assert!(bcrypt::verify("unknown", outcome.in_vault("secret/apps/auth", "lone")).unwrap());
    assert!(outcome.notes.contains("data.lone: holds a bcrypt hash") && !outcome.shown.contains("$2"));
}

#[test]
fn generate_and_literal_decide_for_a_value_that_does_not_vary() {
    let mut render = secret(
        "db",
        &[("password", "changeit"), ("db-pass", "changeit"), ("user", "shop"), ("url", "db://shop:changeit@h")],
    );
    render["data"]["blob"] = json!("/wD+");
    let (generate, literal) = (vec!["db/password".into()], vec!["db/user".into(), "db/url".into()]);
    let outcome = migrated(
        &[render],
        &Options { generate, literal, existing: true, vault_prefix: Some("kv/a".into()), ..options() },
    );
    let expected = json!({
        "password": {"from": "password"},
        "db-pass": {"from": "password"},
        "user": {"value": "shop"},
        "url": {"template": "db://shop:{{ password.value }}@h"},
        "blob": {"from": "vault", "field": "blob", "decode": "base64"},
    });
    assert_eq!(
        (&outcome.specs["db"]["secrets"][0]["data"], &outcome.specs["db"]["adopt"]),
        (&expected, &json!("Required"))
    );
    assert_eq!(outcome.specs["db"]["sources"]["password"], json!({"password": {"length": 16}}));
    assert_eq!(outcome.in_vault("kv/a/db", "blob"), "/wD+");
}

#[test]
fn an_option_that_names_nothing_is_a_wrong_call() {
    let render = Renders::new(parsed(&secret("db", &[("password", "x")])), "apps");
    for (name, expected) in
        [("db", "SECRET/KEY"), ("no/password", "no Secret"), ("db/pasword", "only the keys [password]")]
    {
        let error = migrate(&render, None, None, &Options { generate: vec![name.into()], ..options() }).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn secrets_that_share_a_value_are_left_together_when_one_cannot_be_understood() {
    let odd: [fn(&str) -> String; 4] = [
        |random| crate::manifests::encoding::hex_digests(random.as_bytes())[0][..12].into(),
        |random| format!("2030-01-01T00:00:0{}Z", usize::from(random == RANDOM[0])),
        |random| crate::manifests::encoding::hex_digests(random.as_bytes())[1].clone(),
        |random| random.to_uppercase(),
    ];
    for make in odd {
        let render = |random: &str| {
            json!([secret("a", &[("p", random)]), secret("b", &[("p", random), ("odd", &make(random))])])
        };
        let outcome = migrated(&twice(render), &options());
        assert!(outcome.specs.is_empty() && outcome.patches.is_empty(), "{}", outcome.shown);
        assert!(
            outcome.problems.contains("Secret b: data.odd: ")
                && outcome.problems.contains("Secret a: is left as it is")
        );
    }
}

#[test]
fn type_labels_and_annotations_are_kept_unless_they_track_the_secret_or_give_a_value_away() {
    let mut render = secret("pull", &[(".dockerconfigjson", "{}"), ("password", "canary-one")]);
    render["type"] = json!("kubernetes.io/dockerconfigjson");
    render["metadata"]["labels"] =
        json!({"team": "a", "app.kubernetes.io/instance": "shop", "argocd.argoproj.io/instance": "shop"});
    let annotations =
        json!({"note": "kept", "copy": "is canary-one", "kubectl.kubernetes.io/last-applied-configuration": "canary"});
    render["metadata"]["annotations"] = annotations;
    let outcome = migrated(&[render.clone()], &options());
    let output = &outcome.specs["pull"]["secrets"][0];
    assert_eq!((&output["type"], &output["labels"]), (&render["type"], &json!({"team": "a"})));
    let kept = Vec::from_iter(output["annotations"].as_object().unwrap().keys());
    assert_eq!(kept, ["note"]);
    assert!(!outcome.shown.contains("canary"));
}

#[test]
fn a_newer_chart_is_caught_by_check_and_migrated_under_the_same_names() {
    let old = migrated(
        &twice(|random| json!([secret("web", &[("token", random)]), secret("gone", &[("k", "v")])])),
        &options(),
    );
    let newer = twice(|random| {
        json!([secret("api", &[("shared", random)]), secret("web", &[("token", random), ("new", "x")])])
    });
    let misfits = old.misfits(&newer[0]);
    for expected in [
        "Secret web: data.new: the Component would drop this key",
        "Secret gone: is patched, but",
        "Secret api: data.shared: holds",
    ] {
        assert!(misfits.contains(expected), "{misfits}");
    }
    assert_eq!(misfits.lines().count(), 3);
    let new = succeeding(Some(&old), &newer, &options());
    assert_eq!(new.key("web", "shared"), &json!({"from": "token"}));
    assert_eq!(new.misfits(&newer[1]), "");
    assert_eq!(new.conflicts, "");
}

#[test]
fn generate_replaces_a_chosen_password_only_where_it_is_one() {
    let url = "postgres://postgres:postgres@postgres/postgres";
    let render = secret("db", &[("password", "postgres"), ("user", "postgres"), ("url", url)]);
    let (generate, literal) = (vec!["db/password".into()], vec!["db/url".into(), "db/user".into()]);
    let outcome =
        migrated(std::slice::from_ref(&render), &Options { generate: generate.clone(), literal, ..options() });
    assert_eq!(outcome.key("db", "url")["template"], "postgres://postgres:{{ password.value }}@postgres/postgres");
    let outcome = migrated(&[render], &Options { generate, ..options() });
    assert_eq!(outcome.in_vault("secret/apps/db", "user"), "postgres");
    assert!(outcome.notes.contains("data.user: has the same"));
}

#[test]
fn a_value_with_a_fixed_end_is_not_taken_for_a_password_of_its_own() {
    let shapes: [fn(&str) -> String; 2] = [|random| format!("Aa1{random}"), |random| format!("{random}Zz9")];
    for shape in shapes {
        let outcome = migrated(&twice(|random| secret("db", &[("k", &shape(random))])), &options());
        assert!(outcome.problems.contains("fixed start or end") && outcome.specs.is_empty(), "{}", outcome.shown);
    }
    let salted = |random: &str| crate::manifests::encoding::hex_digests(format!("salt{random}").as_bytes())[0].clone();
    let outcome = migrated(&twice(|random| secret("db", &[("k", &salted(random))])), &options());
    assert!(outcome.notes.contains("if it is a digest of another value"));
}

#[test]
fn no_annotation_carries_a_value_in_another_spelling() {
    let url = "db://app:canary@host";
    let digest = &crate::manifests::encoding::hex_digests(b"canary-one")[0];
    for text in [to_base64(b"canary-one"), format!("sha256:{digest}"), digest[..12].into(), url.into()] {
        let mut render = secret("db", &[("password", "canary-one"), ("DATABASE_URL", url)]);
        render["metadata"]["annotations"] = json!({"note": text});
        let outcome = migrated(&[render], &options());
        assert!(!outcome.shown.contains(&text) && outcome.notes.contains("may give a value away"), "{text}");
    }
}
