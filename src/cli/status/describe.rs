//! Puts the status of one SecretSource into words.

use std::fmt::Debug;

use anstyle::Style;
use jiff::Timestamp;

use super::{cluster_wide, tree::Tree};
use crate::{
    api::{
        CertificateStatus, Condition, Outcome, Phase, READY, RequestStatus, RotationStatus, SecretSourceStatus,
        SecretState, SecretStatus, Source, SourceStatus, TargetState, TargetStatus, WorkloadStatus,
    },
    cli::{
        live::LiveSecretSource,
        output::{BAD, BOLD, GOOD, PENDING, sanitise, styled},
    },
};

/// The messages that a tree holds so far. One fault can be in several conditions, and in the status of its Secret.
#[derive(Default)]
struct Messages<'s>(Vec<&'s str>);

impl<'s> Messages<'s> {
    /// Records `message` and returns it, unless it is a part of an earlier one.
    fn record_if_new(&mut self, message: &'s str) -> Option<&'s str> {
        if self.0.iter().any(|earlier| earlier.contains(message)) {
            return None;
        }
        self.0.push(message);
        Some(message)
    }
}

pub fn status_tree(live: &LiveSecretSource, now: Timestamp) -> Tree {
    let status = &live.status;
    let mut messages = Messages::default();
    let mut children = Vec::new();
    for condition in status.conditions.iter().filter(|condition| needs_attention(condition)) {
        children.push(condition_line(condition, &mut messages));
    }
    children.append(&mut cluster_wide::sections(live));
    let sources = live.spec.iter().flat_map(|spec| &spec.sources);
    let sections = [
        Tree::new("Sources", sources.map(|(name, source)| source_tree(name, source, status, now))),
        Tree::new("Secrets", status.secrets.iter().map(|secret| secret_tree(secret, &mut messages, now))),
        Tree::new(
            "Trusted by",
            status
                .targets
                .iter()
                .map(|target| target_line(target, &mut messages))
                .chain(cluster_wide::copied_targets(live)),
        ),
        Tree::new("Not restarted", status.workloads.iter().map(workload_line)),
        Tree::new("Requests", status.requests.iter().map(request_line)),
    ];
    children.extend(sections.into_iter().filter(|section| !section.children.is_empty()));
    Tree::new(headline(live), children)
}

fn headline(live: &LiveSecretSource) -> String {
    let readiness = if !live.was_reconciled() {
        styled(PENDING, "not seen by a controller yet")
    } else if !live.has_current_status() {
        styled(PENDING, "edited since this status was written")
    } else if live.status.is(READY) {
        styled(GOOD, READY)
    } else {
        styled(BAD, "Not ready")
    };
    let mut headline = format!("{}: {readiness}", styled(BOLD, live.qualified_name()));
    if live.is_suspended() {
        headline += &format!(", {}", styled(PENDING, "suspended"));
    }
    headline
}

/// `Ready` should be true, and every other condition should not be.
fn needs_attention(condition: &Condition) -> bool {
    let is_true = condition.status == "True";
    if condition.type_ == READY { !is_true } else { is_true }
}

fn condition_line<'s>(condition: &'s Condition, messages: &mut Messages<'s>) -> Tree {
    let Condition { type_, reason, message, .. } = condition;
    let name = if type_ == READY { "Not ready" } else { type_ };
    let title = styled(BAD, sanitise(&format!("{name} ({reason})")));
    match messages.record_if_new(message) {
        Some(message) => Tree::leaf(format!("{title}: {}", sanitise(message))),
        None => Tree::leaf(format!("{title}: see above")),
    }
}

fn source_tree(name: &str, source: &Source, status: &SecretSourceStatus, now: Timestamp) -> Tree {
    let mut label = format!("{name}: {}", source.kind().describe());
    if let Some(issuer) = source.issuer() {
        label += &format!(" from {issuer}");
    }
    let mut details = Vec::new();
    if let Some(reported) = status.sources.iter().find(|reported| reported.name == name) {
        details.extend(source_details(reported, now));
    }
    if let Some(certificate) = status.certificates.iter().find(|certificate| certificate.source == name) {
        details.extend(certificate_details(certificate, now));
    } else if let Some(lease) = status.leases.iter().find(|lease| lease.source == name) {
        details.push(describe_expiry(lease.not_after, now));
    }
    if let Some(rotation) = status.rotations.iter().find(|rotation| rotation.source == name) {
        details.extend(rotation_details(rotation));
    }
    Tree::new(sanitise(&label), details.into_iter().map(Tree::leaf))
}

fn source_details(source: &SourceStatus, now: Timestamp) -> Vec<String> {
    let mut details = Vec::new();
    details.extend(source.version.as_ref().map(|version| format!("version {}", sanitise(version))));
    details.extend(source.changed_at.map(|time| format!("changed {}", describe_time(time, now))));
    details.extend(source.rotation_time.map(|time| format!("rotates {}", describe_time(time, now))));
    details
}

fn certificate_details(certificate: &CertificateStatus, now: Timestamp) -> Vec<String> {
    let mut details = vec![describe_expiry(certificate.not_after, now)];
    if let Some(time) = certificate.renewal_time {
        details.push(format!("renews {}", describe_time(time, now)));
    }
    details
}

fn describe_expiry(end: Timestamp, now: Timestamp) -> String {
    let time = describe_time(end, now);
    if end <= now { styled(BAD, format_args!("expired {time}")) } else { format!("expires {time}") }
}

