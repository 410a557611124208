//! A home, three namespaces with their copies and members, a controller, its predecessor and a clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use fastrand::Rng;
use jiff::Timestamp;

use super::{
    super::{
        promises::{Broken, Verdict},
        scenario::{Foreign, START},
        world::Planner,
    },
    controller::Controller,
    coverage::{Coverage, Situation},
    party::Party,
    promises::Ledger,
    specs::*,
};
use crate::{
    api::SecretSourceSpec,
    model::{
        LiveSecret, ObjectRef, Owner, OwnerKind, Write,
        domain::{
            Namespace,
            votes::{Ballot, ListedMember, Tally},
        },
    },
    plan::plan,
};

/// The code under test. A sabotage replaces a part of it.
#[derive(Clone, Copy)]
pub struct Product {
    pub plan: Planner,
    pub count: fn(&mut Tally, &Ballot, &ListedMember),
}

impl Product {
    pub const REAL: Self = Self { plan, count: Tally::count };
}

#[derive(Clone)]
pub struct Sent {
    pub owner: Owner,
    pub write: Write,
    /// The moment at which its maker read the owner's objects.
    pub seen_at: usize,
    /// Its maker no longer leads.
    pub is_late: bool,
}

pub struct World {
    pub rng: Rng,
    pub product: Product,
    pub spec: HomeSpec,
    pub parties: BTreeMap<Owner, Party>,
    /// The namespaces that have the tenants' label.
    pub selected: BTreeSet<Arc<str>>,
    pub leader: Controller,
    /// It stands still, and may go on for a few steps before it learns that it no longer leads.
    pub deposed: Option<Controller>,
    /// Writes that left a controller which has crashed, and have not arrived yet.
    pub in_flight: Vec<Sent>,
    pub refusing: BTreeSet<ObjectRef>,
    pub now: Timestamp,
    /// Counts everything that a poll could notice.
    pub changes: usize,
    /// Counts the controllers' writes, apart from those of a status.
    pub writes: usize,
    members_made: usize,
    pub ledger: Ledger,
    pub broken: Option<Broken>,
    pub coverage: Coverage,
    pub trace: Option<Vec<String>>,
}

impl World {
    /// The first two namespaces are selected, and there is no member yet.
    pub fn new(spec: HomeSpec, rng: Rng, product: Product) -> Self {
        let mut parties = BTreeMap::from([(home(), Party::new(&home(), vec![webhook(&home())]))]);
        for namespace in TENANTS {
            let owner = home().copy_in(&namespace.into());
            parties.insert(owner.clone(), Party::new(&owner, vec![spec.copy(&owner)]));
        }
        let mut world = Self {
            rng,
            product,
            spec,
            parties,
            selected: TENANTS[..2].iter().map(|name| Arc::from(*name)).collect(),
            leader: Controller::default(),
            deposed: None,
            in_flight: Vec::new(),
            refusing: BTreeSet::new(),
            now: START,
            changes: 0,
            writes: 0,
            members_made: 0,
            ledger: Ledger::default(),
            broken: None,
            coverage: Coverage::default(),
            trace: None,
        };
        if world.spec.signer == Signer::Supplied {
            world.supply_ca();
        }
        world.apply_spec(&home(), world.spec.spec());
        world
    }

