//! The `password` source.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Generated, Role, SourceKind};
use crate::{
    api::{SecretSourceSpec, Span, crds::rule, limits, validate::Checker},
    material::{Alphabet, Encoding, PasswordShape, UUID_BYTES},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!(has(self.alphabet) && has(self.characters))", "alphabet and characters cannot both be set"),
    rule("!has(self.bytes) || !(has(self.length) || has(self.alphabet) || has(self.characters))", "bytes cannot be set together with length, alphabet or characters"),
    rule("!has(self.encoding) || has(self.bytes)", "encoding can be set only together with bytes"),
    rule("!has(self.encoding) || self.encoding != 'uuid' || (has(self.bytes) && self.bytes == 16)", "encoding uuid needs bytes: 16"),
]))]
pub struct PasswordSource {
    /// The number of characters in the password. Default: 32.
    #[schemars(range(min = 1, max = limits::PASSWORD_LENGTH))]
    pub length: Option<u32>,
    /// The set of characters to choose from: alphanumeric (the default), hex or printable.
    pub alphabet: Option<Alphabet>,
    /// Your own set of characters to choose from, such as abc123. Use it instead of alphabet.
    #[schemars(length(min = 2, max = 256))]
    pub characters: Option<String>,
    /// Generates this many random bytes instead of characters. You cannot combine it with length, alphabet or characters.
    #[schemars(range(min = 1, max = limits::PASSWORD_LENGTH))]
    pub bytes: Option<u32>,
    /// How the random bytes are encoded: base64 (the default), hex, raw or uuid. The encoding uuid makes a version 4 UUID, and needs bytes to be 16.
    pub encoding: Option<Encoding>,
    /// A Vault KV v2 path at which the controller also stores the value, so that it outlives the cluster. If the path already holds a value, the controller uses that value. By default, the value is stored only in the cluster.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(default, deserialize_with = "crate::api::vault_path::trimmed_if_set")]
    pub persist: Option<String>,
    /// The age at which the controller replaces the value, such as 30d. By default, it replaces the value only when you ask.
    pub rotate_every: Option<Span>,
}

impl PasswordSource {
    pub const DEFAULT_LENGTH: u32 = 32;

    pub fn shape(&self) -> PasswordShape {
        if let Some(length) = self.bytes {
            return PasswordShape::Bytes { encoding: self.encoding.unwrap_or_default(), length };
        }
        let alphabet = match &self.characters {
            Some(characters) => characters.chars().collect(),
            None => self.alphabet.unwrap_or_default().characters(),
        };
        PasswordShape::Characters { alphabet, length: self.length.unwrap_or(Self::DEFAULT_LENGTH) }
    }
}

impl SourceKind for PasswordSource {
    fn role(&self) -> Role<'_> {
        Role::Generated(Generated::Password(self))
    }

    fn describe(&self) -> String {
        "password".into()
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        let Self { length, alphabet, characters, bytes, encoding, persist, rotate_every } = self;
        check.need(alphabet.is_none() || characters.is_none(), at, "alphabet and characters cannot both be set");
        let as_text = length.is_some() || alphabet.is_some() || characters.is_some();
        check.need(bytes.is_none() || !as_text, at, "bytes cannot be set together with length, alphabet or characters");
        check.need(encoding.is_none() || bytes.is_some(), at, "encoding can be set only together with bytes");
        let is_uuid = *encoding == Some(Encoding::Uuid);
        check.need(!is_uuid || *bytes == Some(UUID_BYTES), at, "encoding uuid needs bytes: 16");
        for (field, size) in [("length", length), ("bytes", bytes)] {
            let fits = size.is_none_or(|size| (1..=limits::PASSWORD_LENGTH).contains(&size));
            check.need(fits, format_args!("{at}.{field}"), format_args!("must be 1 to {}", limits::PASSWORD_LENGTH));
        }
        if let Some(characters) = characters {
            let fits = characters.chars().count() <= 256 && characters.chars().collect::<BTreeSet<_>>().len() >= 2;
            check.need(fits, format_args!("{at}.characters"), "must have 2 to 256 different characters");
        }
        check.path(persist.as_deref(), format_args!("{at}.persist"));
        validate_period(check, *rotate_every, at);
    }
}

