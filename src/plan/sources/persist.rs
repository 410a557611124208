//! `persist`: generated values that a provider keeps. The provider decides, by check-and-set, whose value counts.
//!
//! A new value is first stored in the state as *pending*. The next plan writes it, and only what the provider
//! then holds is published. So a crash loses nothing, and clusters that share a path agree.

use crate::{
    api::{PREVIOUS, PRIVATE, TLS_KEY, VALUE},
    material::{Fields, Hidden, decode_base64, encode_base64},
    model::{
        Fault, Reason,
        state::{Persistence, RotationRequest, State},
        tasks::{Persisted, ReadPersisted, WritePersisted},
    },
    plan::{effects::Effects, input::Input},
};

/// Beside the fields: a JSON list of the requests that were handled, so that no other cluster repeats one.
const REQUESTS: &str = "secretsource.dev/requests";
/// Beside the fields: present when a password is not text, and so is stored as base64.
const ENCODING: &str = "secretsource.dev/encoding";
const REMEMBERED_REQUESTS: usize = 32;

/// Whether a source is to get new material.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Nothing,
    /// Anything but what we have: there is nothing yet, or it is due.
    Another,
    /// A person asked, with this `<annotation>=<value>`.
    Request(String),
}

impl Want {
    pub fn new(request: Option<&RotationRequest>, is_needed: bool) -> Self {
        match request {
            Some(RotationRequest { annotation: Some(annotation), .. }) => Self::Request(annotation.clone()),
            None if !is_needed => Self::Nothing,
            _ => Self::Another,
        }
    }
}

pub struct Persist<'a> {
    pub source: &'a str,
    pub path: &'a str,
    /// What we have, if it is whole enough to store.
    pub local: Option<Fields>,
    pub want: Want,
}

/// What the provider holds.
pub struct AtPath {
    pub fields: Fields,
    /// If it is not what was wanted, a pending value is on its way.
    pub is_wanted: bool,
}

pub fn at_path(fault: Fault, path: &str) -> Fault {
    fault.at(format_args!("persist path {path}"))
}

/// Gives what the provider holds for a source. If that is not what is wanted, `make` gives a new value, from the old
/// fields if there are any.
pub fn sync(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    job: Persist,
    make: impl FnOnce(&mut State, &mut Effects, Option<&Fields>) -> Result<Fields, Fault>,
) -> Result<AtPath, Fault> {
    let Persist { source, path, local, want } = job;
    let known = state.persisted.get(source).filter(|known| known.path == path).cloned().unwrap_or_default();
    let newest = read_and_write_pending(input, effects, source, path, &known)?;
    let mut record = Persistence { path: path.into(), version: newest.version(), adopted: false, pending: None };

    // Only a person may have a value replaced that is gone or in dispute.
    let is_requested = matches!(want, Want::Request(_));
    let stall = |what: &str| {
        let advice = format!("or set secretsource.dev/rotate.{source} to make a new value");
        Err(at_path(Fault::stalled(Reason::PersistedValueGone, format!("{what}, {advice}")), path))
    };
    let held = match newest {
        Persisted::Present { fields, .. } => Some(from_text(fields.clone())?),
        Persisted::Deleted { version } if !is_requested => {
            state.persisted.insert(source.into(), record);
            return stall(&format!("version {version} is deleted; undelete it"));
        }
        Persisted::Absent if known.version > 0 && !is_requested => return stall("it has been removed; put it back"),
        Persisted::Deleted { .. } | Persisted::Absent => None,
    };
    let holds_another =
        held.as_ref().is_some_and(|held| local.as_ref().is_none_or(|local| !is_same_secret(held, local)));
    if known.adopted && holds_another && !is_requested {
        return stall("it disagrees with the adopted Secret; make them equal");
    }

    let is_wanted = match &want {
        Want::Nothing => true,
        Want::Another => holds_another,
        Want::Request(request) => held.as_ref().is_some_and(|held| handled_requests(held).contains(request)),
    };
    let to_write = match &held {
        _ if !is_wanted => Some(make(state, effects, held.as_ref().or(local.as_ref()))?),
        None => local,
        Some(_) => None,
    };
    record.pending = to_write.map(|fields| to_store(held.clone().unwrap_or_default(), fields, want));
    state.persisted.insert(source.into(), record);
    match held {
        Some(fields) => Ok(AtPath { fields, is_wanted }),
        None => Err(Fault::pending(format!("nothing is stored at {path} yet"))),
    }
}

/// Reads the path. If it is still as the pending value expects, writes that value and gives the outcome of that.
fn read_and_write_pending<'i>(
    input: &'i Input,
    effects: &mut Effects,
    source: &str,
    path: &str,
    known: &Persistence,
) -> Result<&'i Persisted, Fault> {
    let read = effects.ask(input.observed, ReadPersisted { path: path.into(), known_version: known.version })?;
    match &known.pending {
        Some(pending) if read.version() == known.version => {
            let write = WritePersisted {
                source: source.into(),
                path: path.into(),
                over: known.version,
                fields: pending.clone(),
            };
            effects.ask(input.observed, write)
        }
        _ => Ok(read),
    }
}

