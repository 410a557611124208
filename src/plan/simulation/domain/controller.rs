//! A controller that serves every party. It moves one step at a time, so anything can come in between.
//!
//! It passes editions and reports as `controller::store::copies` does, and reconciles a copy as
//! `controller::reconcile::copy` does.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    super::cluster::{Moments, Resource},
    answers::Job,
    coverage::Situation,
    specs::home,
    world::{Sent, World},
};
use crate::{
    model::{
        Copies, CopyOf, CopyReport, Edition, Fault, Meta, NamespaceReport, Observed, Owner, OwnerKind, Ownership, Part,
        Reason, Standing, Stored, state::Authority, tasks::AnyTask,
    },
    plan::{self, Plan},
};

/// All that a crash loses.
#[derive(Default)]
pub struct Controller {
    pub is_deposed: bool,
    pub workers: BTreeMap<Owner, Worker>,
    pub edition: Option<Arc<Edition>>,
    reports: BTreeMap<Arc<str>, Option<Arc<CopyReport>>>,
}

/// What a controller holds for one party.
#[derive(Default)]
pub struct Worker {
    round: Option<Round>,
    pub queue: Vec<Sent>,
    pub jobs: Vec<Job>,
    pub wake: Option<Timestamp>,
    /// The moment of the party's objects that it has last seen. `None` if it must plan again in any case.
    caught_up: Option<usize>,
    /// A copy has a mark that is newer than the edition.
    awaits_edition: bool,
    owned: Vec<Ownership>,
    lacked_root_at: Option<Timestamp>,
}

/// One reconcile that is under way.
struct Round {
    seen: Observed,
    seen_at: usize,
    resource: Rc<Resource>,
    /// The tasks of its plans that had writes.
    tasks: BTreeSet<AnyTask>,
    /// The plan that had nothing left to write. Its status, edition or report is yet to be passed on.
    last_plan: Option<Plan>,
}

impl Controller {
    fn wake(&mut self, owner: Owner) {
        self.workers.entry(owner).or_default().caught_up = None;
    }

    fn wake_home_if_reported(&mut self) {
        if self.reports.values().all(Option::is_some) {
            self.wake(home());
        }
    }

    pub fn see_namespaces(&mut self, selected: &BTreeSet<Arc<str>>) {
        if self.edition.is_none() || self.reports.keys().eq(selected) {
            return;
        }
        let known: BTreeSet<_> = self.reports.keys().cloned().collect();
        for namespace in known.symmetric_difference(selected) {
            if self.reports.remove(namespace).is_none() {
                self.reports.insert(namespace.clone(), None);
            }
            self.wake(home().copy_in(namespace));
        }
        self.wake_home_if_reported();
    }

    fn set_edition(&mut self, edition: Option<Arc<Edition>>, selected: &BTreeSet<Arc<str>>) {
        let is_same = matches!((&self.edition, &edition), (Some(old), Some(new)) if old.has_same_content(new));
        self.edition = edition;
        for (_, worker) in self.workers.iter_mut().filter(|(owner, _)| owner.kind == OwnerKind::Copy) {
            if std::mem::take(&mut worker.awaits_edition) || !is_same {
                worker.caught_up = None;
            }
        }
        if !is_same && self.edition.is_some() {
            self.reports = selected.iter().map(|namespace| (namespace.clone(), None)).collect();
            self.wake_home_if_reported();
        }
    }

    fn take_report(&mut self, copy: &Owner, edition: &Edition, report: CopyReport) {
        let report = Some(Arc::new(report));
        if self.edition.as_ref().is_some_and(|current| current.has_same_content(edition))
            && let Some(known) = self.reports.get_mut(&copy.namespace)
            && *known != report
        {
            *known = report;
            self.wake_home_if_reported();
        }
    }

