//! A person at a shell, in a folder of their own, with the pinned clients and the built binary.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use super::*;

pub struct Shell {
    pub dir: PathBuf,
    env: Vec<(String, String)>,
}

/// How a script ended.
#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
}

impl Shell {
    /// `$CHARTS` is the folder of the test charts.
    pub fn new() -> Self {
        Self::with_helm("helm")
    }

    /// `helm` is the pinned program of this name.
    pub fn with_helm(helm: &str) -> Self {
        let bin = scratch("bin");
        let programs = [("helm", tool(helm)), ("kubectl", tool("kubectl")), ("kustomize", tool("kustomize"))];
        for (name, program) in programs.into_iter().chain([("secretsource", binary())]) {
            symlink(program, bin.join(name)).unwrap();
        }
        let shell = Self { dir: scratch("shell"), env: Vec::new() };
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        shell.set("PATH", path).set("BIN", bin.display()).set("CHARTS", repository().join("tests/charts").display())
    }

    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    /// As an administrator whose current namespace is the sandbox's, which is also `$NS`.
    pub fn at(self, t: &Sandbox) -> Self {
        self.set("KUBECONFIG", t.cluster.kubeconfig_for(&t.api.token, &t.ns).display()).set("NS", &t.ns)
    }

    pub fn with_vault(self, vault: &Vault) -> Self {
        self.set("VAULT_ADDR", &vault.api.url).set("VAULT_TOKEN", &vault.api.token)
    }

    pub fn command(&self, script: &str) -> Command {
        let mut bash = command("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.dir).envs(self.env.iter().cloned());
        bash
    }

    /// Runs a script that must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        run(&mut self.command(script))
    }

    pub fn try_run(&self, script: &str) -> Ended {
        let output = self.command(script).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ended { code: output.status.code().unwrap_or(-1), text }
    }

    /// Runs a script that must end with this code and say these words, and returns what it said.
    #[track_caller]
    pub fn fails(&self, script: &str, code: i32, words: &str) -> String {
        let ended = self.try_run(script);
        assert!(ended.code == code && ended.text.contains(words), "{script}: wanted {code}, {words:?}: {ended:?}");
        ended.text
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}

/// The first line of the steps that `migrate` has printed that starts so.
#[track_caller]
pub fn step(printed: &str, start: &str) -> String {
    printed.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{printed}")).into()
}
