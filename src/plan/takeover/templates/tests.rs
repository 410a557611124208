use serde_json::{Value, json};

use super::*;
use crate::{
    material::{self, Hidden},
    model::{Change, Kind, LiveSecret, Meta, Stored, tasks::Bcrypt},
    plan::{
        fixture::{Fixture, NOW, root},
        plan, takeover,
    },
};

/// The passwords `a` and `b` of 3 and 2 characters, `c` of 4, and the source `v`, which reads the Secret `input`.
fn spec(adopt: &str, templates: &[&str]) -> Value {
    let sources = json!({
        "a": {"password": {"length": 3}},
        "b": {"password": {"length": 2}},
        "c": {"password": {"length": 4}},
        "v": {"secret": {"name": "input"}},
    });
    let mut data = json!({});
    for (index, template) in templates.iter().enumerate() {
        data[format!("k{index}")] = json!({"template": template});
    }
    json!({"adopt": adopt, "sources": sources, "secrets": [{"data": data}]})
}

/// Adds the Secret `web`, with these values under the keys `k0`, `k1` and so on.
fn publish(fixture: &mut Fixture, values: &[&str], mark: Option<&str>) {
    let keys: Vec<_> = (0..values.len()).map(|index| format!("k{index}")).collect();
    let data: Vec<_> = keys.iter().map(String::as_str).zip(values.iter().copied()).collect();
    fixture.secret("web", &data, mark);
}

fn adopting(templates: &[&str], live: &[&str]) -> Fixture {
    let mut fixture = Fixture::new(spec("Required", templates));
    fixture.secret("input", &[("x.1", "text"), ("empty", "")], None);
    publish(&mut fixture, live, None);
    fixture
}

/// What both steps of the takeover come to: each password that was taken over, or else the first fault.
fn outcome(fixture: &Fixture) -> String {
    fixture.step(|input, state| {
        let mut effects = takeover::run(input, state);
        effects.add(read_templates(input, state, &effects.problems).unwrap());
        if let Some(fault) = effects.problems.unreadable.values().chain(effects.problems.blocked.values()).next() {
            return format!("{}: {fault}", fault.reason);
        }
        let mut words = Vec::new();
        for (name, fields) in &state.passwords {
            words.push(format!("{name}={}", String::from_utf8_lossy(fields["value"].expose())));
        }
        words.extend(state.lost.iter().map(|name| format!("{name} is lost")));
        words.join(" ")
    })
}

/// Plans until the state is stored, and gives the keys that the next writes would change and the conditions' text.
fn settle(fixture: &mut Fixture) -> Settled {
    for _ in 0..10 {
        let plan = plan(&fixture.observed, NOW);
        let mut changed_keys = Vec::new();
        match plan.writes.first().map(|write| &write.change) {
            Some(Change::State { state, .. }) => {
                fixture.observed.state = Stored::Found { meta: Meta::default(), state: state.clone() };
                continue;
            }
            Some(Change::Secret { data, .. }) => changed_keys.extend(data.keys().cloned()),
            _ => {}
        }
        return Settled { changed_keys, conditions: json!(plan.status)["conditions"].to_string() };
    }
    panic!("the state does not come to rest");
}

struct Settled {
    changed_keys: Vec<String>,
    conditions: String,
}

