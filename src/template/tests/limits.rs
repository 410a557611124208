//! Templates that ask for too much time, memory or stack.

use std::thread;

use proptest::prelude::*;

use super::language::render;
use super::*;

const WORK: &str = "too much work";
const RESULT: &str = "past the limit of 1 MiB";
const CONSTANTS: &str = "holds only constants";

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let error = render(text).map(|output| output.len()).expect_err(text);
    assert!(error.contains(words), "{text}: {error}");
}

#[test]
fn a_huge_loop_or_output_is_refused() {
    assert_refused("{% for i in range(1000000000000) %}{% endfor %}", "10000 items");
    assert_refused(&("{% for i in range(999) %}".repeat(8) + &"{% endfor %}".repeat(8)), WORK);
    assert_refused("{% for c in big.value %}{% endfor %}", WORK);
    assert_refused("{{ big.value }}{{ big.value }}", RESULT);
    assert_refused(&"{{ big.value }}".repeat(1000), WORK);
    assert_refused(&format!("{{% set s %}}{}{{% endset %}}", "{{ big }}".repeat(1000)), WORK);
    assert_refused("{% for i in range(17) %}{{ i | bcrypt }}{% endfor %}", "16 bcrypt calls");
    render("{% for i in range(16) %}{{ i | bcrypt }}{% endfor %}").unwrap();
    assert_eq!(render("{{ big.value | b64encode | b64decode | trim | b64encode }}").unwrap().len(), 800_000);
}

#[test]
fn work_that_costs_one_step_cannot_be_repeated_without_end() {
    for body in ["s == t", "'x' in s", "s is endingwith(t)", "s | length"] {
        let start = "{% set s = big.value %}{% set t = s ~ '' %}{% for i in range(9999) %}";
        assert_refused(&format!("{start}{{% if {body} %}}{{% endif %}}{{% endfor %}}"), WORK);
    }
    let looping = |body: &str| format!("{{% for i in range(1500) %}}{{{{ {body} }}}}{{% endfor %}}");
    render(&looping("db['user']")).unwrap();
    for body in ["db.user[2]", "db.user.2", "db.user[-1:]"] {
        assert_refused(&looping(body), WORK);
    }
}

#[test]
fn a_value_cannot_be_doubled_without_end() {
    for (step, words) in [
        ("s ~ s", WORK),
        ("[s, s] | join", RESULT),
        ("[s, s] | tojson", RESULT),
        ("s | replace('', s)", RESULT),
        ("s | join(s)", RESULT),
        ("s | b64encode | b64encode", RESULT),
        ("s | lines | string", WORK),
        ("s + s", "not available"),
        ("s * 1000", "not available"),
        ("9 ** 999999", "not available"),
        ("'%999999999s' | format(s)", "no filter `format`"),
        ("namespace(a=s, b=s)", "no function `namespace`"),
        ("s, s", "comma"),
        ("[s]", CONSTANTS),
        ("0 or [s]", CONSTANTS),
        ("(s, s)", CONSTANTS),
        ("{'a': s, 'b': s}", CONSTANTS),
        ("none | default([s, s], true)", CONSTANTS),
        ("[[s, s] ~ ''] | join", CONSTANTS),
        ("{[s, s]: 1} | tojson", CONSTANTS),
    ] {
        assert_refused(&format!("{{% set s = db.odd %}}{}", format!("{{% set s = {step} %}}").repeat(100)), words);
    }
    assert_refused("{% for s in [[db, db]] %}{% endfor %}", CONSTANTS);
    assert_refused("{% with s = [db, db] %}{% endwith %}", CONSTANTS);
    assert_refused("{% for s in [1] recursive %}{% endfor %}", "recursive");
    assert_refused("{{ big.value | replace(',', '\n') | indent(1000) }}", RESULT);
    assert_refused("{{ 'a' | indent(99999999999, true) }}", "1024 columns");
    assert_refused("{{ big.value | split(',') }}", "10000 items");
    assert_refused("{{ big.value | sort }}", WORK);
    assert_refused("{{ big.value | urlencode }}", RESULT);
    assert_refused("{{ big.value[::-1] }}", "step");
}

#[test]
fn a_loop_carries_nothing_from_one_turn_to_the_next() {
    assert_eq!(
        render("{% set s = 'a' %}{% for i in range(3) %}{% set s = s ~ s %}{{ s }},{% endfor %}").unwrap(),
        "aa,aa,aa,"
    );
}

