//! Renews the tokens that are in use, and revokes those that no longer are.
//!
//! A token is in use while an identity or a request holds its `Arc`, or a lease depends on it. So to discard
//! one, for whatever reason, is to drop it.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::StreamExt;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::{lock, token::Token};

/// At once, so that a Vault that comes back does not get every overdue renewal together.
const CHORES: usize = 16;
const LONGEST_RENEW_PAUSE: Duration = Duration::from_secs(60);
const REVOKE_PAUSE: Duration = Duration::from_secs(20);
const REVOKE_TRIES: u8 = 5;
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Keeper(Mutex<Vec<Kept>>);

struct Kept {
    token: Arc<Token>,
    rests_until: Instant,
    revoke_tries: u8,
}

impl Kept {
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.token) > 1
    }
}

impl Keeper {
    pub fn keep(&self, token: Token) -> Arc<Token> {
        let token = Arc::new(token);
        lock(&self.0).push(Kept { token: token.clone(), rests_until: Instant::now(), revoke_tries: 0 });
        token
    }

    /// The token that made a lease, if it is still kept.
    pub fn maker(&self, login: &str, lease: &str) -> Option<Arc<Token>> {
        let kept = lock(&self.0);
        kept.iter().map(|kept| &kept.token).find(|token| token.login == login && token.made(lease)).cloned()
    }

    /// Starts the renewals and revocations that are due.
    pub fn tend(self: &Arc<Self>, chores: &mut JoinSet<()>) {
        while chores.try_join_next().is_some() {}
        let (now, instant) = (Timestamp::now(), Instant::now());
        lock(&self.0).retain_mut(|kept| {
            let in_use = kept.is_held() | kept.token.has_leases(now);
            if !in_use
                && (!kept.token.may_be_revoked() || kept.token.has_ended(now) || kept.revoke_tries == REVOKE_TRIES)
            {
                return false;
            }
            if instant < kept.rests_until || chores.len() >= CHORES {
                return true;
            }
            let token = kept.token.clone();
            if !in_use {
                (kept.rests_until, kept.revoke_tries) = (instant + REVOKE_PAUSE, kept.revoke_tries + 1);
                let keeper = self.clone();
                chores.spawn(async move {
                    if token.revoke().await.is_ok() {
                        lock(&keeper.0).retain(|kept| !Arc::ptr_eq(&kept.token, &token));
                    }
                });
            } else if token.is_due(now) && !token.has_ended(now) && !token.is_renewing() {
                let left = token.ends().map(|ends| ends.duration_since(now).unsigned_abs()).unwrap_or_default();
                kept.rests_until = instant + (left / 10).min(LONGEST_RENEW_PAUSE);
                chores.spawn(async move {
                    if let Err(fault) = token.renew().await {
                        tracing::debug!(%fault, "a Vault token was not renewed");
                    }
                });
            }
            true
        });
    }

    /// A token that a request still holds may be making a lease, so it is waited for, within the deadline.
    pub async fn revoke_all(&self) {
        let revoke = async {
            while !lock(&self.0).is_empty() {
                let free: Vec<_> = lock(&self.0).extract_if(.., |kept| !kept.is_held()).collect();
                let revoke = |kept: Kept| async move {
                    if kept.token.may_be_revoked() && kept.token.revoke().await.is_err() {
                        tracing::debug!("a Vault token was left to run out");
                    }
                };
                futures::stream::iter(free).for_each_concurrent(CHORES, revoke).await;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        if tokio::time::timeout(SHUTDOWN_DEADLINE, revoke).await.is_err() {
            tracing::warn!("some Vault tokens were not revoked in time, and are left to run out");
        }
    }
}
