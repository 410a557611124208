//! Damaged and oversized PEM.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;

/// Labels and contents. The keys differ from run to run, but their layout does not.
static SAMPLES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let mut texts = Vec::new();
    for algorithm in [Algorithm::EcdsaP256, Algorithm::Ed25519, Algorithm::Rsa2048] {
        let (certificate, key) = make(&leaf_profile(), PrivateKey::generate(algorithm).unwrap(), None);
        texts.push(Hidden::new(certificate.pem()));
        texts.extend([KeyFormat::Pkcs8, KeyFormat::Pkcs1, KeyFormat::OpenSsh].iter().flat_map(|f| key.to_pem(*f)));
    }
    let blocks = texts.iter().flat_map(|text| armor::read(text.expose()).unwrap());
    blocks.map(|block| (block.label.to_owned(), block.decode().unwrap().expose().to_vec())).collect()
});

fn use_fully(text: &[u8]) {
    let salvaged = Certificate::salvage(text);
    if let Ok(all) = Certificate::parse_all(text) {
        assert_eq!(all, salvaged);
    }
    for certificate in &salvaged {
        assert_eq!(Certificate::parse_all(certificate.pem().as_bytes()).unwrap(), std::slice::from_ref(certificate));
        assert_eq!(certificate.path(&salvaged).first(), Some(certificate));
    }
    if let Ok(key) = PrivateKey::parse(text) {
        let again = PrivateKey::parse(key.to_pem(key.format()).unwrap().expose()).unwrap();
        assert!(again.has_public(key.public(KeyFormat::Pkcs8).unwrap().expose()));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn damaged_der_is_refused_or_usable(
        sample in any::<prop::sample::Index>(),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        cut in prop::option::weighted(0.1, any::<prop::sample::Index>()),
    ) {
        let (label, mut der) = sample.get(&SAMPLES).clone();
        for (at, byte) in edits {
            *at.get_mut(&mut der) = byte;
        }
        der.truncate(cut.map_or(der.len(), |cut| cut.index(der.len())));
        use_fully(armor::write(&label, &der).as_bytes());
    }

    #[test]
    fn any_text_is_refused_without_being_quoted(pieces in prop::collection::vec(prop::sample::select(vec![
        &b"-----BEGIN CERTIFICATE-----\n"[..], b"-----END CERTIFICATE-----\n", b"-----BEGIN PRIVATE KEY-----\r\n",
        b"-----END PRIVATE KEY-----", b"-----BEGIN canary PRIVATE KEY-----\n", b"-----END canary PRIVATE KEY-----\n",
        b"-----BEGIN ", b"-----", b"\n", b"\xff", b"Cg==", b"MIIB", b"canary00", b"Proc-Type: canary\n",
    ]), 0..10)) {
        let text = pieces.concat();
        let errors = [Certificate::parse_all(&text).unwrap_err(), PrivateKey::parse(&text).unwrap_err()];
        prop_assert!(errors.iter().all(|error| !error.0.contains("canary")));
        prop_assert!(Certificate::salvage(&text).is_empty());
    }
}

#[test]
fn salvage_skips_the_damage_that_parse_all_refuses() {
    let [one, two] = [(); 2].map(|()| make(&ca_profile(), new_key(), None).0);
    let no_end = one.pem().replace("-----END CERTIFICATE-----\n", "");
    for damaged in [no_end, one.pem().replace("MII", "M!I"), armor::write("CERTIFICATE", b"junk")] {
        let text = [one.pem(), &damaged, two.pem()].concat();
        Certificate::parse_all(text.as_bytes()).unwrap_err();
        assert_eq!(Certificate::salvage(text.as_bytes()), [one.clone(), two.clone()]);
    }
}

#[test]
fn pem_that_go_would_not_find_is_refused() {
    let pem = make(&ca_profile(), new_key(), None).0.pem().to_owned();
    for text in [pem.replace('\n', " "), pem.replace('\n', "\\n"), format!("  {pem}"), "\n".into()] {
        assert_eq!(Certificate::parse_all(text.as_bytes()).unwrap_err().0, "there is no PEM certificate");
    }
}

#[test]
fn a_certificate_is_salvaged_from_untidy_text_or_counted_as_unreadable() {
    let [one, two] = [(); 2].map(|()| make(&ca_profile(), new_key(), None).0);
    let (a, b) = (one.pem(), two.pem());
    let indented: String = a.lines().map(|line| format!("  {line}\n")).collect();
    let commented: String = a.lines().map(|line| format!("# {line}\n")).collect();
    // The columns: the text, and how many certificates are salvaged, unreadable, and skipped by Go.
    let cases = [
        (format!("{a}{b}").replace('\n', "\r\n"), 2, 0, 0),
        (format!("\u{feff}{a}{b}"), 2, 0, 1),
        (format!("\u{feff}{a}\u{feff}{b}"), 2, 0, 2),
        (format!("{indented}{b}"), 2, 0, 1),
        (format!("{}{b}", a.trim_end()), 2, 0, 2),
        (format!("{}\u{feff}{b}", a.trim_end()), 2, 0, 2),
        (format!("{commented}{b}"), 1, 0, 0),
        (format!("{}{b}", a.replace("CERTIFICATE", "TRUSTED CERTIFICATE")), 1, 1, 1),
        (format!("{}\n{b}", a.replace('\n', "\\n")), 1, 1, 1),
        (format!("{}{b}", a.replace("-----BEGIN CERTIFICATE-----\n", "")), 1, 1, 1),
        (format!("{}{b}", a.replace("MII", "M!I")), 1, 1, 1),
    ];
    for (text, salvaged, unreadable, skipped) in cases {
        let pem = text.as_bytes();
        let found =
            (Certificate::salvage(pem).len(), Certificate::count_unreadable(pem), Certificate::count_skipped(pem));
        assert_eq!(found, (salvaged, unreadable, skipped), "{text}");
    }
    let crlf = format!("subject=x\n\n{a}").replace('\n', "\r\n");
    assert_eq!(tidy_pem(crlf.as_bytes()).expose(), crlf.as_bytes());
}

#[test]
fn pem_past_the_limits_is_refused() {
    let pem = make(&ca_profile(), new_key(), None).0.pem().to_owned();
    let padded = |size: usize| pem.clone() + &" ".repeat(size - pem.len());
    Certificate::parse_all(padded(1 << 20).as_bytes()).unwrap();
    assert!(Certificate::parse_all(padded((1 << 20) + 1).as_bytes()).unwrap_err().0.contains("1 MiB"));
    assert!(PrivateKey::parse(padded((1 << 20) + 1).as_bytes()).unwrap_err().0.contains("1 MiB"));
    assert_eq!(Certificate::parse_all(pem.repeat(1024).as_bytes()).unwrap().len(), 1024);
    assert!(Certificate::parse_all(pem.repeat(1025).as_bytes()).unwrap_err().0.contains("1024 blocks"));
    assert_eq!(Certificate::salvage(pem.repeat(3000).as_bytes()).len(), 1024);
}

#[test]
fn deeply_nested_der_does_not_overflow_the_stack() {
    let depth = 100_000_u32;
    let der: Vec<u8> =
        (0..depth).rev().flat_map(|inner| [&[0x30, 0x84][..], &(inner * 6).to_be_bytes()].concat()).collect();
    Certificate::from_der(&der).unwrap_err();
    PrivateKey::parse(armor::write("PRIVATE KEY", &der).as_bytes()).unwrap_err();
}
