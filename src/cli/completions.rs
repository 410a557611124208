//! `secretsource completions` prints the completion script for a shell.

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Error, output::print_line};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print the script for.
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "secretsource", &mut script);
    print_line(String::from_utf8(script)?.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
