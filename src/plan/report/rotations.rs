//! `status.rotations`

use super::clip;
use crate::{
    api::{Phase, Role, RotationStatus},
    model::state::State,
    plan::{
        effects::{Problems, StatusNotes},
        input::Input,
        pki::rotation::Rotation,
        publish::Secret,
    },
};

pub fn statuses(
    input: &Input,
    state: &State,
    secrets: &[Secret],
    problems: &Problems,
    notes: &StatusNotes,
) -> Vec<RotationStatus> {
    let mut statuses = Vec::new();
    for (name, source) in &input.spec.sources {
        let root = input.spec.root_of(name);
        if root.is_none() && matches!(source.role(), Role::Fetched(_)) {
            continue;
        }
        let mut status = RotationStatus {
            source: name.clone(),
            phase: Phase::Idle,
            last_handled: state.handled.get(name).cloned(),
            waiting_for: None,
            last_retirement: None,
        };
        let mut is_requested = state.requested.contains_key(name);
        if let Some(root) = root
            && let Some(authority) = state.authorities.get(root)
        {
            status.phase = Rotation::of(state, root, authority).phase();
            status.waiting_for = notes.waiting.get(root).cloned();
            status.last_retirement = authority.last_retirement.clone();
            is_requested |= authority.requested.is_some();
        }
        let otherwise = || if is_requested { Some(unmade(input, problems, name)) } else { unwritten(secrets, name) };
        status.waiting_for = status.waiting_for.or_else(otherwise).map(clip);
        statuses.push(status);
    }
    statuses
}

fn unmade(input: &Input, problems: &Problems, name: &str) -> String {
    match input.spec.lineage(name).find_map(|source| problems.failed.get(source)) {
        Some(fault) => format!("a new value: {fault}"),
        None => "a new value".into(),
    }
}

/// The first Secret that lacks the source's current value.
fn unwritten(secrets: &[Secret], name: &str) -> Option<String> {
    let mut users =
        secrets.iter().filter(|secret| secret.output.draws_on(name) && !secret.output.is_merge_into_missing());
    let secret = users.find(|secret| !secret.is_current() || secret.why_incomplete().is_some())?;
    Some(secret.output.object.to_string())
}
