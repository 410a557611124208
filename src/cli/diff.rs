//! `secretsource diff` prints what [`diff`] finds.

use std::{path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{
    ClusterArgs, Error, block_on,
    output::{BAD, BOLD, Format, GOOD, PENDING, counted, print_line, sanitise, styled},
    status::describe_rotation,
    vault_env,
};
use crate::{
    cluster::Cluster,
    manifests::{Declarations, Finding},
    model::Listed,
    preview::diff::{Action, Diff, ObjectChange, diff},
    providers::OwnVault,
};

#[derive(clap::Args)]
pub struct Args {
    /// The manifests that you plan to apply. Give files, folders, or - for standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The namespace for objects that do not set one. Default: the namespace of the kubeconfig context.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: Option<String>,
    /// Read this VaultConnection's values from the Vault at VAULT_ADDR, even though the connection has another address.
    /// You can repeat this flag.
    #[arg(long, value_name = "NAME", value_parser = super::parse_object_name)]
    vault_connection: Vec<String>,
    /// The cluster's DNS domain. It must match the controller's, or certificates for Services will seem to change.
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local", value_parser = super::parse_cluster_domain)]
    cluster_domain: String,
    /// How to print the changes.
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    let session = if args.vault_connection.is_empty() {
        vault_env::session()?
    } else {
        Some(vault_env::required_session("--vault-connection")?)
    };
    let own_vault = OwnVault { session, connections: args.vault_connection.clone() };
    block_on(async {
        let config = cluster.config().await?;
        let declarations =
            Declarations::read(&args.files, args.namespace.as_ref().unwrap_or(&config.default_namespace));
        let diffs = diff(&Cluster::connect(config)?, &declarations, own_vault, &args.cluster_domain).await?;
        let findings = &declarations.findings;
        match args.output {
            Format::Json => print_line(format_args!("{:#}", json!({"items": diffs, "findings": findings})))?,
            Format::Text => print_line(text(&diffs, findings).join("\n"))?,
        }
        let is_quiet = findings.is_empty() && !diffs.iter().any(Diff::has_effect);
        Ok(if is_quiet { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

fn text(diffs: &[Diff], findings: &[Finding]) -> Vec<String> {
    let mut lines: Vec<_> = findings.iter().map(|finding| styled(BAD, finding)).collect();
    for diff in diffs {
        let title = styled(BOLD, format_args!("{} {}", diff.kind, qualified(&diff.namespace, &diff.name)));
        lines.push(match (diff.suspended, diff.has_effect(), diff.unseen.is_empty()) {
            (true, ..) => format!("{title}: suspended, so nothing changes"),
            (false, true, _) => title,
            (false, false, true) => format!("{title}: no change"),
            (false, false, false) => format!("{title}: no change that you can see"),
        });
        lines.extend(details(diff).iter().map(|line| format!("  {line}")));
    }
    let affected = diffs.iter().filter(|diff| diff.has_effect()).count();
    let mut verdict = format!("{affected} of {} would change or fail", counted(diffs.len(), "object"));
    let unseen = diffs.iter().filter(|diff| !diff.unseen.is_empty()).count();
    if unseen > 0 {
        verdict += &format!("; {unseen} could not be seen in full");
    }
    if !findings.is_empty() {
        verdict += &format!("; {} in the manifests", counted(findings.len(), "finding"));
    }
    lines.push(verdict);
    lines
}

fn details(diff: &Diff) -> Vec<String> {
    let mut lines = Vec::new();
    for group in groups(&diff.changes) {
        lines.append(&mut group.lines());
    }
    lines.extend(diff.events.iter().map(|event| sanitise(&format!("* {}: {}", event.reason, event.message))));
    for rotation in &diff.rotations {
        lines.push(format!("* the rotation of source {} is then {}", rotation.source, describe_rotation(rotation)));
    }
    for fault in &diff.faults {
        lines.push(styled(BAD, sanitise(&format!("! {}: {}", fault.reason, fault.message))));
    }
    lines.extend(diff.unseen.iter().map(|what| styled(PENDING, sanitise(&format!("? cannot see {what}")))));
    lines
}

/// The same change in one or more namespaces.
struct Group<'g> {
    change: &'g ObjectChange,
    namespaces: Vec<&'g str>,
}

fn groups(changes: &[ObjectChange]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group> = Vec::new();
    for change in changes {
        match groups.iter_mut().find(|group| group.change.is_like(change)) {
            Some(group) => group.namespaces.push(&change.namespace),
            None => groups.push(Group { change, namespaces: vec![&change.namespace] }),
        }
    }
    groups
}

impl Group<'_> {
    fn lines(&self) -> Vec<String> {
        let ObjectChange { kind, namespace, name, action, keys, labels, annotations, owners } = self.change;
        let object = match self.namespaces.as_slice() {
            [_] => format!("{kind} {}", qualified(namespace, name)),
            many => format!("{kind} {name} in {} namespaces ({})", many.len(), Listed(many)),
        };
        let mut lines = vec![match action {
            Action::Create => styled(GOOD, format_args!("+ {object}")),
            Action::Update => styled(PENDING, format_args!("~ {object}")),
            Action::Claim => styled(PENDING, format_args!("~ {object}: taken over")),
            Action::Release => styled(PENDING, format_args!("~ {object}: released; it keeps its data")),
            Action::Restart => styled(PENDING, format_args!("~ {object}: rolled out")),
            Action::Delete => styled(BAD, format_args!("- {object}")),
        }];
        for (what, names) in [("", keys), ("label ", labels), ("annotation ", annotations)] {
            for (sign, style, list) in
                [('+', GOOD, &names.added), ('~', PENDING, &names.changed), ('-', BAD, &names.removed)]
            {
                lines
                    .extend(list.iter().map(|name| styled(style, format_args!("    {sign} {what}{}", sanitise(name)))));
            }
        }
        if *owners {
            lines.push(styled(PENDING, "    ~ owner references"));
        }
        lines
    }
}

fn qualified(namespace: &str, name: &str) -> String {
    sanitise(&if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") })
}
