//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep, timeout},
};

use super::Visibility;

const HEADER_DEADLINE: Duration = Duration::from_secs(3);
const CONNECTION_DEADLINE: Duration = Duration::from_secs(30);

static CONNECTIONS: Semaphore = Semaphore::const_new(512);
/// A scrape of many objects is megabytes long, so few are in memory at once.
static SCRAPES: Semaphore = Semaphore::const_new(4);

/// What `/readyz` answers from.
pub struct Health {
    /// This holds for a standby too, so that a rolling update stops the leader only when another can take over at once.
    pub has_first_lists: AtomicBool,
    pub cannot_read_lease: AtomicBool,
    pub visibility: Visibility,
}

impl Health {
    pub fn new(visibility: Visibility) -> Self {
        Self { has_first_lists: AtomicBool::new(false), cannot_read_lease: AtomicBool::new(false), visibility }
    }

    fn is_ready(&self) -> bool {
        self.has_first_lists.load(Ordering::Relaxed) && !self.cannot_read_lease.load(Ordering::Relaxed)
    }
}

/// Serves `/healthz`, `/readyz` and `/metrics` for ever.
pub async fn serve(listener: TcpListener, health: Arc<Health>) {
    while let Ok(permit) = CONNECTIONS.acquire().await {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let health = health.clone();
        let service = service_fn(move |request| respond(request, health.clone()));
        tokio::spawn(async move {
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).keep_alive(false).max_buf_size(16_384);
            // A client that leaves or dawdles harms only itself.
            let _ = timeout(CONNECTION_DEADLINE, server.serve_connection(TokioIo::new(stream), service)).await;
            drop(permit);
        });
    }
}

async fn respond(request: Request<Incoming>, health: Arc<Health>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, "only GET is served\n".into())
        }
        "/readyz" if !health.visibility.sees_essentials(Instant::now()) => {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready: cannot watch the cluster\n".into())
        }
        "/readyz" if !health.is_ready() => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
        "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
        "/metrics" => match scrape(&health.visibility).await {
            Some(text) => (StatusCode::OK, text),
            None => (StatusCode::INTERNAL_SERVER_ERROR, "cannot encode the metrics\n".into()),
        },
        _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
    Ok(response)
}

/// Holds its permit until the last byte is sent.
struct Scrape {
    text: String,
    _permit: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for Scrape {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

async fn scrape(visibility: &Visibility) -> Option<Bytes> {
    let _permit = SCRAPES.acquire().await.ok()?;
    let mut text = tokio::task::spawn_blocking(super::metrics::render).await.ok()?.ok()?;
    visibility.render(&mut text, Instant::now()).ok()?;
    Some(Bytes::from_owner(Scrape { text, _permit }))
}
