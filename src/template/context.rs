//! What a template sees: the sources, as objects that note what went wrong, since the engine does not say.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr};
use minijinja::{State, Value};

use super::refusal;
use crate::material::{Fields, Hidden, check_bcrypt_input};

const MAX_BCRYPT_CALLS: usize = 16;
/// How filters find the `Rendering`. No template can spell this name.
const RENDERING: &str = "$rendering";

/// A source and one of its fields.
type Origin = (String, String);

/// What belongs to one render.
pub struct Rendering {
    bcrypt: Box<dyn Fn(&Hidden) -> Hidden + Send + Sync>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    bcrypt_calls: usize,
    last_miss: Option<(String, Option<String>)>,
    printed_binary: Option<Option<Origin>>,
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
    pub fn value(self: &Arc<Self>, bytes: &Hidden, origin: Option<(&str, &str)>) -> Value {
        str::from_utf8(bytes.expose()).map(Value::from).unwrap_or_else(|_| {
            let origin = origin.map(|(source, field)| (source.to_owned(), field.to_owned()));
            Value::from_object(Binary { bytes: bytes.clone(), origin, rendering: self.clone() })
        })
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
    origin: Option<Origin>,
    rendering: Arc<Rendering>,
}

impl Object for Binary {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    /// An error from here would panic in the engine's `to_string`, so the render fails afterwards.
    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rendering.notes().printed_binary.get_or_insert_with(|| self.origin.clone());
        Ok(())
    }
}

/// The fields of a source or, without a name, the sources.
struct Scope {
    name: Option<String>,
    values: BTreeMap<String, Value>,
    rendering: Arc<Rendering>,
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
            // A longer key is not in the template's text, and copying it would be work that nothing pays for.
            self.rendering.notes().last_miss = (key.len() <= 1024).then(|| match &self.name {
                Some(name) => (name.clone(), Some(key.to_owned())),
                None => (key.to_owned(), None),
            });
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
            let fields =
                fields.iter().map(|(field, bytes)| (field.clone(), rendering.value(bytes, Some((name, field)))));
            let source = Scope { name: Some(name.to_owned()), values: fields.collect(), rendering: rendering.clone() };
            values.insert(name.to_owned(), Value::from_object(source));
        }
        Self(Arc::new(Scope { name: None, values, rendering }))
    }

    pub fn value(&self) -> Value {
        Value::from_dyn_object(self.0.clone())
    }

    /// The last name, or field of a source, that was not there. The field may have come from a value.
    pub fn last_miss(&self) -> Option<(String, Option<String>)> {
        self.0.rendering.notes().last_miss.clone()
    }

    /// `Some` if bytes that are not UTF-8 were used as text, with their field unless a filter made them.
    pub fn printed_binary(&self) -> Option<Option<Origin>> {
        self.0.rendering.notes().printed_binary.clone()
    }
}
