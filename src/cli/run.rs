//! `secretsource run`

use std::{
    net::SocketAddr,
    process::ExitCode,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::future::join_all;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::timeout,
};

use super::{ClusterArgs, Error};
use crate::{
    api::Span,
    cluster::{ChartConfigMap, Cluster, leader::Elector},
    controller::{self, Context, Lead, Scope},
    material,
    providers::Providers,
    telemetry::{self, Health, LogFormat, Need, metrics},
};

/// For each thing that is tidied up at the end.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The address on which to serve /healthz, /readyz and /metrics. ":8080" means the same as "0.0.0.0:8080".
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080", value_parser = address)]
    http_addr: SocketAddr,
    /// Elect a leader through a Kubernetes Lease, so that only one replica does the work.
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, default_missing_value = "true", action = clap::ArgAction::Set)]
    leader_election: bool,
    /// The namespace of the Lease. Default: the namespace of the Pod, or of the kubeconfig context.
    #[arg(long, value_name = "NS")]
    lease_namespace: Option<String>,
    /// The name of the Lease. Default: secretsource, plus a suffix made from --selector and --watch-namespace if you
    /// set either.
    #[arg(long, value_name = "NAME")]
    lease_name: Option<String>,
    /// How long the other replicas wait before they take over from a leader that has died.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    lease_duration: Duration,
    /// Handle only the SecretSources in this namespace. Default: all namespaces.
    #[arg(long, value_name = "NS")]
    watch_namespace: Option<String>,
    /// Handle only the SecretSources that match this label selector. Default: all SecretSources.
    #[arg(long, value_name = "LABELS")]
    selector: Option<String>,
    /// Whether to write the status of VaultConnections and AwsConnections. Default: true, unless you set --selector or
    /// --watch-namespace.
    #[arg(long, value_name = "BOOL")]
    report_connections: Option<bool>,
    /// The cluster's DNS domain. The controller uses it for the names of Services in certificates.
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,
    /// Apply the VaultConnection that the Helm chart has stored in this ConfigMap. The ConfigMap must be in the
    /// namespace of the Lease.
    #[arg(long, value_name = "CONFIGMAP", requires = "connection_checksum")]
    apply_connection: Option<String>,
    /// Apply the VaultConnection of --apply-connection only when its ConfigMap has this checksum.
    #[arg(long, value_name = "CHECKSUM", requires = "apply_connection")]
    connection_checksum: Option<String>,
    /// The container's memory limit, such as 512Mi. The controller limits the memory that it spends on SecretSources,
    /// so that it stays within this.
    #[arg(long, value_name = "BYTES", env = "SECRETSOURCE_MEMORY_LIMIT", default_value = "256Mi", value_parser = memory_limit)]
    memory_limit: usize,
    /// The format of the log.
    #[arg(long, value_enum, default_value = "json")]
    log_format: LogFormat,
    /// How much to log: error, warn, info, debug or trace.
    #[arg(long, value_name = "LEVEL", env = "SECRETSOURCE_LOG", default_value = "info")]
    log_level: tracing::Level,
}

fn address(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    if text.starts_with(':') { format!("0.0.0.0{text}").parse() } else { text.parse() }
}

fn lease_duration(text: &str) -> Result<Duration, &'static str> {
    let span: Span = text.parse()?;
    if !(Span::seconds(2)..=Span::seconds(3600)).contains(&span) {
        return Err("it must be from 2s to 1h");
    }
    Ok(span.get().unsigned_abs())
}

fn memory_limit(text: &str) -> Result<usize, &'static str> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit: Option<usize> = match unit {
        "" => Some(1),
        "Mi" => Some(1 << 20),
        "Gi" => Some(1 << 30),
        _ => None,
    };
    let bytes = number.parse::<usize>().ok().and_then(|number| number.checked_mul(unit?));
    bytes.filter(|bytes| *bytes >= 1 << 24).ok_or("it must be a whole number of bytes, Mi or Gi, and at least 16Mi")
}

