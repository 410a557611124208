//! Chains of CAs and leaves are drawn at random, and the controller's verdict is compared with that of the clients.

use serde_json::{Value, json};

use super::{clients::Published, maker::*, settled};
use crate::support::*;

const SEED: u64 = 1;
const SHAPES: usize = 96;

/// What sets a CA apart from an ordinary one: more extensions, and options of `openssl req`.
const ODDITIES: [(&str, &str); 24] = [
    ("basicConstraints=critical,CA:TRUE,pathlen:0", ""),
    ("basicConstraints=critical,CA:TRUE,pathlen:1", ""),
    ("keyUsage=critical,digitalSignature", ""),
    ("extendedKeyUsage=serverAuth", ""),
    ("extendedKeyUsage=clientAuth", ""),
    ("extendedKeyUsage=anyExtendedKeyUsage", ""),
    ("nameConstraints=critical,permitted;DNS:svc,permitted;DNS:cluster.local", ""),
    ("nameConstraints=critical,permitted;DNS:.example.test,permitted;DNS:.cluster.local", ""),
    ("nameConstraints=critical,permitted;DNS:ample.test", ""),
    ("nameConstraints=critical,excluded;DNS:web.example.test,excluded;DNS:hook", ""),
    ("nameConstraints=critical,permitted;IP:10.0.0.0/255.0.0.0", ""),
    ("nameConstraints=critical,excluded;IP:10.1.0.0/255.255.0.0", ""),
    ("nameConstraints=critical,permitted;URI:example.test", ""),
    ("nameConstraints=critical,permitted;URI:.example.test", ""),
    ("nameConstraints=critical,excluded;URI:example.test", ""),
    ("nameConstraints=critical,permitted;email:example.test", ""),
    ("nameConstraints=permitted;dirName:acme", ""),
    ("nameConstraints=critical,permitted;dirName:acme", ""),
    ("1.2.3.4=critical,ASN1:NULL", ""),
    ("certificatePolicies=critical,1.2.3.4", ""),
    ("policyConstraints=critical,requireExplicitPolicy:0", ""),
    ("subjectAltName=DNS:ca.other.test", "-newkey rsa:2048"),
    ("", "-sha1"),
    ("", EXPIRED),
];

#[derive(Clone, Copy, Debug)]
struct Leaf {
    /// Its names in a spec.
    spec: &'static str,
    /// The same for OpenSSL.
    common_name: &'static str,
    alternative_names: &'static str,
    /// Those by which clients must be able to reach it.
    hosts: &'static [&'static str],
}

const LEAVES: [Leaf; 9] = [
    Leaf {
        spec: "services: [hook]",
        common_name: "hook",
        alternative_names: "DNS:hook.$NS.svc.cluster.local",
        hosts: &["hook.$NS.svc.cluster.local"],
    },
    Leaf {
        spec: "commonName: web.example.test",
        common_name: "web.example.test",
        alternative_names: "DNS:web.example.test",
        hosts: &["web.example.test"],
    },
    Leaf {
        spec: "commonName: 10.1.2.3",
        common_name: "10.1.2.3",
        alternative_names: "IP:10.1.2.3",
        hosts: &["10.1.2.3"],
    },
    Leaf {
        spec: "dnsNames: [Bücher.example.test., example.test]",
        common_name: "example.test",
        alternative_names: "DNS:xn--bcher-kva.example.test,DNS:example.test",
        hosts: &["xn--bcher-kva.example.test", "example.test"],
    },
    Leaf {
        spec: "dnsNames: ['*.web.example.test']",
        common_name: "web",
        alternative_names: "DNS:*.web.example.test",
        hosts: &["a.web.example.test"],
    },
    Leaf {
        spec: "dnsNames: [api.example.test], ipAddresses: [10.2.0.1, '::1']",
        common_name: "api",
        alternative_names: "DNS:api.example.test,IP:10.2.0.1,IP:::1",
        hosts: &["10.2.0.1", "::1"],
    },
    Leaf {
        spec: "dnsNames: [api.example.test], uris: ['spiffe://example.test/api']",
        common_name: "api",
        alternative_names: "DNS:api.example.test,URI:spiffe://example.test/api",
        hosts: &["api.example.test"],
    },
    Leaf {
        spec: "ipAddresses: [10.1.0.1], uris: ['spiffe://a.example.test/api']",
        common_name: "tls",
        alternative_names: "IP:10.1.0.1,URI:spiffe://a.example.test/api",
        hosts: &["10.1.0.1"],
    },
    Leaf {
        spec: "dnsNames: [api.example.test], uris: ['urn:example:api']",
        common_name: "api",
        alternative_names: "DNS:api.example.test,URI:urn:example:api",
        hosts: &["api.example.test"],
    },
];

#[derive(Debug)]
struct Shape {
    /// The oddities of each supplied CA, from the root down.
    cas: Vec<(&'static str, &'static str)>,
    has_own_intermediate: bool,
    leaf: Leaf,
    usages: &'static [&'static str],
}

