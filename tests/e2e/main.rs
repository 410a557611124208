//! End-to-end tests: the built binary against a real etcd, API server and Vault.

mod support;

mod adoption;
mod argocd;
mod certificates;
mod chart;
mod commands;
mod crashes;
mod discretion;
mod edits;
mod guard;
mod harness;
mod holds;
mod image;
mod leaders;
mod limits;
mod manifests;
mod outputs;
mod pin;
mod recipes;
mod recovery;
mod requests;
mod restarts;
mod resync;
mod rotation;
mod shards;
mod situations;
mod specs;
mod supplied;
mod targets;
mod telemetry;
mod upgrade;
mod values;
mod vault;
