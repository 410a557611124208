//! Whole plans for a target with `also`, each followed until nothing is left to write.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{
    api::{
        Algorithm, DEGRADED, Fetched, Phase, Role, SecretSourceSpec, SecretSourceStatus, TargetKind, annotations::ALLOW,
    },
    material::{self, Certificate, Hidden, PrivateKey, Profile},
    model::{
        Change, Entry, Fault, Kind, LiveTarget, Mark, Meta, ObjectRef, Reason, Stored, Values, Write, state::State,
        tasks::Fetch,
    },
    plan::{
        self,
        fixture::{Fixture, NOW, at, fields, root},
    },
};

/// More than a ConfigMap may hold at a first claim, and so more than the state remembers.
static MANY: LazyLock<String> = LazyLock::new(|| {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let dns_names = (0..100).map(|i| format!("{i:060}.example.com")).collect();
    let profile = Profile { is_ca: true, common_name: "many".into(), dns_names, ..Profile::default() };
    (1..=30).map(|day| material::issue(&profile, &key, NOW, at(day * 86400), None).unwrap().pem().to_owned()).collect()
});

/// Each letter is a root of the fixture, or `M` for [`MANY`].
fn pem(names: &str) -> String {
    let text = |name| if name == 'M' { MANY.clone() } else { root(name).anchors[0].pem().to_owned() };
    names.chars().map(text).collect()
}

fn config_map(namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::new(Kind::Target(TargetKind::ConfigMap), namespace, name)
}

/// The target `trust` gets the root of the source `own`, and those of the source `extra`.
fn adding(extra: Value) -> Fixture {
    Fixture::new(json!({
        "sources": {"own": {"ca": {}}, "extra": extra},
        "caBundles": [{"kind": "ConfigMap", "name": "trust", "from": "own", "also": ["extra"]}],
        "rotation": {"settle": "0s"},
    }))
}

fn adding_partner() -> Fixture {
    adding(json!({"configMap": {"name": "partner"}}))
}

impl Fixture {
    fn put(&mut self, namespace: &str, name: &str, key: &str, text: &str) -> &mut LiveTarget {
        let live = self.observed.targets.entry(config_map(namespace, name)).or_default();
        live.entries.insert(key.into(), Entry { service: None, bundle: text.into() });
        live
    }

    /// `None` deletes the ConfigMap `partner`.
    fn partner(&mut self, roots: Option<&str>) {
        self.observed.targets.remove(&config_map("apps", "partner"));
        if let Some(roots) = roots {
            self.put("apps", "partner", "roots.pem", &pem(roots));
        }
    }

    fn settle(&mut self) -> SecretSourceStatus {
        for _ in 0..30 {
            let plan = plan::plan(&self.observed, NOW);
            if let Some(status) = plan.status {
                return status;
            }
            for write in plan.writes {
                self.apply(write);
            }
        }
        panic!("the plans do not come to an end");
    }

    fn apply(&mut self, Write { object, change, .. }: Write) {
        match change {
            Change::State { state, .. } => self.observed.state = Stored::Found { meta: Meta::default(), state },
            Change::Target { bundles, mark, .. } => {
                for (key, text) in bundles {
                    let live = self.put(&object.namespace, &object.name, &key, str::from_utf8(&text).unwrap());
                    live.meta.annotations.insert(Mark::annotation(&mark.owner), mark.to_string());
                }
            }
            Change::Secret { type_, data, meta } => {
                let live = self.observed.secrets.entry(object).or_default();
                live.type_ = type_;
                live.data.extend(data.into_iter().map(|(key, value)| (key, value.unwrap())));
                live.meta.annotations.extend(meta.annotations.into_iter().map(|(key, value)| (key, value.unwrap())));
            }
            other => panic!("{other:?} is not expected"),
        }
    }

    fn state(&self) -> &State {
        let Stored::Found { state, .. } = &self.observed.state else { panic!("there is no state") };
        state
    }

    fn set_of(&self, source: &str) -> String {
        self.state().authorities[source].bundle(&[]).into_iter().map(Certificate::pem).collect()
    }

    fn trust(&self) -> &str {
        str::from_utf8(&self.observed.targets[&config_map("apps", "trust")].entries["ca.crt"].bundle).unwrap()
    }
}

fn complaint(status: &SecretSourceStatus) -> &str {
    &status.conditions.iter().find(|condition| condition.type_ == DEGRADED).unwrap().message
}

