//! Whole plans for a Secret with stores, each followed until nothing is left to write.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Algorithm, DEGRADED, Phase, READY, SecretSourceSpec, SecretSourceStatus, TargetKind},
    material::{self, PrivateKey, Profile},
    model::{
        Allowance, Change, Fault, Kind, Mark, Meta, ObjectRef, Reason, Stored, Values, Write, state::State,
        tasks::AnyTask,
    },
    plan::{
        self,
        effects::{Effects, Problems},
        encodings::{
            KeyContext, Lookup,
            pkcs12::{following_truststore, roots_from},
        },
        fixture::{Fixture, NOW, at, root},
        publish,
    },
};

/// The Secret `web` holds nothing but the two stores and their password.
fn spec() -> Value {
    json!({
        "sources": {
            "tls": {"certificate": {"services": ["web"]}},
            "pw": {"password": {}},
            "partner": {"secret": {"name": "partner"}},
        },
        "secrets": [{"data": {
            "keys": {"pkcs12": {"certificate": "tls", "password": {"from": "pw"}}},
            "roots": {"pkcs12": {"trust": ["partner", "tls"], "password": {"from": "pw"}}},
            "pw": {"from": "pw"},
        }}],
        "rotation": {"settle": "1h", "overlap": "1h"},
    })
}

struct Scene(Fixture);

impl Scene {
    fn new(spec: Value) -> Self {
        let mut scene = Self(Fixture::new(spec));
        scene.0.observed.allowance = Allowance::UNLIMITED;
        scene.partner(root('A').anchors[0].pem());
        scene.settle();
        scene
    }

    fn partner(&mut self, roots: &str) {
        self.0.secret("partner", &[("ca.crt", roots)], None);
    }

    fn request(&mut self, name: &str) -> SecretSourceStatus {
        self.0.observed.requests.insert(name.into(), "1".into());
        self.settle()
    }

    fn edit(&mut self, spec: &Value) -> SecretSourceStatus {
        self.0.observed.spec = Arc::new(serde_json::from_value::<SecretSourceSpec>(spec.clone()).unwrap());
        self.settle()
    }

    fn settle(&mut self) -> SecretSourceStatus {
        let observed = &mut self.0.observed;
        for _ in 0..30 {
            let plan = plan::plan(observed, NOW);
            if let Some(status) = plan.status {
                return status;
            }
            for Write { object, change, .. } in plan.writes {
                match change {
                    Change::State { state, .. } => observed.state = Stored::Found { meta: Meta::default(), state },
                    Change::Secret { type_, data, meta } => {
                        let live = observed.secrets.entry(object).or_default();
                        live.type_ = type_;
                        live.data.extend(data.into_iter().map(|(key, value)| (key, value.unwrap())));
                        live.meta
                            .annotations
                            .extend(meta.annotations.into_iter().map(|(key, value)| (key, value.unwrap())));
                    }
                    other => panic!("{other:?} is not expected"),
                }
            }
        }
        panic!("the plans do not come to an end");
    }

    fn data(&self) -> Fields {
        self.0.observed.secrets[&self.0.observed.owner.object(Kind::Secret, "web")].data.clone()
    }

    fn open(&self, key: &str) -> Contents {
        Contents::open(&self.data()[key], &self.data()["pw"]).unwrap()
    }

    fn leaf(&self) -> Certificate {
        self.open("keys").identity.unwrap().chain.remove(0)
    }

    fn roots(&self, source: &str) -> Vec<Certificate> {
        roots_from(&self.open("roots"), source)
    }

    fn state(&self) -> &State {
        let Stored::Found { state, .. } = &self.0.observed.state else { panic!("there is no state") };
        state
    }
}

fn complaints(status: &SecretSourceStatus) -> String {
    let conditions =
        status.conditions.iter().filter(|condition| condition.type_ == DEGRADED || condition.type_ == READY);
    conditions.map(|condition| condition.message.as_str()).collect()
}

