//! What a template sees: the sources, as objects that note what went wrong, since the engine does not say.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr};
use minijinja::{State, Value};

use super::errors::refusal;
use crate::material::{Fields, Hidden, check_bcrypt_input};

const MAX_BCRYPT_CALLS: usize = 16;
/// A longer key is taken not to be in the template's text, since copying it would be work that nothing pays for.
const MAX_NOTED_KEY_BYTES: usize = 1024;
/// How filters find the `Rendering`. No template can spell this name.
const RENDERING: &str = "$rendering";

/// Where bytes that are not UTF-8 came from.
#[derive(Clone, Debug)]
pub enum Origin {
    Field { source: String, field: String },
    Filter,
}

/// A lookup that found nothing. The field may have come from a value.
#[derive(Clone)]
pub enum Miss {
    Source(String),
    Field { source: String, field: String },
}

/// What belongs to one render.
pub struct Rendering {
    bcrypt: Box<dyn Fn(&Hidden) -> Hidden + Send + Sync>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    bcrypt_calls: usize,
    last_miss: Option<Miss>,
    printed_binary: Option<Origin>,
}

impl Rendering {
    pub fn of(state: &State<'_, '_>) -> Result<Arc<Self>, minijinja::Error> {
        state.lookup(RENDERING).and_then(|value| value.downcast_object()).ok_or_else(|| refusal("no sources are given"))
    }

    pub fn bcrypt(&self, input: &[u8]) -> Result<Hidden, minijinja::Error> {
        check_bcrypt_input(input).map_err(|error| refusal(error.0))?;
        self.notes().bcrypt_calls += 1;
        if self.notes().bcrypt_calls > MAX_BCRYPT_CALLS {
            return Err(refusal(format!("the template is past the limit of {MAX_BCRYPT_CALLS} bcrypt calls")));
        }
        Ok((self.bcrypt)(&Hidden::new(input)))
    }

    /// Text if it is UTF-8.
    pub fn value(self: &Arc<Self>, bytes: &Hidden, origin: impl FnOnce() -> Origin) -> Value {
        match str::from_utf8(bytes.expose()) {
            Ok(text) => Value::from(text),
            Err(_) => Value::from_object(Binary { bytes: bytes.clone(), origin: origin(), rendering: self.clone() }),
        }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Rendering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rendering")
    }
}

impl Object for Rendering {}

/// Bytes that are not UTF-8. The engine's own bytes would turn into replacement characters without a word.
#[derive(Debug)]
pub struct Binary {
    pub bytes: Hidden,
    origin: Origin,
    rendering: Arc<Rendering>,
}

impl Object for Binary {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    /// An error from here would panic in the engine's `to_string`, so the render fails afterwards.
    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notes = self.rendering.notes();
        if notes.printed_binary.is_none() {
            notes.printed_binary = Some(self.origin.clone());
        }
        Ok(())
    }
}

/// The fields of one source, or all the sources.
struct Scope {
    /// `None` for all the sources.
    source: Option<String>,
    values: BTreeMap<String, Value>,
    rendering: Arc<Rendering>,
}

impl Scope {
    fn of_source(source: &str, fields: &Fields, rendering: &Arc<Rendering>) -> Self {
        let mut values = BTreeMap::new();
        for (field, bytes) in fields {
            let origin = || Origin::Field { source: source.to_owned(), field: field.clone() };
            values.insert(field.clone(), rendering.value(bytes, origin));
        }
        Self { source: Some(source.to_owned()), values, rendering: rendering.clone() }
    }

    fn miss(&self, key: &str) -> Option<Miss> {
        if key.len() > MAX_NOTED_KEY_BYTES {
            return None;
        }
        Some(match &self.source {
            Some(source) => Miss::Field { source: source.clone(), field: key.to_owned() },
            None => Miss::Source(key.to_owned()),
        })
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scope")
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let key = key.as_str()?;
        let found = self.values.get(key).cloned();
        if found.is_none() {
            self.rendering.notes().last_miss = self.miss(key);
        }
        found
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_enumerator(|this| Box::new(this.values.keys().map(|key| Value::from(key.as_str()))))
    }
}

pub struct Context(Arc<Scope>);

impl Context {
    pub fn new<'a>(
        sources: impl Iterator<Item = (&'a str, &'a Fields)>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Self {
        let rendering = Arc::new(Rendering { bcrypt: Box::new(bcrypt), notes: Mutex::default() });
        let mut values = BTreeMap::from([(RENDERING.to_owned(), Value::from_dyn_object(rendering.clone()))]);
        for (name, fields) in sources {
            values.insert(name.to_owned(), Value::from_object(Scope::of_source(name, fields, &rendering)));
        }
        Self(Arc::new(Scope { source: None, values, rendering }))
    }

    pub fn value(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }

    pub fn last_miss(&self) -> Option<Miss> {
        self.0.rendering.notes().last_miss.clone()
    }

    /// The first bytes that were used as text and are not UTF-8.
    pub fn printed_binary(&self) -> Option<Origin> {
        self.0.rendering.notes().printed_binary.clone()
    }
}