#[test]
fn added_roots_follow_their_source_at_once_and_each_comes_once() {
    let mut fixture = adding_partner();
    for (held, added) in [("A", "A"), ("BAB", "BA"), ("C", "C"), ("M", "M"), ("A", "A")] {
        fixture.partner(Some(held));
        let own = fixture.observed.targets.contains_key(&config_map("apps", "trust")).then(|| fixture.set_of("own"));
        fixture.put("apps", "partner", "ours.pem", &own.unwrap_or_default());
        let status = fixture.settle();
        assert!(fixture.trust() == fixture.set_of("own") + &pem(added), "{held}");
        assert_eq!((complaint(&status), status.phase), ("", Some(Phase::Idle)), "{held}");
        assert!(fixture.state().encoded_len() < 8 * 1024 && !fixture.state().authorities.contains_key("extra"));
    }
    assert!(fixture.observed.secrets.values().all(|secret| secret.data.keys().eq(["ca.crt"])));
}

#[test]
fn a_source_that_fails_keeps_its_roots_and_only_a_large_one_keeps_a_revoked_root_too() {
    // The columns: what the source held at first, what it holds then, and whether the revoked root stays.
    let cases = [
        (Some("A"), None, false),
        (Some("A"), Some(""), false),
        (None, None, false),
        (Some("M"), None, true),
        (Some("M"), Some(""), true),
    ];
    for (row, (before, then, stays)) in cases.into_iter().enumerate() {
        let mut fixture = adding_partner();
        fixture.partner(before);
        fixture.settle();
        let revoked = fixture.set_of("own");

        fixture.partner(then);
        fixture.observed.requests.insert("revoke".into(), "1".into());
        let status = fixture.settle();
        let own = fixture.set_of("own");
        assert!(!own.contains(&revoked), "row {row}");
        let kept = if stays { revoked } else { String::new() };
        assert!(fixture.trust() == format!("{own}{kept}{}", pem(before.unwrap_or_default())), "row {row}");
        let cause = if then.is_some() { "holds no certificate" } else { "does not exist" };
        assert!(complaint(&status).contains(cause), "row {row}: {status:?}");
        assert_eq!(complaint(&status).contains("not even a revoked one"), stays, "row {row}");

        fixture.partner(Some("B"));
        assert_eq!(complaint(&fixture.settle()), "", "row {row}");
        assert!(fixture.trust() == own + &pem("B"), "row {row}");
    }
}

#[test]
fn a_config_map_elsewhere_counts_only_while_it_consents_and_looks_the_same_as_a_missing_one() {
    for roots in ["A", "M"] {
        let mut fixture = adding(json!({"configMap": {"name": "partner", "namespace": "other"}}));
        let missing = fixture.settle();
        for (grant, is_read) in [("", false), ("apps/web", true), ("apps/web:roots.pem", false)] {
            fixture
                .put("other", "partner", "roots.pem", &pem(roots))
                .meta
                .annotations
                .insert(ALLOW.into(), grant.into());
            let status = fixture.settle();
            assert!(fixture.trust() == fixture.set_of("own") + &pem(if is_read { roots } else { "" }), "{grant}");
            assert_eq!(complaint(&status), if is_read { "" } else { complaint(&missing) });
            assert_eq!((status.is(DEGRADED), fixture.state().fetched.is_empty()), (!is_read, !is_read));
        }
    }
}

#[test]
fn added_roots_are_not_inherited_at_a_first_claim_or_in_a_recovery() {
    let inherited = |fixture: &Fixture| -> String {
        fixture.state().slots.values().flat_map(|record| &record.inherited).map(|old| old.anchor.pem()).collect()
    };
    let mut fixture = adding(json!({"publicRoots": {}}));
    fixture.observed.public_roots = Some(Hidden::new(pem("M")));
    fixture.put("apps", "trust", "ca.crt", &pem("MA"));
    for _ in ["first claim", "recovery"] {
        fixture.settle();
        assert!(inherited(&fixture) == pem("A"));
        assert!(fixture.trust() == fixture.set_of("own") + &pem("MA"));
        fixture.observed.state = Stored::Missing;
    }

    fixture.observed.public_roots = None;
    assert!(complaint(&fixture.settle()).contains("has no public roots"));
    assert!(inherited(&fixture).is_empty() && fixture.trust() == fixture.set_of("own") + &pem("MA"));
}

#[test]
fn a_key_with_too_many_roots_of_its_own_is_not_claimed() {
    let mut fixture = adding_partner();
    fixture.partner(Some("A"));
    fixture.put("apps", "trust", "ca.crt", &pem("M"));
    assert!(complaint(&fixture.settle()).contains("more than 256 KiB"));
    assert!(fixture.trust() == pem("M") && fixture.state().slots.is_empty());
}

#[test]
fn the_key_that_we_write_is_not_read_back_even_without_our_mark() {
    let mut fixture = adding(json!({"configMap": {"name": "trust"}}));
    fixture.put("apps", "trust", "partner.pem", &pem("A"));
    fixture.settle();
    fixture.put("apps", "trust", "partner.pem", &pem("B")).meta.annotations.clear();
    let first = plan::plan(&fixture.observed, NOW).writes.remove(0);
    fixture.apply(first);
    assert!(fixture.state().fetched["extra/roots"].values.fields["ca.crt"] == Hidden::new(pem("B")));
    fixture.settle();
    assert!(fixture.trust() == fixture.set_of("own") + &pem("B"));
}

