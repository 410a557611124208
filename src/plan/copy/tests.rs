//! The plan for the namespace `apps`, of the ClusterSecretSource `web` whose home is `platform`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{
    api::{TargetKind, WorkloadKind},
    material::Hidden,
    model::{
        BundleText, CopyReport, Edition, Entry, LiveSecret, LiveTarget, LiveWorkload, Mark, Meta, Ownership, Part,
        Reason, Stored, Write, digests,
    },
    plan::{
        fixture::{Fixture, NOW, fields, root},
        publish::rollout_record,
    },
};

const CONFIG_MAP: Kind = Kind::Target(TargetKind::ConfigMap);
/// The start of a mark that is ours, and comes from the edition's state.
const OURS: &str = "owner=apps/web as=copy state=current revision=5";

struct Scene {
    observed: Observed,
    copy: CopyOf,
}

fn pem(roots: &str) -> String {
    roots.chars().map(|name| root(name).anchors[0].pem().to_owned()).collect()
}

/// Marks are separated by `;`.
fn meta(marks: &str) -> Meta {
    let marks = marks.split(';').filter_map(|text| Mark::parse(&text.replace("OURS", OURS)));
    let annotations = marks.map(|mark| (Mark::annotation(&mark.owner), mark.to_string())).collect();
    Meta { annotations, ..Meta::default() }
}

impl Scene {
    /// `more` is added to a spec with neither Secrets nor bundles. Each bundle is to hold the roots `A` and `B`.
    fn new(more: Value, standing: Standing) -> Self {
        let mut spec = json!({"home": "platform", "namespaces": {}, "sources": {"root": {"ca": {}}}});
        spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let mut fixture = Fixture::new(spec);
        fixture.store(|state| state.key = Hidden::new("the same in each scene"));
        let mut observed = fixture.observed;
        observed.owner = observed.owner.copy_in(&observed.owner.namespace);
        let Stored::Found { state, .. } = &observed.state else { unreachable!() };
        let edition = Edition {
            uid: String::new(),
            generation: 1,
            spec: observed.spec.clone(),
            templates: observed.templates.clone(),
            state: state.clone(),
            values: Default::default(),
            bundles: vec![Some(BundleText::complete(Hidden::new(pem("AB")))); observed.spec.ca_bundles.len()],
            distrusted: Default::default(),
            histories: Default::default(),
        };
        Self { observed, copy: CopyOf { edition: Arc::new(edition), standing, owned: Vec::new() } }
    }

    /// Adds the object `shared`.
    fn add(&mut self, kind: Kind, data: &[(&str, &str)], marks: &str) {
        let (object, meta) = (self.observed.owner.object(kind, "shared"), meta(marks));
        if kind == Kind::Secret {
            let data = fields(data);
            let live = LiveSecret { meta, type_: "Opaque".into(), data, immutable: false };
            self.observed.secrets.insert(object, live);
            return;
        }
        let entry = |(key, text): &(&str, &str)| (key.to_string(), Entry { service: None, bundle: (*text).into() });
        let live = LiveTarget { meta, entries: data.iter().map(entry).collect(), ..LiveTarget::default() };
        self.observed.targets.insert(object, live);
    }

    fn plan(&mut self) -> Plan {
        self.observed.part = Part::Copy(self.copy.clone());
        crate::plan::plan(&self.observed, NOW)
    }

    /// What the one write does, or else the reason that is reported.
    fn outcome(&mut self) -> String {
        let plan = self.plan();
        let word = match plan.writes.as_slice() {
            [] => {
                let fault = plan.report.as_ref().and_then(CopyReport::fault);
                return fault.map_or("nothing".into(), |fault| fault.reason.to_string());
            }
            [Write { change, .. }] => match change {
                Change::Delete => "delete",
                Change::Withdraw { .. } => "withdraw",
                Change::Meta(_) => "metadata",
                Change::Restart { .. } => "restart",
                Change::Target { owners: Some(owners), .. } if !owners.is_empty() => "write and own",
                Change::Secret { .. } | Change::Target { .. } | Change::State { .. } => "write",
            },
            writes => panic!("{writes:?}"),
        };
        word.into()
    }
}

