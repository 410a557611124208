//! The custom resources, their defaults and their validation.

pub mod annotations;
mod aws_connection;
mod cluster_crd;
mod cluster_rules;
mod connection;
mod connection_status;
mod crds;
mod duration;
mod issuer;
mod json_schemas;
pub mod limits;
mod names;
mod namespaces;
mod outputs;
mod patterns;
mod pointer;
mod selector;
mod sources;
mod spec;
mod status;
mod targets;
mod validate;
mod vault_path;
mod wildcard;
mod workloads;

pub use aws_connection::*;
pub use cluster_rules::PUBLIC_CA_FIELDS;
pub use connection::*;
pub use connection_status::*;
pub use crds::crds_yaml;
pub use duration::Span;
pub use issuer::IssuerSpec;
pub use json_schemas::json_schemas;
pub use names::{is_label, is_secret_key, is_subdomain};
pub use namespaces::NamespaceSelection;
pub use outputs::*;
pub use pointer::pointer_tokens;
pub use selector::*;
pub use sources::*;
pub use spec::*;
pub use status::*;
pub use targets::*;
pub use vault_path::check_vault_path;
pub use wildcard::{matches_wildcard, with_namespace};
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
