//! `secretsource status`

use std::process::ExitCode;

use anstyle::Style;
use jiff::Timestamp;
use serde_json::json;

use super::{
    ClusterArgs, Error, block_on,
    output::{BAD, BOLD, Format, GOOD, PENDING, inert, paint, say},
    remote::{Remote, Seen},
};
use crate::api::*;

#[derive(clap::Args)]
pub struct Args {
    /// The SecretSource. Default: all in the namespace.
    #[arg(value_parser = super::object_name)]
    name: Option<String>,
    /// Default: that of the kubeconfig context.
    #[arg(short, long, value_name = "NS", value_parser = super::namespace)]
    namespace: Option<String>,
    /// Look in every namespace.
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// A tree, or a List of the objects.
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(cluster: &ClusterArgs, args: &Args) -> Result<ExitCode, Error> {
    let (mut found, namespace) = block_on(async {
        let remote = Remote::connect(cluster, args.namespace.as_deref(), args.all_namespaces).await?;
        Ok((remote.list(args.name.as_deref()).await?, remote.namespace))
    })?;
    let place = namespace.map_or("any namespace".into(), |namespace| format!("namespace {namespace}"));
    match (&args.name, args.output) {
        (Some(name), _) if found.is_empty() => return Err(format!("there is no SecretSource {name} in {place}").into()),
        (_, Format::Json) => {
            found.iter_mut().for_each(|seen| seen.object.metadata.managed_fields = None);
            let items: Vec<_> = found.iter().map(|seen| &seen.object).collect();
            say(format_args!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items})))?;
        }
        _ if found.is_empty() => say(format_args!("There is no SecretSource in {place}."))?,
        _ => say(found
            .iter()
            .map(|seen| tree(seen, Timestamp::now()).lines().join("\n"))
            .collect::<Vec<_>>()
            .join("\n\n"))?,
    }
    Ok(ExitCode::SUCCESS)
}

struct Tree(String, Vec<Tree>);

impl Tree {
    fn leaf(text: String) -> Self {
        Self(text, Vec::new())
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.0.clone()];
        for (i, child) in self.1.iter().enumerate() {
            let (first, rest) = if i + 1 == self.1.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let margins = std::iter::once(first).chain(std::iter::repeat(rest));
            lines.extend(margins.zip(child.lines()).map(|(margin, line)| format!("{margin}{line}")));
        }
        lines
    }
}

fn tree(seen: &Seen, now: Timestamp) -> Tree {
    let status = &seen.status;
    let mut states = vec![match () {
        _ if !seen.was_reconciled() => paint(PENDING, "not seen by a controller yet"),
        _ if !seen.is_current() => paint(PENDING, "edited since this status was written"),
        _ if status.is(READY) => paint(GOOD, READY),
        _ => paint(BAD, "Not ready"),
    }];
    states.extend(seen.is_suspended().then(|| paint(PENDING, "suspended")));
    let bad_news =
        status.conditions.iter().filter(|condition| (condition.type_ == READY) != (condition.status == "True"));
    let mut children: Vec<_> = bad_news
        .map(|Condition { type_, reason, message, .. }| {
            let name = if type_ == READY { "Not ready" } else { type_ };
            Tree::leaf(format!("{}: {}", paint(BAD, inert(&format!("{name} ({reason})"))), inert(message)))
        })
        .collect();
    let sources = seen.spec.iter().flat_map(|spec| &spec.sources).map(|(name, kind)| source(name, kind, status, now));
    let secrets = status.secrets.iter().map(|SecretStatus { name, state, message }| {
        stated(name, if *state == SecretState::Published { GOOD } else { BAD }, state, message.as_deref())
    });
    let requests = status.requests.iter().map(|RequestStatus { name, value, outcome, message }| {
        let style = if *outcome == Outcome::Accepted { GOOD } else { PENDING };
        stated(&format!("{name}={value}"), style, outcome, message.as_deref())
    });
    let sections = [
        Tree("Sources".into(), sources.collect()),
        Tree("Secrets".into(), secrets.collect()),
        Tree("Trusted by".into(), status.targets.iter().map(target).collect()),
        Tree("Requests".into(), requests.collect()),
    ];
    children.extend(sections.into_iter().filter(|section| !section.1.is_empty()));
    Tree(format!("{}: {}", paint(BOLD, seen.title()), states.join(", ")), children)
}

fn stated(what: &str, style: Style, state: impl std::fmt::Debug, message: Option<&str>) -> Tree {
    let message = message.map(|message| format!(": {}", inert(message))).unwrap_or_default();
    Tree::leaf(format!("{}: {}{message}", inert(what), paint(style, format_args!("{state:?}"))))
}