#[test]
fn a_new_root_is_in_the_truststore_before_the_keystore_has_a_certificate_from_it() {
    let (mut spec, mut scene) = (spec(), Scene::new(spec()));
    let (first, old_root) = (scene.data(), scene.roots("tls").remove(0));
    assert!(scene.leaf().issued_by(&old_root));
    assert_eq!(scene.roots("partner"), root('A').anchors);

    assert_eq!(scene.request("rotate").phase, Some(Phase::Trusting));
    let trusting = scene.data();
    assert!(scene.roots("tls").len() == 2 && trusting["keys"] == first["keys"]);

    spec["rotation"]["settle"] = json!("0s");
    assert_eq!(scene.edit(&spec).phase, Some(Phase::Overlapping));
    assert!(!scene.leaf().issued_by(&old_root));
    assert!(scene.data()["roots"] == trusting["roots"], "the order of the roots is no change");

    spec["rotation"]["overlap"] = json!("0s");
    assert_eq!(scene.edit(&spec).phase, Some(Phase::Idle));
    let [new_root] = scene.roots("tls").try_into().unwrap();
    assert!(scene.leaf().issued_by(&new_root));
    assert_eq!(scene.state().hashes.len(), 2);
    assert_eq!(json!(scene.state())["format"], 2);
}

#[test]
fn a_store_changes_with_its_own_inputs_and_no_others() {
    let mut scene = Scene::new(spec());
    let first = scene.data();
    scene.partner(&format!("# a comment\n{0}{0}", root('A').anchors[0].pem()));
    scene.settle();
    assert!(scene.data() == first);

    scene.partner(root('B').anchors[0].pem());
    scene.settle();
    assert!(scene.roots("partner") == root('B').anchors && scene.data()["keys"] == first["keys"]);

    let before = [scene.open("keys"), scene.open("roots")];
    scene.request("rotate.pw");
    assert!(scene.data()["pw"] != first["pw"]);
    assert_eq!([scene.open("keys"), scene.open("roots")], before);
}

#[test]
fn a_lost_state_is_recovered_from_the_stores_and_they_stay_as_they_are() {
    let mut scene = Scene::new(spec());
    let first = scene.data();
    scene.0.observed.state = Stored::Missing;
    let status = scene.settle();
    assert!(status.is(READY) && !status.is(DEGRADED), "{}", complaints(&status));
    assert!(scene.data() == first);
    assert_eq!(scene.state().issued["tls"].anchor, scene.roots("tls")[0]);
}

#[test]
fn a_recovery_waits_for_a_password_from_vault() {
    let mut scene = Scene::new(spec());
    let password = scene.data()["pw"].clone();
    let mut spec = spec();
    spec["sources"]["pw"] = json!({"vault": {"path": "kv/pw"}});
    spec["secrets"][0]["data"].as_object_mut().unwrap().remove("pw");
    scene.0.observed.spec = Arc::new(serde_json::from_value(spec).unwrap());
    scene.0.observed.state = Stored::Missing;

    let waiting = plan::plan(&scene.0.observed, NOW);
    assert!(waiting.writes.is_empty() && waiting.status.is_none());
    let Some(AnyTask::Fetch(fetch)) = waiting.tasks.first() else { panic!("{:?}", waiting.tasks) };
    scene.0.answer((**fetch).clone(), Err(Fault::retry(Reason::VaultUnavailable, "it is down")));
    assert!(complaints(&scene.settle()).contains("source pw: it is down"));
    assert!(matches!(scene.0.observed.state, Stored::Missing));

    scene.0.answer((**fetch).clone(), Ok(Values::from(Fields::from([("value".into(), password)])).pack()));
    let Change::State { state, .. } = plan::plan(&scene.0.observed, NOW).writes.remove(0).change else { panic!() };
    assert!(state.lost.is_empty() && state.issued.contains_key("tls"));
}

