//! A Secret that the real `sops` has encrypted becomes a SecretSource.

use super::*;

/// Its keys are not in alphabetical order, so the MAC shows whether their order was kept.
const SECRET: &str = r#"# A comment.
apiVersion: v1
kind: Secret
metadata:
  name: db
  labels: {team: shop}
type: Opaque
stringData:
  z: "canary \" é\n"
  both: wins
  empty: ""
data:
  both: bG9zZXM=
  binary: /wA=
"#;

/// `$ENCRYPT` encrypts the values of a Secret for the age key in `$SOPS_AGE_KEY_FILE`.
fn with_sops(sh: Shell) -> Shell {
    let keygen = tool("age-keygen");
    let recipient = sh.run(&format!("{0} -o key.txt 2>/dev/null; {0} -y key.txt", keygen.display()));
    let sops = format!("{} encrypt --age {}", tool("sops").display(), recipient.trim());
    sh.write("plain.yaml", SECRET);
    let key_file = sh.dir.join("key.txt");
    let sh = sh.set("ENCRYPT", format!("{sops} --encrypted-regex ^(data|stringData)$")).set("SOPS", sops);
    sh.set("SOPS_AGE_KEY_FILE", key_file.display()).set("SOPS_DISABLE_VERSION_CHECK", 1)
}

#[test]
fn an_encrypted_secret_of_a_chart_or_in_json_is_taken_over_unchanged() {
    let through_helm = "$ENCRYPT plain.yaml >chart/templates/db.yaml; helm template chart";
    for script in [through_helm, "$ENCRYPT --output-type json plain.yaml"] {
        let t = Team::new();
        let sh = with_sops(Shell::new().at(&t));
        sh.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        sh.run(&format!("mkdir chart/templates; kubectl apply --server-side -f plain.yaml; {script} >input.yaml"));
        let (before, published) = (t.fingerprint("db"), t.secret("db"));
        let steps = Steps::of_migration(&sh, "--existing");
        assert_eq!(kinds_in_build(&sh), ["SecretSource"]);
        sh.fails("grep -r canary out build.yaml", 1, "");
        steps.run_all(&sh);
        assert_eq!(t.fingerprint("db"), before);
        assert_eq!(t.remade("db"), published);
        assert_eq!(t.get("Secret", "db").unwrap()["metadata"]["labels"]["team"], "shop");
    }
}

#[test]
fn a_file_that_would_not_open_or_would_leak_is_a_problem() {
    let sh = with_sops(Shell::new());
    sh.write("kustomization.yaml", "resources: [one.yaml]");
    sh.run("(cat plain.yaml; echo ---; sed 's/name: db/name: other/' plain.yaml) >two.yaml");
    for (script, words) in [
        ("$SOPS --encrypted-regex '^data$' plain.yaml", "is not encrypted"),
        ("$SOPS --encrypted-regex '^(data|stringData|labels)$' plain.yaml", "metadata: is encrypted"),
        ("$ENCRYPT two.yaml", "a file of its own"),
        ("$ENCRYPT plain.yaml >one.yaml; kustomize build .", "breaks its MAC"),
        ("$ENCRYPT plain.yaml | sed 's/^    age:/    pgp:/'", "such as PGP"),
    ] {
        let printed = sh.fails(&format!("{script} | secretsource migrate - -n shop --out out"), 1, words);
        assert!(!printed.contains("canary") && !sh.dir.join("out").exists(), "{printed}");
    }
}

#[test]
fn a_file_for_a_transit_key_names_the_path_that_it_needs() {
    let t = Team::new();
    WORLD.vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "transit"}));
    WORLD.vault.write(&format!("{}/keys/k", t.ns), json!({}));
    let sh = with_sops(Shell::new().at(&t).with_vault(&WORLD.vault));
    let key = "--hc-vault-transit $VAULT_ADDR/v1/$NS/keys/k --encrypted-regex '^(data|stringData)$'";
    sh.run(&format!("{} encrypt {key} plain.yaml >input.yaml", tool("sops").display()));
    let printed = sh.run("secretsource migrate input.yaml -n $NS --out out");
    assert!(printed.contains(&format!("{}/decrypt/k", t.ns)) && !printed.contains("sops-age"), "{printed}");
}
