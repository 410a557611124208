//! What the copies add to the status of a ClusterSecretSource.

use super::{Faults, clip};
use crate::{
    api::{CertificateStatus, NamespaceFailure, NamespacesStatus, SecretSourceSpec, SecretState, SecretStatus},
    model::{CopyReport, Fault, Reason},
    plan::{input::Input, publish::Edited},
};

const FAILURES_SHOWN: usize = 10;

fn reports<'e>(edited: &'e Edited) -> impl Iterator<Item = (&'e str, &'e CopyReport)> {
    let all = edited.reports.unwrap_or_default().iter();
    all.filter_map(|each| Some((&*each.namespace, each.report.as_deref()?)))
}

/// A namespace that fails makes the ClusterSecretSource `Degraded`. It stops being `Ready` only if all of them do, so
/// that one tenant cannot hold up what waits for it.
pub fn status(spec: &SecretSourceSpec, edited: &Edited, faults: &mut Faults) -> NamespacesStatus {
    let mut status = NamespacesStatus { selected: 0, synced: 0, failed: 0, skipped: 0, failures: Vec::new() };
    for (namespace, report) in reports(edited) {
        status.selected += 1;
        status.skipped += u32::from(report.fault().is_some() && spec.skips(namespace));
        match report.fault() {
            None => status.synced += 1,
            Some(fault) if fault.is_pending() => {}
            Some(fault) => add_failure(&mut status, namespace, fault),
        }
    }
    let unready: Option<Vec<_>> = reports(edited).map(|(_, report)| report.unready.as_ref()).collect();
    if let Some(&first) = unready.unwrap_or_default().first() {
        faults.unready.push(first.clone());
    }
    if let Some(first) = status.failures.first() {
        let (failed, selected) = (status.failed, status.selected);
        let message = format!("{failed} of {selected} namespaces fail, first {}: {}", first.namespace, first.message);
        faults.degraded.push(Fault::waiting(Reason::CopyFailed, message));
    }
    // A tenant that was never selected can forge a copy that cannot be deleted, so there must be a way to ignore it.
    let mut leftovers = edited.leftovers.iter().filter(|(namespace, _)| !spec.skips(namespace));
    for (namespace, fault) in leftovers.clone() {
        add_failure(&mut status, namespace, fault);
    }
    if let Some((namespace, fault)) = leftovers.next() {
        let message = format!("namespace {namespace} is no longer selected, but still has its copies: {fault}");
        faults.degraded.push(Fault::waiting(Reason::CopyFailed, message));
    }
    status
}

fn add_failure(status: &mut NamespacesStatus, namespace: &str, fault: &Fault) {
    status.failed += 1;
    if status.failures.len() < FAILURES_SHOWN {
        let (reason, message) = (fault.reason.to_string(), clip(fault.message.clone()));
        status.failures.push(NamespaceFailure { namespace: namespace.into(), reason, message });
    }
}

/// Whether each Secret could be made for a new namespace. If it could not, the copies keep what they have.
pub fn secrets(input: &Input, edited: &Edited, faults: &mut Faults) -> Vec<SecretStatus> {
    let has_copies = reports(edited).any(|(_, report)| report.unready.is_none());
    let mut statuses = Vec::new();
    for output in &input.outputs {
        let name = output.object.name.to_string();
        let Some(fault) = edited.unmade.get(&name) else {
            statuses.push(SecretStatus::new(name, SecretState::Published, None));
            continue;
        };
        let message = Some(clip(fault.message.clone()));
        let fault = fault.clone().at(format_args!("Secret {name}"));
        if has_copies {
            faults.degraded.push(fault);
            statuses.push(SecretStatus::new(name, SecretState::Stale, message));
        } else {
            faults.unready.push(fault);
            statuses.push(SecretStatus::new(name, SecretState::Unpublished, message));
        }
    }
    statuses
}

/// Each source's certificate ends when the first one does that some copy holds.
pub fn add_certificates(edited: &Edited, certificates: &mut Vec<CertificateStatus>) {
    for held in reports(edited).flat_map(|(_, report)| &report.certificates) {
        match certificates.iter_mut().find(|known| known.source == held.source) {
            Some(known) if held.not_after < known.not_after => *known = held.clone(),
            Some(_) => {}
            None => certificates.push(held.clone()),
        }
    }
    certificates.sort_by(|a, b| a.source.cmp(&b.source));
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::NamespaceReport;

    #[test]
    fn any_failing_namespace_degrades_and_only_all_of_them_make_unready() {
        // A letter for each namespace: synced, pending, degraded, unready, or left with its copies. The third is skipped.
        // Then the counts of those selected, synced, failed, shown and skipped, and whether the whole is unready and
        // degraded.
        let spec = serde_json::from_value(serde_json::json!({"sources": {}, "rotation": {"skip": ["2"]}})).unwrap();
        let cases = [
            ("", [0, 0, 0, 0, 0], false, false),
            ("sp", [2, 1, 0, 0, 0], false, false),
            ("su", [2, 1, 1, 1, 0], false, true),
            ("du", [2, 0, 2, 2, 0], false, true),
            ("uu", [2, 0, 2, 2, 0], true, true),
            ("sl", [1, 1, 1, 1, 0], false, true),
            ("suuuuuuuuuuul", [12, 1, 12, 10, 1], false, true),
            ("sss", [3, 3, 0, 0, 0], false, false),
            ("ssl", [2, 2, 0, 0, 0], false, false),
        ];
        for (letters, counts, is_unready, is_degraded) in cases {
            let (mut reports, mut leftovers) = (Vec::new(), BTreeMap::new());
            for (number, letter) in letters.chars().enumerate() {
                let (namespace, fault) = (number.to_string().into(), Fault::retry(Reason::Forbidden, "no"));
                let report = match letter {
                    's' => CopyReport::default(),
                    'p' => CopyReport::failed(Fault::pending("soon")),
                    'd' => CopyReport { degraded: Some(fault), ..CopyReport::default() },
                    'u' => CopyReport::failed(fault),
                    _ => {
                        leftovers.insert(namespace, fault);
                        continue;
                    }
                };
                reports.push(NamespaceReport { namespace, report: Some(report.into()) });
            }
            let edited =
                Edited { edition: None, reports: Some(&reports), leftovers: &leftovers, unmade: BTreeMap::new() };
            let mut faults = Faults::default();
            let status = status(&spec, &edited, &mut faults);
            let found = [
                status.selected,
                status.synced,
                status.failed,
                status.failures.len().try_into().unwrap(),
                status.skipped,
            ];
            assert_eq!(found, counts, "{letters}");
            assert_eq!(
                [!faults.unready.is_empty(), !faults.degraded.is_empty()],
                [is_unready, is_degraded],
                "{letters}"
            );
        }
    }
}
