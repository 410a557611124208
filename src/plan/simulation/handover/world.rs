//! A cluster, a leader and a standby, and what happens to them.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;
use strum::EnumIter;

use super::leader::Replica;
use crate::{
    api::{DEGRADED, READY, SecretSourceStatus, SecretState},
    plan::simulation::{
        cluster::{Cluster, Resource},
        promises::{Promise, Verdict},
        scenario::WEB,
        world::ensure,
    },
};

const STORM_LENGTH: usize = 80;

/// Something that a controller could get wrong, and that the simulation must catch.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    TrustsItsView,
    AsksStorageAsStandby,
    DefersEveryStatus,
    WritesOutdatedStatus,
    PlansFromStoredStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, EnumIter)]
pub enum Situation {
    ElectedWithOldSpec,
    ActedOnProvenView,
    DeferredStatusWritten,
    DeferredStatusLostInCrash,
    DeferredStatusMetAnEdit,
    MarkWipedWhileStatusWaits,
    FailureUnderBacklog,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    LeaderWorks,
    LeaderWatchMoves,
    StandbyWatchMoves,
    StorageAnswers,
    LeaderEnds,
    BacklogBeginsOrEnds,
    Edit,
    DeleteSecret,
    WipeMark,
    VaultFailsOrRecovers,
}

const WEIGHTS: [(Event, usize); 10] = [
    (Event::LeaderWorks, 24),
    (Event::LeaderWatchMoves, 6),
    (Event::StandbyWatchMoves, 1),
    (Event::StorageAnswers, 4),
    (Event::LeaderEnds, 2),
    (Event::BacklogBeginsOrEnds, 3),
    (Event::Edit, 2),
    (Event::DeleteSecret, 1),
    (Event::WipeMark, 2),
    (Event::VaultFailsOrRecovers, 1),
];

pub struct World {
    rng: Rng,
    pub flaw: Option<Flaw>,
    pub cluster: Cluster,
    /// The moments at which the SecretSource has changed. Each is a `resourceVersion` of it.
    versions: Vec<usize>,
    pub leader: Replica,
    standby: Replica,
    pub has_backlog: bool,
    pub vault_is_down: bool,
    /// The latest generation whose value has been published.
    pub published: i64,
    pub situations: Vec<Situation>,
    pub trace: Vec<String>,
}

impl World {
    pub fn new(seed: u64, flaw: Option<Flaw>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = Self {
            has_backlog: rng.u8(..4) > 0,
            rng,
            flaw,
            cluster: Cluster::new(),
            versions: Vec::new(),
            leader: Replica::default(),
            standby: Replica::default(),
            vault_is_down: false,
            published: 0,
            situations: Vec::new(),
            trace: Vec::new(),
        };
        world.edit_spec();
        (world.leader, world.standby) = (world.start_replica(), world.start_replica());
        world
    }

    pub fn play(&mut self) -> Verdict {
        let events: Vec<_> = WEIGHTS.iter().flat_map(|(event, weight)| [*event].repeat(*weight)).collect();
        for _ in 0..STORM_LENGTH {
            let event = *self.rng.choice(&events).unwrap();
            self.trace.push(format!("{:>3} {event:?}", self.cluster.moment()));
            self.happen(event)?;
        }
        self.calm()
    }

    fn happen(&mut self, event: Event) -> Verdict {
        let now = self.cluster.moment();
        match event {
            Event::LeaderWorks => return self.work(),
            Event::LeaderWatchMoves => {
                let moment = self.rng.usize(self.leader.watched..=now);
                self.tell_leader(moment);
            }
            Event::StandbyWatchMoves => {
                let moment = self.rng.usize(self.standby.watched..=now);
                self.standby.follow_watch(moment);
            }
            Event::StorageAnswers => self.leader.hear_from_storage(now),
            Event::LeaderEnds => self.change_leader(),
            Event::BacklogBeginsOrEnds => self.has_backlog = !self.has_backlog,
            // A status shows that a Secret is ours only for the spec that it is about.
            Event::Edit if self.lacks_mark() => {}
            Event::Edit => self.edit_spec(),
            Event::DeleteSecret => {
                self.cluster.live.secrets.remove(&WEB);
                self.cluster.commit(Some(&WEB));
            }
            Event::WipeMark => self.wipe_mark(),
            Event::VaultFailsOrRecovers => {
                self.vault_is_down = !self.vault_is_down;
                self.leader.is_due = true;
            }
        }
        Ok(())
    }

