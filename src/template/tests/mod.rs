mod formats;
mod language;
mod limits;
mod rules;
mod types;

use proptest::test_runner::{Config, RngSeed};

use super::{Source, Template};
use crate::material::{Fields, Hidden, hex};

const CANARY: &str = "canary-7f3a";

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
