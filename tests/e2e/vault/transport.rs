//! Addresses, certificates and connections, as Vault's own client takes them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, thread};

use super::{stored::StoredVault, *};

#[test]
fn a_path_may_begin_with_a_slash_and_an_address_with_v1_is_blamed() {
    let t = Tenant::new();
    t.put("first");
    t.connection("{allowedPaths: ['secret/{namespace}/*']}");
    t.reader("db", "/secret/$NS/db");
    t.source("pw", "{sources: {pw: {password: {persist: /secret/$NS/pw/}}}}");
    assert_eq!(t.secret("db")["v"], "first");
    let password = t.secret("pw").remove("pw").unwrap();
    assert_eq!(t.vault.api.get(&t.text("/v1/secret/data/$NS/pw")).ok()["data"]["data"]["value"], password);

    t.connection(&json!({"address": format!("{}/v1/", t.vault.api.url)}).to_string());
    assert_eq!(t.complaint("db", &["address", "must end before /v1"])["reason"], "InvalidConnection");
    t.connection(&json!({"address": t.vault.api.url}).to_string());
    t.follows("db");
}

#[test]
fn a_certificate_that_is_itself_the_bundle_is_accepted_exactly_where_the_vault_command_accepts_it() {
    let dir = scratch("tls");
    let self_signed = |name: &str, names: &str| {
        let mut openssl = command(tool("openssl"));
        openssl.args(["req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=vault", "-addext", names]);
        run(openssl.args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")]).current_dir(&dir));
    };
    self_signed("own", "subjectAltName=IP:127.0.0.1");
    self_signed("misnamed", "subjectAltName=DNS:vault.example.com");
    let leaf = Authority::new("unknown").issue(&["127.0.0.1"]);
    fs::write(dir.join("leaf.crt"), leaf.cert).unwrap();
    fs::write(dir.join("leaf.key"), leaf.key).unwrap();
    let listeners = ["own", "misnamed", "leaf"].map(|name| {
        json!({
            "address": format!("127.0.0.1:{}", free_port()),
            "tls_cert_file": dir.join(format!("{name}.crt")),
            "tls_key_file": dir.join(format!("{name}.key")),
        })
    });
    let [own, misnamed, leaf] = &listeners;
    let t = Tenant::of(Sandbox::new(), StoredVault::start(&listeners).vault);
    t.reader("db", "secret/$NS/db");

    // Refusals and successes take turns, so that each outcome is the new connection's.
    for (listener, bundle, complaint) in [
        (own, "leaf.crt", Some("is not trusted")),
        (own, "own.crt", None),
        (misnamed, "misnamed.crt", Some("is not for the host")),
        (leaf, "leaf.crt", None),
    ] {
        let address = format!("https://{}", listener["address"].as_str().unwrap());
        let mut status = command(tool("vault"));
        status.arg("status").env("VAULT_ADDR", &address).env("VAULT_CACERT", dir.join(bundle));
        let is_accepted = status.env("VAULT_MAX_RETRIES", "0").output().unwrap().status.success();
        assert_eq!(is_accepted, complaint.is_none(), "{bundle}");

        let bundle = fs::read_to_string(dir.join(bundle)).unwrap();
        t.connection(&json!({"address": address, "caBundle": bundle}).to_string());
        match complaint {
            Some(words) => drop(t.complaint("db", &[words])),
            None => t.follows("db"),
        }
    }
}

/// Passes TCP connections on to Vault.
struct Wire {
    url: String,
    opened: Arc<AtomicUsize>,
    /// This many of the first connections stay open, and pass nothing on any more.
    silent: Arc<AtomicUsize>,
}

impl Wire {
    fn start(vault: &Vault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let wire = Self { url, opened: Arc::default(), silent: Arc::default() };
        let (opened, silent) = (wire.opened.clone(), wire.silent.clone());
        let upstream = vault.api.url.replace("http://", "");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let number = opened.fetch_add(1, SeqCst);
                let server = TcpStream::connect(&upstream).unwrap();
                for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let silent = silent.clone();
                    thread::spawn(move || pass_on(from, to, || number >= silent.load(SeqCst)));
                }
            }
        });
        wire
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_passing: impl Fn() -> bool) -> std::io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 {
            return to.shutdown(Shutdown::Both);
        }
        if is_passing() {
            to.write_all(&buffer[..length])?;
        }
    }
}

#[test]
fn a_connection_that_goes_silent_is_replaced() {
    let t = Tenant::new();
    let wire = Wire::start(&t.vault);
    t.connection(&json!({"address": wire.url}).to_string());
    t.controller().restart();
    t.reader("db", "secret/$NS/db");
    t.follows("db");

    let opened = wire.opened.load(SeqCst);
    wire.silent.store(opened, SeqCst);
    t.follows("db");
    assert!(wire.opened.load(SeqCst) > opened);
    t.healthy("db");
}
