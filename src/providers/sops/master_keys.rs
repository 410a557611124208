//! Getting the data key of a file.
//!
//! Any master key opens its *group*. With one group, that gives the data key. With several, each gives a share of it
//! by Shamir's scheme, and it takes a threshold of them.

use std::time::Instant;

use vsss_rs::Gf256;
use zeroize::Zeroizing;

use super::age_keys::Identities;
use crate::{
    material::{Fields, Hidden},
    model::{Class, Fault, Listed, Reason},
    providers::{
        Caller,
        aws::Aws,
        roles::{KeyService, KmsKey, TransitKey},
        vault::Vault,
    },
};

pub struct MasterKeys {
    pub groups: Vec<Group>,
    pub threshold: usize,
}

/// The keys of the kinds that we can use.
#[derive(Default)]
pub struct Group {
    pub age: Vec<AgeKey>,
    pub remote: Vec<RemoteKey>,
}

pub struct AgeKey {
    pub recipient: String,
    pub armored: String,
}

pub enum RemoteKey {
    Transit(TransitKey),
    Kms(KmsKey),
}

/// The master key that the controller tries first for one group.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum NeededKey {
    /// The key of any one of these recipients.
    Age {
        recipients: Vec<String>,
    },
    /// The path in Vault that decrypts.
    Transit {
        path: String,
    },
    Kms {
        arn: String,
    },
}

/// The providers that may be asked, through the caller's own connections.
pub struct KeyServices<'p> {
    pub vault: &'p Vault,
    pub aws: &'p Aws,
    pub caller: &'p Caller,
    pub since: Instant,
}

/// The groups of a file, while they are being opened.
pub struct Opening {
    threshold: usize,
    shares: Vec<Hidden>,
    /// The remote keys of each group that is still closed.
    closed: Vec<Vec<RemoteKey>>,
    faults: Vec<Fault>,
}

impl Group {
    fn first_choice(&self) -> Option<NeededKey> {
        if !self.age.is_empty() {
            return Some(NeededKey::Age { recipients: self.age.iter().map(|key| key.recipient.clone()).collect() });
        }
        Some(match self.remote.first()? {
            RemoteKey::Transit(key) => NeededKey::Transit { path: format!("{}/decrypt/{}", key.mount, key.name) },
            RemoteKey::Kms(key) => NeededKey::Kms { arn: key.arn.clone() },
        })
    }
}

impl MasterKeys {
    pub fn needed(&self) -> Vec<NeededKey> {
        self.groups.iter().filter_map(Group::first_choice).take(self.threshold).collect()
    }

    pub fn check_usable(&self) -> Result<(), Fault> {
        let usable = self.groups.iter().filter(|group| !group.age.is_empty() || !group.remote.is_empty());
        if usable.count() >= self.threshold {
            return Ok(());
        }
        let message = "the file needs a kind of key that cannot be used here, such as PGP; add a key of age, Vault \
                       transit or AWS KMS to .sops.yaml, and run sops updatekeys on the file";
        Err(Fault::stalled(Reason::DecryptionFailed, message))
    }
}

/// Opens the groups that age can. `age_secret` is the Secret of `ageKey`.
pub fn open_locally(keys: MasterKeys, age_secret: &Result<Fields, Fault>) -> Opening {
    let faults = Vec::from_iter(keys.check_usable().err());
    let mut opening = Opening { threshold: keys.threshold, shares: Vec::new(), closed: Vec::new(), faults };
    if !opening.faults.is_empty() {
        return opening;
    }
    let mut identities = None;
    for Group { age, remote } in keys.groups {
        let is_open = !age.is_empty() && {
            let identities = identities.get_or_insert_with(|| Identities::new(age_secret));
            opening.note(identities.as_ref().map_err(Fault::clone).and_then(|known| known.open_any(&age)))
        };
        if !is_open {
            opening.closed.push(remote);
        }
    }
    opening
}

impl Opening {
    /// Returns whether the key has opened its group.
    fn note(&mut self, result: Result<Hidden, Fault>) -> bool {
        let is_open = result.is_ok();
        match result {
            Ok(share) => self.shares.push(share),
            Err(fault) if self.faults.contains(&fault) => {}
            Err(fault) => self.faults.push(fault),
        }
        is_open
    }

    /// Asks the key services for as many groups as are still needed.
    pub async fn data_key(mut self, services: &KeyServices<'_>) -> Result<Hidden, Fault> {
        for keys in std::mem::take(&mut self.closed) {
            for key in keys {
                if self.shares.len() >= self.threshold || self.note(services.decrypt(&key).await) {
                    break;
                }
            }
        }
        match self.shares.as_slice() {
            shares if shares.len() < self.threshold => Err(self.why_closed()),
            [whole] => Ok(whole.clone()),
            shares => combine(shares),
        }
    }

    /// One fault for all keys. It is retried as soon as any of them would be.
    fn why_closed(&self) -> Fault {
        let has = |class| self.faults.iter().any(|fault| fault.class == class);
        let passing = [Class::Pending, Class::Retry, Class::Waiting];
        let class = passing.into_iter().find(|class| has(*class)).unwrap_or(Class::Stalled);
        let is_shared = |first: &&Fault| self.faults.iter().all(|fault| fault.reason == first.reason);
        // A key that is not there must not pass for a file that is not there.
        let shared = self.faults.first().filter(is_shared).filter(|first| !first.is_absence());
        // After a denial, no remembered value may stand in. But the key that is out of reach may be one that is allowed.
        let denial = self.faults.iter().find(|fault| fault.is_denial() && class != Class::Retry);
        let reason = denial.or(shared).map_or(Reason::DecryptionFailed, |fault| fault.reason);
        let fault = Fault::new(class, reason, Listed(&self.faults).to_string());
        match self.threshold {
            1 => fault,
            needed => {
                fault.at(format_args!("the file needs {needed} key groups, and {} can be opened", self.shares.len()))
            }
        }
    }
}

impl KeyServices<'_> {
    async fn decrypt(&self, key: &RemoteKey) -> Result<Hidden, Fault> {
        match key {
            RemoteKey::Transit(key) => self.vault.decrypt(self.caller, key, self.since).await,
            RemoteKey::Kms(key) => self.aws.decrypt(self.caller, key, self.since).await,
        }
    }
}

fn combine(shares: &[Hidden]) -> Result<Hidden, Fault> {
    // SOPS has a share's coordinate in its last byte, and the crate in its first.
    let reordered = shares.iter().filter_map(|share| share.expose().split_last());
    let reordered: Zeroizing<Vec<_>> = reordered.map(|(x, y)| [&[*x], y].concat()).collect::<Vec<_>>().into();
    Gf256::combine_bytes(reordered.as_slice()).map(Hidden::new).map_err(|_| {
        Fault::stalled(
            Reason::DecryptionFailed,
            "the key groups of the file do not fit together; take it from git again",
        )
    })
}
