//! A controller: observe, plan, write, and again. It moves one step at a time, so anything can come in between.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    cluster::Moments,
    promises::Promise,
    world::{World, ensure},
};
use crate::{
    api::SecretSourceSpec,
    material::Hidden,
    model::{Fault, Observed, Reason, Values, Write, tasks::*},
};

/// A write, and what its maker knew.
#[derive(Clone)]
pub struct Sent {
    pub write: Write,
    pub seen_at: Moments,
    pub spec: Arc<SecretSourceSpec>,
}

#[derive(Default)]
pub struct Replica {
    round: Option<(Observed, Moments)>,
    pub queue: Vec<Sent>,
    pub replies: BTreeMap<AnyTask, AnyReply>,
    /// When its last plan wanted to be woken.
    pub wake: Option<Timestamp>,
}

impl World {
    /// Makes one write or one plan. False when the replica has ended its round.
    pub fn step(&mut self, index: usize) -> bool {
        let mut replica = std::mem::take(&mut self.replicas[index]);
        let busy = match replica.queue.len() {
            0 => self.think(&mut replica),
            waiting => {
                let sent = replica.queue.swap_remove(self.rng.usize(..waiting));
                self.send(&mut replica, &sent);
                true
            }
        };
        self.replicas[index] = replica;
        busy
    }

    fn moments(&mut self) -> Moments {
        let now = self.cluster.moment();
        if !std::mem::take(&mut self.stale) {
            return Moments::all(now);
        }
        let oldest = now.saturating_sub(12).max(self.oldest_cached);
        let [resource, secrets, targets] = [(); 3].map(|()| self.rng.usize(oldest..=now));
        Moments { resource, secrets, targets, state: self.rng.usize(secrets.max(targets)..=now) }
    }

    fn think(&mut self, replica: &mut Replica) -> bool {
        let (mut seen, seen_at) = replica.round.take().unwrap_or_else(|| {
            let moments = self.moments();
            (self.cluster.observe(moments), moments)
        });
        // Tasks that repeat are answered anew.
        let mut known: BTreeMap<_, _> = replica
            .replies
            .iter()
            .map(|(task, last)| (task.clone(), self.answer(task).following(Some(last))))
            .collect();
        seen.replies = known.values().cloned().collect();
        let clock = self.now + self.skew;
        self.ledger.note_plan(clock, seen.generation != self.cluster.live.resource.generation);
        let plan = (self.planner)(&seen, clock);
        self.plans += 1;
        if let Some(record) = &mut self.record {
            record.add(&plan);
        }
        self.log(|| {
            format!("plan: {:?}", plan.writes.iter().map(|write| write.object.to_string()).collect::<Vec<_>>())
        });
        for event in &plan.events {
            self.log(|| format!("  {}", event.message));
        }

        let unanswered = plan.tasks.iter().any(|task| !seen.replies.contains(task));
        let reply = |task: AnyTask| {
            let reply = known.remove(&task).unwrap_or_else(|| self.answer(&task));
            (task, reply)
        };
        replica.replies = plan.tasks.into_iter().map(reply).collect();
        replica.wake = plan.wake.map(|wake| wake - self.skew);
        replica.queue = plan.writes.into_iter().map(|write| Sent { write, seen_at, spec: seen.spec.clone() }).collect();
        if !replica.queue.is_empty() || unanswered {
            replica.round = Some((seen, seen_at));
            return true;
        }
        let Some(status) = plan.status else {
            return self.check(ensure(false, Promise::Convergence, || "a plan has neither work nor a status".into()));
        };
        if seen.uid == self.cluster.live.resource.uid && status != self.cluster.live.resource.status {
            self.cluster.edit_resource(|resource| resource.status = status);
        }
        false
    }

    fn send(&mut self, replica: &mut Replica, sent: &Sent) {
        let object = &sent.write.object;
        let Some((seen, _)) = &mut replica.round else { return };
        if self.refusing.contains(object) {
            self.log(|| format!("{object} refuses"));
            seen.refused
                .insert(object.clone(), Fault::retry(Reason::WriteRefused, "admission webhook \"gate\" denied it"));
        } else if self.deliver(sent) {
            self.cluster.read_back(object, seen);
        } else if replica.queue.is_empty() {
            replica.round = None;
        } else {
            // The rest of the stage has been sent already.
            self.in_flight.append(&mut replica.queue);
            replica.round = None;
        }
    }

    fn answer(&self, task: &AnyTask) -> AnyReply {
        match task {
            AnyTask::Fetch(task) if self.vault.is_down => {
                AnyReply::new(task, Err(Fault::retry(Reason::VaultUnavailable, "Vault is sealed")))
            }
            AnyTask::Fetch(task) => AnyReply::new(task, Ok(Arc::new(self.vault.values()))),
            AnyTask::Probe(task) => {
                let served = self.pods.iter().enumerate().filter_map(|(number, pod)| {
                    let chain = pod.serves.as_ref()?.all().to_vec();
                    Some(Served { pod: format!("web-{number}"), chain: (!pod.is_unreachable).then_some(chain) })
                });
                AnyReply::new(task, Ok(served.collect()))
            }
            _ => panic!("no scenario calls for {task:?}"),
        }
    }
}

/// The one path in Vault.
#[derive(Default)]
pub struct Vault {
    /// Odd versions lack the password.
    pub version: u32,
    pub is_down: bool,
}

impl Vault {
    fn values(&self) -> Values {
        let keys = ["user", "password"].into_iter().take(2 - self.version as usize % 2);
        let fields = keys.map(|key| (key.into(), Hidden::new(format!("{key}-{}", self.version))));
        Values { fields: fields.collect(), ..Values::default() }
    }
}
