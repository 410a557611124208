//! The filters that read and write JSON, YAML and `.env` files.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{types::*, *};

/// `v.text` holds this string, and the source has nothing of another type.
fn render_text(template: &str, text: &str) -> Result<String, String> {
    let fields = Fields::from([("text".into(), Hidden::new(text))]);
    let sources = BTreeMap::from([("v", Source::text(&fields))]);
    let output = Template::parse(template).and_then(|template| template.render(&sources, Clone::clone));
    output.map(|output| String::from_utf8(output.expose().to_vec()).unwrap()).map_err(|error| error.0)
}

#[track_caller]
fn assert_refused(result: Result<String, String>, words: &str) {
    let message = result.expect_err(words);
    assert!(message.contains(words) && !message.contains(CANARY), "{message}");
}

#[test]
fn parsed_text_has_types_even_where_no_source_has() {
    let template = "{% set d = v.text | FILTER %}{{ 'on' if d.tls or d.none or d.empty else 'off' }} {{ d.ratio }} \
                    {% for host in d.hosts %}{{ host }};{% endfor %} {{ d.hosts | tojson }}";
    let json = r#" {"tls": false, "none": null, "empty": [ ], "ratio": 2.50, "hosts": ["a \" b\\", "c d"]} "#;
    let yaml = "tls: False\nnone:\nempty: []\nratio: 2.50\nhosts:\n- a \" b\\\n- 'c d' # comment\n";
    for (filter, text) in [("fromjson", json), ("fromyaml", json), ("fromyaml", yaml)] {
        let output = render_text(&template.replace("FILTER", filter), text);
        assert_eq!(output.as_deref(), Ok(r#"off 2.50 a " b\;c d; ["a \" b\\","c d"]"#), "{filter}");
    }
    assert_eq!(render_text("{{ v.text | fromjson }}", r#""é\n""#).as_deref(), Ok("é\n"));
    assert_refused(render_text("{{ v.text | fromjson }}", &format!("{{{CANARY}")), "not valid JSON");
}

#[test]
fn fromyaml_follows_aliases_and_merges_and_keeps_odd_scalars_as_text() {
    for (yaml, json) in [
        (
            "[no, 0755, 0x1F, 1e3, -1, .inf, '1', !!str 2, ~, -a]",
            r#"["no","0755","0x1F",1e3,-1,".inf","1","2",null,"-a"]"#,
        ),
        ("\u{feff}a: |\n  x\n  y\n", r#"{"a":"x\ny\n"}"#),
        ("{a: &x [1], b: *x, 3: 4}", r#"{"3":4,"a":[1],"b":[1]}"#),
        ("[&x {a: 1, b: 1}, {a: 2, <<: [*x, {b: 3, c: 3}]}]", r#"[{"a":1,"b":1},{"a":2,"b":1,"c":3}]"#),
        ("", "null"),
    ] {
        assert_eq!(render_text("{{ v.text | fromyaml | tojson }}", yaml).as_deref(), Ok(json));
    }
}

#[test]
fn fromyaml_refuses_what_is_ambiguous_or_unbounded() {
    let bomb: String = (1..30).map(|i| format!("a{i}: &a{i} [{}]\n", format!("*a{},", i - 1).repeat(9))).collect();
    let wide = format!("- &a {}\n{}", "x".repeat(500_000), "- *a\n".repeat(50_000));
    for (yaml, words) in [
        (format!("a: [{CANARY}"), "not valid YAML"),
        (format!("{{{CANARY}: 1, {CANARY}: 2}}"), "a key twice"),
        ("a: 1\n---\nb: 2".into(), "more than one document"),
        ("{[a]: 1}".into(), "as a key"),
        ("{<<: 1}".into(), "other than maps"),
        ("&a [*a]".into(), "alias"),
        (format!("a0: &a0 lol\n{bomb}"), "limit of 1 MiB"),
        (wide, "too much work"),
        (format!("[{}]", "a,".repeat(400_000)), "too much work"),
        ("[".repeat(100_000), "limit of 32"),
        ("- ".repeat(33) + "a", "limit of 32"),
    ] {
        assert_refused(render_text("{{ v.text | fromyaml }}", &yaml), words);
    }
    assert!(render_text("{{ v.text | fromyaml | toyaml }}", &("- ".repeat(32) + "a")).is_ok());
}

#[test]
fn toyaml_writes_blocks_and_keeps_types() {
    assert_renders(&[
        ("{{ {'port': v.port, 'word': v.word, 'on': true} | toyaml }}", "\"on\": true\nport: 8080\nword: \"false\""),
        ("{{ {'a': {'b': v.ports}, 'c': v.empty} | toyaml }}", "a:\n  b:\n    - 443\n    - 80\n    - 2.50\nc: []"),
        ("{{ v.nodes | toyaml }}", "- name: \"y\"\n  rank: 10\n- name: \"x\"\n  rank: 9"),
        ("{{ v.pairs | toyaml }}", "- - \"a\"\n  - 1\n- - \"b\"\n  - null"),
        ("{{ '[1e3, 1.5E-3, true]' | fromjson | toyaml }}", "- 1.0e+3\n- 1.5e-3\n- true"),
    ]);
    assert_eq!(render_text("{{ v.text | toyaml }}", "é\u{85}\u{2028}\n").as_deref(), Ok(r#""é\u0085\u2028\n""#));
    assert_refused(render("{{ [v.absent] | toyaml }}"), "no field");
    assert_refused(render_with("{{ v.doc | toyaml }}", &("[".repeat(5000) + &"]".repeat(5000))), "limit of 32");
    assert_refused(render_text("{{ [v, v, v] | toyaml }}", &"x".repeat(400_000)), "limit of 1 MiB");
    assert_refused(render_text("{{ {v.text: 1} | toyaml }}", &"x".repeat(1025)), "1024 bytes");
}

#[test]
fn dotenv_quotes_each_value_and_refuses_what_a_shell_cannot_hold() {
    let dotenv =
        |arguments: &str, doc: Value| render_with(&format!("{{{{ v.doc | dotenv{arguments} }}}}"), &doc.to_string());
    let doc = json!({"apiKey": "$a \"b\"\n", "it-s": "it's `$a` \\", "n": [1], "none": null});
    let expected = "X_API_KEY='$a \"b\"\n'\nX_IT_S=\"it's \\`\\$a\\` \\\\\"\nX_N='[1]'\n";
    assert_eq!(dotenv("(prefix='X_', case='upperSnake')", doc).as_deref(), Ok(expected));
    assert_renders(&[("{{ {'A': v.port, 'B': true} | dotenv }}", "A='8080'\nB='true'\n")]);
    for (arguments, doc, words) in [
        ("", json!({CANARY: "a"}), "set case or prefix"),
        ("", json!({"1a": "a"}), "set case or prefix"),
        ("", json!({"a": format!("{CANARY}\0")}), "NUL"),
        ("", json!([CANARY]), "a whole source or a map"),
        ("(case='upperSnake')", json!({"a-b": "1", "aB": "2"}), "two keys"),
        ("(case='title')", json!({}), "upperSnake or lowerSnake"),
    ] {
        assert_refused(dotenv(arguments, doc), words);
    }
}

#[test]
fn sha256_takes_any_bytes_and_pays_for_them() {
    assert_renders(&[
        ("{{ 'abc' | sha256 }}", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("{{ '/w==' | b64decode | sha256 }}", "a8100ae6aa1940d0b663bb31cd466142ebbdbd5187131b92d93818987832eb89"),
    ]);
    let many = "{% for i in range(100) %}{{ v.text | sha256 }}{% endfor %}";
    assert_refused(render_text(many, &"x".repeat(100_000)), "too much work");
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![any::<String>(), "[-:#'\"\\\\ \n\t\u{85}\u{7f}<~yn0-9.e]{0,4}"];
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(|entries| json!(entries)),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_json_comes_back_from_yaml(value in any_json()) {
        let text = render_text("{{ v.text | fromjson | toyaml | fromyaml | tojson }}", &format!("{value:#}")).unwrap();
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
