//! What takes the place of the things that only a provider can make. All of it ends with the process.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    api::{CA_CRT, TLS_CRT, TLS_KEY},
    material::{
        self, Algorithm, Certificate, Fields, Hidden, KeyFormat, PrivateKey, Profile, decode_base64, encode_base64,
    },
    model::{
        Fault, Values,
        state::Grant,
        tasks::{Credentials, Persisted, Sign, SignedCertificate, WritePersisted},
    },
};

/// Longer than any duration in a spec, so that it cuts no certificate short.
const CA_LIFE: SignedDuration = SignedDuration::from_hours(24 * 40_000);

/// A CA that nobody trusts.
pub struct ThrowawayCa {
    pub certificate: Certificate,
    key: PrivateKey,
    now: Timestamp,
}

impl ThrowawayCa {
    pub fn new(now: Timestamp) -> Result<Self, Fault> {
        let key = PrivateKey::generate(Algorithm::EcdsaP256)?;
        let profile = Profile { is_ca: true, common_name: "fake CA".into(), ..Profile::default() };
        let certificate = material::issue(&profile, &key, now, now.checked_add(CA_LIFE).unwrap_or(now), None)?;
        Ok(Self { certificate, key, now })
    }

    pub fn key_pem(&self) -> Result<Hidden, Fault> {
        Ok(self.key.to_pem(KeyFormat::Pkcs8)?)
    }

    /// As a supplied CA has them.
    pub fn fields(&self) -> Result<Fields, Fault> {
        let (pem, key) = (Hidden::new(self.certificate.pem()), self.key_pem()?);
        Ok([(CA_CRT.into(), pem.clone()), (TLS_CRT.into(), pem), (TLS_KEY.into(), key)].into())
    }

    pub fn sign(&self, task: &Sign) -> Result<SignedCertificate, Fault> {
        let (now, end) = (self.now, self.end_for(task));
        let leaf = material::issue_for_request(&task.profile, &task.request, now, end, &self.certificate, &self.key)?;
        Ok(SignedCertificate { chain: vec![leaf, self.certificate.clone()], received: now, lease: None })
    }

    /// A certificate such as `task` asks for, with a key of its own.
    pub fn pair_for(&self, task: &Sign) -> Result<Fields, Fault> {
        let key = PrivateKey::generate(Algorithm::EcdsaP256)?;
        let issuer = Some((&self.certificate, &self.key));
        let leaf = material::issue(&task.profile, &key, self.now, self.end_for(task), issuer)?;
        Ok([(TLS_CRT.into(), Hidden::new(leaf.pem())), (TLS_KEY.into(), key.to_pem(KeyFormat::Pkcs8)?)].into())
    }

    fn end_for(&self, task: &Sign) -> Timestamp {
        self.now.checked_add(task.life).unwrap_or(Timestamp::MAX).min(self.certificate.not_after())
    }
}

/// What would have been written to `persist` paths.
#[derive(Default)]
pub struct PersistedWrites(BTreeMap<String, Persisted>);

impl PersistedWrites {
    pub fn get(&self, path: &str) -> Option<Persisted> {
        self.0.get(path).cloned()
    }

    /// Gives what the path holds afterwards. Of two sources that write over one version, the first wins.
    pub fn write(&mut self, task: &WritePersisted) -> Persisted {
        if let Some(newer) = self.get(&task.path).filter(|held| held.version() > task.over) {
            return newer;
        }
        let written = Persisted::Present { version: task.over.saturating_add(1), fields: task.fields.clone() };
        self.0.insert(task.path.clone(), written.clone());
        written
    }
}

/// Credentials that never end, so that the planner asks for nothing more.
pub fn credentials(values: Arc<Values>) -> Credentials {
    let id = Some("stand-in".into());
    Credentials { grant: Grant { id, renewable: false, ends: None, login: String::new(), login_ends: None }, values }
}

/// Values with the same fields and forms, in which each text is another.
pub fn successor(values: &Values) -> Values {
    let mut next = values.clone();
    for (name, text) in &mut next.fields {
        let in_base64 = || altered_json(decode_base64(text.expose()).ok()?.expose());
        if let Some(json) = altered_json(text.expose()) {
            *text = json;
        } else if let Some(json) = in_base64() {
            *text = Hidden::new(encode_base64(json.expose()));
        } else if values.json_fields().all(|typed| typed != name) {
            *text = altered(text.expose());
        }
    }
    next
}

/// `None` unless it is a JSON object or list.
fn altered_json(text: &[u8]) -> Option<Hidden> {
    fn alter(value: &mut Value) {
        match value {
            Value::String(text) => *text = String::from_utf8_lossy(altered(text.as_bytes()).expose()).into(),
            Value::Array(items) => items.iter_mut().for_each(alter),
            Value::Object(members) => members.values_mut().for_each(alter),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let mut json = serde_json::from_slice(text).ok().filter(|json: &Value| json.is_object() || json.is_array())?;
    alter(&mut json);
    Some(Hidden::new(json.to_string()))
}

/// What was PEM stays valid. So does base64, since only a digit or a letter in the middle changes.
fn altered(text: &[u8]) -> Hidden {
    let mut bytes = text.to_vec();
    let middle = bytes.iter_mut().skip(text.len() / 2).find(|byte| byte.is_ascii_alphanumeric());
    match middle {
        Some(byte) if !text.starts_with(b"-----") => {
            *byte = match *byte {
                b'1' => b'2',
                b'0'..=b'9' => b'1',
                b'A' => b'Q',
                _ => b'A',
            };
        }
        _ => bytes.push(b'\n'),
    }
    Hidden::new(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FieldType;

    #[test]
    fn a_successor_differs_in_each_text_and_keeps_its_form() {
        let ca = ThrowawayCa::new(Timestamp::now()).unwrap();
        let mut values = Values::default();
        for (name, text) in [("pem", ca.certificate.pem()), ("base64", "aHVudGVyMg=="), ("empty", ""), ("a", "A")] {
            values.insert(name.into(), Hidden::new(text), FieldType::Text);
        }
        values.insert("tls".into(), Hidden::new("true"), FieldType::Json);
        values.insert("nested".into(), Hidden::new(r#"{"key":["\n\n"]}"#), FieldType::Json);
        values.insert("encoded".into(), Hidden::new(encode_base64(br#"{"a":"b"}"#)), FieldType::Text);

        let next = successor(&values).fields;
        let same: Vec<_> = next.keys().filter(|name| next[*name] == values.fields[*name]).collect();
        assert_eq!(same, ["tls"]);
        assert_eq!(Certificate::parse_all(next["pem"].expose()).unwrap(), [ca.certificate]);
        assert!(Hidden::from_any_base64(next["base64"].expose()).is_ok());
        assert_eq!(next["nested"], Hidden::new(r#"{"key":["\n\n\n"]}"#));
        assert_eq!(decode_base64(next["encoded"].expose()).unwrap(), Hidden::new(r#"{"a":"A"}"#));
    }

    #[test]
    fn the_first_write_over_a_version_wins() {
        let write = |over, value: &str| {
            let fields = [("value".into(), Hidden::new(value))].into();
            WritePersisted { source: "pw".into(), path: "kv/pw".into(), over, fields }
        };
        let mut writes = PersistedWrites::default();
        let first = writes.write(&write(3, "a"));
        assert_eq!((first.version(), writes.write(&write(3, "b"))), (4, first));
        assert_eq!(writes.write(&write(4, "c")).version(), 5);
    }
}
