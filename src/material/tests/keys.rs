use super::*;

fn works_everywhere(algorithm: Algorithm) {
    let bench = Bench::new();
    let key = PrivateKey::generate(algorithm).unwrap();
    assert_eq!((key.algorithm(), key.format()), (Some(algorithm), KeyFormat::Pkcs8));
    let certificate = make(&leaf_profile(), key.clone(), None).0;
    bench.write("tls.crt", certificate.pem());
    for format in [KeyFormat::Pkcs8, KeyFormat::Pkcs1, KeyFormat::OpenSsh] {
        if (algorithm, format) == (Algorithm::Ed25519, KeyFormat::Pkcs1) {
            assert_eq!(key.to_pem(format).unwrap_err().0, "an Ed25519 key has no PKCS1 format");
            continue;
        }
        let (pem, public) = (key.to_pem(format).unwrap(), key.public(format).unwrap());
        let label = match format {
            KeyFormat::Pkcs8 => "PRIVATE KEY",
            KeyFormat::Pkcs1 if algorithm.is_rsa() => "RSA PRIVATE KEY",
            KeyFormat::Pkcs1 => "EC PRIVATE KEY",
            KeyFormat::OpenSsh => "OPENSSH PRIVATE KEY",
        };
        assert!(pem.expose().starts_with(format!("-----BEGIN {label}-----\n").as_bytes()));
        bench.write("tls.key", pem.expose());
        let derived = if format == KeyFormat::OpenSsh {
            bench.write("message", "text");
            bench.run("ssh-keygen -Y sign -n test -f tls.key message");
            bench.run("ssh-keygen -y -f tls.key")
        } else {
            bench.run("kubectl create secret tls pair --cert tls.crt --key tls.key --dry-run=client -o name");
            bench.run("openssl pkey -in tls.key -pubout")
        };
        assert_eq!(derived.as_bytes(), public.expose(), "{format:?}");

        let parsed = PrivateKey::parse(pem.expose()).unwrap();
        assert_eq!((parsed.algorithm(), parsed.format()), (Some(algorithm), format));
        assert_eq!(parsed.to_pem(format).unwrap(), pem, "a key's text must not change between reconciles");
        assert_eq!(parsed.to_pem(KeyFormat::Pkcs8), key.to_pem(KeyFormat::Pkcs8));
        assert!(certificate.matches(&parsed) && parsed.has_public(public.expose()));
        assert!(!certificate.matches(&new_key()) && !new_key().has_public(public.expose()));
    }
}

#[test]
fn elliptic_keys_load_in_openssl_go_and_openssh_in_every_format() {
    for algorithm in [Algorithm::EcdsaP256, Algorithm::EcdsaP384, Algorithm::Ed25519] {
        works_everywhere(algorithm);
    }
}

#[test]
fn rsa_keys_load_in_openssl_go_and_openssh_in_every_format() {
    for algorithm in [Algorithm::Rsa2048, Algorithm::Rsa3072, Algorithm::Rsa4096] {
        works_everywhere(algorithm);
    }
}

#[test]
fn an_ed25519_key_is_written_as_pkcs8_version_1() {
    let pem = PrivateKey::generate(Algorithm::Ed25519).unwrap().to_pem(KeyFormat::Pkcs8).unwrap();
    let der = armor::read(pem.expose()).unwrap()[0].decode().unwrap();
    assert_eq!((der.expose().len(), hex(&der.expose()[..5])), (48, "302e020100".into()));
}

#[test]
fn keys_from_ssh_keygen_are_read_and_match_their_commented_public_line() {
    for kind in ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"] {
        let bench = Bench::new();
        bench.run(&format!("ssh-keygen -q -t {kind} -N '' -C someone@somewhere -f id"));
        let key = PrivateKey::parse(bench.read("id").as_bytes()).unwrap();
        assert!(key.has_public(bench.read("id.pub").as_bytes()), "{kind}");
        bench.write("again", key.to_pem(KeyFormat::OpenSsh).unwrap().expose());
        assert!(bench.read("id.pub").starts_with(bench.run("ssh-keygen -y -f again").trim_end()), "{kind}");
    }
}

#[test]
fn an_encrypted_key_is_refused_as_such() {
    let bench = Bench::new();
    bench.write("plain", new_key().to_pem(KeyFormat::Pkcs8).unwrap().expose());
    bench.run("openssl pkey -in plain -aes128 -passout pass:words -out pkcs8");
    bench.run("openssl pkey -in plain -aes128 -passout pass:words -traditional -out sec1");
    bench.run("ssh-keygen -q -t ed25519 -a 1 -N words -f ssh");
    for name in ["pkcs8", "sec1", "ssh"] {
        assert_eq!(PrivateKey::parse(bench.read(name).as_bytes()).unwrap_err().0, key_pair::ENCRYPTED, "{name}");
    }
}

#[test]
fn a_weak_or_unusual_key_is_refused_with_what_is_supported() {
    let bench = Bench::new();
    for kind in ["RSA -pkeyopt rsa_keygen_bits:1024", "EC -pkeyopt ec_paramgen_curve:secp256k1", "X25519"] {
        let pem = bench.run(&format!("openssl genpkey -algorithm {kind}"));
        assert_eq!(PrivateKey::parse(pem.as_bytes()).unwrap_err().0, key_pair::UNUSABLE, "{kind}");
    }
}
