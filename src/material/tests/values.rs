//! Hidden bytes, digests and bcrypt.

use serde_json::json;

use super::*;

#[test]
fn secret_bytes_show_in_no_debug_text_and_no_parse_error() {
    assert_eq!(format!("{:?} {:?}", Hidden::new(CANARY), new_key()), "<hidden> <private key>");
    for input in [json!(format!("{CANARY}!")), json!(73000001), json!([CANARY])] {
        let hidden = serde_json::from_value::<Hidden>(input.clone()).unwrap_err().to_string();
        let certificate = serde_json::from_value::<Certificate>(input).unwrap_err().to_string();
        assert!([hidden, certificate].iter().all(|error| !error.contains(CANARY) && !error.contains("73000001")));
    }
}

#[test]
fn values_and_certificates_pass_through_json() {
    let pair = (Hidden::new(*b"\xff\x00a"), make(&ca_profile(), new_key(), None).0);
    assert_eq!(json!(pair), json!(["/wBh", pair.1.pem()]));
    assert_eq!(serde_json::from_value::<(Hidden, Certificate)>(json!(pair)).unwrap(), pair);
}

#[test]
fn base64_may_be_wrapped_and_is_never_guessed() {
    assert_eq!(decode_base64(b" IHB3\r\n IA=\n=\n").unwrap().expose(), b" pw ");
    assert_eq!(decode_base64(b"").unwrap().expose(), b"");
    for text in ["IHB3IA", "-_-_", "IA==IA==", "plain text!"] {
        assert_eq!(decode_base64(text.as_bytes()).unwrap_err().0, "is not valid base64");
    }
}

#[test]
fn base64_from_a_source_needs_no_padding_and_may_be_the_kind_for_urls() {
    for (text, bytes) in
        [("IHB3IA", &b" pw "[..]), ("IHB3\nIA==\n", b" pw "), ("-_8", b"\xfb\xff"), ("+/8", b"\xfb\xff")]
    {
        assert_eq!(Hidden::from_any_base64(text.as_bytes()).unwrap().expose(), bytes, "{text}");
    }
    for text in ["IHB3I", "IHB3IB", "-/8", "IA==IA==", "plain text!"] {
        assert_eq!(Hidden::from_any_base64(text.as_bytes()).unwrap_err().0, "is not valid base64", "{text}");
    }
}

#[test]
fn digests_are_what_openssl_computes_and_keep_parts_apart() {
    assert_eq!(public_digest(b"abc"), "ba7816bf8f01cfea");
    let digest = |parts: [&str; 2]| keyed_digest(&Hidden::new("key"), parts.map(str::as_bytes));
    let bench = Bench::new();
    bench.write("parts", b"\0\0\0\0\0\0\0\x02ab\0\0\0\0\0\0\0\x01c");
    assert_eq!(digest(["ab", "c"]), bench.run("openssl dgst -sha256 -hmac key -r parts")[..32]);
    assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
}

/// Of `hunter2`, made by libxcrypt.
const FOREIGN_HASH: &str = "$2y$05$abcdefghijklmnopqrstuuoXuKqgZXLiJqzfmMXDDhSFPIvxV7t8.";

#[test]
fn a_new_bcrypt_hash_has_cost_10_and_is_then_kept() {
    let input = Hidden::new("x".repeat(72));
    let hash = bcrypt(&input, &[Hidden::new(FOREIGN_HASH)]).unwrap();
    assert!(hash.expose().starts_with(b"$2a$10$") && hash.expose().len() == 60);
    let candidates = [Hidden::new("junk"), Hidden::new(FOREIGN_HASH), hash.clone()];
    assert_eq!(bcrypt(&input, &candidates).unwrap(), hash);
    assert_eq!(bcrypt(&Hidden::new("hunter2"), &candidates).unwrap().expose(), FOREIGN_HASH.as_bytes());
    assert_eq!(bcrypt(&Hidden::new("x".repeat(73)), &candidates).unwrap_err().0, "bcrypt takes at most 72 bytes");
}

#[test]
fn a_bcrypt_candidate_that_would_take_days_is_skipped() {
    let costly = FOREIGN_HASH.replace("$05$", "$31$");
    assert!(bcrypt(&Hidden::new("hunter2"), &[Hidden::new(&*costly)]).unwrap().expose().starts_with(b"$2a$10$"));
    assert!(find_bcrypt(costly.as_bytes()).is_empty());
}

#[test]
fn bcrypt_hashes_are_found_in_any_bytes() {
    let text = [b"\xff$2y$admin:", FOREIGN_HASH.as_bytes(), "\n$2a$05$é".repeat(9).as_bytes()].concat();
    assert_eq!(find_bcrypt(&text), [Hidden::new(FOREIGN_HASH)]);
    assert_eq!(find_bcrypt(&text.repeat(20)).len(), 16);
}

#[test]
fn a_password_with_symbols_has_every_class_of_its_alphabet() {
    let alphabet: std::collections::BTreeSet<_> = ('a'..='z').chain('A'..='Z').chain(['7', '@']).collect();
    for _ in 0..50 {
        let drawn = password(&PasswordShape::Characters { alphabet: alphabet.clone(), length: 24 }).unwrap();
        assert!(drawn.expose().contains(&b'7') && drawn.expose().contains(&b'@'));
    }
}