    fn copies(&self) -> Copies {
        let as_report = |(namespace, report): (&Arc<str>, &Option<_>)| NamespaceReport {
            namespace: namespace.clone(),
            report: report.clone(),
        };
        let reports = Ok(self.reports.iter().map(as_report).collect());
        Copies { edition: self.edition.clone(), reports, leftovers: Default::default() }
    }
}

impl Worker {
    /// Its own change is no news to it.
    fn note_own_change(&mut self, moment: usize) {
        if self.caught_up == Some(moment - 1) {
            self.caught_up = Some(moment);
        }
    }
}

impl World {
    /// The parties for which `controller` has something to do now.
    pub fn busy_parties(&self, controller: &Controller) -> Vec<Owner> {
        let idle = Worker::default();
        let mut busy = Vec::new();
        for (owner, party) in &self.parties {
            let worker = controller.workers.get(owner).unwrap_or(&idle);
            if !party.is_stalled && (self.wants_round(controller, owner, worker) || self.due_job(worker).is_some()) {
                busy.push(owner.clone());
            }
        }
        busy
    }

    fn wants_round(&self, controller: &Controller, owner: &Owner, worker: &Worker) -> bool {
        if worker.round.is_some() {
            return true;
        }
        let is_current = |edition: &Arc<Edition>| edition.generation == self.home().cluster.live.resource.generation;
        if owner.kind == OwnerKind::Copy && !controller.edition.as_ref().is_some_and(is_current) {
            return false;
        }
        worker.caught_up != Some(self.parties[owner].cluster.moment())
            || worker.wake.is_some_and(|wake| wake <= self.now)
    }

    /// Makes one answer, plan, write or report for a party that is busy.
    pub fn step(&mut self, controller: &mut Controller, owner: &Owner) {
        let mut worker = controller.workers.remove(owner).unwrap_or_default();
        let wants_round = self.wants_round(controller, owner, &worker);
        if let Some(place) = self.due_job(&worker)
            && (!wants_round || self.rng.u8(..4) > 0)
        {
            if self.run_job(owner, &mut worker.jobs[place]) {
                worker.caught_up = None;
            }
        } else if let Some(mut round) = worker.round.take() {
            if let Some(plan) = round.last_plan.take() {
                controller.workers.insert(owner.clone(), worker);
                return self.finish_round(controller, &round, plan);
            } else if worker.queue.is_empty() {
                self.make_plan(&mut worker, round);
            } else {
                self.send_one(&mut worker, round, controller.is_deposed);
            }
        } else if let Some(round) = self.begin_round(controller, owner, &mut worker) {
            self.make_plan(&mut worker, round);
        }
        controller.workers.insert(owner.clone(), worker);
    }

    fn begin_round(&mut self, controller: &Controller, owner: &Owner, worker: &mut Worker) -> Option<Round> {
        let cluster = &self.parties[owner].cluster;
        let (seen_at, resource) = (cluster.moment(), cluster.live.resource.clone());
        let mut seen = cluster.observe(Moments::all(seen_at));
        seen.replies = worker.jobs.iter().filter_map(|job| job.reply.clone()).collect();
        (worker.caught_up, worker.wake) = (Some(seen_at), None);
        match owner.kind {
            OwnerKind::SecretSource => {}
            OwnerKind::Home => seen.part = Part::Home(controller.copies()),
            OwnerKind::Copy => seen = self.as_copy(seen, controller, worker)?,
        }
        if self.due_job(worker).is_some_and(|place| worker.jobs[place].reply.is_some()) {
            self.coverage.note(Situation::PlanFromOldAnswer);
        }
        Some(Round { seen, seen_at, resource, tasks: BTreeSet::new(), last_plan: None })
    }

