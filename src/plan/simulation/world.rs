//! A cluster, two replicas, two Pods, Vault and a clock.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::{
    cluster::Cluster,
    coverage::Coverage,
    promises::{Broken, Ledger, Promise, Verdict},
    record::Record,
    replica::{Replica, Sent},
    scenario::*,
    vault::{Vault, number_in},
};
use crate::{
    api::SecretSourceStatus,
    material::{Fields, Hidden},
    model::{
        LiveSecret, LiveWorkload, ObjectRef, Observed,
        state::Chain,
        tasks::{AnyTask, SigningRequest},
    },
    plan::{self, Plan},
};

/// A replica that takes more steps than this at one time is taken to be in a loop.
const MOST_STEPS: usize = 150;

pub type Planner = fn(&Observed, Timestamp) -> Plan;

#[derive(Default)]
pub struct Pod {
    /// `None` until there is a Secret to start from.
    pub serves: Option<Chain>,
    /// It reads its certificate only at start.
    pub never_reloads: bool,
    pub is_unreachable: bool,
}

pub struct World {
    pub rng: Rng,
    pub planner: Planner,
    pub scenario: Scenario,
    pub cluster: Cluster,
    pub replicas: [Replica; 2],
    pub pods: [Pod; 2],
    pub vault: Vault,
    /// All that were made, so that Vault can find the key of one.
    pub signing_requests: Vec<SigningRequest>,
    /// Only in a storm do jobs take time.
    pub is_stormy: bool,
    pub now: Timestamp,
    /// How far the replicas' clock is off.
    pub skew: SignedDuration,
    /// Writes that left a replica, and have not arrived yet.
    pub in_flight: Vec<Sent>,
    /// The same for calls to Vault whose jobs have ended.
    pub calls_in_flight: Vec<AnyTask>,
    /// The next call to Vault has its effect, but its answer is lost.
    pub next_call_times_out: bool,
    pub refusing: BTreeSet<ObjectRef>,
    /// The next round starts from caches that are behind, though not from before `oldest_cached`.
    pub stale: bool,
    pub oldest_cached: usize,
    pub ledger: Ledger,
    pub broken: Option<Broken>,
    pub coverage: Coverage,
    pub trace: Option<Vec<String>>,
    pub record: Option<Record>,
}

pub fn ensure(holds: bool, promise: Promise, how: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(Broken { promise, how: how() }) }
}

impl World {
    pub fn new(scenario: Scenario, rng: Rng) -> Self {
        let mut world = Self {
            rng,
            planner: plan::plan,
            scenario,
            cluster: Cluster::new(),
            replicas: Default::default(),
            pods: Default::default(),
            vault: Vault::default(),
            signing_requests: Vec::new(),
            is_stormy: false,
            now: START,
            skew: SignedDuration::ZERO,
            in_flight: Vec::new(),
            calls_in_flight: Vec::new(),
            next_call_times_out: false,
            refusing: BTreeSet::new(),
            stale: false,
            oldest_cached: 0,
            ledger: Ledger::default(),
            broken: None,
            coverage: Coverage::default(),
            trace: None,
            record: std::env::var_os(super::RECORDS).map(|_| Record::default()),
        };
        world.install();
        world.edit_spec(|_| ());
        world.oldest_cached = world.cluster.moment();
        world
    }

