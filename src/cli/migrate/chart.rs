//! Renders a chart with `helm template`. Renders and decrypted values stay in memory.

use std::{
    fs,
    io::{self, Read},
    num::NonZero,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

use super::program::output_of;
use crate::{
    cli::{Error, UsageError},
    manifests::{
        Object,
        migrate::{Renders, SopsValues},
        read_render,
    },
};

/// The second and third render have these time zones. They are 26 hours apart, so that even a date differs.
const TIME_ZONES: [&str; 2] = ["Etc/GMT-14", "Etc/GMT+12"];
/// The first render is this much earlier than the others, so that a time in seconds differs.
const PAUSE: Duration = Duration::from_millis(1100);
const MAX_PARALLEL_RENDERS: usize = 8;
const MAX_VALUES_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Rendering a chart")]
#[group(conflicts_with = "renders")]
pub struct ChartArgs {
    /// Render this chart with `helm`, instead of reading RENDER. The chart is rendered many times, to find the values
    /// that it generates. Give a folder, an archive, REPO/NAME or an oci:// reference.
    #[arg(long, value_name = "CHART")]
    chart: Option<String>,
    /// The name of the Helm release. Default: the chart's name.
    #[arg(long, value_name = "NAME", requires = "chart")]
    release: Option<String>,
    /// A values file to pass to Helm. You can repeat this flag.
    #[arg(short = 'f', long = "values", value_name = "VALUES", requires = "chart")]
    values: Vec<String>,
    /// A value to pass to Helm's --set. You can repeat this flag.
    #[arg(long, value_name = "K=V", requires = "chart")]
    set: Vec<String>,
    /// A value to pass to Helm's --set-string. You can repeat this flag.
    #[arg(long, value_name = "K=V", requires = "chart")]
    set_string: Vec<String>,
    /// The version of the chart. Default: the newest version.
    #[arg(long, value_name = "V", requires = "chart")]
    version: Option<String>,
    /// The URL of the chart's repository.
    #[arg(long, value_name = "URL", requires = "chart")]
    repo: Option<String>,
    /// Tell the chart that the cluster has this API version, such as cert-manager.io/v1. You can repeat this flag.
    #[arg(long, value_name = "VERSION", requires = "chart")]
    api_versions: Vec<String>,
    /// Tell the chart that the cluster runs this version of Kubernetes.
    #[arg(long, value_name = "VERSION", requires = "chart")]
    kube_version: Option<String>,
    /// An encrypted values file from helm-secrets. Its values become a `sops` source, and the file is not changed. You
    /// need the `sops` program and a key that decrypts the file.
    #[arg(long, value_name = "FILE", requires = "chart")]
    pub sops: Option<PathBuf>,
}

impl ChartArgs {
    pub fn is_given(&self) -> bool {
        self.chart.is_some()
    }

    /// Returns the arguments for the Helm commands that the user is shown. A `--set` may be a secret, so it is left out.
    pub fn shown_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::from_iter(self.chart.clone());
        for (flag, value) in [("--version", &self.version), ("--repo", &self.repo)] {
            arguments.extend(value.iter().flat_map(|value| [flag.into(), value.clone()]));
        }
        arguments.extend(self.api_versions.iter().flat_map(|version| ["--api-versions".into(), version.clone()]));
        arguments
            .extend(self.values.iter().filter(|name| !is_stream(name)).flat_map(|name| ["-f".into(), name.clone()]));
        arguments
    }

    /// Whether the commands that the user is shown lack some of the values.
    pub fn hides_values(&self) -> bool {
        !self.set.is_empty() || !self.set_string.is_empty() || self.values.iter().any(|name| is_stream(name))
    }
}

/// Each value is joined to its flag, so that Helm cannot take it for another flag.
fn flags<'a>(name: &'a str, values: impl IntoIterator<Item = &'a String> + 'a) -> impl Iterator<Item = String> {
    values.into_iter().map(move |value| format!("--{name}={value}"))
}

