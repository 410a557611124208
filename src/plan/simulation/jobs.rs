//! Tasks as the controller runs them. A job has its effect at one step, and delivers its answer at a later one.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    coverage::Situation,
    scenario::{REFRESH_INTERVAL, hash_of},
    vault::{Role, Vault, number_in, number_of},
    world::World,
};
use crate::model::{Fault, Reason, tasks::*};

/// The seconds that a job may take to reach Vault, and its answer to come back. The longest is a full queue.
const DELAYS: [i64; 10] = [0, 0, 0, 0, 0, 0, 0, 3, 25, 180];
/// How long the controller offers a read to other jobs.
const SHARED_FOR: SignedDuration = SignedDuration::from_secs(60);

struct Job {
    task: AnyTask,
    reply: Option<AnyReply>,
    /// The reply is from before an edit or a `refresh`, and no plan sees it.
    is_outdated: bool,
    /// A read that was made before this job began will do.
    may_share: bool,
    stage: Stage,
}

enum Stage {
    Due(Timestamp),
    Returning(Timestamp, AnyReply),
    Done,
}

impl Job {
    fn next_step(&self) -> Option<Timestamp> {
        match self.stage {
            Stage::Due(time) | Stage::Returning(time, _) => Some(time),
            Stage::Done => None,
        }
    }

    fn is_read(&self) -> bool {
        self.task.policy().repeat == Repeat::EachRefresh
    }

    fn is_call(&self) -> bool {
        self.task.policy().pool == Pool::Calls
    }

    fn has_failed(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.fault().is_some())
    }

    /// Takes an answer in, and gives whether the planner would see a difference. Pauses are as long as they can be.
    fn settle(&mut self, result: &AnyReply, now: Timestamp) -> bool {
        let reply = result.following(self.reply.as_ref());
        let is_news = self.is_outdated || self.reply.as_ref() != Some(&reply);
        let Policy { repeat, retry, .. } = self.task.policy();
        self.stage = match repeat {
            _ if reply.fault().is_some() => Stage::Due(now + retry.longest),
            Repeat::Poll => Stage::Due(now + retry.longest),
            Repeat::EachRefresh => Stage::Due(now + REFRESH_INTERVAL),
            Repeat::Never | Repeat::WhilePending => Stage::Done,
        };
        (self.reply, self.is_outdated, self.may_share) = (Some(reply), false, false);
        is_news
    }
}

/// What Vault held when a replica last read one thing from it.
struct SharedRead {
    subject: u64,
    time: Timestamp,
    vault: Vault,
}

/// The jobs of one replica, and what else its providers keep in memory.
#[derive(Default)]
pub struct Jobs {
    /// In the order in which they began. The order of tasks would depend on the random keys in them.
    list: Vec<Job>,
    shared_reads: Vec<SharedRead>,
    /// The leases whose tokens it holds.
    tokens: BTreeSet<usize>,
}

impl Jobs {
    pub fn replies(&self) -> Replies {
        self.list.iter().filter(|job| !job.is_outdated).filter_map(|job| job.reply.clone()).collect()
    }

    pub fn next_step(&self) -> Option<Timestamp> {
        self.list.iter().filter_map(Job::next_step).min()
    }

    /// The places of the jobs that can take a step.
    pub fn due(&self, now: Timestamp) -> Vec<usize> {
        (0..self.list.len()).filter(|place| self.list[*place].next_step().is_some_and(|time| time <= now)).collect()
    }

    /// After an edit or a `refresh`, every read is made again and every failed call is retried.
    pub fn ask_again(&mut self, now: Timestamp) {
        self.shared_reads.clear();
        for job in self.list.iter_mut().filter(|job| job.is_read() || job.has_failed()) {
            job.is_outdated = true;
            if job.is_read() || !matches!(job.stage, Stage::Returning(..)) {
                job.stage = Stage::Due(now);
            }
        }
    }
}

