//! `make bench`: the controller against a real etcd, API server and Vault, beside a bare client.
//!
//! Times and sizes are printed with their targets and never asserted. Counts are asserted, so
//! `--smoke`, a small size of everything, is a test. `--quick` is for tuning: one run, without the released controller.

#[path = "../../tests/e2e/support/mod.rs"]
mod support;

mod certificates;
mod cluster_wide;
mod cold;
mod events;
mod failover;
mod floor;
mod hostile;
mod kv;
mod latency;
mod migrate;
mod observe;
mod restore;
mod rig;
mod runs;
mod steady;

use std::process::ExitCode;

use self::runs::Runs;
use self::support::Version;

type Part = (&'static str, fn(Size));

const PARTS: [Part; 12] = [
    ("restore", restore::ten_thousand),
    ("restore-large", restore::fifty_thousand),
    ("kv", kv::run),
    ("refresh", kv::refreshes),
    ("certificates", certificates::run),
    ("copies", cluster_wide::copies),
    ("domain", cluster_wide::domain),
    ("bystanders", steady::bystanders),
    ("hostile", hostile::run),
    ("rsa", steady::rsa),
    ("soak", steady::soak),
    ("migrate", migrate::run),
];

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Smoke,
    Quick,
    Full,
}

impl Size {
    fn pick<T>(self, smoke: T, full: T) -> T {
        if self == Self::Smoke { smoke } else { full }
    }

    fn runs(self) -> usize {
        if self == Self::Full { 3 } else { 1 }
    }
}

/// The latest release, built in the same profile as the current controller.
fn released(size: Size) -> Option<Version> {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    if size == Size::Quick { None } else { Version::build_releases(profile).unwrap().pop() }
}

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let mut size = Size::Full;
    for (flag, chosen) in [("--quick", Size::Quick), ("--smoke", Size::Smoke)] {
        if names.extract_if(.., |name| name == flag).count() > 0 {
            size = chosen;
        }
    }
    if let Some(unknown) = names.iter().find(|name| PARTS.iter().all(|(known, _)| known != name)) {
        eprintln!("there is no part called {unknown}; there are {:?}", PARTS.map(|(name, _)| name));
        return ExitCode::from(2);
    }
    for (name, run) in PARTS.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|n| n == name)) {
        println!("\n== {name}");
        run(size);
    }
    ExitCode::SUCCESS
}

/// Prints a figure beside the most that it should be.
fn verdict(measure: &str, value: f64, most: f64, unit: &str) {
    Runs::from_iter([value]).verdict(measure, most, unit);
}