fn rotation_details(rotation: &RotationStatus) -> Vec<String> {
    let mut details = Vec::new();
    if rotation.phase != Phase::Idle || rotation.waiting_for.is_some() {
        details.push(styled(PENDING, describe_rotation(rotation)));
    }
    if let Some(retirement) = &rotation.last_retirement {
        details.push(format!("last retirement: {}", sanitise(retirement)));
    }
    details
}

/// Gives the phase of a rotation, and what it is waiting for.
pub fn describe_rotation(RotationStatus { phase, waiting_for, .. }: &RotationStatus) -> String {
    match waiting_for {
        Some(what) => format!("{phase:?}, waiting for {}", sanitise(what)),
        None => format!("{phase:?}"),
    }
}

fn secret_tree<'s>(secret: &'s SecretStatus, messages: &mut Messages<'s>, now: Timestamp) -> Tree {
    let SecretStatus { name, state, message, changed_at, changed_keys } = secret;
    let message = message.as_deref().and_then(|message| messages.record_if_new(message));
    let style = if *state == SecretState::Published { GOOD } else { BAD };
    let mut tree = state_line(name, state, style, message);
    if let Some(time) = *changed_at {
        let keys = sanitise(&changed_keys.join(", "));
        tree.children.push(Tree::leaf(format!("changed {}: {keys}", describe_time(time, now))));
    }
    tree
}

fn target_line<'s>(target: &'s TargetStatus, messages: &mut Messages<'s>) -> Tree {
    let TargetStatus { kind, namespace, name, source, also, entries, state, message } = target;
    let message = message.as_deref().and_then(|message| messages.record_if_new(message));
    let mut subject = match namespace {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    };
    if !entries.is_empty() {
        subject += &format!(" [{}]", entries.join(", "));
    }
    subject += &format!(" from {source}");
    if !also.is_empty() {
        subject += &format!(", also {}", also.join(", "));
    }
    let style = match state {
        TargetState::Synced => GOOD,
        TargetState::Pending | TargetState::Missing => PENDING,
        _ => BAD,
    };
    state_line(&subject, state, style, message)
}

fn workload_line(WorkloadStatus { kind, name, state, message }: &WorkloadStatus) -> Tree {
    state_line(&format!("{} {name}", kind.name()), state, PENDING, Some(message))
}

fn request_line(RequestStatus { name, value, outcome, message }: &RequestStatus) -> Tree {
    let style = if *outcome == Outcome::Accepted { GOOD } else { PENDING };
    state_line(&format!("{name}={value}"), outcome, style, message.as_deref())
}

/// Gives `subject: State` or `subject: State: message`, with the state in `style`.
fn state_line(subject: &str, state: impl Debug, style: Style, message: Option<&str>) -> Tree {
    let mut line = format!("{}: {}", sanitise(subject), styled(style, format_args!("{state:?}")));
    if let Some(message) = message {
        line += &format!(": {}", sanitise(message));
    }
    Tree::leaf(line)
}

/// Gives a time and how far it is from now, such as `2030-01-31 00:00 UTC (in 30d)`.
fn describe_time(time: Timestamp, now: Timestamp) -> String {
    let seconds = time.duration_since(now).as_secs();
    let distance = rough_duration(seconds.abs());
    let time = time.strftime("%Y-%m-%d %H:%M UTC");
    if seconds > 0 { format!("{time} (in {distance})") } else { format!("{time} ({distance} ago)") }
}

/// Uses the largest unit of which there are at least two, so that 90 minutes do not become `1h`.
fn rough_duration(seconds: i64) -> String {
    for (unit, unit_seconds) in [("d", 86_400), ("h", 3_600), ("m", 60)] {
        let amount = seconds / unit_seconds;
        if amount >= 2 {
            return format!("{amount}{unit}");
        }
    }
    format!("{seconds}s")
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
  sources: [{name: db, kind: vault, version: "7", changedAt: 2029-12-31T22:00:00Z}]
  secrets: [{name: web, state: Published, changedAt: 2029-12-31T22:00:00Z, changedKeys: [password, user]}]
  targets: [{kind: ConfigMap, namespace: argocd, name: certs, source: tls, entries: [host], state: Refused, message: no consent}, {kind: ConfigMap, name: all, source: tls, also: [db, root], state: Synced}]
"#,
        );
        let lines = status_tree(&LiveSecretSource::new(object.unwrap()), "2030-01-01T00:00:00Z".parse().unwrap())
            .lines()
            .join("\n");
        let expected = "apps/web: Ready
├─ Degraded (VaultUnavailable): db: sealed
├─ Sources
│  ├─ db: Vault secret/apps/db
│  │  ├─ version 7
│  │  └─ changed 2029-12-31 22:00 UTC (2h ago)
│  ├─ root: CA
│  │  ├─ expired 2029-12-31 21:00 UTC (3h ago)
│  │  └─ Trusting, waiting for settle
│  └─ tls: certificate from root
│     ├─ expires 2030-01-31 00:00 UTC (in 30d)
│     └─ renews 2030-01-01 01:30 UTC (in 90m)
├─ Secrets
│  └─ web: Published
│     └─ changed 2029-12-31 22:00 UTC (2h ago): password, user
└─ Trusted by
   ├─ ConfigMap argocd/certs [host] from tls: Refused: no consent
   └─ ConfigMap all from tls, also db, root: Synced";
        assert_eq!(anstream::adapter::strip_str(&lines).to_string(), expected);
    }
}
