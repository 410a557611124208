//! What the controller counts. Before [`init`], as in the other commands, the instruments do nothing.

use std::{
    sync::{
        Mutex, MutexGuard, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use opentelemetry::{
    KeyValue,
    metrics::{Gauge, Histogram, MeterProvider, UpDownCounter},
};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};
use strum::IntoStaticStr;

use super::objects::Objects;
use crate::{api::SecretSourceStatus, sync::lock};

const BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

static INSTRUMENTS: OnceLock<Instruments> = OnceLock::new();
static OBJECTS: Mutex<Objects> = Mutex::new(Objects::new());
/// The budget changes with nearly every event, so its gauges are set from these only when somebody asks for them. The
/// limit is 0 until this replica has charged anything.
static BUDGET_LIMIT: AtomicUsize = AtomicUsize::new(0);
static BUDGET_USED: AtomicUsize = AtomicUsize::new(0);

struct Instruments {
    reconcile: Histogram<f64>,
    queue_depth: UpDownCounter<i64>,
    queue_wait: Histogram<f64>,
    vault: Histogram<f64>,
    aws: Histogram<f64>,
    leader: Gauge<u64>,
    tasks: Gauge<u64>,
    memory_budget: Gauge<u64>,
    memory_used: Gauge<u64>,
    registry: Registry,
    _provider: SdkMeterProvider,
}

pub(super) fn init() -> Result<(), opentelemetry_sdk::error::OTelSdkError> {
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let exporter = exporter.without_target_info().scope_info_enabled(false).build()?;
    let provider = SdkMeterProvider::builder().with_reader(exporter).build();
    let meter = provider.meter(super::NAME);
    let gauge = |name: &'static str, help: &'static str| meter.u64_gauge(name).with_description(help).build();
    let seconds = |name: &'static str, help: &'static str| {
        meter.f64_histogram(name).with_description(help).with_unit("s").with_boundaries(BUCKETS.into()).build()
    };
    gauge("secretsource.build.info", "The running version.")
        .record(1, &[KeyValue::new("version", env!("CARGO_PKG_VERSION"))]);
    INSTRUMENTS.get_or_init(|| Instruments {
        reconcile: seconds("secretsource.reconcile.duration", "Reconciles, by outcome."),
        queue_depth: meter
            .i64_up_down_counter("secretsource.queue.depth")
            .with_description("Work that is due and waits for its turn.")
            .build(),
        queue_wait: seconds("secretsource.queue.wait", "How long due work waited for its turn."),
        vault: seconds("secretsource.vault.request.duration", "Requests to Vault."),
        aws: seconds("secretsource.aws.request.duration", "Requests to AWS."),
        leader: gauge("secretsource.leader", "Whether this replica is the one that reconciles."),
        tasks: gauge("secretsource.tasks", "Asynchronous tasks that are alive."),
        memory_budget: gauge("secretsource.memory.budget_bytes", "The memory that all namespaces may use together."),
        memory_used: gauge("secretsource.memory.budget_used_bytes", "How much of the budget they use."),
        registry,
        _provider: provider,
    });
    leading(false);
    Ok(())
}

/// All metrics, in Prometheus' text format.
pub(super) fn render() -> prometheus::Result<String> {
    let mut text = String::new();
    if let Some(instruments) = INSTRUMENTS.get() {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            instruments.tasks.record(runtime.metrics().num_alive_tasks() as u64, &[]);
        }
        let limit = BUDGET_LIMIT.load(Ordering::Relaxed);
        if limit > 0 {
            instruments.memory_budget.record(limit as u64, &[]);
            instruments.memory_used.record(BUDGET_USED.load(Ordering::Relaxed) as u64, &[]);
        }
        TextEncoder::new().encode_utf8(&instruments.registry.gather(), &mut text)?;
    }
    objects().render(&mut text).map_err(|error| prometheus::Error::Msg(error.to_string()))?;
    Ok(text)
}

fn objects() -> MutexGuard<'static, Objects> {
    lock(&OBJECTS)
}

fn record(measure: impl FnOnce(&Instruments)) {
    if let Some(instruments) = INSTRUMENTS.get() {
        measure(instruments);
    }
}

fn queue_labels(queue: &'static str, lane: &'static str) -> [KeyValue; 2] {
    [KeyValue::new("queue", queue), KeyValue::new("lane", lane)]
}

/// How a SecretSource stands after a reconcile. Its name in lower case is the `outcome` label.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Ready,
    Waiting,
    Stalled,
    /// The reconcile was cut short, and is tried again.
    Error,
}

pub fn reconciled(outcome: Outcome, took: Duration) {
    let outcome: &'static str = outcome.into();
    record(|all| all.reconcile.record(took.as_secs_f64(), &[KeyValue::new("outcome", outcome)]));
}

/// `docs/reference/telemetry.md` lists the values of `queue` and `lane`.
pub fn queue_depth_changed(queue: &'static str, lane: &'static str, by: i64) {
    record(|all| all.queue_depth.add(by, &queue_labels(queue, lane)));
}

pub fn memory_budget(used: usize, limit: usize) {
    BUDGET_USED.store(used, Ordering::Relaxed);
    BUDGET_LIMIT.store(limit, Ordering::Relaxed);
}

pub fn queue_waited(queue: &'static str, lane: &'static str, waited: Duration) {
    record(|all| all.queue_wait.record(waited.as_secs_f64(), &queue_labels(queue, lane)));
}

pub fn vault_called(connection: &str, operation: &'static str, outcome: &'static str, took: Duration) {
    record(|all| all.vault.record(took.as_secs_f64(), &request_labels(connection, operation, outcome)));
}

pub fn aws_called(connection: &str, operation: &'static str, outcome: &'static str, took: Duration) {
    record(|all| all.aws.record(took.as_secs_f64(), &request_labels(connection, operation, outcome)));
}

fn request_labels(connection: &str, operation: &'static str, outcome: &'static str) -> [KeyValue; 3] {
    [
        KeyValue::new("connection", connection.to_owned()),
        KeyValue::new("operation", operation),
        KeyValue::new("outcome", outcome),
    ]
}

/// We undid somebody's change to an object of this kind.
pub fn repaired(namespace: &str, name: &str, kind: &'static str) {
    objects().repaired(namespace, name, kind);
}

/// The source of every per-object gauge: conditions, expiry and rotation phase.
pub fn reported(namespace: &str, name: &str, status: &SecretSourceStatus) {
    objects().reported(namespace, name, status);
}

/// The object is gone, or no longer this replica's.
pub fn forgotten(namespace: &str, name: &str) {
    objects().forget(namespace, name);
}

/// Losing the lead also forgets every object.
pub fn leading(leading: bool) {
    record(|all| all.leader.record(leading.into(), &[]));
    if !leading {
        *objects() = Objects::new();
    }
}
