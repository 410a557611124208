//! The promises about leased credentials.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    super::{
        scenario::{LOGIN, SETTLE},
        vault::{Credential, Role, TTL, number_in},
        world::{World, ensure},
    },
    Promise, Verdict,
};
use crate::material::Fields;

/// What has happened to credentials, which are known by their numbers in Vault.
#[derive(Default)]
pub struct LeaseLedger {
    /// The last that were written to the Secret. A Pod keeps them if the Secret is deleted.
    pub published: Option<usize>,
    published_until: BTreeMap<usize, Timestamp>,
    /// Those that the workload's Pods were started with.
    pub in_pods: Option<usize>,
    stored: BTreeSet<usize>,
    /// Those that were stored when the state was lost. Nothing is left to revoke them by.
    forgotten: BTreeSet<usize>,
    /// Those whose wear has been the cause for new ones.
    succeeded: BTreeSet<usize>,
    /// Other causes that have not led to new credentials yet.
    causes: usize,
}

impl LeaseLedger {
    /// A request or an edit calls for new credentials. So may anything that parts a replica from its answers or
    /// from the newest state, such as a crash or a change of leader.
    pub fn note_cause(&mut self) {
        self.causes += 1;
    }

    /// From here on, only the wear of the published credentials and of later ones is a cause.
    pub fn forget_causes(&mut self) {
        self.causes = 0;
        self.succeeded.clone_from(&self.stored);
        self.succeeded.retain(|number| self.published != Some(*number));
    }

    pub fn note_stored(&mut self, fields: &Fields) {
        self.stored.insert(number_in(fields));
    }

    pub fn note_lost_state(&mut self) {
        self.forgotten.clone_from(&self.stored);
        self.note_cause();
    }

    fn may_be_in_use(&self, number: usize, now: Timestamp) -> bool {
        self.published == Some(number) || self.published_until.get(&number).is_some_and(|until| now < *until + SETTLE)
    }
}

/// Whether they are dead, or have a third of their time left and Vault will not grant more.
fn needs_replacing(credential: &Credential, now: Timestamp) -> bool {
    let can_go_on = credential.role == Role::Database && !credential.was_cut_short;
    let ends_soon = credential.ends.is_some_and(|ends| ends <= now + TTL / 3);
    !credential.is_alive(now) || (ends_soon && !can_go_on)
}

impl World {
    pub(super) fn judge_login(&mut self) -> Verdict {
        let number = number_in(self.data(&LOGIN).unwrap());
        let ledger = &mut self.ledger.leases;
        if let Some(former) = ledger.published.replace(number) {
            ledger.published_until.insert(former, self.now);
        }
        ledger.in_pods.get_or_insert(number);
        ensure(ledger.stored.contains(&number), Promise::Once, || "credentials were published unstored".into())
    }

    pub fn judge_minting(&mut self, number: usize) -> Verdict {
        let ledger = &mut self.ledger.leases;
        let mut unsucceeded = ledger.stored.difference(&ledger.succeeded).copied();
        if let Some(worn) = unsucceeded.find(|stored| needs_replacing(&self.vault.leases.issued[*stored], self.now)) {
            ledger.succeeded.insert(worn);
        } else if number > 0 {
            ensure(ledger.causes > 0, Promise::MintForCause, || format!("nothing called for credentials {number}"))?;
            ledger.causes -= 1;
        }
        Ok(())
    }

    pub fn judge_revocation(&mut self, number: usize) -> Verdict {
        let ledger = &mut self.ledger.leases;
        // Its death is our own doing, and no cause for anything.
        ledger.succeeded.insert(number);
        let how = || format!("lease {number} was revoked while it was published, or within settle after that");
        ensure(!ledger.may_be_in_use(number, self.now), Promise::RevokeAfterUse, how)?;
        let awaits_rollout = self.scenario.restart && ledger.in_pods == Some(number);
        ensure(!awaits_rollout, Promise::RevokeAfterUse, || format!("lease {number} was revoked before the rollout"))
    }

    pub fn check_credentials(&self, role: Role) -> Verdict {
        let number = number_in(self.data(&LOGIN).unwrap());
        let credential = &self.vault.leases.issued[number];
        ensure(credential.role == role, Promise::Convergence, || "an edit of the lease's path was lost".into())?;
        ensure(credential.is_alive(self.now), Promise::CredentialsAlive, || format!("credentials {number} are dead"))
    }

    pub fn check_replaced_leases(&self) -> Verdict {
        let ledger = &self.ledger.leases;
        for number in ledger.stored.difference(&ledger.forgotten) {
            let credential = &self.vault.leases.issued[*number];
            let lingers = credential.role.has_lease() && credential.is_alive(self.now);
            let how = || format!("lease {number} is out of use and was not revoked");
            ensure(!lingers || ledger.may_be_in_use(*number, self.now), Promise::RevokeReplaced, how)?;
        }
        Ok(())
    }
}
