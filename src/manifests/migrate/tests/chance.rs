//! Random text can look like anything else. That changes neither the Component nor the verdict of `check`.

use super::{workloads::workload, *};

fn digits(rng: &mut Rng, length: usize) -> String {
    drawn(rng, length, |rng| rng.digit(10))
}

fn render(text: &str, word: &str) -> Value {
    secret("s", &[("k", &text.replace('#', word))])
}

/// `word` gives what stands for `#` in each render.
fn migrated_chart(text: &str, mut word: impl FnMut() -> String) -> Outcome {
    outcome_of(&enough_renders(usize::MAX, || render(text, &word())), None, &options())
}

#[test]
fn a_draw_that_looks_like_a_name_a_url_a_quote_or_a_time_changes_nothing() {
    let now = jiff::Timestamp::now().as_second().to_string();
    let cases: [(&str, Generator, &str); 5] = [
        ("id=# host=one", |rng| to_base64(&rng.u64(..).to_le_bytes()), "q7Zt2Lmpass="),
        ("id=# host=one", |rng| ascii(rng, 12), "q7Zkey=t2LmX"),
        ("id=# host=one", |rng| ascii(rng, 12), "q7://Zt?2LmX"),
        (r##"{"key":"#","host":"one"}"##, |rng| ascii(rng, 12), r#"q7Zt"2LmX9bR"#),
        ("id=# host=one", |rng| digits(rng, 10), &now),
    ];
    for (text, word, unlucky) in cases {
        let mut rng = Rng::with_seed(1);
        let usual = migrated_chart(text, || word(&mut rng));
        let mut first = Some(unlucky.to_owned());
        let unusual = migrated_chart(text, || first.take().unwrap_or_else(|| word(&mut rng)));
        assert_eq!(unusual.shown, usual.shown, "{unlucky}");
        assert_eq!(usual.misfits(&render(text, unlucky)), "", "{unlucky}");
        assert!(usual.misfits(&render(&text.replace("one", "two"), unlucky)).contains(CHANGED), "{unlucky}");
    }
}

#[test]
fn the_base64_of_digits_is_not_taken_for_a_counter() {
    let text = "id=# host=one";
    let encoded = |rng: &mut Rng| to_base64(digits(rng, 48).as_bytes());
    let outcome = |seed| {
        let mut rng = Rng::with_seed(seed);
        migrated_chart(text, || encoded(&mut rng))
    };
    let first = outcome(0);
    assert_eq!(first.problems, "");
    for seed in 1..20 {
        assert_eq!(outcome(seed).shown, first.shown, "seed {seed}");
    }
}

#[test]
fn a_value_whose_early_draws_look_like_a_counter_gets_more_renders() {
    let mut rng = Rng::with_seed(1);
    let mut count = 0;
    let outcome = migrated_chart("#", || {
        count += 1;
        let start = if (2..=16).contains(&count) { "7".into() } else { alphanumeric(&mut rng, 1) };
        start + &alphanumeric(&mut rng, 15)
    });
    assert_eq!((&*outcome.problems, outcome.key("s", "k")), ("", &json!({"from": "k"})));
}

#[test]
fn a_fixed_secret_beside_a_random_part_leaves_no_trace_in_the_component() {
    let lines = [
        "db://app:FIXED@db/#",
        "https://FIXED@git/repos/#",
        "db://app:a/FIXED@db/#",
        r#"password="{FIXED" id=#"#,
        "https://host/#?sig=FIXED&n=#",
        "db://FIXED:#@db/#",
        r#"user="FIXED" id=#"#,
        "mysql --password=# 'db' -pFIXED",
        "db://app:FIXED#@db/#",
        "#Password=FIXED",
    ];
    for line in lines {
        let text = |fixed| format!("host one\n{}\n", line.replace("FIXED", fixed));
        let mut rng = Rng::with_seed(1);
        let [short, long] =
            ["hunter", "alongerone"].map(|fixed| migrated_chart(&text(fixed), || alphanumeric(&mut rng, 16)));
        assert_eq!(short.shown, long.shown, "{line}");
        assert_eq!(short.misfits(&render(&text("dummy"), RANDOM[1])), "", "{line}");
    }
}

#[test]
fn the_text_around_a_random_password_is_checked() {
    for text in
        ["Server=one;Password=hunter;Salt=#", r##"{"user":"app","password":"#","host":"one"}"##, "db://app:#@one"]
    {
        let outcome = migrated(&twice(|random| render(text, random)), &options());
        assert_eq!(outcome.misfits(&render(text, "a%20longer%20one%20in%20a%20URL")), "", "{text}");
        assert!(outcome.misfits(&render(&text.replace("one", "two"), RANDOM[0])).contains(CHANGED), "{text}");
    }
}

#[test]
fn the_text_around_a_uuid_or_a_last_argument_is_checked() {
    let uuids = ["0b1c6f2e-7d3a-4e58-9a41-c2d7e8f90a35", "e94a27d1-05bc-4f63-b87e-61f3a0c5d2b8"];
    for (line, draws) in [("id=# host=one", uuids), ("redis-server --bind one --requirepass #", RANDOM)] {
        let text = format!("other line\n{line}\n");
        let outcome = migrated(&draws.map(|draw| render(&text, draw)), &options());
        assert_eq!(outcome.misfits(&render(&text, draws[1])), "", "{line}");
        assert!(outcome.misfits(&render(&text.replace("one", "two"), draws[1])).contains(CHANGED), "{line}");
    }
}

#[test]
fn a_few_positions_of_a_wider_alphabet_are_always_seen() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let word = || drawn(&mut rng, 16, Rng::alphabetic) + &alphanumeric(&mut rng, 1);
        let outcome = migrated_chart("#", word);
        assert_eq!(outcome.key("s", "k")["template"], "{{ k.value }}{{ k_2.value }}", "seed {seed}");
    }
}

