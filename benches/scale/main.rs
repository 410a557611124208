//! `make bench`: the controller against a real etcd, API server and Vault, beside a bare client.
//!
//! Times and sizes are printed with their targets and never asserted. Counts are asserted, so
//! `--smoke`, a small size of everything, is a test.

#[path = "../../tests/e2e/support/mod.rs"]
mod support;

mod certificates;
mod cluster_wide;
mod events;
mod floor;
mod hostile;
mod kv;
mod latency;
mod migrate;
mod observe;
mod rig;
mod steady;

use std::process::ExitCode;

type Part = (&'static str, fn(Size));

const PARTS: [Part; 10] = [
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
    Full,
}

impl Size {
    fn pick<T>(self, smoke: T, full: T) -> T {
        if self == Self::Smoke { smoke } else { full }
    }
}

fn main() -> ExitCode {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let size = if names.iter().any(|name| name == "--smoke") { Size::Smoke } else { Size::Full };
    names.retain(|name| name != "--smoke");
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
    println!("{} {measure}: {value:.2}{unit} (at most {most}{unit})", if value <= most { "met   " } else { "MISSED" });
}
