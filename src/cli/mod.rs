//! Parses the command line and runs the command. Each command has a module of its name.
//!
//! clap prints the doc comments of the argument types as help, so a change to one of those changes the output.

mod check;
mod client;
mod completions;
mod crds;
mod diff;
mod live;
mod migrate;
mod output;
mod refresh;
mod render;
mod rotate;
mod run;
mod status;
mod vault_env;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::api::{is_label, is_subdomain};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// An argument turned out to be wrong once a file or the cluster had been read. The process exits with 2, as it does
/// for the errors that clap finds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// Makes Secrets from Vault or by generating them once, and rotates CAs with no failed request.
#[derive(Parser)]
#[command(name = "secretsource", version)]
struct Cli {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller.
    Run(run::Args),
    /// Show what is published, who trusts it, when it expires and what a rotation waits for.
    Status(status::Args),
    /// Ask for new CAs and certificates, or for one source's new value.
    Rotate(rotate::Args),
    /// Have Vault and AWS read again now, for one SecretSource or for all that read a path.
    Refresh(refresh::Args),
    /// Show what applying manifests would change in the cluster. It writes nothing and prints no value.
    Diff(diff::Args),
    /// Print the Secrets that sample values give, offline.
    Render(render::Args),
    /// Find invalid SecretSources, secret material and placeholders in rendered manifests, offline.
    Check(check::Args),
    /// Write a kustomize Component that replaces a chart's Secrets by SecretSources.
    Migrate(migrate::Args),
    /// Print the CustomResourceDefinitions.
    Crds(crds::Args),
    /// Print the completion script for a shell.
    Completions(completions::Args),
}

#[derive(Args)]
struct ClusterArgs {
    /// The kubeconfig file. Default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount.
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    async fn config(&self) -> Result<kube::Config, Error> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(file), _) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
            (None, None) => kube::Config::infer().await?,
        })
    }
}

/// Runs the command line of this process. The exit code is 0 for success, 1 for findings or a failure, and 2 for
/// wrong arguments.
pub fn main() -> ExitCode {
    let cli = parse();
    let result = match cli.command {
        Command::Run(args) => run::run(&args, &cli.cluster),
        Command::Status(args) => status::run(&cli.cluster, &args),
        Command::Rotate(args) => rotate::run(&cli.cluster, &args),
        Command::Refresh(args) => refresh::run(&cli.cluster, &args),
        Command::Diff(args) => diff::run(&cli.cluster, &args),
        Command::Render(args) => render::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Migrate(args) => migrate::run(&args),
        Command::Crds(args) => crds::run(&args),
        Command::Completions(args) => completions::run(&args),
    };
    match result {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {error}");
            if error.is::<UsageError>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn parse() -> Cli {
    // kubectl finds a plugin by the name of its file. When it runs us, help should show what the user typed.
    let program = std::env::args_os().next().unwrap_or_default();
    let is_plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-secretsource");
    let command = if is_plugin { Cli::command().bin_name("kubectl secretsource") } else { Cli::command() };
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// A name ends up in URLs and selectors, so only what Kubernetes allows gets through.
fn parse_object_name(text: &str) -> Result<String, &'static str> {
    if is_subdomain(text) { Ok(text.into()) } else { Err("a name has only lower-case letters, digits, '-' and '.'") }
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
    if is_label(text) { Ok(text.into()) } else { Err("a namespace has up to 63 lower-case letters, digits and '-'") }
}

fn parse_cluster_domain(text: &str) -> Result<String, &'static str> {
    parse_object_name(text.trim_matches('.'))
}
