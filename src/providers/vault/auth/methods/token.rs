//! `auth.token`: the user's own token from a Secret. It needs no login, only a lookup to learn when to renew it.

use futures::future::BoxFuture;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{LoginMethod, Tenancy};
use crate::{
    api::TokenAuth,
    material::Hidden,
    model::{Fault, Reason},
    providers::{
        credentials::ObjectKeys,
        vault::{
            auth::{
                Login, Token,
                pauses::Pauses,
                token::{Life, Origin, expiry, token_header, token_name},
                uses::Uses,
                validity::lookup_shows_invalid_token,
            },
            http::{Bearer, ClientCertificate, Request},
        },
    },
};

pub struct UserToken(pub TokenAuth);

impl LoginMethod for UserToken {
    fn tenancy(&self) -> Tenancy<'_> {
        Tenancy::Shared
    }

    fn secret(&self) -> Option<ObjectKeys> {
        Some(ObjectKeys::from_key_ref(&self.0.secret_ref, "token"))
    }

    fn client_certificate(&self, _: &Hidden) -> Option<ClientCertificate> {
        None
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            let header = token_header(login.secret.expose()).ok_or_else(|| self.invalid_token(login))?;
            let request = Request::lookup_token()?;
            let asked = Timestamp::now();
            let response = login.transport.send(&request, &Bearer::of(&header)).await?;
            if lookup_shows_invalid_token(&response, &login.transport, &header).await? {
                return Err(self.invalid_token(login));
            }
            let lookup = if response.is_denied() {
                // Without the default policy a token may not look itself up, and still works.
                Lookup::default()
            } else {
                response.check(&request, &[])?;
                response.data()?
            };
            let life = Life {
                ends: expiry(asked, lookup.ttl),
                ttl: SignedDuration::from_secs(lookup.creation_ttl.into()),
                renewable: lookup.renewable,
            };
            // Counting its uses would not help, since there is no other token to go on with.
            let name = token_name(&lookup.accessor, asked);
            Ok(Token::new(header, name, Origin::User, life, Uses::Unlimited, login.transport.clone()))
        })
    }

    fn pauses_after_refusal(&self) -> Pauses {
        Pauses::USUAL
    }

    fn logs_in_after_denial(&self) -> bool {
        false
    }

    fn keeps_idle_token(&self) -> bool {
        // We could not get another if it ran out.
        true
    }

    fn invalid_token(&self, login: &Login) -> Fault {
        let message = format!(
            "the token of connection {} is invalid or expired, or has no use left; replace it in Secret {}/{}",
            login.transport.connection, self.0.secret_ref.namespace, self.0.secret_ref.name
        );
        Fault::waiting(Reason::TokenInvalid, message)
    }
}

/// vaultrs's `LookupTokenResponse` requires many fields. We need these four, and can do without each.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Lookup {
    accessor: String,
    ttl: u32,
    creation_ttl: u32,
    renewable: bool,
}
