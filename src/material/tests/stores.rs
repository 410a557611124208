use super::{
    pkcs12::{Contents, Identity},
    *,
};

#[test]
fn openssl_and_we_read_back_a_keystore_of_each_algorithm() {
    let (password, root) = (Hidden::new("s3cret"), make(&ca_profile(), new_key(), None));
    let middle = make(&Profile { common_name: "middle".into(), ..ca_profile() }, new_key(), Some(&root));
    for algorithm in [Algorithm::EcdsaP256, Algorithm::EcdsaP384, Algorithm::Ed25519, Algorithm::Rsa2048] {
        let (leaf, key) = make(&leaf_profile(), PrivateKey::generate(algorithm).unwrap(), Some(&middle));
        let identity = Identity { alias: "web".into(), key, chain: vec![leaf, middle.0.clone()] };
        let contents = Contents { identity: Some(identity.clone()), ..Contents::default() };
        let store = contents.seal(&password).unwrap();
        assert_eq!(Contents::open(&store, &password), Some(contents));

        let bench = Bench::new();
        bench.write("store", store.expose());
        let text = bench.run("openssl pkcs12 -in store -passin pass:s3cret -noenc");
        assert_eq!(Certificate::parse_all(text.as_bytes()).unwrap(), identity.chain);
        assert_eq!(PrivateKey::parse(text.as_bytes()).unwrap(), identity.key);
    }
}

#[test]
fn a_store_is_not_opened_if_it_is_damaged_or_too_slow_or_has_another_password() {
    let (password, (root, key)) = (Hidden::new("s3cret"), make(&ca_profile(), new_key(), None));
    let contents = Contents { identity: None, trusted: [("root".into(), root.clone())].into() };
    let store = contents.seal(&password).unwrap();
    assert_eq!(Contents::open(&store, &password), Some(contents));
    assert_eq!(Contents::open(&store, &Hidden::new("other")), None);
    for length in [0, 1, store.expose().len() - 1] {
        assert_eq!(Contents::open(&Hidden::new(&store.expose()[..length]), &password), None);
    }

    let bench = Bench::new();
    bench.write("pair", [root.pem().as_bytes(), key.to_pem(KeyFormat::Pkcs8).unwrap().expose()].concat());
    for (iterations, is_opened) in [(2048, true), (50_000, false)] {
        bench.run(&format!("openssl pkcs12 -export -in pair -out store -passout pass:s3cret -iter {iterations}"));
        let store = Hidden::new(fs::read(bench.0.path().join("store")).unwrap());
        assert_eq!(Contents::open(&store, &password).is_some(), is_opened, "{iterations}");
    }
}