/// The stores have a certificate from the root `A` that somebody else has made, and that is valid from `start`.
fn with_fetched_certificate(start: Timestamp) -> Scene {
    let (ca, key) = (root('A').pair, PrivateKey::generate(Algorithm::EcdsaP256).unwrap());
    let ca_key = PrivateKey::parse(ca.key.as_ref().unwrap().expose()).unwrap();
    let profile = Profile { common_name: "old".into(), ..Profile::default() };
    let leaf = material::issue(&profile, &key, start, at(90 * 86400), Some((ca.certificate(), &ca_key))).unwrap();
    let key = String::from_utf8(key.to_pem(KeyFormat::Pkcs8).unwrap().expose().to_vec()).unwrap();

    let mut spec = spec();
    spec["sources"]["tls"] = json!({"secret": {"name": "old"}});
    spec["secrets"][0]["data"]["roots"]["pkcs12"]["trust"] = json!(["tls"]);
    let mut scene = Scene(Fixture::new(spec));
    scene.0.observed.allowance = Allowance::UNLIMITED;
    scene.partner(root('B').anchors[0].pem());
    scene.0.secret("old", &[("tls.crt", leaf.pem()), ("tls.key", &key), ("ca.crt", ca.certificate().pem())], None);
    scene
}

#[test]
fn a_fetched_certificate_in_a_keystore_is_checked_as_clients_would() {
    for (start, is_refused) in [(NOW, false), (at(86400), true)] {
        let status = with_fetched_certificate(start).settle();
        assert_eq!(status.is(DEGRADED), is_refused, "{}", complaints(&status));
    }
}

#[test]
fn a_fetched_certificate_stays_in_the_keystore_until_our_own_root_is_trusted() {
    let mut scene = with_fetched_certificate(NOW);
    scene.settle();
    let (leaf, mut spec) = (scene.leaf(), spec());
    spec["secrets"][0]["data"]["roots"]["pkcs12"]["trust"] = json!(["tls"]);
    assert_eq!(scene.edit(&spec).phase, Some(Phase::Trusting));
    assert_eq!((scene.leaf(), scene.roots("tls").len()), (leaf, 2));
}

#[test]
fn a_renamed_source_keeps_the_keystore_until_its_root_is_trusted() {
    let mut scene = Scene::new(spec());
    let leaf = scene.leaf();
    let renamed = serde_json::from_str(&spec().to_string().replace("\"tls\"", "\"server\"")).unwrap();
    assert_eq!(scene.edit(&renamed).phase, Some(Phase::Trusting));
    assert_eq!((scene.leaf(), scene.roots("server").len()), (leaf, 2));
}

#[test]
fn a_truststore_that_cannot_be_made_holds_the_rotation() {
    let mut spec = spec();
    spec["rotation"] = json!({"settle": "0s", "overlap": "0s"});
    let mut scene = Scene::new(spec);
    let (first, revoked) = (scene.data(), scene.roots("tls").remove(0));
    scene.partner("no certificate");
    let status = scene.request("revoke");
    assert!(complaints(&status).contains("source partner: it holds no certificate"), "{}", complaints(&status));
    assert!(status.phase == Some(Phase::Trusting) && scene.data() == first);

    scene.partner(root('A').anchors[0].pem());
    assert_eq!(scene.settle().phase, Some(Phase::Idle));
    assert!(!scene.open("roots").trusted.values().any(|root| *root == revoked));
}

