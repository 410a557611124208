//! `secretsource migrate` reads the renders, runs [`migrate`], stores values in Vault if asked to, and writes the
//! Component.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use super::{
    Error, UsageError, block_on,
    output::{BAD, BOLD, PENDING, counted, print_line, sanitise, styled},
    vault_env,
};
use crate::{
    api::check_vault_path,
    manifests::{
        self, Component, Object,
        migrate::{
            ComponentFile, HEADER, HELM_PLUGIN, KUSTOMIZATION, Migration, Options, POST_RENDERER, SOURCES, migrate,
        },
    },
    providers::vault::{Session, push::push},
};

const CONFLICT_ADVICE: &str = "
The Component in --out may be deployed, so its values are kept. To go on, do one of these:
  - Give the flags of the run that wrote it, and a long dummy of its own for each value that you took out of the chart.
  - If it has never been deployed, delete the folder.
  - If a value is to go or be replaced, delete it from secretsources.yaml and from Vault, with every key that contains it.";

#[derive(clap::Args)]
pub struct Args {
    /// The chart's manifests, as from `helm template`: a file, a folder, or - for standard input.
    #[arg(value_name = "RENDER")]
    first: PathBuf,
    /// A second render with the same values. What differs between the two is generated.
    #[arg(value_name = "RENDER")]
    second: Option<PathBuf>,
    /// The release's namespace, as it was given to the renders.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: String,
    /// The folder to write the Component to.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,
    /// Where in Vault fixed values go, as `vault kv put` takes it. Default: secret/<NS>.
    #[arg(long, value_name = "PATH", value_parser = parse_vault_prefix)]
    vault_prefix: Option<String>,
    /// Store those values, using VAULT_ADDR and VAULT_TOKEN. A different value is never overwritten.
    #[arg(long)]
    push: bool,
    /// The release is running: never generate a value in place of a missing Secret.
    #[arg(long)]
    existing: bool,
    /// Generate this key's value, although the renders agree on it. May be repeated.
    #[arg(long, value_name = "SECRET/KEY")]
    generate: Vec<String>,
    /// This key's value is no secret: write it into the SecretSource. May be repeated.
    #[arg(long, value_name = "SECRET/KEY")]
    literal: Vec<String>,
}

impl Args {
    fn options(&self) -> Options {
        Options {
            namespace: self.namespace.clone(),
            vault_prefix: self.vault_prefix.clone(),
            existing: self.existing,
            generate: self.generate.clone(),
            literal: self.literal.clone(),
        }
    }
}

fn parse_vault_prefix(text: &str) -> Result<String, &'static str> {
    let path = text.trim_end_matches('/');
    check_vault_path(path)?;
    Ok(path.into())
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    if args.second.as_ref() == Some(&args.first) {
        return Err(UsageError("the two renders are the same file; render the chart twice".into()).into());
    }
    let vault = if args.push { Some(vault_env::required_session("--push")?) } else { None };
    let previous = read_previous_component(&args.out)?;
    let first = read_render(&args.first)?;
    let second = args.second.as_deref().map(read_render).transpose()?;

    let options = args.options();
    let migration = migrate(&first, second.as_deref(), previous.as_ref(), &options).map_err(UsageError)?;
    if !migration.report.conflicts.is_empty() {
        print_findings(&migration)?;
        print_line(CONFLICT_ADVICE)?;
        return Err("a live value could change, so nothing was written".into());
    }
    if let Some(path) = migration.moved.keys().next().filter(|_| !args.push) {
        print_findings(&migration)?;
        let advice =
            "give the --vault-prefix of that run, or --push to move them; if it has never been deployed, delete it";
        return Err(format!("the previous Component has values at {path}, so nothing was written; {advice}").into());
    }
    if migration.is_empty() {
        print_findings(&migration)?;
        return Err("the render has no Secret that can be replaced, so nothing was written".into());
    }

    // Vault comes before the files, so that a failed push leaves no Component that depends on it.
    let files = migration.files()?;
    let newly_stored = match vault {
        Some(session) => Some(store_in_vault(session, &migration)?),
        None => None,
    };
    for file in &files {
        let path = args.out.join(file.path);
        write_file(&path, file).map_err(|error| format!("{}: {error}", path.display()))?;
    }

    print_summary(&migration, &args.out)?;
    print_vault_advice(&migration, newly_stored, args)?;
    print_line(migration.next_steps(&args.out.to_string_lossy()))?;
    print_findings(&migration)?;
    match migration.report.problems.len() {
        0 => Ok(ExitCode::SUCCESS),
        problems => Err(format!("the Component leaves {} unsolved", counted(problems, "problem")).into()),
    }
}

