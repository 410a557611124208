//! Rendered manifests, offline: reading them, `check` and `migrate`.

mod bundles;
mod check;
mod component;
mod emit;
mod encoding;
mod finding;
pub mod migrate;
mod node;
mod object;
mod parse;
mod pem;
mod placeholder;
mod read;
mod search;
mod secret;
#[cfg(test)]
mod tests;
mod text;

pub use check::check;
pub use component::Component;
pub use finding::Finding;
pub use object::Object;
pub use read::read;
