//! One identity in AWS. It signs requests with its credentials, and owns all that is remembered on its behalf.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use aws_credential_types::Credentials;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    failure::{Failure, Refusal},
    service::Action,
    sts::WebIdentity,
    transport::{Request, Transport},
};
use crate::{
    api::{ManagedSecret, Parameters},
    material::Hidden,
    model::{Class, Fault, PackedValues},
    providers::{roles::KmsKey, shared_reads::SharedReads},
};

/// The least time between two logins of one identity, after one that worked or met an outage.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);
/// A denial may mean that the sessions of the role have been revoked.
const AGE_FOR_LOGIN_AFTER_DENIAL: Duration = Duration::from_mins(5);

pub struct Identity {
    pub reads: Reads,
    transport: Arc<Transport>,
    login: Login,
}

#[derive(Default)]
pub struct Reads {
    pub secrets: SharedReads<ManagedSecret, Arc<PackedValues>>,
    pub parameters: SharedReads<Parameters, Arc<PackedValues>>,
    pub data_keys: SharedReads<KmsKey, Hidden>,
}

pub enum Login {
    AccessKey(Credentials),
    /// The lock is held during a login, so that concurrent callers share it.
    WebIdentity(Box<WebIdentity>, tokio::sync::Mutex<Session>),
}

/// The temporary credentials of an assumed role.
#[derive(Default)]
pub struct Session {
    credentials: Option<Credentials>,
    /// Why the last login failed.
    fault: Option<Fault>,
    /// `None` if a login is due now.
    next_login: Option<Instant>,
    last_login: Option<Instant>,
}

impl Reads {
    pub fn sweep(&self, now: Instant) {
        let Self { secrets, parameters, data_keys } = self;
        secrets.sweep(now);
        parameters.sweep(now);
        data_keys.sweep(now);
    }
}

impl Login {
    pub fn web_identity(login: WebIdentity) -> Self {
        Self::WebIdentity(Box::new(login), tokio::sync::Mutex::default())
    }
}

impl Identity {
    pub fn new(transport: Arc<Transport>, login: Login) -> Self {
        Self { reads: Reads::default(), transport, login }
    }

    /// Calls an action of a service that speaks JSON. `resource` names what it is about, for the breaker.
    pub async fn call<T: DeserializeOwned>(&self, action: Action, resource: &str, input: &Value) -> Result<T, Fault> {
        let request = Request { action, resource, body: input.to_string().into() };
        let credentials = self.credentials().await?;
        let mut result = self.transport.send(&request, Some(&credentials)).await;
        if let Err(Failure::Refused(refusal)) = result
            && let Some(renewed) = self.renewed_after(refusal, &credentials).await
        {
            result = self.transport.send(&request, Some(&renewed)).await;
        }
        let body = result.and_then(|body| serde_json::from_slice(&body).map_err(|_| Failure::Malformed));
        body.map_err(|failure| self.transport.fault(failure, action))
    }

    async fn credentials(&self) -> Result<Credentials, Fault> {
        let (login, session) = match &self.login {
            Login::AccessKey(key) => return Ok(key.clone()),
            Login::WebIdentity(login, session) => (login, session),
        };
        let mut session = session.lock().await;
        if session.next_login.is_none_or(|due| due <= Instant::now()) {
            session.note(login.assume_role(&self.transport).await);
        }
        session.usable()
    }

    /// Other credentials than the `refused` ones, if a new login may help and is not too soon.
    async fn renewed_after(&self, refusal: Refusal, refused: &Credentials) -> Option<Credentials> {
        let Login::WebIdentity(_, session) = &self.login else { return None };
        let pause = match refusal {
            Refusal::Expired | Refusal::UnknownCredentials => SHORTEST_PAUSE,
            Refusal::Denied => AGE_FOR_LOGIN_AFTER_DENIAL,
            _ => return None,
        };
        let mut session = session.lock().await;
        if session.credentials.as_ref() == Some(refused) && session.fault.is_none() {
            session.next_login = session.next_login.min(session.last_login.map(|last| last + pause));
        }
        drop(session);
        self.credentials().await.ok().filter(|renewed| renewed != refused)
    }
}

impl Session {
    /// Credentials are replaced after two thirds of their life.
    fn note(&mut self, login: Result<Credentials, Fault>) {
        let pause = match &login {
            Ok(credentials) => (time_left(credentials) / 3 * 2).max(SHORTEST_PAUSE),
            Err(fault) if fault.class == Class::Retry => SHORTEST_PAUSE,
            Err(_) => PAUSE_AFTER_REFUSAL,
        };
        let now = Instant::now();
        (self.last_login, self.next_login) = (Some(now), now.checked_add(pause));
        self.fault = login.as_ref().err().cloned();
        self.credentials = login.ok().or(self.credentials.take());
    }

    /// While logins fail, the credentials from before serve until they end.
    fn usable(&self) -> Result<Credentials, Fault> {
        match (&self.credentials, &self.fault) {
            (Some(credentials), None) => Ok(credentials.clone()),
            (Some(credentials), Some(_)) if !time_left(credentials).is_zero() => Ok(credentials.clone()),
            (_, fault) => Err(fault.clone().unwrap_or_else(|| Fault::pending("it has not logged in yet"))),
        }
    }
}

fn time_left(credentials: &Credentials) -> Duration {
    credentials.expiry().and_then(|end| end.duration_since(SystemTime::now()).ok()).unwrap_or_default()
}
