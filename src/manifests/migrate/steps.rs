//! Writes the steps that deploy the Component with the tool in use.

use serde_json::Value;

use super::{
    Migration, Tool,
    commands::{consent_command, has_ready_condition, policy_commands, wait_commands},
    files::{DUMMY_VALUES, POST_RENDERER, SOURCES},
};
use crate::manifests::{
    bundles::target_kind,
    convert::{Stage, Step},
    shell::shell_quote,
};

/// The labels in which charts record the name of their release.
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

const THREE_WAY_MERGE_WARNING: &str = "Helm 3 deletes a caBundle once when it leaves the manifests, and admissions can \
    fail until the controller has repaired it. The Pin policy prevents that.";

const ONLY_WITH_CHART: &str = "The last two steps apply only if a chart renders these objects.\n\
    If none does, add the Component to `components` in the kustomization.yaml that lists them.";

const HEALTH_CHECK: &str = "Install the health check for SecretSources (packaging/argocd-cm.yaml).";
const ONE_COMMIT: &str = "One commit is then enough for a running release, because the sync waits for the adoption. \
    Without the health check it does not wait, and prunes the Secrets if the controller is slow.";

/// How the user named the things that the commands need.
pub struct Invocation<'a> {
    /// The Component's folder.
    pub out: &'a str,
    pub release: Option<&'a str>,
    /// The chart and its options, as arguments of `helm`. Without them, the commands say `CHART`.
    pub chart_arguments: Vec<String>,
    /// The user gave values that `chart_arguments` leaves out, because they may be secret.
    pub hides_values: bool,
}

/// A sentence or two, and the commands or the YAML that go with them.
struct Instruction {
    text: String,
    lines: Vec<String>,
}

impl Instruction {
    fn new<const N: usize>(text: &str, lines: [String; N]) -> Self {
        Self { text: text.into(), lines: lines.into() }
    }
}

impl From<&Step> for Instruction {
    fn from(step: &Step) -> Self {
        Self { text: step.explanation.clone(), lines: step.commands.clone() }
    }
}

struct Steps<'a> {
    migration: &'a Migration<'a>,
    out: &'a str,
    /// These four are quoted for a shell.
    folder: String,
    sources: String,
    release: String,
    chart: String,
}

impl Migration<'_> {
    /// Whether Secrets must be taken over from another operator.
    fn has_hand_over(&self) -> bool {
        self.hand_over.iter().any(|step| step.stage != Stage::Preparation)
    }

    pub fn next_steps(&self, invocation: &Invocation) -> String {
        let mut text = String::from("Next steps\n");
        if self.converts_objects && invocation.chart_arguments.is_empty() {
            text += &format!("\n{ONLY_WITH_CHART}\n");
        }
        for (index, Instruction { text: explanation, lines }) in Steps::new(self, invocation).all().iter().enumerate() {
            text += &format!("\n{}. {}\n", index + 1, wrap(explanation));
            text.extend(lines.iter().map(|line| format!("     {line}\n")));
        }
        if self.converts_objects && !self.has_hand_over() {
            text += "\nIf another operator already serves these objects, run this again with --existing for the hand-over.\n";
        }
        if invocation.hides_values {
            text += "\nAdd your `--set` flags and piped values to the Helm commands. They may be secret, so they are not shown.\n";
        }
        if self.options.tool.is_none() && self.tool == Tool::Helm {
            text += "\nThese are the steps for Helm. If Argo CD or Flux deploys this, run it again with --tool.\n";
        }
        text
    }
}

impl<'a> Steps<'a> {
    fn new(migration: &'a Migration<'a>, invocation: &Invocation<'a>) -> Self {
        let out = invocation.out.trim_end_matches('/');
        let folder = if out.starts_with(['/', '.']) { out.into() } else { format!("./{out}") };
        let labelled =
            || migration.first.iter().find_map(|object| RELEASE_LABELS.iter().find_map(|key| object.label(key)));
        let mut arguments: Vec<_> = invocation.chart_arguments.iter().map(|argument| shell_quote(argument)).collect();
        if arguments.is_empty() {
            arguments.push("CHART".into());
        }
        if migration.sops.is_some() {
            arguments.push(format!("-f {}", shell_quote(&format!("{out}/{DUMMY_VALUES}"))));
        }
        Self {
            migration,
            out,
            folder: shell_quote(&folder),
            sources: shell_quote(&format!("{out}/{SOURCES}")),
            release: shell_quote(invocation.release.or_else(labelled).unwrap_or("RELEASE")),
            chart: format!("{} -n {}", arguments.join(" "), migration.options.namespace),
        }
    }

    fn all(&self) -> Vec<Instruction> {
        let of_stage =
            |stage| self.migration.hand_over.iter().filter(move |step| step.stage == stage).map(Instruction::from);
        let mut steps = Vec::from_iter(self.vault_policy());
        steps.extend(of_stage(Stage::Preparation));
        steps.extend(of_stage(Stage::BeforeAdoption));
        steps.extend(self.consents());
        if !self.migration.manifests.is_empty() {
            steps.extend(self.adoption());
        }
        steps.extend(of_stage(Stage::AfterAdoption));
        steps.extend(self.deployment());
        let check =
            format!("helm template {} {} | secretsource check - --component {}", self.release, self.chart, self.folder);
        steps.push(Instruction::new("In CI, catch what a newer chart adds or changes.", [check]));
        steps
    }

