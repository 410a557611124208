//! Makes sure that a SecretSource is applied before the objects that it takes over are changed or needed.
//!
//! An *early hook* runs before the other objects of a release are applied. If it needs a Secret, it would wait for ever
//! in a new cluster. So under Helm the SecretSource becomes an earlier hook itself. Argo CD does not show the health or
//! the drift of a hook, so there the hooks move into the sync, behind the SecretSources and before everything else.
//! Flux applies the SecretSources beside the release, and needs neither.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{group::Group, renders::Renders, tool::Tool, variables::Variable, workloads::referenced_secrets};
use crate::manifests::{
    Object,
    object::{ARGO_CD_HOOK, HELM_HOOK},
    patch::Patch,
    report::Report,
    waves::{SYNC_WAVE, wave_before},
};

const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";

pub struct SyncOrder<'a> {
    tool: Tool,
    objects: &'a [Object],
    /// The place of the earliest hook that needs a Secret, by the Secret's namespace and name.
    needed_at: BTreeMap<(&'a str, &'a str), i32>,
    /// The places of all early hooks. A *place* is a hook's weight or wave.
    places: BTreeSet<i32>,
    /// The wave of the earliest object that is no hook, or 0 if that is earlier.
    first_wave: i32,
}

impl<'a> SyncOrder<'a> {
    pub fn new(renders: &'a Renders, variables: &[Variable<'a>], tool: Tool) -> Self {
        let objects = renders.first.as_slice();
        let ordinary = objects.iter().filter(|object| phases(object, tool).is_empty());
        let first_wave = ordinary.filter_map(|object| number(object, SYNC_WAVE)).fold(0, i32::min);
        let early_hooks: Vec<_> = objects.iter().filter(|object| is_early_hook(object, tool)).collect();
        let places = early_hooks.iter().map(|hook| place(hook, tool)).collect();

        let referenced = early_hooks
            .iter()
            .flat_map(|hook| referenced_secrets(hook.root.get("spec")).into_iter().map(|name| (*hook, name)));
        let patched = variables.iter().map(|variable| (variable.object, variable.secret_name));
        let mut needed_at = BTreeMap::new();
        for (hook, name) in referenced.chain(patched.filter(|(object, _)| is_early_hook(object, tool))) {
            let earliest = needed_at.entry((renders.namespace_of(hook), name)).or_insert(i32::MAX);
            *earliest = place(hook, tool).min(*earliest);
        }
        Self { tool, objects, needed_at, places, first_wave }
    }

    /// Returns the place of the earliest hook that needs a Secret of the group.
    fn first_need(&self, group: &Group) -> Option<i32> {
        group.secrets.iter().filter_map(|secret| self.needed_at.get(&(secret.namespace, secret.name()))).min().copied()
    }

    /// Returns the annotations that give the group's SecretSource its turn.
    pub fn annotations(&self, group: &Group, report: &mut Report) -> Value {
        let mut annotations = json!({});
        let mut wave = wave_before_own_objects(group);
        match (self.first_need(group), self.tool) {
            (Some(place), Tool::Helm) => {
                annotations[HELM_HOOK] = "pre-install,pre-upgrade".into();
                annotations[HELM_HOOK_WEIGHT] = place.saturating_sub(1).to_string().into();
                // Helm would delete it if an earlier release had it as an ordinary object.
                annotations["helm.sh/resource-policy"] = "keep".into();
                let message = "is needed by a hook, so its SecretSource is an earlier hook; Helm 3 does not see that, \
                               so with it apply secretsources.yaml first in a new cluster";
                group.secrets.iter().take(1).for_each(|secret| report.note(secret.object, message));
            }
            (Some(_), Tool::ArgoCd) => wave = wave.min(self.wave_in_sync(i32::MIN).saturating_sub(1)),
            (Some(_), Tool::Flux) | (None, _) => {}
        }
        annotations[SYNC_WAVE] = wave.to_string().into();
        annotations
    }

    /// For Argo CD, makes the patches that move each early hook which needs one of the groups into the sync. The hooks
    /// after it move too, so that they keep their order. Replaced Secrets are left out, as they are deleted.
    pub fn move_hooks(&self, groups: &[Group], report: &mut Report) -> Vec<Patch<'a>> {
        let first_need = groups.iter().filter_map(|group| self.first_need(group)).min();
        let Some(first_need) = first_need.filter(|_| self.tool == Tool::ArgoCd) else { return Vec::new() };
        let deleted: BTreeSet<_> = groups.iter().flat_map(|group| &group.secrets).map(|s| s.object.id()).collect();
        let mut patches = Vec::new();
        for object in self.objects.iter().filter(|object| is_early_hook(object, self.tool)) {
            if place(object, self.tool) < first_need || deleted.contains(&object.id()) {
                continue;
            }
            let phases = phases(object, self.tool).into_iter();
            let phases: BTreeSet<_> = phases.map(|phase| if phase == "PreSync" { "Sync" } else { phase }).collect();
            let wave = self.wave_in_sync(place(object, self.tool)).to_string();
            let annotations = json!({ARGO_CD_HOOK: Vec::from_iter(phases).join(","), SYNC_WAVE: wave});
            patches.push(Patch { object, body: json!({"metadata": {"annotations": annotations}}), fields: Vec::new() });
            report.note(object, "is a hook that now runs early in the sync, once the SecretSources are Ready");
        }
        patches
    }

    fn wave_in_sync(&self, place: i32) -> i32 {
        let later_places = i32::try_from(self.places.range(place..).count()).unwrap_or(i32::MAX);
        self.first_wave.saturating_sub(later_places)
    }
}

/// The sync that migrates prunes each Secret and changes each target in that object's own wave, so the controller must
/// have taken them over in an earlier one.
fn wave_before_own_objects(group: &Group) -> i32 {
    let secrets = group.secrets.iter().map(|secret| secret.object);
    let targets = group.targets.iter().map(|target| target.bundle.object);
    wave_before(secrets.chain(targets))
}

/// Returns the phases in which a hook runs, under Argo CD's names. Argo CD prefers its own annotation to Helm's.
fn phases(object: &Object, tool: Tool) -> Vec<&str> {
    if let Some(own) = object.annotation(ARGO_CD_HOOK).filter(|_| tool == Tool::ArgoCd) {
        return own.split(',').map(str::trim).collect();
    }
    let helm_hooks = object.annotation(HELM_HOOK).into_iter().flat_map(|list| list.split(','));
    let to_phase = |hook: &str| match hook.trim() {
        "pre-install" | "pre-upgrade" => Some("PreSync"),
        "post-install" | "post-upgrade" => Some("PostSync"),
        "pre-delete" => Some("PreDelete"),
        "post-delete" => Some("PostDelete"),
        _ => None,
    };
    helm_hooks.filter_map(to_phase).collect()
}

/// Helm runs no `pre-upgrade` hook in a new cluster, but Argo CD does.
fn is_early_hook(object: &Object, tool: Tool) -> bool {
    match tool {
        Tool::ArgoCd => phases(object, tool).contains(&"PreSync"),
        Tool::Helm | Tool::Flux => object.annotation(HELM_HOOK).is_some_and(|hooks| hooks.contains("pre-install")),
    }
}

fn place(hook: &Object, tool: Tool) -> i32 {
    let wave = number(hook, SYNC_WAVE).filter(|_| tool == Tool::ArgoCd);
    wave.or_else(|| number(hook, HELM_HOOK_WEIGHT)).unwrap_or(0)
}

fn number(object: &Object, annotation: &str) -> Option<i32> {
    object.annotation(annotation)?.trim().parse().ok()
}
