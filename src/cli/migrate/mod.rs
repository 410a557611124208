//! `secretsource migrate` reads or makes the renders, runs [`migrate`], stores values in Vault if asked to, and writes
//! the Component.

mod chart;
mod print;
mod program;
mod sops_file;

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use self::{
    chart::{Chart, ChartArgs},
    sops_file::read_sops_file,
};
use super::{
    Error, UsageError, block_on,
    output::{counted, print_line},
    vault_env,
};
use crate::{
    api::check_vault_path,
    manifests::{
        self, Component, Object,
        migrate::{
            ComponentFile, DUMMY_VALUES, HEADER, HELM_PLUGIN, Invocation, KUSTOMIZATION, Migration, Options,
            POST_RENDERER, RENDER_COUNTS, Renders, SOURCES, SopsValues, Tool, migrate,
        },
    },
    providers::vault::{Session, push::push},
};

#[derive(clap::Args)]
pub struct Args {
    /// The manifests to migrate, such as the output of `helm template` or `kubectl get -o yaml`. Give a file, a folder,
    /// or - for standard input. If you give several renders made with the same values, a secret that differs between
    /// them becomes a generated source.
    #[arg(value_name = "RENDER", required_unless_present = "chart")]
    renders: Vec<PathBuf>,
    /// The namespace of the release. Use the same namespace that you rendered the manifests with.
    #[arg(short, long, value_name = "NS", value_parser = super::parse_namespace)]
    namespace: String,
    /// The folder to write the Component to.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,
    /// The Vault path under which to keep the secrets that are the same in every render. Write it as you would for
    /// `vault kv put`. Default: secret/<NS>.
    #[arg(long, value_name = "PATH", value_parser = parse_vault_prefix)]
    vault_prefix: Option<String>,
    /// Store those secrets in Vault, using VAULT_ADDR and VAULT_TOKEN. This never overwrites a different value.
    #[arg(long)]
    push: bool,
    /// Use this if the release is already running. The controller then waits for a missing Secret, instead of
    /// generating new values for it.
    #[arg(long)]
    existing: bool,
    /// Have the controller generate this key's value, even though it is the same in every render. You can repeat this
    /// flag.
    #[arg(long, value_name = "SECRET/KEY")]
    generate: Vec<String>,
    /// Write this key's value into the SecretSource as plain text, because it is not secret. You can repeat this flag.
    #[arg(long, value_name = "SECRET/KEY")]
    literal: Vec<String>,
    /// Set a field that differs between renders to VALUE. Without =VALUE, remove the field. You can repeat this flag.
    #[arg(long, value_name = "KIND/NAME:PATH[=VALUE]")]
    fix: Vec<String>,
    /// Leave this field as it is, and stop reporting it as a problem. You can repeat this flag.
    #[arg(long, value_name = "KIND/NAME:PATH")]
    keep: Vec<String>,
    /// The tool that deploys the chart. Default: the tool that the manifests point to, or else helm.
    #[arg(long, value_name = "TOOL")]
    tool: Option<Tool>,
    #[command(flatten)]
    chart: ChartArgs,
}

impl Args {
    fn options(&self) -> Options {
        Options {
            namespace: self.namespace.clone(),
            vault_prefix: self.vault_prefix.clone(),
            existing: self.existing,
            generate: self.generate.clone(),
            literal: self.literal.clone(),
            fix: self.fix.clone(),
            keep: self.keep.clone(),
            push: self.push,
            has_sops_file: self.chart.sops.is_some(),
            plain_values_are_in_git: self.chart.sops.is_some() && !self.chart.hides_values(),
            renders_span_time: self.chart.is_given(),
            tool: self.tool,
        }
    }
}