fn secret_spec() -> Value {
    json!([{"name": "shared", "data": {"a": {"value": "new"}}}])
}

#[test]
fn a_namespace_that_has_left_loses_only_what_our_mark_owns_and_only_under_delete() {
    // The columns: the policy, the kind, its keys, its marks, and what is done.
    let cases = [
        ("Delete", Kind::Secret, "a", "OURS keys=a whole=true", "delete"),
        ("Delete", Kind::Secret, "a b", "OURS keys=a", "withdraw"),
        ("Delete", Kind::Secret, "a b", "OURS keys=a whole=true; owner=apps/other keys=b", "withdraw"),
        ("Delete", Kind::Secret, "a", "OURS released=a whole=true", "nothing"),
        ("Delete", Kind::Secret, "a", "", "nothing"),
        ("Delete", Kind::Secret, "a", "owner=apps/web keys=a whole=true", "nothing"),
        ("Delete", Kind::Secret, "a", "owner=apps/other as=copy keys=a whole=true", "nothing"),
        ("Delete", Kind::Secret, "a", "owner=next/web as=copy keys=a whole=true", "nothing"),
        ("Delete", CONFIG_MAP, "a", "OURS keys=a whole=true", "delete"),
        ("Delete", CONFIG_MAP, "a", "OURS keys=a whole=true; owner=next/web as=copy keys=a", "delete"),
        ("Delete", CONFIG_MAP, "a b", "OURS keys=a whole=true", "withdraw"),
        ("Delete", CONFIG_MAP, "a", "OURS keys=a", "withdraw"),
        ("Retain", Kind::Secret, "a", "OURS keys=a whole=true", "metadata"),
        ("Retain", CONFIG_MAP, "a", "OURS keys=a whole=true", "metadata"),
        ("Retain", CONFIG_MAP, "a", "OURS released=a whole=true", "nothing"),
    ];
    for (policy, kind, keys, marks, expected) in cases {
        let mut scene = Scene::new(json!({"secrets": secret_spec(), "deletionPolicy": policy}), Standing::Left);
        scene.add(kind, &Vec::from_iter(keys.split(' ').map(|key| (key, "x"))), marks);
        assert_eq!(scene.outcome(), expected, "{policy}, {kind:?} with {keys}, {marks}");
    }
}

#[test]
fn a_copy_that_is_left_behind_is_reported_also_when_its_deletion_is_only_slowed_down() {
    for reason in [Reason::Forbidden, Reason::Contested] {
        let mut scene = Scene::new(json!({"secrets": secret_spec(), "deletionPolicy": "Delete"}), Standing::Left);
        scene.add(Kind::Secret, &[("a", "new")], "OURS keys=a whole=true");
        scene.observed.refused.insert(scene.observed.owner.object(Kind::Secret, "shared"), Fault::retry(reason, "no"));
        assert_eq!(scene.outcome(), reason.name());
    }
}

#[test]
fn a_config_map_is_filled_if_its_key_is_ours_or_loses_nothing_and_is_owned_only_if_it_is_not_shared() {
    // The columns: `adopt`, the roots under our key, whether it has another key, its marks, and what is done.
    let cases = [
        ("Never", "", true, "", "write"),
        ("Never", "A", false, "", "TargetRefused"),
        ("IfPresent", "A", false, "", "write"),
        ("IfPresent", "AC", false, "", "TargetRefused"),
        ("IfPresent", "A", false, "owner=apps/other keys=ca.crt", "Conflict"),
        ("Never", "C", false, "OURS released=ca.crt", "write"),
        ("Never", "AB", false, "OURS keys=ca.crt", "nothing"),
        ("Never", "AB", false, "OURS keys=ca.crt whole=true", "write and own"),
        ("Never", "AB", true, "OURS keys=ca.crt whole=true", "nothing"),
        ("Never", "AB", false, "owner=next/web as=copy state=current revision=5 keys=ca.crt", "write"),
    ];
    for (adopt, roots, is_shared, marks, expected) in cases {
        let bundles = json!([{"kind": "ConfigMap", "name": "shared", "from": "root"}]);
        let mut scene =
            Scene::new(json!({"caBundles": bundles, "adopt": adopt, "deletionPolicy": "Delete"}), Standing::Selected);
        let text = pem(roots);
        let data = [("ca.crt", &*text), ("theirs", "x")];
        scene.add(CONFIG_MAP, if is_shared { &data } else { &data[..1] }, marks);
        assert_eq!(scene.outcome(), expected, "{adopt}, {roots}, shared: {is_shared}, {marks}");
    }
}

