//! Roots, certificates and bundles, as the state keeps them.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Chain, RotationRequest, empty_as_none};
use crate::{
    material::{Certificate, Hidden},
    model::{ServicePort, Values},
};

/// A set of roots: one active, at most one staged, any number retiring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Authority {
    pub active: Root,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staged: Option<Root>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring: Vec<Retiring>,
    /// A certificate from another root waits to move here, until the active root is trusted by its users.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub receiving: bool,
    /// When `settle` started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_since: Option<Timestamp>,
    /// A new root has been asked for, and is yet to be made.
    #[serde(rename = "asked", skip_serializing_if = "Option::is_none")]
    pub requested: Option<RotationRequest>,
    /// Older roots go right after the switch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoking: bool,
    /// How the last retirement was checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_retirement: Option<String>,
    /// An adopted `ca.crt`, republished byte for byte while it holds the same roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted_bundle: Option<Chain>,
}

/// One generation of a root source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Root {
    /// What goes into bundles.
    pub anchors: Vec<Certificate>,
    /// What signs. In a supplied CA that may be an intermediate.
    pub pair: Pair,
    /// The keys of a supplied source, which are published only once their root is trusted. A large `ca.crt` is
    /// left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Arc<Values>>,
}

impl Root {
    pub fn not_after(&self) -> Timestamp {
        self.anchors.iter().map(Certificate::not_after).max().unwrap_or(Timestamp::MIN)
    }

    /// Whether it has every anchor of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.anchors.iter().all(|anchor| self.anchors.contains(anchor))
    }

    /// Whether one SecretSource has published both in one place, so that the later one is its verdict on the other.
    pub fn has_same_publisher(&self, other: &Self) -> bool {
        matches!(self.pair.made_for, MadeFor::Published(_)) && self.pair.made_for == other.pair.made_for
    }
}

/// A certificate with its issuers and its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pair {
    pub chain: Chain,
    /// PEM. Absent where it was adopted without, or a provider keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Hidden>,
    #[serde(rename = "settings")]
    pub made_for: MadeFor,
    /// When its life began, which is later than a backdated `notBefore`.
    #[serde(rename = "born")]
    pub issued_at: Timestamp,
}

impl Pair {
    pub fn certificate(&self) -> &Certificate {
        self.chain.first()
    }
}

/// What a certificate was made for. If the spec calls for something else, it is made anew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum MadeFor {
    /// The [digest](crate::model::digests::certificate_settings) of a source's settings.
    Settings(String),
    /// The private root of a `certificate`. It has no digest, since editing the leaf must not rotate it.
    PrivateRoot,
    /// A root that somebody else makes.
    Supplied,
    /// A root that another SecretSource publishes and rotates. The text names its state and its Secret.
    Published(String),
    /// The root of an adopted certificate, before its supplied issuer has been read.
    Adopted,
    /// A certificate that was published for another source.
    Unknown,
}

const PUBLISHED: &str = "published:";

impl From<String> for MadeFor {
    fn from(text: String) -> Self {
        if let Some(publisher) = text.strip_prefix(PUBLISHED) {
            return Self::Published(publisher.into());
        }
        match text.as_str() {
            "private" => Self::PrivateRoot,
            "supplied" => Self::Supplied,
            "adopted" => Self::Adopted,
            "" => Self::Unknown,
            _ => Self::Settings(text),
        }
    }
}

impl From<MadeFor> for String {
    fn from(made_for: MadeFor) -> Self {
        match made_for {
            MadeFor::Settings(digest) => digest,
            MadeFor::PrivateRoot => "private".into(),
            MadeFor::Supplied => "supplied".into(),
            MadeFor::Published(publisher) => format!("{PUBLISHED}{publisher}"),
            MadeFor::Adopted => "adopted".into(),
            MadeFor::Unknown => Self::new(),
        }
    }
}

/// A root that is still trusted, and from which nothing is issued any more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retiring {
    pub anchor: Certificate,
    /// When `overlap` started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

impl Retiring {
    /// Format 1 has no field for a withdrawal, so it is stored as an `overlap` that ended long ago.
    const WITHDRAWN: Timestamp = Timestamp::UNIX_EPOCH;
    /// Nor has it one for a root that is spared, which is stored as an `overlap` that starts in the year 9000. To a
    /// release that knows nothing of this, a start in the future is a clock that has not started.
    const SPARED: Timestamp = Timestamp::constant(221_845_392_000, 0);

    /// Whether its publisher has dropped it, so that it gets no `overlap` here.
    pub fn is_withdrawn(&self) -> bool {
        self.since == Some(Self::WITHDRAWN)
    }

