//! Workloads in several namespaces that call each other with mutual TLS, and see their Secrets late.
//!
//! The mesh works in rounds. In each it reads what is published, gives every peer the version that it would have by
//! now, and lets every peer call another one. Two readings are used together only if they were taken within
//! [`LATEST_RELOAD`]. So a slow machine can make a peer less late, but never later than `settle` and `overlap` allow.

use std::collections::{BTreeMap, VecDeque};
use std::error::Error;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::*;

/// `settle` and `overlap` must be longer than this.
pub const LATEST_RELOAD: Duration = Duration::from_millis(800);
/// Each peer is late by one of so many equal parts of that, or by several.
const LAG_STEPS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(120);
const MOST_ROUNDS: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(60);

type Failure = Box<dyn Error + Send + Sync>;

/// Where a peer finds the roots that it trusts, as a client and as a server.
#[derive(Clone, Copy, PartialEq)]
pub enum Trusts {
    Secret,
    ConfigMap,
}

#[derive(Clone, Debug, Default)]
pub struct Handshakes {
    pub made: usize,
    pub failures: Vec<String>,
}

/// What a peer serves and trusts, in PEM.
#[derive(Clone, Debug, PartialEq)]
pub struct Credentials {
    pub pair: Pair,
    pub roots: String,
}

pub struct Mesh {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    /// By namespace.
    peers: Mutex<BTreeMap<String, Peer>>,
    handshakes: Mutex<Handshakes>,
    stopped: AtomicBool,
}

struct Peer {
    trusts: Trusts,
    lag: Duration,
    listener: Arc<TcpListener>,
    loaded: Option<Credentials>,
}

/// A peer that has its credentials, for the time of one round.
struct Running {
    host: String,
    listener: Arc<TcpListener>,
    credentials: Credentials,
}

/// The objects of the mesh, by namespace.
struct Reading {
    started: Instant,
    secrets: BTreeMap<String, Value>,
    config_maps: BTreeMap<String, Value>,
}

impl Mesh {
    /// In each namespace that joins, `name` is the name of the Secret, the ConfigMap and the Service.
    pub fn start(api: &Api, name: &str) -> Self {
        let shared = Arc::<Shared>::default();
        let (api, name, state) = (api.clone(), name.to_owned(), shared.clone());
        Self { shared, thread: Some(thread::spawn(move || state.run(&api, &name))) }
    }

    /// The peer starts once its objects exist, as a Pod does.
    pub fn join(&self, namespace: &str, trusts: Trusts) {
        let mut peers = self.shared.peers.lock().unwrap();
        let lag = LATEST_RELOAD / LAG_STEPS * (1 + peers.len() as u32 % LAG_STEPS);
        let listener = Arc::new(TcpListener::bind(("127.0.0.1", 0)).unwrap());
        peers.insert(namespace.into(), Peer { trusts, lag, listener, loaded: None });
    }

    pub fn leave(&self, namespace: &str) {
        self.shared.peers.lock().unwrap().remove(namespace).expect("it is no peer");
    }

    /// What each peer uses now, by namespace. One that has not started has nothing.
    pub fn credentials(&self) -> BTreeMap<String, Option<Credentials>> {
        let peers = self.shared.peers.lock().unwrap();
        peers.iter().map(|(namespace, peer)| (namespace.clone(), peer.loaded.clone())).collect()
    }

    /// The one root that every peer trusts and has a certificate from, or why there is none: made for [`eventually`].
    pub fn common_root(&self) -> Result<String, String> {
        let mut common = None;
        for (namespace, credentials) in self.credentials() {
            let Credentials { pair, roots } = credentials.ok_or(format!("{namespace} has not started"))?;
            ensure(certificates(&roots).len() == 1, format_args!("{namespace} trusts several roots"))?;
            ensure(chains_to(&pair.cert, &roots), format_args!("{namespace} serves another root"))?;
            ensure(holds_root(common.get_or_insert(roots.clone()), &roots), format_args!("{namespace} differs"))?;
        }
        common.ok_or("there is no peer".into())
    }

    pub fn handshakes(&self) -> Handshakes {
        self.shared.handshakes.lock().unwrap().clone()
    }

    /// Waits until so many more handshakes have been tried.
    #[track_caller]
    pub fn go_on(&self, more: usize) {
        let enough = self.handshakes().tried() + more;
        eventually("more handshakes", || ensure(self.handshakes().tried() >= enough, self.handshakes().tried()));
    }

    /// Stops after a few more handshakes, so that the final state is tried too.
    #[track_caller]
    pub fn stop(mut self) -> Handshakes {
        self.go_on(2 * self.credentials().len());
        self.shared.stopped.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap();
        self.handshakes()
    }

    #[track_caller]
    pub fn assert_no_failure(&self) {
        let Handshakes { made, failures } = self.handshakes();
        assert!(failures.is_empty(), "{} handshakes failed, {made} were made: {}", failures.len(), failures[0]);
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
    }
}

impl Handshakes {
    pub fn tried(&self) -> usize {
        self.made + self.failures.len()
    }
}

