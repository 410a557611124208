//! Writes the instructions that tell the user how to deploy the Component with each tool.

use super::{
    Migration, Patch,
    files::{POST_RENDERER, SOURCES},
};
use crate::{
    api::{TargetKind, TargetShape},
    cluster::targets::descriptor,
    manifests::bundles::target_kind,
};

/// The labels in which charts record the name of their release.
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

const ARGO_CD_ADVICE: &str = "
   The sync that migrates would delete each caBundle once, so give the Application's spec this first.
     syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}
     ignoreDifferences:";

const THREE_WAY_MERGE_WARNING: &str = "

   A three-way merge (Helm 3, also inside Flux; client-side `kubectl apply`) deletes a caBundle once when it leaves
   the manifests. The Pin policy prevents that; without it, admissions can fail until the controller has repaired it.";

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

        // These two remarks apply only if the Component removes a trust bundle.
        let mut argo_cd_advice = String::new();
        let mut merge_warning = "";
        let ignored: Vec<_> = self.patches.iter().filter_map(ignore_differences_entry).collect();
        if !ignored.is_empty() {
            argo_cd_advice = format!("{ARGO_CD_ADVICE}\n{}", ignored.join("\n"));
            merge_warning = THREE_WAY_MERGE_WARNING;
        }
        format!(
            "Next steps

1. If the release is running, have its Secrets adopted first. The upgrade would delete any that are not.
     kubectl apply --server-side --field-manager=helm -f {sources}
     kubectl wait --for=condition=Ready -f {sources}

2. Deploy the chart through the Component.

   Argo CD: a Component cannot attach to a `chart:` source. Point the Application at a folder with this
   kustomization.yaml, and set `kustomize.buildOptions: --enable-helm` in argocd-cm.
     helmCharts:
       - {{name: CHART, repo: URL, version: VERSION, releaseName: {release}, namespace: {namespace}, valuesFile: values.yaml, includeCRDs: true}}
     components:
       - {yaml_folder}  # relative to that folder{argo_cd_advice}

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

/// Returns the line of Argo CD's `ignoreDifferences` for a patch that removes trust bundles, and `None` for any other.
fn ignore_differences_entry(patch: &Patch) -> Option<String> {
    let object = patch.object;
    let paths = jq_paths(target_kind(object)?, &patch.fields).join("', '");
    let (group, kind, name) = (object.group(), object.kind(), object.name());
    Some(format!("       - {{group: '{group}', kind: {kind}, name: {name}, jqPathExpressions: ['{paths}']}}"))
}

/// Returns jq expressions that select the bundles in `fields`.
fn jq_paths(kind: TargetKind, fields: &[String]) -> Vec<String> {
    let path = descriptor(kind).path;
    match kind.shape() {
        TargetShape::Single => vec![format!(".{path}.caBundle")],
        TargetShape::Keys => {
            let prefix = format!("{path}.");
            let keys = fields.iter().map(|field| field.strip_prefix(&prefix).unwrap_or(field));
            keys.map(|key| format!(".{path}[\"{key}\"]")).collect()
        }
        TargetShape::Webhooks => vec![format!(".{path}[]?.clientConfig.caBundle")],
    }
}

/// Quotes `text` for a POSIX shell, if it needs quotes.
fn shell_quote(text: &str) -> String {
    let is_safe = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_safe { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