pub fn run(args: &Args, cluster: &ClusterArgs) -> Result<ExitCode, Error> {
    let _telemetry = telemetry::init(args.log_format, args.log_level)?;
    // The work is waiting for servers, and whatever computes for long has a thread of its own. With a second worker,
    // waking each other took a quarter of the CPU time.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = runtime.block_on(serve(args, cluster));
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

impl Args {
    /// Replicas of two versions must agree on this name, or both would lead during an upgrade.
    fn lease_name(&self) -> String {
        match (&self.lease_name, &self.watch_namespace, &self.selector) {
            (Some(name), ..) => name.clone(),
            (None, None, None) => "secretsource".into(),
            (None, namespace, selector) => {
                let scope = [namespace, selector].map(|part| part.as_deref().unwrap_or_default()).join("/");
                format!("secretsource-{}", material::public_digest(scope.as_bytes()))
            }
        }
    }

    fn lease_namespace(&self, config: &kube::Config) -> String {
        self.lease_namespace.clone().unwrap_or_else(|| config.default_namespace.clone())
    }

    fn elector(&self, config: kube::Config) -> Result<Elector, Error> {
        let namespace = self.lease_namespace(&config);
        let host =
            std::env::var("POD_NAME").or_else(|_| std::env::var("HOSTNAME")).unwrap_or_else(|_| "secretsource".into());
        let identity = format!("{host}_{}", material::hex(material::random(4)?.expose()));
        // A connection of its own, so that no other request stands in a renewal's way.
        Ok(Elector::new(Cluster::connect(config)?, namespace, self.lease_name(), identity, self.lease_duration))
    }

    fn context(&self, cluster: &Cluster) -> Arc<Context> {
        let cluster_domain: Arc<str> = self.cluster_domain.trim_matches('.').into();
        Arc::new(Context {
            cluster: cluster.clone(),
            providers: Providers::new(cluster, cluster_domain.clone()),
            cluster_domain,
            memory_limit: self.memory_limit,
            reports_connections: self
                .report_connections
                .unwrap_or(self.selector.is_none() && self.watch_namespace.is_none()),
            scope: Scope {
                namespace: self.watch_namespace.clone().unwrap_or_default(),
                selector: self.selector.clone(),
            },
        })
    }
}

async fn serve(args: &Args, cluster: &ClusterArgs) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let config = cluster.config().await?;
    let cluster = Cluster::connect(config.clone())?;
    let own_namespace = args.lease_namespace(&config);
    let mut elector = args.leader_election.then(|| args.elector(config)).transpose()?;
    let listener = tokio::net::TcpListener::bind(args.http_addr)
        .await
        .map_err(|error| format!("cannot listen on {}: {error}", args.http_addr))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "starting");
    let health = Arc::new(Health::new(cluster.visibility().clone()));
    // The first lists can be complete before the first answer about the Lease has come.
    health.cannot_read_lease.store(elector.is_some(), Ordering::Relaxed);
    let server = tokio::spawn(telemetry::serve(listener, health.clone()));

    let mut context = args.context(&cluster);
    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = lead(args, elector.as_mut(), &mut context, &health) => Err("a task of the controller stopped unexpectedly".into()),
        error = apply_connection(args, &cluster, &own_namespace) => Err(error),
        _ = server => Err("the HTTP server stopped unexpectedly".into()),
    };
    health.has_first_lists.store(false, Ordering::Relaxed);
    tracing::info!("stopping");
    hand_over(elector.as_ref()).await;
    // A token that is not revoked in time runs out by itself.
    timeout(SHUTDOWN_DEADLINE, context.providers.shut_down()).await.ok();
    result
}

/// Returns only if the chart's connection is invalid. Stopping for that fails a release that waits for its Pods.
async fn apply_connection(args: &Args, cluster: &Cluster, namespace: &str) -> Error {
    if let Some(name) = &args.apply_connection
        && let Some(checksum) = &args.connection_checksum
    {
        return cluster.follow_chart_connection(&ChartConfigMap { namespace, name, checksum }).await.into();
    }
    std::future::pending().await
}