/// The name of a task's kind.
fn kind(task: &AnyTask) -> &'static str {
    match task {
        AnyTask::Fetch(_) => "Fetch",
        AnyTask::ReadPersisted(_) => "ReadPersisted",
        AnyTask::WritePersisted(_) => "WritePersisted",
        AnyTask::ReadIssuer(_) => "ReadIssuer",
        AnyTask::Sign(_) => "Sign",
        AnyTask::CheckCertificate(_) => "CheckCertificate",
        AnyTask::TakeLease(_) => "TakeLease",
        AnyTask::AwaitRotation(_) => "AwaitRotation",
        AnyTask::CheckLease(_) => "CheckLease",
        AnyTask::RenewLease(_) => "RenewLease",
        AnyTask::RevokeLease(_) => "RevokeLease",
        AnyTask::GenerateRequest(_) => "GenerateRequest",
        AnyTask::Bcrypt(_) => "Bcrypt",
        AnyTask::Probe(_) => "Probe",
        AnyTask::FindOldPods(_) => "FindOldPods",
        _ => panic!("no scenario calls for {task:?}"),
    }
}

fn failed_call(task: &AnyTask, fault: Fault) -> AnyReply {
    match task {
        AnyTask::WritePersisted(task) => AnyReply::new(task, Err(fault)),
        AnyTask::Sign(task) => AnyReply::new(task, Err(fault)),
        AnyTask::TakeLease(task) => AnyReply::new(task, Err(fault)),
        AnyTask::AwaitRotation(task) => AnyReply::new(task, Err(fault)),
        AnyTask::RenewLease(task) => AnyReply::new(task, Err(fault)),
        AnyTask::RevokeLease(task) => AnyReply::new(task, Err(fault)),
        _ => panic!("{task:?} is no call"),
    }
}

impl World {
    fn after_a_delay(&mut self) -> Timestamp {
        if !self.is_stormy {
            return self.now;
        }
        self.now + SignedDuration::from_secs(self.rng.choice(DELAYS).unwrap())
    }

    /// Begins a job for each task that has none.
    pub fn start_jobs(&mut self, jobs: &mut Jobs, wanted: &BTreeSet<AnyTask>) {
        let mut new: Vec<_> = wanted.iter().filter(|task| jobs.list.iter().all(|job| job.task != **task)).collect();
        new.sort_by_key(|task| kind(task));
        for task in new {
            let stage = Stage::Due(self.after_a_delay());
            let may_share = !task.follows_a_change() && !matches!(task, AnyTask::CheckCertificate(_));
            jobs.list.push(Job { task: task.clone(), reply: None, is_outdated: false, may_share, stage });
        }
    }

    pub fn drop_unwanted_jobs(&mut self, jobs: &mut Jobs, wanted: &BTreeSet<AnyTask>) {
        for job in jobs.list.extract_if(.., |job| !wanted.contains(&job.task)) {
            self.abandon(job);
        }
    }

    /// Ends the jobs of a replica that has crashed.
    pub fn lose_jobs(&mut self, jobs: Jobs) {
        for job in jobs.list {
            if job.is_call() && matches!(job.stage, Stage::Returning(..)) {
                self.coverage.note(Situation::AnswerLostInCrash);
            }
            self.abandon(job);
        }
    }

    /// A call that nobody waits for any more may have been sent already, and then still has its effect.
    fn abandon(&mut self, job: Job) {
        if self.is_stormy && job.is_call() && matches!(job.stage, Stage::Due(_)) && self.rng.bool() {
            self.calls_in_flight.push(job.task);
        }
    }

    /// Notes the answers that a round begins with, and that Vault may no longer give.
    pub fn note_stale_reads(&mut self, jobs: &Jobs) {
        for job in jobs.list.iter().filter(|job| !job.is_outdated && !job.has_failed()) {
            if let (Some(reply), Some(fresh)) = (&job.reply, self.vault.read(&job.task, self.now))
                && fresh.fault().is_none()
                && *reply != fresh
            {
                self.coverage.note(Situation::PlanFromStaleRead);
            }
        }
    }

