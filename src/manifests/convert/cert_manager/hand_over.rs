//! Writes the steps that take Secrets and bundles from a running cert-manager.

use std::collections::{BTreeMap, BTreeSet};

use super::{injection::Injection, issuer::IssuerId};
use crate::manifests::convert::{PAUSE_SYNC, Stage, Step, place::Place};

/// What has been converted. Every name in it is a valid one, so none needs quotes in a command.
#[derive(Default)]
pub struct HandOver<'i, 'a> {
    pub injections: Vec<&'i Injection<'a>>,
    pub certificates: Vec<Place<'a>>,
    /// Those that nothing uses any more.
    pub issuers: Vec<IssuerId<'a>>,
}

impl HandOver<'_, '_> {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = vec![self.stop_injector(), self.release_secrets(), self.delete_issuers()];
        steps.retain(|step| !step.commands.is_empty());
        steps
    }

    fn stop_injector(&self) -> Step {
        let mut commands = Vec::new();
        for Injection { object, kind, annotations } in &self.injections {
            let removals: String = annotations.iter().map(|key| format!(" {key}-")).collect();
            commands.push(format!("kubectl annotate {kind} {}{removals}", object.name()));
        }
        let explanation = "Stop cert-manager's injector from writing the caBundles. Each keeps what it holds.";
        Step { stage: Stage::BeforeAdoption, explanation: explanation.into(), commands }
    }

    /// cert-manager can be set to own each Secret through its Certificate, and a plain deletion would take both.
    fn release_secrets(&self) -> Step {
        let explanation = format!(
            "Delete the Certificates so that their Secrets stay. {PAUSE_SYNC} If cert-manager is older than 1.17 and \
             has --enable-certificate-owner-ref, turn that off first."
        );
        let commands = deletions("certificates.cert-manager.io --cascade=orphan", self.certificates.iter().copied());
        Step { stage: Stage::BeforeAdoption, explanation, commands }
    }

    fn delete_issuers(&self) -> Step {
        let (mut namespaced, mut cluster_wide) = (Vec::new(), Vec::new());
        for id in &self.issuers {
            match id {
                IssuerId::Namespaced(place) => namespaced.push(*place),
                IssuerId::Cluster(name) => cluster_wide.push(*name),
            }
        }
        let mut commands = deletions("issuers.cert-manager.io", namespaced.into_iter());
        if !cluster_wide.is_empty() {
            let names = cluster_wide.join(" ");
            commands.push(format!("kubectl delete clusterissuers.cert-manager.io --ignore-not-found {names}"));
        }
        let explanation = "Delete cert-manager's issuers, unless a Certificate outside the input still uses them.";
        Step { stage: Stage::AfterAdoption, explanation: explanation.into(), commands }
    }
}

/// Returns one command for each namespace.
fn deletions<'a>(arguments: &str, places: impl Iterator<Item = Place<'a>>) -> Vec<String> {
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for place in places {
        names.entry(place.namespace).or_default().insert(place.name);
    }
    let mut commands = Vec::new();
    for (namespace, names) in names {
        let names = Vec::from_iter(names).join(" ");
        commands.push(format!("kubectl delete {arguments} --ignore-not-found -n {namespace} {names}"));
    }
    commands
}