fn parse_vault_prefix(text: &str) -> Result<String, &'static str> {
    let path = text.trim_end_matches('/');
    check_vault_path(path)?;
    Ok(path.into())
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    if BTreeSet::from_iter(&args.renders).len() < args.renders.len() {
        return Err(UsageError("two renders are the same file; render the chart twice".into()).into());
    }
    let vault = if args.push { Some(vault_env::required_session("--push")?) } else { None };
    let previous = read_previous_component(&args.out)?;
    let options = args.options();
    let chart = if args.chart.is_given() { Some(Chart::open(&args.chart, &args.namespace)?) } else { None };
    let mut sops = args.chart.sops.as_ref().map(|file| read_sops_file(file, &args.out)).transpose()?;
    if let (Some(chart), Some(sops)) = (&chart, &mut sops) {
        sops.real_render = chart.render_with_real_values(sops)?;
    }
    let renders = match &chart {
        Some(chart) => render_enough(chart, sops.as_ref(), previous.as_ref(), &options)?,
        None => read_renders(args)?,
    };

    let migration = migrate(&renders, sops.as_ref(), previous.as_ref(), &options).map_err(UsageError)?;
    print::problems(&migration)?;
    if let Err(why) = check_writable(&migration, args) {
        print::notes(&migration)?;
        if !migration.report.conflicts.is_empty() {
            print_line(print::CONFLICT_ADVICE)?;
        }
        return Err(why.into());
    }

    // Vault comes before the files, so that a failed push leaves no Component that depends on it.
    let files = migration.files()?;
    let newly_stored = vault.map(|session| store_in_vault(session, &migration)).transpose()?;
    for file in &files {
        let path = args.out.join(file.path);
        write_file(&path, file).map_err(|error| format!("{}: {error}", path.display()))?;
    }

    print::summary(&migration, &args.out)?;
    print::notes(&migration)?;
    print::vault_advice(&migration, newly_stored)?;
    if chart.is_none() {
        print::advice_on_renders(&migration, renders.count())?;
    }
    print_line(migration.next_steps(&Invocation {
        out: &args.out.to_string_lossy(),
        release: chart.as_ref().map(|chart| chart.release.as_str()),
        chart_arguments: args.chart.shown_arguments(),
        hides_values: args.chart.hides_values(),
    }))?;
    match migration.report.problems.len() {
        0 => Ok(ExitCode::SUCCESS),
        problems => {
            Err(format!("the Component leaves {} unsolved; see the start of the output", counted(problems, "problem"))
                .into())
        }
    }
}

fn check_writable(migration: &Migration, args: &Args) -> Result<(), String> {
    if !migration.report.conflicts.is_empty() {
        return Err("the new Component could change a value that is in use, so nothing was written".into());
    }
    if let Some(path) = migration.moved.keys().next().filter(|_| !args.push) {
        let advice = "use the same --vault-prefix as before, or add --push to move the values; \
                      if that Component has never been deployed, delete it";
        return Err(format!("the previous Component has values at {path}, so nothing was written; {advice}"));
    }
    if migration.is_empty() {
        return Err("the render has no Secret that can be replaced, so nothing was written".into());
    }
    Ok(())
}

fn render_enough(
    chart: &Chart,
    sops: Option<&SopsValues>,
    previous: Option<&Component>,
    options: &Options,
) -> Result<Renders, Error> {
    let mut renders = chart.first_render(sops)?;
    for count in RENDER_COUNTS {
        chart.render_up_to(count, &mut renders, sops)?;
        if !migrate(&renders, sops, previous, options).map_err(UsageError)?.needs_more_renders {
            break;
        }
    }
    Ok(renders)
}

fn read_renders(args: &Args) -> Result<Renders, Error> {
    let mut all = args.renders.iter().map(|path| read_render(path));
    let mut renders = Renders::new(all.next().transpose()?.unwrap_or_default(), &args.namespace);
    for objects in all {
        renders.add(objects?);
    }
    Ok(renders)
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
    for name in [KUSTOMIZATION, "kustomization.yml", SOURCES, DUMMY_VALUES, HELM_PLUGIN, POST_RENDERER] {
        if out.join(name).exists() {
            let message = format!(
                "--out {} has a {name} that migrate did not write; choose a separate folder for the Component",
                out.display()
            );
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