    /// Takes the next step of one job, and gives whether that brought news for the planner.
    pub fn advance_job(&mut self, jobs: &mut Jobs, place: usize) -> bool {
        let job = &mut jobs.list[place];
        let task = job.task.clone();
        if let Stage::Returning(_, reply) = &job.stage {
            self.log(|| format!("{} returns{}", kind(&task), if reply.fault().is_some() { " a fault" } else { "" }));
            return job.settle(&reply.clone(), self.now);
        }
        self.log(|| format!("{} runs", kind(&task)));
        let reply = if job.is_read() {
            let may_share = job.may_share;
            self.read_or_share(jobs, &task, may_share)
        } else if job.is_call() {
            self.call(jobs, &task)
        } else {
            self.answer(&task)
        };
        jobs.list[place].stage = Stage::Returning(self.after_a_delay(), reply);
        false
    }

    fn read_or_share(&mut self, jobs: &mut Jobs, task: &AnyTask, may_share: bool) -> AnyReply {
        let subject = task.subject_hash();
        jobs.shared_reads.retain(|read| self.now < read.time + SHARED_FOR);
        if may_share && let Some(read) = jobs.shared_reads.iter().find(|read| read.subject == subject) {
            return read.vault.read(task, read.time).unwrap();
        }
        jobs.shared_reads.retain(|read| read.subject != subject);
        if !self.vault.is_down {
            jobs.shared_reads.push(SharedRead { subject, time: self.now, vault: self.vault.clone() });
        }
        self.answer(task)
    }

    /// Answers a task that has no effect, as things stand now.
    pub fn answer(&mut self, task: &AnyTask) -> AnyReply {
        match task {
            AnyTask::Probe(task) => AnyReply::new(task, Ok(self.served())),
            AnyTask::FindOldPods(task) => AnyReply::new(task, Ok(self.ledger.leases.old_pods(self.now))),
            AnyTask::CheckCertificate(task) => {
                AnyReply::new(task, self.vault.reach().map(|()| CertificateCheck::Valid))
            }
            AnyTask::Bcrypt(task) => AnyReply::new(task, Ok(hash_of(&task.input, self.rng.u32(..)))),
            AnyTask::GenerateRequest(task) => {
                let request = task.run().unwrap();
                self.signing_requests.push(request.clone());
                AnyReply::new(task, Ok(request))
            }
            _ => {
                let reply = self.vault.read(task, self.now).unwrap_or_else(|| panic!("no scenario calls for {task:?}"));
                self.note_read(&reply);
                reply
            }
        }
    }

    fn note_read(&mut self, reply: &AnyReply) {
        match reply {
            AnyReply::ReadPersisted(read) if matches!(read.answer, Some(Persisted::Deleted { .. })) => {
                self.coverage.note(Situation::DeletedVersionRead);
            }
            AnyReply::CheckLease(check) if check.answer == Some(LeaseCheck::Gone) => {
                self.coverage.note(Situation::LeaseFoundGone);
            }
            _ => {}
        }
    }

    fn served(&self) -> Vec<Served> {
        let mut served = Vec::new();
        for (number, pod) in self.pods.iter().enumerate() {
            let Some(chain) = &pod.serves else { continue };
            let chain = if pod.is_unreachable { None } else { Some(chain.all().to_vec()) };
            served.push(Served { pod: format!("web-{number}"), chain });
        }
        served
    }

    /// Lets a call reach Vault after its job has ended.
    pub fn deliver_call(&mut self, task: &AnyTask) {
        self.log(|| format!("{} arrives late", kind(task)));
        self.ledger.leases.note_cause();
        self.call(&mut Jobs::default(), task);
    }

