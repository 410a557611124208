//! JSON's types, which fields a template depends on, and advice on spelling.

use std::collections::BTreeMap;

use super::*;

const JSON: [(&str, &str); 14] = [
    ("tls", "false"),
    ("on", "true"),
    ("zero", "0"),
    ("nine", "9"),
    ("port", "8080"),
    ("ratio", "2.50"),
    ("huge", "123456789012345678901234567890123456789012345678901"),
    ("huger", "123456789012345678901234567890123456789012345678902"),
    ("hosts", r#"["b","a"]"#),
    ("ports", "[443,80,2.50]"),
    ("empty", "[]"),
    ("db", r#"{"gone":null,"opts":{"n":1.10},"ssl":false,"user":"app","word":"false"}"#),
    ("nodes", r#"[{"name":"y","rank":10},{"name":"x","rank":9}]"#),
    ("pairs", r#"[["a",1],["b",null]]"#),
];
const TEXT: [(&str, &str); 5] =
    [("word", "false"), ("list", "[1]"), ("access-key", CANARY), ("ca.crt", CANARY), ("key-1", CANARY)];

/// `v.doc` holds the JSON `doc`.
pub(super) fn render_with(text: &str, doc: &str) -> Result<String, String> {
    let json = JSON.into_iter().chain([("doc", doc)]);
    let fields: Fields = json.clone().chain(TEXT).map(|(name, text)| (name.into(), Hidden::new(text))).collect();
    let nulls = ["nothing".to_owned()];
    let source = Source { fields: &fields, json: json.map(|(name, _)| name).collect(), nulls: &nulls };
    let output = Template::parse(text).and_then(|it| it.render(&BTreeMap::from([("v", source)]), Clone::clone));
    output.map(|output| String::from_utf8(output.expose().to_vec()).unwrap()).map_err(|error| error.0)
}

pub(super) fn render(text: &str) -> Result<String, String> {
    render_with(text, "1")
}

#[track_caller]
pub(super) fn assert_renders(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(render(text).as_deref(), Ok(*expected), "{text}");
    }
}

#[test]
fn conditions_see_types() {
    let true_ones = "v.on; v.port; v.ratio; v.huge; v.hosts; v.db; v.word; v.db.word; not v.tls; v.tls | string; \
        v.tls | upper; v.tls ~ ''; v.tls == false; v.tls == 'false'; v.port == 8080; v.port == '8080'; v.ratio == 2.5; \
        v.port > v.nine; v.port > 1024; v.nine < 10 < 11; v.nine <= 9 < 11; v.nine == 9 < 11; \
        v.port > v.nine < 10; v.port >= v.nine < 10; 'a' in v.hosts != 1; ',' not in v.hosts != 1; v.huge != v.huger; v.huge < v.huger; v.huge > 1; \
        v.nine % 2 == 1; -v.nine < 0; v.port is even; v.nine is odd; v.huge is odd; \
        v.huger is even; v.word is string; v.nothing is none; \
        v.nothing == none; v.nothing is undefined; v.db.gone is none; v.hosts == ['b', 'a']; v.empty == []; \
        v.ports[:2] == [443, 80]; v.db.opts == {'n': 1.1}; 'a' in v.hosts; 80 in v.ports; '80' in v.ports; \
        v.port in [80, 8080]; v.port in ['8080']; v.port in '8080,1'; 'user' in v.db; 'gone' in v.db; 'tls' in v; \
        '\"a\"' in v.hosts; 44 not in v.ports; v.db.opts.n == '1.10'";
    let false_ones = "v.tls; v.zero; v.empty; v.nothing; v.db.ssl; v.db.gone; v.tls or v.zero; v.on and v.tls; \
        v.word == false; v.list == [1]; v.ratio == '2.5'; v.port is string; v.nothing is defined; 'nothing' in v; \
        v.nothing == 'null'; ',' in v.hosts; 'app' in v.db; v.hosts == ['b']; v.hosts == ['b', 'a', 'c']; \
        v.tls | default('x'); v.pairs[1][1]; 1 < v.port < 10; v.nine != 9 < 11";
    for (conditions, expected) in [(true_ones, "on"), (false_ones, "off")] {
        for condition in conditions.split("; ") {
            let text = format!("{{% if {condition} %}}on{{% else %}}off{{% endif %}}");
            assert_eq!(render(&text).as_deref(), Ok(expected), "{condition}");
        }
    }
    for zero in ["0.0", "-0", "0e5", "{}"] {
        assert_eq!(render_with("{{ 'on' if v.doc else 'off' }}", zero).unwrap(), "off", "{zero}");
    }
}

#[test]
fn loops_indexes_attributes_and_list_filters_see_types() {
    assert_renders(&[
        ("{{ v.hosts | join(',') }} {{ v.db.user }} {{ v['db']['opts'].n }}", "b,a app 1.10"),
        ("{% for h in v.hosts if h != 'x' %}{{ loop.index }}{{ h }}{% endfor %}", "1b2a"),
        ("{% for h in v.empty %}x{% else %}none{% endfor %}", "none"),
        ("{% for k, n in v.pairs %}{{ k }}={{ n | default('-') }} {% endfor %}", "a=1 b=- "),
        ("{% for k, n in v.db | items if n %}{{ k }} {% endfor %}", "opts user word "),
        ("{{ v.hosts[0] }}{{ v.hosts[-1] }}{{ v.hosts[v.zero] }}{{ v.hosts[1:] | join }}", "baba"),
        ("{{ v.hosts | first }}{{ v.ports | last }} {{ v.hosts | length }} {{ v.db | length }}", "b2.50 2 5"),
        ("{{ v.hosts | sort | join }} {{ v.ports | sort(reverse=true) | join(' ') }}", "ab 443 80 2.50"),
        ("{% for n in v.nodes | sort(attribute='rank') %}{{ n.name }}{% endfor %}", "xy"),
        (
            "{{ v.ports | sort | tojson }} {{ v.db.opts | tojson }} {{ v.db.gone | tojson }}",
            r#"[2.50,80,443] {"n":1.10} null"#,
        ),
        ("{% set d = v.db %}{{ d.user }} {{ (v.nope | default(v.db)).user }}", "app app"),
        (
            "{{ v.tls or 'x' }} {{ v.ratio or 'x' }} {{ v.tls and 'x' }} {{ v.zero | default(1, true) }}",
            "x 2.50 false 1",
        ),
        ("{{ range(v.nine) | length }} {{ 'a' | indent(v.nine, first=v.on) }}", "9          a"),
        ("{{ {0: 'n'}[v.zero] }}{{ {'0': 't'}[v.zero] }} {{ v.port - 80 }}", "nt 8000"),
    ]);
}

#[test]
fn text_stays_what_the_provider_sent() {
    assert_renders(&[
        ("{{ v.tls }} {{ v.ratio }} {{ v.hosts }} {{ v.ratio ~ v.on }}", r#"false 2.50 ["b","a"] 2.50true"#),
        ("{{ v.port | tojson }} {{ v.hosts | tojson }}", r#""8080" "[\"b\",\"a\"]""#),
        ("{{ v.port | length }} {{ v.port[:2] }} {{ v.ratio | int }} {{ v.tls | upper }}", "4 80 2 FALSE"),
        ("{{ v.list | length }} {{ v.list[0] }} {{ v.hosts | string | length }}", "3 [ 9"),
        ("{{ v.nothing | default('d') }} {{ v.tls | default('d') }}", "d false"),
    ]);
}

#[test]
fn a_slice_that_cuts_both_ends_off_a_whole_field_cuts_its_text() {
    assert_renders(&[
        ("{{ v.ports[1:-1] }}|{{ v.empty[1:-1] }}|{{ v.hosts[2:-2] }}", r#"443,80,2.50||b","a"#),
        (r#"{{ v.hosts[1:-1] | replace('"', '') }} {{ v.db[1:-1][:11] }}"#, r#"b,a "gone":null"#),
        ("{% set p = v.ports %}{{ p[1:-1] | split(',') | last }} {{ p[1:-1] | length }}", "2.50 11"),
        ("{{ v.ports[1:][:-1] | join }} {{ v.ports[0:-1] | join(',') }} {{ v.ports[1:2] | join }}", "80 443,80 80"),
    ]);
    assert_eq!(render_with("{{ v.doc.list[1:-1] | join }}", r#"{"list":[1,2,3]}"#).unwrap(), "2");
}

#[test]
fn what_is_null_or_missing_is_never_printed() {
    for use_ in ["", "~ ''", "| string", "| upper", "| trim", "| tojson", "| b64encode", "| bcrypt", "or v.nothing"] {
        let error = render(&format!("{{{{ v.nothing {use_} }}}}")).unwrap_err();
        assert_eq!(error, "field \"nothing\" of `v` is null; give it a default", "{use_}");
    }
    for text in ["{{ v.db.gone }}", "{{ v.pairs[1] | join }}"] {
        assert_eq!(render(text).unwrap_err(), "a value is null; give it a default", "{text}");
    }
    for use_ in [
        "v.nothing | join",
        "v.nothing > 1",
        "1 in v.nothing",
        "v.huge % 2",
        "v.db.nope",
        "v.hosts[2]",
        "'' | indent(v.nothing)",
    ] {
        render(&format!("{{{{ {use_} }}}}")).expect_err(use_);
    }
    for use_ in ["1 if v.nope", "v.nope or 1", "v.nope == v.nope", "1 == v.nope", "v.nope in v.hosts", "1 in v.nope"] {
        let error = render(&format!("{{{{ v.port }}}}\n{{{{ {use_} }}}}")).unwrap_err();
        assert_eq!(error, "line 2: `v` has no field \"nope\"", "{use_}");
    }
}

#[test]
fn large_or_deep_json_is_paid_for_or_refused() {
    let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    assert_eq!(render_with("{{ v.doc | length }}", &zeros(10_000)).unwrap(), "10000");
    let megabyte = zeros(500_000);
    assert!(render_with("{{ v.doc | length }}", &megabyte).unwrap_err().contains("limit of 10000 items"));
    assert_eq!(render_with("{% if v.doc %}{{ v.doc }}{% endif %}", &megabyte).unwrap(), megabyte);

    let lists = format!("[{}]", vec![zeros(10_000); 50].join(","));
    let all = "{% for list in v.doc %}{{ list | length }}{% endfor %}";
    assert!(render_with(all, &lists).unwrap_err().contains("too much work"));

    let deep = |inner: &str| format!("{}{inner}{}", "[".repeat(200_000), "]".repeat(200_000));
    assert_eq!(render_with("{{ v.doc[0][0] | tojson | length }}", &deep("")).unwrap(), "399996");
    let descent = format!("{{% set d = v.doc %}}{}", "{% set d = d | first %}".repeat(100));
    assert!(render_with(&descent, &deep("")).unwrap_err().contains("too much work"));
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(40), "]".repeat(40));
    let two = format!("[{},{}]", nested("1"), nested("2"));
    assert!(render_with("{{ v.doc[0] == v.doc[1] }}", &two).unwrap_err().contains("limit of 32"));
}

#[test]
fn a_loop_pays_once_for_a_map_and_goes_as_far_as_one_over_text() {
    let map: BTreeMap<_, _> = (0..300).map(|i| (format!("key{i}"), "x".repeat(100))).collect();
    let doc = serde_json::to_string(&map).unwrap();
    assert_eq!(render_with("{% for k in v.doc %}{{ v.doc[k] }}{% endfor %}", &doc).unwrap().len(), 30_000);

    let looping = |count: usize, field: &str| {
        let text = format!("{{% for i in range({count}) if i != 1 and {field} %}}{{% endfor %}}");
        language::render(&text).is_ok() || render(&text).is_ok()
    };
    let longest = (1..100).map(|hundreds| hundreds * 100).take_while(|count| looping(*count, "db.user")).last();
    assert!(looping(longest.unwrap(), "v.port"));
}

#[test]
fn dependencies_are_pairs_of_a_source_and_a_field() {
    for (text, may_read, asks_for) in [
        ("{{ root['tls.key'] }}", true, true),
        ("{{ root['ca.crt'] }}{{ client['tls.key'] }}", false, false),
        ("tls.key: {{ root['ca.crt'] }} {# root['tls.key'] #}", false, false),
        ("{{ root | tojson }}", true, false),
        ("{% set r = root %}{{ r['ca.crt'] }}{{ client['tls.key'] }}", true, false),
        ("tls.key: {{ root | tojson }} {# 'tls.key' #} {{ 'no tls.key' }}", true, false),
        ("{% set r = root %}{{ r['tls.key'] }}", true, true),
        ("{% set client = root %}{{ client['tls.key'] }}", true, true),
        ("{{ (client or root)['tls.key'] }}", true, true),
        ("{% for key in ['tls.key'] %}{{ root[key] }}{% endfor %}", true, true),
        ("{{ root['ca.crt'] }}{% if 0 %}{% set root = 1 %}{% endif %}{{ root['tls.key'] }}", true, true),
    ] {
        let template = Template::parse(text).unwrap();
        assert_eq!(template.may_read("root", "tls.key"), may_read, "{text}");
        assert_eq!(template.asks_for("root", "tls.key"), asks_for, "{text}");
    }
    assert!(Template::parse("{% set k = key %}{{ k.private }}").unwrap().asks_for("key", "private"));
}

#[test]
fn a_field_with_a_hyphen_or_a_dot_gets_advice() {
    for (text, advice) in [
        ("{{ v.access-key }}", r#"write v["access-key"]"#),
        ("{{v.key-1|trim-}}", r#"write v["key-1"]"#),
        ("\n{{ v.ca.crt }}", r#"write v["ca.crt"]"#),
        ("{{ v.db.expires-in }}", r#"write v.db["expires-in"]"#),
    ] {
        let error = render(text).unwrap_err();
        assert!(error.ends_with(advice) && !error.contains(CANARY), "{text}: {error}");
    }
    assert_eq!(render("v.a-b {{ v.no.pe ~ 'v.a-b' }}").unwrap_err(), "line 1: `v` has no field \"no\"");

    let template = Template::parse("{{ v.aws-access-key }} {{ other.x }}").unwrap();
    let advice = r#"if you mean the field "aws-access-key", write v["aws-access-key"]"#;
    assert_eq!(template.hint_for("access").as_deref(), Some(advice));
    assert_eq!(template.hint_for("other"), None);
}