/// Why a replica stops the controller that it runs.
enum EndOfTerm {
    LeaseLost,
    WatchesLost,
    /// All that the controller remembers is about versions that no longer exist, and whose numbers will be used again.
    ClusterRestored,
}

/// Runs one controller after another. Each stands by until this replica holds the Lease, or leads at once without an
/// `elector`. It returns only if a controller has panicked. `context` is always that of the current term, for the caller
/// to shut down.
async fn lead(args: &Args, mut elector: Option<&mut Elector>, context: &mut Arc<Context>, health: &Arc<Health>) {
    let cluster = context.cluster.clone();
    loop {
        let (announce, elected) = oneshot::channel();
        let lead = if elector.is_some() { Lead::WhenElected(elected) } else { Lead::AtOnce };
        // As a task, it runs on the same thread as the work that it starts.
        let mut controller = JoinSet::new();
        controller.spawn(controller::run(context.clone(), lead, health.clone()));
        let end = tokio::select! {
            biased;
            end = serve_term(elector.as_deref_mut(), announce, health) => end,
            () = cluster.restored() => EndOfTerm::ClusterRestored,
            _ = controller.join_next() => return,
        };
        controller.shutdown().await;
        health.has_first_lists.store(false, Ordering::Relaxed);
        metrics::leading(false);
        // Whatever cost us the Lease may have left dead connections in the pool.
        cluster.reconnect();
        // Connections and credentials may change unseen while we stand by.
        let former = std::mem::replace(context, args.context(&cluster));
        tokio::spawn(async move { former.providers.shut_down().await });

        match end {
            EndOfTerm::LeaseLost => tracing::warn!("lost the Lease; standing by"),
            EndOfTerm::ClusterRestored => {
                tracing::warn!(
                    "resource versions have gone back, as after a restore of etcd; reading everything again"
                );
            }
            EndOfTerm::WatchesLost => {
                tracing::warn!("cannot watch the cluster; leaving the Lease to others until watches work again");
                let essential = context.scope.warm_watches().into_iter().filter(|watch| watch.need == Need::Essential);
                let working = join_all(essential.map(|watch| watch.wait_until_it_works(cluster.clone())));
                tokio::join!(hand_over(elector.as_deref()), working);
            }
        }
    }
}

/// Takes the Lease, announces that, and holds it. A replica that cannot watch the cluster does neither.
async fn serve_term(elector: Option<&mut Elector>, announce: oneshot::Sender<()>, health: &Health) -> EndOfTerm {
    let Some(elector) = elector else {
        metrics::leading(true);
        return std::future::pending().await;
    };
    let term = async {
        elector.acquire(health).await;
        tracing::info!("leading");
        metrics::leading(true);
        announce.send(()).ok();
        elector.hold().await;
    };
    tokio::select! {
        () = term => EndOfTerm::LeaseLost,
        () = health.visibility.lost() => EndOfTerm::WatchesLost,
    }
}

async fn hand_over(elector: Option<&Elector>) {
    if let Some(elector) = elector
        && !matches!(timeout(SHUTDOWN_DEADLINE, elector.resign()).await, Ok(Ok(())))
    {
        tracing::warn!("cannot release the Lease; another replica can take over when it expires");
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    #[test]
    fn each_shard_keeps_the_lease_name_that_was_released() {
        let cases = [
            ("run", "secretsource"),
            ("run --watch-namespace=apps", "secretsource-3c15cab4d54b0141"),
            ("run --selector=shard=blue", "secretsource-dd447c272fb27b96"),
            ("run --watch-namespace=apps --selector=shard=blue", "secretsource-828ca2f423335c50"),
            ("run --selector=shard=blue --lease-name=mine", "mine"),
        ];
        for (line, expected) in cases {
            assert_eq!(Command::try_parse_from(line.split(' ')).unwrap().args.lease_name(), expected, "{line}");
        }
    }
}
