use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::{
    api::TLS_KEY,
    model::{FieldType, SourceValues, Values},
    plan::{
        effects::Problems,
        fixture::{Fixture, fields},
    },
};

const SWITCH: &str = "{% if v.tls %}on{% else %}off{% endif %}";

/// The value of a key with this template over the source `v`, or the message of its fault.
fn made(source: serde_json::Value, template: &str, values: &Values, published: Option<&str>) -> Result<String, String> {
    made_by(source, json!({"template": template}), values, published)
}

fn made_by(
    source: serde_json::Value,
    key: serde_json::Value,
    values: &Values,
    published: Option<&str>,
) -> Result<String, String> {
    let fixture = Fixture::new(json!({"sources": {"v": source}, "secrets": [{"data": {"k": key}}]}));
    // As they come back from the state.
    let stored: Values = serde_json::from_value(json!(values)).unwrap();
    let values = SourceValues::from([("v".into(), Ok(Arc::new(stored)))]);
    let published = published.map(Hidden::new);
    let mut key = KeyContext {
        sources: &Lookup { observed: &fixture.observed, values: &values, problems: &Problems::default() },
        secret_name: "web",
        key: "k",
        published: published.as_ref(),
        state: &mut State::new().unwrap(),
        hashes_in_use: &mut BTreeSet::new(),
        effects: &mut Effects::default(),
    };
    match value(&fixture.observed.spec.outputs()[0].data["k"], &mut key) {
        Ok(Some(value)) => Ok(String::from_utf8(value.expose().into()).unwrap()),
        Ok(None) => Ok("left out".into()),
        Err(Gap::Broken(fault) | Gap::SourceFails(fault)) => Err(fault.message),
    }
}

#[test]
fn stored_values_keep_their_types() {
    for (type_, expected) in [(FieldType::Json, "off"), (FieldType::Text, "on")] {
        let mut values = Values::default();
        values.insert("tls".into(), Hidden::new("false"), type_);
        assert_eq!(made(json!({"vault": {"path": "a/b"}}), SWITCH, &values, None).as_deref(), Ok(expected));
    }
}

#[test]
fn fetched_values_that_were_stored_without_types_give_nothing_new_that_depends_on_them() {
    let values = Values::from(fields(&[("tls", "false"), ("port", "80")]));
    let source = json!({"vault": {"path": "a/b"}});
    assert_eq!(made(source.clone(), "{{ v.tls }}:{{ v.port }}", &values, None).as_deref(), Ok("false:80"));
    let encoded = "{{ ('on' if v.tls else 'off') | b64encode }}";
    for key in [json!({"template": SWITCH}), json!({"template": encoded, "decode": "base64"})] {
        let made = |published| made_by(source.clone(), key.clone(), &values, published);
        assert_eq!(made(Some("on")).as_deref(), Ok("on"), "{key}");
        for published in [None, Some("off")] {
            assert!(made(published).unwrap_err().contains("stored the values of v without them"), "{key}");
        }
    }
}

#[test]
fn a_lease_without_types_is_text_as_a_secret_is() {
    let values = Values::from(fields(&[("tls", "false")]));
    for source in [json!({"vaultLease": {"path": "a/b"}}), json!({"secret": {"name": "other"}})] {
        for published in [None, Some("on"), Some("off")] {
            assert_eq!(made(source.clone(), SWITCH, &values, published).as_deref(), Ok("on"), "{source}");
        }
    }
}

#[test]
fn a_template_needs_a_field_only_of_the_source_that_it_asks() {
    let fixture = Fixture::new(json!({
        "sources": {"root": {"ca": {}}, "client": {"certificate": {"issuer": "root", "services": ["a"]}}},
        "secrets": [{"data": {"k": {"template": r#"{{ root["ca.crt"] }}{{ client["tls.key"] }}"#}}}],
    }));
    let needs_key = |source| fixture.step(|input, _| input.needs_field(source, TLS_KEY));
    assert!(needs_key("client") && !needs_key("root"));
}

#[test]
fn a_pointer_finds_a_nested_value_as_it_was_written_and_an_optional_key_is_left_out_without_one() {
    let db = r#"{"user":"é\n","a/b":{"~":2.50},"hosts":["x",{"up":true}],"none":null}"#;
    let values = Values::from(fields(&[("db", db), ("plain", "text"), ("cut", r#"{"a": 1,}"#)]));
    let made = |key| made_by(json!({"vault": {"path": "a/b"}}), key, &values, None);
    let found = [
        ("/plain", "text"),
        ("/db/user", "é\n"),
        ("/db/a~1b/~0", "2.50"),
        ("/db/hosts/1", r#"{"up":true}"#),
        ("/db/hosts/1/up", "true"),
    ];
    for (pointer, expected) in found {
        assert_eq!(made(json!({"from": "v", "pointer": pointer, "optional": true})).as_deref(), Ok(expected));
    }
    for pointer in ["/other", "/plain/x", "/db/none", "/db/hosts/2", "/db/hosts/01", "/db/hosts/+1", "/db/user/0"] {
        assert!(made(json!({"from": "v", "pointer": pointer})).unwrap_err().contains("source v has no"), "{pointer}");
        assert_eq!(made(json!({"from": "v", "pointer": pointer, "optional": true})).as_deref(), Ok("left out"));
    }
    assert!(made(json!({"from": "v", "pointer": "/cut/a", "optional": true})).unwrap_err().contains("not valid JSON"));
    assert_eq!(made(json!({"from": "v", "field": "other", "optional": true})).as_deref(), Ok("left out"));
    assert!(made(json!({"from": "v", "optional": true})).unwrap_err().contains("set field to the one"));
}
