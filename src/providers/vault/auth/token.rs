//! A Vault token: how long it lives, and which leases die with it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use vaultrs::api::token::requests::{RenewTokenSelfRequest, RevokeTokenSelfRequest};

use super::uses::Uses;
use crate::{
    material::public_digest,
    model::Fault,
    providers::vault::http::{Bearer, Request, Response, Transport},
    sync::lock,
};

// Each of these is the part of its TTL that a token has left, in tenths.
/// With less, it is replaced, so that a lease which is made with it has time to be of use.
const FRESH_TENTHS: i32 = 5;
/// With less, the token manager renews it.
const RENEWAL_DUE_TENTHS: i32 = 8;
/// With more, a renewal is skipped, so that renewing many of its leases renews it only once.
const JUST_RENEWED_TENTHS: i32 = 9;

/// How long requests wait for a write to reach their node. A restored Vault may never reach that index again.
const INDEX_KEPT: Duration = Duration::from_secs(15);

pub struct Token {
    pub header: HeaderValue,
    /// Names it in a tenant's state, as a grant's `login`.
    pub name: String,
    pub origin: Origin,
    pub obtained: Instant,
    pub uses: Uses,
    transport: Arc<Transport>,
    last_write: Mutex<Option<LastWrite>>,
    life: Mutex<Life>,
    leases: Mutex<Leases>,
    renewing: tokio::sync::Mutex<()>,
}

/// The last `X-Vault-Index` that a token has got.
struct LastWrite {
    index: HeaderValue,
    received: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// We logged in for it, so we can replace it and may revoke it.
    Login,
    /// The user gave it to us.
    User,
}

#[derive(Clone, Copy)]
pub struct Life {
    /// `None` if it never ends, as far as we know.
    pub ends: Option<Timestamp>,
    /// What a renewal gives, until the maximum TTL is near.
    pub ttl: SignedDuration,
    pub renewable: bool,
}

impl Life {
    pub fn of(issued: &IssuedToken, asked: Timestamp) -> Self {
        let ttl = SignedDuration::from_secs(issued.lease_duration.into());
        Self { ends: expiry(asked, issued.lease_duration), ttl, renewable: issued.renewable }
    }

    fn has_more_tenths_left(&self, tenths: i32, now: Timestamp) -> bool {
        self.ends.is_none_or(|ends| ends.duration_since(now) > self.ttl / 10 * tenths)
    }

    fn after_renewal(self, granted: Self) -> Self {
        let ends = granted.ends.or(self.ends);
        let end_moved = match (self.ends, ends) {
            (Some(old), Some(new)) => new.duration_since(old).as_secs().abs() > 1,
            _ => false,
        };
        // Vault grants less than the usual TTL if the role now says so, or if the maximum TTL is near. Only in the
        // second case does the end stay where it was, and then no further renewal can help.
        let at_maximum = granted.ttl < self.ttl && !end_moved;
        Self { ends, ttl: self.ttl, renewable: granted.renewable && !at_maximum }
    }
}

#[derive(Default)]
struct Leases {
    /// When each lease ends, by its id.
    ends: HashMap<String, Option<Timestamp>>,
    /// Whether a lease has passed its end without our seeing it go. Another replica may have renewed it.
    lost_track: bool,
}

/// The `auth` of a login or a renewal. vaultrs's `AuthInfo` requires `token_policies`, which Vault leaves out if
/// there are none.
#[derive(Deserialize)]
pub struct IssuedToken {
    pub client_token: String,
    #[serde(default)]
    pub accessor: String,
    #[serde(default)]
    pub num_uses: u32,
    lease_duration: u32,
    renewable: bool,
}

impl IssuedToken {
    pub fn parse(response: &Response) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Envelope {
            auth: IssuedToken,
        }
        Ok(response.parse::<Envelope>()?.auth)
    }
}

/// The end of a TTL that was granted after `asked`, never later than Vault has it. Vault writes 0 for no end.
pub fn expiry(asked: Timestamp, ttl_seconds: u32) -> Option<Timestamp> {
    if ttl_seconds == 0 {
        return None;
    }
    Timestamp::from_second(asked.as_second() + i64::from(ttl_seconds)).ok()
}

/// The header is marked sensitive, so that it is never printed. `None` if the token holds a control character.
pub fn token_header(token: &[u8]) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_bytes(token).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// The name comes from the accessor, so that a user's token has the same one after a restart. A batch token has no
/// accessor.
pub fn token_name(accessor: &str, obtained: Timestamp) -> String {
    if accessor.is_empty() {
        public_digest(obtained.to_string().as_bytes())
    } else {
        public_digest(accessor.as_bytes())
    }
}

