//! Requests to the API server, and the one other thing that we dial: Pods behind a target.
//!
//! `request` builds a request, `client` sends it, and `failure` says what an error means. [`targets`] and
//! [`workloads`] hold all that differs from one kind of object to the next.

mod chart_connection;
#[cfg(test)]
mod chart_tests;
mod client;
mod connections;
mod failure;
#[cfg(test)]
pub mod fake;
pub mod leader;
mod lookups;
mod members;
mod meta;
mod namespaces;
mod packed_status;
mod pages;
mod pods;
mod probe;
mod read;
mod request;
mod resource;
mod source;
pub mod targets;
pub mod watch;
pub mod workloads;
mod write;

pub use self::{
    chart_connection::ChartConfigMap,
    client::Cluster,
    connections::ConnectionObject,
    failure::Failure,
    packed_status::PackedStatus,
    read::Live,
    request::Detail,
    resource::Resource,
    source::{SourceObject, owner_of},
    write::Written,
};