pub(super) fn validate_period(check: &mut Checker, period: Option<Span>, at: &str) {
    let fits = period.is_none_or(|period| period >= Span::seconds(1));
    check.need(fits, format_args!("{at}.rotateEvery"), "must be at least 1s; leave it out to rotate only on request");
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use serde_json::{Value, json};

    use super::{PasswordSource, SecretSourceSpec};
    use crate::material::{Error, decode_base64, password};

    fn generate(settings: Value) -> Result<Vec<u8>, Error> {
        password(&serde_json::from_value::<PasswordSource>(settings).unwrap().shape())
            .map(|value| value.expose().to_vec())
    }

    #[test]
    fn a_password_uses_each_character_of_its_alphabet_equally_often() {
        let printable: String = (0x21..=0x7e_u8).map(char::from).collect();
        let alphanumeric: String = printable.chars().filter(char::is_ascii_alphanumeric).collect();
        for (mut settings, alphabet) in [
            (json!({}), alphanumeric.as_str()),
            (json!({"alphabet": "hex"}), "0123456789abcdef"),
            (json!({"alphabet": "printable"}), &printable),
            (json!({"characters": "aaaé🔑a"}), "aé🔑"),
        ] {
            settings["length"] = json!(4096);
            let mut counts = BTreeMap::<char, f64>::new();
            let rounds = alphabet.chars().count();
            for _ in 0..rounds {
                let text = String::from_utf8(generate(settings.clone()).unwrap()).unwrap();
                assert_eq!(text.chars().count(), 4096);
                text.chars().for_each(|character| *counts.entry(character).or_default() += 1.0);
            }
            assert_eq!(counts.keys().collect::<String>(), alphabet);
            // Eight standard deviations. Taking a remainder would be off by 860 for 62 characters.
            assert!(counts.values().all(|count| (count - 4096.0).abs() < 512.0), "{counts:?}");
        }
    }

    #[test]
    fn a_uuid_has_version_4_and_needs_16_bytes() {
        let uuids: BTreeSet<_> =
            (0..200).map(|_| generate(json!({"bytes": 16, "encoding": "uuid"})).unwrap()).collect();
        assert_eq!(uuids.len(), 200);
        for uuid in uuids {
            let groups: Vec<_> = str::from_utf8(&uuid).unwrap().split('-').collect();
            assert_eq!(groups.iter().map(|group| group.len()).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
            assert!(groups.concat().chars().all(|digit| matches!(digit, '0'..='9' | 'a'..='f')));
            assert!(groups[2].starts_with('4') && groups[3].starts_with(['8', '9', 'a', 'b']));
        }
        for (bytes, is_valid) in [(16, true), (15, false), (32, false)] {
            let settings = json!({"bytes": bytes, "encoding": "uuid"});
            let spec: SecretSourceSpec =
                serde_json::from_value(json!({"sources": {"id": {"password": settings}}})).unwrap();
            assert_eq!([spec.check("web").is_ok(), generate(settings).is_ok()], [is_valid; 2], "{bytes}");
        }
    }

    #[test]
    fn a_password_has_the_length_that_its_shape_tells() {
        let mut all = vec![json!({}), json!({"characters": "aé🔑"})];
        all.extend(["base64", "hex", "raw", "uuid"].map(|encoding| json!({"bytes": 16, "encoding": encoding})));
        for settings in all {
            let length = serde_json::from_value::<PasswordSource>(settings.clone()).unwrap().shape().length();
            let value = generate(settings.clone()).unwrap();
            assert!(length.fits(&value) && length.sizes().contains(&value.len()), "{settings}");
        }
    }

    #[test]
    fn a_password_has_the_length_and_encoding_asked_for() {
        assert_eq!(generate(json!({})).unwrap().len(), 32);
        assert_ne!(generate(json!({})), generate(json!({})));
        assert_eq!(decode_base64(&generate(json!({"bytes": 16})).unwrap()).unwrap().expose().len(), 16);
        assert_eq!(generate(json!({"bytes": 16, "encoding": "raw"})).unwrap().len(), 16);
        let hex = generate(json!({"bytes": 16, "encoding": "hex"})).unwrap();
        assert!(hex.len() == 32 && hex.iter().all(u8::is_ascii_hexdigit));
        for settings in [json!({"length": 0}), json!({"bytes": u32::MAX}), json!({"characters": "aa"})] {
            generate(settings).unwrap_err();
        }
    }
}
