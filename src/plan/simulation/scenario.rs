//! The SecretSources that are simulated, and the objects and foreign CAs around them.

use std::sync::LazyLock;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{family::Family, vault::Role};
use crate::{
    api::{Algorithm, KeyFormat, SecretSourceSpec, TargetKind, WorkloadKind},
    material::{self, Certificate, Fields, Hidden, PrivateKey, Profile},
    model::{Entry, Kind, LiveTarget, ObjectRef, SOLE_ENTRY, ServicePort},
};

pub const START: Timestamp = Timestamp::constant(1_900_000_000, 0);
pub const SETTLE: SignedDuration = SignedDuration::from_mins(2);
pub const OVERLAP: SignedDuration = SignedDuration::from_hours(1);
pub const REFRESH_INTERVAL: SignedDuration = SignedDuration::from_mins(10);

/// Where `persist` keeps the password and the CA.
pub const PASSWORD_PATH: &str = "secret/generated/admin";
pub const CA_PATH: &str = "secret/generated/ca";
/// How the common name of every persisted CA begins.
pub const PERSISTED_CA: &str = "shared";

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
pub static CONFIG: LazyLock<ObjectRef> = LazyLock::new(|| secret("config"));
pub static LOGIN: LazyLock<ObjectRef> = LazyLock::new(|| secret("login"));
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
    /// A root that another cluster shares through Vault.
    Persisted,
    VaultPki,
}

impl Issuer {
    /// Whether its root is somebody else's to replace.
    pub fn is_made_elsewhere(self) -> bool {
        matches!(self, Self::Supplied | Self::VaultPki)
    }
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
    pub family: Family,
    pub issuer: Issuer,
    pub start: Start,
    pub unverified: bool,
    pub restart: bool,
    /// Secret `config` holds a password and values from Vault.
    pub config: bool,
    /// That password is shared with another cluster through Vault.
    pub persisted_password: bool,
    /// Secret `config` also holds a bcrypt hash of that password.
    pub hashed: bool,
    /// Secret `login` holds credentials from this role.
    pub lease: Option<Role>,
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
        let issuer = *rng.choice(Family::Rotations.issuers()).unwrap();
        let start = match rng.usize(..8) {
            0 => Start::Chart,
            1 => Start::PartialSync,
            _ => Start::Empty,
        };
        let [unverified, restart, config, trust, map, api] = [4, 5, 4, 4, 4, 4].map(|odds| rng.u8(..odds) == 0);
        Self { issuer, start, unverified, restart, config, trust, map, api, ..Self::default() }
    }

    pub fn pick_with_vault(rng: &mut Rng) -> Self {
        let family = Family::Vault;
        let issuer = *rng.choice(family.issuers()).unwrap();
        let has_lease = issuer == Issuer::Private || rng.u8(..3) == 0;
        let lease = if has_lease { rng.choice(Role::CHOICES) } else { None };
        let [unverified, restart, config, trust, map, api] = [4, 3, 2, 5, 5, 5].map(|odds| rng.u8(..odds) == 0);
        let persisted_password = config && rng.u8(..4) > 0;
        let hashed = config && rng.u8(..3) == 0;
        let with_vault = Self { family, issuer, lease, persisted_password, hashed, ..Self::default() };
        Self { unverified, restart, config, trust, map, api, ..with_vault }
    }

    pub fn spec(&self) -> SecretSourceSpec {
        let mut tls = json!({"services": ["web"], "dnsNames": [format!("n{}.example.com", self.leaf_edits)]});
        let root = json!({"ca": {"commonName": format!("root {}", self.root_edits)}});
        let (issuer, mut sources) = match self.issuer {
            Issuer::Private => (None, json!({})),
            Issuer::Root => (Some("root"), json!({"root": root})),
            Issuer::Intermediate => (Some("middle"), json!({"root": root, "middle": {"ca": {"issuer": "root"}}})),
            Issuer::Supplied => (Some("given"), json!({"given": {"secret": {"name": "ca"}}})),
            Issuer::Persisted => {
                let name = format!("{PERSISTED_CA} {}", self.root_edits);
                (Some("shared"), json!({"shared": {"ca": {"commonName": name, "persist": CA_PATH}}}))
            }
            Issuer::VaultPki => (Some("pki"), json!({"pki": {"vaultPki": {"mount": "pki", "role": "web"}}})),
        };
        tls["issuer"] = json!(issuer);
        sources["tls"] = json!({"certificate": tls});
        let mut secrets = vec![json!({"name": "web", "include": ["tls"]})];
        if self.config {
            sources["admin"] = json!({"password": {"persist": self.persisted_password.then_some(PASSWORD_PATH)}});
            sources["db"] = json!({"vault": {"path": "secret/db"}});
            let mut data = json!({
                "admin": {"from": "admin"},
                "user": {"from": "db", "field": "user"},
                "url": {"template": "{{ db.password }}:{{ admin.value }}"},
            });
            if self.hashed {
                data["hash"] = json!({"template": "{{ admin.value | bcrypt }}"});
            }
            secrets.push(json!({"name": "config", "data": data}));
        }
        if self.trust {
            secrets.push(json!({"name": "trust", "data": {"ca.crt": {"from": "tls", "field": "ca.crt"}}}));
        }
        if let Some(role) = self.lease {
            let parameters = role.is_post().then(|| json!({"name": "web"}));
            sources["login"] = json!({"vaultLease": {"path": role.path(), "parameters": parameters}});
            secrets.push(json!({"name": "login", "include": ["login"]}));
        }
        let restart = if self.restart { json!([{"kind": "Deployment", "name": "web"}]) } else { json!([]) };
        let targets = self
            .targets()
            .into_iter()
            .map(|target| json!({"from": "tls", "kind": target.kind.name(), "name": *target.name}));
        let spec = json!({
            "sources": sources,
            "secrets": secrets,
            "caBundles": Vec::from_iter(targets),
            "restart": restart,
            "refreshInterval": "10m",
            "rotation": {"settle": "2m", "overlap": "1h", "verify": !self.unverified},
            "adopt": if self.start == Start::Empty { "Never" } else { "IfPresent" },
        });
        serde_json::from_value(spec).unwrap()
    }

    fn targets(&self) -> Vec<&'static ObjectRef> {
        let mut targets = vec![&*HOOK];
        if self.map {
            targets.push(&MAP);
        }
        if self.api {
            targets.push(&API);
        }
        targets
    }
}

/// Stands in for bcrypt, which is too slow.
pub fn hash_of(input: &Hidden, salt: u32) -> Hidden {
    Hidden::new([input.expose(), format!(" salted with {salt}").as_bytes()].concat())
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

    /// A root that outlives every schedule.
    pub fn lasting_ca(name: &str) -> Self {
        Self::ca(name, days(36_500), None)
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
pub struct ForeignPki {
    pub ca: Foreign,
    pub leaf: Foreign,
}

impl ForeignPki {
    fn new(name: &str) -> Self {
        let ca = Foreign::lasting_ca(name);
        Self { leaf: ca.leaf(), ca }
    }
}

pub static SUPPLIED: LazyLock<[Foreign; 2]> = LazyLock::new(|| ["one", "two"].map(Foreign::lasting_ca));
/// Two renders of a chart.
pub static CHART: LazyLock<[ForeignPki; 2]> = LazyLock::new(|| ["chart", "chart"].map(ForeignPki::new));
pub static STRANGER: LazyLock<ForeignPki> = LazyLock::new(|| ForeignPki::new("stranger"));
