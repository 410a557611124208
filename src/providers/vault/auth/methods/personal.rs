//! The token of the person who runs a command. It is never renewed or revoked, and getting it takes no request.

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::SignedDuration;

use super::{LoginMethod, Tenancy};
use crate::{
    material::Hidden,
    model::{Fault, Reason},
    providers::{
        credentials::ObjectKeys,
        vault::{
            auth::{
                Login, Token,
                pauses::Pauses,
                token::{Life, Origin, token_header},
                uses::Uses,
            },
            http::ClientCertificate,
        },
    },
};

pub struct Personal {
    pub token: Hidden,
    /// The connection's own method, which still decides what its rules allow by default.
    pub replaces: Arc<dyn LoginMethod>,
}

impl LoginMethod for Personal {
    fn tenancy(&self) -> Tenancy<'_> {
        self.replaces.tenancy()
    }

    fn secret(&self) -> Option<ObjectKeys> {
        None
    }

    fn client_certificate(&self, _: &Hidden) -> Option<ClientCertificate> {
        None
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            let header = token_header(self.token.expose().trim_ascii()).ok_or_else(|| self.invalid_token(login))?;
            let life = Life { ends: None, ttl: SignedDuration::ZERO, renewable: false };
            Ok(Token::new(header, String::new(), Origin::User, life, Uses::Unlimited, login.transport.clone()))
        })
    }

    fn pauses_after_refusal(&self) -> Pauses {
        Pauses::USUAL
    }

    fn logs_in_after_denial(&self) -> bool {
        false
    }

    fn keeps_idle_token(&self) -> bool {
        true
    }

    fn invalid_token(&self, _: &Login) -> Fault {
        Fault::waiting(Reason::TokenInvalid, "VAULT_TOKEN is invalid or has expired")
    }
}
