//! The format of the state Secret. Every later release must open what an earlier one stored.

mod chain;
mod empty_as_none;
mod former;
mod leases;
mod membership;
mod pki;
mod previous;
mod records;
mod size;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{chain::*, leases::*, membership::*, pki::*, records::*};
use super::{Fault, HIGHEST_REVISION, LiveSecret, Reason, mark::is_state_id};
use crate::{
    api::{Generated, STATE_TYPE, SecretSourceSpec, Source, limits},
    material::{self, Fields, Hidden},
};

/// The data key of the state Secret.
pub const STATE_KEY: &str = "state";
/// A state has the first format unless it needs the second, so that version 0.1 can still open it.
const FIRST_FORMAT: u64 = 1;
/// Adds `memberships`, `revocations`, `created`, requests to undo, PKCS#12 stores, and settings of certificates.
const LATEST_FORMAT: u64 = 2;

/// Maps are by source name unless they say otherwise. Material outlives its source in the spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct State {
    format: u64,
    pub id: String,
    /// The ids in marks whose values were taken over.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_ids: BTreeSet<String>,
    /// Counts every write.
    pub revision: u64,
    /// The revision that last changed who is trusted. An object with a lower mark is written again.
    pub fence: u64,
    /// Keys the digests of values.
    pub key: Hidden,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub passwords: BTreeMap<String, Fields>,
    /// [`Self::previous_value`] keeps the pair before each here too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, Fields>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authorities: BTreeMap<String, Authority>,
    /// Leaves and intermediates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub issued: BTreeMap<String, Issued>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub leases: BTreeMap<String, Lease>,
    /// Replaced leases that are yet to be revoked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<Replaced>,
    /// The last values of fetched sources that a template mixes with another source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fetched: BTreeMap<String, LastFetched>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub persisted: BTreeMap<String, Persistence>,
    /// bcrypt hashes and PKCS#12 stores, by a keyed digest of their place and input.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hashes: BTreeMap<String, Hidden>,
    /// Sources that were published with a value that we no longer know for sure.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lost: BTreeSet<String>,
    /// Bundles that we fill, by target and entry.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub slots: BTreeMap<String, SlotRecord>,
    /// Secrets that stay ours when somebody wipes the mark, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<String, Claim>,
    /// What each workload was last rolled out with: a keyed digest by Secret name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub restarts: BTreeMap<String, BTreeMap<String, String>>,
    /// The recent values of each request annotation, oldest first. [`Self::former_cas`] keeps its lists here too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Vec<PastRequest>>,
    /// The value of the last request that a source took up.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub handled: BTreeMap<String, String>,
    /// Sources that are to get new material. The request for a root that exists is in its `Authority`.
    #[serde(rename = "asked", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requested: BTreeMap<String, RotationRequest>,
    /// How often a source got new material.
    #[serde(rename = "turns", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub epochs: BTreeMap<String, u64>,
    /// The trust domain of each `clusterIssuer` source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub memberships: BTreeMap<String, Membership>,
    /// How often the roots of a ClusterSecretSource's `issuer` have been revoked. A member that has missed a revocation
    /// learns of it from this.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub revocations: u64,
    /// When the value of each source with `rotateEvery` was made, or first seen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub created: BTreeMap<String, Timestamp>,
}

impl State {
    pub fn new() -> Result<Self, material::Error> {
        Ok(Self::blank(material::hex(material::random(8)?.expose()), material::random(32)?))
    }

    fn blank(id: String, key: Hidden) -> Self {
        Self {
            format: FIRST_FORMAT,
            id,
            former_ids: BTreeSet::new(),
            revision: 0,
            fence: 0,
            key,
            passwords: BTreeMap::new(),
            keys: BTreeMap::new(),
            authorities: BTreeMap::new(),
            issued: BTreeMap::new(),
            leases: BTreeMap::new(),
            replaced: Vec::new(),
            fetched: BTreeMap::new(),
            persisted: BTreeMap::new(),
            hashes: BTreeMap::new(),
            lost: BTreeSet::new(),
            slots: BTreeMap::new(),
            claims: BTreeMap::new(),
            restarts: BTreeMap::new(),
            requests: BTreeMap::new(),
            handled: BTreeMap::new(),
            requested: BTreeMap::new(),
            epochs: BTreeMap::new(),
            memberships: BTreeMap::new(),
            revocations: 0,
            created: BTreeMap::new(),
        }
    }

    /// Takes the lowest format whose readers would do no harm with it.
    pub fn choose_format(&mut self, spec: &SecretSourceSpec) {
        let fits_first = self.memberships.is_empty()
            && self.revocations == 0
            && self.created.is_empty()
            && !self.requested.values().any(RotationRequest::is_undo)
            && !has_material_beyond_first_format(spec);
        self.format = if fits_first { FIRST_FORMAT } else { LATEST_FORMAT };
    }

