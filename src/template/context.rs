//! What a template sees: the sources, as objects that note what went wrong, since the engine does not say.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr};
use minijinja::{State, Value};

use super::Source;
use super::errors::refusal;
use super::types::{self, Null, Opened};
use crate::{
    material::{Hidden, check_bcrypt_input},
    sync::lock,
};

const MAX_BCRYPT_CALLS: usize = 16;
/// A longer key is taken not to be in the template's text, since copying it would be work that nothing pays for.
const MAX_NOTED_KEY_BYTES: usize = 1024;
/// How filters find the `Rendering`. No template can spell this name.
const RENDERING: &str = "$rendering";

/// Where a value that cannot be printed came from.
#[derive(Clone, Debug)]
pub enum Origin {
    Field {
        source: String,
        field: String,
    },
    /// From a filter, or from inside a list or map.
    Derived,
}

/// A value that has no text.
#[derive(Clone)]
pub enum Unprintable {
    Binary(Origin),
    Null(Origin),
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
    opened: Mutex<Opened>,
}

#[derive(Default)]
struct Notes {
    bcrypt_calls: usize,
    last_miss: Option<Miss>,
    printed: Option<Unprintable>,
    /// The address of the text of each field that holds JSON.
    json_fields: BTreeSet<usize>,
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

    pub fn null(self: &Arc<Self>, origin: Origin) -> Value {
        Value::from_object(Null { origin, rendering: Arc::downgrade(self) })
    }

    /// An error from printing would panic in the engine's `to_string`, so the render fails afterwards.
    pub fn note_printed(&self, value: Unprintable) {
        self.notes().printed.get_or_insert(value);
    }

    /// Whether this JSON is a whole field of a source, and not a part of one.
    pub fn is_field(&self, json: &str) -> bool {
        self.notes().json_fields.contains(&types::address(json))
    }

    fn json_field(&self, text: &str) -> Value {
        let value = types::json(text);
        self.notes().json_fields.insert(types::address(value.as_str().unwrap_or_default()));
        value
    }

    pub fn opened(&self) -> MutexGuard<'_, Opened> {
        lock(&self.opened)
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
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

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rendering.note_printed(Unprintable::Binary(self.origin.clone()));
        Ok(())
    }
}

/// The fields of one source, or all the sources.
struct Scope {
    /// `None` for all the sources.
    source: Option<String>,
    values: BTreeMap<String, Value>,
    /// Fields that can be asked for by name, and are not listed.
    nulls: BTreeSet<String>,
    rendering: Arc<Rendering>,
}

impl Scope {
    fn of_source(name: &str, source: &Source<'_>, rendering: &Arc<Rendering>) -> Self {
        let origin = |field: &str| Origin::Field { source: name.to_owned(), field: field.to_owned() };
        let mut values = BTreeMap::new();
        for (field, bytes) in source.fields {
            let value = if source.json.contains(field.as_str())
                && let Ok(text) = str::from_utf8(bytes.expose())
            {
                rendering.json_field(text)
            } else {
                rendering.value(bytes, || origin(field))
            };
            values.insert(field.clone(), value);
        }
        let nulls = source.nulls.iter().cloned().collect();
        Self { source: Some(name.to_owned()), values, nulls, rendering: rendering.clone() }
    }

    fn null(&self, key: &str) -> Option<Value> {
        let origin = Origin::Field { field: self.nulls.get(key)?.clone(), source: self.source.clone()? };
        Some(self.rendering.null(origin))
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
        let found = self.values.get(key).cloned().or_else(|| self.null(key));
        // The engine looks here for our own functions before it finds them elsewhere.
        let is_our_function = self.source.is_none() && key.starts_with('$');
        if found.is_none() && !is_our_function {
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
        sources: impl Iterator<Item = (&'a str, &'a Source<'a>)>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Self {
        let rendering =
            Arc::new(Rendering { bcrypt: Box::new(bcrypt), notes: Mutex::default(), opened: Mutex::default() });
        let mut values = BTreeMap::from([(RENDERING.to_owned(), Value::from_dyn_object(rendering.clone()))]);
        for (name, source) in sources {
            values.insert(name.to_owned(), Value::from_object(Scope::of_source(name, source, &rendering)));
        }
        Self(Arc::new(Scope { source: None, values, nulls: BTreeSet::new(), rendering }))
    }

    pub fn value(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }

    pub fn last_miss(&self) -> Option<Miss> {
        self.0.rendering.notes().last_miss.clone()
    }

    /// The first value that was used as text and has none.
    pub fn unprintable(&self) -> Option<Unprintable> {
        self.0.rendering.notes().printed.clone()
    }
}
