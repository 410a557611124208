//! The KV engine, versions 1 and 2.

mod fetch;
mod persist;
mod secret;

pub use self::{
    persist::PersistPath,
    secret::{SecretPath, Stored},
};