    fn vault_policy(&self) -> Option<Instruction> {
        let lines: Vec<_> = self
            .migration
            .vault_reads
            .iter()
            .flat_map(|(namespace, reads)| policy_commands(namespace, reads))
            .collect();
        let text = "Let the controller read these paths, unless its role in Vault may already. The policy is for KV \
                    version 2; for version 1, take `data/` out. The second command replaces the role's policies, so if \
                    the role exists, add those that it has to `token_policies`. The cluster also needs a VaultConnection named `default`.";
        (!lines.is_empty()).then(|| Instruction { text: text.into(), lines })
    }

    fn consents(&self) -> Option<Instruction> {
        let namespace = &self.migration.options.namespace;
        let lines: Vec<_> =
            self.migration.patches.iter().filter_map(|patch| consent_command(patch, namespace)).collect();
        let text = "If the release is running, let the controller take these bundles over. With only git, commit the \
                    annotations first. Without them, the objects lose their bundle for a moment.";
        (!lines.is_empty()).then(|| Instruction { text: text.into(), lines })
    }

    fn adoption(&self) -> Vec<Instruction> {
        let sources = &self.sources;
        // A connection may have no status, so only the SecretSources are waited for.
        let wait = if self.migration.manifests.iter().all(has_ready_condition) {
            vec![format!("kubectl wait --for=condition=Ready -f {sources}")]
        } else {
            wait_commands(&self.migration.manifests)
        };
        let by_kubectl = |text: &str, manager: &str| {
            let apply = format!("kubectl apply --server-side --field-manager={manager} -f {sources}");
            Instruction { text: text.into(), lines: [vec![apply], wait.clone()].concat() }
        };
        let adopt = "If the release is running, have its Secrets adopted. The upgrade would delete any that are not.";
        // While another operator is stopped or detached, a sync from git would undo that.
        match (self.migration.tool, self.migration.has_hand_over()) {
            (Tool::Helm, _) => vec![by_kubectl(adopt, "helm")],
            (Tool::ArgoCd, true) => vec![by_kubectl(adopt, "argocd-controller"), Instruction::new(HEALTH_CHECK, [])],
            (Tool::ArgoCd, false) => vec![Instruction::new(&format!("{HEALTH_CHECK} {ONE_COMMIT}"), [])],
            (Tool::Flux, true) => vec![by_kubectl(adopt, "kustomize-controller")],
            (Tool::Flux, false) => {
                let text = format!(
                    "Add {SOURCES} to the Kustomization that holds the HelmRelease. If the release is running, commit \
                     that by itself and wait, because the upgrade would delete any Secret that is not adopted."
                );
                vec![Instruction { text, lines: wait }]
            }
        }
    }

    fn deployment(&self) -> Vec<Instruction> {
        let Self { release, chart, folder, .. } = self;
        let mut steps = Vec::new();
        if self.migration.sops.is_some() {
            let text = format!(
                "From now on, give the chart {}/{DUMMY_VALUES} in place of the SOPS file. After you edit that file, run \
                 this command again.",
                self.out
            );
            steps.push(Instruction::new(&text, []));
        }
        let removes_bundle = self.migration.patches.iter().any(|patch| target_kind(patch.object).is_some());
        let with_warning =
            |text: &str| if removes_bundle { format!("{text} {THREE_WAY_MERGE_WARNING}") } else { text.to_owned() };
        let upgrade = format!("helm upgrade --install {release} {chart} --take-ownership --post-renderer");
        let namespace = &self.migration.options.namespace;
        steps.push(match self.migration.tool {
            Tool::Helm => Instruction::new(
                &with_warning("Deploy the chart through the Component: first is Helm 4, second Helm 3.17 or later."),
                [format!("HELM_PLUGINS={folder} {upgrade} secretsource"), format!("{upgrade} {folder}/{POST_RENDERER}")],
            ),
            Tool::ArgoCd => Instruction::new(
                "A Component cannot attach to a `chart:` source. So set `kustomize.buildOptions: --enable-helm` in \
                 argocd-cm, and point the Application at a folder with this kustomization.yaml.",
                [
                    "helmCharts:".into(),
                    format!(
                        "  - {{name: CHART, repo: URL, version: VERSION, releaseName: {release}, namespace: {namespace}, \
                         valuesFile: values.yaml, includeCRDs: true}}"
                    ),
                    "components:".into(),
                    format!("  - {}  # relative to that folder", Value::from(self.out)),
                ],
            ),
            Tool::Flux => Instruction::new(
                &with_warning(&format!("With {SOURCES} in git, copy the list `patches` of kustomization.yaml to the HelmRelease.")),
                ["spec:", "  postRenderers:", "    - kustomize:", "        patches: [...]"].map(String::from),
            ),
        });
        steps
    }
}

/// Breaks a text after each sentence, and indents the later lines to stand under the first.
fn wrap(text: &str) -> String {
    text.replace(". ", ".\n   ")
}