#[test]
fn a_secret_without_a_mark_is_written_only_if_it_is_remembered_or_adopted() {
    for (adopt, is_remembered, expected) in
        [("Never", false, "SecretRefused"), ("Never", true, "write"), ("IfPresent", false, "write")]
    {
        let mut scene = Scene::new(json!({"secrets": secret_spec(), "adopt": adopt}), Standing::Selected);
        scene.add(Kind::Secret, &[("a", "theirs")], "");
        if is_remembered {
            let mark = Mark::parse(&format!("{OURS} keys=a whole=true")).unwrap();
            scene.copy.owned.push(Ownership { object: scene.observed.owner.object(Kind::Secret, "shared"), mark });
        }
        assert_eq!(scene.outcome(), expected, "{adopt}, remembered: {is_remembered}");
    }
}

#[test]
fn a_source_gets_no_copy_over_itself() {
    for (namespace, expected) in [("apps", "nothing"), ("next", "write")] {
        let sources = json!({"given": {"secret": {"name": "shared", "namespace": namespace}}});
        let mut scene = Scene::new(json!({"sources": sources, "secrets": secret_spec()}), Standing::Selected);
        assert_eq!(scene.outcome(), expected, "{namespace}");

        let sources = json!({"given": {"configMap": {"name": "shared", "namespace": namespace}}});
        let bundles = json!([{"kind": "ConfigMap", "name": "shared", "from": "given"}]);
        let mut scene = Scene::new(json!({"sources": sources, "caBundles": bundles}), Standing::Selected);
        assert_eq!(scene.outcome(), expected, "{namespace}");
    }
}

#[test]
fn a_config_map_without_its_bundle_is_reported_with_the_fault_of_its_source() {
    let bundles = json!([{"kind": "ConfigMap", "name": "shared", "from": "root"}]);
    let mut scene = Scene::new(json!({"caBundles": bundles}), Standing::Selected);
    let edition = Arc::get_mut(&mut scene.copy.edition).unwrap();
    edition.bundles = vec![None];
    edition.values.insert("root".into(), Err(Fault::retry(Reason::VaultUnavailable, "down")));
    assert_eq!(scene.outcome(), "VaultUnavailable");
}

#[test]
fn a_workload_of_two_changed_secrets_gets_the_same_token_whichever_of_their_records_has_been_written() {
    let token = |recorded: [&str; 2]| {
        let secrets = ["one", "two"].map(|name| json!({"name": name, "data": {"a": {"value": "new"}}}));
        let restart = json!([{"kind": "Deployment", "name": "app", "secrets": ["one", "two"]}]);
        let mut scene = Scene::new(json!({"secrets": secrets, "restart": restart}), Standing::Selected);
        let (owner, key) = (scene.observed.owner.clone(), scene.copy.edition.state.key.clone());
        let workload = owner.object(Kind::Workload(WorkloadKind::Deployment), "app");
        scene.observed.workloads.insert(workload, LiveWorkload::default());
        for (name, value) in ["one", "two"].into_iter().zip(recorded) {
            let digest = digests::secret_data(&key, [(&"a".into(), &Hidden::new(value))].into_iter());
            let meta = meta(&format!("OURS keys=a whole=true rolled={}", rollout_record::of(&key, &digest)));
            let live = LiveSecret { meta, type_: "Opaque".into(), data: fields(&[("a", "new")]), immutable: false };
            scene.observed.secrets.insert(owner.object(Kind::Secret, name), live);
        }
        // The marks get their recipe first.
        for write in scene.plan().writes {
            let Change::Secret { meta, .. } = write.change else { panic!("{write:?}") };
            let annotations = meta.annotations.into_iter().map(|(key, text)| (key, text.unwrap())).collect();
            scene.observed.secrets.get_mut(&write.object).unwrap().meta.annotations = annotations;
        }
        let Change::Restart { token, .. } = scene.plan().writes.remove(0).change else { panic!("no restart") };
        token
    };
    assert_eq!(token(["old", "old"]), token(["new", "old"]));
}

