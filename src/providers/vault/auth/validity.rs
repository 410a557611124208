//! Telling a token that Vault no longer knows from one that lacks a policy.
//!
//! OpenBao, and Vault from before 2024, answer both with a plain "permission denied".

use http::HeaderValue;

use super::Token;
use crate::{
    model::{Class, Fault},
    providers::vault::http::{Bearer, Request, Response, Transport},
};

/// Whether `response` is a denial because Vault does not know `token`.
pub async fn shows_invalid_token(response: &Response, token: &Token) -> Result<bool, Fault> {
    if response.is_invalid_token() {
        return Ok(true);
    }
    // A token with no use left is replaced anyway.
    if !response.is_denied() || !token.uses.take() {
        return Ok(false);
    }
    let lookup = token.send(&Request::lookup_token()?).await?;
    lookup_shows_invalid_token(&lookup, token.transport(), &token.header).await
}

/// The same for the response to a token's lookup of itself.
pub async fn lookup_shows_invalid_token(
    lookup: &Response,
    transport: &Transport,
    token: &HeaderValue,
) -> Result<bool, Fault> {
    if lookup.is_invalid_token() {
        return Ok(true);
    }
    if !lookup.is_denied() {
        return Ok(false);
    }
    // Without the default policy a token may not look itself up. The list of mounts needs no policy and costs no
    // use, but it may be long, so it comes last.
    match transport.send(&Request::get("mount", "sys/internal/ui/mounts"), &Bearer::of(token)).await {
        Ok(mounts) => Ok(mounts.is_denied()),
        Err(outage) if outage.class == Class::Retry => Err(outage),
        Err(_) => Ok(false),
    }
}
