//! Roots, certificates and bundles, as the state keeps them.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ask, Chain};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Ask>,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Root {
    /// What goes into bundles.
    pub anchors: Vec<Certificate>,
    /// What signs. In a supplied CA that may be an intermediate.
    pub pair: Pair,
    /// All keys of a supplied source, which are published only once their root is trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Arc<Values>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pair {
    pub chain: Chain,
    /// PEM. Absent where it was adopted without, or Vault keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Hidden>,
    /// A digest of the settings that it stands for.
    pub settings: String,
    /// When its life began, which is later than a backdated `notBefore`.
    pub born: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Retiring {
    pub anchor: Certificate,
    /// When `overlap` started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Issued {
    pub pair: Pair,
    /// The root that it chains to, and the source whose bundle holds that root.
    pub anchor: Certificate,
    pub root: String,
    /// The fingerprint of its issuer's certificate when it was made or adopted.
    pub signer: String,
}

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
    pub fn new(active: Root) -> Self {
        Self {
            active,
            staged: None,
            retiring: Vec::new(),
            receiving: false,
            trusted_since: None,
            asked: None,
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
        self.retire(old.anchors);
    }
}
