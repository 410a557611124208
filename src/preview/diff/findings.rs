//! The events and faults that a dry run has led to.

use super::{Diff, Note, UNSEEN};
use crate::{
    api::{READY, SecretSourceStatus, TargetState},
    model::Reason,
    plan::report,
    preview::dry_run::DryRun,
};

/// The changes to objects say the same as these events.
const SHOWN_AS_CHANGES: [&str; 2] = ["Restarted", "Updated"];
/// Warnings for which no condition changes.
const OTHER_WARNINGS: [Reason; 5] = [
    Reason::RequestIgnored,
    Reason::RequestRefused,
    Reason::TargetMissing,
    Reason::WorkloadMissing,
    Reason::WorkloadUnrelated,
];

pub fn add(run: &DryRun, diff: &mut Diff) {
    let (observed, status) = (&run.main.before, &run.status);
    let mut warnings = report::events(&observed.previous, status);
    warnings.retain(|event| OTHER_WARNINGS.contains(&event.reason));
    let events = std::iter::once(&run.main).chain(&run.copies).flat_map(|part| &part.events);
    for event in events.chain(&warnings) {
        let note = Note::new(event.reason, &event.message);
        if !SHOWN_AS_CHANGES.contains(&event.reason.name()) && !diff.events.contains(&note) {
            diff.events.push(note);
        }
    }

    diff.faults.extend(faults(status));
    for secret in &status.secrets {
        if secret.message.as_deref().is_some_and(|message| message.contains(UNSEEN)) {
            diff.unseen.insert(format!("Secret {}: its keys depend on what cannot be seen", secret.name));
        }
    }
}

/// A condition shows only its first few messages, so those of Secrets, targets and namespaces follow.
fn faults(status: &SecretSourceStatus) -> Vec<Note> {
    let mut found = Vec::new();
    for condition in &status.conditions {
        let is_bad = (condition.type_ == READY) != (condition.status == "True");
        if is_bad && condition.reason != Reason::Progressing.name() {
            add_if_new(&mut found, &condition.reason, None, &condition.message);
        }
    }
    if found.is_empty() {
        return found;
    }
    let seen = |message: &Option<String>| message.clone().filter(|message| !message.contains(UNSEEN));
    for secret in &status.secrets {
        if let Some(message) = seen(&secret.message) {
            add_if_new(
                &mut found,
                &format!("{:?}", secret.state),
                Some(Place { kind: "Secret", name: &secret.name }),
                &message,
            );
        }
    }
    for target in status.targets.iter().filter(|target| target.state != TargetState::Missing) {
        if let Some(message) = seen(&target.message) {
            let place = Place { kind: target.kind.name(), name: &target.name };
            add_if_new(&mut found, &format!("{:?}", target.state), Some(place), &message);
        }
    }
    for failure in status.namespaces.iter().flat_map(|namespaces| &namespaces.failures) {
        let place = Place { kind: "namespace", name: &failure.namespace };
        add_if_new(&mut found, &failure.reason, Some(place), &failure.message);
    }
    found
}

struct Place<'a> {
    kind: &'a str,
    name: &'a str,
}

fn add_if_new(found: &mut Vec<Note>, reason: &str, place: Option<Place>, message: &str) {
    let (kind, own_part) = match place {
        Some(Place { kind, name }) => (format!("{kind} "), format!("{name}: {message}")),
        None => (String::new(), message.into()),
    };
    if found.iter().all(|earlier| !earlier.message.contains(&own_part)) {
        found.push(Note::new(reason, kind + &own_part));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{SecretState, SecretStatus},
        model::Fault,
    };

    fn messages(fault: Fault, of_secrets: &[&str]) -> Vec<String> {
        let mut status = report::halted(&SecretSourceStatus::default(), 1, &fault, jiff::Timestamp::UNIX_EPOCH);
        for message in of_secrets {
            let (state, message) = (SecretState::Unpublished, Some(message.to_string()));
            status.secrets.push(SecretStatus {
                name: "s".into(),
                state,
                message,
                changed_at: None,
                changed_keys: Vec::new(),
            });
        }
        faults(&status).into_iter().map(|note| note.message).collect()
    }

    #[test]
    fn each_fault_is_listed_once_and_what_cannot_be_seen_is_none() {
        assert_eq!(messages(Fault::pending(UNSEEN), &[UNSEEN]), [""; 0]);
        let too_large = |secret| Fault::stalled(Reason::TooLarge, format!("Secret {secret}: too large"));
        let found = messages(too_large("apps/s"), &["too large", UNSEEN, "no key"]);
        assert_eq!(found, ["Secret apps/s: too large", "Secret s: no key"]);
        assert_eq!(messages(too_large("a"), &["too large"]), ["Secret a: too large", "Secret s: too large"]);
    }
}
