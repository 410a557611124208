//! Writes the text of the Component's files.

use crate::manifests::patch::Patch;
use serde_json::{Value, json};
use serde_saphyr::SerializeError;

use super::Migration;
use crate::manifests::emit::yaml;

/// Each YAML file starts with this line. It tells a later run that it may replace the file.
pub const HEADER: &str = "# Written by `secretsource migrate`, which replaces this file when it runs again.\n";
pub const KUSTOMIZATION: &str = "kustomization.yaml";
pub const SOURCES: &str = "secretsources.yaml";
pub const DUMMY_VALUES: &str = "dummy-values.yaml";
pub const HELM_PLUGIN: &str = "helm/plugin.yaml";
pub const POST_RENDERER: &str = "helm/post-render";

const POST_RENDERER_SCRIPT: &str = r#"#!/bin/sh
# A Helm post-renderer: passes a render through the Component above, without putting it on disk.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$(cd "$(dirname "$0")/.." && pwd)" "$work/component"
printf 'resources: [/dev/stdin]\ncomponents: [component]\n' >"$work/kustomization.yaml"
kubectl kustomize --load-restrictor LoadRestrictionsNone "$work"
"#;

/// Helm 4 takes a post-renderer only as a plugin.
const HELM_PLUGIN_MANIFEST: &str = "apiVersion: v1
name: secretsource
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/post-render
";

pub struct ComponentFile {
    /// The path within the Component's folder.
    pub path: &'static str,
    pub text: String,
    pub is_executable: bool,
}

impl ComponentFile {
    fn yaml(path: &'static str, text: &str) -> Self {
        Self { path, text: format!("{HEADER}{text}"), is_executable: false }
    }
}

impl Migration<'_> {
    /// Whether the Component would do nothing.
    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty() && self.patches.is_empty() && self.field_patches.is_empty()
    }

    pub fn files(&self) -> Result<Vec<ComponentFile>, SerializeError> {
        let secret_sources = self.manifests.iter().map(yaml).collect::<Result<Vec<_>, _>>()?;
        let mut files = vec![
            ComponentFile::yaml(KUSTOMIZATION, &self.kustomization()?),
            ComponentFile::yaml(SOURCES, &secret_sources.join("---\n")),
            ComponentFile::yaml(HELM_PLUGIN, HELM_PLUGIN_MANIFEST),
            ComponentFile { path: POST_RENDERER, text: POST_RENDERER_SCRIPT.into(), is_executable: true },
        ];
        if let Some(sops) = self.sops {
            files.push(ComponentFile::yaml(DUMMY_VALUES, &yaml(&sops.dummy_values(0))?));
        }
        Ok(files)
    }

    fn kustomization(&self) -> Result<String, SerializeError> {
        let mut entries = Vec::new();
        // These go first, because they count on the order of lists, which a strategic merge may change.
        let mut field_patches: Vec<_> = self.field_patches.iter().collect();
        field_patches.sort_by_key(|patch| (patch.object.id(), &patch.path));
        for patch in field_patches {
            entries.push(json!({"target": patch.target(), "patch": yaml(&json!(patch.operations()))?}));
        }
        let mut patches: Vec<_> = self.patches.iter().collect();
        patches.sort_by_key(|patch| (patch.object.id(), patch.deletes_object()));
        for patch in patches {
            entries.push(json!({"patch": yaml(&with_object_name(patch))?}));
        }
        let resources = if self.manifests.is_empty() { json!([]) } else { json!([SOURCES]) };
        yaml(&json!({
            "apiVersion": "kustomize.config.k8s.io/v1alpha1",
            "kind": "Component",
            "resources": resources,
            "patches": entries,
        }))
    }
}

/// A patch names its object itself and has no `target`. That makes kustomize fail if the chart drops the object.
fn with_object_name(Patch { object, body, .. }: &Patch) -> Value {
    let mut patch = body.clone();
    patch["apiVersion"] = object.api_version().into();
    patch["kind"] = object.kind().into();
    patch["metadata"]["name"] = object.name().into();
    if let Some(namespace) = object.namespace() {
        patch["metadata"]["namespace"] = namespace.into();
    }
    patch
}
