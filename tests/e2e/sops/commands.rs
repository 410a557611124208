//! `check` and `migrate` on files that the real `sops` has encrypted.

use super::*;

const SECRET: &str = "apiVersion: v1
kind: Secret
metadata: {name: db}
# A comment is encrypted too.
data:
  token: Y2FuYXJ5
stringData:
  password: canary
  port: 5432
  empty: ''
";
const ONLY_DATA: &str = "--encrypted-regex '^(data|stringData)$'";

/// A shell in which `$ENCRYPT` runs `sops` with a new age key, and `plain.yaml` holds [`SECRET`].
fn shell() -> Shell {
    let sh = super::shell();
    sh.write("plain.yaml", SECRET);
    let encrypt = sh.run("echo sops encrypt --age $RECIPIENT");
    sh.set("ENCRYPT", encrypt.trim())
}

/// The fields in which `check` finds Secret data.
fn exposed(sh: &Shell, script: &str) -> Vec<String> {
    let report = sh.fails(&format!("{{ {script}; }} | secretsource check -o json -"), 1, "");
    let report: Value = serde_json::from_str(&report).unwrap();
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["rule"] == "secret-data"), "{script}: {report}");
    findings.iter().map(|finding| finding["field"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn check_passes_what_sops_has_encrypted() {
    let sh = shell();
    sh.write("two.yaml", format!("{SECRET}---\n{SECRET}"));
    sh.write("list.yaml", format!("{{apiVersion: v1, kind: List, items: [{}]}}", yaml(SECRET)));
    sh.write(
        "source.yaml",
        "{apiVersion: secretsource.dev/v1, kind: SecretSource, metadata: {name: db},
          spec: {sources: {pw: {password: {}}}, secrets: [{data: {k: {from: pw}}}]}}",
    );
    for file in ["plain.yaml", "--output-type json plain.yaml", "two.yaml", "list.yaml", "source.yaml"] {
        for settings in [ONLY_DATA, ""] {
            sh.run(&format!("$ENCRYPT {settings} {file} | secretsource check -"));
        }
    }
}

#[test]
fn check_finds_each_value_that_sops_has_not_encrypted() {
    let sh = shell();
    sh.run(&format!("$ENCRYPT {ONLY_DATA} plain.yaml >encrypted.yaml"));
    sh.write("list.yaml", format!("{{apiVersion: v1, kind: List, items: [{}]}}", yaml(SECRET)));
    let all = ["data.token", "stringData.password", "stringData.port"];
    let cases: [(&str, &[&str]); 9] = [
        ("$ENCRYPT --encrypted-regex '^data$' plain.yaml", &all[1..]),
        ("$ENCRYPT --encrypted-regex '^spec$' plain.yaml", &all),
        // These encrypt the kind, which would say that `data` is a Secret's.
        ("$ENCRYPT --unencrypted-regex '^token$' plain.yaml", &["data.token"]),
        ("$ENCRYPT --unencrypted-regex '^token$' list.yaml", &["items[0].data.token"]),
        ("sed 's/^stringData:/&\\n    added: canary/' encrypted.yaml", &["stringData.added"]),
        ("sed 's/password: ENC.*/& canary/' encrypted.yaml", &["stringData.password"]),
        ("sed 's/password: ENC.*/password: ENC[AES256_GCM,data:canary]/' encrypted.yaml", &["stringData.password"]),
        ("cat plain.yaml; sed -n '/^sops:/,$p' encrypted.yaml", &all),
        ("cat encrypted.yaml; echo ---; cat plain.yaml; echo 'sops: {}'", &all),
    ];
    for (script, fields) in cases {
        assert_eq!(exposed(&sh, script), fields, "{script}");
    }
}

#[test]
fn migrate_takes_no_ciphertext_for_a_value() {
    let sh = shell();
    let script = "$ENCRYPT plain.yaml >db.yaml; secretsource migrate db.yaml -n apps --out out";
    sh.fails(script, 1, "is still encrypted; decrypt it");
}

#[test]
fn check_passes_a_sops_source_only_if_its_text_is_encrypted() {
    let sh = shell();
    let cases = [
        ("$ENCRYPT plain.yaml", None),
        ("cat plain.yaml", Some("not encrypted")),
        ("$ENCRYPT plain.yaml | head -n -4", Some("cut short")),
    ];
    for (script, words) in cases {
        let spec = json!({"sources": {"file": {"sops": {"text": sh.run(script)}}}});
        let source = json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": {"name": "db"}, "spec": spec});
        sh.write("source.json", source.to_string());
        match words {
            None => drop(sh.run("secretsource check source.json")),
            Some(words) => assert!(!sh.fails("secretsource check source.json", 1, words).contains("canary")),
        }
    }
}
