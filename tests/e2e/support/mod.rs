//! Real servers on loopback, and what a test needs to drive and observe them.
//!
//! Most tests start with [`Sandbox::new`]: a namespace of the shared cluster with a controller of
//! its own. Everything here panics on failure, with what it saw.

// The tests and the demo each use a part.
#![allow(dead_code, unused_imports)]

mod api;
mod audit;
mod aws;
mod bundle;
mod chart;
mod cluster;
mod controller;
mod estate;
mod etcd;
mod file_server;
mod load;
mod manual;
mod mesh;
mod person;
mod pki;
mod playground;
mod postgres;
mod process;
mod proxy;
mod relay;
mod sandbox;
mod scene;
mod seen;
mod shell;
mod vault;
mod version;
mod wait;
mod webhook;

pub use api::{Api, Data, Reply, data_of, documents, path_of, yaml};
pub use audit::Request;
pub use aws::{ACCOUNT, Aws, REGION};
pub use bundle::{bundle_pointer, bundle_text};
pub use chart::{chart_command, render_chart};
pub use cluster::Cluster;
pub use controller::{ALLOCATOR, Controller, Launch};
pub use estate::CLUSTER_SOURCE;
pub use file_server::FileServer;
pub use load::{Load, Tally};
pub use manual::{CodeBlock, code_blocks, documented};
pub use mesh::{Credentials, Handshakes, LATEST_RELOAD, Mesh, Trusts};
pub use person::Person;
pub use pki::{Authority, Pair, base64, certificates, unbase64};
pub use playground::Playground;
pub use postgres::Postgres;
pub use process::{Process, binary, command, free_port, repository, run, scratch, tool};
pub use proxy::{Held, Proxy};
pub use relay::{Relay, is_watch};
pub use sandbox::{Sandbox, condition_of, has_rotated};
pub use scene::{HOOKS, LATE, chains_to, holds_root};
pub use seen::Seen;
pub use shell::{Shell, step};
pub use vault::Vault;
pub use version::Version;
pub use wait::{ensure, eventually, eventually_within};
pub use webhook::{Reload, Webhook};
