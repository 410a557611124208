//! Logs, traces, metrics and the HTTP routes that expose them.

mod http;
pub mod metrics;
mod objects;
mod traces;
mod visibility;

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::{
    Layer, Registry,
    filter::filter_fn,
    fmt::{self, MakeWriter},
    layer::SubscriberExt,
};

pub use self::{
    http::{Health, serve},
    visibility::{Need, View, Visibility},
};

const NAME: &str = env!("CARGO_CRATE_NAME");
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// Flushes spans when dropped, within a short deadline.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(traces) = &self.traces {
            // A failed export has been logged, and the process is ending.
            let _ = traces.shutdown_with_timeout(FLUSH_DEADLINE);
        }
    }
}

/// Call before the async runtime starts. Spans of this crate at `info` are exported when `OTEL_*` asks for it.
pub fn init(format: LogFormat, level: Level) -> Result<Telemetry, Box<dyn std::error::Error + Send + Sync>> {
    let (traces, problem) = match traces::provider() {
        Ok(traces) => (traces, None),
        Err(problem) => (None, Some(problem)),
    };
    tracing::subscriber::set_global_default(subscriber(format, level, std::io::stderr, traces.as_ref()))?;
    if let Some(problem) = problem {
        tracing::warn!("traces are off: {problem}");
    }
    metrics::init()?;
    Ok(Telemetry { traces })
}

fn subscriber<W>(
    format: LogFormat,
    level: Level,
    out: W,
    traces: Option<&SdkTracerProvider>,
) -> impl Subscriber + use<W>
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let logs = fmt::layer().with_writer(out).with_target(false);
    let logs = match format {
        LogFormat::Json => logs.json().flatten_event(true).with_current_span(false).boxed(),
        LogFormat::Text => logs.boxed(),
    };
    // Spans stay on at every level, since they tell which object a warning is about.
    let span_level = level.max(Level::INFO);
    let logs = logs.with_filter(filter_fn(move |at| ours(at, if at.is_span() { span_level } else { level })));
    let traces = traces.map(|traces| {
        tracing_opentelemetry::layer()
            .with_tracer(traces.tracer(NAME))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(filter_fn(|at| ours(at, Level::INFO)))
    });
    Registry::default().with(logs).with(traces)
}

/// Dependencies log request bodies and tokens, so nothing of theirs passes, whatever the level.
fn ours(at: &Metadata<'_>, level: Level) -> bool {
    *at.level() <= level && at.target().split("::").next() == Some(NAME)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use serde_json::{Value, json};

    use super::*;

    fn logged(level: Level, emit: impl FnOnce()) -> Vec<Value> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let out = Mutex::new(file.reopen().unwrap());
        tracing::subscriber::with_default(subscriber(LogFormat::Json, level, out, None), emit);
        std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[test]
    fn a_dependency_is_silent_at_every_level() {
        let lines = logged(Level::TRACE, || {
            let _span = tracing::error_span!(target: "vaultrs::api", "request", token = "canary").entered();
            tracing::error!(target: "kube_client::client", "canary");
            tracing::error!(target: "secretsource_lookalike", "canary");
            tracing::trace!("ours");
        });
        assert_eq!(lines.len(), 1);
        assert_eq!(lines[0]["message"], "ours");
        assert!(!lines[0].to_string().contains("canary"));
    }

    #[test]
    fn a_warning_names_its_object_when_info_is_off() {
        let lines = logged(Level::WARN, || {
            let _span = tracing::info_span!("reconcile", object = "apps/web").entered();
            tracing::info!("routine");
            tracing::warn!("trouble");
        });
        assert_eq!(lines.len(), 1);
        assert_eq!(lines[0]["spans"], json!([{"name": "reconcile", "object": "apps/web"}]));
    }
}
