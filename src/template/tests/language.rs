use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::*;

pub fn render(text: &str) -> Result<String, String> {
    let fields: [(&str, &[u8]); 8] = [
        ("user", b"app"),
        ("password", CANARY.as_bytes()),
        ("spaced", b" pw "),
        ("lines", b"l1\r\nl2\n\nl3\n"),
        ("odd", "a/b c+é🔑<\"&'>".as_bytes()),
        ("ca.crt", b"{{ db.password }}"),
        ("number", b"007"),
        ("binary", b"\xff\x00\xfe"),
    ];
    let db: Fields = fields.into_iter().map(|(name, value)| (name.to_owned(), Hidden::new(value))).collect();
    static BIG: LazyLock<Fields> = LazyLock::new(|| [("value".to_owned(), Hidden::new("é,".repeat(200_000)))].into());
    let hash = |input: &Hidden| Hidden::new(format!("hash({})", hex(input.expose())));
    let output = Template::parse(text).and_then(|template| {
        template.render(&BTreeMap::from([("db", Source::text(&db)), ("big", Source::text(&BIG))]), hash)
    });
    output.map(|output| String::from_utf8(output.expose().to_vec()).unwrap()).map_err(|error| error.0)
}

#[test]
fn values_come_out_byte_for_byte_and_filters_do_their_jobs() {
    for (text, expected) in [
        ("{{ db.spaced }}|{{ db.lines }}|{{ db.number }}\n", " pw |l1\r\nl2\n\nl3\n|007\n"),
        ("a\r\n{b} {{ db.odd }}\r\n", "a\r\n{b} a/b c+é🔑<\"&'>\r\n"),
        ("{{ db['ca.crt'] }}", "{{ db.password }}"),
        ("{{ db.odd | urlencode }}", "a%2Fb%20c%2B%C3%A9%F0%9F%94%91%3C%22%26%27%3E"),
        ("{{ db.odd | tojson }} {{ db.lines | tojson }}", r#""a/b c+é🔑<\"&'>" "l1\r\nl2\n\nl3\n""#),
        ("{{ db.binary | b64encode }} {{ '/wD+' | b64decode | b64encode }}", "/wD+ /wD+"),
        ("{{ db.binary | urlencode }} {{ db.binary | bcrypt }}", "%FF%00%FE hash(ff00fe)"),
        ("{{ 'YX\\nBw' | b64decode }} {{ (db.user ~ ':x') | b64encode }}", "app YXBwOng="),
        ("{{ db.spaced | trim }} {{ db.user | trim('p') }}", "pw a"),
        ("{{ db.lines | indent(2) }}", "l1\r\n  l2\n\n  l3\n"),
        ("{{ db.lines | indent(1, first=true, blank=true) }}", " l1\r\n l2\n \n l3\n"),
        ("{{ db.nope | default('x') }} {{ db.nope is defined }} {{ '' | default(db.user, true) }}", "x False app"),
        ("{{ db.user | upper }} {{ db.user | title }} {{ db.user | length }} {{ db.number | int }}", "APP App 3 7"),
        ("{{ db.user | replace('p', 'xy') }} {{ db.user | replace('p', '', 1) }} {{ db.user[1:] }}", "axyxy ap pp"),
        ("{{ 'c,a,b' | split(',') | sort(reverse=true) | join('-') }} {{ db.lines | lines | last }}", "c-b-a l3"),
        ("{{ [db.user, 1] | join(':') }} {{ db.user in ['app', 'x'] }}", "app:1 True"),
        ("{{ {'a': {db.user: [db.number, 2.5, none, true]}} | tojson }}", r#"{"a":{"app":["007",2.5,null,true]}}"#),
        ("{% for v in [db.user, db.number] %}{{ v }}{{ ',' if not loop.last }}{% endfor %}", "app,007"),
        ("{% for k, v in db | items if k is startingwith('u') %}{{ k }}={{ v }}{% endfor %}", "user=app"),
        ("{% for i in range(1, 6, 2) -%} {{ i }} {%- endfor %}", "135"),
        ("{% set db = db.user %}{% with a = db %}{{ a }}{% endwith %}", "app"),
        ("{% filter b64encode %}{{ db.user }}{% endfilter %}{% set x | upper %}a{% endset %}{{ x }}", "YXBwA"),
        ("{% if db.user == 'x' %}a{% elif db.user is not none %}b{% else %}c{% endif %}", "b"),
        ("{%- raw %}{{ a * b }}{# {%+ endraw -%} {# {{ * #}{{ '}} \\' * {%' }}", "{{ a * b }}{# }} ' * {%"),
    ] {
        assert_eq!(render(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn an_error_names_the_line_and_what_is_unknown() {
    for (text, expected) in [
        ("a\n{{ nope }}", "line 2: `nope` is not a source"),
        ("{{ nope.user }}", "line 1: `nope` is not a source"),
        ("{# \n #}\n{{ db.nope }}", "line 3: `db` has no field \"nope\""),
        ("{{ db['tls.crt'] | b64encode }}", "line 1: `db` has no field \"tls.crt\""),
        ("{{ db.a | default('') }}\n{{ db.user.x }}", "line 2: a name, field or item is not defined"),
        ("\n{{ db.user | nope }}", "line 2: there is no filter `nope`"),
        ("{{ db.user is nope }}", "line 1: there is no test `nope`"),
        ("{{ debug() }}", "line 1: there is no function `debug`"),
        ("{{ db.user.upper() }}", "line 1: `upper()`: methods are not available; use a filter"),
        ("{% include '/etc/passwd' %}", "line 1: `include` is not available; use if, for, set, with, filter or raw"),
        ("\n\n{{ db.user ", "line 3: syntax error: a tag is not closed"),
        ("{{ db.password | b64decode }}", "line 1: the input of b64decode is not valid base64"),
        ("{{ big.value | bcrypt }}", "line 1: bcrypt takes at most 72 bytes"),
    ] {
        assert_eq!(render(text), Err(expected.to_owned()), "{text}");
    }
}

const FILTERS: [&str; 22] = [
    "b64decode",
    "b64encode",
    "bcrypt",
    "capitalize",
    "first",
    "indent",
    "int",
    "items",
    "join",
    "last",
    "length",
    "lines",
    "lower",
    "replace('a', 'b')",
    "sort",
    "split",
    "string",
    "title",
    "tojson",
    "trim",
    "upper",
    "urlencode",
];

#[test]
fn a_missing_field_never_passes_as_empty() {
    let uses = ["X ~ ''", "[X] | join", "{'a': X} | tojson", "X[1:]", "X == ''", "1 if X", "'a' | replace('a', X)"];
    let uses =
        uses.into_iter().chain(["'a' | split(X)", "['a', 'b'] | join(X)", "'a' | trim(X)", "'' | indent(width=X)"]);
    for expression in uses.map(str::to_owned).chain(FILTERS.map(|filter| format!("X | {filter}"))) {
        let text = format!("{{{{ {} }}}}", expression.replace('X', "db.nope"));
        assert_eq!(render(&text), Err("line 1: `db` has no field \"nope\"".to_owned()), "{text}");
    }
}

#[test]
fn bytes_that_are_not_text_are_never_mangled() {
    for filter in ["", "~ ''", "| string", "| upper", "| trim", "| tojson", "| indent", "| replace('a', 'b')"] {
        let error = render(&format!("{{{{ db.binary {filter} }}}}")).unwrap_err();
        assert_eq!(error, "field \"binary\" of `db` is not UTF-8 text; pass it through b64encode", "{filter}");
    }
    for text in ["{{ '/w==' | b64decode }}", "{{ db | tojson }}", "{{ db }}"] {
        assert_eq!(render(text).unwrap_err(), "a value is not UTF-8 text; pass it through b64encode", "{text}");
    }
}

#[test]
fn no_error_holds_a_value() {
    let uses =
        ["db[X]", "db[X].y", "X | int", "X - 1", "-X", "range(X)", "'' | indent(X)", "X | sort(attribute=X, y=X)"];
    for expression in uses.into_iter().chain(["[1][X]", "X | items", "(X | split)[:X]", "'1' | int(base=X)"]) {
        let error = render(&format!("{{{{ {} }}}}", expression.replace('X', "db.password"))).unwrap_err();
        assert!(!error.contains("canary"), "{expression}: {error}");
    }
    // `app` is a word of the template, and also the value that the lookup missed.
    assert_eq!(render("{{ db[db.user] ~ 'app' }}").unwrap_err(), "line 1: a name, field or item is not defined");
}

#[test]
fn the_variables_are_the_names_that_a_template_does_not_bind() {
    for (text, expected) in [
        ("{{ a.x | default(b['y']) }} {{ c.x[:8] }} {{ 'd' }} {# {{ e }} #}", "a b c"),
        ("{% set a = a.x %}{% set b = 1 %}{{ b }}{% with c = d %}{{ c }}{% endwith %}", "a d"),
        ("{% for k, v in a | items if v is not none %}{{ k }}{{ loop.index }}{% endfor %}{{ k }}", "a k"),
        ("{% filter indent(width=a.n) %}{{ range(2) | join }}{{ true }}{% endfilter %}", "a"),
        ("{{ range.x }} {{ a.if ~ a.is ~ b.in }}", "a b range"),
    ] {
        assert_eq!(Template::parse(text).unwrap().variables().join(" "), expected, "{text}");
    }
    assert!(Template::parse("{% if a %}").unwrap_err().0.starts_with("line 1: syntax error"));
}
