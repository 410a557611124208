//! The end-to-end tests compare each function with Go's own. These cover the syntax, and what is refused.

use super::*;
use crate::manifests::convert::stores::testing::rendered;

struct Strings;

impl Data for Strings {
    fn path(&self) -> &[&str] {
        &[]
    }

    fn holds_only_strings(&self) -> bool {
        true
    }

    fn value(&self, key: &str) -> Result<Option<String>, String> {
        Ok((key != "never").then(|| field_of("db", key)))
    }
}

const DB: [(&str, &str); 1] = [("db", r#"{"user": "app", "tls": false, "port": 0, "empty": "", "a\"}}": "odd"}"#)];

#[test]
fn text_stays_text() {
    for (template, expected) in [
        ("{% raw %}{# c #}{{ .user }}", "{% raw %}{# c #}app"),
        (r#"{"a":{ {{- .user }}}"#, r#"{"a":{app}"#),
        (r#"{{ "{{ db.user }}" }}{{ `\n"` }}"#, r#"{{ db.user }}\n""#),
        (r#"{{ index . "a\"}}" }}"#, "odd"),
        ("a \n{{- /* }} */ -}}\n b\r\n\n", "ab\r\n\n"),
        ("{{/* only a comment */}}", ""),
        (r#"{{ printf "%s%%{{" .user }}"#, "app%{{"),
    ] {
        assert_eq!(rendered(&translate_key(template, &Strings).unwrap(), &DB), expected, "{template}");
    }
}

#[test]
fn a_value_is_a_string_whatever_its_json_type() {
    for (template, expected) in [
        ("{{ if .tls }}set{{ end }}{{ if .empty }}wrong{{ end }}", "set"),
        (r#"{{ .port | default "80" }}"#, "0"),
        (r#"{{ if eq .tls "false" }}off{{ end }}"#, "off"),
        ("{{ .port | toJson }}", r#""0""#),
        (r#"[{{ index . "missing" }}{{ index . "never" }}]"#, "[]"),
    ] {
        assert_eq!(rendered(&translate_key(template, &Strings).unwrap(), &DB), expected, "{template}");
    }
}

#[test]
fn what_has_no_exact_equivalent_is_refused_without_quoting_the_text() {
    let doubling = format!("{{{{ $a := .user }}}}{}", "{{ $a := print $a $a }}".repeat(64));
    let deep = format!("{{{{ {}.user }}}}", "(".repeat(100_000));
    for (template, expected) in [
        (r#"{{ "canary" | upper }}"#, "`upper`"),
        ("{{ .user | quote }}", "`quote`"),
        ("{{ range . }}canary{{ end }}", "`range`"),
        ("{{ with .user }}{{ . }}{{ end }}", "`with`"),
        ("{{ . | toJson }}", "all values"),
        ("{{ .never }}", "never fetched"),
        ("{{ .user.name }}", "inside a value"),
        ("{{ or .empty .user }}", "condition as a value"),
        (r#"{{ printf "%q canary" .user }}"#, "`printf`"),
        (r#"{{ printf "%s" .user .user }}"#, "`printf`"),
        ("{{ if .user }}{{ $a := .user }}{{ end }}", "wrong"),
        ("{{ $a := .user }}{{ $a = .tls }}", "wrong"),
        ("{{ indent 010 .user }}", "wrong"),
        ("{{ if .user }}canary", "without an `end`"),
        ("{{ end }}", "`end`"),
        (r#"{{ "canary"#, "wrong"),
        ("{{ é", "wrong"),
        ("{{}}", "wrong"),
        (&doubling, "too long"),
        (&deep, "too deeply"),
    ] {
        let why = translate_key(template, &Strings).unwrap_err();
        assert!(why.contains(expected) && !why.contains("canary"), "{template:.80}: {why}");
    }
}

#[test]
fn a_whole_source_is_written_as_go_writes_json() {
    let json = r#"{"z": "<a>&\u2028\n", "n": 2.50, "in": {"b": [true]}, "s": "1"}"#;
    let expected = r#"{"in":{"b":[true]},"n":2.50,"s":"1","z":"\u003ca\u003e\u0026\u2028\n"}"#;
    assert_eq!(rendered(&json!({"template": json_object("db")}), &[("db", json)]), expected);
}
