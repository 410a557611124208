//! The shape that `migrate` infers must be the same for all draws. The generators follow Sprig's functions.

use super::*;

const SEEDS: u64 = 12;
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Like Bitnami's strong passwords: every symbol but the underscore becomes `@`, and two underscores are shuffled in.
fn strong(rng: &mut Rng, length: usize) -> String {
    let text = ascii(rng, length - 2).replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "@") + "__";
    let mut characters: Vec<_> = text.chars().collect();
    rng.shuffle(&mut characters);
    characters.into_iter().collect()
}

/// Returns the key and its sources, from no more than `most` renders.
fn inferred(generate: Generator, seed: u64, most: usize) -> Value {
    let mut rng = Rng::with_seed(seed);
    let renders = enough_renders(most, || secret("s", &[("k", &generate(&mut rng))]));
    let mut outcome = outcome_of(&renders, None, &options());
    assert_eq!(outcome.problems, "", "seed {seed}");
    if !outcome.stored.is_empty() {
        outcome = outcome_of(&renders, None, &Options { literal: vec!["s/k".into()], ..options() });
    }
    let passwords = outcome.specs["s"]["sources"].as_object().unwrap().values();
    json!([outcome.key("s", "k"), Value::from_iter(passwords.map(|source| source["password"].clone()))])
}

fn assert_inferred(cases: &[(Generator, Value)], most: usize) {
    for (generate, expected) in cases {
        for seed in 0..SEEDS {
            assert_eq!(&inferred(*generate, seed, most), expected, "seed {seed}");
        }
    }
}

#[test]
fn two_renders_show_a_list_and_a_strong_password() {
    let list = json!([{"template": "{{ k.value }},{{ k_2.value }}"}, [{"length": 10}, {"length": 10}]]);
    let with_at = json!([{"from": "k"}, [{"length": 60, "characters": format!("{LOWER}{UPPER}0123456789@_")}]]);
    let cases: [(Generator, Value); 2] = [
        (|rng| format!("{},{}", alphanumeric(rng, 10), alphanumeric(rng, 10)), list),
        (|rng| strong(rng, 60), with_at),
    ];
    assert_inferred(&cases, 2);
}

#[test]
fn enough_renders_show_one_shape_whatever_was_drawn() {
    let whole = |settings: Value| json!([{"from": "k"}, [settings]]);
    let template = |text: &str, settings: Value| json!([{"template": text}, settings]);
    let no_quotes: String = ('!'..='~').filter(|c| c.is_ascii_punctuation() && *c != '"').collect();
    let cases: [(Generator, Value); 11] = [
        (
            |rng| format!("{},{}", ascii(rng, 16), to_base64(alphanumeric(rng, 12).as_bytes())),
            template(
                "{{ k.value }},{{ k_2.value | b64encode }}",
                json!([{"length": 16, "alphabet": "printable"}, {"length": 12}]),
            ),
        ),
        (|rng| alphanumeric(rng, 5), whole(json!({"length": 5}))),
        (|rng| ascii(rng, 6), whole(json!({"length": 6, "alphabet": "printable"}))),
        (|rng| strong(rng, 24), whole(json!({"length": 24, "characters": format!("{LOWER}{UPPER}0123456789@_")}))),
        (
            |rng| ascii(rng, 32).replace('"', "x"),
            whole(json!({"length": 32, "characters": format!("{LOWER}{UPPER}0123456789{no_quotes}")})),
        ),
        (|rng| to_base64(&Vec::from_iter((0..24).map(|_| rng.u8(..)))), whole(json!({"length": 32}))),
        (|rng| to_base64(&Vec::from_iter((0..32).map(|_| rng.u8(..)))), whole(json!({"bytes": 32}))),
        (
            |rng| to_base64(alphanumeric(rng, 32).as_bytes()),
            template("{{ k.value | b64encode }}", json!([{"length": 32}])),
        ),
        (|rng| format!("Aa1{}", alphanumeric(rng, 6)), template("Aa1{{ k.value }}", json!([{"length": 6}]))),
        (
            |rng| drawn(rng, 1, Rng::lowercase) + &alphanumeric(rng, 15),
            template("{{ k.value }}{{ k_2.value }}", json!([{"length": 1, "characters": LOWER}, {"length": 15}])),
        ),
        (
            |rng| format!("Basic {}", to_base64(format!("admin:{}", alphanumeric(rng, 12)).as_bytes())),
            template(r#"Basic {{ ("admin:" ~ k.value) | b64encode }}"#, json!([{"length": 12}])),
        ),
    ];
    assert_inferred(&cases, 300);
}

#[test]
fn a_value_inside_base64_or_a_digest_follows_its_password() {
    let auth = |password: &str| format!(r#"{{"auth": "{}"}}"#, to_base64(format!("{{{{a}}}}:{password}").as_bytes()));
    let digest = |password: &str| crate::manifests::encoding::hex_digests(password.as_bytes())[0].clone();
    let renders = twice(|random| secret("s", &[("p", random), ("auth", &auth(random)), ("digest", &digest(random))]));
    let options = Options { literal: vec!["s/auth".into()], existing: true, ..options() };
    let outcome = migrated(&renders, &options);
    assert_eq!(rendered(outcome.key("s", "auth"), "p", &[("value", "NEW")]), auth("NEW"));
    assert_eq!(rendered(outcome.key("s", "digest"), "p", &[("value", "NEW")]), digest("NEW"));
    let next = succeeding(Some(&outcome), &renders, &options);
    assert_eq!((&next.specs, &*next.conflicts), (&outcome.specs, ""));
}
