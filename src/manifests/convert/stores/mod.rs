//! What the converters of objects that read from a secret store have in common.
//!
//! A *request* is an object that asks another operator for a Secret, such as an ExternalSecret. A converter reads it
//! field by field, and makes either a [`Draft`] of its SecretSource or an obstacle. The [`Ledger`] records
//! both in the conversion, and merges the [`Connection`]s that the drafts need.

mod command;
mod connection;
mod draft;
mod inventory;
mod ledger;
mod metadata;
mod sources;
#[cfg(test)]
pub mod testing;

pub use self::{
    command::LiveObject,
    connection::{Connection, Provider, account_login, literal_pattern},
    draft::{Draft, Placement, Target},
    inventory::{Inventory, is_live},
    ledger::Ledger,
    metadata::metadata_to_keep,
};
