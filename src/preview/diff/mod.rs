//! What applying manifests would do to the live cluster, as far as the person who asks can see.
//!
//! What that person cannot read becomes a pending fault. So the planner keeps what is published, as it does while it
//! waits for an answer, and the status has no fault for it.

mod answers;
mod changes;
mod estate;
mod findings;
mod observe;
mod order;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde::Serialize;

pub use self::changes::{Action, ObjectChange};
use self::estate::Estate;
use super::{
    dry_run::{self, DryRun, Namespaces, World},
    stand_ins::ThrowawayCa,
};
use crate::{
    api::{Fetched, Phase, Role, RotationStatus, SecretSourceSpec},
    cluster::{Cluster, SourceObject},
    manifests::{Declarations, Declared},
    model::{
        Fault, Observed, Reason, Standing,
        tasks::{AnyReply, AnyTask},
    },
    providers::{Caller, OwnVault},
};

/// The message of the fault that the planner gets for what cannot be seen.
const UNSEEN: &str = "diff cannot see it";

/// What would happen for one SecretSource or ClusterSecretSource. It holds no value.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// The manifests differ from the cluster in this object, or in one that it reads.
    pub edited: bool,
    pub suspended: bool,
    pub changes: Vec<ObjectChange>,
    pub events: Vec<Note>,
    /// Those that would be under way afterwards.
    pub rotations: Vec<RotationStatus>,
    pub faults: Vec<Note>,
    pub unseen: BTreeSet<String>,
}

/// An event or a fault.
#[derive(PartialEq, Serialize)]
pub struct Note {
    pub reason: String,
    pub message: String,
}

impl Note {
    fn new(reason: impl ToString, message: impl Into<String>) -> Self {
        Self { reason: reason.to_string(), message: message.into() }
    }
}

impl Diff {
    /// Whether something would change or fail. An edit whose effect cannot be seen counts.
    pub fn has_effect(&self) -> bool {
        let is_quiet = self.changes.is_empty() && self.events.is_empty() && self.faults.is_empty();
        !is_quiet || (self.edited && !self.unseen.is_empty())
    }
}

/// One for each SecretSource and ClusterSecretSource. Each sees what the earlier ones would write.
pub async fn diff(
    cluster: &Cluster,
    declarations: &Declarations,
    own_vault: OwnVault,
    cluster_domain: &str,
) -> Result<Vec<Diff>, Fault> {
    let mut estate = Estate::new(cluster, declarations, own_vault, cluster_domain.into());
    let mut diffs = Vec::new();
    for declared in order::writers_first(&declarations.sources) {
        let (owner, now) = (&declared.owner, Timestamp::now());
        let (namespace, name) = (owner.resource_namespace().into(), owner.name.to_string());
        let mut preview = Preview {
            estate: &mut estate,
            declared,
            caller: Caller::new(owner, &declared.spec),
            live_spec: None,
            ca: ThrowawayCa::new(now)?,
            diff: Diff { kind: owner.resource_kind(), namespace, name, edited: true, ..Diff::default() },
        };
        match preview.run(now).await {
            Ok(()) => {}
            // It would be the same for all the others.
            Err(fault) if fault.reason == Reason::ApiServerFailed => return Err(fault),
            Err(fault) if fault.is_pending() => preview.cannot_see(fault.message),
            Err(fault) => preview.diff.faults.push(Note::new(fault.reason, fault.message)),
        }
        diffs.push(preview.diff);
    }
    Ok(diffs)
}

/// The dry run of one SecretSource or ClusterSecretSource, and its world.
struct Preview<'p, 'e> {
    estate: &'p mut Estate<'e>,
    declared: &'p Declared,
    caller: Caller,
    /// The spec in the cluster, if there is one that can be read.
    live_spec: Option<SecretSourceSpec>,
    ca: ThrowawayCa,
    diff: Diff,
}