/// Reads the objects that would reach the cluster. A folder may hold other YAML too.
fn read_render(path: &Path) -> Result<Vec<Object>, Error> {
    let mut objects = manifests::read(path).into_result()?;
    objects.retain(|object| object.has_kind() && !object.is_kustomize_config());
    Ok(objects)
}

/// Reads the Component that an earlier run wrote to `out`. It fails if `out` has files that somebody else wrote and
/// that this run would replace.
fn read_previous_component(out: &Path) -> Result<Option<Component>, Error> {
    if let Ok(kustomization) = fs::read(out.join(KUSTOMIZATION))
        && String::from_utf8_lossy(&kustomization).contains(HEADER.trim_end())
    {
        return Ok(Some(Component::read(out)?));
    }
    for name in [KUSTOMIZATION, "kustomization.yml", SOURCES, HELM_PLUGIN, POST_RENDERER] {
        if out.join(name).exists() {
            let message =
                format!("--out {} has a {name} that is not from migrate; choose a folder of its own", out.display());
            return Err(UsageError(message).into());
        }
    }
    Ok(None)
}

fn write_file(path: &Path, file: &ComponentFile) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, &file.text)?;
    #[cfg(unix)]
    if file.is_executable {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

/// Returns the number of values that Vault did not have yet.
fn store_in_vault(session: Session, migration: &Migration) -> Result<usize, Error> {
    block_on(async { Ok(push(session, &migration.stored, &migration.salted, &migration.moved).await?) })
}

fn print_summary(migration: &Migration, out: &Path) -> io::Result<()> {
    print_line(styled(BOLD, format_args!("Wrote the Component {}\n", out.display())))?;
    for line in &migration.summary {
        print_line(sanitise(line))?;
    }
    print_line("")
}

/// `newly_stored` is `None` without `--push`.
fn print_vault_advice(migration: &Migration, newly_stored: Option<usize>, args: &Args) -> io::Result<()> {
    let total: usize = migration.stored.values().map(|fields| fields.len()).sum();
    if total == 0 {
        return Ok(());
    }
    print_line(match newly_stored {
        Some(new) => format!("Stored {} in Vault; {} already there.", counted(new, "value"), total - new),
        None => format!("Vault needs {} from the render: run this again with --push.", counted(total, "value")),
    })?;
    print_line("Then put dummies in their place in the chart's values. Make each long and unlike the others.")?;
    if args.second.is_none() {
        print_line(
            "With one render, a value that the chart makes at random counts as fixed, and would replace a live one.",
        )?;
        print_line("If the chart has such values, give a second render.")?;
    }
    print_line("")
}

fn print_findings(migration: &Migration) -> io::Result<()> {
    for note in &migration.report.notes {
        print_line(format_args!("{}: {note}", styled(PENDING, "note")))?;
    }
    for problem in &migration.report.problems {
        print_line(format_args!("{}: {problem}", styled(BAD, "problem")))?;
    }
    for conflict in &migration.report.conflicts {
        print_line(format_args!("{}: {conflict}", styled(BAD, "conflict")))?;
    }
    Ok(())
}
