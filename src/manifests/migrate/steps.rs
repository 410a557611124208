//! Writes the instructions that tell the user how to deploy the Component with each tool.

use super::{
    Migration, Patch,
    files::{POST_RENDERER, SOURCES},
};
use crate::{
    api::annotations::ALLOW,
    manifests::{bundles::target_kind, shell::shell_quote},
};

/// The labels in which charts record the name of their release.
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

const CONSENT_ADVICE: &str = "
   The objects that `kubectl annotate` names above need that annotation one commit earlier, or they lose their
   caBundle for a moment.";

const THREE_WAY_MERGE_WARNING: &str = "

   A three-way merge (Helm 3, also inside Flux; client-side `kubectl apply`) deletes a caBundle once when it leaves
   the manifests. The Pin policy prevents that, and so does kubectl's --server-side. Without either, admissions can
   fail until the controller has repaired it.";

impl Migration<'_> {
    /// `out` is the Component's folder, as the user named it.
    pub fn next_steps(&self, out: &str) -> String {
        let out = out.trim_end_matches('/');
        let namespace = &self.options.namespace;
        let release = shell_quote(self.release_name().unwrap_or("RELEASE"));
        let explicit_path = if out.starts_with(['/', '.']) { out.into() } else { format!("./{out}") };
        let shell_folder = shell_quote(&explicit_path);
        let yaml_folder = serde_json::Value::from(out);
        let sources = shell_quote(&format!("{out}/{SOURCES}"));
        let script = shell_quote(&format!("{explicit_path}/{POST_RENDERER}"));
        let upgrade = format!("helm upgrade --install {release} CHART -n {namespace} --take-ownership --post-renderer");

        let hand_over: String = self.hand_over.iter().map(|step| format!("\n{step}\n")).collect();
        let consents: String = self.patches.iter().filter_map(|patch| consent_command(patch, namespace)).collect();
        let consent_advice = if consents.is_empty() { "" } else { CONSENT_ADVICE };
        let removes_bundle = self.patches.iter().any(|patch| target_kind(patch.object).is_some());
        let merge_warning = if removes_bundle { THREE_WAY_MERGE_WARNING } else { "" };
        format!(
            "Next steps
{hand_over}
1. If the release is running, have its Secrets adopted first. The upgrade would delete any that are not.{consents}
     kubectl apply --server-side --field-manager=helm -f {sources}
     kubectl wait --for=condition=Ready -f {sources}

   With only git, under Argo CD: install the health check for SecretSources (packaging/argocd-cm.yaml), and go to
   step 2. One commit is then enough, because the sync waits for the adoption. Without the health check it does not
   wait, and prunes the Secrets if the controller is slow.{consent_advice}

2. Deploy the chart through the Component.

   Argo CD: a Component cannot attach to a `chart:` source. Point the Application at a folder with this
   kustomization.yaml, and set `kustomize.buildOptions: --enable-helm` in argocd-cm.
     helmCharts:
       - {{name: CHART, repo: URL, version: VERSION, releaseName: {release}, namespace: {namespace}, valuesFile: values.yaml, includeCRDs: true}}
     components:
       - {yaml_folder}  # relative to that folder

   Flux: add {SOURCES} to the Kustomization that holds the HelmRelease (for a running release, one
   commit earlier: that is step 1). Then copy the list `patches` of kustomization.yaml to the HelmRelease.
     spec:
       postRenderers:
         - kustomize:
             patches: [...]

   Helm 4:
     HELM_PLUGINS={shell_folder} {upgrade} secretsource
   Helm 3.17 or later:
     {upgrade} {script}{merge_warning}

3. In CI, catch what a newer chart adds.
     helm template {release} CHART -n {namespace} | secretsource check - --component {shell_folder}
"
        )
    }

    fn release_name(&self) -> Option<&str> {
        self.first.iter().find_map(|object| RELEASE_LABELS.iter().find_map(|key| object.label(key)))
    }
}

/// Returns a line with the command that lets the controller take a bundle over before the patch removes it. That is
/// `None` for an object that needs no grant.
fn consent_command(patch: &Patch, release_namespace: &str) -> Option<String> {
    let object = patch.object;
    let annotation = shell_quote(&format!("{ALLOW}={}", patch.grants()?));
    let namespace = shell_quote(object.namespace().unwrap_or(release_namespace));
    let (kind, name) = (object.kind(), shell_quote(object.name()));
    Some(format!("\n     kubectl annotate --overwrite -n {namespace} {kind} {name} {annotation}"))
}
