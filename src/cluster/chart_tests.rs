//! The chart and the docs list resources by hand. These tests hold their lists to the descriptors.

use super::{Resource, targets, workloads};
use crate::api::{TargetKind, TargetShape, WorkloadKind};

fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn template(name: &str) -> String {
    file(&format!("charts/secretsource/templates/{name}"))
}

fn section<'t>(text: &'t str, start: &str, end: &str) -> &'t str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// The items of a line such as `- apiGroups: [a, "b"]`, if it sets `field`.
fn list<'t>(line: &'t str, field: &str) -> Vec<&'t str> {
    let Some(items) = line.trim_start_matches([' ', '-']).strip_prefix(field) else { return Vec::new() };
    items.trim_matches([':', ' ', '[', ']']).split(',').map(|item| item.trim_matches([' ', '"'])).collect()
}

/// Looks for a rule that is written as three lines: `apiGroups`, `resources` and `verbs`.
fn grants(rbac: &str, resource: Resource, verb: &str) -> bool {
    let lines: Vec<_> = rbac.lines().collect();
    lines.windows(3).any(|rule| {
        list(rule[0], "apiGroups").contains(&resource.group)
            && list(rule[1], "resources").contains(&resource.plural)
            && list(rule[2], "verbs").contains(&verb)
    })
}

#[test]
fn the_rbac_grants_what_each_kind_of_target_needs() {
    let rbac = template("rbac.yaml");
    for &kind in TargetKind::ALL {
        let resource = targets::descriptor(kind).resource;
        for verb in ["get", "list", "watch", "patch"] {
            assert!(grants(&rbac, resource, verb), "rbac.yaml must grant {verb} on {resource:?}");
        }
        let is_created = kind.shape() == TargetShape::Keys;
        assert_eq!(grants(&rbac, resource, "create"), is_created, "whether rbac.yaml grants create on {resource:?}");
    }
}

#[test]
fn the_rbac_grants_what_each_kind_of_workload_needs() {
    let rbac = template("rbac.yaml");
    for &kind in WorkloadKind::ALL {
        let resource = workloads::descriptor(kind).resource;
        for verb in ["get", "list", "patch"] {
            assert!(grants(&rbac, resource, verb), "rbac.yaml must grant {verb} on {resource:?}");
        }
    }
}

#[test]
fn the_pin_policy_covers_each_kind_of_target() {
    let pin = template("pin.yaml");
    let rules = section(&pin, "resourceRules:", "matchConditions:");
    let home = section(&pin, "- name: home", "- name: entryHomes");
    let mutation = section(&pin, "mutations:", "---");
    for &kind in TargetKind::ALL {
        let resource = targets::descriptor(kind).resource;
        // Each line of the list has the form `"apiVersion" "plural, plural"`.
        let api_version = format!("\"{}\" ", resource.api_version());
        let mut lists = rules.lines().filter_map(|line| line.trim().strip_prefix(&api_version));
        let is_matched = lists.any(|plurals| plurals.split(['"', ',', ' ']).any(|listed| listed == resource.plural));
        assert!(is_matched, "the resourceRules of pin.yaml must list {} under {api_version}", resource.plural);

        let name = format!("'{kind}'");
        match kind.shape() {
            // One expression restores the webhooks of any kind.
            TargetShape::Webhooks => {}
            TargetShape::Single => {
                assert!(home.contains(&name), "`home` in pin.yaml must give the namespace of a {kind}'s Service");
                assert!(mutation.contains(&name), "the mutation in pin.yaml must restore the bundle of a {kind}");
            }
            TargetShape::Keys => {
                let data_keys = section(&pin, "- name: dataKeys", "mutations:");
                assert!(data_keys.contains(&name), "`dataKeys` in pin.yaml must restore the keys of a {kind}");
            }
        }
    }
}

#[test]
fn the_docs_name_each_kind_and_the_rights_on_it() {
    let (reference, security) = (file("docs/reference/secretsource.md"), file("docs/concepts/security.md"));
    let targets = TargetKind::ALL.iter().map(|kind| targets::descriptor(*kind).resource);
    let workloads = WorkloadKind::ALL.iter().map(|kind| workloads::descriptor(*kind).resource);
    for Resource { kind, plural, .. } in targets.chain(workloads) {
        assert!(reference.contains(&format!("`{kind}`")), "docs/reference/secretsource.md must name {kind}");
        assert!(
            security.contains(&format!("`{plural}`")),
            "docs/concepts/security.md must give the rights on {plural}"
        );
    }
}
