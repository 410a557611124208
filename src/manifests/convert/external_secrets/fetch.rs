//! Turns the entries of `data` and `dataFrom` into sources, and says where each fetched value is in those.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    property::{self, Selection},
    request::Request,
    rewrite,
    store::{Remote, Shape, Store},
};
use crate::{
    api::VALUE,
    manifests::{
        convert::{
            go_template::{field_of, json_object},
            obstacle::Obstacle,
            setting::Setting,
            stores::{Connection, Draft, Inventory},
        },
        secret,
    },
};

/// A Secret can have no more entries in its `dataFrom`.
const MAX_EXTRACTS: usize = 64;

/// One value of `data`.
pub struct Datum {
    /// The entry that publishes it.
    pub key: Value,
    /// The expression for it in a template, if there is one.
    pub expression: Option<String>,
}

/// The values of one entry of `dataFrom`.
pub struct Extract<'a> {
    /// The entry that publishes them.
    pub entry: Value,
    /// The expression for the object that holds them.
    pub object: String,
    /// The text that comes before each of their keys.
    pub prefix: &'a str,
}

/// A datum wins over an extract, and a later extract over an earlier one.
#[derive(Default)]
pub struct Fetched<'a> {
    pub data: BTreeMap<&'a str, Datum>,
    pub extracts: Vec<Extract<'a>>,
}

struct Source {
    name: String,
    shape: Shape,
}

pub struct Fetcher<'a, 'r> {
    pub request: &'r Request<'a>,
    pub inventory: &'r Inventory<'a>,
    pub draft: &'r mut Draft<'a>,
    /// A secret that is not in the store gives no keys, and is no fault.
    pub is_optional: bool,
}