    pub fn log(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:#}  {}", self.now.duration_since(START), line()));
        }
    }

    /// Keeps the first broken promise.
    pub fn check(&mut self, verdict: Verdict) {
        if let (Err(broken), None) = (verdict, &self.broken) {
            self.log(|| format!("BROKEN {broken:?}"));
            self.broken = Some(broken);
        }
    }

    pub fn home(&self) -> &Party {
        &self.parties[&home()]
    }

    pub fn party(&mut self, owner: &Owner) -> &mut Party {
        self.parties.get_mut(owner).unwrap()
    }

    pub fn members(&self) -> Vec<Owner> {
        self.parties.keys().filter(|owner| owner.kind == OwnerKind::SecretSource).cloned().collect()
    }

    pub fn namespace(&self, name: &Arc<str>) -> Namespace {
        let labels = [(TENANT_LABEL.into(), self.selected.contains(name).to_string())].into();
        Namespace { name: name.clone(), labels, is_terminating: false }
    }

    pub fn is_selected(&self, owner: &Owner) -> bool {
        owner.kind == OwnerKind::Home || self.selected.contains(&owner.namespace)
    }

    pub fn apply_spec(&mut self, owner: &Owner, spec: SecretSourceSpec) {
        self.party(owner).cluster.edit_resource(|resource| {
            resource.uid = format!("uid-{}", owner.name);
            resource.generation += 1;
            resource.spec = Arc::new(spec);
        });
        self.note_change(owner);
    }

    pub fn annotate(&mut self, owner: &Owner, request: &str) {
        let value = self.changes.to_string();
        self.party(owner).cluster.edit_resource(|resource| {
            resource.requests.insert(request.into(), value);
        });
        self.note_change(owner);
    }

    pub fn add_member(&mut self, namespace: &str, spec: MemberSpec) -> Owner {
        self.members_made += 1;
        let owner = Owner::new(namespace, &format!("web{}", self.members_made));
        let holders = [Some(secret(&owner)), spec.target(&owner)].into_iter().flatten().collect();
        self.parties.insert(owner.clone(), Party::new(&owner, holders));
        self.log(|| format!("{owner} is made as a {spec:?}"));
        self.apply_spec(&owner, spec.spec(&owner));
        owner
    }

    pub fn set_selected(&mut self, namespace: &str, is_selected: bool) {
        if is_selected {
            self.selected.insert(namespace.into());
        } else {
            self.selected.remove(namespace);
        }
        self.log(|| format!("{namespace} is selected: {is_selected}"));
        // This has the members read their issuer again.
        self.party(&home()).cluster.commit(None);
        self.note_change(&home());
    }

    pub fn supply_ca(&mut self) {
        let data = Foreign::lasting_ca(&format!("supplied {}", self.changes)).fields();
        let cluster = &mut self.party(&home()).cluster;
        cluster.live.secrets.insert(supplied_ca(), Rc::new(LiveSecret { data, ..LiveSecret::default() }));
        cluster.commit(Some(&supplied_ca()));
        self.note_change(&home());
    }

    pub fn accept_all_writes(&mut self) {
        self.refusing.clear();
        // This stands for the retry of what was refused.
        for party in self.parties.values_mut() {
            party.cluster.commit(None);
        }
    }

    pub fn pass_time_until(&mut self, time: Timestamp) {
        self.now = time;
        for party in self.parties.values_mut() {
            party.reload_pod_if_due(time);
        }
        self.note_change(&home());
    }

    /// Hands a write to the API server, and holds it to the promises if it is accepted.
    pub fn deliver(&mut self, sent: &Sent) -> bool {
        let Sent { owner, write, .. } = sent;
        let object = &write.object;
        let Some(party) = self.parties.get_mut(owner) else { return false };
        // Nothing can fence a create that is still on its way when the object is made by another and deleted again.
        let creates = write.version.is_none();
        let is_outlived = creates && party.deleted_at.get(object).is_some_and(|moment| *moment > sent.seen_at);
        let is_applied = !is_outlived && !self.refusing.contains(object) && party.cluster.apply(write);
        if sent.is_late {
            self.coverage.note(if is_applied { Situation::LateWriteLanded } else { Situation::LateWriteFenced });
        }
        if !is_applied {
            self.log(|| format!("{object}: conflict"));
            return false;
        }
        // Nor can anything fence the create of a copy from an old edition.
        if creates && sent.is_late && owner.kind == OwnerKind::Copy {
            party.damaged.insert(object.clone());
            party.dropped.remove(object);
        }
        self.writes += 1;
        self.judge_write(sent);
        true
    }
}