impl Shape {
    /// The oddities take turns, so that each is drawn several times.
    fn draw(rng: &mut fastrand::Rng, number: usize) -> Self {
        let mut cas = vec![ODDITIES[number % ODDITIES.len()]];
        for _ in 0..rng.usize(..3) {
            cas.push(if rng.u8(..4) == 0 { rng.choice(ODDITIES).unwrap() } else { ("", "") });
        }
        rng.shuffle(&mut cas);
        let usages: [&[&str]; 5] = [&["server"], &["server"], &["server"], &["server", "client"], &["client"]];
        let (leaf, usages) = (rng.choice(LEAVES).unwrap(), rng.choice(usages).unwrap());
        Self { cas, has_own_intermediate: rng.u8(..4) == 0, leaf, usages }
    }

    /// Applies the SecretSource `name` and its CA. Returns what OpenSSL makes when it is asked for the same.
    fn apply(&self, t: &Sandbox, name: &str) -> Published {
        let maker = Maker::new();
        let (mut issuer, mut cas) = (None, Vec::new());
        for (depth, (extensions, options)) in self.cas.iter().enumerate() {
            let ca = format!("ca{depth}");
            let options = format!("{options} -subj /O=acme/CN={ca}");
            cas.push(maker.make(&ca, issuer.as_deref(), &format!("{CA}\n{extensions}"), &options));
            issuer = Some(ca);
        }
        let roots = cas[0].cert.clone();
        let mut chain: String = cas.iter().rev().map(|ca| ca.cert.as_str()).collect();
        let key = &cas.last().unwrap().key;
        t.put_secret(&format!("{name}-ca"), &[("tls.crt", &chain), ("tls.key", key), ("ca.crt", &roots)]);

        let mut sources = json!({"ca": {"secret": {"name": format!("{name}-ca")}}});
        sources["tls"]["certificate"] = yaml(&format!("{{issuer: ca, organization: acme, {}}}", self.leaf.spec));
        sources["tls"]["certificate"]["usages"] = json!(self.usages);
        if self.has_own_intermediate {
            sources["own"] = json!({"ca": {"issuer": "ca", "commonName": "own"}});
            sources["tls"]["certificate"]["issuer"] = json!("own");
            chain.insert_str(0, &maker.make("own", issuer.as_deref(), CA, "").cert);
            issuer = Some("own".into());
        }
        t.source(name, &json!({"sources": sources, "secrets": [{"include": ["tls"]}]}).to_string());

        let extensions = format!("subjectAltName={}", self.leaf.alternative_names.replace("$NS", &t.ns));
        let subject = format!("-subj /O=acme/CN={}", self.leaf.common_name);
        let mut pair = maker.make("leaf", issuer.as_deref(), &extensions, &subject);
        pair.cert.push_str(&chain);
        Published { pair, roots }
    }

    fn ask_clients(&self, t: &Sandbox, published: &Published) -> Result<(), String> {
        if self.usages.contains(&"client") {
            published.ask_openssl(&["-purpose", "sslclient"])?;
        }
        if self.usages.contains(&"server") {
            for host in self.leaf.hosts {
                published.serves(&host.replace("$NS", &t.ns))?;
            }
        }
        Ok(())
    }
}

#[test]
fn what_is_ready_is_accepted_by_openssl_and_go_and_what_is_refused_is_not() {
    let t = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(SEED);
    let shapes: Vec<_> = (0..SHAPES).map(|number| (format!("s{number}"), Shape::draw(&mut rng, number))).collect();
    let references: Vec<_> = shapes.iter().map(|(name, shape)| shape.apply(&t, name)).collect();

    let (mut accepted, mut refused, mut disagreements) = (0, 0, Vec::new());
    for ((name, shape), reference) in shapes.iter().zip(references) {
        let source = settled(&t, name);
        let complaints = complaints(&source);
        if complaints.is_empty() {
            accepted += 1;
            if let Err(why) = shape.ask_clients(&t, &Published::of(&t.secret(name))) {
                disagreements.push(format!("{shape:?} is ready, but {why}"));
            }
            continue;
        }
        // Without a signature that leads to the root, an intermediate takes its place, and Go accepts that.
        if t.exists("Secret", name) && !complaints[0].to_string().contains("has no root") {
            disagreements.push(format!("{shape:?} was published with {complaints:?}"));
        }
        // kubectl cannot judge a client's certificate, so for those we cannot show that a refusal is needed.
        if shape.usages.contains(&"server") {
            refused += 1;
            if shape.ask_clients(&t, &reference).is_ok() {
                disagreements.push(format!("{shape:?} would work, but {complaints:?}"));
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    assert!(accepted >= SHAPES / 4 && refused >= SHAPES / 4, "{accepted} were accepted and {refused} refused");
}

fn complaints(source: &Value) -> Vec<&Value> {
    let conditions = source["status"]["conditions"].as_array().unwrap().iter();
    let bad = conditions.filter(|condition| (condition["type"] == "Ready") != (condition["status"] == "True"));
    bad.map(|condition| &condition["message"]).collect()
}
