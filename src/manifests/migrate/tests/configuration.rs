//! A change to the configuration in a Secret arrives, or `check` fails.

use super::*;
use crate::manifests::configuration::is_configuration;

#[test]
fn a_value_is_configuration_only_if_nothing_speaks_against_it() {
    for (key, value) in
        [("USE_SSL", "false"), ("port", "5432"), ("DB_HOST", "db.apps.svc"), ("app.yaml", "replicas: 1")]
    {
        assert!(is_configuration(key, value.as_bytes()), "{key}");
    }
    for (key, value) in [
        ("password", "1234"),
        ("PIN", "1234"),
        ("user", "admin"),
        ("url", "db://app:x@host"),
        ("url", "https://example.com/ping?id=a"),
        ("url", "https://example.com/T0A1B2C3/x"),
        ("redis.conf", "requirepass hunter"),
        ("app.xml", "<password>a</password>"),
        (".dockerconfigjson", "{}"),
        ("init.sh", "mysql -uroot -pS3cr3t! -e x"),
        ("pg.conf", "db:5432:app:admin:hunter2"),
        ("config", "admin:correct-horse-battery"),
        ("app.xml", r#"<user pw="Summer-2024!"/>"#),
        ("CHAT_URL", "https://chat.example.com/x/abcdefgh"),
        ("DATABASE_URL", "root/Summer-2024!@//db:1521/x"),
    ] {
        assert!(!is_configuration(key, value.as_bytes()), "{key}: {value}");
    }
}

#[test]
fn a_secret_of_configuration_stays_the_charts_until_it_gains_a_secret() {
    let outcome = migrated(&[secret("app", &[("app.yaml", "replicas: 1"), ("USE_SSL", "false")])], &options());
    assert!(outcome.specs.is_empty() && outcome.stored.is_empty() && outcome.problems.is_empty(), "{}", outcome.shown);
    assert_eq!(outcome.patch("Secret").get("$patch"), None);
    assert_eq!(outcome.misfits(&secret("app", &[("app.yaml", "replicas: 2")])), "");
    assert!(outcome.misfits(&secret("app", &[("app.yaml", "password: x")])).contains("holds Secret data"));
}

#[test]
fn a_setting_beside_a_secret_is_a_literal_that_check_compares() {
    let render = |port| secret("db", &[("password", "canary-one"), ("port", port)]);
    let first = migrated(&[render("5432")], &options());
    assert_eq!((first.key("db", "port"), &*first.misfits(&render("5432"))), (&json!({"value": "5432"}), ""));
    assert!(first.misfits(&render("6432")).contains(CHANGED));
    let next = succeeding(Some(&first), &[render("6432")], &options());
    assert_eq!((next.key("db", "port"), &*next.misfits(&render("6432"))), (&json!({"value": "6432"}), ""));
}

#[test]
fn check_fails_for_a_change_to_text_in_vault_until_vault_has_it() {
    let render = |replicas: u32, fixed: &str, random: &str| {
        let text = format!("replicas: {replicas}\npassword: {fixed}\nid {random}\nurl: db://{fixed}:{random}@host\n");
        secret("db", &[("app.yaml", &text)])
    };
    let renders = |replicas| twice(|random| render(replicas, "canary-one", random));
    let first = migrated(&renders(1), &options());
    assert!(first.notes.contains("a change in the chart does not reach it") && !first.shown.contains("canary"));
    assert_eq!(first.misfits(&render(1, "dummy", "another")), "");
    assert!(first.misfits(&renders(2)[0]).contains(CHANGED));

    let unconfirmed = succeeding(Some(&first), &renders(2), &options());
    assert!(unconfirmed.problems.contains("has other text than Vault was given"), "{}", unconfirmed.problems);
    assert!(unconfirmed.misfits(&renders(2)[0]).contains(CHANGED));
    for options in
        [Options { push: true, ..options() }, Options { keep: vec!["Secret/db:data.app.yaml".into()], ..options() }]
    {
        let next = succeeding(Some(&first), &renders(2), &options);
        assert_eq!((&*next.problems, &*next.misfits(&renders(2)[0])), ("", ""));
    }
}

#[test]
fn check_sees_a_change_beside_a_random_part_and_none_in_a_dummy() {
    let texts = [
        r#"{"apiKey":"RANDOM","host":"HOST","password":"FIXED"}"#,
        "db=HOST salt=RANDOM",
        "host HOST\nrequirepass FIXED\n",
        "https://HOST/api?access=FIXED",
        "Server=HOST;Password=FIXED",
    ];
    for text in texts {
        let render = |host, fixed, random: &str| {
            secret("db", &[("app.conf", &text.replace("HOST", host).replace("FIXED", fixed).replace("RANDOM", random))])
        };
        let outcome = migrated(&twice(|random| render("one", "hunter", random)), &options());
        assert_eq!(outcome.misfits(&render("one", "a-dummy", "Zz9Yy8Xx7Ww6Vv5U")), "", "{text}");
        assert!(outcome.misfits(&render("two", "hunter", RANDOM[0])).contains(CHANGED), "{text}");
    }
    let outcome = migrated(&[secret("db", &[("password", "a"), ("SMTP_FROM", "a@example.com")])], &options());
    assert!(
        outcome.notes.contains("SMTP_FROM: goes to Vault") && outcome.notes.lines().count() == 1,
        "{}",
        outcome.notes
    );
}

#[test]
fn beside_a_sops_file_only_unremarkable_text_goes_to_git() {
    let data = [("name", "shop"), ("salt", "pepper"), ("reports", "https://9f8e7d6c5b4a3928@example.com/1")];
    let outcome = migrated(&[secret("db", &data)], &Options { plain_values_are_in_git: true, ..options() });
    assert_eq!(data.map(|(key, _)| outcome.key("db", key).get("value").is_some()), [true, false, false]);
}

#[test]
fn values_that_are_equal_by_chance_get_a_vault_field_each() {
    let data = [("TOKEN_TTL", "60"), ("KEY_TTL", "60"), ("user", "postgres"), ("password", "postgres")];
    let outcome = migrated(&[secret("db", &data)], &options());
    for (key, _) in data {
        assert_eq!(outcome.key("db", key)["field"], key);
    }
}

#[test]
fn the_time_of_a_render_gives_one_component_whether_or_not_the_renders_agree_on_it() {
    let at = |seconds| {
        secret("db", &[("mtime", &(jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string())])
    };
    let (first, later) = (at(0), at(1));
    let [same, apart] = [[first.clone(), first.clone()], [first, later]].map(|renders| migrated(&renders, &options()));
    assert_eq!((&same.specs, &*same.problems), (&apart.specs, &*apart.problems));
    assert_eq!((apart.key("db", "mtime"), &*apart.problems), (&json!({"from": "vault", "field": "mtime"}), ""));
}
