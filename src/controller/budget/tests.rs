use super::*;

const MIB: usize = 1024 * 1024;

/// A budget of 102 MiB.
fn budget() -> Budget {
    Budget::new(272 * MIB)
}

/// Adds a SecretSource that counts as so many MiB, and gives those that are refused for it.
fn add(budget: &mut Budget, namespace: &str, name: &str, mib: usize) -> Vec<String> {
    let owner = Owner::new(namespace, name);
    budget.admit(&owner);
    budget
        .charge(&owner, Part::Tasks, (mib * MIB - EACH_SOURCE + COUNTED_ONCE) / 2)
        .iter()
        .map(Owner::to_string)
        .collect()
}

#[test]
fn one_namespace_gets_half_and_past_that_its_largest_source_is_refused() {
    let mut budget = budget();
    assert_eq!(budget.room("a"), 51 * MIB);
    assert!(add(&mut budget, "a", "large", 45).is_empty());
    assert_eq!(budget.room("a"), 6 * MIB);
    assert_eq!(add(&mut budget, "a", "small", 7), ["a/large"]);
    assert!(budget.is_refused(&Owner::new("a", "large")));
    assert_eq!(budget.used(), 7 * MIB);

    assert!(budget.readmit().is_empty());
    budget.forget(&Owner::new("a", "small"));
    assert_eq!(budget.readmit(), [Owner::new("a", "large")]);
    assert_eq!(budget.used(), 45 * MIB);
}

#[test]
fn a_flood_of_new_sources_is_refused_before_it_costs_an_older_one_its_place() {
    let (mut budget, old) = (budget(), Owner::new("a", "old"));
    add(&mut budget, "a", "old", 40);
    for name in 0..20_000 {
        budget.admit(&Owner::new("a", &name.to_string()));
    }
    assert!(budget.is_refused(&Owner::new("a", "19999")));
    assert!(budget.charge(&old, Part::Memory, 100 * 1024).is_empty());
}

#[test]
fn namespaces_that_take_all_they_can_end_up_equal_and_leave_room_for_a_newcomer() {
    let mut budget = budget();
    let namespaces: Vec<_> = (0..8).map(|i| format!("greedy-{i}")).collect();
    for namespace in &namespaces {
        for name in 0..60 {
            add(&mut budget, namespace, &name.to_string(), 1);
        }
    }
    for namespace in &namespaces {
        let used = budget.by_namespace[namespace.as_str()] / MIB;
        assert!((10..=12).contains(&used), "{namespace} has {used} MiB");
    }
    add(&mut budget, "modest", "web", 5);
    assert!(!budget.is_refused(&Owner::new("modest", "web")));
}

#[test]
fn many_small_namespaces_can_fill_nearly_all_of_it() {
    let mut budget = budget();
    for namespace in 0..100 {
        assert!(add(&mut budget, &namespace.to_string(), "web", 1).is_empty());
    }
    assert!(!budget.has_refused());
}