/// Whether values can be read only once, as from standard input or from `<(command)`.
fn is_stream(name: &str) -> bool {
    name == "-" || fs::metadata(name).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

pub struct Chart {
    pub release: String,
    namespace: String,
    /// The arguments of `helm`.
    arguments: Vec<String>,
    /// The values that came from a stream. Helm gets them on its standard input.
    streamed_values: Vec<u8>,
    /// It holds a chart that was downloaded.
    _download: Option<TempDir>,
}

impl Chart {
    /// Downloads the chart if it is not on this machine, so that every render is of the same version.
    pub fn open(args: &ChartArgs, namespace: &str) -> Result<Self, Error> {
        let streams: Vec<_> = args.values.iter().filter(|name| is_stream(name)).collect();
        if streams.len() + usize::from(args.sops.is_some()) > 1 {
            return Err(UsageError(
                "only one --values file may be a pipe or standard input, and with --sops none may be".into(),
            )
            .into());
        }
        let streamed_values = streams.first().map(|name| read_stream(name)).transpose()?.unwrap_or_default();

        let mut location = args.chart.clone().unwrap_or_default();
        let mut download = None;
        if args.repo.is_some() || !Path::new(&location).exists() {
            let folder = download.insert(tempfile::tempdir()?).path();
            let mut pull = Command::new("helm");
            pull.arg("pull")
                .args(flags("version", &args.version).chain(flags("repo", &args.repo)))
                .arg("--destination")
                .arg(folder)
                .args(["--", &location]);
            output_of(&mut pull, &[])?;
            let archive = fs::read_dir(folder)?.next().ok_or("helm pull did not download a chart")??;
            location = archive.path().to_string_lossy().into_owned();
        }
        let release = args.release.clone().map_or_else(|| chart_name(&location), Ok)?;

        let from_stdin = String::from("-");
        let values = args.values.iter().map(|name| if is_stream(name) { &from_stdin } else { name });
        let mut arguments = vec!["template".into(), "--skip-tests".into(), format!("--namespace={namespace}")];
        arguments.extend(flags("values", values.chain(args.sops.as_ref().map(|_| &from_stdin))));
        arguments.extend(flags("set", &args.set).chain(flags("set-string", &args.set_string)));
        arguments.extend(flags("api-versions", &args.api_versions).chain(flags("kube-version", &args.kube_version)));
        arguments.extend(["--".into(), release.clone(), location]);
        Ok(Self { release, namespace: namespace.into(), arguments, streamed_values, _download: download })
    }

    /// Makes the first render, and returns when the next one would have another time.
    pub fn first_render(&self, sops: Option<&SopsValues>) -> Result<Renders, Error> {
        let renders = Renders::new(self.render_number(0, sops)?, &self.namespace);
        thread::sleep(PAUSE);
        Ok(renders)
    }

    /// Adds renders until there are `count`.
    pub fn render_up_to(&self, count: usize, renders: &mut Renders, sops: Option<&SopsValues>) -> Result<(), Error> {
        let at_once = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_PARALLEL_RENDERS);
        for batch in Vec::from_iter(renders.count()..count).chunks(at_once) {
            let results: Vec<_> = thread::scope(|scope| {
                let threads: Vec<_> =
                    batch.iter().map(|index| scope.spawn(|| self.render_number(*index, sops))).collect();
                threads
                    .into_iter()
                    .map(|thread| {
                        thread.join().unwrap_or_else(|_| Err("rendering the chart stopped unexpectedly".into()))
                    })
                    .collect()
            });
            for objects in results {
                renders.add(objects?);
            }
        }
        Ok(())
    }

    /// Renders with the decrypted values. Helm's message could quote them, so it is not passed on.
    pub fn render_with_real_values(&self, sops: &SopsValues) -> Result<Vec<Object>, Error> {
        let rendered = self.render(Command::new("helm"), sops.real_values().to_string().as_bytes());
        Ok(rendered
            .map_err(|_| "the chart does not render with the values of the SOPS file; try `helm secrets template`")?)
    }

    fn render_number(&self, index: usize, sops: Option<&SopsValues>) -> Result<Vec<Object>, String> {
        let mut helm = Command::new("helm");
        if let Some(zone) = index.checked_sub(1).and_then(|index| TIME_ZONES.get(index)) {
            helm.env("TZ", zone);
        }
        let Some(sops) = sops else { return self.render(helm, &self.streamed_values) };
        self.render(helm, sops.dummy_values(index).to_string().as_bytes()).map_err(|error| {
            format!(
                "{error}\nThe chart was rendered with dummies instead of the values of the SOPS file. \
                 If the chart validates one of those values, move that value to an unencrypted values file."
            )
        })
    }

    fn render(&self, mut helm: Command, values: &[u8]) -> Result<Vec<Object>, String> {
        let output = output_of(helm.args(&self.arguments), values)?;
        read_render("helm template", &output).map_err(|finding| finding.to_string())
    }
}

fn read_stream(name: &str) -> io::Result<Vec<u8>> {
    let stream: Box<dyn Read> = if name == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(name)?) };
    let mut bytes = Vec::new();
    if stream.take(MAX_VALUES_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_VALUES_BYTES {
        return Err(io::Error::other(format!("{name} is larger than the limit of {} MiB", MAX_VALUES_BYTES >> 20)));
    }
    Ok(bytes)
}

fn chart_name(location: &str) -> Result<String, String> {
    let description = output_of(Command::new("helm").args(["show", "chart", "--", location]), &[])?;
    let description: Value = serde_saphyr::from_slice(&description).map_err(|error| error.to_string())?;
    description["name"]
        .as_str()
        .map(String::from)
        .ok_or_else(|| "the chart has no name; name the release with --release".into())
}
