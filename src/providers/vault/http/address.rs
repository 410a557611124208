//! Where requests, and the token with them, may go.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use super::Request;
use crate::providers::http_client::is_loopback;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A URL up to, but without, `/v1/`.
#[derive(Clone, Debug)]
pub struct Address {
    base: Url,
    allow_plaintext: bool,
}

impl Address {
    pub fn parse(text: &str, allow_plaintext: bool) -> Result<Self, &'static str> {
        Self::checked(Url::parse(text).map_err(|_| "is not a URL")?, allow_plaintext)
    }

    fn checked(base: Url, allow_plaintext: bool) -> Result<Self, &'static str> {
        if !base.username().is_empty() || base.password().is_some() {
            return Err("must not hold a user or password");
        }
        match base.scheme() {
            "https" => Ok(Self { base, allow_plaintext }),
            "http" if is_loopback(&base) || allow_plaintext => Ok(Self { base, allow_plaintext }),
            _ => Err("must be https, unless it is loopback or allowPlaintext is true"),
        }
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    pub fn is_plaintext(&self) -> bool {
        self.base.scheme() == "http"
    }

    /// Whether it seems to hold the `/v1` that each request adds. A proxy's prefix may rightly look so.
    pub fn has_api_prefix(&self) -> bool {
        self.base.path().split('/').any(|part| part == "v1")
    }

    pub fn url(&self, request: &Request) -> Url {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}/v1/{}", utf8_percent_encode(&request.path, ESCAPED)));
        url.set_query(request.query.as_deref());
        url
    }

    /// The server that a standby points to. The path stays ours, since only that one was authorised.
    pub fn redirected(&self, location: &str) -> Result<Self, &'static str> {
        let mut base = self.base.join(location).map_err(|_| "is not a URL")?;
        let (prefix, _) = base.path().split_once("/v1/").ok_or("is not a Vault API")?;
        let prefix = prefix.to_owned();
        base.set_path(&prefix);
        if base.scheme() == "http" && !self.is_plaintext() {
            return Err("is plain http");
        }
        Self::checked(base, self.allow_plaintext)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(address: &Address, path: &str) -> String {
        address.url(&Request::get("read", path)).into()
    }

    #[test]
    fn a_path_stays_text() {
        let address = Address::parse("https://vault/prefix/", false).unwrap();
        assert_eq!(url(&address, "kv/db #1?a=50%é"), "https://vault/prefix/v1/kv/db%20%231%3Fa%3D50%25%C3%A9");
    }

    #[test]
    fn plain_http_needs_loopback_or_allow_plaintext() {
        for good in ["http://localhost:8200", "http://127.0.0.2", "http://[::1]:1", "https://vault"] {
            assert!(Address::parse(good, false).is_ok(), "{good}");
        }
        for bad in ["http://vault", "http://127.0.0.1.example.com", "ftp://localhost", "https://u:p@vault", "https://"]
        {
            assert!(Address::parse(bad, false).is_err(), "{bad}");
        }
        assert!(Address::parse("http://vault", true).is_ok());
    }

    #[test]
    fn a_redirect_changes_the_server_but_neither_the_path_nor_the_protection() {
        let secure = Address::parse("https://standby/prefix", true).unwrap();
        let active = secure.redirected("https://active:8200/v1/sys/other?x=1").unwrap();
        assert_eq!(url(&active, "kv/x"), "https://active:8200/v1/kv/x");
        for bad in ["http://active/v1/kv/x", "http://localhost/v1/kv/x", "https://login.example.com/"] {
            assert!(secure.redirected(bad).is_err(), "{bad}");
        }
        assert!(Address::parse("http://localhost", false).unwrap().redirected("http://active/v1/kv/x").is_err());
    }
}
