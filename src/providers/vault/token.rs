//! A Vault token: how long it lives, and which leases die with it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use vaultrs::api::token::requests::{RenewTokenSelfRequest, RevokeTokenSelfRequest};

use super::{lock, reply::Reply, request::Request, transport::Transport};
use crate::model::Fault;

pub struct Token {
    /// Marked sensitive, so that it is never printed.
    pub header: HeaderValue,
    /// Names it in a tenant's state.
    pub login: String,
    /// Whether it comes from our login, and not from the user.
    pub ours: bool,
    pub obtained: Instant,
    transport: Arc<Transport>,
    life: Mutex<Life>,
    leases: Mutex<Leases>,
    renewing: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, Default)]
pub struct Life {
    /// `None`: never, as far as we know.
    pub ends: Option<Timestamp>,
    /// What a renewal gives, until the maximum TTL is near.
    pub ttl: SignedDuration,
    pub renewable: bool,
}

impl Life {
    fn has_more_than(&self, tenths: i32, now: Timestamp) -> bool {
        self.ends.is_none_or(|ends| ends.duration_since(now) > self.ttl / 10 * tenths)
    }
}

#[derive(Default)]
struct Leases {
    ends: HashMap<String, Option<Timestamp>>,
    /// One was not seen to go. Another replica may have renewed it since.
    lost_track: bool,
}

/// The `auth` of a login or a renewal.
#[derive(Deserialize)]
pub struct Issued {
    pub client_token: String,
    #[serde(default)]
    pub accessor: String,
    pub lease_duration: u32,
    pub renewable: bool,
}

impl Issued {
    pub fn from(reply: &Reply) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Envelope {
            auth: Issued,
        }
        reply.parse().map(|Envelope { auth }| auth)
    }
}

/// The end of a TTL that was granted after `asked`, never later than Vault has it. Vault writes 0 for none.
pub fn end_of(asked: Timestamp, seconds: u32) -> Option<Timestamp> {
    Timestamp::from_second(asked.as_second() + i64::from(seconds)).ok().filter(|_| seconds > 0)
}

impl Token {
    pub fn new(header: HeaderValue, login: String, ours: bool, life: Life, transport: Arc<Transport>) -> Self {
        let (life, leases, renewing) = (Mutex::new(life), Mutex::default(), tokio::sync::Mutex::default());
        Self { header, login, ours, obtained: Instant::now(), transport, life, leases, renewing }
    }

    pub fn ends(&self) -> Option<Timestamp> {
        lock(&self.life).ends
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.ends().is_some_and(|ends| ends <= now)
    }

    /// Past half its TTL a token is replaced, so that a lease made with it has time to be of use.
    /// The user's cannot be, but is looked up again at its end, in case somebody else has renewed it.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        lock(&self.life).has_more_than(if self.ours { 5 } else { 0 }, now)
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        let life = lock(&self.life);
        life.renewable && !life.has_more_than(8, now)
    }

    pub fn is_renewing(&self) -> bool {
        self.renewing.try_lock().is_err()
    }

    /// Does nothing for a token that has nearly its whole TTL, so many leases cause one renewal.
    pub async fn renew(&self) -> Result<(), Fault> {
        let _alone = self.renewing.lock().await;
        let (asked, old) = (Timestamp::now(), *lock(&self.life));
        if !old.renewable || old.has_more_than(9, asked) {
            return Ok(());
        }
        let request = Request::of("renew-token", &RenewTokenSelfRequest::default())?;
        let reply = self.transport.send(&request, Some(&self.header)).await?;
        if matches!(reply.status, 400 | 403) {
            lock(&self.life).renewable = false;
            return Ok(());
        }
        let issued = Issued::from(&reply.ok(("update", &request.path), &[])?)?;
        let ends = end_of(asked, issued.lease_duration).or(old.ends);
        let granted = SignedDuration::from_secs(issued.lease_duration.into());
        // Less than the usual TTL is the maximum TTL drawing near, or a role that now grants less.
        let gained = old.ends.zip(ends).is_some_and(|(old, new)| new.duration_since(old).as_secs().abs() > 1);
        *lock(&self.life) = Life { ends, renewable: issued.renewable && (granted >= old.ttl || gained), ..old };
        Ok(())
    }

    /// Only an outage is a fault: a refusal means that it is gone already, or cannot be revoked.
    pub async fn revoke(&self) -> Result<(), Fault> {
        let request = Request::of("revoke-token", &RevokeTokenSelfRequest::default())?;
        self.transport.send(&request, Some(&self.header)).await.map(drop)
    }

    pub fn note_lease(&self, id: &str, ends: Option<Timestamp>) {
        lock(&self.leases).ends.insert(id.into(), ends);
    }

    pub fn forget_lease(&self, id: &str) {
        lock(&self.leases).ends.remove(id);
    }

    pub fn made(&self, lease: &str) -> bool {
        lock(&self.leases).ends.contains_key(lease)
    }

    pub fn has_leases(&self, now: Timestamp) -> bool {
        let mut leases = lock(&self.leases);
        let before = leases.ends.len();
        leases.ends.retain(|_, ends| ends.is_none_or(|ends| now < ends));
        leases.lost_track |= leases.ends.len() < before;
        !leases.ends.is_empty()
    }

    /// Revoking a token revokes its leases, so each must be known to be gone.
    pub fn may_be_revoked(&self) -> bool {
        let leases = lock(&self.leases);
        self.ours && leases.ends.is_empty() && !leases.lost_track
    }
}
