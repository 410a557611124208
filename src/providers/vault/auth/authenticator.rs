//! Holds the token of one identity, and decides when to log in again and when to leave Vault alone.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Login, LoginMethod, Token, TokenManager, pauses::Pauses};
use crate::{
    model::{Class, Fault, Reason},
    providers::vault::http::Transport,
};

const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(2);
/// A policy that is added to a role reaches only new tokens, so a denial is worth a new login once the token is
/// this old. If logging in again does not fix the denial, the next token must be twice as old, up to 5 minutes.
const AGE_FOR_NEW_LOGIN: Pauses =
    Pauses { first: Duration::from_secs(5), factor: 2, longest: Duration::from_secs(300) };
/// A token is short-lived if it is invalid before it is this old.
const SHORT_LIFE: Duration = Duration::from_secs(5);
/// After more short-lived tokens in a row than this, logins count as failing.
const SHORT_LIVED_TOKENS_ALLOWED: u32 = 2;

pub struct Authenticator {
    method: Arc<dyn LoginMethod>,
    login: Login,
    tokens: Arc<TokenManager>,
    /// The lock is held during a login, so that concurrent callers share that login.
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Arc<Token>>,
    paused: Option<Paused>,
    /// Failed logins in a row, without those that met an outage.
    failed_logins: u32,
    /// Logins that a denial has caused, since a new token last helped.
    logins_after_denial: u32,
    short_lived_tokens: u32,
}

/// Until this time no login is tried, and the fault is repeated.
struct Paused {
    until: Instant,
    fault: Fault,
}

impl State {
    fn holds(&self, token: &Arc<Token>) -> bool {
        self.token.as_ref().is_some_and(|held| Arc::ptr_eq(held, token))
    }
}

impl Authenticator {
    pub fn new(method: Arc<dyn LoginMethod>, login: Login, tokens: Arc<TokenManager>) -> Self {
        Self { method, login, tokens, state: tokio::sync::Mutex::default() }
    }

    pub fn transport(&self) -> &Transport {
        &self.login.transport
    }

    pub fn tokens(&self) -> &TokenManager {
        &self.tokens
    }

    /// The token to send one request with, after a login if one is needed. That use of it is counted.
    pub async fn token(&self) -> Result<Arc<Token>, Fault> {
        let mut state = self.state.lock().await;
        if let Some(token) = &state.token
            && token.is_fresh(Timestamp::now())
            && token.uses.take()
        {
            return Ok(token.clone());
        }
        let failure = self.log_in(&mut state).await.err();
        match (&state.token, failure) {
            (Some(new), None) if new.uses.take() => Ok(new.clone()),
            // While logins fail, an ageing token is better than none.
            (Some(old), Some(_)) if !old.has_ended(Timestamp::now()) && old.uses.take() => Ok(old.clone()),
            (_, failure) => Err(failure.unwrap_or_else(|| self.invalid_token())),
        }
    }

    /// Fails if it has no live token and cannot get one. No use of the token is counted.
    pub async fn log_in_if_needed(&self) -> Result<(), Fault> {
        let mut state = self.state.lock().await;
        if state.token.as_ref().is_some_and(|token| !token.has_ended(Timestamp::now())) {
            return Ok(());
        }
        self.log_in(&mut state).await
    }

    /// Why its logins fail, if they do.
    pub async fn lasting_fault(&self) -> Option<Fault> {
        self.state.lock().await.paused.as_ref().map(|paused| paused.fault.clone())
    }

    /// Drops a token that Vault no longer knows.
    pub async fn discard_invalid(&self, invalid: &Arc<Token>) {
        let mut state = self.state.lock().await;
        if !state.holds(invalid) {
            return;
        }
        state.token = None;
        if invalid.obtained.elapsed() < SHORT_LIFE {
            state.short_lived_tokens += 1;
        } else {
            state.short_lived_tokens = 0;
        }
        if state.short_lived_tokens > SHORT_LIVED_TOKENS_ALLOWED {
            let earlier_failures = state.short_lived_tokens - SHORT_LIVED_TOKENS_ALLOWED - 1;
            state.paused = Some(self.pause(self.invalid_token(), earlier_failures));
        }
    }

    /// Logs in again after a denial, if that may help. Returns whether the denied token has been replaced, by this
    /// call or by another.
    pub async fn replace_denied(&self, denied: &Arc<Token>) -> bool {
        let mut state = self.state.lock().await;
        if !state.holds(denied) {
            return true;
        }
        let too_young = denied.obtained.elapsed() < AGE_FOR_NEW_LOGIN.after(state.logins_after_denial);
        if !self.method.logs_in_after_denial() || too_young {
            return false;
        }
        if self.log_in(&mut state).await.is_err() {
            return false;
        }
        state.logins_after_denial += 1;
        true
    }

    pub async fn note_new_token_helped(&self) {
        self.state.lock().await.logins_after_denial = 0;
    }

    /// The fault for a token that is invalid although it was only just obtained.
    pub fn invalid_token(&self) -> Fault {
        self.method.invalid_token(&self.login)
    }

    async fn log_in(&self, state: &mut State) -> Result<(), Fault> {
        if let Some(paused) = &state.paused
            && Instant::now() < paused.until
        {
            return Err(paused.fault.clone());
        }
        match self.method.log_in(&self.login).await {
            Ok(token) => {
                state.token = Some(self.tokens.manage(token));
                state.paused = None;
                state.failed_logins = 0;
                Ok(())
            }
            Err(fault) => {
                state.paused = Some(self.pause(fault.clone(), state.failed_logins));
                if fault.class != Class::Retry {
                    state.failed_logins += 1;
                }
                Err(fault)
            }
        }
    }

    fn pause(&self, fault: Fault, earlier_failures: u32) -> Paused {
        let length = if fault.class == Class::Retry {
            PAUSE_AFTER_OUTAGE
        } else if fault.reason == Reason::LoginRefused {
            self.method.pauses_after_refusal().after(earlier_failures)
        } else {
            Pauses::USUAL.after(earlier_failures)
        };
        Paused { until: Instant::now() + length, fault }
    }
}