#[test]
fn a_target_holds_the_rotation_and_the_first_certificate_of_a_root_in_its_also() {
    let mut fixture = Fixture::new(json!({
        "sources": {"own": {"ca": {}}, "tls": {"certificate": {"services": ["web"]}}},
        "secrets": [{"include": ["tls"]}],
        "caBundles": [{"kind": "ConfigMap", "name": "trust", "from": "own", "also": ["tls"]}],
        "rotation": {"settle": "0s"},
    }));
    let refusal = [(config_map("apps", "trust"), Fault::retry(Reason::WriteRefused, "refused"))];
    fixture.observed.refused = refusal.clone().into();
    fixture.settle();
    assert!(fixture.observed.secrets.is_empty());

    fixture.observed.refused.clear();
    fixture.settle();
    fixture.observed.refused = refusal.into();
    fixture.observed.requests.insert("rotate".into(), "1".into());
    fixture.settle();
    assert!(fixture.state().authorities["tls"].staged.is_some());

    fixture.observed.refused.clear();
    fixture.settle();
    assert_eq!(fixture.state().authorities["tls"].retiring.len(), 1);
    assert!(fixture.trust() == fixture.set_of("own") + &fixture.set_of("tls"));
}

#[test]
fn a_config_map_as_from_is_every_certificate_in_its_keys() {
    let mut fixture = Fixture::new(json!({
        "sources": {"partner": {"configMap": {"name": "partner"}}},
        "secrets": [],
        "caBundles": [{"kind": "ConfigMap", "name": "trust"}],
    }));
    fixture.put("apps", "partner", "a.pem", &pem("AB"));
    fixture.put("apps", "partner", "notes", "text").binary_data.insert("c.pem".into(), Hidden::new(pem("CA")));
    assert_eq!(complaint(&fixture.settle()), "");
    assert_eq!(fixture.trust(), pem("ABC"));
}

#[test]
fn only_a_source_that_can_have_roots_is_added_and_only_one_that_can_have_a_key_signs() {
    let cases = [
        (json!({"configMap": {"name": "x"}}), "extra", None, ""),
        (json!({"vault": {"path": "secret/x"}}), "extra", None, ""),
        (json!({"publicRoots": {}}), "typo", None, "also: typo is not a source"),
        (json!({"password": {}}), "extra", None, "also: extra has no root certificates"),
        (json!({"configMap": {"name": "X"}}), "extra", None, "configMap.name: is not a valid name"),
        (json!({"configMap": {"name": "x"}}), "extra", Some("extra"), "issuer: must name a source of kind"),
        (json!({"publicRoots": {}}), "extra", Some("extra"), "issuer: must name a source of kind"),
    ];
    for (extra, added, issuer, expected) in cases {
        let spec = json!({
            "sources": {"tls": {"certificate": {"services": ["web"], "issuer": issuer}}, "extra": extra},
            "caBundles": [{"kind": "ConfigMap", "name": "trust", "also": [added]}],
            "secrets": [{"include": ["tls"]}],
        });
        let problems = serde_json::from_value::<SecretSourceSpec>(spec).unwrap().validate("web");
        let text: String = problems.iter().map(ToString::to_string).collect();
        assert!(text.contains(expected) && text.is_empty() == expected.is_empty(), "{extra}: {text}");
    }
}

#[test]
fn a_first_claim_waits_for_a_provider_and_a_restart_takes_none_of_its_roots_away() {
    let mut fixture = adding(json!({"vault": {"path": "secret/partner"}}));
    let Role::Fetched(Fetched::Remote(location)) = fixture.observed.spec.sources["extra"].role() else { panic!() };
    let write_all = |fixture: &mut Fixture| {
        while let Some(write) = plan::plan(&fixture.observed, NOW).writes.pop() {
            fixture.apply(write);
        }
    };
    fixture.put("apps", "trust", "ca.crt", &pem("AB"));
    write_all(&mut fixture);
    assert!(fixture.state().slots.is_empty() && fixture.trust() == pem("AB"));

    let values = fields(&[("ca.crt", &pem("B")), ("password", "not for the state")]);
    fixture.answer(Fetch { location, inputs: Vec::new(), is_optional: false }, Ok(Values::from(values).pack()));
    fixture.settle();
    assert_eq!(fixture.state().fetched["extra/roots"].values.fields, fields(&[("ca.crt", &pem("B"))]));

    fixture.observed.replies = Default::default();
    fixture.put("apps", "trust", "ca.crt", "");
    write_all(&mut fixture);
    assert!(fixture.trust() == fixture.set_of("own") + &pem("BA"));
}
