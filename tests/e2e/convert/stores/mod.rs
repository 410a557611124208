//! `migrate` on the objects of External Secrets and of the Vault Secrets Operator, and on Secrets that SOPS has
//! encrypted. The tests run the commands that it prints.

mod aws;
mod external_secrets;
pub mod operators;
mod sops;
mod templates;
mod vault_operator;

use std::ops::Deref;

use super::*;

/// A namespace of the shared cluster, with a role in Vault and a shell.
struct Team {
    sandbox: Sandbox,
    sh: Shell,
}

impl Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Team {
    fn new() -> Self {
        let sandbox = namespace();
        WORLD.vault.admit("kubernetes", &sandbox.ns);
        Self { sh: Shell::new().at(&sandbox), sandbox }
    }

    /// Writes `input.yaml`, in which `$NS` and `$VAULT` are filled in, and applies it.
    fn deploy(&self, manifests: &str) {
        self.sh.write("input.yaml", manifests.replace("$NS", &self.ns).replace("$VAULT", &WORLD.vault.api.url));
        self.sh.run("kubectl apply -f input.yaml");
    }

    /// Waits for the Secret, and returns its UID and its bytes.
    #[track_caller]
    fn fingerprint(&self, name: &str) -> Value {
        let secret = self.wait("Secret", name, |_| true);
        json!({"uid": secret["metadata"]["uid"], "type": secret["type"], "data": data_of(&secret)})
    }

    /// Deletes the Secret, and returns what the controller makes from nothing.
    #[track_caller]
    fn remade(&self, name: &str) -> Data {
        self.delete("Secret", name);
        self.secret(name)
    }
}

/// The commands that `migrate` has printed for other tools' objects.
#[derive(Default)]
struct Steps {
    before_adoption: Vec<String>,
    adoption: Vec<String>,
    after_adoption: Vec<String>,
}

impl Steps {
    const AFTER_ADOPTION: [&str; 5] = [
        "kubectl label ",
        "kubectl annotate ",
        "kubectl rollout ",
        "kubectl delete vaultdynamicsecrets",
        "kubectl delete vaultpkisecrets",
    ];

    /// Runs `migrate` on `input.yaml`. It must succeed, `check` must pass, and a second run must change nothing.
    #[track_caller]
    fn of_migration(sh: &Shell, flags: &str) -> Self {
        let migrate = format!("secretsource migrate input.yaml -n $NS --out out {flags}");
        let printed = sh.run(&migrate);
        sh.run(&format!("cat out/*.yaml >first; {migrate} && cat out/*.yaml | cmp - first"));
        sh.run("secretsource check input.yaml --component out");
        sh.write("kustomization.yaml", "{resources: [input.yaml], components: [out]}");
        sh.run("kustomize build . >build.yaml; secretsource check build.yaml");
        let mut steps = Self::default();
        for line in printed.lines().map(str::trim) {
            if Self::AFTER_ADOPTION.iter().any(|start| line.starts_with(start)) {
                steps.after_adoption.push(line.into());
            } else if line.contains("secretsources.yaml") || line.starts_with("kubectl wait --for=condition=Ready") {
                steps.adoption.push(line.into());
            } else if line.starts_with("kubectl ") {
                steps.before_adoption.push(line.into());
            }
        }
        steps
    }

    #[track_caller]
    fn adopt(&self, sh: &Shell) {
        run_each(sh, &self.before_adoption);
        assert!(self.adoption.len() >= 2, "an apply and a wait must be among the steps");
        run_each(sh, &self.adoption);
    }

    #[track_caller]
    fn run_all(&self, sh: &Shell) {
        self.adopt(sh);
        run_each(sh, &self.after_adoption);
    }
}

#[track_caller]
fn run_each(sh: &Shell, commands: &[String]) {
    for command in commands {
        run(sh.command(r#"timeout 120 sh -c "$STEP""#).env("STEP", command));
    }
}

fn data(entries: &[(&str, &str)]) -> Data {
    entries.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn kinds_in_build(sh: &Shell) -> Vec<String> {
    let build = documents(&sh.run("cat build.yaml"));
    let mut kinds: Vec<_> = build.iter().map(|object| object["kind"].as_str().unwrap().to_owned()).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}