#[test]
fn only_our_own_mark_from_a_later_or_another_state_casts_doubt_on_the_edition() {
    let cases = [
        ("OURS", false),
        ("owner=apps/web as=copy state=current revision=6", true),
        ("owner=apps/web as=copy state=other revision=1", true),
        ("owner=apps/web state=current revision=6", false),
    ];
    for (mark, expected) in cases {
        let mut scene = Scene::new(json!({"secrets": secret_spec()}), Standing::Selected);
        scene.add(Kind::Secret, &[], mark);
        assert_eq!(has_newer_mark(&scene.observed, &scene.copy), expected, "{mark}");
    }
}

#[test]
fn a_workload_is_restarted_for_changed_data_and_never_for_a_changed_state() {
    // The spec asks for `new`. The columns: what the mark records and under which key, what is published, and what is
    // done once the Secret has been written.
    let cases = [
        (Some(("new", "current")), "new", "nothing"),
        (Some(("new", "current")), "tampered", "nothing"),
        (Some(("old", "current")), "old", "restart"),
        (Some(("old", "current")), "new", "restart"),
        (Some(("new", "lost")), "new", "nothing"),
        (Some(("old", "lost")), "old", "restart"),
        (None, "new", "nothing"),
        (None, "old", "restart"),
    ];
    for (recorded, published, expected) in cases {
        let restart = json!([{"kind": "Deployment", "name": "app", "secrets": ["shared"]}]);
        let mut scene = Scene::new(json!({"secrets": secret_spec(), "restart": restart}), Standing::Selected);
        let workload = scene.observed.owner.object(Kind::Workload(WorkloadKind::Deployment), "app");
        scene.observed.workloads.insert(workload, LiveWorkload::default());
        let mut mark = "OURS keys=a whole=true".to_owned();
        if let Some((value, key)) = recorded {
            let key = if key == "current" { scene.copy.edition.state.key.clone() } else { Hidden::new(key) };
            let digest = digests::secret_data(&key, [(&"a".into(), &Hidden::new(value))].into_iter());
            mark = format!("{mark} rolled={}", rollout_record::of(&key, &digest));
        }
        scene.add(Kind::Secret, &[("a", published)], &mark);

        let Change::Secret { meta, .. } = scene.plan().writes.remove(0).change else {
            panic!("no write of the Secret")
        };
        scene.add(Kind::Secret, &[("a", "new")], &meta.annotations.into_values().flatten().collect::<String>());
        assert_eq!(scene.outcome(), expected, "{recorded:?}, {published}");
    }
}

#[test]
fn data_that_goes_back_before_every_workload_was_restarted_restarts_them_again() {
    let scene = |value: &str| {
        let secrets = json!([{"name": "shared", "data": {"a": {"value": value}}}]);
        let restart = json!([{"kind": "Deployment", "name": "app", "secrets": ["shared"]}]);
        let mut scene = Scene::new(json!({"secrets": secrets, "restart": restart}), Standing::Selected);
        let workload = scene.observed.owner.object(Kind::Workload(WorkloadKind::Deployment), "app");
        scene.observed.workloads.insert(workload, LiveWorkload::default());
        scene
    };
    let (mut forward, mut back) = (scene("new"), scene("old"));
    back.observed.state = forward.observed.state.clone();
    Arc::get_mut(&mut back.copy.edition).unwrap().state = forward.copy.edition.state.clone();
    let write_over = |scene: &mut Scene, published: &str, mark: &str| -> String {
        scene.add(Kind::Secret, &[("a", published)], mark);
        let Change::Secret { meta, .. } = scene.plan().writes.remove(0).change else { panic!("no write") };
        meta.annotations.into_values().flatten().collect()
    };
    let mark = write_over(&mut forward, "old", "OURS keys=a whole=true");
    let mark = write_over(&mut back, "new", &mark);
    back.add(Kind::Secret, &[("a", "old")], &mark);
    assert_eq!(back.outcome(), "restart");
}
