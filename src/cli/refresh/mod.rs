//! `secretsource refresh` asks the controller to read its providers again, by annotating SecretSources and
//! ClusterSecretSources, and can wait for the result.

mod progress;

use std::{process::ExitCode, time::Duration};

use clap::builder::NonEmptyStringValueParser;
use tokio::time::{sleep, timeout};

use self::progress::{Progress, assess};
use super::{
    ClusterArgs, Error, block_on,
    client::{Scope, SecretSourceClient, new_request_value},
    live::LiveSecretSource,
    output::{BAD, GOOD, PENDING, counted, print_line, sanitise, styled},
};
use crate::api::{
    Span,
    annotations::{REFRESH, REQUEST_PREFIX},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// The name of the SecretSource to refresh.
    #[arg(value_parser = super::parse_object_name, required_unless_present = "reads")]
    name: Option<String>,
    /// Instead of NAME, refresh everything that reads this Vault path or AWS name. A PATH that ends with a slash also
    /// matches everything below it.
    #[arg(long, value_name = "PATH", conflicts_with = "name", value_parser = NonEmptyStringValueParser::new())]
    reads: Option<String>,
    /// The namespace to look in. Default: the namespace of the kubeconfig context, or with --reads the whole cluster.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: Option<String>,
    /// Look at every SecretSource and ClusterSecretSource in the cluster. With --reads, this is the default.
    #[arg(short = 'A', long, conflicts_with_all = ["name", "namespace"])]
    all_namespaces: bool,
    /// Refresh ClusterSecretSources instead of SecretSources.
    #[arg(long, conflicts_with_all = ["namespace", "all_namespaces"])]
    cluster: bool,
    /// Wait until the controller has read the sources again and updated the Secrets. Exit with 1 if that fails.
    #[arg(long)]
    wait: bool,
    /// How long to wait. A timeout does not stop the refresh.
    #[arg(long, value_name = "DURATION", default_value = "5m", requires = "wait")]
    timeout: Span,
}

impl Args {
    fn scopes(&self) -> Vec<Scope<'_>> {
        if self.cluster {
            vec![Scope::Cluster]
        } else if self.reads.is_some() && self.namespace.is_none() {
            vec![Scope::AllNamespaces, Scope::Cluster]
        } else {
            vec![Scope::Namespace(self.namespace.as_deref())]
        }
    }
}

/// One object to refresh.
struct Request<'r> {
    client: &'r SecretSourceClient,
    /// As it was before it was annotated.
    live: LiveSecretSource,
    /// What it was last seen to wait for.
    waiting_for: String,
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    block_on(refresh(cluster, args))?;
    Ok(ExitCode::SUCCESS)
}

async fn refresh(cluster: &ClusterArgs, args: &Args) -> Result<(), Error> {
    let mut clients = Vec::new();
    for scope in args.scopes() {
        clients.push(SecretSourceClient::connect(cluster, scope).await?);
    }
    let mut found = Vec::new();
    for client in &clients {
        let selected = select(client, args).await?.into_iter();
        found.extend(selected.map(|live| Request { client, live, waiting_for: "the controller".into() }));
    }
    if let (Some(path), true) = (&args.reads, found.is_empty()) {
        return Ok(print_line(format_args!("Nothing reads {}.", sanitise(path)))?);
    }

    let mut failures = 0;
    let mut open = ask(found, &mut failures).await?;
    if args.wait {
        if let Ok(result) = timeout(args.timeout.get().unsigned_abs(), follow(&mut open, &mut failures)).await {
            result?;
        }
        for Request { live, waiting_for, .. } in open {
            fail(&live, &format!("still waiting after {} for {waiting_for}", args.timeout), &mut failures)?;
        }
    }
    if failures > 0 {
        Err(format!("the refresh of {} did not finish; the reasons are above", counted(failures, "object")).into())
    } else {
        Ok(())
    }
}

async fn select(client: &SecretSourceClient, args: &Args) -> Result<Vec<LiveSecretSource>, Error> {
    if let Some(name) = &args.name {
        let live = client.get(name).await?.ok_or_else(|| client.not_found(name))?;
        if live.is_suspended() {
            return Err(format!("{} is suspended; remove spec.suspend first", live.qualified_name()).into());
        }
        return Ok(vec![live]);
    }
    let mut all = client.list(None).await.map_err(|error| match args.scopes().as_slice() {
        [_] => error,
        _ => format!("{error}; use -n to search only one namespace, or --cluster to search only ClusterSecretSources")
            .into(),
    })?;
    all.retain(|live| args.reads.as_ref().is_some_and(|path| live.reads(path)));
    Ok(all)
}

/// Annotates each object, and gives those for which that has worked.
async fn ask<'r>(requests: Vec<Request<'r>>, failures: &mut usize) -> Result<Vec<Request<'r>>, Error> {
    let value = new_request_value()?;
    let mut asked = Vec::new();
    for request in requests {
        let name = request.live.qualified_name();
        if request.live.is_suspended() {
            print_line(format_args!("{name}: {}", styled(PENDING, "suspended, so it is left out")))?;
        } else if let Err(error) = request.client.annotate(&request.live, &annotation_key(), &value).await {
            fail(&request.live, &error.to_string(), failures)?;
        } else {
            print_line(format_args!("{name}: asked for {REFRESH}={value}"))?;
            asked.push(request);
        }
    }
    Ok(asked)
}

fn annotation_key() -> String {
    format!("{REQUEST_PREFIX}{REFRESH}")
}

/// Polls until no request is left in `open`. After a timeout, that holds those which have not ended.
async fn follow(open: &mut Vec<Request<'_>>, failures: &mut usize) -> Result<(), Error> {
    while !open.is_empty() {
        let mut index = 0;
        while let Some(request) = open.get_mut(index) {
            let progress = match request.client.get_again(&request.live).await {
                Ok(Some(now)) => assess(&request.live, &now),
                Ok(None) => Progress::Failed("it was deleted".into()),
                // The API server may be away for a while.
                Err(error) => Progress::Waiting(format!("the API server: {error}")),
            };
            match progress {
                Progress::Waiting(what) => {
                    request.waiting_for = what;
                    index += 1;
                }
                Progress::Failed(why) => fail(&open.remove(index).live, &why, failures)?,
                Progress::Done => {
                    let name = open.remove(index).live.qualified_name();
                    print_line(format_args!("{name}: {}", styled(GOOD, "refreshed")))?;
                }
            }
        }
        if !open.is_empty() {
            sleep(POLL_INTERVAL).await;
        }
    }
    Ok(())
}

fn fail(live: &LiveSecretSource, why: &str, failures: &mut usize) -> Result<(), Error> {
    *failures += 1;
    Ok(print_line(format_args!("{}: {}", live.qualified_name(), styled(BAD, sanitise(why))))?)
}
