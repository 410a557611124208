//! The keys at a `persist` path. Other clusters and other releases read them too.

use crate::{
    api::{PREVIOUS, VALUE},
    material::{Fields, Hidden, decode_base64, encode_base64},
    model::Fault,
};

/// Beside the fields: a JSON list of the requests that were handled, so that no other cluster repeats one.
pub const REQUESTS: &str = "secretsource.dev/requests";
/// Beside the fields: present when a password is not text, and so is stored as base64.
const ENCODING: &str = "secretsource.dev/encoding";
const REMEMBERED_REQUESTS: usize = 32;

/// What to write: the new fields, and whatever else the path holds.
pub fn to_store(mut held: Fields, new: Fields, request: Option<&str>) -> Fields {
    let mut handled = handled_requests(&held);
    held.extend(new);
    if let Some(request) = request {
        handled.drain(..handled.len().saturating_sub(REMEMBERED_REQUESTS - 1));
        handled.push(request.into());
        held.insert(REQUESTS.into(), Hidden::new(serde_json::Value::from(handled).to_string()));
    }
    to_text(held)
}

pub fn handled_requests(fields: &Fields) -> Vec<String> {
    fields.get(REQUESTS).and_then(|text| serde_json::from_slice(text.expose()).ok()).unwrap_or_default()
}

fn to_text(mut fields: Fields) -> Fields {
    if fields.values().any(|value| str::from_utf8(value.expose()).is_err()) {
        for name in [VALUE, PREVIOUS] {
            if let Some(value) = fields.get_mut(name) {
                *value = Hidden::new(encode_base64(value.expose()));
            }
        }
        fields.insert(ENCODING.into(), Hidden::new("base64"));
    }
    fields
}

pub fn from_text(mut fields: Fields) -> Result<Fields, Fault> {
    if fields.remove(ENCODING).is_some() {
        for name in [VALUE, PREVIOUS] {
            if let Some(value) = fields.get_mut(name) {
                *value = decode_base64(value.expose())?;
            }
        }
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixture::fields;

    /// Other clusters and later releases read this, so it must never change.
    #[test]
    fn the_layout_at_a_persist_path_is_the_released_one() {
        let raw = Fields::from([(VALUE.into(), Hidden::new(*b"\xff\x00")), (PREVIOUS.into(), Hidden::new("old"))]);
        let written = to_store(fields(&[("other", "kept")]), raw.clone(), Some("rotate.pw=1"));
        let expected = [
            ("other", "kept"),
            ("previous", "b2xk"),
            ("secretsource.dev/encoding", "base64"),
            ("secretsource.dev/requests", r#"["rotate.pw=1"]"#),
            ("value", "/wA="),
        ];
        assert_eq!(written, fields(&expected));
        assert_eq!(from_text(written).unwrap()[VALUE], raw[VALUE]);
    }
}
