//! A change to the configuration in a Secret arrives, or `check` fails.

use super::*;
use crate::manifests::configuration::is_configuration;

const CHANGED: &str = "has changed, and the change would not reach the cluster";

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
fn values_that_are_equal_by_chance_get_a_vault_field_each() {
    let data = [("USE_TOKEN", "false"), ("SEND_KEY", "false"), ("user", "postgres"), ("password", "postgres")];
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
