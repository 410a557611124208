//! The pool of connections to the API server.
//!
//! kube's own pool has no keepalive, cannot be emptied, and lets each connection keep a buffer of 400 kB. This one is
//! made of the same parts, and kube still provides TLS and authentication.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri, header::USER_AGENT};
use http_body_util::BodyExt;
use hyper::rt::{Read, Write};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connection, HttpConnector, proxy::Tunnel},
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceBuilder};

use crate::{
    cluster::{Failure, failure},
    sync::lock,
};

/// It includes the TLS handshake.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// Firewalls and load balancers forget idle connections without a word, so none is kept for long.
const LONGEST_IDLE: Duration = Duration::from_secs(15);
/// The kernel probes after this much silence and at this interval. That finds a peer that is gone, but not a proxy
/// that acknowledges everything and forwards nothing. The deadlines are for that.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEPALIVE_PROBES: u32 = 3;
const BUFFER_BYTES: usize = 32 * 1024;

pub struct Connections {
    client: kube::Client,
    replace_pool: Box<dyn Fn() + Send + Sync>,
}

/// Why a connection gave no answer, or only a part of one.
#[derive(Debug)]
pub enum Lost {
    Silent,
    Broken(kube::Error),
}

impl From<Lost> for Failure {
    fn from(lost: Lost) -> Self {
        match lost {
            Lost::Silent => Self::Unavailable("the API server did not answer in time".into()),
            Lost::Broken(error) => failure::from_transport(error),
        }
    }
}

impl Connections {
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        let agent = concat!("secretsource/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE_INTERVAL));
        tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));

        let Some(proxy) = &config.proxy_url else { return Self::through(tcp, &config) };
        match proxy.scheme_str() {
            Some("http") => Self::through(tunnel(proxy, tcp), &config),
            Some("https") => Self::through(tunnel(proxy, config.rustls_https_connector_with_connector(tcp)?), &config),
            _ => Err(kube::Error::ProxyProtocolUnsupported { proxy_url: Box::new(proxy.clone()) }),
        }
    }

    fn through<C>(connector: C, config: &kube::Config) -> Result<Self, kube::Error>
    where
        C: Service<Uri, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
        C::Response: Connection + Read + Write + Send + Unpin,
    {
        let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
        connector.set_connect_timeout(Some(CONNECT_DEADLINE));
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(LONGEST_IDLE).http1_max_buf_size(BUFFER_BYTES);

        let pool = Arc::new(Mutex::new(builder.build::<_, Body>(connector.clone())));
        let current = pool.clone();
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service_fn(move |request| lock(&current).request(request));
        let replace_pool = move || *lock(&pool) = builder.build(connector.clone());
        Ok(Self { client: kube::Client::new(service, &config.default_namespace), replace_pool: Box::new(replace_pool) })
    }

    /// For a server that runs in the process.
    #[cfg(test)]
    pub fn without_pool(client: kube::Client) -> Self {
        Self { client, replace_pool: Box::new(|| {}) }
    }

    /// Gives up the idle connections. Requests that are under way go on.
    pub fn reconnect(&self) {
        (self.replace_pool)();
    }

    pub async fn send(&self, request: Request<Bytes>, patience: Duration) -> Result<Response<Body>, Lost> {
        self.within(patience, self.client.send(request.map(Body::from))).await
    }

    pub async fn chunk(&self, body: &mut Body, patience: Duration) -> Result<Option<Bytes>, Lost> {
        while let Some(frame) = self.within(patience, async { body.frame().await.transpose() }).await? {
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    async fn within<T>(&self, patience: Duration, step: impl Future<Output = kube::Result<T>>) -> Result<T, Lost> {
        let lost = match timeout(patience, step).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => Lost::Broken(error),
            Err(_) => Lost::Silent,
        };
        // What ends one connection has usually ended the idle ones too, and each would cost a deadline to find out.
        self.reconnect();
        Err(lost)
    }
}

/// Connects through an HTTP proxy, as the user that its URL names.
fn tunnel<C>(proxy: &Uri, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.clone(), connector);
    let Some((user, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) else {
        return tunnel;
    };
    let credentials: Vec<u8> = percent_decode_str(user).collect();
    match HeaderValue::try_from(format!("Basic {}", STANDARD.encode(credentials))) {
        Ok(header) => tunnel.with_auth(header),
        Err(_) => tunnel,
    }
}
