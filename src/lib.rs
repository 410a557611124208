//! A Kubernetes controller that makes Secrets from Vault, AWS and SOPS files or by generating them once, and keeps
//! every `caBundle` that depends on them in step.
//!
//! The product is the `secretsource` binary; see the README.

mod api;
mod cli;
mod cluster;
mod controller;
#[cfg(test)]
mod layers;
mod manifests;
mod material;
mod model;
mod plan;
mod preview;
mod providers;
mod sync;
mod telemetry;
mod template;

pub use cli::main;