    /// Whether it is the state with this id at this revision, or has come from that one.
    pub fn accounts_for(&self, id: &str, revision: u64) -> bool {
        if id == self.id { revision <= self.revision } else { self.former_ids.contains(id) }
    }

    /// The state in a Secret.
    pub fn of(secret: &LiveSecret) -> Result<Self, Fault> {
        if secret.type_ != STATE_TYPE {
            let message = format!("it is not of type {STATE_TYPE}; delete it, or rename the SecretSource");
            return Err(Fault::stalled(Reason::StateDamaged, message));
        }
        Self::decode(secret.data.get(STATE_KEY).map_or(&[], |text| text.expose()))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        // The parser's own message would quote the input.
        let damaged = || {
            let advice = "restore it from a backup, or delete it so that the controller recovers the published values";
            Fault::stalled(Reason::StateDamaged, format!("the state Secret is damaged; {advice}"))
        };
        if bytes.len() > limits::SECRET_BYTES {
            return Err(damaged());
        }
        match serde_json::from_slice::<Header>(bytes).map_err(|_| damaged())?.format {
            FIRST_FORMAT..=LATEST_FORMAT => {
                serde_json::from_slice(bytes).ok().filter(Self::is_sound).ok_or_else(damaged)
            }
            0 => Err(damaged()),
            format => Err(Fault::stalled(
                Reason::StateTooNew,
                format!(
                    "the state Secret has format {format}, and this release reads up to {LATEST_FORMAT}; upgrade the \
                     controller"
                ),
            )),
        }
    }

    fn is_sound(&self) -> bool {
        let mut roots = self.authorities.values().flat_map(|authority| [&authority.active, authority.newest()]);
        is_state_id(&self.id)
            && self.fence <= self.revision
            && self.revision < HIGHEST_REVISION / 2
            && roots.all(|root| !root.anchors.is_empty())
    }

    pub fn encode(&self) -> Result<Hidden, Fault> {
        let bytes = serde_json::to_vec(self).map_err(|_| {
            Fault::stalled(Reason::StateDamaged, "the state Secret cannot be encoded; report this as a bug")
        })?;
        if bytes.len() > limits::SECRET_BYTES {
            let limit = limits::SECRET_BYTES;
            return Err(Fault::stalled(
                Reason::TooLarge,
                format!("the state Secret would exceed {limit} bytes; split the SecretSource"),
            ));
        }
        Ok(Hidden::new(bytes))
    }

    /// Whether there is anything that could not be worked out again. Without that, no state Secret is made.
    pub fn is_worth_storing(&self) -> bool {
        let bookkeeping = Self {
            former_ids: self.former_ids.clone(),
            revision: self.revision,
            fence: self.fence,
            claims: self.claims.clone(),
            requests: self.requests.clone(),
            handled: self.handled.clone(),
            ..Self::blank(self.id.clone(), self.key.clone())
        };
        *self != bookkeeping
    }

    /// Whether the same roots are active, and trusted in the same places.
    pub fn trusts_as(&self, other: &Self) -> bool {
        let same_roots = |a: &Authority, b: &Authority| {
            a.active.anchors == b.active.anchors && a.is_trusting() == b.is_trusting() && a.bundle(&[]) == b.bundle(&[])
        };
        let same_slot = |a: &SlotRecord, b: &SlotRecord| {
            a.root == b.root && a.inherited.iter().map(|old| &old.anchor).eq(b.inherited.iter().map(|old| &old.anchor))
        };
        same_entries(&self.authorities, &other.authorities, same_roots)
            && same_entries(&self.slots, &other.slots, same_slot)
    }

    /// The passwords or the keys.
    pub fn generated(&self, kind: Generated) -> &BTreeMap<String, Fields> {
        match kind {
            Generated::Password(_) => &self.passwords,
            Generated::Key(_) => &self.keys,
        }
    }

    pub fn generated_mut(&mut self, kind: Generated) -> &mut BTreeMap<String, Fields> {
        match kind {
            Generated::Password(_) => &mut self.passwords,
            Generated::Key(_) => &mut self.keys,
        }
    }

    pub fn epoch(&self, source: &str) -> u64 {
        self.epochs.get(source).copied().unwrap_or(0)
    }

    pub fn next_epoch(&mut self, source: &str) {
        self.epochs.insert(source.into(), self.epoch(source).wrapping_add(1));
    }
}

/// Version 0.1 would drop the stores, and make the certificates anew without their subjects and limits.
fn has_material_beyond_first_format(spec: &SecretSourceSpec) -> bool {
    let has_new_setting = |source: &Source| match source {
        Source::Ca(ca) => ca.subject.is_some() || !ca.permitted_domains.is_empty() || ca.max_path_length.is_some(),
        Source::Certificate(leaf) => leaf.subject.is_some(),
        _ => false,
    };
    spec.stores().next().is_some() || spec.sources.values().any(has_new_setting)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn same_entries<V>(a: &BTreeMap<String, V>, b: &BTreeMap<String, V>, same: impl Fn(&V, &V) -> bool) -> bool {
    a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
}
