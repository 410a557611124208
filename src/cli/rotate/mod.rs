//! `secretsource rotate` asks the controller for a rotation by annotating a SecretSource or a ClusterSecretSource, and
//! can wait for the result.

mod progress;

use std::{process::ExitCode, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use self::progress::{Progress, assess};
use super::{
    ClusterArgs, Error, UsageError, block_on,
    client::{Scope, SecretSourceClient, new_request_value},
    live::LiveSecretSource,
    output::{GOOD, print_line, styled},
};
use crate::api::{
    Span,
    annotations::{CANCEL, REQUEST_PREFIX, REVOKE, ROTATE, ROTATE_SOURCE, UNDO_SOURCE},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// The name of the SecretSource to rotate.
    #[arg(value_parser = super::parse_object_name)]
    name: String,
    /// The namespace of the SecretSource. Default: the namespace of the kubeconfig context.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: Option<String>,
    /// Rotate a ClusterSecretSource instead of a SecretSource.
    #[arg(long, conflicts_with = "namespace")]
    cluster: bool,
    /// Rotate only this source. Without this flag, the command does not change passwords or keys.
    #[arg(long, value_name = "S")]
    source: Option<String>,
    /// Stop trusting all older roots as soon as the new certificates are published. Use this if a CA's key has leaked.
    #[arg(long, conflicts_with = "source")]
    revoke: bool,
    /// Cancel a CA rotation and remove its new root. This works only until the new certificates are published.
    #[arg(long, conflicts_with_all = ["source", "revoke"])]
    cancel: bool,
    /// Restore the previous value of the password or key that --source names. This also makes the controller accept an
    /// older value that it has found in Vault.
    #[arg(long, requires = "source")]
    undo: bool,
    /// Print each step, and wait until the rotation reaches the step in --until. Exit with 1 if it does not.
    #[arg(long)]
    wait: bool,
    /// The step to wait for. Default: switched, or with --revoke, retired.
    #[arg(long, value_enum, value_name = "STEP", requires = "wait")]
    until: Option<Until>,
    /// How long to wait. A timeout does not stop the rotation.
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait")]
    timeout: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Until {
    /// The Secrets hold the new values. Clients may still trust the old root.
    Switched,
    /// The old root is no longer trusted. This takes `rotation.overlap`, which is 24h by default.
    Retired,
}

/// A request is an annotation. The controller acts once on each new value of it.
struct Request {
    /// The annotation's key without its prefix. The status knows the request by this name.
    name: String,
    value: String,
    until: Until,
    /// The UID of the SecretSource, which tells it from a later one of the same name.
    uid: Option<String>,
}

impl Request {
    fn new(args: &Args, live: &LiveSecretSource) -> Result<Self, Error> {
        let name = match &args.source {
            Some(source) if args.undo => format!("{UNDO_SOURCE}{source}"),
            Some(source) => format!("{ROTATE_SOURCE}{source}"),
            None if args.cancel => CANCEL.into(),
            None if args.revoke => REVOKE.into(),
            None => ROTATE.into(),
        };
        let value = new_request_value()?;
        let default_until = if args.revoke { Until::Retired } else { Until::Switched };
        Ok(Self { name, value, until: args.until.unwrap_or(default_until), uid: live.object.metadata.uid.clone() })
    }

    fn annotation_key(&self) -> String {
        format!("{REQUEST_PREFIX}{}", self.name)
    }
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    block_on(rotate(cluster, args))?;
    Ok(ExitCode::SUCCESS)
}

async fn rotate(cluster: &ClusterArgs, args: &Args) -> Result<(), Error> {
    let scope = if args.cluster { Scope::Cluster } else { Scope::Namespace(args.namespace.as_deref()) };
    let client = SecretSourceClient::connect(cluster, scope).await?;
    let Some(live) = client.get(&args.name).await? else { return Err(client.not_found(&args.name)) };
    check_rotatable(args, &live)?;
    let request = Request::new(args, &live)?;
    client.annotate(&live, &request.annotation_key(), &request.value).await?;
    print_line(format_args!("{}: asked for {}={}", live.qualified_name(), request.name, request.value))?;
    if !args.wait {
        return Ok(());
    }

    let mut last_lines = Vec::new();
    let following = follow(&client, &args.name, &request, &mut last_lines);
    match timeout(args.timeout.get().unsigned_abs(), following).await {
        Ok(result) => result,
        Err(_) => {
            let (limit, last_seen) = (&args.timeout, last_lines.join("; "));
            Err(format!("not done after {limit}, but the controller keeps the request; last seen: {last_seen}").into())
        }
    }
}

/// Refuses a request that is known to rotate nothing, so that it leaves no annotation behind. If the spec cannot be
/// read, the checks of its sources are left to the controller.
fn check_rotatable(args: &Args, live: &LiveSecretSource) -> Result<(), Error> {
    let name = live.qualified_name();
    if let Some(source) = &args.source
        && let Some(spec) = &live.spec
        && !spec.sources.contains_key(source)
    {
        let known: Vec<_> = spec.sources.keys().map(String::as_str).collect();
        return Err(UsageError(format!("{name} has no source {source}; it has {}", known.join(", "))).into());
    }
    if live.is_suspended() {
        return Err(format!("{name} is suspended, so no rotation was requested; remove spec.suspend first").into());
    }
    if !live.was_reconciled() {
        return Err(format!(
            "no controller has seen {name} yet, so there is nothing to rotate; check that a controller is running"
        )
        .into());
    }
    if args.source.is_none()
        && let Some(spec) = &live.spec
        && !spec.sources.values().any(|source| source.is_ca() || source.is_leaf())
    {
        if let Some(issuer) = spec.cluster_issuer() {
            let advice =
                "replace the CA in the place that this source reads, or name a password or a key with --source";
            return Err(format!("the CA of {name} is supplied by its source {issuer}; {advice}").into());
        }
        return Err(format!("{name} has no CA or certificate; name a password or a key with --source").into());
    }
    Ok(())
}

/// Polls until the request is complete, and prints each line of progress when it is new. `last_lines` always holds
/// the latest lines, so that the caller has them after a timeout.
async fn follow(
    client: &SecretSourceClient,
    name: &str,
    request: &Request,
    last_lines: &mut Vec<String>,
) -> Result<(), Error> {
    let start = Instant::now();
    loop {
        let progress = match client.get(name).await {
            Ok(Some(live)) if live.object.metadata.uid == request.uid => assess(&live, request)?,
            Ok(_) => return Err(format!("{} {name} was deleted", client.kind()).into()),
            // The API server may be away for a while, so this is shown and the wait goes on.
            Err(error) => Progress { lines: vec![error.to_string()], completion: None },
        };
        for line in &progress.lines {
            if !last_lines.contains(line) {
                print_line(format_args!("{:>4}s  {line}", start.elapsed().as_secs()))?;
            }
        }
        *last_lines = progress.lines;
        if let Some(completion) = progress.completion {
            print_line(styled(GOOD, completion.message()))?;
            return Ok(());
        }
        sleep(POLL_INTERVAL).await;
    }
}
