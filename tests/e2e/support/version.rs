//! A version of the project: a release, or the working tree.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::*;

pub struct Version {
    /// Such as `0.1.0`.
    pub name: String,
    pub binary: PathBuf,
    /// The root of its files.
    pub source: PathBuf,
}

impl Version {
    pub fn current() -> Self {
        Self { name: "the current version".into(), binary: binary(), source: repository().into() }
    }

    /// Every release, oldest first. `scripts/releases` builds those that are not built yet.
    pub fn releases() -> &'static [Self] {
        // Each test reports a failed build, where a panic in here would only poison the lock for the others.
        static RELEASES: LazyLock<Result<Vec<Version>, String>> = LazyLock::new(|| Version::build_releases("dev"));
        RELEASES.as_ref().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The same with the Cargo profile `dev` or `release`.
    pub fn build_releases(profile: &str) -> Result<Vec<Self>, String> {
        let output = Command::new(repository().join("scripts/releases")).arg(profile).output().unwrap();
        ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))?;
        let mut releases = Vec::new();
        for line in String::from_utf8(output.stdout).unwrap().lines() {
            let (name, folder) = line.split_once(' ').unwrap();
            let folder = PathBuf::from(folder);
            releases.push(Self {
                name: name.into(),
                binary: folder.join("secretsource"),
                source: folder.join("source"),
            });
        }
        ensure(!releases.is_empty(), "tests/releases.txt lists no release")?;
        Ok(releases)
    }

    /// Whether this release came before the one called `name`.
    pub fn is_older_than(&self, name: &str) -> bool {
        let position = |name: &str| {
            let found = Self::releases().iter().position(|release| release.name == name);
            found.unwrap_or_else(|| panic!("tests/releases.txt does not list {name}"))
        };
        position(&self.name) < position(name)
    }

    pub fn chart(&self) -> PathBuf {
        self.source.join("charts/secretsource")
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.source.join(file)).unwrap_or_else(|error| panic!("{file} of {}: {error}", self.name))
    }
}
