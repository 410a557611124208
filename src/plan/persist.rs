//! Generated values that live in Vault. Vault decides, by check-and-set, whose value it is.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::planner::Planner;
use crate::{
    api::{PREVIOUS, PRIVATE, TLS_KEY, VALUE},
    material::{Fields, Hidden, decode_base64},
    model::{
        Fault, Reason,
        state::{Ask, Persistence},
        tasks::*,
    },
};

/// Beside the fields: a JSON list of the requests that were handled, so that no other cluster repeats one.
const REQUESTS: &str = "secretsource.dev/requests";
/// Beside the fields: present when a password is not text, and so stored as base64.
const ENCODING: &str = "secretsource.dev/encoding";
const REMEMBERED: usize = 32;

#[derive(Clone, PartialEq)]
pub(super) enum Want {
    Nothing,
    /// Anything but what we have: there is nothing yet, or it is too old.
    Another,
    /// A person asked, with this `<annotation>=<value>`.
    Request(String),
}

impl Want {
    pub fn new(ask: Option<&Ask>, needed: bool) -> Self {
        match ask {
            Some(Ask { request: Some(request), .. }) => Self::Request(request.clone()),
            None if !needed => Self::Nothing,
            _ => Self::Another,
        }
    }
}

pub(super) struct Keeping<'a> {
    pub source: &'a str,
    pub path: &'a str,
    /// What we have, if it is whole enough to store.
    pub local: Option<Fields>,
    pub want: Want,
}

pub(super) struct Kept {
    /// What Vault holds.
    pub fields: Fields,
    /// It is what was wanted.
    pub done: bool,
}

fn requests(fields: &Fields) -> Vec<String> {
    fields.get(REQUESTS).and_then(|text| serde_json::from_slice(text.expose()).ok()).unwrap_or_default()
}

fn same_material(a: &Fields, b: &Fields) -> bool {
    [VALUE, PRIVATE, TLS_KEY].iter().all(|field| a.get(*field) == b.get(*field))
}

fn to_text(mut fields: Fields) -> Fields {
    if fields.values().any(|value| std::str::from_utf8(value.expose()).is_err()) {
        for name in [VALUE, PREVIOUS] {
            fields.entry(name.into()).and_modify(|value| *value = Hidden::new(STANDARD.encode(value.expose())));
        }
        fields.insert(ENCODING.into(), Hidden::new("base64"));
    }
    fields
}

fn from_text(mut fields: Fields) -> Result<Fields, Fault> {
    if fields.remove(ENCODING).is_some() {
        for (_, value) in fields.iter_mut().filter(|(name, _)| [VALUE, PREVIOUS].contains(&name.as_str())) {
            *value = decode_base64(value.expose())?;
        }
    }
    Ok(fields)
}

impl<'a> Planner<'a> {
    /// What Vault holds for a source. If that is not what is wanted, a draft from `make` is stored in the
    /// state, and a later plan writes it.
    pub(super) fn persist(
        &mut self,
        keeping: Keeping<'a>,
        make: impl FnOnce(&mut Self, Option<&Fields>) -> Result<Fields, Fault>,
    ) -> Result<Kept, Fault> {
        let Keeping { source, path, local, want } = keeping;
        let known = self.state.persisted.get(source).filter(|known| known.path == path).cloned();
        let Persistence { version, adopted, draft, .. } = known.unwrap_or_default();
        // Asking anew for each version keeps an answer from before that version from undoing it.
        let mut held = self.ask(ReadPersisted { path: path.into(), known_version: version })?;
        if let Some(fields) = draft.filter(|_| held.version() == version) {
            held = self.ask(WritePersisted { source: source.into(), path: path.into(), over: version, fields })?;
        }

        let mut record = Persistence { path: path.into(), version: held.version(), adopted: false, draft: None };
        let asked = matches!(want, Want::Request(_));
        let stall = |what: String| {
            let advice = format!("or set secretsource.dev/rotate.{source} to make a new value");
            Err(Fault::stalled(Reason::PersistedValueGone, format!("persist path {path}: {what}, {advice}")))
        };
        let fields = match held {
            Persisted::Present { fields, .. } => Some(from_text(fields.clone())?),
            Persisted::Deleted { version } if !asked => {
                self.state.persisted.insert(source.into(), record);
                return stall(format!("version {version} is deleted; undelete it"));
            }
            Persisted::Absent if version > 0 && !asked => return stall("it has been removed; put it back".into()),
            _ => None,
        };
        let is_ours = fields.as_ref().zip(local.as_ref()).is_some_and(|(held, local)| same_material(held, local));
        if adopted && fields.is_some() && !is_ours && !asked {
            return stall("it disagrees with the adopted Secret; make them equal".into());
        }
        let mut handled = fields.as_ref().map(requests).unwrap_or_default();
        let done = match &want {
            Want::Nothing => true,
            Want::Another => fields.is_some() && !is_ours,
            Want::Request(request) => handled.contains(request),
        };
        let made = match (done, &fields) {
            (false, _) => Some(make(self, fields.as_ref().or(local.as_ref()))?),
            (true, None) => local,
            (true, Some(_)) => None,
        };
        if let Some(made) = made {
            let mut draft = fields.clone().unwrap_or_default();
            draft.extend(made);
            if let Want::Request(request) = want {
                handled.drain(..handled.len().saturating_sub(REMEMBERED - 1));
                handled.push(request);
                draft.insert(REQUESTS.into(), Hidden::new(serde_json::Value::from(handled).to_string()));
            }
            record.draft = Some(to_text(draft));
        }
        self.state.persisted.insert(source.into(), record);
        fields
            .map(|fields| Kept { fields, done })
            .ok_or_else(|| Fault::pending(format!("nothing is stored at {path} yet")))
    }
}
