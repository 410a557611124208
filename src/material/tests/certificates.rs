use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate};

use super::*;

fn inspect<T>(certificate: &Certificate, look: impl FnOnce(&X509Certificate<'_>) -> T) -> T {
    let der = armor::read(certificate.pem().as_bytes()).unwrap()[0].decode().unwrap();
    look(&X509Certificate::from_der(der.expose()).unwrap().1)
}

fn authority_key_id(certificate: &Certificate) -> Option<Vec<u8>> {
    inspect(certificate, |x509| {
        x509.extensions().iter().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::AuthorityKeyIdentifier(id) => Some(id.key_identifier.as_ref()?.0.to_vec()),
            _ => None,
        })
    })
}

fn verify(leaf: &Certificate, roots: &[&Certificate], flags: &str) -> Result<String, String> {
    let bench = Bench::new();
    bench.write("leaf", leaf.pem());
    bench.write("roots", roots.iter().map(|root| root.pem()).collect::<String>());
    let strictly = "-x509_strict -check_ss_sig -no-CApath -no-CAstore -CAfile roots";
    bench.try_run(&format!("openssl verify {strictly} {flags} leaf"))
}

#[test]
fn a_leaf_verifies_strictly_with_two_generations_of_its_ca_in_either_order() {
    for algorithm in [Algorithm::EcdsaP256, Algorithm::EcdsaP384, Algorithm::Ed25519, Algorithm::Rsa2048] {
        let key = || PrivateKey::generate(algorithm).unwrap();
        let (old, new) = (make(&ca_profile(), key(), None), make(&ca_profile(), key(), None));
        let (leaf, _) = make(&leaf_profile(), key(), Some(&new));
        let flags = "-purpose sslserver -verify_hostname web.apps.svc";
        verify(&leaf, &[&old.0, &new.0], flags).unwrap();
        verify(&leaf, &[&new.0, &old.0], flags).unwrap();
        verify(&leaf, &[&old.0], flags).unwrap_err();
        verify(&leaf, &[&new.0], "-purpose sslclient").unwrap_err();
        assert!(leaf.issued_by(&new.0) && !leaf.issued_by(&old.0) && new.0.issued_by(&new.0));
    }
}

#[test]
fn generations_of_a_ca_keep_the_common_name_and_differ_in_subject_serial_and_key_id() {
    let [one, two] = [(); 2].map(|()| make(&ca_profile(), new_key(), None).0);
    assert_eq!((one.profile(), two.profile()), (ca_profile(), ca_profile()));
    assert_ne!(one.subject(), two.subject());
    assert_ne!(one.key_id().unwrap(), two.key_id().unwrap());
    let serial = |certificate: &Certificate| inspect(certificate, |x509| x509.raw_serial().to_vec());
    assert_ne!(serial(&one), serial(&two));
    let key = new_key();
    let [one, two] = [(); 2].map(|()| serial(&make(&leaf_profile(), key.clone(), None).0));
    assert!(one != two && one.len() <= 20 && one[0] < 0x80, "serials are random, short and positive");
}

#[test]
fn long_names_wildcards_addresses_and_uris_are_valid_and_read_back() {
    let long = format!("{}.{}.svc.cluster.local", "s".repeat(50), "n".repeat(30));
    let profile = Profile {
        is_ca: false,
        common_name: "Ünïcode name".into(),
        organization: Some("system:masters, = +".into()),
        subject: Subject { organizational_units: vec!["b, = +".into(), "ä".into()], ..Subject::default() },
        constraints: Constraints::default(),
        dns_names: [long.clone(), "*.example.com".into()].into(),
        ip_addresses: ["::1".parse().unwrap(), "10.0.0.1".parse().unwrap()].into(),
        uris: ["spiffe://cluster.local/ns/apps".to_owned()].into(),
        usages: [Usage::Server, Usage::Client].into(),
    };
    let root = make(&ca_profile(), new_key(), None);
    let (leaf, _) = make(&profile, new_key(), Some(&root));
    assert_eq!(leaf.profile(), profile);
    let by_name = format!("-verify_hostname {long}");
    for flags in [&by_name, "-verify_hostname a.example.com", "-verify_ip ::1", "-purpose sslclient"] {
        verify(&leaf, &[&root.0], flags).unwrap();
    }
    for name in [&long, "a.example.com", "A.Example.COM."] {
        assert!(leaf.covers(name), "{name}");
    }
    for name in ["example.com", ".example.com", "a.b.example.com", "aexample.com", ""] {
        assert!(!leaf.covers(name), "{name}");
    }
}

