//! `persist`: generated values that a provider keeps. The provider decides, by check-and-set, whose value counts.
//!
//! A new value is first stored in the state as *pending*. The next plan writes it, and only what the provider
//! then holds is published. So a crash loses nothing, and clusters that share a path agree.
//!
//! A path is *disputed* if its value must not replace ours: ours was adopted, or the path has gone back. That lasts
//! through later versions, which may only repeat an old value, until the two agree or a person asks for a new one.

mod history;
mod layout;
#[cfg(test)]
mod tests;

use crate::{
    api::{PRIVATE, TLS_KEY, VALUE},
    material::Fields,
    model::{
        Fault, Reason,
        state::{Persistence, RotationRequest, State},
        tasks::{Persisted, ReadPersisted, WritePersisted},
    },
    plan::{effects::Effects, input::Input},
};

/// Whether a source is to get new material.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    Nothing,
    /// Anything but what we have: there is nothing yet, or it is due.
    Another,
    /// A person asked, with this `<annotation>=<value>`.
    Request(String),
    /// The same, and every earlier root is then dropped without overlap.
    Revocation(String),
}

impl Want {
    pub fn new(request: Option<&RotationRequest>, is_needed: bool) -> Self {
        match request {
            Some(RotationRequest { annotation: Some(annotation), revoke: true }) => {
                Self::Revocation(annotation.clone())
            }
            Some(RotationRequest { annotation: Some(annotation), .. }) => Self::Request(annotation.clone()),
            None if !is_needed => Self::Nothing,
            _ => Self::Another,
        }
    }

    fn request(&self) -> Option<&str> {
        match self {
            Self::Request(request) | Self::Revocation(request) => Some(request),
            Self::Nothing | Self::Another => None,
        }
    }
}

pub struct Persist<'a> {
    pub source: &'a str,
    pub path: &'a str,
    /// What we have, if it is whole enough to store.
    pub local: Option<Fields>,
    pub want: Want,
    /// Whether the source takes such fields in the plan that first sees them. If so, and it has other ones from that
    /// very version, the version has been written a second time.
    pub takes_at_once: &'a dyn Fn(&Fields) -> bool,
}

/// What a source is to use: what the provider holds, or its own fields while it must not take those.
pub struct AtPath {
    pub fields: Fields,
    /// If it is not what was wanted, a pending value is on its way.
    pub is_wanted: bool,
}

pub fn at_path(fault: Fault, path: &str) -> Fault {
    fault.at(format_args!("persist path {path}"))
}

/// Gives what a source is to use. If that is not what is wanted, `make` gives a new value, from the old fields if
/// there are any.
pub fn sync(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    job: Persist,
    make: impl FnOnce(&mut State, &mut Effects, Option<&Fields>) -> Result<Fields, Fault>,
) -> Result<AtPath, Fault> {
    let Persist { source, path, local, want, .. } = &job;
    let known = match state.persisted.get(*source) {
        Some(known) if known.path == *path => known.clone(),
        _ => Persistence { path: path.to_string(), ..Persistence::default() },
    };
    let newest = read_and_write_pending(input, effects, source, &known)?;
    let held = match newest {
        Persisted::Present { fields, .. } => Some(layout::from_text(fields.clone())?),
        Persisted::Deleted { .. } | Persisted::Absent => None,
    };
    let is_wanted = held.as_ref().map_or(*want == Want::Nothing, |held| job.is_served_by(held));
    let disputed = history::is_disputed(&job, &known, newest, held.as_ref());

    // Only a person may have a value replaced that is gone or in dispute. Until then the known version stays.
    if want.request().is_none()
        && let Some(fault) = obstacle(source, &known, newest, disputed)
    {
        state.persisted.insert(source.to_string(), Persistence { disputed, ..known });
        return Err(at_path(fault, path));
    }

    // A root that arrives while a revocation is open would be served, and then be dropped without overlap.
    let precedes_revocation = matches!(want, Want::Revocation(_)) && !is_wanted;
    let usable = if disputed || precedes_revocation { held.as_ref().and(local.clone()) } else { held.clone() };
    let to_write = match &held {
        _ if !is_wanted => Some(make(state, effects, usable.as_ref().or(local.as_ref()))?),
        None => local.clone(),
        Some(_) => None,
    };
    let pending = to_write.map(|fields| layout::to_store(held.unwrap_or_default(), fields, want.request()));
    state.persisted.insert(source.to_string(), Persistence { version: newest.version(), disputed, pending, ..known });
    match usable {
        Some(fields) => Ok(AtPath { fields, is_wanted }),
        None => Err(Fault::pending(format!("its value is not stored at {path} yet"))),
    }
}

impl Persist<'_> {
    fn has(&self, held: &Fields) -> bool {
        let Some(local) = &self.local else { return false };
        // The path may also hold other people's keys, under the names that another kind of source would use.
        let mut secrets = [VALUE, PRIVATE, TLS_KEY].into_iter().filter(|field| local.contains_key(*field)).peekable();
        secrets.peek().is_some() && secrets.all(|field| local.get(field) == held.get(field))
    }

    fn is_served_by(&self, held: &Fields) -> bool {
        match &self.want {
            Want::Nothing => true,
            Want::Another => !self.has(held),
            Want::Request(request) | Want::Revocation(request) => layout::handled_requests(held).contains(request),
        }
    }
}

/// Reads the path. If it is still as the pending value expects, writes that value and gives the outcome of that.
fn read_and_write_pending<'i>(
    input: &'i Input,
    effects: &mut Effects,
    source: &str,
    known: &Persistence,
) -> Result<&'i Persisted, Fault> {
    let read = effects.ask(input.observed, ReadPersisted { path: known.path.clone(), known_version: known.version })?;
    match &known.pending {
        Some(pending) if read.version() == known.version => {
            let write = WritePersisted {
                source: source.into(),
                path: known.path.clone(),
                over: known.version,
                fields: pending.clone(),
            };
            effects.ask(input.observed, write)
        }
        _ => Ok(read),
    }
}

/// Why the path can be neither followed nor written unasked.
fn obstacle(source: &str, known: &Persistence, newest: &Persisted, disputed: bool) -> Option<Fault> {
    let stall = |reason: Reason, what: &str| {
        Some(Fault::stalled(reason, format!("{what}, or set secretsource.dev/rotate.{source} to make a new value")))
    };
    match newest {
        Persisted::Absent if known.version > 0 => stall(Reason::PersistedValueGone, "it has been removed; put it back"),
        Persisted::Absent => None,
        Persisted::Deleted { version } if !disputed || known.version == 0 => {
            stall(Reason::PersistedValueGone, &format!("version {version} is deleted; undelete it"))
        }
        _ if !disputed => None,
        _ if known.version == 0 => {
            stall(Reason::PersistedValueGone, "it disagrees with the adopted Secret; make them equal")
        }
        _ => stall(
            Reason::WentBack,
            &format!(
                "Vault went back to an older version, as after a restore, so the value in use is kept; write that \
                 value there, set secretsource.dev/undo.{source} to accept the older one"
            ),
        ),
    }
}