    /// `None` if the edition must not be written over what is there.
    fn as_copy(&mut self, objects: Observed, controller: &Controller, worker: &mut Worker) -> Option<Observed> {
        let edition = controller.edition.clone()?;
        let is_selected = controller.reports.contains_key(&objects.owner.namespace);
        let standing = if is_selected { Standing::Selected } else { Standing::Left };
        let copy = CopyOf { edition: edition.clone(), standing, owned: worker.owned.clone() };
        let seen = Observed {
            uid: edition.uid.clone(),
            generation: edition.generation,
            spec: edition.spec.clone(),
            templates: edition.templates.clone(),
            state: Stored::Found { meta: Meta::default(), state: edition.state.clone() },
            part: Part::Copy(copy.clone()),
            ..objects
        };
        if !is_selected {
            return Some(seen);
        }
        if self.home().cluster.state().is_none_or(|stored| stored.revision != edition.state.revision) {
            self.coverage.note(Situation::CopyFromOldEdition);
            if plan::copy::has_newer_mark(&seen, &copy) {
                worker.awaits_edition = true;
                return None;
            }
        }
        if edition.state.authorities.values().any(Authority::is_trusting)
            && (self.product.plan)(&seen, self.now).report.is_some_and(|report| report.lacks_root())
        {
            worker.lacked_root_at = Some(self.now);
        }
        // A controller that has never seen a deleted copy cannot know that a Pod has read it.
        let party = self.party(&seen.owner);
        if worker.owned.is_empty() && party.pod_trusts.value.is_some() && party.bundles.is_empty() {
            party.is_left_behind = true;
        }
        Some(seen)
    }

    fn make_plan(&mut self, worker: &mut Worker, mut round: Round) {
        let mut plan = (self.product.plan)(&round.seen, self.now);
        self.coverage.plans += 1;
        if plan.writes.is_empty() {
            round.last_plan = Some(plan);
        } else {
            round.tasks.append(&mut plan.tasks);
            let (owner, seen_at) = (&round.seen.owner, round.seen_at);
            let as_sent = |write| Sent { owner: owner.clone(), write, seen_at, is_late: false };
            worker.queue = plan.writes.into_iter().map(as_sent).collect();
        }
        worker.round = Some(round);
    }

    fn send_one(&mut self, worker: &mut Worker, mut round: Round, is_late: bool) {
        let sent = Sent { is_late, ..worker.queue.remove(0) };
        let object = &sent.write.object;
        if self.refusing.contains(object) {
            self.log(|| format!("{object} refuses"));
            let fault = Fault::retry(Reason::WriteRefused, "admission webhook \"gate\" denied it");
            round.seen.refused.insert(object.clone(), fault);
        } else if self.deliver(&sent) {
            let cluster = &self.parties[&sent.owner].cluster;
            cluster.read_back(object, &mut round.seen);
            worker.note_own_change(cluster.moment());
        } else {
            worker.queue.clear();
            worker.caught_up = None;
            return Job::start_all(&mut worker.jobs, &round.tasks);
        }
        worker.round = Some(round);
    }

    fn finish_round(&mut self, controller: &mut Controller, round: &Round, plan: Plan) {
        let (seen, owner) = (&round.seen, &round.seen.owner);
        let worker = controller.workers.get_mut(owner).unwrap();
        worker.wake = plan.wake;
        if let Part::Copy(copy) = &seen.part {
            worker.owned = plan.owned;
            if let Some(report) = plan.report {
                let report = CopyReport { lacked_root_at: worker.lacked_root_at, ..report };
                controller.take_report(owner, &copy.edition, report);
            }
            return;
        }

        if seen.refused.is_empty() {
            worker.jobs.retain(|job| plan.tasks.contains(&job.task));
        }
        Job::start_all(&mut worker.jobs, if seen.state_refusal().is_some() { &round.tasks } else { &plan.tasks });
        let cluster = &mut self.party(owner).cluster;
        if let Some(status) = plan.status
            && status != seen.previous
            && Rc::ptr_eq(&round.resource, &cluster.live.resource)
        {
            cluster.edit_resource(|resource| resource.status = status);
            worker.note_own_change(cluster.moment());
            self.note_status(owner);
        }
        if owner.kind == OwnerKind::Home {
            controller.set_edition(plan.edition, &self.selected);
        }
    }
}