#[test]
fn a_subject_keeps_every_value_in_the_usual_order() {
    let texts = |values: &[&str]| values.iter().map(ToString::to_string).collect();
    let subject = Subject {
        organizational_units: texts(&["web", "ops"]),
        countries: texts(&["DE"]),
        provinces: texts(&["NRW"]),
        localities: texts(&["Köln", "Bonn"]),
    };
    let root = make(&Profile { subject: subject.clone(), ..ca_profile() }, new_key(), None);
    let profile = Profile { subject, organization: Some("acme".into()), ..leaf_profile() };
    let (leaf, _) = make(&profile, new_key(), Some(&root));
    verify(&leaf, &[&root.0], "-purpose sslserver").unwrap();

    let bench = Bench::new();
    bench.write("leaf.pem", leaf.pem());
    let names = bench.run("openssl x509 -in leaf.pem -noout -subject -issuer -nameopt utf8,sep_comma_plus");
    assert!(names.contains("subject=C=DE,ST=NRW,L=Köln,L=Bonn,O=acme,OU=web,OU=ops,CN=web\n"), "{names}");
    assert!(names.contains("issuer=C=DE,ST=NRW,L=Köln,L=Bonn,OU=web,OU=ops,CN=root,serialNumber="), "{names}");
}

#[test]
fn openssl_and_our_own_validation_enforce_the_constraints_of_a_ca() {
    let constraints = Constraints { permitted_domains: ["example.com".into()].into(), max_path_length: Some(0) };
    let root = make(&Profile { constraints, ..ca_profile() }, new_key(), None);
    let middle = make(&Profile { common_name: "middle".into(), ..ca_profile() }, new_key(), Some(&root));
    let bench = Bench::new();
    bench.write("root.pem", root.0.pem());
    bench.write("middle.pem", middle.0.pem());
    for (name, issuer, refusal) in [
        ("a.example.com", &root, None),
        ("a.example.org", &root, Some("permitted subtree violation")),
        ("a.example.com", &middle, Some("path length constraint exceeded")),
    ] {
        let (leaf, _) = make(&Profile { dns_names: [name.into()].into(), ..leaf_profile() }, new_key(), Some(issuer));
        bench.write("leaf.pem", leaf.pem());
        let verdict = bench.try_run("openssl verify -x509_strict -CAfile root.pem -untrusted middle.pem leaf.pem");
        match refusal {
            Some(words) => assert!(verdict.unwrap_err().contains(words), "{words}"),
            None => assert_eq!(verdict.as_deref(), Ok("leaf.pem: OK\n")),
        }
        let path = leaf.path(&[root.0.clone(), middle.0.clone()]);
        assert_eq!(validation::check_path(&path, &[Usage::Server].into()).is_err(), refusal.is_some());
    }
}

#[test]
fn a_leaf_without_a_subject_verifies_strictly() {
    let root = make(&ca_profile(), new_key(), None);
    let (leaf, _) = make(&Profile { common_name: String::new(), ..leaf_profile() }, new_key(), Some(&root));
    verify(&leaf, &[&root.0], "-purpose sslserver").unwrap();
}

#[test]
fn a_certificate_is_valid_for_a_clock_that_is_behind_and_past_2049() {
    let now: Timestamp = "2040-01-01T00:00:00.5Z".parse().unwrap();
    let end: Timestamp = "2060-01-01T00:00:00Z".parse().unwrap();
    let (root_key, key) = (new_key(), new_key());
    let root = issue(&ca_profile(), &root_key, now, Timestamp::MAX, None).unwrap();
    let leaf = issue(&leaf_profile(), &key, now, end, Some((&root, &root_key))).unwrap();
    assert_eq!((leaf.not_before().to_string().as_str(), leaf.not_after()), ("2039-12-31T23:55:00Z", end));
    let at = |second: i64| verify(&leaf, &[&root], &format!("-attime {second}"));
    at(now.as_second() - 120).unwrap();
    at(end.as_second() - 1).unwrap();
    at(end.as_second() + 1).unwrap_err();
    issue(&leaf_profile(), &key, end, now, None).unwrap_err();
}

#[test]
fn a_certificate_that_never_expires_is_read() {
    let bench = Bench::new();
    let pem = bench.run("openssl req -x509 -newkey ed25519 -noenc -keyout key -subj /CN=x -not_after 99991231235959Z");
    let certificate = Certificate::parse_all(pem.as_bytes()).unwrap().remove(0);
    assert_eq!(certificate.not_after().as_second(), Timestamp::MAX.as_second());
}

#[test]
fn a_path_runs_through_intermediates_in_any_order_and_prefers_the_self_signed_root() {
    let (root, other) = (make(&ca_profile(), new_key(), None), make(&ca_profile(), new_key(), None));
    let cross_signed = make(&ca_profile(), root.1.clone(), Some(&other)).0;
    let middle = make(&ca_profile(), new_key(), Some(&root));
    let (leaf, _) = make(&leaf_profile(), new_key(), Some(&middle));
    let mut pool = vec![cross_signed.clone(), other.0.clone(), root.0.clone(), leaf.clone(), middle.0.clone()];
    for _ in 0..pool.len() {
        pool.rotate_left(1);
        assert_eq!(leaf.path(&pool), [leaf.clone(), middle.0.clone(), root.0.clone()]);
    }
    verify(&leaf, &[&root.0, &middle.0], "-purpose sslserver").unwrap();
    assert_eq!(leaf.path(std::slice::from_ref(&root.0)), [leaf]);

    let back = make(&ca_profile(), other.1, Some(&root)).0;
    let cycle = [cross_signed, back];
    assert_eq!(middle.0.path(&cycle), [middle.0.clone(), cycle[0].clone(), cycle[1].clone()]);
}

