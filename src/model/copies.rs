//! What passes between the home of a ClusterSecretSource and its copies.
//!
//! The *home* reads and generates the sources once, and hands out an *edition*. Each selected namespace is then
//! reconciled on its own: it publishes that edition, and answers with a *report*. Both are kept only in memory.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    BundleText, Fault, Footprint, LastChange, Mark, ObjectRef, Observed, Ownership, SourceValues, Switch, Trust,
    state::State,
};
use crate::{
    api::{CertificateStatus, SecretSourceSpec},
    material::Certificate,
    template::Templates,
};

/// Which part of the work a plan is for.
#[derive(Clone, Debug, Default)]
pub enum Part {
    /// All of a SecretSource.
    #[default]
    Whole,
    /// The sources, the state and the status of a ClusterSecretSource, and the targets that exist only once.
    Home(Copies),
    /// What a ClusterSecretSource has in one namespace.
    Copy(CopyOf),
}

/// All that the copies are made from.
#[derive(Debug)]
pub struct Edition {
    pub uid: String,
    pub generation: i64,
    pub spec: Arc<SecretSourceSpec>,
    pub templates: Arc<Templates>,
    pub state: Arc<State>,
    pub values: SourceValues,
    /// One for each entry of `caBundles`. `None` if it is not copied, or has no root yet.
    pub bundles: Vec<Option<BundleText>>,
    /// By source: the certificates that a target of the home does not trust yet.
    pub distrusted: BTreeMap<String, Distrust>,
    /// By the name of the Secret.
    pub histories: BTreeMap<String, SecretHistory>,
}

/// A target lacks the roots of a source's certificate.
#[derive(Clone, Debug, PartialEq)]
pub struct Distrust {
    pub anchors: Vec<Certificate>,
    pub fault: Fault,
}

/// What the home knows of its copies.
#[derive(Clone, Debug)]
pub struct Copies {
    /// The edition that the reports are about.
    pub edition: Option<Arc<Edition>>,
    /// One for each selected namespace. The fault is pending until all namespaces have been seen.
    pub reports: Result<Vec<NamespaceReport>, Fault>,
    /// The namespaces that are no longer selected, and why their copies cannot be released or deleted.
    pub leftovers: BTreeMap<Arc<str>, Fault>,
}

#[derive(Clone, Debug)]
pub struct NamespaceReport {
    pub namespace: Arc<str>,
    /// `None` until the namespace has been reconciled with the edition.
    pub report: Option<Arc<CopyReport>>,
}

/// What the reconcile of one namespace starts from.
#[derive(Clone, Debug)]
pub struct CopyOf {
    pub edition: Arc<Edition>,
    pub standing: Standing,
    /// What the last reconcile owned. No state records that, so this is how an object with a wiped mark stays ours.
    pub owned: Vec<Ownership>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Selected,
    /// It does not match, so its copies are released or deleted.
    Left,
}

/// How one namespace stands with an edition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CopyReport {
    /// Why something is not published, or has expired.
    pub unready: Option<Fault>,
    /// What is wrong although the last good data is published.
    pub degraded: Option<Fault>,
    pub certificates: Vec<CertificateStatus>,
    /// One for each root source, unless the namespace could not be looked at.
    pub evidence: Vec<CopyEvidence>,
    /// Every Secret has the edition's values and every workload runs with them, so no replaced lease is in use.
    pub has_let_go: bool,
    /// When a copy was last found without a root that is being made trusted.
    pub lacked_root_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CopyEvidence {
    pub root: String,
    pub trust: Trust,
    pub switch: Switch,
}

/// What an edition makes of one Secret, so that the next edition can tell which keys it changes.
#[derive(Clone, Debug, Default)]
pub struct SecretHistory {
    /// A digest under the state's key, for each key of the Secret.
    pub digests: BTreeMap<String, String>,
    pub last_change: Option<LastChange>,
}

impl Edition {
    pub fn last_change(&self, secret: &str) -> Option<&LastChange> {
        self.histories.get(secret)?.last_change.as_ref()
    }

    /// Whether the copies would be the same. The state also changes for things that they do not depend on.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let Self { uid, generation, spec: _, templates: _, state, values, bundles, distrusted, histories: _ } = self;
        (uid, generation, values, bundles, distrusted)
            == (&other.uid, &other.generation, &other.values, &other.bundles, &other.distrusted)
            && (&state.id, state.fence, &state.hashes) == (&other.state.id, other.state.fence, &other.state.hashes)
            && state.replaced.is_empty() == other.state.replaced.is_empty()
    }
}

impl Footprint for Edition {
    fn footprint(&self) -> usize {
        let values: usize = self.values.values().flatten().map(Footprint::footprint).sum();
        let distrusted: usize =
            self.distrusted.values().map(|each| each.anchors.footprint() + each.fault.footprint()).sum();
        let histories: usize = self.histories.values().map(|each| 2 * each.digests.footprint()).sum();
        values + self.bundles.footprint() + distrusted + histories + 2 * self.state.encoded_len()
    }
}

impl Observed {
    /// What the last reconcile of a copy owned on an object.
    pub fn owned_before(&self, object: &ObjectRef) -> Option<&Mark> {
        let Part::Copy(copy) = &self.part else { return None };
        copy.owned.iter().find(|owned| owned.object == *object).map(|owned| &owned.mark)
    }
}

impl CopyReport {
    /// For a namespace that could not be looked at.
    pub fn failed(fault: Fault) -> Self {
        Self { unready: Some(fault), ..Self::default() }
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.unready.as_ref().or(self.degraded.as_ref())
    }

    pub fn lacks_root(&self) -> bool {
        self.evidence.iter().any(|evidence| matches!(evidence.trust, Trust::Lacking(_)))
    }
}
