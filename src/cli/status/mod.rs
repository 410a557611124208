//! `secretsource status` lists SecretSources or ClusterSecretSources, and prints each as a tree or all of them as JSON.

mod cluster_wide;
mod describe;
mod filter;
mod tree;

use std::{io, process::ExitCode};

use jiff::Timestamp;
use serde_json::json;

use self::filter::Filter;
pub use self::{
    cluster_wide::{describe_counts, describe_failures},
    describe::describe_rotation,
};
use super::{
    ClusterArgs, Error, block_on,
    client::{Scope, SecretSourceClient},
    live::LiveSecretSource,
    output::{Format, counted, print_line},
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the SecretSource to show. Default: all SecretSources in the namespace.
    #[arg(value_parser = super::parse_object_name)]
    name: Option<String>,
    /// The namespace to look in. Default: the namespace of the kubeconfig context.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: Option<String>,
    /// Look in every namespace.
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Show ClusterSecretSources instead of SecretSources.
    #[arg(long, conflicts_with_all = ["namespace", "all_namespaces"])]
    cluster: bool,
    #[command(flatten)]
    filter: Filter,
    /// How to print the status: text prints a tree, and json prints a List of the objects.
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    block_on(show_status(cluster, args))?;
    Ok(ExitCode::SUCCESS)
}

async fn show_status(cluster: &ClusterArgs, args: &Args) -> Result<(), Error> {
    let scope = if args.cluster {
        Scope::Cluster
    } else if args.all_namespaces {
        Scope::AllNamespaces
    } else {
        Scope::Namespace(args.namespace.as_deref())
    };
    let client = SecretSourceClient::connect(cluster, scope).await?;
    let mut found = client.list(args.name.as_deref()).await?;
    // An audit of the whole cluster must not miss what the copies of a ClusterSecretSource hold.
    if args.all_namespaces && args.filter.is_set() {
        match SecretSourceClient::connect(cluster, Scope::Cluster).await?.list(args.name.as_deref()).await {
            Ok(mut more) => found.append(&mut more),
            Err(error) => eprintln!("warning: ClusterSecretSources are left out: {error}"),
        }
    }
    if let Some(name) = &args.name
        && found.is_empty()
    {
        return Err(client.not_found(name));
    }
    let (total, now) = (found.len(), Timestamp::now());
    found.retain(|live| args.filter.admits(live, now));
    match args.output {
        Format::Json => print_json(found)?,
        Format::Text if total == 0 => print_line(client.none_found())?,
        Format::Text if found.is_empty() => print_line(format_args!("No match among {}.", counted(total, "object")))?,
        Format::Text => print_trees(&found)?,
    }
    Ok(())
}

/// Prints a `List` without the managed fields, as `kubectl get` does.
fn print_json(found: Vec<LiveSecretSource>) -> io::Result<()> {
    let mut items = Vec::new();
    for LiveSecretSource { mut object, .. } in found {
        object.metadata.managed_fields = None;
        items.push(object);
    }
    print_line(format_args!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items})))
}

fn print_trees(found: &[LiveSecretSource]) -> io::Result<()> {
    let now = Timestamp::now();
    let trees: Vec<_> = found.iter().map(|live| describe::status_tree(live, now).lines().join("\n")).collect();
    print_line(trees.join("\n\n"))
}