#[test]
fn a_supplied_ca_signs_in_any_format_and_is_named_byte_for_byte() {
    let kinds = [
        ("genrsa -traditional 2048", "-sha256", Some(Algorithm::Rsa2048), KeyFormat::Pkcs1),
        ("genrsa 2560", "-sha512", None, KeyFormat::Pkcs8),
        (
            "genrsa 2048",
            "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32",
            Some(Algorithm::Rsa2048),
            KeyFormat::Pkcs8,
        ),
        ("ecparam -genkey -name prime256v1", "-sha512", Some(Algorithm::EcdsaP256), KeyFormat::Pkcs1),
        ("ecparam -genkey -name secp384r1", "-sha256", Some(Algorithm::EcdsaP384), KeyFormat::Pkcs1),
        ("ecparam -genkey -name secp521r1", "-sha256", None, KeyFormat::Pkcs1),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521", "-sha512", None, KeyFormat::Pkcs8),
        ("genpkey -algorithm ed25519", "-batch", Some(Algorithm::Ed25519), KeyFormat::Pkcs8),
    ];
    let untidy = |pem: &str| format!("Bag Attributes\n  name: ca\n{pem}").replace('\n', "\r\n").trim_end().to_owned();
    for (generate, signing, algorithm, format) in kinds {
        let bench = Bench::new();
        bench.write("key", bench.run(&format!("openssl {generate}")));
        let pem = bench.run(&format!(
            "openssl req -x509 -key key {signing} -subj /DC=com/DC=example/OU=b/OU=a+L=here/CN=ca \
             -addext keyUsage=critical,keyCertSign -addext subjectKeyIdentifier=0102 -addext authorityKeyIdentifier=none"
        ));
        let key = PrivateKey::parse(untidy(&bench.read("key")).as_bytes()).unwrap();
        let ca = Certificate::parse_all(untidy(&pem).as_bytes()).unwrap().remove(0);
        assert_eq!((key.algorithm(), key.format(), ca.pem()), (algorithm, format, pem.as_str()));
        assert!(ca.is_ca() && ca.matches(&key) && ca.issued_by(&ca), "{generate}");

        let (leaf, _) = make(&leaf_profile(), new_key(), Some(&(ca.clone(), key)));
        assert_eq!(inspect(&leaf, |x509| x509.issuer().as_raw().to_vec()), ca.subject());
        assert_eq!(authority_key_id(&leaf), Some(vec![1, 2]));
        assert!(leaf.issued_by(&ca), "{generate}");
        verify(&leaf, &[&ca], "-purpose sslserver").unwrap();
    }
}

#[test]
fn a_namesake_with_another_key_is_not_the_issuer() {
    for key in ["ec -pkeyopt ec_paramgen_curve:P-256", "ec -pkeyopt ec_paramgen_curve:P-521", "rsa:1024", "ed25519"] {
        let bench = Bench::new();
        let [one, two] = [(); 2].map(|()| {
            let pem = bench.run(&format!("openssl req -x509 -newkey {key} -noenc -keyout key -subj /CN=ca"));
            Certificate::parse_all(pem.as_bytes()).unwrap().remove(0)
        });
        assert!(one.issued_by(&one) && !one.issued_by(&two) && !two.issued_by(&one), "{key}");
    }
}

#[test]
fn a_certificate_that_may_not_sign_certificates_is_no_ca() {
    let bench = Bench::new();
    for extension in ["keyUsage=digitalSignature", "basicConstraints=CA:FALSE"] {
        let pem =
            bench.run(&format!("openssl req -x509 -newkey ed25519 -noenc -keyout k -subj /CN=x -addext {extension}"));
        assert!(!Certificate::parse_all(pem.as_bytes()).unwrap()[0].is_ca(), "{extension}");
    }
}

#[test]
fn an_issuer_with_the_wrong_key_signs_nothing() {
    let (root, now) = (make(&ca_profile(), new_key(), None).0, Timestamp::now());
    let error = issue(&leaf_profile(), &new_key(), now, now + YEAR, Some((&root, &new_key()))).unwrap_err();
    assert_eq!(error.0, "the issuer's key does not match its certificate");
}

#[test]
fn a_signing_request_verifies_and_holds_the_names() {
    let bench = Bench::new();
    bench.write("request", signing_request(&leaf_profile(), &new_key()).unwrap());
    let text = bench.run("openssl req -in request -verify -noout -text");
    assert!(text.contains("DNS:web.apps.svc") && text.contains("CN=web"), "{text}");
}
