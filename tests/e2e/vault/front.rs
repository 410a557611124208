//! A loopback server in front of a real Vault, for the replies that a lone development server does not give.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::*;

#[derive(Clone, Debug)]
pub enum Act {
    Pass,
    PassAfter(Duration),
    /// Adds this header to the reply.
    PassWith(&'static str, String),
    /// Gives no reason for a 403.
    PassWithPlainDenials,
    Answer(u16, String),
    /// Lets Vault do the work, and then answers as a gateway that has lost the reply.
    Lose,
    /// As a standby does, to the same path at this origin.
    Redirect(String),
}

type Script = Box<dyn FnMut(&Seen) -> Act + Send>;

pub struct Front {
    pub url: String,
    state: Arc<State>,
}

struct State {
    vault: Api,
    script: Mutex<Script>,
    seen: Mutex<Vec<Seen>>,
}

impl Front {
    /// With `pair`, it serves TLS. It is also a proxy that tunnels, to `vault` only.
    pub fn start(vault: &Vault, pair: Option<&Pair>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if pair.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let tls = pair.map(|pair| {
            let chain = vec![CertificateDer::from_pem_slice(pair.cert.as_bytes()).unwrap()];
            let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
            let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
            let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
            Arc::new(config.with_no_client_auth().with_single_cert(chain, key).unwrap())
        });
        let script = Mutex::new(Box::new(|_: &Seen| Act::Pass) as Script);
        let state = Arc::new(State { vault: vault.api.clone(), script, seen: Mutex::default() });
        let weak = Arc::downgrade(&state);
        thread::spawn(move || {
            for (stream, state) in listener.incoming().flatten().map_while(|stream| Some((stream, weak.upgrade()?))) {
                let tls = tls.clone();
                thread::spawn(move || match tls {
                    Some(tls) => state.serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), &stream), &stream),
                    None => state.serve(&stream, &stream),
                });
            }
        });
        Self { url, state }
    }

    pub fn script(&self, script: impl FnMut(&Seen) -> Act + Send + 'static) {
        *self.state.script.lock().unwrap() = Box::new(script);
    }

    pub fn always(&self, act: Act) {
        self.script(move |_| act.clone());
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }
}

impl State {
    fn serve(&self, mut stream: impl Read + Write, socket: &TcpStream) -> io::Result<()> {
        let seen = Seen::receive(&mut stream)?;
        self.seen.lock().unwrap().push(seen.clone());
        if seen.method == "CONNECT" {
            let vault = TcpStream::connect(self.vault.url.split_once("://").unwrap().1)?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            return thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &vault, &mut &*socket));
                io::copy(&mut &*socket, &mut &vault)?;
                vault.shutdown(std::net::Shutdown::Both)
            });
        }
        let pass = || {
            let vault = self.vault.with_token(seen.headers.get("x-vault-token").map_or("", String::as_str));
            vault.send(&seen.method, &seen.target, "application/json", seen.body.clone())
        };
        let act = self.script.lock().unwrap()(&seen);
        let text = |reply: &Reply| if reply.status == 204 { String::new() } else { reply.body.to_string() };
        let (status, header, body) = match act {
            Act::Pass => {
                let reply = pass();
                (reply.status, None, text(&reply))
            }
            Act::PassAfter(delay) => {
                thread::sleep(delay);
                let reply = pass();
                (reply.status, None, text(&reply))
            }
            Act::PassWith(name, value) => {
                let reply = pass();
                (reply.status, Some(format!("{name}: {value}\r\n")), text(&reply))
            }
            Act::PassWithPlainDenials => match pass() {
                Reply { status: 403, .. } => (403, None, r#"{"errors": ["permission denied"]}"#.into()),
                reply => (reply.status, None, text(&reply)),
            },
            Act::Answer(status, body) => (status, None, body),
            Act::Lose => (504, None, format!("<html>lost a {}</html>", pass().status)),
            Act::Redirect(origin) => (307, Some(format!("location: {origin}{}\r\n", seen.target)), String::new()),
        };
        let (header, length) = (header.unwrap_or_default(), body.len());
        let head = format!("HTTP/1.1 {status} -\r\n{header}content-length: {length}\r\nconnection: close\r\n\r\n");
        stream.write_all((head + &body).as_bytes())?;
        stream.flush()
    }
}
