//! Works on rendered manifests without a cluster. A *render* is the set of objects that a tool such as
//! `helm template` prints.
//!
//! [`read()`] turns files into [`Object`]s. [`check()`] looks for what must not reach git or a cluster.
//! [`migrate`] writes a kustomize [`Component`] that replaces a render's Secrets by SecretSources. All three report
//! through [`Finding`]s, which never quote a value.

mod bundles;
mod check;
mod component;
mod configuration;
mod convert;
mod declared;
mod documents;
mod emit;
mod encoding;
mod finding;
mod heuristics;
mod json_patch;
pub mod migrate;
mod node;
mod object;
mod parse;
mod patch;
mod pem;
mod placeholder;
mod read;
mod report;
mod samples;
mod search;
mod secret;
mod services;
mod shell;
mod sops;
#[cfg(test)]
mod tests;
mod text;
mod waves;

pub use check::check;
pub use component::Component;
pub use declared::{Declarations, Declared};
pub use emit::yaml;
pub use finding::Finding;
pub use object::Object;
pub use read::{read, read_render};
pub use samples::Samples;
