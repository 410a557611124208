//! SOPS: the `sops` source, and the commands. The real `sops` makes every file.

mod commands;
mod damage;
mod documents;
mod drawn;
mod keys;
mod manual;

use serde_json::{Value, json};

use crate::support::*;

/// A person with `sops` and `age-keygen`. The age key in `key.txt` is the one that `sops` uses.
pub fn shell() -> Shell {
    let sh = Shell::new();
    for name in ["sops", "age-keygen"] {
        sh.run(&format!("ln -s {} $BIN", tool(name).display()));
    }
    let (recipient, file) = (new_age_key(&sh, "key.txt"), sh.dir.join("key.txt"));
    sh.set("RECIPIENT", recipient).set("SOPS_AGE_KEY_FILE", file.display()).set("SOPS_DISABLE_VERSION_CHECK", 1)
}

/// Gives its recipient.
fn new_age_key(sh: &Shell, file: &str) -> String {
    sh.run(&format!("age-keygen -o {file} 2>/dev/null; age-keygen -y {file}")).trim().into()
}

/// A sandbox whose Secret `sops-age` has the shell's key.
fn sandbox_with_key(sh: &Shell) -> Sandbox {
    let t = Sandbox::new();
    t.put_secret("sops-age", &[("keys.txt", &sh.run("cat key.txt"))]);
    t
}

/// Encrypts YAML for the shell's key.
fn encrypt(sh: &Shell, plain: &str) -> String {
    sh.write("plain.yaml", plain);
    sh.run("sops encrypt --age $RECIPIENT plain.yaml")
}

/// A SecretSource whose one source has these `settings`, and that uses the connections named as the namespace.
#[track_caller]
fn declare(t: &Sandbox, name: &str, settings: Value) {
    let auth = json!({"connection": t.ns});
    let spec = json!({"vaultAuth": auth, "awsAuth": auth, "sources": {"file": {"sops": settings}}});
    let source =
        json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": {"name": name}, "spec": spec});
    t.try_apply(source).ok();
}

/// Puts a file into the ConfigMap `name`, and declares the SecretSource `name` for it.
#[track_caller]
fn store(t: &Sandbox, name: &str, text: &str) {
    t.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"file": text}}))
        .ok();
    declare(t, name, json!({"configMap": {"name": name, "key": "file"}}));
}

/// A transit key `k` on the mount `$NS`, and a connection. Gives the key's address, for `sops`.
fn transit(t: &Sandbox) -> String {
    let vault = Vault::shared();
    vault.connect(&t.cluster, &t.ns, &t.ns);
    vault.admit(&t.ns, &t.ns);
    vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "transit"}));
    vault.write(&format!("{}/keys/k", t.ns), json!({}));
    format!("{}/v1/{}/keys/k", vault.api.url, t.ns)
}

/// A KMS key and a connection. Gives the key's ARN.
fn kms(t: &Sandbox, aws: &Aws) -> String {
    aws.admit(&t.ns, &["kms:Decrypt"]);
    aws.connect(t, "{}");
    aws.call("kms:CreateKey", json!({}))["KeyMetadata"]["Arn"].as_str().unwrap().into()
}