fn target(TargetStatus { kind, namespace, name, source, entries, state, message }: &TargetStatus) -> Tree {
    let namespace = namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let entries = if entries.is_empty() { String::new() } else { format!(" [{}]", entries.join(", ")) };
    let style = match state {
        TargetState::Synced => GOOD,
        TargetState::Pending | TargetState::Missing => PENDING,
        _ => BAD,
    };
    stated(&format!("{kind} {namespace}{name}{entries} from {source}"), style, state, message.as_deref())
}

fn source(name: &str, source: &Source, status: &SecretSourceStatus, now: Timestamp) -> Tree {
    let mut text = inert(&format!("{name}: {}", source.kind().describe()));
    text.extend(source.issuer().map(|issuer| format!(" from {}", inert(issuer))));
    let mut details = Vec::new();
    if let Some(CertificateStatus { not_after, renewal_time, .. }) =
        status.certificates.iter().find(|c| c.source == name)
    {
        details.push(match *not_after <= now {
            true => paint(BAD, format_args!("expired {}", when(*not_after, now))),
            false => format!("expires {}", when(*not_after, now)),
        });
        details.extend(renewal_time.map(|time| format!("renews {}", when(time, now))));
    }
    if let Some(rotation) = status.rotations.iter().find(|rotation| rotation.source == name) {
        details.extend(
            (rotation.phase != Phase::Idle || rotation.waiting_for.is_some()).then(|| paint(PENDING, step(rotation))),
        );
        details.extend(rotation.last_retirement.as_ref().map(|how| format!("last retirement: {}", inert(how))));
    }
    Tree(text, details.into_iter().map(Tree::leaf).collect())
}

/// Where a rotation stands.
pub fn step(RotationStatus { phase, waiting_for, .. }: &RotationStatus) -> String {
    match waiting_for {
        Some(what) => format!("{phase:?}, waiting for {}", inert(what)),
        None => format!("{phase:?}"),
    }
}

fn when(time: Timestamp, now: Timestamp) -> String {
    let seconds = time.duration_since(now).as_secs();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds.abs() >= 2 * size).unwrap_or((1, "s"));
    let (span, time) = (format!("{}{unit}", seconds.abs() / size), time.strftime("%Y-%m-%d %H:%M UTC"));
    if seconds > 0 { format!("{time} (in {span})") } else { format!("{time} ({span} ago)") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_shows_sources_secrets_targets_expiry_and_what_is_awaited() {
        let object = serde_saphyr::from_str(
            r#"
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: web, namespace: apps, generation: 2}
spec: {sources: {db: {vault: {path: secret/apps/db}}, root: {ca: {}}, tls: {certificate: {issuer: root}}}}
status:
  observedGeneration: 2
  conditions:
    - {type: Ready, status: "True", reason: Published, message: "", observedGeneration: 2, lastTransitionTime: 2030-01-01T00:00:00Z}
    - {type: Degraded, status: "True", reason: VaultUnavailable, message: "db:\nsealed", observedGeneration: 2, lastTransitionTime: 2030-01-01T00:00:00Z}
  rotations: [{source: root, phase: Trusting, waitingFor: settle}, {source: tls, phase: Idle}]
  certificates:
    - {source: root, notAfter: 2029-12-31T21:00:00Z}
    - {source: tls, notAfter: 2030-01-31T00:00:00Z, renewalTime: 2030-01-01T01:30:00Z}
  secrets: [{name: web, state: Published}]
  targets: [{kind: ConfigMap, namespace: argocd, name: certs, source: tls, entries: [host], state: Refused, message: no consent}]
"#,
        );
        let lines = tree(&Seen::new(object.unwrap()), "2030-01-01T00:00:00Z".parse().unwrap()).lines().join("\n");
        let expected = "apps/web: Ready
├─ Degraded (VaultUnavailable): db: sealed
├─ Sources
│  ├─ db: Vault secret/apps/db
│  ├─ root: CA
│  │  ├─ expired 2029-12-31 21:00 UTC (3h ago)
│  │  └─ Trusting, waiting for settle
│  └─ tls: certificate from root
│     ├─ expires 2030-01-31 00:00 UTC (in 30d)
│     └─ renews 2030-01-01 01:30 UTC (in 90m)
├─ Secrets
│  └─ web: Published
└─ Trusted by
   └─ ConfigMap argocd/certs [host] from tls: Refused: no consent";
        assert_eq!(anstream::adapter::strip_str(&lines).to_string(), expected);
    }
}