#[test]
fn a_truststore_that_follows_keeps_the_roots_of_a_failing_source_and_the_password_in_use() {
    let scene = Scene::new(spec());
    let follow = |partner: Fault, password: Hidden| {
        let one = |field: &str, value| Ok(Arc::new(Fields::from([(field.into(), value)]).into()));
        let tls = one("ca.crt", Hidden::new(root('B').anchors[0].pem()));
        let values = [("tls", tls), ("pw", one("value", password.clone())), ("partner", Err(partner))];
        let values = values.into_iter().map(|(name, values)| (name.into(), values)).collect();
        let observed = &scene.0.observed;
        let data = scene.data();
        let mut key = KeyContext {
            sources: &Lookup { observed, values: &values, problems: &Problems::default() },
            secret_name: "web",
            key: "roots",
            published: data.get("roots"),
            state: &mut scene.state().clone(),
            hashes_in_use: &mut Default::default(),
            effects: &mut Effects::default(),
        };
        let store =
            following_truststore(observed.spec.outputs()[0].data["roots"].pkcs12.as_ref()?, &mut key).unwrap()?;
        Some(Contents::open(&store, &password).unwrap().trusted.into_values().collect::<Vec<_>>())
    };
    let (password, denial) = (scene.data()["pw"].clone(), Fault::stalled(Reason::NotAllowed, "no"));
    let outage = Fault::retry(Reason::VaultUnavailable, "down");
    assert_eq!(follow(outage, password.clone()), Some([root('A').anchors, root('B').anchors].concat()));
    assert_eq!(follow(denial.clone(), password.clone()), Some(root('B').anchors));
    assert_eq!(follow(Fault::pending("unread"), password), None);
    assert_eq!(follow(denial, Hidden::new("another")), None);
}

#[test]
fn a_keystore_is_not_the_first_to_hold_a_certificate_whose_root_a_target_lacks() {
    let mut spec = spec();
    let mut scene = Scene::new(spec.clone());
    spec["caBundles"] = json!([{"kind": "ConfigMap", "name": "trust", "from": "tls"}]);
    let target = ObjectRef::new(Kind::Target(TargetKind::ConfigMap), "apps", "trust");
    scene.0.observed.refused.insert(target, Fault::retry(Reason::WriteRefused, "no"));
    let leaf = scene.leaf();

    // A certificate from the same root is no worse than the one that is there.
    spec["sources"]["tls"]["certificate"]["services"] = json!(["other"]);
    scene.edit(&spec);
    assert_ne!(scene.leaf(), leaf);

    spec["secrets"][0]["data"]["more"] = spec["secrets"][0]["data"]["keys"].clone();
    let status = scene.edit(&spec);
    assert!(status.secrets[0].message.as_ref().is_some_and(|message| message.contains("does not trust")), "{status:?}");
    assert!(!scene.data().contains_key("more"));
}

#[test]
fn a_copy_takes_its_store_from_the_state_and_makes_none() {
    let mut scene = Scene::new(spec());
    let (data, state) = (scene.data(), scene.state().clone());
    let values = scene.0.step(|input, state| plan::sources::resolve(input, state, &Problems::default()).value);
    let observed = &mut scene.0.observed;
    observed.secrets.retain(|_, secret| !secret.meta.annotations.contains_key(&Mark::annotation(&observed.owner)));
    observed.owner = observed.owner.copy_in(&observed.owner.namespace);
    let render = |mut state: State| {
        let sources = Lookup { observed: &scene.0.observed, values: &values, problems: &Problems::default() };
        let rendered = scene
            .0
            .step(|input, _| publish::render(input, &mut state, &mut Effects::default(), &sources, &input.outputs[0]));
        rendered.map(|rendered| rendered.data).map_err(|fault| fault.reason)
    };
    assert_eq!(render(state.clone()), Ok(data));
    let mut without_stores = state;
    without_stores.hashes.clear();
    assert_eq!(render(without_stores), Err(Reason::CopyFailed));
}

#[test]
fn a_store_that_would_fill_the_state_is_refused_and_stops_nothing_else() {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let dns_names = (0..100).map(|i| format!("{i:060}.example.com")).collect();
    let profile = Profile { is_ca: true, common_name: "many".into(), dns_names, ..Profile::default() };
    let make = |day: i64| material::issue(&profile, &key, NOW, at(day * 86400), None).unwrap().pem().to_owned();
    let mut scene = Scene::new(spec());
    let first = scene.data();
    scene.partner(&(1..=95).map(make).collect::<String>());
    let status = scene.request("rotate.pw");
    assert!(complaints(&status).contains("does not fit into the state"), "{}", complaints(&status));
    assert!(scene.data() == first);
    assert!(scene.state().passwords["pw"]["value"] != first["pw"], "the state is still written");
}
