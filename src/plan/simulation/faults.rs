//! What goes wrong, and what people do meanwhile.

use std::rc::Rc;

use jiff::SignedDuration;

use super::{family::Family, replica::Replica, scenario::*, world::World};
use crate::{
    api::SecretSourceStatus,
    material::Hidden,
    model::{Meta, ObjectRef},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upset {
    /// A replica dies, with writes that may or may not have left it.
    Crash,
    StaleRead,
    /// A write arrives that left a replica earlier.
    LateWrite,
    WipeTarget,
    DeleteTarget,
    /// From git, with a stranger's bundle, or from a backup.
    RecreateTarget,
    RefuseWrites,
    AcceptWrites,
    Rotate,
    Revoke,
    Cancel,
    RotateLeaf,
    RotatePassword,
    UndoPassword,
    EditLeaf,
    EditRoot,
    EditIssuer,
    EditTargets,
    /// Months or years go by at once.
    TimePasses,
    /// The replicas' clock goes wrong, or is put right.
    ClockJumps,
    PodUnreachable,
    DeleteSecret,
    OverwriteSecret,
    RecreateSecretSource,
    LoseState,
    RestoreOldState,
    VaultChanges,
    VaultFails,
    /// Minutes go by in which no replica works.
    Pause,
    /// The next call to Vault has its effect, but its answer is lost.
    CallTimesOut,
    /// A call reaches Vault after its job has ended.
    LateCall,
    Refresh,
    RotateLease,
    /// The source names another role.
    EditLease,
    /// Somebody revokes the published lease, or Vault rotates the static role's password.
    LeaseRevoked,
    /// Another cluster writes the first value at a `persist` path, or rotates for a request of its own.
    OtherClusterWrites,
    /// Both clusters get the same request, and the other one handles it first.
    OtherClusterIsFirst,
    DeleteVersion,
    UndeleteVersion,
    /// A `persist` path loses its newest versions, or all of them.
    RestoreVault,
}

use Upset::*;

/// Those of both families, with their weights.
pub const UPSETS: [(Upset, usize); 28] = [
    (Crash, 4),
    (StaleRead, 8),
    (LateWrite, 5),
    (WipeTarget, 3),
    (DeleteTarget, 1),
    (RecreateTarget, 3),
    (RefuseWrites, 3),
    (AcceptWrites, 5),
    (Rotate, 6),
    (Revoke, 1),
    (Cancel, 3),
    (RotateLeaf, 1),
    (RotatePassword, 4),
    (UndoPassword, 4),
    (EditLeaf, 1),
    (EditRoot, 5),
    (EditIssuer, 1),
    (EditTargets, 1),
    (TimePasses, 1),
    (ClockJumps, 2),
    (PodUnreachable, 1),
    (DeleteSecret, 2),
    (OverwriteSecret, 1),
    (RecreateSecretSource, 1),
    (LoseState, 1),
    (RestoreOldState, 1),
    (VaultChanges, 4),
    (VaultFails, 2),
];

/// Ends an upset early, with `?`, where it cannot happen.
pub fn only_if(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl World {
    /// `None` if it cannot happen now.
    pub fn upset(&mut self, upset: Upset) -> Option<()> {
        let target = self.rng.choice([&*HOOK, &*HOOK, &*API, &*MAP])?;
        let output = self.rng.choice(self.outputs())?;
        // What is published is all that is left of a lost state. Nothing could make up for losing both.
        if matches!(upset, WipeTarget | DeleteTarget | RecreateTarget | DeleteSecret | OverwriteSecret) {
            only_if(!self.is_recovering())?;
        }
        match upset {
            Crash => self.crash(),
            StaleRead => {
                self.stale = true;
                self.ledger.leases.note_cause();
            }
            LateWrite => {
                let sent = self.in_flight.swap_remove(self.rng.choice(0..self.in_flight.len())?);
                self.deliver(&sent);
            }
            WipeTarget => self.wipe(target)?,
            DeleteTarget => {
                self.cluster.live.targets.remove(target)?;
                self.ledger.service_unknown |= *target == *HOOK && !self.knows_service();
                self.disturb(target);
            }
            RecreateTarget => self.recreate(target)?,
            RefuseWrites => {
                let state = self.cluster.owner.state_secret();
                let objects = [target, target, target, &output, &output, &state, &state, &*DEPLOYMENT];
                self.refusing.insert(self.rng.choice(objects)?.clone());
            }
            AcceptWrites => {
                self.refusing.pop_first()?;
            }
            Rotate => self.annotate("rotate"),
            Revoke => self.annotate("revoke"),
            Cancel => self.annotate("cancel"),
            RotateLeaf => self.annotate("rotate.tls"),
            RotatePassword => {
                // A new password would disagree with a Secret that is yet to be adopted, which stalls by design.
                let is_unadopted = self.data(&CONFIG).is_some() && !self.is_marked(&CONFIG);
                only_if(self.scenario.config && !is_unadopted)?;
                self.annotate("rotate.admin");
            }
            UndoPassword => {
                only_if(self.scenario.config && self.is_marked(&CONFIG))?;
                self.annotate("undo.admin");
            }
            EditLeaf => {
                self.edit_spec(|scenario| scenario.leaf_edits += 1);
                self.ledger.leaf_causes += 1;
            }
            EditRoot => self.edit_root()?,
            EditIssuer => self.edit_issuer()?,
            EditTargets => {
                if self.rng.bool() {
                    self.edit_spec(|scenario| scenario.map = !scenario.map);
                    self.ledger.note_disturbance(&MAP, self.cluster.moment());
                } else {
                    self.edit_spec(|scenario| scenario.api = !scenario.api);
                    self.ledger.note_disturbance(&API, self.cluster.moment());
                }
            }
            TimePasses => {
                self.now += days(self.rng.choice([1, 250, 400, 2500, 4000])?);
                self.ledger.note_aging();
            }
            ClockJumps => {
                let minutes = self.rng.choice([0, 0, -2, 2, -90, 90, -60 * 20, 60 * 24 * 300, 60 * 24 * 4000])?;
                self.set_skew(SignedDuration::from_mins(minutes));
            }
            PodUnreachable => self.pods[0].is_unreachable = !self.pods[0].is_unreachable,
            DeleteSecret => {
                only_if(self.is_marked(&output))?;
                self.cluster.live.secrets.remove(&output);
                self.disturb(&output);
            }
            OverwriteSecret => {
                only_if(self.is_marked(&WEB))?;
                if self.rng.bool() {
                    self.cluster.meta(&WEB)?.annotations.clear();
                }
                let mut data = STRANGER.leaf.fields();
                data.insert("ca.crt".into(), Hidden::new(STRANGER.ca.certificate.pem()));
                self.put_secret(&WEB, data);
            }
            RecreateSecretSource => {
                let uid = self.cluster.moment().to_string();
                self.cluster
                    .edit_resource(|resource| (resource.uid, resource.status) = (uid, SecretSourceStatus::default()));
            }
            LoseState | RestoreOldState => {
                // Only the state knows that Vault has gone back.
                only_if(!self.vault.kv.was_restored())?;
                only_if(self.outputs().iter().all(|output| self.is_intact(output)))?;
                let moment = if upset == LoseState { 0 } else { self.rng.usize(..self.cluster.moment()) };
                self.restore_state(moment);
            }
            VaultChanges => {
                only_if(self.scenario.config)?;
                self.vault.version += self.rng.u32(1..=2);
            }
            VaultFails => {
                only_if(self.scenario.config || self.scenario.family == Family::Vault)?;
                self.vault.is_down = !self.vault.is_down;
            }
            Pause => self.now += SignedDuration::from_mins(self.rng.i64(1..30)),
            CallTimesOut => self.next_call_times_out = true,
            LateCall => {
                let call = self.calls_in_flight.swap_remove(self.rng.choice(0..self.calls_in_flight.len())?);
                self.deliver_call(&call);
            }
            Refresh => self.annotate("refresh"),
            RotateLease => {
                only_if(self.scenario.lease.is_some())?;
                self.annotate("rotate.login");
            }
            EditLease => self.edit_lease()?,
            LeaseRevoked => self.revoke_published_lease()?,
            OtherClusterWrites => self.write_from_other_cluster()?,
            OtherClusterIsFirst => self.handle_request_in_other_cluster()?,
            DeleteVersion => self.delete_version()?,
            UndeleteVersion => self.undelete_version()?,
            RestoreVault => self.restore_vault()?,
        }
        Some(())
    }

    fn crash(&mut self) {
        let replica = std::mem::take(&mut self.replicas[self.rng.usize(..2)]);
        for sent in replica.queue {
            if self.rng.bool() {
                self.in_flight.push(sent);
            }
        }
        self.lose_jobs(replica.jobs);
        self.ledger.leases.note_cause();
    }

    pub fn outputs(&self) -> Vec<ObjectRef> {
        self.cluster.live.resource.spec.outputs().iter().map(|output| secret(output.name(""))).collect()
    }

    fn is_marked(&self, output: &ObjectRef) -> bool {
        self.cluster.live.secrets.get(output).is_some_and(|secret| secret.meta.mark_of(&self.cluster.owner).is_some())
    }

    /// Whether the last write to it was ours.
    fn is_intact(&self, object: &ObjectRef) -> bool {
        let written = self.cluster.version(object).map(|version| version.parse::<usize>().unwrap());
        written.is_some_and(|written| !self.ledger.was_disturbed(object, written - 1))
    }

    fn is_recovering(&self) -> bool {
        self.ledger.state_was_lost && !self.is_intact(&self.cluster.owner.state_secret())
    }

    fn knows_service(&self) -> bool {
        self.cluster.state().is_some_and(|state| state.slots.keys().any(|slot| slot.starts_with(&HOOK.to_string())))
    }

    pub fn set_skew(&mut self, skew: SignedDuration) {
        if skew != self.skew {
            self.ledger.clock_error += (skew - self.skew).abs();
            self.ledger.note_aging();
            self.skew = skew;
        }
    }

    pub fn wipe(&mut self, object: &ObjectRef) -> Option<()> {
        let target = Rc::make_mut(self.cluster.live.targets.get_mut(object)?);
        let blank = self.rng.choice(["", "\n"])?;
        for entry in target.entries.values_mut() {
            entry.bundle = blank.into();
        }
        if self.rng.bool() {
            target.meta = Meta::default();
        }
        self.disturb(object);
        Some(())
    }

    fn recreate(&mut self, object: &ObjectRef) -> Option<()> {
        let target = match self.rng.u8(..3) {
            0 => self.cluster.past[self.rng.usize(..self.cluster.moment())].targets.get(object)?.clone(),
            _ if *object == *MAP => return None,
            // What is there at our first claim is no stranger.
            1 if *object == *HOOK && self.knows_service() => Rc::new(declared(object, STRANGER.ca.certificate.pem())),
            _ => Rc::new(declared(object, "")),
        };
        self.cluster.live.targets.insert(object.clone(), target);
        self.disturb(object);
        Some(())
    }

    fn edit_root(&mut self) -> Option<()> {
        match self.scenario.issuer {
            Issuer::Private => return None,
            Issuer::Root | Issuer::Intermediate | Issuer::Persisted => {
                self.edit_spec(|scenario| scenario.root_edits += 1)
            }
            Issuer::VaultPki => self.vault.pki.change_issuer(self.rng.usize(1..=2))?,
            // Back and forth, as with a `git revert`.
            Issuer::Supplied => {
                self.scenario.root_edits += 1;
                self.put_secret(&secret("ca"), SUPPLIED[self.scenario.root_edits as usize % 2].fields());
            }
        }
        self.ledger.root_causes += 1;
        Some(())
    }

    fn edit_issuer(&mut self) -> Option<()> {
        let issuer = *self.rng.choice(self.scenario.family.issuers())?;
        only_if(issuer != self.scenario.issuer)?;
        self.move_to_issuer(issuer);
        Some(())
    }

    pub fn move_to_issuer(&mut self, issuer: Issuer) {
        if issuer == Issuer::Supplied {
            self.put_secret(&secret("ca"), SUPPLIED[self.scenario.root_edits as usize % 2].fields());
        }
        self.edit_spec(|scenario| scenario.issuer = issuer);
        self.ledger.root_causes += 1;
        // A request is for the issuer of its time.
        self.ledger.owed.retain(|request, _| request == "rotate.admin" || request == "rotate.login");
    }

    /// Puts back the state of an earlier moment. The replicas start afresh, as after a restore.
    pub fn restore_state(&mut self, moment: usize) {
        self.cluster.live.state = self.cluster.past[moment].state.clone();
        self.disturb(&self.cluster.owner.state_secret());
        self.replicas = [Replica::default(), Replica::default()];
        self.in_flight.clear();
        self.oldest_cached = self.cluster.moment();
        let ledger = &mut self.ledger;
        ledger.state_was_lost = true;
        ledger.service_unknown |= !self.cluster.live.targets.contains_key(&HOOK);
        ledger.root_causes += 2;
        ledger.owed.clear();
        ledger.leases.note_lost_state();
    }
}
