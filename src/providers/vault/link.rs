//! A VaultConnection, and the link to Vault that its current credentials give.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use super::{
    cluster::{self, Credentials},
    identity::Identity,
    keeper::Keeper,
    lock,
    login::Login,
    rules::Account,
    transport::Transport,
};
use crate::{
    api::{Auth, BundleKind, VaultConnectionSpec},
    model::{Class, Fault},
};

/// Credentials outside a watched namespace change without an event, so they are also read again by age.
const REREAD: Duration = Duration::from_secs(60);
const REREAD_AFTER_FAULT: Duration = Duration::from_secs(2);
/// An identity that is not used for this long gives up its token.
const IDLE: Duration = Duration::from_secs(3600);

pub struct Connection {
    pub name: String,
    pub spec: VaultConnectionSpec,
    reading: Arc<Reading>,
}

#[derive(Default)]
struct Reading {
    /// Counts the events about the objects that hold the credentials.
    changes: AtomicU64,
    last: tokio::sync::Mutex<Option<Read>>,
}

struct Read {
    /// The count from before the objects were read, so that a change during the read is not missed.
    changes: u64,
    good_until: Instant,
    link: Result<Arc<Link>, Fault>,
}

impl Connection {
    /// The logins of `old` carry over if only the rules differ.
    pub fn new(name: &str, spec: VaultConnectionSpec, old: Option<&Self>) -> Self {
        let without_rules = |spec: &VaultConnectionSpec| VaultConnectionSpec {
            allowed_namespaces: None,
            allowed_paths: None,
            allowed_write_paths: None,
            ..spec.clone()
        };
        let same = old.filter(|old| without_rules(&old.spec) == without_rules(&spec));
        Self { name: name.into(), reading: same.map(|old| old.reading.clone()).unwrap_or_default(), spec }
    }

    /// Whether the object holds credentials of this connection, which are then read again before their next use.
    pub fn heed(&self, kind: BundleKind, namespace: &str, name: &str) -> bool {
        let ca = self.spec.ca_bundle_ref.as_ref().map(|at| (at.kind, at.namespace.as_str(), at.name.as_str()));
        let login =
            cluster::login_secret(&self.spec.auth).map(|(namespace, name, _)| (BundleKind::Secret, namespace, name));
        let depends = [ca, login].contains(&Some((kind, namespace, name)));
        if depends {
            self.reading.changes.fetch_add(1, Ordering::SeqCst);
        }
        depends
    }

    pub async fn link(&self, client: &kube::Client) -> Result<Arc<Link>, Fault> {
        let mut last = self.reading.last.lock().await;
        let changes = self.reading.changes.load(Ordering::SeqCst);
        if let Some(read) = last.as_ref().filter(|read| read.changes == changes && Instant::now() < read.good_until) {
            return read.link.clone();
        }
        let credentials = cluster::credentials(client, &self.spec).await;
        let good_for = if credentials.is_ok() { REREAD } else { REREAD_AFTER_FAULT };
        let link = match (credentials, last.take().and_then(|read| read.link.ok())) {
            (Ok(credentials), Some(old)) if old.credentials == credentials => Ok(old),
            (Ok(credentials), _) => Link::new(&self.name, &self.spec, credentials).map(Arc::new),
            (Err(fault), Some(old)) if fault.class == Class::Retry => Ok(old),
            (Err(fault), _) => Err(fault),
        };
        let link = link.map_err(|fault| fault.at(format_args!("VaultConnection {}", self.name)));
        *last = Some(Read { changes, good_until: Instant::now() + good_for, link: link.clone() });
        link
    }

    pub fn sweep(&self) {
        if let Ok(last) = self.reading.last.try_lock()
            && let Some(Read { link: Ok(link), .. }) = &*last
        {
            link.sweep(Instant::now());
        }
    }
}

pub struct Link {
    auth: Auth,
    credentials: Credentials,
    transport: Arc<Transport>,
    identities: Mutex<HashMap<Option<Account>, Used>>,
}

struct Used {
    identity: Arc<Identity>,
    at: Instant,
}

impl Link {
    fn new(name: &str, spec: &VaultConnectionSpec, credentials: Credentials) -> Result<Self, Fault> {
        let transport = Arc::new(Transport::new(name, spec, &credentials)?);
        Ok(Self { auth: spec.auth.clone(), credentials, transport, identities: Mutex::default() })
    }

    pub fn identity(&self, account: Option<Account>, client: &kube::Client, keeper: &Arc<Keeper>) -> Arc<Identity> {
        let mut identities = lock(&self.identities);
        let used = identities.entry(account).or_insert_with_key(|account| {
            let login = Login {
                auth: self.auth.clone(),
                account: account.clone(),
                secret: self.credentials.secret.clone(),
                client: client.clone(),
            };
            let identity = Arc::new(Identity::new(login, self.transport.clone(), keeper.clone()));
            Used { identity, at: Instant::now() }
        });
        used.at = Instant::now();
        used.identity.clone()
    }

    fn sweep(&self, now: Instant) {
        // A user's token could not be had again if it ran out, so it is renewed however seldom it is used.
        let keep_idle = matches!(self.auth, Auth::Token(_));
        lock(&self.identities).retain(|_, used| {
            used.identity.reads.sweep(now);
            keep_idle || now < used.at + IDLE
        });
    }
}