    /// It has just listed the cluster.
    fn start_replica(&self) -> Replica {
        let mut replica = Replica::default();
        replica.follow_watch(self.cluster.moment());
        replica.is_due = true;
        if self.flaw == Some(Flaw::AsksStorageAsStandby) {
            replica.hear_from_storage(self.cluster.moment());
        }
        replica
    }

    fn change_leader(&mut self) {
        // With the mark, the stored status and the leader all gone, nothing could show that the Secret is ours.
        if self.lacks_mark() && !claims_secret(self.status()) {
            return;
        }
        if self.leader.deferred.is_some() {
            self.situations.push(Situation::DeferredStatusLostInCrash);
        }
        if self.cluster.past[self.standby.copied].resource.generation < self.published {
            self.situations.push(Situation::ElectedWithOldSpec);
        }
        let restarted = self.start_replica();
        self.leader = std::mem::replace(&mut self.standby, restarted);
    }

    fn wipe_mark(&mut self) {
        let last_status = self.leader.deferred.as_ref().map_or(self.status(), |deferred| &deferred.status);
        let is_current = last_status.observed_generation == self.cluster.live.resource.generation;
        if !self.is_marked() || !claims_secret(last_status) || !is_current || self.leader.is_busy() {
            return;
        }
        if !claims_secret(self.status()) {
            self.situations.push(Situation::MarkWipedWhileStatusWaits);
        }
        self.cluster.meta(&WEB).unwrap().annotations.clear();
        self.cluster.commit(Some(&WEB));
    }

    fn lacks_mark(&self) -> bool {
        self.cluster.live.secrets.contains_key(&WEB) && !self.is_marked()
    }

    fn is_marked(&self) -> bool {
        self.cluster.live.secrets.get(&WEB).is_some_and(|secret| secret.meta.mark_of(&self.cluster.owner).is_some())
    }

    fn edit_spec(&mut self) {
        let generation = self.cluster.live.resource.generation + 1;
        let spec = json!({"sources": {"db": {"vault": {"path": format!("secret/{generation}")}}}});
        let spec = Arc::new(serde_json::from_value(spec).unwrap());
        self.edit_resource(|resource| (resource.spec, resource.generation) = (spec, generation));
    }

    pub fn edit_resource(&mut self, edit: impl FnOnce(&mut Resource)) {
        self.cluster.edit_resource(edit);
        self.versions.push(self.cluster.moment());
    }

    /// Of the SecretSource.
    pub fn version_at(&self, moment: usize) -> usize {
        *self.versions.iter().rfind(|version| **version <= moment).unwrap()
    }

    pub fn status(&self) -> &SecretSourceStatus {
        &self.cluster.live.resource.status
    }

    /// The generation whose value the Secret held at a moment.
    pub fn value_at(&self, moment: usize) -> Option<i64> {
        let value = self.cluster.past[moment].secrets.get(&WEB)?.data.get("value")?;
        str::from_utf8(value.expose()).unwrap().strip_prefix("secret/").unwrap().parse().ok()
    }

    fn calm(&mut self) -> Verdict {
        self.trace.push("calm".into());
        self.leader.is_due |= self.vault_is_down;
        (self.has_backlog, self.vault_is_down) = (false, false);
        for _ in 0..20 {
            self.tell_leader(self.cluster.moment());
            self.work()?;
        }
        let (status, generation) = (self.status(), self.cluster.live.resource.generation);
        let is_reported = status.is(READY) && !status.is(DEGRADED) && status.observed_generation == generation;
        let is_published = self.is_marked() && self.value_at(self.cluster.moment()) == Some(generation);
        ensure(is_reported && is_published, Promise::Convergence, || format!("{status:?}"))
    }
}

fn claims_secret(status: &SecretSourceStatus) -> bool {
    status.secrets.iter().any(|secret| secret.state != SecretState::Unpublished)
}
