//! What the rules need from the engine's tokens and syntax tree, which may change with its version.

use std::thread;

use super::language::render;
use super::*;

const CONSTANTS: &str = "a list or map holds only constants, unless tojson, toyaml, dotenv or join follows it";
const ARITHMETIC: &str = "`+` and `*` are not available; `~` joins text";

#[track_caller]
fn variables(text: &str) -> String {
    Template::parse(text).expect(text).variables().join(" ")
}

#[track_caller]
fn refusal(text: &str) -> String {
    Template::parse(text).expect_err(text).0
}

#[test]
fn every_place_that_holds_an_expression_is_checked() {
    let expressions = "X; X.a; X['a']; X.0; X[1]; 'a'[X]; X[1:]; 'a'[X:]; 'a'[:X]; -X; not X; X ~ 1; 1 ~ X; X < 1 < 2; \
                       1 < X < 2; 1 < 2 < X; 1 not in X; X if 1; 1 if X; 1 if 1 else X; X | trim; 1 | trim(X); \
                       1 | indent(width=X); X is odd; X is not odd; 1 is endingwith(X); 1 is endingwith X; range(X); \
                       X(); [X] | join; (1, X) | join; {X: 1} | tojson; {1: X} | tojson; {1: [X]} | tojson";
    let statements = [
        "{% if X %}{% endif %}",
        "{% if 1 %}{{ X }}{% endif %}",
        "{% if 1 %}{% elif X %}{% endif %}",
        "{% if 1 %}{% else %}{{ X }}{% endif %}",
        "{% for i in X %}{% endfor %}",
        "{% for i in [X] %}{% endfor %}",
        "{% for i in 'a' if X %}{% endfor %}",
        "{% for i in 'a' %}{{ X }}{% endfor %}",
        "{% for i in 'a' %}{% else %}{{ X }}{% endfor %}",
        "{% set i = X %}",
        "{% set i | trim(X) %}{% endset %}",
        "{% set i %}{{ X }}{% endset %}",
        "{% with i = X %}{% endwith %}",
        "{% with %}{{ X }}{% endwith %}",
        "{% filter trim(X) | upper %}{% endfilter %}",
        "{% filter trim %}{{ X }}{% endfilter %}",
    ];
    let printed = expressions.split("; ").map(|expression| format!("{{{{ {expression} }}}}"));
    for place in printed.chain(statements.map(str::to_owned)) {
        assert_eq!(variables(&place.replace('X', "(db)")), "db", "{place}");
        assert_eq!(refusal(&place.replace('X', "(6 * 7)")), format!("line 1: {ARITHMETIC}"), "{place}");
    }
}

/// The variables go into stored digests, so these scopes hold even where the engine's differ.
#[test]
fn a_name_is_bound_from_its_tag_to_the_end_of_the_enclosing_for_or_with() {
    for (text, expected) in [
        ("{% if 0 %}{% set a = 1 %}{% else %}{{ a }}{% endif %}{{ a }}", ""),
        ("{% filter trim %}{% set a = 1 %}{% endfilter %}{{ a }}", ""),
        ("{% set a %}{{ a }}{% endset %}{% set b | trim(b) %}{% endset %}", "b"),
        ("{% with %}{% set a = 1 %}{% endwith %}{{ a }}", "a"),
        ("{% for a, (b, c) in d %}{% else %}{{ a ~ b ~ c ~ loop }}{% endfor %}", "d"),
        ("{% for a in a %}{% set b = 1 %}{% endfor %}{{ b ~ loop }}", "a b loop"),
        ("{% set a.b = 1 %}{{ a ~ b }}", ""),
    ] {
        assert_eq!(variables(text), expected, "{text}");
    }
}

#[test]
fn a_refusal_names_the_first_line_of_its_tag() {
    for (tag, expected) in [
        ("{{ 1 ~\n[db] }}", CONSTANTS),
        ("{{\n[range(3)] }}", CONSTANTS),
        ("{{\n['a' | indent(9)] }}", CONSTANTS),
        ("{{\n[[1, db] | join] }}", CONSTANTS),
        ("{{\n[db][0:] | join }}", CONSTANTS),
        ("{% for i in\n(db, db) %}{% endfor %}", CONSTANTS),
        ("{{\nrange(*db) }}", ARITHMETIC),
        ("{{\n1 | indent(**db) }}", ARITHMETIC),
        ("{{\n1 < 2 < 3 + 4 }}", ARITHMETIC),
        ("{% with a = 1,\nb = 2 %}{% endwith %}", "a comma must stand inside brackets"),
        ("{% set range = 1 %}{{\nrange(1) }}", "there is no function `range`"),
        ("{% for i in 1.\nrecursive %}{% endfor %}", "recursive loops are not available"),
        ("{{ 1. and\n[db] }}", CONSTANTS),
        ("{% do\nrange(1) %}", "`do` is not available; use if, for, set, with, filter or raw"),
        ("{{\ndb.2fa }}", "syntax error: a number holds only digits; write such a field as source[\"2fa\"]"),
        ("{{\ndb.0b1 }}", "syntax error: a number holds only digits; write such a field as source[\"2fa\"]"),
        ("{{\n(1] }}", "syntax error: unexpected `]`"),
        ("{{\n'\\u12' }}", "syntax error: a string has a bad escape"),
    ] {
        assert_eq!(refusal(&format!("{{{{ 1 }}}}\n{tag}")), format!("line 2: {expected}"), "{tag}");
    }
}

