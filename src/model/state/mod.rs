//! The format of the state Secret. Every later release must open what an earlier one stored.

mod chain;
mod empty_as_none;
mod leases;
mod pki;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::{chain::*, leases::*, pki::*, records::*};
use super::{Fault, HIGHEST_REVISION, Reason, mark::is_state_id};
use crate::{
    api::limits,
    material::{self, Certificate, Fields, Hidden},
};

/// The data key of the state Secret.
pub const STATE_KEY: &str = "state";
const FORMAT: u64 = 1;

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
    pub fetched: BTreeMap<String, Fetched>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub persisted: BTreeMap<String, Persistence>,
    /// bcrypt hashes, by a keyed digest of their place and input.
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
    /// The recent values of each request annotation, oldest first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Vec<String>>,
    /// The value of the last request that a source took up.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub handled: BTreeMap<String, String>,
    /// Sources, other than roots, that are to get new material.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub asked: BTreeMap<String, Ask>,
    /// How often a source got new material.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub turns: BTreeMap<String, u64>,
}

impl State {
    pub fn new() -> Result<Self, material::Error> {
        Ok(Self::blank(material::hex(material::random(8)?.expose()), material::random(32)?))
    }

    fn blank(id: String, key: Hidden) -> Self {
        Self {
            format: FORMAT,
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
            asked: BTreeMap::new(),
            turns: BTreeMap::new(),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        // The parser's own message would quote the input.
        let damaged = || {
            let advice = "restore it from a backup, or delete it so that the published values are taken over";
            Fault::stalled(Reason::StateDamaged, format!("the state is damaged; {advice}"))
        };
        if bytes.len() > limits::SECRET_BYTES {
            return Err(damaged());
        }
        match serde_json::from_slice::<Header>(bytes).map_err(|_| damaged())?.format {
            FORMAT => serde_json::from_slice(bytes).ok().filter(Self::is_sound).ok_or_else(damaged),
            0 => Err(damaged()),
            format => Err(Fault::stalled(
                Reason::StateTooNew,
                format!("the state has format {format}, and this release reads up to {FORMAT}; upgrade the controller"),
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
        let bytes = serde_json::to_vec(self)
            .map_err(|_| Fault::stalled(Reason::StateDamaged, "the state cannot be encoded"))?;
        if bytes.len() > limits::SECRET_BYTES {
            let limit = limits::SECRET_BYTES;
            return Err(Fault::stalled(
                Reason::TooLarge,
                format!("the state would pass {limit} bytes; split the SecretSource"),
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
        fn inherited(state: &State) -> impl Iterator<Item = (&String, &String, Vec<&Certificate>)> {
            state
                .slots
                .iter()
                .map(|(slot, record)| (slot, &record.root, record.inherited.iter().map(|r| &r.anchor).collect()))
        }
        fn roots(state: &State) -> impl Iterator<Item = (&String, &[Certificate], bool, Vec<&Certificate>)> {
            state.authorities.iter().map(|(name, set)| (name, &*set.active.anchors, set.is_trusting(), set.bundle(&[])))
        }
        roots(self).eq(roots(other)) && inherited(self).eq(inherited(other))
    }

    pub fn turn(&self, source: &str) -> u64 {
        self.turns.get(source).copied().unwrap_or(0)
    }

    pub fn next_turn(&mut self, source: &str) {
        self.turns.insert(source.into(), self.turn(source).wrapping_add(1));
    }
}
