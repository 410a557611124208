//! Answers to tasks, from the real issuer and the real count. An answer stands until its job runs again.

use std::collections::BTreeSet;

use super::{controller::Worker, coverage::Situation, specs::ISSUER, world::World};
use crate::model::{
    Fault, Owner,
    domain::{
        Issuer,
        votes::{ListedMember, Tally},
    },
    tasks::*,
};

pub struct Job {
    pub task: AnyTask,
    pub reply: Option<AnyReply>,
    /// The [`World::inputs_of`] its last run.
    inputs: usize,
}

impl Job {
    /// Begins a job for each task that has none.
    pub fn start_all(jobs: &mut Vec<Self>, wanted: &BTreeSet<AnyTask>) {
        for task in wanted {
            if jobs.iter().all(|job| job.task != *task) {
                jobs.push(Self { task: task.clone(), reply: None, inputs: 0 });
            }
        }
    }
}

impl World {
    /// A number that changes whenever the answer to a task may.
    fn inputs_of(&self, task: &AnyTask) -> usize {
        if task.cluster_issuer().is_some() { self.home().cluster.moment() } else { self.changes }
    }

    /// The place of a job that has no answer, or may get another.
    pub fn due_job(&self, worker: &Worker) -> Option<usize> {
        worker.jobs.iter().position(|job| {
            let Some(reply) = &job.reply else { return true };
            let is_final = reply.fault().is_none() && job.task.policy().repeat == Repeat::Never;
            !is_final && job.inputs != self.inputs_of(&job.task)
        })
    }

    /// Gives whether the planner would see a difference.
    pub fn run_job(&mut self, owner: &Owner, job: &mut Job) -> bool {
        let reply = Some(self.answer(owner, &job.task).following(job.reply.as_ref()));
        let is_news = job.reply != reply;
        (job.reply, job.inputs) = (reply, self.inputs_of(&job.task));
        is_news
    }

    fn answer(&mut self, owner: &Owner, task: &AnyTask) -> AnyReply {
        match task {
            AnyTask::GenerateRequest(task) => AnyReply::new(task, task.run()),
            AnyTask::ReadDomain(task) => {
                AnyReply::new(task, self.issuer().map(|issuer| issuer.access(&self.namespace(&owner.namespace))))
            }
            AnyTask::Sign(task) => AnyReply::new(task, self.sign(owner, task)),
            AnyTask::CountVotes(task) => AnyReply::new(task, Ok(self.count_votes(task))),
            AnyTask::Probe(task) => {
                let leaf = self.parties[owner].pod_serves.value.as_ref();
                let served =
                    leaf.map(|leaf| Served { pod: owner.name.to_string(), chain: Some(leaf.chain.all().into()) });
                AnyReply::new(task, Ok(Vec::from_iter(served)))
            }
            _ => panic!("no party calls for {task:?}"),
        }
    }

    pub fn issuer(&self) -> Result<Issuer, Fault> {
        let cluster = &self.home().cluster;
        Issuer::of(ISSUER, &cluster.live.resource.spec, cluster.state().ok_or_else(|| Issuer::not_ready(ISSUER))?)
    }

    fn sign(&mut self, member: &Owner, task: &Sign) -> Result<SignedCertificate, Fault> {
        let issuer = self.issuer()?;
        let allowed = issuer.authorise(task, &self.namespace(&member.namespace), "cluster.local");
        if allowed.as_ref().is_err_and(Fault::is_pending) {
            self.coverage.note(Situation::SigningRefusedForOldRoots);
        }
        issuer.sign(&allowed?, self.now)
    }

    fn count_votes(&mut self, task: &CountVotes) -> Tally {
        let mut tally = Tally::default();
        for owner in self.members() {
            if task.awaits(&self.namespace(&owner.namespace)) {
                let resource = &self.parties[&owner].cluster.live.resource;
                let (uid, generation, status) = (resource.uid.clone(), resource.generation, resource.status.clone());
                let member = ListedMember { owner, uid, generation, sources: vec!["ca".into()], status };
                (self.product.count)(&mut tally, &task.ballot, &member);
            }
        }
        for motion in task.ballot.motions.iter().filter(|motion| tally.holdouts(motion).is_some()) {
            self.coverage.note(Situation::holding(motion));
        }
        tally
    }
}
