//! The KV engine, versions 1 and 2.

mod fetch;
mod folder;
mod persist;
mod secret;
mod versions;

pub use self::{
    persist::PersistPath,
    secret::{SecretPath, Stored},
    versions::NewestVersions,
};
