//! What the HTTP clients of all providers have in common.

use std::{error::Error, io, net::IpAddr, time::Duration};

use reqwest::{ClientBuilder, Url};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const IDLE_CONNECTION_KEPT: Duration = Duration::from_secs(30);
/// A connection is probed after this much silence, and closed when two probes at this pace get no answer.
const KEEPALIVE: Duration = Duration::from_secs(5);

/// For requests to the server at `url`. It follows no redirect.
pub fn builder(url: &Url) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent("secretsource")
        .redirect(reqwest::redirect::Policy::none())
        // A request that passes its deadline takes its connection with it. HTTP/2 would go on using that.
        .http1_only()
        .connect_timeout(CONNECT_DEADLINE)
        .tcp_keepalive(KEEPALIVE)
        .tcp_keepalive_interval(KEEPALIVE)
        .tcp_keepalive_retries(2)
        .pool_idle_timeout(IDLE_CONNECTION_KEPT);
    // A proxy would see the credentials. The system's roots are not needed, and may not exist.
    if url.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub fn tls_cause(error: &reqwest::Error) -> Option<&rustls::Error> {
    let mut cause = error.source()?;
    loop {
        if let Some(tls) = cause.downcast_ref() {
            return Some(tls);
        }
        cause = match cause.downcast_ref::<io::Error>() {
            // An I/O error's `source` skips the error that it wraps.
            Some(io) => io.get_ref()?,
            None => cause.source()?,
        };
    }
}
