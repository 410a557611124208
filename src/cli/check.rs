//! `secretsource check` reads rendered manifests and prints what [`manifests::check`] finds in them.

use std::{io, path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{
    Error,
    output::{BAD, Format, GOOD, counted, print_line, styled},
};
use crate::manifests::{self, Component, Finding};

#[derive(clap::Args)]
pub struct Args {
    /// The rendered manifests to check, in YAML or JSON. Give files, folders, or - for standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check that this Component from `migrate` still fits the chart. FILE must then be the chart's own output, without
    /// the Component applied.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    component: Option<PathBuf>,
    /// How to print the findings.
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    let mut objects = Vec::new();
    let mut findings = Vec::new();
    for file in &args.files {
        let input = manifests::read(file);
        objects.extend(input.objects);
        findings.extend(input.errors);
    }
    let is_fully_read = findings.is_empty();
    match args.component.as_deref().map(Component::read) {
        None => findings.extend(manifests::check(&objects, None)),
        Some(Ok(component)) if is_fully_read => findings.extend(manifests::check(&objects, Some(&component))),
        // With part of the render missing, every patch for that part would be reported as stale.
        Some(Ok(_)) => {}
        Some(Err(unreadable)) => findings.push(unreadable),
    }

    let object_count = objects.iter().filter(|object| object.has_kind()).count();
    match args.output {
        Format::Json => print_line(format_args!("{:#}", json!({"objects": object_count, "findings": findings})))?,
        Format::Text => print_text(&findings, object_count)?,
    }
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_text(findings: &[Finding], object_count: usize) -> io::Result<()> {
    for finding in findings {
        print_line(finding)?;
    }
    let style = if findings.is_empty() { GOOD } else { BAD };
    let verdict = styled(style, counted(findings.len(), "finding"));
    print_line(format_args!("{verdict} in {}", counted(object_count, "object")))
}
