//! Renews the tokens that are in use, and revokes those that no longer are.
//!
//! A token is in use while an identity or a request holds its `Arc`, or a lease depends on it. So other code
//! discards a token simply by dropping it.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::StreamExt;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::Token;
use crate::sync::lock;

/// The limit keeps a Vault that comes back from getting every overdue renewal at once.
const CONCURRENT_REQUESTS: usize = 16;
const LONGEST_RENEW_PAUSE: Duration = Duration::from_secs(60);
const REVOKE_PAUSE: Duration = Duration::from_secs(20);
const REVOKE_TRIES: u8 = 5;
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct TokenManager {
    tokens: Mutex<Vec<Managed>>,
}

struct Managed {
    token: Arc<Token>,
    /// No renewal or revocation starts before this time.
    next_request: Instant,
    revoke_tries: u8,
}

impl Managed {
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.token) > 1
    }

    fn is_worth_revoking(&self, now: Timestamp) -> bool {
        self.token.may_be_revoked() && !self.token.has_ended(now) && self.revoke_tries < REVOKE_TRIES
    }
}

impl TokenManager {
    pub fn manage(&self, token: Token) -> Arc<Token> {
        let token = Arc::new(token);
        lock(&self.tokens).push(Managed { token: token.clone(), next_request: Instant::now(), revoke_tries: 0 });
        token
    }

    /// The token of this name that made a lease, if it is still managed.
    pub fn lease_owner(&self, token_name: &str, lease_id: &str) -> Option<Arc<Token>> {
        let tokens = lock(&self.tokens);
        let owner = tokens.iter().find(|managed| managed.token.name == token_name && managed.token.has_lease(lease_id));
        owner.map(|managed| managed.token.clone())
    }

    /// Starts the renewals and revocations that are due, and drops the tokens that will need neither again.
    pub fn start_due_requests(self: &Arc<Self>, requests: &mut JoinSet<()>) {
        // Finished requests count towards the limit until they are joined.
        while requests.try_join_next().is_some() {}
        let now = Timestamp::now();
        let instant = Instant::now();
        lock(&self.tokens).retain_mut(|managed| {
            let is_held = managed.is_held();
            managed.token.forget_ended_leases(now);
            let in_use = is_held || managed.token.has_leases();
            if !in_use && !managed.is_worth_revoking(now) {
                return false;
            }
            if instant < managed.next_request || requests.len() >= CONCURRENT_REQUESTS {
                return true;
            }
            if !in_use {
                managed.next_request = instant + REVOKE_PAUSE;
                managed.revoke_tries += 1;
                requests.spawn(self.clone().revoke(managed.token.clone()));
            } else if managed.token.needs_renewal(now) {
                let left = managed.token.ends().map(|ends| ends.duration_since(now).unsigned_abs()).unwrap_or_default();
                managed.next_request = instant + (left / 10).min(LONGEST_RENEW_PAUSE);
                requests.spawn(renew(managed.token.clone()));
            }
            true
        });
    }

    async fn revoke(self: Arc<Self>, token: Arc<Token>) {
        if token.revoke().await.is_ok() {
            lock(&self.tokens).retain(|managed| !Arc::ptr_eq(&managed.token, &token));
        }
    }

    /// A token that a request still holds may be making a lease, so this waits for it, up to a deadline.
    pub async fn revoke_all(&self) {
        let revoke_when_free = async {
            while !lock(&self.tokens).is_empty() {
                let free: Vec<_> = lock(&self.tokens).extract_if(.., |managed| !managed.is_held()).collect();
                futures::stream::iter(free).for_each_concurrent(CONCURRENT_REQUESTS, revoke_at_shutdown).await;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        if tokio::time::timeout(SHUTDOWN_DEADLINE, revoke_when_free).await.is_err() {
            tracing::warn!("some Vault tokens were not revoked in time, and are left to run out");
        }
    }
}

async fn renew(token: Arc<Token>) {
    if let Err(fault) = token.renew().await {
        tracing::debug!(%fault, "a Vault token was not renewed");
    }
}

async fn revoke_at_shutdown(managed: Managed) {
    if managed.token.may_be_revoked() && managed.token.revoke().await.is_err() {
        tracing::debug!("a Vault token was left to run out");
    }
}
