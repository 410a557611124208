//! Whom a request is sent as.

use http::HeaderValue;

/// The default is nobody, as for a login.
#[derive(Default)]
pub struct Bearer<'a> {
    pub token: Option<&'a HeaderValue>,
    /// The `X-Vault-Index` of an earlier response. A node that has not caught up with it answers 412.
    pub index: Option<HeaderValue>,
    /// Vault counts the token's requests. One that may have arrived is not repeated, so that our count stays true.
    pub has_use_limit: bool,
}

impl<'a> Bearer<'a> {
    pub fn of(token: &'a HeaderValue) -> Self {
        Self { token: Some(token), ..Self::default() }
    }
}