#[test]
fn a_missing_field_is_named_on_any_line_of_its_tag() {
    let text = "{{ db.nope is defined }}\n{{ 'a' ~\ndb.nope\n| trim }}";
    assert_eq!(render(text).unwrap_err(), "line 3: `db` has no field \"nope\"");
    let text = "{{ db.app is defined }}\n{{ db[db.user] }}";
    assert_eq!(render(text).unwrap_err(), "line 2: a name, field or item is not defined");
}

#[test]
fn each_limit_allows_its_own_number() {
    let tokens = |count: usize| format!("{{{{ {}1 }}}}", "-".repeat(count - 1));
    let blocks = |count: usize| "{% set a | indent(width=1) %}".repeat(count) + &"{% endset %}".repeat(count);
    let elifs = |count: usize| format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(count));
    let keyword = |count: usize| format!("{{% set or = 'a' %}}{}", "{{ or[0] }}".repeat(count));
    let subscripts = |count: usize| "{{ db['user'].0 ~ 2.5 }}".repeat(count);
    for (allowed, refused, words) in [
        (tokens(256), tokens(257), "256 words"),
        (blocks(8).repeat(2), blocks(9), "limit of 8"),
        (elifs(64), elifs(65), "64 elif"),
        (subscripts(64), subscripts(65), "64 slices"),
        (keyword(64), keyword(65), "64 slices"),
    ] {
        render(&allowed).unwrap();
        assert!(refusal(&refused).contains(words), "{refused}");
    }
}

#[test]
fn a_deep_template_is_refused_within_half_of_a_threads_stack() {
    let deepest_blocks = format!("{{% if 0 %}}{}{{% else %}}", "{% elif 0 %}".repeat(8)).repeat(8);
    let ends = "{% endif %}".repeat(8);
    for (text, words) in [
        // These are refused before they are parsed.
        (format!("{{{{ {}1 }}}}", "-".repeat(16_000)), "256 words"),
        (format!("{{{{ a{} }}}}", ".a".repeat(8_000)), "256 words"),
        (format!("{{% for {} %}}", "(".repeat(16_000)), "limit of 8"),
        (format!("{{% if 0 %}}{}", "{%elif 0%}".repeat(1_600)), "64 elif"),
        ("{% autoescape 1 %}".repeat(800), "not available"),
        // These fail at the bottom of the deepest tree that is parsed.
        ("{% if 1 %}{% endfor %}".repeat(700), "syntax error"),
        (format!("{deepest_blocks}{{{{ {} }}}}{ends}", "- ".repeat(256)), "syntax error"),
        (format!("{deepest_blocks}{{{{ {}a() }}}}{ends}", "-".repeat(253)), "no function"),
        (format!("{deepest_blocks}{{{{ a(){} }}}}{ends}", "|trim".repeat(126)), "no function"),
    ] {
        let parsing = thread::Builder::new().stack_size(1 << 20).spawn(move || refusal(&text)).unwrap();
        let error = parsing.join().unwrap();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_odd_spellings_that_version_0_1_accepts_still_pass() {
    for (text, expected) in [
        ("{{ in.user ~ or(a) }}", "a"),
        ("{{ a is true }}{{ a is not in [1] }}", "a"),
        ("{{ a | trim.b }}{{ a is odd.b }}", "a"),
        ("{{ (range)(1) }}{{ (a.b)() }}{{ a['b']() }}", "a range"),
        ("{{ -[a] | join }}{{ 1 is odd [b, b] | join }}", "a b"),
        ("{{ a is startingwith [b] }}{{ a is not startingwith [c][0] }}", "a b c"),
    ] {
        assert_eq!(variables(text), expected, "{text}");
    }
    assert_eq!(render("{% for i in 'abc' %}{{ (loop.cycle)(1, 2) }}{% endfor %}").unwrap(), "121");
    for text in ["{{ a is startingwith [b, b] }}", "{{ a is startingwith [[b]] }}", "{{ is and [b] }}"] {
        assert_eq!(refusal(text), format!("line 1: {CONSTANTS}"), "{text}");
    }
}