impl Shared {
    fn run(&self, api: &Api, name: &str) {
        let mut readings = VecDeque::new();
        for round in (0..MOST_ROUNDS).take_while(|_| !self.stopped.load(SeqCst)) {
            thread::sleep(PAUSE);
            let Ok(reading) = Reading::take(api, name) else { continue };
            readings.push_back(reading);
            let now = Instant::now();
            readings.retain(|reading| now - reading.started <= LATEST_RELOAD);

            let running = self.reload(&readings, now, name);
            if running.len() < 2 {
                continue;
            }
            // Over the rounds, each peer calls every other.
            let distance = 1 + round % (running.len() - 1);
            for (index, client) in running.iter().enumerate() {
                let server = &running[(index + distance) % running.len()];
                let outcome = call(client, server);
                let mut handshakes = self.handshakes.lock().unwrap();
                match outcome {
                    Ok(()) => handshakes.made += 1,
                    Err(error) => handshakes.failures.push(format!("{} to {}: {error}", client.host, server.host)),
                }
            }
        }
    }

    /// Gives each peer the oldest reading that its lag allows, or else the newest.
    fn reload(&self, readings: &VecDeque<Reading>, now: Instant, service: &str) -> Vec<Running> {
        let mut running = Vec::new();
        let Some(newest) = readings.back() else { return running };
        for (namespace, peer) in self.peers.lock().unwrap().iter_mut() {
            let within_lag = readings.iter().filter(|reading| now - reading.started <= peer.lag);
            let found = within_lag.chain([newest]).find_map(|reading| reading.credentials(namespace, peer.trusts));
            match found {
                Some(credentials) => {
                    peer.loaded = Some(credentials.clone());
                    let host = format!("{service}.{namespace}.svc");
                    running.push(Running { host, listener: peer.listener.clone(), credentials });
                }
                None if peer.loaded.take().is_some() => {
                    self.handshakes.lock().unwrap().failures.push(format!("{namespace} has lost its credentials"));
                }
                None => {}
            }
        }
        running
    }
}

impl Reading {
    fn take(api: &Api, name: &str) -> Result<Self, String> {
        let list = |resource: &str| -> Result<BTreeMap<String, Value>, String> {
            let list = api.get(&format!("/api/v1/{resource}?fieldSelector=metadata.name={name}")).result()?;
            let items = list["items"].as_array().into_iter().flatten();
            Ok(items.map(|item| (item["metadata"]["namespace"].as_str().unwrap().into(), item.clone())).collect())
        };
        Ok(Self { started: Instant::now(), secrets: list("secrets")?, config_maps: list("configmaps")? })
    }

    fn credentials(&self, namespace: &str, trusts: Trusts) -> Option<Credentials> {
        let data = data_of(self.secrets.get(namespace)?);
        let roots = match trusts {
            Trusts::Secret => data.get("ca.crt")?,
            Trusts::ConfigMap => self.config_maps.get(namespace)?["data"]["ca.crt"].as_str()?,
        };
        Some(Credentials { pair: Pair::of(&data)?, roots: roots.into() })
    }
}

impl Credentials {
    fn chain(&self) -> Result<Vec<CertificateDer<'static>>, Failure> {
        Ok(CertificateDer::pem_slice_iter(self.pair.cert.as_bytes()).collect::<Result<_, _>>()?)
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, Failure> {
        Ok(PrivateKeyDer::from_pem_slice(self.pair.key.as_bytes())?)
    }

    fn root_store(&self) -> Result<Arc<RootCertStore>, Failure> {
        let mut store = RootCertStore::empty();
        for root in CertificateDer::pem_slice_iter(self.roots.as_bytes()) {
            store.add(root?)?;
        }
        Ok(Arc::new(store))
    }
}

/// Each call has configurations of its own, so no session is resumed and both sides verify a certificate.
fn call(client: &Running, server: &Running) -> Result<(), Failure> {
    let outgoing = TcpStream::connect(server.listener.local_addr()?)?;
    let (incoming, _) = server.listener.accept()?;
    for stream in [&outgoing, &incoming] {
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_nodelay(true)?;
    }
    thread::scope(|scope| {
        let answering = scope.spawn(|| answer(incoming, &server.credentials));
        match (ask(outgoing, &client.credentials, &server.host), answering.join().unwrap()) {
            (Ok(()), Ok(())) => Ok(()),
            (asked, answered) => Err(format!("the client saw {asked:?}, and the server {answered:?}").into()),
        }
    })
}

fn ask(stream: TcpStream, credentials: &Credentials, host: &str) -> Result<(), Failure> {
    let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(credentials.root_store()?)
        .with_client_auth_cert(credentials.chain()?, credentials.key()?)?;
    let connection = ClientConnection::new(Arc::new(config), ServerName::try_from(host.to_owned())?)?;
    // In TLS 1.3 a client learns only from the server's first data that its own certificate was accepted.
    Ok(StreamOwned::new(connection, stream).read_exact(&mut [0])?)
}

fn answer(stream: TcpStream, credentials: &Credentials) -> Result<(), Failure> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(credentials.root_store()?, provider.clone()).build()?;
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(credentials.chain()?, credentials.key()?)?;
    let mut tls = StreamOwned::new(ServerConnection::new(Arc::new(config))?, stream);
    tls.write_all(b"!")?;
    Ok(tls.flush()?)
}
