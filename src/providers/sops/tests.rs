//! The end-to-end tests compare us with the real `sops`. These hold the parsers to input that it would never write.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::material::decode_base64;

const FORMATS: [Option<SopsFormat>; 5] =
    [None, Some(SopsFormat::Yaml), Some(SopsFormat::Json), Some(SopsFormat::Dotenv), Some(SopsFormat::Ini)];

/// Pieces of every format, of metadata and of encrypted values.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", "  ", "\t", ": ", "- ", "? ", "---\n", "{", "}", "[", "]", ",", "=", "\"", "\"\"\"", "'", "`", "#", ";",
    "\\", "\\n", "\\ud800", "&a ", "*a", "!!binary ", "<<", "|", "é", "\u{feff}", "\0", "1e999", "-0", "null", "canary",
    "sops", "sops:\n  mac: x\n  lastmodified: y\n  ", "[sops]\nmac = x\nlastmodified = y\n",
    "sops_mac=x\nsops_lastmodified=y\nsops_", "\"sops\": {\"mac\": \"x\", \"lastmodified\": \"y\"", "age", "kms",
    "hc_vault", "key_groups", "shamir_threshold", "encrypted_regex", "enc", "__list_0", "__map_",
    "ENC[AES256_GCM,data:", ",iv:", ",tag:", ",type:str]", "AAAA",
];

/// As `sops` 3.13.1 wrote it, without its master key.
const SAMPLE: &str = include_str!("sample.yaml");

fn open_sample(text: &str) -> Result<Values, Fault> {
    let data_key = decode_base64(b"wUeWO5BSVlD17JuxIi7hSCWkGtnNOcdll1yj6JuEaDw=").unwrap();
    open_with(text.as_bytes(), None, &data_key)
}

#[test]
fn the_sample_opens() {
    let values = open_sample(SAMPLE).unwrap();
    let texts = values.fields.values().map(|text| str::from_utf8(text.expose()).unwrap());
    assert_eq!(Vec::from_iter(texts), [r#"{"list":[true,2.5],"n":1}"#, "canary", r#"["x",3]"#]);
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn garbage_is_refused_without_a_panic_and_without_being_quoted(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..30),
        noise in prop::collection::vec(any::<u8>(), 0..2),
    ) {
        let text = [pieces.concat().as_bytes(), &noise].concat();
        for format in FORMATS {
            let fault = open_with(&text, format, &Hidden::new([7; 32])).unwrap_err();
            prop_assert!(!fault.message.contains("canary"), "{fault}");
        }
    }

    #[test]
    fn an_edited_file_is_refused_or_has_the_same_secret(
        place in 0..SAMPLE.find("sops:").unwrap(),
        removed in 0..3_usize,
        piece in prop::sample::select(PIECES),
    ) {
        let text = [&SAMPLE[..place], piece, &SAMPLE[place + removed..]].concat();
        match open_sample(&text) {
            Ok(values) => prop_assert_eq!(values.fields["b_secret"].expose(), b"canary", "{}", text),
            Err(fault) => prop_assert!(!fault.message.contains("canary"), "{fault}"),
        }
    }
}

#[test]
fn a_file_past_a_limit_is_refused_with_that_limit() {
    let nested = |depth| format!("{}1{}", r#"{"a": "#.repeat(depth), "}".repeat(depth));
    let many = |count| format!(r#"{{"a": [{}1]}}"#, "1,".repeat(count));
    let cases = [
        (nested(32), "has no metadata"),
        (nested(33), "32 levels"),
        (nested(100_000), "32 levels"),
        (many(19_997), "has no metadata"),
        (many(19_998), "20000 values"),
        (format!(r#"{{"a": "{}"}}"#, "x".repeat(1 << 20)), "1 MiB"),
        (format!(r#"{{"sops": {{"age": [{}1]}}}}"#, "1,".repeat(2000)), "too much metadata"),
        (r#"{"a": 1, "a": 1}"#.into(), "same key twice"),
    ];
    for (text, words) in cases {
        for format in [SopsFormat::Yaml, SopsFormat::Json] {
            let fault = inspect(text.as_bytes(), Some(format)).unwrap_err();
            assert!(fault.message.contains(words), "{format:?}, {words}: {fault}");
        }
    }
    assert!(inspect(b"a: &x [1]\nb: *x", None).unwrap_err().message.contains("line 2"));
}

#[test]
fn a_file_that_needs_a_key_of_another_kind_says_how_to_add_one() {
    let (age, pgp) = ("age: [{recipient: a, enc: b}]", "pgp: [{fp: a, enc: b}]");
    let cases = [
        (format!("{age}, {pgp}"), true),
        (pgp.to_owned(), false),
        (format!("key_groups: [{{{age}}}, {{{pgp}}}]"), false),
        (format!("shamir_threshold: 2, key_groups: [{{{age}}}, {{{pgp}}}, {{{age}}}]"), true),
    ];
    for (keys, is_usable) in cases {
        let result = inspect(format!("sops: {{mac: x, lastmodified: y, {keys}}}").as_bytes(), None);
        assert_eq!(
            result.map_err(|fault| fault.message.contains("sops updatekeys")),
            is_usable.then_some(()).ok_or(true)
        );
    }
}
