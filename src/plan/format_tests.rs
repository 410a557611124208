//! `format-1.json` has every field of format 1 set somewhere. Never edit it: a new format gets a file of its own.
//! Its keys were made for this test and protect nothing.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    api::limits,
    material::{Hidden, PrivateKey},
    model::state::State,
    model::{Change, Meta, Observed, Owner, Stored},
    plan::plan,
};

const FORMAT_1: &str = include_str!("../model/state/format-1.json");
static DOCUMENT: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(FORMAT_1).unwrap());

/// The state that the planner stores next, under the spec that the fixture was written for.
fn planned_from(state: &State) -> State {
    let spec = json!({
        "sources": {
            "admin": {"password": {}},
            "root": {"ca": {"commonName": "root 0"}},
            "middle": {"ca": {"issuer": "root"}},
            "tls": {"certificate": {"issuer": "middle", "services": ["web"], "dnsNames": ["n0.example.com"]}},
        },
        "caBundles": [{"kind": "ConfigMap", "name": "roots"}],
    });
    let spec = Arc::new(serde_json::from_value(spec).unwrap());
    let seen = Observed {
        requests: [("rotate".into(), "38".into()), ("rotate.admin".into(), "12".into())].into(),
        state: Stored::Found { meta: Meta::default(), state: Arc::new(state.clone()) },
        ..Observed::new(Owner::new("apps", "web"), spec, Arc::default(), "cluster.local".into())
    };
    let now: Timestamp = "2030-03-17T19:01:00Z".parse().unwrap();
    match plan(&seen, now).writes.pop().map(|write| write.change) {
        Some(Change::State { state, .. }) => (*state).clone(),
        _ => state.clone(),
    }
}

#[test]
fn a_state_in_format_1_opens_whole() {
    let state = State::decode(FORMAT_1.as_bytes()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(state.encode().unwrap().expose()).unwrap(), *DOCUMENT);
    assert_eq!(state.passwords["admin"]["value"], Hidden::new("sF3aMlHfs4gNO2OQsOLmcUV7oQLGf23O"));
    let leaf = &state.issued["tls"].pair;
    assert!(leaf.chain.first().matches(&PrivateKey::parse(leaf.key.as_ref().unwrap().expose()).unwrap()));
}

/// The state holds digests of settings. If a release computed them differently, upgrading would rotate every CA.
#[test]
fn opening_a_state_in_format_1_makes_nothing_anew() {
    let state = State::decode(FORMAT_1.as_bytes()).unwrap();
    let next = planned_from(&state);
    let (before, after) = (&state.authorities["root"], &next.authorities["root"]);
    assert_eq!((&after.active, &after.staged), (&before.active, &before.staged));
    assert_eq!((next.issued, next.passwords, next.keys), (state.issued, state.passwords, state.keys));
}

#[test]
fn a_state_that_is_newer_unsound_or_too_large_is_refused() {
    let with = |pointer: &str, value: Value| {
        let mut document = DOCUMENT.clone();
        *document.pointer_mut(pointer).unwrap() = value;
        document.to_string()
    };
    let padded = |size: usize| FORMAT_1.to_owned() + &" ".repeat(size - FORMAT_1.len());
    State::decode(padded(limits::SECRET_BYTES).as_bytes()).unwrap();
    for (text, reason) in [
        (json!({"format": 3, "anything": []}).to_string(), "StateTooNew"),
        (with("/format", json!(0)), "StateDamaged"),
        (with("/id", json!("a revision=9")), "StateDamaged"),
        (with("/revision", json!(u64::MAX)), "StateDamaged"),
        (with("/fence", json!(23)), "StateDamaged"),
        (with("/authorities/root/staged/anchors", json!([])), "StateDamaged"),
        (with("/issued/tls/pair/chain", json!("")), "StateDamaged"),
        (format!(r#"{{"format": 1, "id": {}"#, "[".repeat(500_000)), "StateDamaged"),
        (padded(limits::SECRET_BYTES + 1), "StateDamaged"),
        (String::new(), "StateDamaged"),
    ] {
        assert_eq!(State::decode(text.as_bytes()).unwrap_err().reason.name(), reason, "{text:.60}");
    }
}

fn pointers(value: &Value, here: &str, all: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().for_each(|(step, child)| pointers(child, &format!("{here}/{step}"), all));
    all.push(here.into());
}

/// A state is tenant input. What opens must be safe to plan from, and lead to a state that opens too.
fn assert_refused_or_usable(bytes: &[u8]) {
    match State::decode(bytes) {
        Ok(state) => {
            let next = planned_from(&state);
            assert_eq!(State::decode(next.encode().unwrap().expose()), Ok(next));
        }
        Err(fault) => assert!(!fault.message.contains("canary"), "{fault}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_state_with_any_part_replaced_is_refused_or_usable(place in any::<Index>(), part in any::<Index>()) {
        let mut all = Vec::new();
        pointers(&DOCUMENT, "", &mut all);
        let mut document = DOCUMENT.clone();
        let old = document.pointer_mut(place.get::<String>(&all)).unwrap();
        let fitting = match old {
            Value::String(text) if text.ends_with('Z') => json!(["9999-12-30T22:00:00Z", "-009999-01-03T00:00:00Z"]),
            Value::String(text) if text.starts_with("-----") => json!([DOCUMENT["authorities"]["given"]["adoptedBundle"]]),
            Value::Number(_) => json!([0, -1, u64::MAX, i64::MAX, i64::MIN]),
            _ => json!(["", "canary00", [], {}]),
        };
        let mut parts = fitting.as_array().unwrap().clone();
        parts.extend([Value::Null, json!({"canary": 1})]);
        *old = part.get(&parts).clone();
        assert_refused_or_usable(document.to_string().as_bytes());
    }

    #[test]
    fn a_state_with_damaged_bytes_is_refused_or_usable(
        edits in prop::collection::vec((any::<Index>(), b' '..=b'~'), 1..3),
        cut in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let mut bytes = DOCUMENT.to_string().into_bytes();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        assert_refused_or_usable(&bytes);
    }
}

#[test]
fn a_state_has_the_second_format_only_if_the_first_release_would_misread_it() {
    let cases = [
        (json!({"ca": {"organization": "a"}}), "rotate.it=1", 1),
        (json!({"ca": {"permittedDomains": ["example.com"]}}), "rotate.it=1", 2),
        (json!({"ca": {"maxPathLength": 0}}), "rotate.it=1", 2),
        (json!({"certificate": {"services": ["a"], "subject": {"countries": ["DE"]}}}), "rotate.it=1", 2),
        (json!({"password": {}}), "undo.it=1", 2),
    ];
    for (source, request, format) in cases {
        let mut state = State::new().unwrap();
        state.requested.entry("it".into()).or_default().annotation = Some(request.into());
        state.choose_format(&serde_json::from_value(json!({"sources": {"it": source}})).unwrap());
        assert_eq!(json!(state)["format"], format, "{source}");
    }
}