    /// What is there before the SecretSource.
    fn install(&mut self) {
        let mut bundle = "";
        if self.scenario.start != Start::Empty {
            let served = &CHART[0];
            let rendered = if self.scenario.start == Start::PartialSync { &CHART[1] } else { served };
            bundle = served.ca.certificate.pem();
            for render in [served, rendered] {
                self.put_secret(&WEB, render.leaf.fields());
                self.reload_pods();
                for pod in &mut self.pods {
                    pod.never_reloads = true;
                }
            }
            self.ledger.note_chart(served, rendered, self.cluster.moment());
            if self.scenario.config {
                let data = [("admin", "from-the-chart"), ("user", "user-0"), ("url", "password-0:from-the-chart")];
                self.put_secret(&CONFIG, data.map(|(key, value)| (key.into(), Hidden::new(value))).into());
            }
        }
        for object in [&*HOOK, &*API] {
            self.cluster.live.targets.insert(object.clone(), Rc::new(declared(object, bundle)));
            self.cluster.commit(Some(object));
        }
        if self.scenario.issuer == Issuer::Supplied {
            self.put_secret(&secret("ca"), SUPPLIED[0].fields());
        }
        if self.scenario.restart {
            let secrets = ["web".into(), "login".into()].into();
            let workload = LiveWorkload { secrets, rolled_out: true, ..LiveWorkload::default() };
            self.cluster.live.workloads.insert(DEPLOYMENT.clone(), Rc::new(workload));
            self.cluster.commit(Some(&DEPLOYMENT));
        }
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        let time = format_args!("{:#}", self.now.duration_since(START));
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>3} {time}  {}", self.cluster.moment(), line()));
        }
    }

    /// Keeps the first broken promise.
    pub fn check(&mut self, verdict: Verdict) {
        if let Err(broken) = verdict {
            self.log(|| format!("BROKEN {broken:?}"));
            self.broken.get_or_insert(broken);
        }
    }

    /// Hands a write to the API server, and holds it to the promises if it is accepted.
    pub fn deliver(&mut self, sent: &Sent) -> bool {
        let object = &sent.write.object;
        // Kubernetes cannot make a create depend on what happened to a name meanwhile, so nothing can fence one
        // that is still on its way when the object is made by another and deleted again.
        let outlived = sent.write.version.is_none() && self.ledger.was_disturbed(object, sent.seen_at.of(object));
        let applied = !outlived && !self.refusing.contains(object) && self.cluster.apply(&sent.write);
        if self.trace.is_some() {
            let line = if applied { self.describe(object) } else { "conflict".into() };
            self.log(|| format!("write {object}: {line}"));
        }
        if applied {
            let verdict = self.judge(sent);
            self.check(verdict);
        }
        applied
    }

    pub fn status(&self) -> &SecretSourceStatus {
        &self.cluster.live.resource.status
    }

    pub fn data(&self, object: &ObjectRef) -> Option<&Fields> {
        self.cluster.live.secrets.get(object).map(|secret| &secret.data)
    }

    /// Ends a change that somebody else made.
    pub fn disturb(&mut self, object: &ObjectRef) {
        self.cluster.commit(Some(object));
        self.ledger.note_disturbance(object, self.cluster.moment());
    }

    pub fn put_secret(&mut self, object: &ObjectRef, data: Fields) {
        let blank = || Rc::new(LiveSecret { type_: "Opaque".into(), ..LiveSecret::default() });
        Rc::make_mut(self.cluster.live.secrets.entry(object.clone()).or_insert_with(blank)).data.extend(data);
        self.disturb(object);
    }

    pub fn edit_spec(&mut self, edit: impl FnOnce(&mut Scenario)) {
        edit(&mut self.scenario);
        let spec = Arc::new(self.scenario.spec());
        self.cluster.edit_resource(|resource| (resource.spec, resource.generation) = (spec, resource.generation + 1));
    }

    pub fn annotate(&mut self, request: &str) {
        let value = self.cluster.moment().to_string();
        self.cluster.edit_resource(|resource| {
            resource.requests.insert(request.into(), value);
        });
        self.ledger.note_request(request, &self.cluster);
    }

    pub fn reload_pods(&mut self) {
        for number in 0..self.pods.len() {
            self.reload_pod(number);
        }
    }

    /// The Pod reads the Secret, if it is one that reloads or it has yet to start.
    pub fn reload_pod(&mut self, number: usize) {
        let pod = &self.pods[number];
        if !pod.never_reloads || pod.serves.is_none() {
            self.restart_pod(number);
        }
    }

    pub fn restart_pod(&mut self, number: usize) {
        let pod = &mut self.pods[number];
        if let Some(text) = self.cluster.live.secrets.get(&WEB).and_then(|secret| secret.data.get("tls.crt"))
            && pod.serves.as_ref().is_none_or(|chain| chain.text() != *text)
        {
            pod.serves = Some(self.ledger.chain(text));
            self.log(|| format!("Pod {number} loads the Secret"));
        }
    }

    /// Whether there was a rollout to finish.
    pub fn finish_rollout(&mut self) -> bool {
        let login = self.data(&LOGIN).map(number_in);
        let can_start = self.data(&WEB).is_some() && (login.is_some() || self.scenario.lease.is_none());
        let Some(workload) = self.cluster.live.workloads.get_mut(&DEPLOYMENT) else { return false };
        if workload.rolled_out || !can_start {
            return false;
        }
        Rc::make_mut(workload).rolled_out = true;
        self.cluster.commit(Some(&DEPLOYMENT));
        self.log(|| "the rollout finishes".into());
        self.ledger.leases.note_rollout(login, self.now);
        for number in 0..self.pods.len() {
            self.restart_pod(number);
        }
        true
    }

    /// Lets a replica work until it has nothing left to do at this time.
    pub fn reconcile(&mut self, index: usize) {
        for _ in 0..MOST_STEPS {
            if !self.step(index) || self.broken.is_some() {
                return;
            }
        }
        self.check(ensure(false, Promise::Quiet, || "a round of writes does not end".into()));
    }

    /// Moves on to when a replica wants to be woken, unless that is further off than any step of a rotation.
    pub fn await_wake(&mut self, index: usize) -> bool {
        let Some(wake) = self.replicas[index].next_wake() else { return false };
        let is_near = self.now < wake && wake <= self.now + OVERLAP * 2;
        if is_near {
            self.now = wake;
        }
        is_near
    }
}