    /// Whether it joined its set during a revocation, which leaves it. Its `overlap` starts after that.
    pub fn is_spared(&self) -> bool {
        self.since == Some(Self::SPARED)
    }

    pub fn set_spared(&mut self, is_spared: bool) {
        if is_spared != self.is_spared() {
            self.since = is_spared.then_some(Self::SPARED);
        }
    }
}

/// A leaf or an intermediate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Issued {
    pub pair: Pair,
    /// The root that it chains to.
    pub anchor: Certificate,
    /// The source whose bundle holds that root, if there is one yet.
    #[serde(with = "empty_as_none")]
    pub root: Option<String>,
    /// The fingerprint of its issuer's certificate when it was made or adopted, if its issuer had one.
    #[serde(with = "empty_as_none")]
    pub signer: Option<String>,
}

impl Issued {
    pub fn is_under(&self, root: &str) -> bool {
        self.root.as_deref() == Some(root)
    }
}

/// One bundle of a target that we fill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SlotRecord {
    /// The source whose bundle it gets.
    pub root: String,
    /// Kept so that `verify` still finds the Pods while the target is being re-created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ServicePort>,
    /// What it trusted at our first claim.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Retiring>,
}

impl Authority {
    /// [`Self::last_retirement`] after a revocation.
    pub const REVOKED: &str = "revoked";

    /// Whether the active root came by a revocation, which is over.
    pub fn was_revoked_last(&self) -> bool {
        self.last_retirement.as_deref() == Some(Self::REVOKED) && self.retiring.is_empty()
    }

    pub fn new(active: Root) -> Self {
        Self {
            active,
            staged: None,
            retiring: Vec::new(),
            receiving: false,
            trusted_since: None,
            requested: None,
            revoking: false,
            last_retirement: None,
            adopted_bundle: None,
        }
    }

    pub fn newest(&self) -> &Root {
        self.staged.as_ref().unwrap_or(&self.active)
    }

    pub fn is_trusting(&self) -> bool {
        self.staged.is_some() || self.receiving
    }

    /// Whether a revocation waits for its new root to be made.
    pub fn is_asked_to_revoke(&self) -> bool {
        self.requested.as_ref().is_some_and(|request| request.revoke)
    }

    pub fn has_open_revocation(&self) -> bool {
        self.revoking || self.is_asked_to_revoke()
    }

    /// Whether a revocation is past its switch, so that only the old roots are left to drop.
    pub fn is_dropping_revoked(&self) -> bool {
        self.revoking && self.staged.is_none()
    }

    /// The whole set as PEM. Adopted text is kept byte for byte while it holds the same roots.
    pub fn ca_crt(&self) -> Hidden {
        let bundle = self.bundle(&[]);
        let holds_same = |adopted: &[Certificate]| {
            adopted.iter().all(|one| bundle.contains(&one)) && bundle.iter().all(|one| adopted.contains(one))
        };
        match &self.adopted_bundle {
            Some(adopted) if holds_same(adopted.all()) => adopted.text(),
            _ => Hidden::new(bundle_pem(&bundle)),
        }
    }

    /// The whole set and `extra`, the active root first, each once.
    pub fn bundle<'a>(&'a self, extra: &'a [Retiring]) -> Vec<&'a Certificate> {
        let staged = self.staged.iter().flat_map(|root| &root.anchors);
        let retiring = self.retiring.iter().chain(extra).map(|retiring| &retiring.anchor);
        let mut seen = BTreeSet::new();
        self.active
            .anchors
            .iter()
            .chain(staged)
            .chain(retiring)
            .filter(|anchor| seen.insert(anchor.fingerprint()))
            .collect()
    }

    /// Keeps `anchors` trusted, with their clocks at zero.
    pub fn retire(&mut self, anchors: impl IntoIterator<Item = Certificate>) {
        for anchor in anchors {
            self.retiring.retain(|retiring| retiring.anchor != anchor);
            self.retiring.push(Retiring { anchor, since: None });
        }
        self.retiring.retain(|retiring| !self.active.anchors.contains(&retiring.anchor));
    }

    pub fn activate(&mut self, root: Root) {
        let old = std::mem::replace(&mut self.active, root);
        self.retire(old.anchors.iter().cloned());
        if old.has_same_publisher(&self.active) {
            for retiring in self.retiring.iter_mut().filter(|retiring| old.anchors.contains(&retiring.anchor)) {
                retiring.since = Some(Retiring::WITHDRAWN);
            }
        }
    }
}

pub fn bundle_pem(certificates: &[&Certificate]) -> Vec<u8> {
    certificates.iter().map(|certificate| certificate.pem()).collect::<String>().into_bytes()
}
