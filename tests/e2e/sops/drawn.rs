//! We give what `sops -d` gives, for random files in each format, under each rule and with each kind of key.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{
    documents::{Author, RULES},
    *,
};

/// Nine and seven have no common factor, so each format meets each rule.
const FORMATS: [&str; 9] = ["yaml", "json", "yaml", "dotenv", "several", "ini", "yaml", "json", "binary"];
const SEEDS: u64 = 63;

enum Expected {
    Fields(BTreeMap<String, Value>),
    Bytes(Vec<u8>),
}

struct Case {
    text: String,
    format: &'static str,
    expected: Expected,
}

/// `None` if `sops` cannot read what it has written.
fn draw(sh: &Shell, keys: &[Value], seed: u64) -> Option<Case> {
    let mut author = Author(Rng::with_seed(seed));
    let (kind, rule) = (FORMATS[seed as usize % FORMATS.len()], RULES[seed as usize % RULES.len()]);
    let (format, plain) = match kind {
        "yaml" => (kind, author.yaml(1).into_bytes()),
        "several" => ("yaml", author.yaml(3).into_bytes()),
        "json" => (kind, author.json(0).into_bytes()),
        "dotenv" => (kind, author.dotenv().into_bytes()),
        "ini" => (kind, author.ini().into_bytes()),
        _ => (kind, author.binary()),
    };
    sh.write("plain", &plain);
    sh.write(".sops.yaml", json!({"creation_rules": [keys[seed as usize % keys.len()]]}).to_string());
    let types = |output| format!("--input-type {format} --output-type {output}");
    let mac = if author.0.u8(..4) == 0 { "--mac-only-encrypted" } else { "" };
    let rule = if format == "binary" { "" } else { rule };
    let text = sh.run(&format!("sops --encrypt {rule} {mac} {} plain | tee encrypted", types(format)));

    // JSON holds only the first of several documents.
    let output = if matches!(kind, "several" | "binary") { format } else { "json" };
    if sh.try_run(&format!("sops --decrypt {} --output decrypted encrypted", types(output))).code != 0 {
        return None;
    }
    let decrypted = std::fs::read(sh.dir.join("decrypted")).unwrap();
    let all = match kind {
        "binary" => return Some(Case { text, format, expected: Expected::Bytes(decrypted) }),
        "several" => documents(str::from_utf8(&decrypted).unwrap()),
        _ => vec![serde_json::from_slice(&decrypted).unwrap()],
    };
    let mut fields: BTreeMap<_, _> = all.iter().flat_map(|document| document.as_object().unwrap().clone()).collect();
    fields.retain(|key, value| !value.is_null() && (key != "DEFAULT" || *value != json!({})));
    Some(Case { text, format, expected: Expected::Fields(fields) })
}

/// A number may be spelt in several ways, and parsers differ in its last bit.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= b.as_f64().unwrap().abs() * 1e-15
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ => ours == theirs,
    }
}

#[test]
fn a_random_file_gives_what_sops_gives() {
    let sh = shell();
    let t = sandbox_with_key(&sh);
    let aws = Aws::start(&t.cluster);
    let sh = aws.for_shell(sh).with_vault(&Vault::shared());
    let [age, stranger] =
        [sh.run("echo -n $RECIPIENT"), new_age_key(&sh, "stranger.txt")].map(|key| json!({"age": [key]}));
    let (transit, kms) = (json!({"hc_vault": [transit(&t)]}), json!({"kms": [{"arn": kms(&t, &aws)}]}));
    let keys = [
        json!({"key_groups": [age]}),
        json!({"key_groups": [transit]}),
        json!({"key_groups": [kms]}),
        json!({"key_groups": [stranger, kms, age, transit], "shamir_threshold": 3}),
    ];
    let count = std::env::var("SOPS_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let cases: Vec<_> = (0..count).filter_map(|seed| Some((format!("seed{seed}"), draw(&sh, &keys, seed)?))).collect();
    assert!(cases.len() as u64 >= count * 9 / 10, "sops read only {} of its own {count} files", cases.len());
    for (i, (name, Case { text, format, .. })) in cases.iter().enumerate() {
        declare(&t, name, if i % 2 == 0 { json!({"text": text}) } else { json!({"text": text, "format": format}) });
    }
    for (name, Case { text, expected, .. }) in &cases {
        let source = t.wait("SecretSource", name, |source| {
            condition_of(source, "Ready").or(condition_of(source, "Stalled")).is_some()
        });
        assert!(condition_of(&source, "Ready").is_some(), "{name}: {}\n{text}", source["status"]);
        let secret = t.get("Secret", name).unwrap();
        match expected {
            Expected::Bytes(bytes) => assert_eq!(secret["data"], json!({"data": base64(bytes)}), "{name}"),
            Expected::Fields(fields) => {
                let data = data_of(&secret);
                assert_eq!(Vec::from_iter(data.keys()), Vec::from_iter(fields.keys()), "{name}\n{text}");
                for (ours, theirs) in data.values().zip(fields.values()) {
                    let ours = if theirs.is_string() { json!(ours) } else { serde_json::from_str(ours).unwrap() };
                    assert!(is_same(&ours, theirs), "{name}: {ours} is not {theirs}\n{text}");
                }
            }
        }
    }
}

#[test]
fn what_json_has_no_form_for_has_a_stated_one() {
    let sh = shell();
    let t = sandbox_with_key(&sh);
    let plain = "base: &base {a: 1, b: 2}\nmerged: {<<: *base, b: 3}\nbytes: !!binary /wA=\nfar: .inf\n\
                 bytes_unencrypted: !!binary /wA=\nfar_unencrypted: -.inf\n---\nbase: {a: 1, b: 2}\n";
    store(&t, "odd", &encrypt(&sh, plain));
    let expected = json!({
        "base": r#"{"a":1,"b":2}"#, "merged": r#"{"b":3,"a":1}"#, "bytes": "\\xff\0", "far": "+Inf",
        "bytes_unencrypted": "\\xff\0", "far_unencrypted": "-Inf",
    });
    assert_eq!(json!(t.secret("odd")), expected);
    store(&t, "odd", &encrypt(&sh, "a: 1\n---\na: 2\n"));
    t.complaint("odd", &["top-level key twice"]);
    store(&t, "odd", &encrypt(&sh, "a: [!!binary /wA=]"));
    t.complaint("odd", &["nested value that is not text"]);
}
