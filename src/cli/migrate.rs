//! `secretsource migrate`

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use super::{
    Error, WrongCall, block_on,
    output::{BAD, BOLD, PENDING, count, inert, paint, say},
};
use crate::{
    api::check_vault_path,
    manifests::{
        self, Component, Object,
        migrate::{HEADER, Migration, Options, POST_RENDERER, migrate},
    },
    material::Hidden,
    providers::vault::push::{Session, push},
};

#[derive(clap::Args)]
pub struct Args {
    /// The chart's manifests, as from `helm template`: a file, a folder, or - for standard input.
    #[arg(value_name = "RENDER")]
    first: PathBuf,
    /// A second render with the same values. What differs between the two is generated.
    #[arg(value_name = "RENDER")]
    second: Option<PathBuf>,
    /// The release's namespace, as it was given to the renders.
    #[arg(short, long, value_name = "NS", value_parser = super::namespace)]
    namespace: String,
    /// The folder to write the Component to.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,
    /// Where in Vault fixed values go, as `vault kv put` takes it. Default: secret/<NS>.
    #[arg(long, value_name = "PATH", value_parser = vault_prefix)]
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

fn vault_prefix(text: &str) -> Result<String, &'static str> {
    let path = text.trim_end_matches('/');
    check_vault_path(path).map(|()| path.into())
}

pub fn run(args: &Args) -> Result<ExitCode, Error> {
    if args.second.as_ref() == Some(&args.first) {
        return Err(WrongCall("the two renders are the same file; render the chart twice".into()).into());
    }
    let session = args.push.then(session).transpose()?;
    let previous = previous(&args.out)?;
    let (first, second) = (render(&args.first)?, args.second.as_deref().map(render).transpose()?);
    let options = Options {
        namespace: args.namespace.clone(),
        vault_prefix: args.vault_prefix.clone(),
        existing: args.existing,
        generate: args.generate.clone(),
        literal: args.literal.clone(),
    };
    let migration = migrate(&first, second.as_deref(), previous.as_ref(), &options).map_err(WrongCall)?;
    if migration.is_empty() {
        findings(&migration)?;
        return Err("the render has no Secret that can be replaced, so nothing was written".into());
    }
    let files = migration.files()?;
    let pushed = session
        .map(|session| block_on(async { Ok(push(session, &migration.stored, &migration.salted).await?) }))
        .transpose()?;
    for (name, text) in files {
        let path = args.out.join(name);
        write(&path, &text, name == POST_RENDERER).map_err(|error| format!("{}: {error}", path.display()))?;
    }

    say(paint(BOLD, format_args!("Wrote the Component {}\n", args.out.display())))?;
    migration.summary.iter().try_for_each(|line| say(inert(line)))?;
    say("")?;
    let values: usize = migration.stored.values().map(|fields| fields.len()).sum();
    match pushed {
        _ if values == 0 => {}
        Some(added) => {
            say(format_args!("Stored {} in Vault; {} already there.", count(added, "value"), values - added))?
        }
        None => {
            say(format_args!("Vault needs {} from the render: run this again with --push.", count(values, "value")))?
        }
    }
    if values > 0 {
        say("Then take them out of the chart's values, or put dummies in their place.")?;
        if second.is_none() {
            say(
                "With one render, a value that the chart makes at random counts as fixed, and would replace a live one.",
            )?;
            say("If the chart has such values, give a second render.")?;
        }
        say("")?;
    }
    say(migration.next_steps(&args.out.to_string_lossy()))?;
    findings(&migration)?;
    if migration.report.problems.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    Err(format!("the Component leaves {} unsolved", count(migration.report.problems.len(), "problem")).into())
}

fn findings(migration: &Migration) -> io::Result<()> {
    let notes = migration.report.notes.iter().map(|note| (paint(PENDING, "note"), note));
    let problems = migration.report.problems.iter().map(|problem| (paint(BAD, "problem"), problem));
    notes.chain(problems).try_for_each(|(level, finding)| say(format_args!("{level}: {finding}")))
}

fn render(path: &Path) -> Result<Vec<Object>, Error> {
    let mut input = manifests::read(path);
    input.objects.retain(|object| !object.kind().is_empty() && object.group() != "kustomize.config.k8s.io");
    input.errors.into_iter().next().map_or(Ok(input.objects), |error| Err(error.into()))
}

fn session() -> Result<Session, Error> {
    let set = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let need = |name: &str| set(name).ok_or_else(|| WrongCall(format!("--push needs {name} in the environment")));
    let ca = set("VAULT_CACERT").map(|file| fs::read(&file).map_err(|error| format!("VAULT_CACERT {file}: {error}")));
    Ok(Session {
        address: need("VAULT_ADDR")?.trim().into(),
        token: Hidden::new(need("VAULT_TOKEN")?),
        namespace: set("VAULT_NAMESPACE"),
        ca: ca.transpose()?.map(Hidden::new),
    })
}

/// The Component of an earlier run. Files that somebody else wrote are never replaced.
fn previous(out: &Path) -> Result<Option<Component>, Error> {
    let text = |name: &str| fs::read(out.join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if text("kustomization.yaml").is_some_and(|text| text.contains(HEADER.trim_end())) {
        return Ok(Some(Component::read(out)?));
    }
    let in_the_way =
        ["kustomization.yaml", "kustomization.yml", "secretsources.yaml", "helm/plugin.yaml", POST_RENDERER];
    match in_the_way.into_iter().find(|name| out.join(name).exists()) {
        Some(name) => {
            let message =
                format!("--out {} has a {name} that is not from migrate; choose a folder of its own", out.display());
            Err(WrongCall(message).into())
        }
        None => Ok(None),
    }
}

fn write(path: &Path, text: &str, executable: bool) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, text)?;
    #[cfg(unix)]
    if executable {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}
