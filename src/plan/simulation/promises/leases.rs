//! The promises about leased credentials.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{
    super::{
        scenario::{LOGIN, SETTLE},
        vault::{Credential, Role, TTL, number_in},
        world::{World, ensure},
    },
    Promise, Verdict,
};
use crate::{
    api::{READY, SecretSourceStatus},
    material::Fields,
    model::{
        Observed,
        tasks::{OldPods, Policy},
    },
};

/// How long the Pods that a rollout has replaced take to shut down. It is longer than `settle`.
const GRACE_PERIOD: SignedDuration = SignedDuration::from_mins(3);

/// What has happened to credentials, which are known by their numbers in Vault.
#[derive(Default)]
pub struct LeaseLedger {
    /// The last that were written to the Secret. A Pod keeps them if the Secret is deleted.
    pub published: Option<usize>,
    published_until: BTreeMap<usize, Timestamp>,
    /// Those that the workload's Pods were started with.
    in_pods: Option<usize>,
    /// When the last Pod that was started with each of the earlier ones is gone.
    in_old_pods_until: BTreeMap<usize, Timestamp>,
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

    pub fn note_rollout(&mut self, published: Option<usize>, now: Timestamp) {
        if let Some(former) = std::mem::replace(&mut self.in_pods, published) {
            self.in_old_pods_until.insert(former, now + GRACE_PERIOD);
        }
    }

    pub fn old_pods(&self, now: Timestamp) -> OldPods {
        if self.in_old_pods_until.values().any(|until| now < *until) { OldPods::Terminating } else { OldPods::Gone }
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
        ensure(!awaits_rollout, Promise::RevokeAfterUse, || format!("lease {number} was revoked before the rollout"))?;
        let is_in_old_pod = ledger.in_old_pods_until.get(&number).is_some_and(|until| self.now < *until);
        ensure(!is_in_old_pod, Promise::RevokeAfterUse, || {
            format!("lease {number} was revoked under a terminating Pod")
        })
    }

    /// A status is judged by the Secret that its plan saw, and by its replica's clock.
    pub fn judge_readiness(&self, seen: &Observed, status: &SecretSourceStatus, clock: Timestamp) -> Verdict {
        let Some(secret) = seen.secrets.get(&LOGIN) else { return Ok(()) };
        let number = number_in(&secret.data);
        let has_ended = self.vault.leases.issued[number].ends.is_some_and(|ends| ends <= clock);
        // Only the state knows when the credentials in a Secret end.
        let is_known = !self.ledger.leases.forgotten.contains(&number);
        let how = || format!("the status is Ready although credentials {number} have ended");
        ensure(!(status.is(READY) && has_ended && is_known), Promise::ReadyIsTrue, how)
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
            let awaits_pods = ledger.old_pods(self.now - Policy::PROBE.retry.longest) == OldPods::Terminating;
            ensure(!lingers || awaits_pods || ledger.may_be_in_use(*number, self.now), Promise::RevokeReplaced, how)?;
        }
        Ok(())
    }
}
