//! Vault's replies. No text of theirs gets into a fault: it may hold a value, and may differ each time.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::{
    material::Hidden,
    model::{Fault, Reason, Values},
};

pub struct Reply {
    pub status: u16,
    pub body: Zeroizing<Vec<u8>>,
}

/// The keys of a JSON object, with their values as they were sent.
pub type Raw<'a> = BTreeMap<String, &'a RawValue>;

/// Phrases that Vault uses in its errors, in lower case, each with what to tell the user.
pub type Advice = [(&'static str, &'static str)];

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|_| malformed())
    }

    /// What stands under `data`.
    pub fn data<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            data: T,
        }
        self.parse().map(|Envelope { data }| data)
    }

    fn errors(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct Failed {
            errors: Vec<String>,
        }
        self.parse().ok().map(|Failed { errors }| errors)
    }

    pub fn says(&self, phrase: &str) -> bool {
        !self.is_ok() && self.errors().into_iter().flatten().any(|error| error.to_ascii_lowercase().contains(phrase))
    }

    /// An engine's own "nothing here", as opposed to the 404 of a missing mount or of a proxy.
    pub fn is_absent(&self) -> bool {
        self.status == 404 && self.errors().is_some_and(|errors| errors.is_empty())
    }

    pub fn advice(&self, advice: &Advice) -> Option<&'static str> {
        advice.iter().find(|(phrase, _)| self.says(phrase)).map(|(_, advice)| *advice)
    }

    /// The reply if it is a success. `needs` is the capability and path that a policy must grant for it.
    pub fn ok(self, needs: (&str, &str), advice: &Advice) -> Result<Self, Fault> {
        let (status, (capability, path)) = (self.status, needs);
        let advice = self.advice(advice);
        let told = advice.unwrap_or("its log has the reason");
        Err(match status {
            200..300 => return Ok(self),
            _ if self.errors().is_none() => Fault::retry(
                Reason::VaultFailed,
                format!("HTTP {status} came from something that is not Vault's API; check the connection's address"),
            ),
            403 => Fault::waiting(
                Reason::PermissionDenied,
                format!("permission denied; the login needs a Vault policy that grants {capability} on {path}"),
            ),
            404 => {
                Fault::waiting(Reason::NotFound, advice.unwrap_or("nothing is there; create it, or correct the path"))
            }
            400..500 => {
                Fault::waiting(Reason::VaultRefused, format!("Vault refuses the request (HTTP {status}); {told}"))
            }
            _ => Fault::retry(Reason::VaultFailed, format!("Vault fails (HTTP {status}); {told}")),
        })
    }
}

pub fn malformed() -> Fault {
    Fault::retry(Reason::VaultFailed, "the reply is not what Vault's API sends; check the connection's address")
}

/// Strings lose their quotes and escapes. Everything else stays the text that Vault sent, never a float.
pub fn values(raw: Raw<'_>) -> Result<Values, Fault> {
    let mut values = Values::default();
    for (key, value) in raw {
        let text = match value.get() {
            "null" => {
                values.nulls.push(key);
                continue;
            }
            text if text.starts_with('"') => serde_json::from_str(text).map_err(|_| malformed())?,
            text => compact(text),
        };
        values.fields.insert(key, Hidden::new(text));
    }
    Ok(values)
}

fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut text = json.to_owned();
    text.retain(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    });
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Class;

    fn reply(status: u16, body: &str) -> Reply {
        Reply { status, body: body.as_bytes().to_vec().into() }
    }

    #[test]
    fn a_value_is_the_text_that_vault_sent() {
        for (json, text) in [
            ("73000001", "73000001"),
            ("2.50", "2.50"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            ("1e400", "1e400"),
            ("true", "true"),
            (r#""007""#, "007"),
            (r#""42e3""#, "42e3"),
            (r#""""#, ""),
            (r#""null""#, "null"),
            (r#"" l1\r\nl2\n\u00e9\ud83d\udd11 ""#, " l1\r\nl2\né🔑 "),
            (
                "{ \"z\": [1.10, null],\n \"a\": \"x \\\" \\\\\" , \"b\": 1 }",
                r#"{"z":[1.10,null],"a":"x \" \\","b":1}"#,
            ),
        ] {
            let reply = reply(200, &format!(r#"{{"data": {{"a.b": {json} , "a": null}}}}"#));
            let values = values(reply.data().unwrap()).unwrap();
            assert_eq!(values.fields["a.b"].expose(), text.as_bytes(), "{json}");
            assert_eq!((values.fields.len(), values.nulls), (1, vec!["a".to_owned()]));
        }
    }

    #[test]
    fn a_fault_never_quotes_the_reply() {
        for status in [200, 301, 400, 403, 404, 500] {
            for body in [
                r#"{"errors": ["canary"]}"#,
                r#"{"data": "canary"}"#,
                "<p>canary",
                r#"{"data": {"a": "canary\ud800"}}"#,
            ] {
                let read = reply(status, body).ok(("read", "kv/x"), &[]).and_then(|reply| values(reply.data()?));
                assert!(!read.unwrap_err().message.contains("canary"), "{status} {body}");
            }
        }
    }

    #[test]
    fn only_an_engine_can_say_that_nothing_is_there() {
        assert!(reply(404, r#"{"errors": []}"#).is_absent());
        assert!(!reply(404, r#"{"errors": ["no handler for route"]}"#).is_absent());
        assert!(!reply(404, "default backend").is_absent());
        assert_eq!(reply(404, "default backend").ok(("read", "kv/x"), &[]).err().unwrap().class, Class::Retry);
    }
}
