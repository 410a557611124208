//! Vault, as the controller sees it through `providers::vault`. Nothing here knows what the planner needs.
//!
//! Its `persist` paths can be restored from a backup. There is no standby that lags, and no cache in front of it.

mod kv;
mod leases;
mod pki;

use jiff::Timestamp;

pub use self::{kv::*, leases::*, pki::*};
use crate::{
    material::Hidden,
    model::{Fault, Reason, StoreVersion, Values, tasks::*},
};

#[derive(Clone, Default)]
pub struct Vault {
    /// The version of `secret/db`. Odd versions lack the password.
    pub version: u32,
    pub is_down: bool,
    pub kv: Kv,
    pub leases: Leases,
    pub pki: Pki,
}

impl Vault {
    pub fn reach(&self) -> Result<(), Fault> {
        if self.is_down { Err(Fault::retry(Reason::VaultUnavailable, "Vault is sealed")) } else { Ok(()) }
    }

    /// Answers a task that has no effect. `None` for any other task.
    pub fn read(&self, task: &AnyTask, now: Timestamp) -> Option<AnyReply> {
        let reached = self.reach();
        Some(match task {
            AnyTask::Fetch(task) => AnyReply::new(task, reached.map(|()| self.values().pack())),
            AnyTask::ReadPersisted(task) => AnyReply::new(task, reached.map(|()| self.kv.read(&task.path))),
            AnyTask::ReadIssuer(task) => AnyReply::new(task, reached.map(|()| self.pki.chain())),
            AnyTask::CheckLease(task) => AnyReply::new(task, reached.map(|()| self.leases.look_up(&task.lease, now))),
            _ => return None,
        })
    }

    fn values(&self) -> Values {
        let keys: &[&str] = if self.version.is_multiple_of(2) { &["user", "password"] } else { &["user"] };
        let fields = keys.iter().map(|key| (key.to_string(), Hidden::new(format!("{key}-{}", self.version))));
        let version = Some(StoreVersion { id: self.version.to_string(), created: None });
        Values { fields: fields.collect(), version, ..Values::default() }
    }
}
