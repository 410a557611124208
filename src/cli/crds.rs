//! `secretsource crds` prints the CustomResourceDefinitions, or writes them or their JSON schemas to a folder.

use std::{io::Write, path::PathBuf, process::ExitCode};

use super::Error;
use crate::api::{crds_yaml, json_schemas};

#[derive(clap::Args)]
pub struct Args {
    /// Write one file for each kind into this folder, instead of printing them.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write JSON schemas for editors and kubeconform, instead of CRDs.
    #[arg(long, requires = "out")]
    json_schemas: bool,
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    let files = if args.json_schemas { json_schemas()? } else { crds_yaml()? };
    for file in files {
        match &args.out {
            Some(folder) => std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(folder.join(&file.name), file.text))
                .map_err(|error| format!("cannot write {} into {}: {error}", file.name, folder.display()))?,
            None => std::io::stdout().write_all(file.text.as_bytes())?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
