//! The two custom resources, their defaults and their validation.

pub mod annotations;
mod connection;
mod crds;
mod duration;
pub mod limits;
mod names;
mod outputs;
mod patterns;
mod sources;
mod spec;
mod status;
mod targets;
mod validate;
mod vault_path;
mod workloads;

pub use connection::*;
pub use crds::crds_yaml;
pub use duration::Span;
pub use names::{is_label, is_secret_key, is_subdomain};
pub use outputs::*;
pub use sources::*;
pub use spec::*;
pub use status::*;
pub use targets::*;
pub use vault_path::check_vault_path;
pub use workloads::*;

pub use crate::material::{Algorithm, Alphabet, Encoding, KeyFormat, Usage};

pub const GROUP: &str = "secretsource.dev";
/// The type of the companion Secret that holds a SecretSource's state.
pub const STATE_TYPE: &str = "secretsource.dev/state";
/// What the name of every state Secret ends with.
pub const STATE_SUFFIX: &str = "-secretsource-state";
/// The types of Secret that hold a credential of the cluster itself.
pub const TOKEN_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// Whether a Secret of this type is never published to.
pub fn is_reserved_type(type_: &str) -> bool {
    type_ == STATE_TYPE || TOKEN_TYPES.contains(&type_)
}