#[test]
fn a_draw_that_looks_like_a_placeholder_is_a_password() {
    for annotations in [json!({}), json!({"avp.kubernetes.io/path": "secret/data/app"})] {
        let renders = ["<q7Zt2LmX9bRw4K>", "Hn3V!P8s(e5uJ,1F"].map(|draw| {
            let mut secret = render("#", draw);
            secret["metadata"]["annotations"] = annotations.clone();
            secret
        });
        let outcome = migrated(&renders, &options());
        assert_eq!((&*outcome.problems, outcome.key("s", "k")), ("", &json!({"from": "k"})));
    }
}

#[test]
fn a_placeholder_with_a_path_in_one_render_is_refused() {
    let renders = ["<path:kv/data/a#b>", "Hn3V!P8s(e5uJ,1Fxy"].map(|draw| secret("s", &[("k", draw)]));
    let problems =
        migrated(&[json!([renders[0], other_secret()]), json!([renders[1], other_secret()])], &options()).problems;
    assert!(problems.contains("holds a placeholder and also differs"), "{problems}");
}

fn other_secret() -> Value {
    secret("db", &[("password", "canary")])
}

fn with_pod_annotations(annotations: Value) -> Value {
    json!([other_secret(), workload("web", annotations, json!({}))])
}

#[test]
fn a_roller_goes_although_one_draw_has_a_blank_or_a_bracket() {
    for first in ["q7 Zt", "{q7Zt"] {
        let outcome = migrated(&[first, "Hn3Vd"].map(|draw| with_pod_annotations(json!({"rollme": draw}))), &options());
        assert_eq!(outcome.problems, "", "{first}");
        assert_eq!(outcome.patch("Deployment")["spec"]["template"]["metadata"]["annotations"], json!({"rollme": null}));
    }
}

#[test]
fn a_document_that_one_render_lacks_is_no_roller() {
    let renders = [json!({"team": "a", "networks": "[1]"}), json!({"team": "a"})].map(with_pod_annotations);
    let problems = migrated(&renders, &options()).problems;
    assert!(problems.contains("networks: still differs"), "{problems}");
}
