//! An AwsConnection, and the client that its credentials give.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use aws_credential_types::Credentials;

use super::{
    identity::{Identity, Login},
    sts::{self, WebIdentity},
    transport::Transport,
};
use crate::{
    api::{AwsConnectionSpec, AwsLogin, BundleKind, ConnectionId, ConnectionKind, WebIdentityLogin},
    model::{Fault, Reason},
    providers::{client_cache::ClientCache, credentials::ObjectKeys},
    sync::lock,
};

/// An identity that is not used for this long is dropped.
const IDLE: Duration = Duration::from_secs(3600);

pub struct Connection {
    pub id: ConnectionId,
    pub spec: AwsConnectionSpec,
    /// The Secret with its access key.
    login_secret: Option<ObjectKeys>,
    cache: Arc<ClientCache<Client>>,
}

pub struct Client {
    transport: Arc<Transport>,
    method: Method,
    /// By namespace. The one that all share has the empty name.
    identities: Mutex<HashMap<String, CachedIdentity>>,
}

#[derive(PartialEq)]
enum Method {
    AccessKey(Credentials),
    WebIdentity(WebIdentityLogin),
}

struct CachedIdentity {
    identity: Arc<Identity>,
    last_used: Instant,
}

impl Connection {
    /// The client and the logins of the `earlier` version carry over if only the rules differ.
    pub fn new(name: &str, spec: AwsConnectionSpec, earlier: Option<&Self>) -> Self {
        let without_rules = |spec: &AwsConnectionSpec| AwsConnectionSpec {
            allowed_namespaces: None,
            allowed_names: None,
            ..spec.clone()
        };
        let same = earlier.filter(|earlier| without_rules(&earlier.spec) == without_rules(&spec));
        let login_secret = match &spec.auth {
            AwsLogin::WebIdentity(_) => None,
            AwsLogin::AccessKey(login) => Some(ObjectKeys {
                kind: BundleKind::Secret,
                namespace: login.secret_ref.namespace.clone(),
                name: login.secret_ref.name.clone(),
                keys: vec!["AWS_ACCESS_KEY_ID".into(), "AWS_SECRET_ACCESS_KEY".into()],
            }),
        };
        let cache = same.map(|earlier| earlier.cache.clone()).unwrap_or_default();
        Self { id: ConnectionKind::Aws.named(name), spec, login_secret, cache }
    }

    /// Returns whether the object holds its credentials. If so, they are read again before their next use.
    pub fn note_change(&self, kind: BundleKind, namespace: &str, name: &str) -> bool {
        let is_ours = self.login_secret.as_ref().is_some_and(|secret| secret.is_in(kind, namespace, name));
        if is_ours {
            self.cache.invalidate();
        }
        is_ours
    }

    pub async fn client(&self, kube: &kube::Client) -> Result<Arc<Client>, Fault> {
        self.cache.get(|old| self.renewed_client(kube, old)).await.map_err(|fault| fault.at(&self.id))
    }

    async fn renewed_client(&self, kube: &kube::Client, old: Option<Arc<Client>>) -> Result<Arc<Client>, Fault> {
        let method = match (&self.spec.auth, &self.login_secret) {
            (AwsLogin::WebIdentity(login), _) => Method::WebIdentity(login.clone()),
            (AwsLogin::AccessKey(_), Some(secret)) => Method::AccessKey(access_key(secret.read(kube).await?.expose())?),
            (AwsLogin::AccessKey(_), None) => {
                return Err(Fault::stalled(Reason::Internal, "its access key has no Secret; report this as a bug"));
            }
        };
        if let Some(old) = old.filter(|old| old.method == method) {
            return Ok(old);
        }
        let transport = Arc::new(Transport::new(&self.id.name, &self.spec)?);
        Ok(Arc::new(Client { transport, method, identities: Mutex::default() }))
    }

    pub fn sweep(&self) {
        let Some(client) = self.cache.current() else { return };
        let now = Instant::now();
        lock(&client.identities).retain(|_, cached| {
            cached.identity.reads.sweep(now);
            now < cached.last_used + IDLE
        });
    }
}

/// `lines` are the key's id and its secret.
fn access_key(lines: &[u8]) -> Result<Credentials, Fault> {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic());
    match str::from_utf8(lines).ok().and_then(|lines| lines.split_once('\n')) {
        Some((id, secret)) if is_word(id) && is_word(secret) => {
            Ok(Credentials::new(id, secret, None, None, "accessKey"))
        }
        _ => Err(Fault::waiting(
            Reason::CredentialInvalid,
            "its access key holds a space or a character that is not ASCII; correct it in its Secret",
        )),
    }
}

impl Client {
    /// Finds or makes the identity of a namespace. A new one does not log in until it sends a request.
    pub fn identity(&self, namespace: &str, kube: &kube::Client) -> Arc<Identity> {
        let holder = if matches!(self.method, Method::AccessKey(_)) { "" } else { namespace };
        let mut identities = lock(&self.identities);
        let cached = identities.entry(holder.into()).or_insert_with(|| {
            let login = match &self.method {
                Method::AccessKey(key) => Login::AccessKey(key.clone()),
                Method::WebIdentity(login) => Login::web_identity(WebIdentity::new(login, namespace, kube.clone())),
            };
            CachedIdentity {
                identity: Arc::new(Identity::new(self.transport.clone(), login)),
                last_used: Instant::now(),
            }
        });
        cached.last_used = Instant::now();
        cached.identity.clone()
    }

    /// Where each namespace logs in as itself, no login is tried.
    pub async fn check(&self) -> Result<(), Fault> {
        self.transport.check_health().await?;
        match &self.method {
            Method::AccessKey(key) => sts::get_caller_identity(&self.transport, key).await,
            Method::WebIdentity(_) => Ok(()),
        }
    }
}
