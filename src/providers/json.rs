//! Turns the JSON of a secret into values, without changing any of them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::{
    material::Hidden,
    model::{FieldType, Values},
    template::compact_json,
};

/// The keys of a JSON object, with their values as they were sent.
pub type RawObject<'a> = BTreeMap<String, &'a RawValue>;

/// Strings lose their quotes and escapes. Everything else stays the text that was sent, and never becomes a float.
/// `None` if a string is not valid Unicode.
pub fn to_values(object: RawObject<'_>) -> Option<Values> {
    let mut values = Values::default();
    for (key, value) in object {
        let json = value.get();
        if json == "null" {
            values.nulls.push(key);
        } else if json.starts_with('"') {
            let text: String = serde_json::from_str(json).ok()?;
            values.insert(key, Hidden::new(text), FieldType::Text);
        } else {
            values.insert(key, Hidden::new(compact_json(json)), FieldType::Json);
        }
    }
    Some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_the_text_that_was_sent() {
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
            let object = format!(r#"{{"a.b": {json} , "a": null}}"#);
            let values = to_values(serde_json::from_str(&object).unwrap()).unwrap();
            assert_eq!(values.fields["a.b"].expose(), text.as_bytes(), "{json}");
            assert_eq!(values.json_fields().count(), usize::from(!json.starts_with('"')), "{json}");
            assert_eq!(values.untyped_fields().count(), 0, "{json}");
            assert_eq!((values.fields.len(), values.nulls), (1, vec!["a".to_owned()]));
        }
    }
}
