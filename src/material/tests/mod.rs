//! What we make is judged by OpenSSL, OpenSSH and Go (in kubectl), and what they make is read back.

mod certificates;
mod garbage;
mod keys;
mod stores;
mod values;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;

const CANARY: &str = "canary-7f3a";
const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A directory in which the pinned tools run.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::write(&path, content).unwrap();
        // ssh-keygen refuses a key that others can read.
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The line is split at spaces, and `''` is an empty argument.
    fn try_run(&self, line: &str) -> Result<String, String> {
        let mut words = line.split(' ').map(|word| if word == "''" { "" } else { word });
        let finder = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/tool");
        let found = Command::new(finder).args(words.next()).stderr(Stdio::inherit()).output().unwrap();
        assert!(found.status.success(), "no program for: {line}");
        let mut command = Command::new(String::from_utf8(found.stdout).unwrap().trim_end());
        let output = command.args(words).current_dir(&self.0).env_clear().env("HOME", self.0.path()).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        Ok(String::from_utf8(output.stdout).unwrap())
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.try_run(line).unwrap_or_else(|error| panic!("{line}: {error}"))
    }
}

fn new_key() -> PrivateKey {
    PrivateKey::generate(Algorithm::EcdsaP256).unwrap()
}

fn ca_profile() -> Profile {
    Profile { is_ca: true, common_name: "root".into(), ..Profile::default() }
}

fn leaf_profile() -> Profile {
    let (dns_names, usages) = (["web.apps.svc".to_owned()].into(), [Usage::Server].into());
    Profile { common_name: "web".into(), dns_names, usages, ..Profile::default() }
}

type Issued = (Certificate, PrivateKey);

fn make(profile: &Profile, key: PrivateKey, issuer: Option<&Issued>) -> Issued {
    let now = Timestamp::now();
    let issuer = issuer.map(|(certificate, key)| (certificate, key));
    (issue(profile, &key, now, now + YEAR, issuer).unwrap(), key)
}
