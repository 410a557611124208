//! `secretsource render` prints the Secrets that sample values give, and on standard error why others cannot be made.

use std::{path::PathBuf, process::ExitCode};

use serde_json::{Value, json};

use super::{
    Error, block_on,
    output::{print_line, sanitise},
};
use crate::{
    api::Role,
    manifests::{self, Declarations, Declared, Samples},
    model::Owner,
    preview::render::{RenderedSecret, render},
};

#[derive(clap::Args)]
pub struct Args {
    /// The manifests that hold the SecretSources or ClusterSecretSources. Give files, folders, or - for standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A YAML or JSON file of sample values. List each source's fields under its name, as in `db: {user: web}`.
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    /// The namespace for objects that do not set one.
    #[arg(short, long, value_name = "NS", default_value = "default", value_parser = super::parse_namespace)]
    namespace: String,
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    let samples = args.values.as_deref().map(Samples::read).transpose()?.unwrap_or_default();
    let Declarations { sources, findings, .. } = &Declarations::read(&args.files, &args.namespace);
    if sources.is_empty() && findings.is_empty() {
        return Err("the manifests contain no SecretSource or ClusterSecretSource".into());
    }
    let mut faults: Vec<_> = findings.iter().map(ToString::to_string).collect();
    for declared in sources {
        let title = declared.owner.title();
        let rendering = block_on(async { Ok(render(declared, &samples).await?) })?;
        for secret in &rendering.secrets {
            print_line(format_args!("---\n# From {title}, with sample values. Generated values are fake."))?;
            let text = manifests::yaml(&manifest(&declared.owner, secret))?;
            print_line(text.strip_suffix('\n').unwrap_or(&text))?;
        }
        faults.extend(rendering.faults.iter().map(|fault| format!("{title}: {fault}")));
    }
    for name in samples.names().filter(|name| !sources.iter().any(|declared| takes_sample(declared, name))) {
        eprintln!(
            "warning: the sample values under {} are not used, because no source of that name fetches values",
            sanitise(name)
        );
    }
    for fault in &faults {
        eprintln!("error: {}", sanitise(fault));
    }
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn takes_sample(declared: &Declared, name: &str) -> bool {
    let source = name.strip_prefix(&format!("{}/", declared.owner.name)).unwrap_or(name);
    declared.spec.sources.get(source).is_some_and(|source| matches!(source.role(), Role::Fetched(_) | Role::Leased(_)))
}

/// A copy has no namespace, since it goes to many.
fn manifest(owner: &Owner, secret: &RenderedSecret) -> Value {
    let RenderedSecret { name, type_, labels, annotations, data } = secret;
    let mut manifest = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    if !owner.resource_namespace().is_empty() {
        manifest["metadata"]["namespace"] = json!(owner.resource_namespace());
    }
    for (field, entries) in [("labels", labels), ("annotations", annotations)] {
        if !entries.is_empty() {
            manifest["metadata"][field] = json!(entries);
        }
    }
    if let Some(type_) = type_ {
        manifest["type"] = json!(type_);
    }
    manifest
}
