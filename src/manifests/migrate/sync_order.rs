//! Makes sure that a SecretSource is applied before the objects that it takes over are changed or needed.

use super::{group::Group, options::Options, renders::Renders, secrets::Secret, workloads::referenced_secrets};
use crate::manifests::report::Report;
use crate::manifests::{Object, object::HELM_HOOK};

/// Argo CD applies objects in the order of this annotation's number.
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const ARGO_CD_HOOK: &str = "argocd.argoproj.io/hook";
/// Workloads and webhook configurations are in wave 0 unless they say otherwise, and a SecretSource must come first.
const LATEST_WAVE: i32 = -1;
/// These hooks run before the other objects of a release are applied.
const EARLY_HOOKS: [&str; 2] = ["pre-install", "PreSync"];

/// Returns the wave for the SecretSource of a group. The sync that migrates prunes each Secret and changes each target
/// in that object's own wave, so the controller must have taken them over in an earlier one.
pub fn sync_wave(group: &Group) -> i32 {
    let secrets = group.secrets.iter().map(|secret| secret.object);
    let targets = group.targets.iter().map(|target| target.bundle.object);
    let waves = secrets.chain(targets).filter_map(|object| object.annotation(SYNC_WAVE)?.trim().parse().ok());
    waves.map(|wave: i32| wave.saturating_sub(1)).fold(LATEST_WAVE, i32::min)
}

/// Reports each hook that needs one of the Secrets before the SecretSource is applied. In a new cluster it would wait
/// for ever. A running release has the Secret already, so there it is only a note.
pub fn report_early_hooks(secrets: &[&Secret], renders: &Renders, options: &Options, report: &mut Report) {
    for hook in renders.first.iter().filter(|object| is_early_hook(object)) {
        let needed = referenced_secrets(hook.root.get("spec"));
        for secret in secrets {
            if secret.namespace != renders.namespace_of(hook) || !needed.contains(secret.name()) {
                continue;
            }
            let message = format!(
                "is a hook that needs {} before the release has made its SecretSource; in a new cluster, apply \
                 secretsources.yaml first",
                secret.object
            );
            if options.existing {
                report.note(hook, message);
            } else {
                report.problem(hook, message);
            }
        }
    }
}

fn is_early_hook(object: &Object) -> bool {
    let lists = [HELM_HOOK, ARGO_CD_HOOK].into_iter().filter_map(|key| object.annotation(key));
    lists.flat_map(|list| list.split(',')).any(|hook| EARLY_HOOKS.contains(&hook.trim()))
}
