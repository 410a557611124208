//! The judges: OpenSSL, and Go in kubectl.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, thread};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::*;

/// What a Secret's consumers get.
pub struct Published {
    pub pair: Pair,
    pub roots: String,
}

impl Published {
    pub fn of(data: &Data) -> Self {
        Self { pair: Pair::of(data).unwrap(), roots: data["ca.crt"].clone() }
    }

    /// Whether both clients accept it from a server that they reach as `host`.
    pub fn serves(&self, host: &str) -> Result<(), String> {
        let check = if host.parse::<IpAddr>().is_ok() { "-verify_ip" } else { "-verify_hostname" };
        self.ask_openssl(&["-purpose", "sslserver", check, host])?;
        self.ask_go(host)
    }

    pub fn ask_openssl(&self, checks: &[&str]) -> Result<(), String> {
        let dir = scratch("openssl");
        fs::write(dir.join("chain"), &self.pair.cert).unwrap();
        fs::write(dir.join("roots"), &self.roots).unwrap();
        let mut openssl = command(tool("openssl"));
        openssl.current_dir(dir).args(["verify", "-no-CApath", "-no-CAstore", "-CAfile", "roots"]);
        let output = openssl.args(["-untrusted", "chain"]).args(checks).arg("chain").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || said.contains("verification failed"), "OpenSSL gave no verdict: {said}");
        ensure(output.status.success(), format!("OpenSSL: {said}"))
    }

    fn ask_go(&self, host: &str) -> Result<(), String> {
        let dir = scratch("kubectl");
        fs::write(dir.join("roots"), &self.roots).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut kubectl = command(tool("kubectl"));
        kubectl.current_dir(dir).args(["--kubeconfig=/dev/null", "--token=none", "--certificate-authority=roots"]);
        kubectl.arg(format!("--server=https://{address}")).arg(format!("--tls-server-name={host}"));

        let (config, is_done) = (self.server_config(), AtomicBool::new(false));
        let output = thread::scope(|scope| {
            scope.spawn(|| {
                for stream in listener.incoming().take_while(|_| !is_done.load(SeqCst)) {
                    // A client that refuses the certificate hangs up.
                    answer(stream.unwrap(), config.clone()).ok();
                }
            });
            let output = kubectl.args(["get", "--raw=/"]).output();
            is_done.store(true, SeqCst);
            // Wakes the listener, so that it sees the flag.
            TcpStream::connect(address).unwrap();
            output.unwrap()
        });
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || said.contains("x509: "), "Go gave no verdict: {said}");
        ensure(output.status.success(), format!("Go: {said}"))
    }

    /// Serves the chain without looking at it.
    fn server_config(&self) -> Arc<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let chain = CertificateDer::pem_slice_iter(self.pair.cert.as_bytes()).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(self.pair.key.as_bytes()).unwrap();
        let pair = CertifiedKey::new(chain, provider.key_provider.load_private_key(key).unwrap());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(pair))))
    }
}

fn answer(stream: TcpStream, config: Arc<ServerConfig>) -> Result<(), Box<dyn std::error::Error>> {
    let mut tls = StreamOwned::new(ServerConnection::new(config)?, stream);
    for line in BufReader::new(&mut tls).lines() {
        if line?.is_empty() {
            break;
        }
    }
    tls.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
    Ok(tls.flush()?)
}
