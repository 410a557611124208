use serde_json::json;

use super::*;
use crate::{
    api::TargetShape,
    model::{SOLE_ENTRY, ServicePort},
};

fn read(kind: TargetKind, object: &Value) -> LiveTarget {
    (descriptor(kind).read)(object.to_string().as_bytes()).unwrap()
}

#[test]
fn each_kind_has_its_own_descriptor() {
    for kind in TargetKind::ALL {
        assert_eq!(descriptor(*kind).resource.kind, kind.name());
    }
}

#[test]
fn each_kind_patches_the_field_at_its_path_and_reads_the_bundle_back() {
    for &kind in TargetKind::ALL {
        let descriptor = descriptor(kind);
        let bundles = Bundles::from([(SOLE_ENTRY.to_owned(), b"pem".to_vec())]);
        let mut object = (descriptor.patch)(&bundles, &[SOLE_ENTRY.into()]);
        let field = object.pointer_mut(&format!("/{}", descriptor.path.replace('.', "/"))).unwrap();
        let expected = match kind.shape() {
            TargetShape::Webhooks => json!([{"name": SOLE_ENTRY, "clientConfig": {"caBundle": "cGVt"}}]),
            TargetShape::Single => json!({"caBundle": "cGVt"}),
            TargetShape::Keys => json!({SOLE_ENTRY: "pem"}),
        };
        assert_eq!(*field, expected, "{kind}");
        if kind.shape() == TargetShape::Single {
            field["service"] = json!({"namespace": "apps", "name": "hook"});
        }
        assert_eq!(read(kind, &object).entries[SOLE_ENTRY].bundle, b"pem", "{kind}");
    }
}

#[test]
fn webhooks_are_read_with_their_service_and_patched_in_the_order_of_the_object() {
    let kind = TargetKind::ValidatingWebhookConfiguration;
    let service = json!({"service": {"namespace": "apps", "name": "hook"}});
    let live = read(kind, &json!({"webhooks": [{"name": "z", "clientConfig": service}, {"name": "m"}, {"name": "a"}]}));
    assert_eq!(
        live.entries["z"].service,
        Some(ServicePort { namespace: "apps".into(), name: "hook".into(), port: 443 })
    );

    let bundles = Bundles::from([("a".to_owned(), Vec::new()), ("z".to_owned(), Vec::new())]);
    let patch = (descriptor(kind).patch)(&bundles, &live.order);
    let names: Vec<_> = patch["webhooks"].as_array().unwrap().iter().map(|hook| &hook["name"]).collect();
    assert_eq!(names, ["z", "a"]);
}

#[test]
fn an_object_that_calls_nothing_has_no_entry_and_one_that_skips_verification_is_unfit() {
    let crd = read(TargetKind::CustomResourceDefinition, &json!({"spec": {"conversion": {"strategy": "None"}}}));
    assert!(crd.entries.is_empty());
    let local = read(TargetKind::ApiService, &json!({"spec": {"group": "apps"}}));
    assert!(local.entries.is_empty() && local.unfit.is_none());
    let insecure = read(TargetKind::ApiService, &json!({"spec": {"service": {}, "insecureSkipTLSVerify": true}}));
    assert!(insecure.unfit.is_some());
}
