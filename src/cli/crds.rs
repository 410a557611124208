//! `secretsource crds` prints the CustomResourceDefinitions, or writes them to a folder.

use std::{io::Write, path::PathBuf, process::ExitCode};

use super::Error;

#[derive(clap::Args)]
pub struct Args {
    /// Write one file for each into this folder, in place of printing them.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    for (file, text) in crate::api::crds_yaml()? {
        match &args.out {
            Some(folder) => std::fs::write(folder.join(file), text)?,
            None => std::io::stdout().write_all(text.as_bytes())?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