impl Token {
    pub fn new(
        header: HeaderValue,
        name: String,
        origin: Origin,
        life: Life,
        uses: Uses,
        transport: Arc<Transport>,
    ) -> Self {
        Self {
            header,
            name,
            origin,
            obtained: Instant::now(),
            uses,
            transport,
            last_write: Mutex::default(),
            life: Mutex::new(life),
            leases: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
        }
    }

    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Sends a request for which one of its `uses` has been taken. No node answers it that lacks the token's last write.
    pub async fn send(&self, request: &Request) -> Result<Response, Fault> {
        let bearer =
            Bearer { token: Some(&self.header), index: self.recent_index(), has_use_limit: self.uses.is_limited() };
        let response = self.transport.send(request, &bearer).await?;
        self.note_index(&response);
        Ok(response)
    }

    fn recent_index(&self) -> Option<HeaderValue> {
        match &*lock(&self.last_write) {
            Some(last) if last.received.elapsed() < INDEX_KEPT => Some(last.index.clone()),
            _ => None,
        }
    }

    pub(super) fn note_index(&self, response: &Response) {
        if let Some(index) = &response.index {
            *lock(&self.last_write) = Some(LastWrite { index: index.clone(), received: Instant::now() });
        }
    }

    pub fn ends(&self) -> Option<Timestamp> {
        lock(&self.life).ends
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.ends().is_some_and(|ends| ends <= now)
    }

    /// Whether it can be used without trying for a new one.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        match self.origin {
            Origin::Login => lock(&self.life).has_more_tenths_left(FRESH_TENTHS, now),
            // It cannot be replaced. At its end it is looked up again, in case somebody else has renewed it.
            Origin::User => !self.has_ended(now),
        }
    }

    pub fn needs_renewal(&self, now: Timestamp) -> bool {
        let life = *lock(&self.life);
        let is_due = life.renewable && !life.has_more_tenths_left(RENEWAL_DUE_TENTHS, now);
        is_due && !self.has_ended(now) && !self.is_renewing()
    }

    fn is_renewing(&self) -> bool {
        self.renewing.try_lock().is_err()
    }

    pub async fn renew(&self) -> Result<(), Fault> {
        let _one_at_a_time = self.renewing.lock().await;
        let asked = Timestamp::now();
        let old = *lock(&self.life);
        if !old.renewable || old.has_more_tenths_left(JUST_RENEWED_TENTHS, asked) {
            return Ok(());
        }
        if !self.uses.take() {
            lock(&self.life).renewable = false;
            return Ok(());
        }
        let request = Request::from_endpoint("renew-token", &RenewTokenSelfRequest::default())?;
        let response = self.send(&request).await?;
        if matches!(response.status, 400 | 403) {
            lock(&self.life).renewable = false;
            return Ok(());
        }
        response.check(&request, &[])?;
        let granted = Life::of(&IssuedToken::parse(&response)?, asked);
        *lock(&self.life) = old.after_renewal(granted);
        Ok(())
    }

    /// Only an outage is a fault. A refusal means that the token is gone already, or cannot be revoked.
    pub async fn revoke(&self) -> Result<(), Fault> {
        let request = Request::from_endpoint("revoke-token", &RevokeTokenSelfRequest::default())?;
        self.send(&request).await?;
        Ok(())
    }

    pub fn note_lease(&self, id: &str, ends: Option<Timestamp>) {
        lock(&self.leases).ends.insert(id.into(), ends);
    }

    /// Forgets a lease that Vault says is gone.
    pub fn forget_lease(&self, id: &str) {
        lock(&self.leases).ends.remove(id);
    }

    pub fn forget_ended_leases(&self, now: Timestamp) {
        let mut leases = lock(&self.leases);
        let before = leases.ends.len();
        leases.ends.retain(|_, ends| ends.is_none_or(|ends| now < ends));
        if leases.ends.len() < before {
            leases.lost_track = true;
        }
    }

    pub fn has_lease(&self, id: &str) -> bool {
        lock(&self.leases).ends.contains_key(id)
    }

    pub fn has_leases(&self) -> bool {
        !lock(&self.leases).ends.is_empty()
    }

    /// Revoking a token revokes its leases, so each of them must be known to be gone.
    pub fn may_be_revoked(&self) -> bool {
        let leases = lock(&self.leases);
        self.origin == Origin::Login && leases.ends.is_empty() && !leases.lost_track
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn life(ends: i64, ttl: i64) -> Life {
        Life { ends: Timestamp::from_second(ends).ok(), ttl: SignedDuration::from_secs(ttl), renewable: true }
    }

    #[test]
    fn renewals_stop_at_the_maximum_ttl_and_not_when_a_role_grants_less() {
        let old = life(1000, 100);
        for (granted, renewable) in [(life(1020, 100), true), (life(950, 30), true), (life(1001, 80), false)] {
            let new = old.after_renewal(granted);
            assert_eq!((new.ends, new.ttl, new.renewable), (granted.ends, old.ttl, renewable));
        }
    }
}
