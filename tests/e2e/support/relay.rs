//! Stands between a controller and the API server as a load balancer does. It keeps connections open, notes each
//! request, and can go silent: it then takes all that is sent, and passes nothing on, not even a close.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;

use super::*;

/// Picks requests by their first line, such as `GET /api/v1/secrets?watch=true HTTP/1.1`.
type Filter = fn(&str) -> bool;

/// See [`Launch::behind`].
pub struct Relay {
    pub(super) address: String,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

struct State {
    connections: Vec<Connection>,
    exchanges: Vec<Exchange>,
    swallows: Filter,
}

#[derive(Default)]
struct Connection {
    /// Its last request, as an index into the exchanges.
    exchange: Option<usize>,
    is_silent: bool,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub line: String,
    pub arrived: Instant,
    pub was_swallowed: bool,
    /// If it was answered with 429, the end of the pause that the API server asked for.
    pub throttled_until: Option<Instant>,
}

pub fn is_watch(line: &str) -> bool {
    line.contains("watch=true")
}

impl Relay {
    pub fn start(cluster: &Cluster) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", free_port()))).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(Mutex::new(State { connections: vec![], exchanges: vec![], swallows: |_| false }));
        let (upstream, shared) = (proxy::Upstream::of(cluster), state.clone());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, upstream.clone(), shared.clone()));
            }
        });
        Self { address, state, _runtime: runtime }
    }

    /// Silences for good the connections whose last request `filter` picks, whether or not it has been answered.
    pub fn silence(&self, filter: Filter) {
        let State { connections, exchanges, .. } = &mut *self.state.lock().unwrap();
        for connection in connections {
            connection.is_silent |= filter(connection.exchange.map_or("", |last| &exchanges[last].line));
        }
    }

    /// From now on, a request that `filter` picks silences its connection.
    pub fn swallow(&self, filter: Filter) {
        self.state.lock().unwrap().swallows = filter;
    }

    /// In the order of their arrival.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.state.lock().unwrap().exchanges.clone()
    }
}

impl State {
    /// Notes what the client has sent, and says whether it is passed on.
    fn passes_request(&mut self, id: usize, bytes: &[u8]) -> bool {
        let connection = &mut self.connections[id];
        let text = String::from_utf8_lossy(bytes);
        if let Some(line) = text.lines().next().filter(|line| line.ends_with(" HTTP/1.1")) {
            connection.is_silent |= (self.swallows)(line);
            connection.exchange = Some(self.exchanges.len());
            let (arrived, was_swallowed) = (Instant::now(), connection.is_silent);
            self.exchanges.push(Exchange { line: line.into(), arrived, was_swallowed, throttled_until: None });
        }
        !connection.is_silent
    }

    /// Notes what the server has sent, and says whether it is passed on.
    fn passes_reply(&mut self, id: usize, bytes: &[u8]) -> bool {
        let connection = &self.connections[id];
        if bytes.starts_with(b"HTTP/1.1 429") {
            let head = String::from_utf8_lossy(bytes);
            let seconds = head.lines().find_map(|line| line.strip_prefix("Retry-After: ")?.parse().ok());
            let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
            self.exchanges[connection.exchange.unwrap()].throttled_until = end;
        }
        !connection.is_silent
    }
}

async fn serve(mut client: TcpStream, upstream: proxy::Upstream, state: Arc<Mutex<State>>) -> io::Result<()> {
    let id = {
        let connections = &mut state.lock().unwrap().connections;
        connections.push(Connection::default());
        connections.len() - 1
    };
    let server = TcpStream::connect(&upstream.address).await?;
    server.set_nodelay(true)?;
    client.set_nodelay(true)?;
    let mut server = TlsConnector::from(upstream.tls).connect("localhost".try_into().unwrap(), server).await?;
    let (mut request, mut reply) = (vec![0; 16_384], vec![0; 16_384]);
    loop {
        tokio::select! {
            biased;
            read = client.read(&mut request) => {
                let bytes = &request[..read?];
                if bytes.is_empty() {
                    return Ok(());
                }
                if state.lock().unwrap().passes_request(id, bytes) {
                    server.write_all(bytes).await?;
                    server.flush().await?;
                }
            }
            read = server.read(&mut reply), if !state.lock().unwrap().connections[id].is_silent => {
                let bytes = &reply[..read.unwrap_or(0)];
                if state.lock().unwrap().passes_reply(id, bytes) {
                    if bytes.is_empty() {
                        return Ok(());
                    }
                    client.write_all(bytes).await?;
                }
            }
        }
    }
}