impl Preview<'_, '_> {
    async fn run(&mut self, now: Timestamp) -> Result<(), Fault> {
        let live = self.estate.source(&self.declared.owner).await?;
        self.live_spec = live.as_ref().and_then(|live| live.spec().ok());
        self.check_edit()?;
        let mut blank = self.blank_observation(live.as_ref());
        if blank.spec.suspend == Some(true) {
            self.diff.suspended = true;
            return Ok(());
        }
        for (name, source) in &self.declared.spec.sources {
            if let Role::Fetched(Fetched::PublicRoots) = source.role() {
                self.cannot_see(format!("source {name}: only the controller's Pod has its public roots"));
                blank.stand_ins.insert(name.clone(), Err(Fault::pending(UNSEEN)));
            }
        }
        let namespaces = self.namespaces().await?;
        let run = dry_run::run(self, blank, &namespaces, now).await?;
        self.record(&run);
        self.estate.remember(&run);
        Ok(())
    }

    /// The one rule of the API server on an edit that would otherwise show as a change. [`Estate::source`] has the other.
    fn check_edit(&self) -> Result<(), Fault> {
        match (self.live_spec.as_ref().and_then(SecretSourceSpec::cluster_issuer), self.declared.spec.cluster_issuer())
        {
            (Some(old), Some(new)) if old != new => {
                Err(Fault::stalled(Reason::InvalidSpec, "spec.issuer.from cannot be changed"))
            }
            _ => Ok(()),
        }
    }

    /// What the controller would start from once the manifest has been applied.
    fn blank_observation(&mut self, live: Option<&SourceObject>) -> Observed {
        let Declared { owner, spec, templates, requests } = self.declared;
        let mut blank =
            Observed::new(owner.clone(), spec.clone(), templates.clone(), self.estate.cluster_domain.clone());
        if let Some(live) = live {
            let has_new_spec = self.live_spec.as_ref() != Some(spec);
            let has_new_request = requests.iter().any(|(name, value)| live.requests.get(name) != Some(value));
            self.diff.edited = has_new_spec || has_new_request;
            blank.uid = live.uid.to_string();
            blank.generation = live.generation.saturating_add(has_new_spec.into());
            blank.requests = live.requests.clone();
            blank.previous = live.status();
        }
        blank.requests.extend(requests.clone());
        blank
    }

    async fn namespaces(&mut self) -> Result<Namespaces, Fault> {
        let Declared { owner, spec, .. } = self.declared;
        let Some(selection) = &spec.namespaces else { return Ok(Namespaces::new()) };
        let old_selection = self.live_spec.as_ref().and_then(|spec| spec.namespaces.as_ref());
        let live = self.estate.live_namespaces().await?;
        let mut found = Namespaces::new();
        for namespace in live.iter().filter(|namespace| !namespace.is_terminating) {
            if old_selection.is_some_and(|old| namespace.matches(old)) {
                found.insert(namespace.name.clone(), Standing::Left);
            }
        }
        let applied = self.estate.with_declared_namespaces(live);
        if !applied.contains_key(&owner.namespace) {
            let message = format!("its home namespace {} does not exist; create it", owner.namespace);
            return Err(Fault::waiting(Reason::HomeMissing, message));
        }
        for namespace in applied.into_values().filter(|each| !each.is_terminating && each.matches(selection)) {
            found.insert(Arc::clone(&namespace.name), Standing::Selected);
        }
        Ok(found)
    }

    fn record(&mut self, run: &DryRun) {
        for part in std::iter::once(&run.main).chain(&run.copies) {
            self.diff.changes.extend(changes::between(&part.before, &part.after));
            self.diff.edited |= self.estate.edits_source_of(&part.before);
            for (object, _) in part.before.unreadable.iter().filter(|(_, fault)| fault.is_pending()) {
                self.cannot_see(format!("{object}: you may not read it"));
            }
        }
        findings::add(run, &mut self.diff);
        self.diff.rotations = run.status.rotations.iter().filter(|each| each.phase != Phase::Idle).cloned().collect();
    }

    fn cannot_see(&mut self, what: String) {
        self.diff.unseen.insert(what);
    }
}

impl World for Preview<'_, '_> {
    async fn observe(&self, blank: Observed) -> Result<Observed, Fault> {
        self.estate.observe(blank, self.live_spec.as_ref()).await
    }

    async fn answer(&mut self, task: &AnyTask, observed: &mut Observed) -> AnyReply {
        self.reply_to(task, observed).await
    }
}