#[test]
fn nesting_past_the_limits_is_refused() {
    assert_refused(&format!("{{{{ {}1{} }}}}", "(".repeat(9), ")".repeat(9)), "limit of 8");
    assert_refused(&"{% if 1 %}".repeat(9), "limit of 8");
    assert_refused(&format!("{{% if 0 %}}{}", "{% elif 0 %}".repeat(65)), "64 elif");
    assert_refused(&format!("{{% set s = [1] %}}{}", "{% set s = s[0:] %}".repeat(65)), "64 slices");
    for chain in ["-", "not ", "1~", "1 if 1 else "] {
        assert_refused(&format!("{{{{ {}1 }}}}", chain.repeat(1000)), "256 words");
    }
    assert_refused(&" ".repeat(16 * 1024 + 1), "16 KiB");
}

#[test]
fn the_deepest_template_that_is_allowed_needs_half_of_a_threads_stack() {
    let chains = [("-", "1", ""), ("not ", "1", ""), ("", "1", "|trim"), ("1~", "1", ""), ("0 if 0 else ", "1", "")];
    for (before, middle, after) in chains {
        let links = 238 / (before.split_whitespace().count() + before.matches('~').count() + 2 * after.len().min(1));
        let chain = format!("{}{middle}{}", before.repeat(links), after.repeat(links));
        let tag = format!("{{{{ {}{chain}{} }}}}", "(".repeat(8), ")".repeat(8));
        let open = format!("{{% if 0 %}}{}{{% else %}}", "{% elif 0 %}".repeat(8)).repeat(8);
        let text = format!("{open}{tag}{}", "{% endif %}".repeat(8));
        thread::Builder::new().stack_size(1 << 20).spawn(move || render(&text).unwrap()).unwrap().join().unwrap();
    }
}

fn expression() -> impl Strategy<Value = String> {
    let atoms = ["db", "db.password", "db.binary", "db.lines", "db.nope", "s", "''", "'é'", "0", "-1", "2.5", "none"];
    let atoms = [&atoms[..], &["[]", "[1, 'a']", "range(3)", "9223372036854775807", "-9223372036854775808"]].concat();
    let shapes = "A~B; A[B]; A[B:]; A[:B]; A-B; A%B; A//B; A<B; A in B; A if B; [A,B]|join; {A:B}|tojson; A|default(B); \
                  A|int; A|int(base=B); A|sort; A|sort(attribute=B); A|items; A|first; A|last; A|split(B); A|trim(B); \
                  A|indent(B); A|replace(B,A); A|join(B); A|title; A|b64decode; A|length; range(A,B); A is odd";
    prop::sample::select(atoms).prop_map(str::to_owned).prop_recursive(3, 8, 2, move |inner| {
        (prop::sample::select(Vec::from_iter(shapes.split("; "))), inner.clone(), inner)
            .prop_map(|(shape, a, b)| shape.replace('A', &format!("({a})")).replace('B', &format!("({b})")))
    })
}

fn is_sound(outcome: &Result<String, String>) -> bool {
    outcome.as_ref().err().is_none_or(|error| !error.contains("canary") && !error.contains("engine failed"))
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_expression_ends_without_a_panic_or_a_leak(first in expression(), second in expression()) {
        let outcome = render(&format!("{{% set s = {first} %}}{{{{ {second} }}}}"));
        prop_assert!(is_sound(&outcome), "{outcome:?}");
    }

    /// The rules bind only if they see every tag that the engine runs.
    #[test]
    fn no_arrangement_of_delimiters_hides_a_tag_from_the_rules(pieces in prop::collection::vec(prop::sample::select(vec![
        "{{ 6*7 }}", "{{", "}}", "{%", "%}", "{#", "#}", "{", "}", "-", "+", "'", "\"", "\\", " ", "\n", "é", "raw", "endraw",
        "{% raw %}", "{% endraw %}", "{#-", "{{ '", "' }}", "1",
    ]), 0..8), at in any::<prop::sample::Index>()) {
        let (before, after) = pieces.split_at(at.index(pieces.len() + 1));
        let outcome = render(&format!("{}{{{{ 6*7 }}}}{}", before.concat(), after.concat()));
        prop_assert!(is_sound(&outcome) && !outcome.is_ok_and(|output| output.contains("42")));
    }
}
