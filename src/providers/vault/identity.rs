//! One identity in Vault: its one token, and all that is remembered on its behalf.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    keeper::Keeper,
    login::{self, Login},
    mounts::Mounts,
    reply::Reply,
    request::Request,
    shared::SharedReads,
    token::Token,
    transport::Transport,
};
use crate::{
    api::Auth,
    model::{Class, Fault},
};

/// A policy that is added to a role reaches only new tokens, so a denial is worth a new login once the token is
/// this old. The age doubles each time that does not help.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_PATIENCE: Duration = Duration::from_secs(300);
/// After this many tokens in a row that die younger than `FIRST_PATIENCE`, logins count as failing.
const EARLY_DEATHS: u32 = 2;

pub struct Identity {
    pub transport: Arc<Transport>,
    pub keeper: Arc<Keeper>,
    pub mounts: Mounts,
    pub reads: SharedReads,
    login: Login,
    /// Held during a login, which concurrent callers thereby share.
    session: tokio::sync::Mutex<Session>,
}

#[derive(Default)]
struct Session {
    token: Option<Arc<Token>>,
    /// No login is tried before this time.
    paused: Option<(Instant, Fault)>,
    failed_logins: u32,
    vain_logins: u32,
    early_deaths: u32,
}

impl Identity {
    pub fn new(login: Login, transport: Arc<Transport>, keeper: Arc<Keeper>) -> Self {
        let (mounts, reads, session) = Default::default();
        Self { transport, keeper, mounts, reads, login, session }
    }

    pub async fn send(&self, request: &Request) -> Result<Reply, Fault> {
        Ok(self.exchange(request, true).await?.0)
    }

    /// For a request that can be done without: a denial is no reason for a new login.
    pub async fn try_send(&self, request: &Request) -> Result<Reply, Fault> {
        Ok(self.exchange(request, false).await?.0)
    }

    /// Gives the reply with the token that got it. A 403 has no effect in Vault, so any request may follow it.
    pub async fn exchange(&self, request: &Request, needed: bool) -> Result<(Reply, Arc<Token>), Fault> {
        let is_dead = |reply: &Reply| reply.status == 403 && reply.says("invalid token");
        let token = self.token().await?;
        let reply = self.transport.send(request, Some(&token.header)).await?;
        let again = match reply.status {
            403 if is_dead(&reply) => {
                self.bury(&token).await;
                true
            }
            403 => needed && self.doubt(&token).await,
            _ => false,
        };
        if !again {
            return Ok((reply, token));
        }
        let token = self.token().await?;
        let reply = self.transport.send(request, Some(&token.header)).await?;
        if is_dead(&reply) {
            self.bury(&token).await;
            return Err(self.login.dead(&self.transport.connection));
        }
        if reply.status != 403 {
            self.session.lock().await.vain_logins = 0;
        }
        Ok((reply, token))
    }

    async fn token(&self) -> Result<Arc<Token>, Fault> {
        let mut session = self.session.lock().await;
        if let Some(token) = session.token.as_ref().filter(|token| token.is_fresh(Timestamp::now())) {
            return Ok(token.clone());
        }
        // While logins fail, an ageing token is better than none.
        self.log_in(&mut session)
            .await
            .or_else(|fault| session.token.clone().filter(|token| !token.has_ended(Timestamp::now())).ok_or(fault))
    }

    async fn log_in(&self, session: &mut Session) -> Result<Arc<Token>, Fault> {
        if let Some((_, fault)) = session.paused.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return Err(fault.clone());
        }
        match self.login.token(&self.transport).await {
            Ok(token) => {
                (session.paused, session.failed_logins) = (None, 0);
                Ok(session.token.insert(self.keeper.keep(token)).clone())
            }
            Err(fault) => {
                let pause = pause(&self.login.auth, &fault, session.failed_logins);
                session.paused = Some((Instant::now() + pause, fault.clone()));
                session.failed_logins += u32::from(fault.class != Class::Retry);
                Err(fault)
            }
        }
    }

    /// Lets go of a token that Vault no longer knows.
    async fn bury(&self, dead: &Arc<Token>) {
        let mut session = self.session.lock().await;
        if session.token.take_if(|token| Arc::ptr_eq(token, dead)).is_none() {
            return;
        }
        session.early_deaths = if dead.obtained.elapsed() < FIRST_PATIENCE { session.early_deaths + 1 } else { 0 };
        if let Some(excess) = session.early_deaths.checked_sub(EARLY_DEATHS + 1) {
            let fault = self.login.dead(&self.transport.connection);
            session.paused = Some((Instant::now() + pause(&self.login.auth, &fault, excess), fault));
        }
    }

    /// Whether there is a newer token than one that was denied, after a login if that is worth trying.
    async fn doubt(&self, denied: &Arc<Token>) -> bool {
        let mut session = self.session.lock().await;
        if !session.token.as_ref().is_some_and(|token| Arc::ptr_eq(token, denied)) {
            return true;
        }
        let patience = grown(FIRST_PATIENCE, 2, session.vain_logins, LONGEST_PATIENCE);
        let renewed = denied.ours && denied.obtained.elapsed() >= patience && self.log_in(&mut session).await.is_ok();
        session.vain_logins += u32::from(renewed);
        renewed
    }
}

/// How long to leave Vault alone after a login has failed, and `earlier` ones before it.
fn pause(auth: &Auth, fault: &Fault, earlier: u32) -> Duration {
    let seconds = Duration::from_secs;
    match auth {
        _ if fault.class == Class::Retry => seconds(2),
        // By default Vault locks an AppRole out after five failures, unless 15 minutes lie between two of them.
        // A corrected Secret does not wait for this, since it makes a new identity.
        Auth::AppRole(_) if fault.reason == login::REFUSED => grown(seconds(10), 6, earlier, seconds(16 * 60)),
        _ => grown(seconds(1), 2, earlier, seconds(60)),
    }
}

fn grown(first: Duration, factor: u32, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(factor.saturating_pow(times)).min(longest)
}
