use super::*;

fn with_plugin(settings: Value, section: &str, text: &str) -> Outcome {
    let annotations: Value =
        settings.as_object().unwrap().iter().map(|(k, v)| (format!("avp.kubernetes.io/{k}"), v.clone())).collect();
    let metadata = json!({"name": "s", "annotations": annotations});
    migrated(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, section: {"k": text}})], &options())
}

#[test]
fn every_form_of_placeholder_becomes_a_vault_source() {
    let encoded = |text: &str| to_base64(text.as_bytes());
    let (copy, decoded) =
        (json!({"from": "db", "field": "a.b"}), json!({"from": "db", "field": "a.b", "decode": "base64"}));
    for (section, text, expected) in [
        ("stringData", "<a.b>".into(), &copy),
        ("stringData", "<path:secret/data/db#a.b>".into(), &copy),
        ("stringData", "< a.b | base64decode >".into(), &decoded),
        ("data", encoded("<a.b>"), &copy),
        ("data", "<a.b | base64encode>".into(), &copy),
        ("data", "<a.b>".into(), &decoded),
        ("stringData", encoded("<a.b>"), &json!({"template": "{{ db[\"a.b\"] | b64encode }}"})),
        (
            "data",
            encoded("<user>:<a.b | base64encode>"),
            &json!({"template": "{{ db.user }}:{{ db[\"a.b\"] | b64encode }}"}),
        ),
    ] {
        let outcome = with_plugin(json!({"path": "secret/data/db"}), section, &text);
        assert_eq!(outcome.key("s", "k"), expected, "{section}: {text}");
        assert_eq!(outcome.specs["s"]["sources"], json!({"db": {"vault": {"path": "secret/db"}}}));
        assert!(outcome.stored.is_empty() && outcome.problems.is_empty() && !outcome.shown.contains("avp."));
    }
}

#[test]
fn versions_and_the_kv_version_are_honoured() {
    for (settings, text, expected) in [
        (json!({}), "<path:org/kv/data/a/data/b#k#3>", json!({"path": "org/kv/a/data/b", "version": 3})),
        (json!({"path": "kv/data/b", "secret-version": "2"}), "<k>", json!({"path": "kv/b", "version": 2})),
        (json!({"secret-version": "2"}), "<path:kv/data/b#k>", json!({"path": "kv/b"})),
        (json!({"kv-version": "1"}), "<path:kv/data/b#k#3>", json!({"path": "kv/data/b"})),
    ] {
        let outcome = with_plugin(settings, "stringData", text);
        assert_eq!(
            outcome.specs["s"]["sources"].as_object().unwrap().values().next().unwrap()["vault"],
            expected,
            "{text}"
        );
    }
}

#[test]
fn the_text_around_placeholders_stays_text() {
    let text = "{% raw %} {{ x }} {# 1 < 2 <b>\n  {<path:kv/data/in#it\"s | indent 2>}\n";
    let made = rendered(with_plugin(json!({}), "stringData", text).key("s", "k"), "v_in", &[("it\"s", "a\nb")]);
    assert_eq!(made, "{% raw %} {{ x }} {# 1 < 2 <b>\n  {a\n  b}\n");
}

#[test]
fn what_has_no_equivalent_is_reported_and_left() {
    for (text, expected) in [
        ("<path:kv/data/a#k | jsonPath {.a}>", "stringData.k: uses the modifier `jsonPath`"),
        ("<path:kv/data/a#k | sha256sum>", "`sha256sum`, which has no equivalent"),
        ("<path:kv/data/a#k#AWSCURRENT>", "version is no number"),
        ("<path:kv/../a#k>", "whose path must not"),
        ("<tls.pem>", "no avp.kubernetes.io/path"),
        ("ENC[AES256_GCM,data:x]", "still encrypted"),
    ] {
        let outcome = with_plugin(json!({}), "stringData", text);
        assert!(outcome.problems.contains(expected) && outcome.patches.is_empty(), "{text}: {}", outcome.problems);
    }
}

#[test]
fn a_secret_beside_a_placeholder_goes_to_vault_and_not_to_git() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "canary".repeat(10));
    for text in ["db_password = \"canary\"\n", "url: db://app:canary@host/\n", "auth canary-known\n", &key] {
        let config = format!("{text}api_key: \"<path:kv/data/a#k>\"\n");
        let outcome = migrated(&[secret("s", &[("config", &config), ("token", "canary-known")])], &options());
        assert_eq!(outcome.key("s", "config")["template"], "{{ vault[\"config.1\"] }}{{ a.k }}\"\n", "{text}");
        assert!(outcome.in_vault("secret/apps/s", "config.1").starts_with(text) && !outcome.shown.contains("canary"));
    }
    let harmless = with_plugin(
        json!({}),
        "stringData",
        "password: <path:kv/data/a#k>\nurl: db://app:<path:kv/data/a#k>@host:5432",
    );
    assert!(harmless.stored.is_empty() && harmless.notes.contains("see that it holds no secret"));
    let after = with_plugin(json!({"path": "kv/data/a"}), "stringData", "<password>canary</password>");
    assert!(after.problems.contains("if the plugin has run") && !after.shown.contains("canary"));
}