/// What to write: the new fields, and whatever else the path holds.
fn to_store(mut held: Fields, new: Fields, want: Want) -> Fields {
    let mut handled = handled_requests(&held);
    held.extend(new);
    if let Want::Request(request) = want {
        handled.drain(..handled.len().saturating_sub(REMEMBERED_REQUESTS - 1));
        handled.push(request);
        held.insert(REQUESTS.into(), Hidden::new(serde_json::Value::from(handled).to_string()));
    }
    to_text(held)
}

fn handled_requests(fields: &Fields) -> Vec<String> {
    fields.get(REQUESTS).and_then(|text| serde_json::from_slice(text.expose()).ok()).unwrap_or_default()
}

fn is_same_secret(a: &Fields, b: &Fields) -> bool {
    [VALUE, PRIVATE, TLS_KEY].iter().all(|field| a.get(*field) == b.get(*field))
}

fn to_text(mut fields: Fields) -> Fields {
    if fields.values().any(|value| str::from_utf8(value.expose()).is_err()) {
        for name in [VALUE, PREVIOUS] {
            if let Some(value) = fields.get_mut(name) {
                *value = Hidden::new(encode_base64(value.expose()));
            }
        }
        fields.insert(ENCODING.into(), Hidden::new("base64"));
    }
    fields
}

fn from_text(mut fields: Fields) -> Result<Fields, Fault> {
    if fields.remove(ENCODING).is_some() {
        for name in [VALUE, PREVIOUS] {
            if let Some(value) = fields.get_mut(name) {
                *value = decode_base64(value.expose())?;
            }
        }
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, fields};

    fn present(value: &str, requests: &str) -> Persisted {
        Persisted::Present { version: 3, fields: fields(&[(VALUE, value), (REQUESTS, requests)]) }
    }

    #[test]
    fn a_value_is_written_only_where_the_provider_lacks_what_is_wanted() {
        let request = || Want::Request("rotate.pw=1".into());
        let gone = Err(Reason::PersistedValueGone);
        // We hold `ours`. The columns: the version that we know, what the path holds, what we want, the value
        // that may be published, and the value that is to be written.
        let cases = [
            (3, present("ours", "[]"), Want::Nothing, Ok("ours"), None),
            (2, present("theirs", "[]"), Want::Nothing, Ok("theirs"), None),
            (2, present("theirs", "[]"), Want::Another, Ok("theirs"), None),
            (3, present("ours", "[]"), Want::Another, Ok("ours"), Some("new")),
            (2, present("theirs", "[]"), request(), Ok("theirs"), Some("new")),
            (2, present("theirs", r#"["rotate.pw=1"]"#), request(), Ok("theirs"), None),
            (0, Persisted::Absent, Want::Nothing, Err(Reason::Progressing), Some("ours")),
            (3, Persisted::Absent, Want::Nothing, gone, None),
            (3, Persisted::Deleted { version: 3 }, Want::Another, gone, None),
            (3, Persisted::Deleted { version: 3 }, request(), Err(Reason::Progressing), Some("new")),
        ];
        for (row, (version, held, want, published, pending)) in cases.into_iter().enumerate() {
            let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {"persist": "kv/pw"}}}}));
            fixture.answer(ReadPersisted { path: "kv/pw".into(), known_version: version }, Ok(held));
            fixture.step(|input, state| {
                state
                    .persisted
                    .insert("pw".into(), Persistence { path: "kv/pw".into(), version, ..Default::default() });
                let job = Persist { source: "pw", path: "kv/pw", local: Some(fields(&[(VALUE, "ours")])), want };
                let held = sync(input, state, &mut Effects::default(), job, |_, _, _| Ok(fields(&[(VALUE, "new")])));
                let held = held.map(|held| held.fields[VALUE].clone()).map_err(|fault| fault.reason);
                assert_eq!(held, published.map(Hidden::new), "row {row}");
                let to_write = state.persisted["pw"].pending.as_ref().map(|pending| pending[VALUE].clone());
                assert_eq!(to_write, pending.map(Hidden::new), "row {row}");
            });
        }
    }

    /// Other clusters and later releases read this, so it must never change.
    #[test]
    fn the_layout_at_a_persist_path_is_the_released_one() {
        let raw = Fields::from([(VALUE.into(), Hidden::new(*b"\xff\x00")), (PREVIOUS.into(), Hidden::new("old"))]);
        let written = to_store(fields(&[("other", "kept")]), raw.clone(), Want::Request("rotate.pw=1".into()));
        let expected = [
            ("other", "kept"),
            ("previous", "b2xk"),
            ("secretsource.dev/encoding", "base64"),
            ("secretsource.dev/requests", r#"["rotate.pw=1"]"#),
            ("value", "/wA="),
        ];
        assert_eq!(written, fields(&expected));
        assert_eq!(from_text(written).unwrap()[VALUE], raw[VALUE]);
    }
}