#[test]
fn a_live_value_that_fits_in_one_way_gives_its_passwords() {
    for (template, live, expected) in [
        (r#"{{ "{" }}"1":"{{ a.value }}"}"#, r#"{"1":"abc"}"#, "a=abc"),
        ("user:{{ a.value }}", "user:longer:p@ss", "a=longer:p@ss"),
        ("{{ a.value }},{{ b.value }}", "a,c,de", "a=a,c b=de"),
        ("{{ a.value }},{{ b.value }}", "other,lengths", "a=other b=lengths"),
        ("{{ a.value }}{{ b.value }}", "abcde", "a=abc b=de"),
        ("{{ a.value }}{{ v.empty }}{{ b.value }}:{{ c.value }}", "abcde:f", "a=abc b=de c=f"),
        ("{{ a.value }}-{{ a.value }}", "x-y-x-y", "a=x-y"),
        ("{{ a.value | b64encode }}", "aHVudGVyMg==", "a=hunter2"),
        ("{{ a.value | b64encode }}{{ b.value | b64encode }}", "YWJjZGU=", "a=abc b=de"),
        ("{{ a.value | urlencode }}{{ b.value }}", "a%2Fcde", "a=a/c b=de"),
        ("u:{{ a.value | b64encode | urlencode }}@db", "u:YQ%3D%3D@db", "a=a"),
        ("{{ v['x.1'] }}{{ a.value }}{{ v['x.1'] | b64encode }}", "textsecretdGV4dA==", "a=secret"),
        ("{{ a.value }} {{ a.previous }}", "new old", "a=new"),
    ] {
        let mut fixture = adopting(&[template], &[live]);
        assert_eq!(outcome(&fixture), expected, "{template}");
        let settled = settle(&mut fixture);
        assert!(settled.changed_keys.is_empty() && !settled.conditions.contains("Stalled"), "{template}");
    }
}

#[test]
fn any_other_live_value_stalls_and_is_neither_changed_nor_quoted() {
    for (template, live, expected) in [
        ("user:{{ a.value }}", "admin:canary", "does not fit"),
        ("user:{{ a.value }}", "user:", "does not fit"),
        ("{{ a.value }},{{ b.value }}", "canary,y,z", "more than one way"),
        ("{{ a.value }}{{ b.value }}", "canary", "does not fit"),
        ("{{ a.value }}-{{ a.value }}", "canary-canarx", "does not fit"),
        ("{{ a.value | b64encode }}", "canary", "does not fit"),
        ("{{ a.value | urlencode }}", "canary%2f", "does not fit"),
        ("{{ v['x.1'] }}{{ a.value }}", "canary", "does not fit"),
        ("pw={{ a.value }}\n", "pw=canary\nmore=1\n", "does not fit"),
        (r#"["{{ a.value }}"]"#, r#"["canary","more"]"#, "does not fit"),
        ("{{ a.value | upper }}", "canary", "cannot be read back"),
        ("{{ a.value | bcrypt }}", "canary", "cannot be read back"),
    ] {
        let Settled { changed_keys, conditions } = settle(&mut adopting(&[template], &[live]));
        assert!(changed_keys.is_empty(), "{template}");
        assert!(conditions.contains(expected) && !conditions.contains("canary"), "{template}: {conditions}");
    }
}

#[test]
fn keys_that_share_a_password_must_agree_and_help_to_divide_each_other() {
    let templates = ["{{ a.value }}{{ b.value }}", "b={{ b.value }}"];
    assert_eq!(outcome(&adopting(&templates, &["onetwo", "b=etwo"])), "a=on b=etwo");
    assert!(outcome(&adopting(&templates, &["abcde", "b=xx"])).contains("key k1 of Secret apps/web does not fit"));
}

#[test]
fn a_copy_decides_and_only_required_refuses_to_replace_a_key_that_disagrees_with_it() {
    for (adopt, live, changed_keys, is_stalled) in
        [("Required", "x1", 0, false), ("Required", "x2", 0, true), ("IfPresent", "x2", 1, false)]
    {
        let mut spec = spec(adopt, &["x{{ a.value }}"]);
        spec["secrets"][0]["data"]["k1"] = json!({"from": "a"});
        let mut fixture = Fixture::new(spec);
        publish(&mut fixture, &[live, "1"], None);
        let settled = settle(&mut fixture);
        assert_eq!(settled.changed_keys.len(), changed_keys, "{adopt}, {live}");
        assert_eq!(settled.conditions.contains("AdoptionFailed"), is_stalled, "{adopt}, {live}");
    }
}

#[test]
fn a_persisted_password_that_does_not_fit_stalls_only_under_required() {
    for (adopt, live, expected) in [("IfPresent", "x1", "a=1"), ("IfPresent", "y", ""), ("Required", "y", "Adoption")] {
        let mut spec = spec(adopt, &["x{{ a.value }}"]);
        spec["sources"]["a"]["password"]["persist"] = json!("secret/a");
        let mut fixture = Fixture::new(spec);
        publish(&mut fixture, &[live], None);
        assert_eq!(format!("{:.8}", outcome(&fixture)), expected, "{adopt}, {live}");
    }
}

#[test]
fn a_request_replaces_a_value_that_does_not_fit() {
    let mut fixture = adopting(&["user:{{ a.value }}"], &["other"]);
    assert!(settle(&mut fixture).changed_keys.is_empty());
    fixture.observed.requests.insert("rotate.a".into(), "1".into());
    assert_eq!(settle(&mut fixture).changed_keys, ["k0"]);
}

#[test]
fn adoption_waits_for_an_input_and_a_request_from_before_replaces_nothing() {
    for (live, expected) in [("text:abc", "a=abc"), ("other:abc", "AdoptionFailed")] {
        let mut fixture = Fixture::new(spec("IfPresent", &["{{ v.x }}:{{ a.value }}"]));
        fixture.observed.requests.insert("rotate.a".into(), "1".into());
        publish(&mut fixture, &[live], None);
        let waiting = settle(&mut fixture);
        assert!(waiting.changed_keys.is_empty() && !waiting.conditions.contains("ValueLost"));
        assert!(outcome(&fixture).starts_with("SecretMissing"));

        fixture.secret("input", &[("x", "text")], None);
        assert!(outcome(&fixture).starts_with(expected), "{}", outcome(&fixture));
        assert!(settle(&mut fixture).changed_keys.is_empty());
    }
}

#[test]
fn a_hash_beside_a_password_must_be_one_of_the_right_input() {
    for (hashed, expected) in [("abc", "a=abc"), ("other", "AdoptionFailed")] {
        let hash = material::bcrypt(&Hidden::new(hashed), &[]).unwrap();
        let live = format!("abc{}", str::from_utf8(hash.expose()).unwrap());
        let mut fixture = adopting(&["{{ a.value }}{{ a.value | bcrypt }}"], &[&live]);
        assert!(outcome(&fixture).starts_with("Progressing"));
        let task = Bcrypt { input: Hidden::new("abc"), candidates: vec![hash] };
        fixture.answer(task.clone(), task.run());
        assert!(outcome(&fixture).starts_with(expected), "{hashed}");
    }
}

#[test]
fn required_refuses_to_replace_the_hash_of_another_password() {
    for (hashed, is_stalled) in [("abc", false), ("other", true)] {
        let hash = material::bcrypt(&Hidden::new(hashed), &[]).unwrap();
        let live = ["xabc", str::from_utf8(hash.expose()).unwrap()];
        let mut fixture = adopting(&["x{{ a.value }}", "{{ a.value | bcrypt }}"], &live);
        let task = Bcrypt { input: Hidden::new("abc"), candidates: vec![hash] };
        fixture.answer(task.clone(), task.run());
        let Settled { changed_keys, conditions } = settle(&mut fixture);
        assert!(changed_keys.is_empty(), "{hashed}");
        assert_eq!(conditions.contains("key k1 is not what its template makes"), is_stalled, "{conditions}");
    }
}

#[test]
fn a_certificate_that_is_adopted_at_the_same_time_counts_as_known_text() {
    let mut spec = spec("Required", &["{{ ca['ca.crt'] }}{{ a.value }}"]);
    spec["sources"]["ca"] = json!({"ca": {}});
    spec["secrets"][0]["data"]["k1"] = json!({"from": "ca", "field": "ca.crt"});
    let mut fixture = Fixture::new(spec);
    let root = root('A');
    let pem = root.anchors[0].pem();
    publish(&mut fixture, &[&format!("{pem}secret"), pem], None);
    let Settled { changed_keys, .. } = settle(&mut fixture);
    assert!(changed_keys.is_empty());
    let outcome = outcome(&fixture);
    assert!(outcome.starts_with("a=secret ") && !outcome.contains("is lost"), "{outcome}");
}

fn recipe_of(fixture: &Fixture, output: usize) -> String {
    fixture.step(|input, _| input.outputs[output].recipe.clone())
}

#[test]
fn a_recovery_reads_a_key_once_its_input_is_back_unless_the_spec_has_changed_since() {
    for (is_same_spec, expected) in [(true, "a=abc"), (false, "a is lost")] {
        let mut fixture = Fixture::new(spec("Never", &["{{ v.x }}:{{ a.value }}"]));
        let recipe = if is_same_spec { recipe_of(&fixture, 0) } else { "earlier".into() };
        let mark = format!("state=gone revision=7 keys=k0 whole=true recipe={recipe}");
        publish(&mut fixture, &["text:abc"], Some(&mark));
        assert!(settle(&mut fixture).changed_keys.is_empty());

        fixture.secret("input", &[("x", "text")], None);
        let outcome = outcome(&fixture);
        assert!(outcome.contains(expected), "{outcome}");
        assert!(settle(&mut fixture).changed_keys.is_empty());
    }
}

#[test]
fn in_a_recovery_the_newest_secret_decides() {
    for (newer, expected) in [("xnew", "a=new"), ("damaged", "ValueLost")] {
        let secrets = ["one", "two"].map(|name| json!({"name": name, "data": {"k": {"template": "x{{ a.value }}"}}}));
        let mut fixture = Fixture::new(json!({"sources": {"a": {"password": {}}}, "secrets": secrets}));
        for (index, (name, value)) in [("one", "xold"), ("two", newer)].into_iter().enumerate() {
            let mark = format!("state=gone revision={index} keys=k whole=true recipe={}", recipe_of(&fixture, index));
            fixture.secret(name, &[("k", value)], Some(&mark));
        }
        assert!(outcome(&fixture).starts_with(expected), "{newer}");
    }
}

#[test]
fn raw_bytes_and_characters_of_several_bytes_are_told_apart_by_their_lengths() {
    let mut spec = spec("Required", &["{{ a.value }}{{ b.value | b64encode }}"]);
    spec["sources"]["a"] = json!({"password": {"length": 2, "characters": "aé🔑"}});
    spec["sources"]["b"] = json!({"password": {"bytes": 2, "encoding": "raw"}});
    let mut fixture = Fixture::new(spec);
    let live = LiveSecret { data: [("k0".into(), Hidden::new("é🔑//4="))].into(), ..LiveSecret::default() };
    fixture.observed.secrets.insert(fixture.observed.owner.object(Kind::Secret, "web"), live);
    assert_eq!(outcome(&fixture), "a=é🔑 b=\u{fffd}\u{fffd}");
}

#[test]
fn matching_gives_up_on_a_text_with_too_many_splits_and_on_filters_that_grow_without_end() {
    let commas = ",".repeat(100_000);
    let growing = format!("{{{{ v['x.1']{} }}}}{{{{ a.value }}}}", " | b64encode".repeat(100));
    for template in ["{{ a.value }},{{ b.value }},{{ c.value }};", &growing] {
        assert!(outcome(&adopting(&[template], &[&commas])).contains("too much work"), "{template:.40}");
    }
}