impl<'a> Fetcher<'a, '_> {
    pub fn fetch_all(mut self) -> Result<Fetched<'a>, Obstacle> {
        let mut fetched = Fetched::default();
        let data_from = self.request.spec.get("dataFrom");
        for entry in data_from.items() {
            if fetched.extracts.len() == MAX_EXTRACTS {
                return Err(data_from.obstacle(format!("has more than {MAX_EXTRACTS} entries; split it")));
            }
            fetched.extracts.push(self.extract(&entry)?);
        }
        for entry in self.request.spec.get("data").items() {
            entry.allow_only(&["secretKey", "remoteRef", "sourceRef"])?;
            let key = entry.get("secretKey").required()?;
            fetched.data.insert(key, self.datum(key, &entry)?);
        }
        Ok(fetched)
    }

    fn datum(&mut self, key: &str, entry: &Setting<'a>) -> Result<Datum, Obstacle> {
        let reference = entry.get("remoteRef");
        let source = self.add_source(entry, &reference)?;
        let selection = self.select(key, &source, &reference)?;
        let mut key = match &selection {
            Some(Selection { copy: Some(copy), .. }) => copy.clone(),
            Some(Selection { expression, .. }) => json!({"template": format!("{{{{ {expression} }}}}")}),
            None => json!({"template": json_object(&source.name)}),
        };
        if self.is_optional && key.get("from").is_none() {
            let why = "needs a template, which cannot leave its key out when the secret is deleted; use the \
                       deletionPolicy Retain, or a property that escapes each dot with a backslash";
            return Err(reference.get("property").obstacle(why));
        }
        if self.is_optional {
            key["optional"] = true.into();
        }
        let mut expression = selection.map(|selection| selection.expression);
        let decoding = reference.get("decodingStrategy");
        match decoding.text() {
            None | Some("None") => {}
            Some("Base64" | "Base64URL") => {
                key["decode"] = "base64".into();
                expression = expression.map(|expression| format!("{expression} | b64decode"));
            }
            Some(_) => return Err(decoding.obstacle("depends on the value; use Base64 or None")),
        }
        Ok(Datum { key, expression })
    }

    /// Returns `None` for all fields of the source together, as one JSON object.
    fn select(&mut self, key: &str, source: &Source, reference: &Setting<'a>) -> Result<Option<Selection>, Obstacle> {
        let property = reference.get("property");
        if property.is_set() {
            return property::select(&source.name, source.shape, &property).map(Some);
        }
        match source.shape {
            Shape::Object => return Ok(None),
            Shape::ObjectOrValue if self.holds_json_object(key) => {
                return Err(reference
                    .obstacle("copies the text of a JSON object, which a source does not keep; name a property"));
            }
            Shape::ObjectOrValue => {
                let message = "has no property, so the secret must not be a JSON object; if it is, name a property";
                self.draft.note(reference, message);
            }
            Shape::Value => {}
        }
        Ok(Some(Selection::field(&source.name, VALUE)))
    }

    /// Whether the live Secret is in the input, and has a JSON object under this key.
    fn holds_json_object(&self, key: &str) -> bool {
        let Some(live) = self.request.target.in_input.first() else { return false };
        let value = secret::entries(live).get(key).and_then(secret::Entry::value);
        value.is_some_and(|value| serde_json::from_slice::<Value>(&value).is_ok_and(|json| json.is_object()))
    }

    fn extract(&mut self, entry: &Setting<'a>) -> Result<Extract<'a>, Obstacle> {
        entry.get("find").refuse_if_set("has no exact equivalent; list the secrets under `data` or with `extract`")?;
        entry.allow_only(&["extract", "rewrite", "sourceRef"])?;
        let reference = entry.get("extract");
        let Source { name, shape } = self.add_source(entry, &reference)?;
        let decoding = reference.get("decodingStrategy");
        if decoding.text().is_some_and(|strategy| strategy != "None") {
            return Err(decoding.obstacle("has no equivalent for all keys at once; list the keys under `data`"));
        }

        let property = reference.get("property");
        let steps = if property.is_set() { property::steps(&property)? } else { Vec::new() };
        if steps.len() > 1 {
            return Err(property.obstacle("may be one key or a path; list the keys under `data`"));
        }
        let key = steps.first().map(String::as_str);
        let mut object = property::object_expression(&name, shape);
        if let Some(key) = key {
            object = format!("({} | fromjson)", field_of(&object, key));
        }
        let prefix = rewrite::prefix(&entry.get("rewrite"))?;
        let mut entry = json!({"from": name});
        for (field, text) in [("pointer", property::pointer(shape, key).as_str()), ("prefix", prefix)] {
            if !text.is_empty() {
                entry[field] = text.into();
            }
        }
        Ok(Extract { entry, object, prefix })
    }

    fn add_source(&mut self, entry: &Setting<'a>, reference: &Setting<'a>) -> Result<Source, Obstacle> {
        let source_reference = entry.get("sourceRef");
        source_reference.get("generatorRef").refuse_if_set(
            "makes new values at each refresh, which no source does; write a SecretSource with a `password` or a \
             `vaultLease`",
        )?;
        check_reference(reference)?;
        let mut store_reference = source_reference.get("storeRef");
        if !store_reference.is_set() {
            store_reference = self.request.spec.get("secretStoreRef");
        }
        let store = Store::open(&store_reference, self.request, self.inventory)?;
        let Remote { kind, mut settings, shape, connection } = store.locate(reference, self.inventory)?;
        self.use_connection(connection, &store_reference)?;
        if self.is_optional {
            settings["optional"] = true.into();
        }
        Ok(Source { name: self.draft.sources.add(reference.get("key").required()?, json!({kind: settings})), shape })
    }

    fn use_connection(&mut self, connection: Connection<'a>, reference: &Setting<'a>) -> Result<(), Obstacle> {
        match self.draft.connections.iter_mut().find(|used| used.provider == connection.provider) {
            None => self.draft.connections.push(connection),
            Some(used) if used.name == connection.name => used.readable.extend(connection.readable),
            Some(_) => return Err(reference.obstacle("is a second store of one provider; use one for each Secret")),
        }
        Ok(())
    }
}

fn check_reference(reference: &Setting) -> Result<(), Obstacle> {
    for (field, default) in [("metadataPolicy", "None"), ("nullBytePolicy", "Ignore")] {
        if reference.get(field).text().is_some_and(|policy| policy != default) {
            return Err(reference.get(field).obstacle("has no equivalent; remove it if you do not need it"));
        }
    }
    let policies = ["metadataPolicy", "nullBytePolicy", "conversionStrategy", "decodingStrategy"];
    reference.allow_only(&[["key", "property", "version"].as_slice(), &policies].concat())
}
