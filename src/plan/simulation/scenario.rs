//! The SecretSources that are simulated, and the objects and foreign CAs around them.

use std::sync::LazyLock;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{
    api::{Algorithm, KeyFormat, SecretSourceSpec, TargetKind, WorkloadKind},
    material::{self, Certificate, Fields, Hidden, PrivateKey, Profile},
    model::{Entry, Kind, LiveTarget, ObjectRef, SOLE_ENTRY, ServicePort},
};

pub const START: Timestamp = Timestamp::constant(1_900_000_000, 0);
pub const SETTLE: SignedDuration = SignedDuration::from_mins(2);
pub const OVERLAP: SignedDuration = SignedDuration::from_hours(1);

pub const fn days(days: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * days)
}

pub fn secret(name: &str) -> ObjectRef {
    ObjectRef::new(Kind::Secret, "apps", name)
}

/// Calls the Pods that serve Secret `web`.
pub static HOOK: LazyLock<ObjectRef> =
    LazyLock::new(|| ObjectRef::new(Kind::Target(TargetKind::ValidatingWebhookConfiguration), "", "hook"));
pub static API: LazyLock<ObjectRef> = LazyLock::new(|| ObjectRef::new(Kind::Target(TargetKind::ApiService), "", "api"));
pub static MAP: LazyLock<ObjectRef> =
    LazyLock::new(|| ObjectRef::new(Kind::Target(TargetKind::ConfigMap), "apps", "roots"));
pub static WEB: LazyLock<ObjectRef> = LazyLock::new(|| secret("web"));
pub static DEPLOYMENT: LazyLock<ObjectRef> =
    LazyLock::new(|| ObjectRef::new(Kind::Workload(WorkloadKind::Deployment), "apps", "web"));

/// A webhook configuration or an APIService as git declares it.
pub fn declared(object: &ObjectRef, bundle: &str) -> LiveTarget {
    let service = Some(ServicePort { namespace: "apps".into(), name: "web".into(), port: 443 });
    let name = if *object == *HOOK { "check.example.com" } else { SOLE_ENTRY };
    LiveTarget { entries: [(name.into(), Entry { service, bundle: bundle.into() })].into(), ..LiveTarget::default() }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Issuer {
    #[default]
    Private,
    Root,
    Intermediate,
    /// The CA in Secret `ca`.
    Supplied,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Empty,
    /// A chart made the pair, and its CA is only in the webhook.
    Chart,
    /// The same, but a later render reached the Secret and neither the webhook nor the Pods.
    PartialSync,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Scenario {
    pub issuer: Issuer,
    pub start: Start,
    pub unverified: bool,
    pub restart: bool,
    /// Secret `config` holds a password and values from Vault.
    pub config: bool,
    /// Secret `trust` holds the bundle, for clients.
    pub trust: bool,
    pub map: bool,
    pub api: bool,
    /// Counts edits of the certificate's names, and of the CA's.
    pub leaf_edits: u32,
    pub root_edits: u32,
}

impl Scenario {
    pub fn pick(rng: &mut Rng) -> Self {
        let issuers = [Issuer::Private, Issuer::Root, Issuer::Intermediate, Issuer::Supplied];
        let starts = [Start::Chart, Start::PartialSync].into_iter().chain([Start::Empty; 6]);
        let (issuer, start) = (rng.choice(issuers).unwrap(), rng.choice(Vec::from_iter(starts)).unwrap());
        let [unverified, restart, config, trust, map, api] = [4, 5, 4, 4, 4, 4].map(|odds| rng.u8(..odds) == 0);
        Self { issuer, start, unverified, restart, config, trust, map, api, leaf_edits: 0, root_edits: 0 }
    }

    pub fn spec(&self) -> SecretSourceSpec {
        let mut tls = json!({"services": ["web"], "dnsNames": [format!("n{}.example.com", self.leaf_edits)]});
        let root = json!({"ca": {"commonName": format!("root {}", self.root_edits)}});
        let (issuer, mut sources) = match self.issuer {
            Issuer::Private => (None, json!({})),
            Issuer::Root => (Some("root"), json!({"root": root})),
            Issuer::Intermediate => (Some("middle"), json!({"root": root, "middle": {"ca": {"issuer": "root"}}})),
            Issuer::Supplied => (Some("given"), json!({"given": {"secret": {"name": "ca"}}})),
        };
        tls["issuer"] = json!(issuer);
        sources["tls"] = json!({"certificate": tls});
        let mut secrets = vec![json!({"name": "web", "include": ["tls"]})];
        if self.config {
            sources["admin"] = json!({"password": {}});
            sources["db"] = json!({"vault": {"path": "secret/db"}});
            secrets.push(json!({"name": "config", "data": {
                "admin": {"from": "admin"},
                "user": {"from": "db", "field": "user"},
                "url": {"template": "{{ db.password }}:{{ admin.value }}"},
            }}));
        }
        secrets.extend(
            self.trust.then(|| json!({"name": "trust", "data": {"ca.crt": {"from": "tls", "field": "ca.crt"}}})),
        );
        let targets =
            self.targets().map(|target| json!({"from": "tls", "kind": target.kind.name(), "name": *target.name}));
        let spec = json!({
            "sources": sources,
            "secrets": secrets,
            "caBundles": Vec::from_iter(targets),
            "restart": Vec::from_iter(self.restart.then(|| json!({"kind": "Deployment", "name": "web"}))),
            "rotation": {"settle": "2m", "overlap": "1h", "verify": !self.unverified},
            "adopt": if self.start == Start::Empty { "Never" } else { "IfPresent" },
        });
        serde_json::from_value(spec).unwrap()
    }

    fn targets(&self) -> impl Iterator<Item = &'static ObjectRef> {
        [(true, &*HOOK), (self.map, &*MAP), (self.api, &*API)]
            .into_iter()
            .filter_map(|(on, target)| on.then_some(target))
    }
}

/// A certificate and its key, made by somebody else.
#[derive(Clone)]
pub struct Foreign {
    pub certificate: Certificate,
    pub key: PrivateKey,
}

impl Foreign {
    pub fn ca(name: &str, life: SignedDuration, issuer: Option<&Self>) -> Self {
        Self::new(&Profile { is_ca: true, common_name: name.into(), ..Profile::default() }, life, issuer)
    }

    pub fn leaf(&self) -> Self {
        Self::new(&Profile { dns_names: ["web.apps.svc".into()].into(), ..Profile::default() }, days(365), Some(self))
    }

    fn new(profile: &Profile, life: SignedDuration, issuer: Option<&Self>) -> Self {
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        let issuer = issuer.map(|issuer| (&issuer.certificate, &issuer.key));
        Self { certificate: material::issue(profile, &key, START - days(1), START + life, issuer).unwrap(), key }
    }

    pub fn fields(&self) -> Fields {
        let key = self.key.to_pem(KeyFormat::Pkcs8).unwrap();
        [("tls.crt".into(), Hidden::new(self.certificate.pem())), ("tls.key".into(), key)].into()
    }
}

/// A CA and a leaf from it.
type Family = (Foreign, Foreign);

fn family(name: &str) -> Family {
    let ca = Foreign::ca(name, days(36_500), None);
    (ca.clone(), ca.leaf())
}

pub static SUPPLIED: LazyLock<[Foreign; 2]> = LazyLock::new(|| ["one", "two"].map(|name| family(name).0));
/// Two renders of a chart.
pub static CHART: LazyLock<[Family; 2]> = LazyLock::new(|| ["chart", "chart"].map(family));
pub static STRANGER: LazyLock<Family> = LazyLock::new(|| family("stranger"));
