//! What has changed and when: `status.sources`, and the last change in each of `status.secrets`.

use jiff::Timestamp;

use super::whole_seconds;
use crate::{
    api::{Role, SecretStatus, Source, SourceStatus},
    model::{LastChange, SourceValues, state::State},
    plan::{
        effects::StatusNotes,
        input::{Input, Output},
        publish::Published,
        sources::age,
    },
};

/// `statuses` has one entry for each Secret of the spec. A Secret that was made again has lost its last change, which
/// the last status then still knows.
pub fn add_to_secrets(input: &Input, published: &Published, statuses: &mut [SecretStatus]) {
    for (output, status) in input.outputs.iter().zip(statuses) {
        let recorded = match &published.edited {
            Some(edited) => edited.edition.as_ref().and_then(|edition| edition.last_change(&status.name)),
            None => output.mark.as_ref().and_then(|mark| mark.last_change.as_ref()),
        };
        let reported = input.observed.previous.secrets.iter().find(|earlier| earlier.name == status.name);
        if let Some(LastChange { at, keys }) = recorded.cloned().or_else(|| LastChange::reported(reported?)) {
            (status.changed_at, status.changed_keys) = (Some(at), keys);
        }
    }
}

pub fn sources(
    input: &Input,
    state: &State,
    values: &SourceValues,
    secrets: &[SecretStatus],
    notes: &StatusNotes,
) -> Vec<SourceStatus> {
    let mut statuses = Vec::new();
    for (name, source) in &input.spec.sources {
        let kind = source.kind_name();
        let earlier = input.observed.previous.sources.iter().find(|old| old.name == *name && old.kind == kind);
        let (version, known_time) = match notes.versions.get(name) {
            Some(Some(version)) => (Some(version.id.clone()), version.created),
            Some(None) => (None, None),
            None => {
                let made = made_at(input, state, name, source, earlier.and_then(|old| old.changed_at));
                (earlier.and_then(|old| old.version.clone()), made)
            }
        };
        let changed_at = known_time.map(whole_seconds).or_else(|| {
            let with_status = input.outputs.iter().zip(secrets);
            let affected = with_status.filter(|(output, status)| has_changed(output, status, values, name));
            let times = affected.filter_map(|(_, status)| status.changed_at).filter(|_| version.is_none());
            times.chain(earlier.and_then(|old| old.changed_at)).max()
        });
        let rotation_time = age::rotation_time(state, name, source).map(whole_seconds);
        statuses.push(SourceStatus { name: name.clone(), kind: kind.into(), version, changed_at, rotation_time });
    }
    statuses
}

/// When the present material of a source was made, if the state says.
fn made_at(
    input: &Input,
    state: &State,
    name: &str,
    source: &Source,
    reported: Option<Timestamp>,
) -> Option<Timestamp> {
    let pair = match source.role() {
        Role::X509(_) if source.is_issued() => &state.issued.get(name)?.pair,
        Role::X509(_) | Role::RemoteIssuer(_) => &state.authorities.get(name)?.active.pair,
        Role::Leased(_) => return Some(state.leases.get(name)?.issued_at),
        Role::Fetched(_) | Role::Generated(_) => return None,
    };
    // A certificate from elsewhere is taken to be backdated like ours. If that puts its issue in the future, it was not,
    // and its start is reported for good.
    let start = pair.certificate().not_before();
    // One that was reported already is ahead only of a new leader's clock.
    let is_in_future = pair.issued_at > input.now && reported != Some(whole_seconds(pair.issued_at));
    Some(if is_in_future || reported == Some(start) { start } else { pair.issued_at })
}

/// Whether the last change of a Secret came from a source, as far as its keys show. A key that is made from several
/// sources does not show that.
fn has_changed(output: &Output, status: &SecretStatus, values: &SourceValues, source: &str) -> bool {
    status.changed_keys.iter().any(|key| {
        let mut uses_of_key = output.uses.iter().filter(|used| used.key.as_ref() == Some(key)).peekable();
        if uses_of_key.peek().is_some() {
            return uses_of_key.all(|used| used.source == source);
        }
        // The key came with all the fields of some source.
        let candidates: Vec<_> = output.uses.iter().filter(|used| used.key.is_none()).map(|used| used.source).collect();
        let published = output.live.and_then(|live| live.data.get(key));
        let gives_it = match (values.get(source), published) {
            (Some(Ok(values)), Some(published)) => values.fields.values().any(|value| value == published),
            _ => false,
        };
        candidates == [source] || (candidates.contains(&source) && gives_it)
    })
}