    /// Runs a task that has an effect in Vault, and holds that effect to the promises.
    fn call(&mut self, jobs: &mut Jobs, task: &AnyTask) -> AnyReply {
        if let Err(fault) = self.vault.reach() {
            self.coverage.note(Situation::CallFailedInOutage);
            // A lease that cannot be renewed in time is replaced.
            if matches!(task, AnyTask::RenewLease(_)) {
                self.ledger.leases.note_cause();
            }
            return failed_call(task, fault);
        }
        let reply = match task {
            AnyTask::WritePersisted(task) => AnyReply::new(task, Ok(self.write_persisted(jobs, task))),
            AnyTask::Sign(task) => AnyReply::new(task, Ok(self.sign(task))),
            AnyTask::TakeLease(task) => AnyReply::new(task, Ok(self.take_lease(jobs, task))),
            AnyTask::AwaitRotation(task) => AnyReply::new(task, Ok(self.take_lease(jobs, &task.take))),
            AnyTask::RenewLease(task) => AnyReply::new(task, Ok(self.renew_lease(jobs, task))),
            AnyTask::RevokeLease(task) => {
                self.revoke_lease(task);
                AnyReply::new(task, Ok(()))
            }
            _ => panic!("no scenario calls for {task:?}"),
        };
        if std::mem::take(&mut self.next_call_times_out) {
            self.coverage.note(Situation::CallTimedOutAfterItsEffect);
            self.ledger.leases.note_cause();
            return failed_call(task, Fault::retry(Reason::VaultUnavailable, "Vault did not answer in time"));
        }
        reply
    }

    fn write_persisted(&mut self, jobs: &mut Jobs, task: &WritePersisted) -> Persisted {
        let read = AnyTask::from(ReadPersisted { path: task.path.clone(), known_version: 0 });
        jobs.shared_reads.retain(|shared| shared.subject != read.subject_hash());
        if self.vault.kv.check_and_set(&task.path, task.over, task.fields.clone()) {
            let verdict = self.judge_new_version(&task.path);
            self.check(verdict);
        } else {
            self.coverage.note(Situation::CheckAndSetLost);
        }
        self.vault.kv.read(&task.path)
    }

    fn sign(&mut self, task: &Sign) -> SignedCertificate {
        if self.ledger.roots.iter().all(|root| root.certificate != *self.vault.pki.root()) {
            self.coverage.note(Situation::SignedUnderUnknownRoot);
        }
        let request = self.signing_requests.iter().find(|request| request.pem == task.request).unwrap();
        SignedCertificate { chain: self.vault.pki.sign(task, &request.key, self.now), received: self.now, lease: None }
    }

    fn take_lease(&mut self, jobs: &mut Jobs, task: &TakeLease) -> Credentials {
        let credentials = self.vault.leases.take(task, self.now);
        let number = number_in(&credentials.values.fields);
        self.log(|| format!("  {} gives credentials {number}", task.path));
        jobs.tokens.insert(number);
        if self.vault.leases.issued[number].role != Role::Static {
            let verdict = self.judge_minting(number);
            self.check(verdict);
        }
        credentials
    }

    fn renew_lease(&mut self, jobs: &Jobs, task: &RenewLease) -> Renewal {
        let number = number_of(&task.lease);
        if jobs.tokens.contains(&number) {
            self.vault.leases.renew_token(number, self.now);
        }
        let renewal = self.vault.leases.renew(number, self.now);
        self.coverage.note(match renewal {
            Renewal::Gone => Situation::LeaseFoundGone,
            Renewal::Granted(_) if self.vault.leases.issued[number].was_cut_short => Situation::RenewalCutShort,
            Renewal::Granted(_) => Situation::LeaseRenewed,
        });
        renewal
    }

    fn revoke_lease(&mut self, task: &RevokeLease) {
        let number = number_of(&task.lease);
        self.log(|| format!("  lease {number} is revoked"));
        if self.vault.leases.issued[number].is_alive(self.now) {
            self.coverage.note(Situation::LeaseRevokedByUs);
            let verdict = self.judge_revocation(number);
            self.check(verdict);
        }
        self.vault.leases.issued[number].is_revoked = true;
    }
}
