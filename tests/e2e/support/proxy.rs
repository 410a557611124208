//! Stands between a controller and the API server, and holds back the writes that a test picks.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::*;

type Filter = Box<dyn Fn(&str) -> bool + Send>;

struct Shared {
    upstream: Upstream,
    filter: Mutex<Filter>,
    held: Mutex<VecDeque<Held>>,
    stopped: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Upstream {
    pub address: String,
    pub tls: Arc<ClientConfig>,
}

/// See [`Launch::through`].
pub struct Proxy {
    pub(super) address: String,
    shared: Arc<Shared>,
}

/// A write on its way. Dropping it loses it.
pub struct Held {
    /// The method and the path.
    pub line: String,
    request: Vec<u8>,
    client: TcpStream,
    upstream: Upstream,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let shared = Arc::new(Shared {
            upstream: Upstream::of(cluster),
            filter: Mutex::new(Box::new(|_| false)),
            held: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let listener = TcpListener::bind(("127.0.0.1", free_port())).unwrap();
        let (address, state) = (listener.local_addr().unwrap().to_string(), shared.clone());
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !state.stopped.load(SeqCst)).flatten() {
                let state = state.clone();
                thread::spawn(move || state.serve(client).ok());
            }
        });
        Self { address, shared }
    }

    /// From now on, holds each write whose method and path `filter` picks. Reads always pass.
    pub fn hold(&self, filter: impl Fn(&str) -> bool + Send + 'static) {
        *self.shared.filter.lock().unwrap() = Box::new(filter);
    }

    /// The oldest write that is being held.
    pub fn take(&self) -> Option<Held> {
        self.shared.held.lock().unwrap().pop_front()
    }

    #[track_caller]
    pub fn next_held(&self) -> Held {
        eventually("a write to hold", || self.take().ok_or("none".into()))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(&self.address);
    }
}

impl Held {
    /// Lets it reach the API server, whether or not its sender still lives, and returns the status.
    pub fn deliver(mut self) -> u16 {
        let mut reply = Vec::new();
        // The server may end the connection without a TLS farewell.
        let _ = self.upstream.send(&self.request).unwrap().read_to_end(&mut reply);
        let _ = self.client.write_all(&reply);
        String::from_utf8_lossy(&reply).split(' ').nth(1).expect("a reply").parse().unwrap()
    }
}

impl Cluster {
    /// Begins a POST and never sends its body. It keeps the API server busy until it is dropped, or for a minute.
    pub fn stalled_request(&self, token: &str, path: &str) -> TcpStream {
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: 2\r\n\r\n"
        );
        Upstream::of(self).send(head.as_bytes()).unwrap().sock
    }
}

impl Upstream {
    pub fn of(cluster: &Cluster) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(certificates(&cluster.ca).remove(0).into()).unwrap();
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        Self {
            address: cluster.api.url.trim_start_matches("https://").into(),
            tls: Arc::new(tls.with_no_client_auth()),
        }
    }

    fn send(&self, request: &[u8]) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let connection = ClientConnection::new(self.tls.clone(), "localhost".try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(connection, TcpStream::connect(&self.address)?);
        stream.sock.set_nodelay(true)?;
        stream.write_all(request)?;
        stream.flush()?;
        Ok(stream)
    }
}

impl Shared {
    /// One request a connection, so that a reply needs no parsing: it ends with the connection.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut reader = BufReader::new(client.try_clone()?);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if reader.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let request = [head.trim_end().as_bytes(), b"\r\nConnection: close\r\n\r\n", &body].concat();
        let line = head.split(['?', ' ']).take(2).collect::<Vec<_>>().join(" ");
        if !line.starts_with("GET") && self.filter.lock().unwrap()(&line) {
            self.held.lock().unwrap().push_back(Held { line, request, client, upstream: self.upstream.clone() });
            return Ok(());
        }

        let mut server = self.upstream.send(&request)?;
        // A watch would otherwise outlive a controller that was killed.
        let socket = server.sock.try_clone()?;
        thread::spawn(move || {
            let _ = reader.read(&mut [0]);
            socket.shutdown(Shutdown::Both).ok()
        });
        let _ = io::copy(&mut server, &mut client);
        client.shutdown(Shutdown::Both)
    }
}
