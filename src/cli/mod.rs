//! Parses the command line and runs the command. Each command has a module of its name.
//!
//! clap prints the doc comments of the argument types as help, so a change to one of those changes the output.

mod check;
mod client;
mod completions;
mod crds;
mod diff;
mod examples;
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

/// Makes Kubernetes Secrets from values in Vault, AWS or SOPS files, or generates them. Rotates CAs without downtime.
#[derive(Parser)]
#[command(name = "secretsource", version, after_help = examples::OVERVIEW)]
struct Cli {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller.
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Show the state of SecretSources: their Secrets, when certificates expire, and what a rotation is waiting for.
    ///
    /// The exit code is 0 whatever their state. In a script, use `kubectl wait --for=condition=Ready`.
    #[command(after_help = examples::STATUS)]
    Status(status::Args),
    /// Ask the controller to replace a SecretSource's CAs and certificates, or one of its passwords or keys.
    #[command(after_help = examples::ROTATE)]
    Rotate(rotate::Args),
    /// Ask the controller to read values from Vault and AWS again now.
    #[command(after_help = examples::REFRESH)]
    Refresh(refresh::Args),
    /// Show what would change in the cluster if you applied manifests. It writes nothing and prints no secret value.
    #[command(after_help = examples::DIFF)]
    Diff(diff::Args),
    /// Print the Secrets that SecretSources would make from sample values. It needs no cluster.
    #[command(after_help = examples::RENDER)]
    Render(render::Args),
    /// Check rendered manifests for invalid SecretSources, exposed secrets and placeholders. It needs no cluster.
    #[command(after_help = examples::CHECK)]
    Check(check::Args),
    /// Write a kustomize Component that replaces a chart's Secrets with SecretSources.
    #[command(after_help = examples::MIGRATE)]
    Migrate(migrate::Args),
    /// Print the CustomResourceDefinitions.
    #[command(after_help = examples::CRDS)]
    Crds(crds::Args),
    /// Print the completion script for a shell.
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Args),
}

#[derive(Args)]
struct ClusterArgs {
    /// The kubeconfig file to use. Default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount.
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use. Default: the current context.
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
    if is_subdomain(text) {
        Ok(text.into())
    } else {
        Err("a name may have only lower-case letters, digits, '-' and '.'")
    }
}

fn parse_namespace(text: &str) -> Result<String, &'static str> {
    if is_label(text) {
        Ok(text.into())
    } else {
        Err("a namespace may have up to 63 lower-case letters, digits and '-'")
    }
}

fn parse_cluster_domain(text: &str) -> Result<String, &'static str> {
    parse_object_name(text.trim_matches('.'))
}
