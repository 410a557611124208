//! The ClusterSecretSource and the members that are simulated.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use serde_json::json;

use crate::{
    api::{SecretSourceSpec, TargetKind},
    model::{Entry, Kind, LiveTarget, ObjectRef, Owner, ServicePort},
};

pub const ISSUER: &str = "company";
pub const TENANTS: [&str; 3] = ["red", "green", "blue"];
/// The label that selects a namespace.
pub const TENANT_LABEL: &str = "tenant";

pub fn home() -> Owner {
    Owner::home("platform", ISSUER)
}

/// The Secret that holds a supplied CA.
pub fn supplied_ca() -> ObjectRef {
    home().object(Kind::Secret, "ca")
}

/// What signs for the members.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signer {
    Root,
    Intermediate,
    Supplied,
}

#[derive(Clone, Debug)]
pub struct HomeSpec {
    pub signer: Signer,
    /// The copies are Secrets with the bundle and one certificate for all, and not ConfigMaps with the bundle.
    pub copies_secret: bool,
    pub skip: BTreeSet<Arc<str>>,
}

impl HomeSpec {
    pub fn new(signer: Signer) -> Self {
        Self { signer, copies_secret: false, skip: BTreeSet::new() }
    }

    pub fn pick(rng: &mut Rng) -> Self {
        let signer = rng.choice([Signer::Root, Signer::Root, Signer::Intermediate, Signer::Supplied]).unwrap();
        Self { copies_secret: rng.u8(..3) == 0, ..Self::new(signer) }
    }

    pub fn spec(&self) -> SecretSourceSpec {
        let (from, mut sources) = match self.signer {
            Signer::Root => ("root", json!({"root": {"ca": {}}})),
            Signer::Intermediate => ("middle", json!({"root": {"ca": {}}, "middle": {"ca": {"issuer": "root"}}})),
            Signer::Supplied => ("root", json!({"root": {"secret": {"name": *supplied_ca().name}}})),
        };
        let mut secrets = Vec::new();
        let mut targets = vec![json!({"from": "root", "kind": webhook(&home()).kind.name(), "name": ISSUER})];
        if self.copies_secret {
            // Its key is left out, so that no key has a reason to be in two namespaces.
            sources["shared"] = json!({"certificate": {"issuer": from, "services": [ISSUER]}});
            let field = |name| json!({"from": "shared", "field": name});
            secrets.push(json!({"name": ISSUER, "data": {"ca.crt": field("ca.crt"), "tls.crt": field("tls.crt")}}));
        } else {
            targets.push(json!({"from": "root", "kind": "ConfigMap", "name": ISSUER}));
        }
        let skip = Vec::from_iter(self.skip.iter().map(|namespace| &**namespace));
        let spec = json!({
            "home": *home().namespace,
            "namespaces": {"selector": {"matchLabels": {TENANT_LABEL: "true"}}},
            "sources": sources,
            "secrets": secrets,
            "caBundles": targets,
            "issuer": {"from": from},
            "rotation": {"settle": "2m", "overlap": "1h", "skip": skip},
        });
        serde_json::from_value(spec).unwrap()
    }

    pub fn copy(&self, owner: &Owner) -> ObjectRef {
        if self.copies_secret { secret(owner) } else { config_map(owner) }
    }
}

/// What a member publishes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberSpec {
    /// A Secret with only the bundle.
    Client,
    /// A Secret with a certificate and the bundle.
    Peer,
    PeerWithConfigMap,
    /// The webhook calls the member's Pod, so `verify` looks at that.
    PeerWithWebhook,
}

impl MemberSpec {
    pub fn pick(rng: &mut Rng) -> Self {
        rng.choice([Self::Client, Self::Peer, Self::Peer, Self::PeerWithConfigMap, Self::PeerWithWebhook]).unwrap()
    }

    pub fn target(self, member: &Owner) -> Option<ObjectRef> {
        match self {
            Self::Client | Self::Peer => None,
            Self::PeerWithConfigMap => Some(config_map(member)),
            Self::PeerWithWebhook => Some(webhook(member)),
        }
    }

    /// It asks for no waiting at all, which must not count.
    pub fn spec(self, member: &Owner) -> SecretSourceSpec {
        let mut sources = json!({"ca": {"clusterIssuer": {"name": ISSUER}}});
        let mut source = "ca";
        if self != Self::Client {
            source = "tls";
            sources[source] = json!({"certificate": {"issuer": "ca", "services": [*member.name]}});
        }
        let entry = |object: ObjectRef| json!({"from": source, "kind": object.kind.name(), "name": *object.name});
        let spec = json!({
            "sources": sources,
            "secrets": [{"name": *member.name, "include": [source]}],
            "caBundles": Vec::from_iter(self.target(member).map(entry)),
            "rotation": {"settle": "0s", "overlap": "0s"},
        });
        serde_json::from_value(spec).unwrap()
    }
}

pub fn secret(owner: &Owner) -> ObjectRef {
    owner.object(Kind::Secret, &owner.name)
}

fn config_map(owner: &Owner) -> ObjectRef {
    owner.object(Kind::Target(TargetKind::ConfigMap), &owner.name)
}

pub fn webhook(owner: &Owner) -> ObjectRef {
    ObjectRef::new(Kind::Target(TargetKind::ValidatingWebhookConfiguration), "", &owner.name)
}

/// The webhook configuration of an owner, as git declares it.
pub fn declared_webhook(owner: &Owner) -> LiveTarget {
    let service = ServicePort { namespace: owner.namespace.to_string(), name: owner.name.to_string(), port: 443 };
    let entry = Entry { service: Some(service), bundle: Vec::new() };
    LiveTarget { entries: [("check.example.com".into(), entry)].into(), ..LiveTarget::default() }
}
