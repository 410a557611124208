//! Reports where a converted Certificate needs care when it is deployed.

use std::collections::BTreeMap;

use super::{draft::Draft, inventory::is_cert_managers, output::KEYSTORE};
use crate::manifests::{
    Object,
    convert::{Estate, place::Place},
    object::{ARGO_CD_HOOK, HELM_HOOK},
    report::Report,
};

/// These hooks run before the other objects of a release are applied.
const EARLY_HOOKS: [&str; 2] = ["pre-install", "PreSync"];

pub fn report_caveats<'d>(estate: &Estate, drafts: impl Iterator<Item = &'d Draft<'d, 'd>>, report: &mut Report) {
    let early_users = secrets_of_early_hooks(estate);
    for Draft { certificate, output, .. } in drafts {
        let object = certificate.object;
        if output.has_key(KEYSTORE) {
            let message = "the controller writes both stores anew, with the same key and certificates; the entries of \
                the truststore get other aliases";
            report.note_at(object, "spec.keystores.pkcs12", message);
        }
        if object.annotation(HELM_HOOK).is_some() {
            let message =
                "is a Helm hook, which a post-renderer of Helm 3 never sees; use Helm 4 or kustomize's helmCharts";
            report.note(object, message);
        }
        let Some(hook) = early_users.get(&certificate.secret) else { continue };
        let message = format!(
            "is a hook that needs the Secret of {object} before the release has made its SecretSource; in a new \
             cluster, apply secretsources.yaml first"
        );
        if estate.existing {
            report.note(hook, message);
        } else {
            report.problem(hook, message);
        }
    }
}

fn secrets_of_early_hooks<'a>(estate: &Estate<'a, '_>) -> BTreeMap<Place<'a>, &'a Object> {
    let mut hooks = BTreeMap::new();
    for object in estate.objects.iter().filter(|object| is_early_hook(object) && !is_cert_managers(object)) {
        let namespace = estate.place_of_object(object).namespace;
        object.root.get("spec").walk(&mut |path, node| {
            let names_secret = path.ends_with(".secretName") || (path.contains(".secret") && path.ends_with(".name"));
            if let Some(name) = node.text().filter(|_| names_secret) {
                hooks.insert(Place { namespace, name }, object);
            }
        });
    }
    hooks
}

fn is_early_hook(object: &Object) -> bool {
    let lists = [HELM_HOOK, ARGO_CD_HOOK].into_iter().filter_map(|key| object.annotation(key));
    lists.flat_map(|list| list.split(',')).any(|hook| EARLY_HOOKS.contains(&hook.trim()))
}
