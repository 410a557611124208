//! The chart lists resources by hand. These tests hold its lists to the descriptors.

use super::{Resource, targets, workloads};
use crate::api::{TargetKind, TargetShape, WorkloadKind};

fn template(name: &str) -> String {
    std::fs::read_to_string(format!("{}/charts/secretsource/templates/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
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
        for verb in ["get", "patch"] {
            assert!(grants(&rbac, resource, verb), "rbac.yaml must grant {verb} on {resource:?}");
        }
    }
}

#[test]
fn the_pin_policy_covers_each_kind_of_target() {
    let pin = template("pin.yaml");
    let (_, rules) = pin.split_once("resourceRules:").unwrap();
    let (rules, _) = rules.split_once("matchConditions:").unwrap();
    for &kind in TargetKind::ALL {
        let Resource { group, plural, .. } = targets::descriptor(kind).resource;
        // Each line of the list has the form `"group" "plural, plural"`.
        let mut of_group = rules.lines().filter_map(|line| line.trim().strip_prefix(&format!("\"{group}\" ")));
        let is_matched = of_group.any(|plurals| plurals.split(['"', ',', ' ']).any(|listed| listed == plural));
        assert!(is_matched, "the resourceRules of pin.yaml must list {plural} in group {group:?}");
        // One expression restores the webhooks of any kind. The other shapes are restored kind by kind.
        if kind.shape() != TargetShape::Webhooks {
            assert!(pin.contains(&format!("'{kind}'")), "pin.yaml must restore the bundle of a {kind}");
        }
    }
}
