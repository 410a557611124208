//! One identity in Vault. It sends requests with its token, and owns all that is remembered on its behalf.

use std::sync::Arc;

use super::{
    auth::{Authenticator, Token, TokenManager, shows_invalid_token},
    engines::{MountCache, Reads, kv::NewestVersions},
    http::{Request, Response, Transport},
};
use crate::model::{Fault, Reason};

pub struct Identity {
    pub mounts: MountCache,
    pub reads: Reads,
    /// Shared with the other identities of the connection.
    pub newest_versions: Arc<NewestVersions>,
    pub authenticator: Authenticator,
}

/// A response, and the token that got it.
pub struct Exchange {
    pub response: Response,
    pub token: Arc<Token>,
}

/// What to do when a policy denies a request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnDenial {
    TryNewToken,
    Accept,
}

impl Identity {
    pub fn new(authenticator: Authenticator, newest_versions: Arc<NewestVersions>) -> Self {
        Self { mounts: MountCache::default(), reads: Reads::default(), newest_versions, authenticator }
    }

    pub fn transport(&self) -> &Transport {
        self.authenticator.transport()
    }

    pub fn tokens(&self) -> &TokenManager {
        self.authenticator.tokens()
    }

    /// A fault comes from the login or the transport, and so says nothing about what is at the request's path.
    pub async fn send(&self, request: &Request) -> Result<Response, Fault> {
        Ok(self.exchange(request, OnDenial::TryNewToken).await.map_err(Fault::without_absence)?.response)
    }

    /// Sends a request that the operation can do without, so that a denial is no reason for a new login.
    pub async fn send_optional(&self, request: &Request) -> Result<Response, Fault> {
        Ok(self.exchange(request, OnDenial::Accept).await?.response)
    }

    /// Does as [`Self::send`], and also tells which token was used.
    pub async fn send_for_lease(&self, request: &Request) -> Result<Exchange, Fault> {
        let exchange = self.exchange(request, OnDenial::TryNewToken).await?;
        if exchange.response.has_error("had one use left") {
            let message = "Vault revokes the lease at once, because its token has no use left; raise or remove the role's token_num_uses";
            return Err(Fault::stalled(Reason::VaultRefused, message));
        }
        Ok(exchange)
    }

    /// A request that gets a 403 has had no effect in Vault, so any request may be sent again after one.
    async fn exchange(&self, request: &Request, on_denial: OnDenial) -> Result<Exchange, Fault> {
        let first = self.send_once(request).await?;
        if shows_invalid_token(&first.response, &first.token).await? {
            self.authenticator.discard_invalid(&first.token).await;
        } else {
            let worth_new_token = first.response.is_denied() && on_denial == OnDenial::TryNewToken;
            if !worth_new_token || !self.authenticator.replace_denied(&first.token).await {
                return Ok(first);
            }
        }

        let second = self.send_once(request).await?;
        if shows_invalid_token(&second.response, &second.token).await? {
            self.authenticator.discard_invalid(&second.token).await;
            return Err(self.authenticator.invalid_token());
        }
        if !second.response.is_denied() {
            self.authenticator.note_new_token_helped().await;
        }
        Ok(second)
    }

    async fn send_once(&self, request: &Request) -> Result<Exchange, Fault> {
        let token = self.authenticator.token().await?;
        let response = token.send(request).await?;
        Ok(Exchange { response, token })
    }
}
