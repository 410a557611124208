use super::*;

fn existing() -> Options {
    Options { existing: true, ..options() }
}

#[test]
fn an_empty_key_of_a_running_release_is_left_to_whatever_fills_it() {
    let render = [secret("db", &[("password", "canary"), ("token", "")])];
    assert_eq!(migrated(&render, &options()).key("db", "token"), &json!({"value": ""}));
    let first = migrated(&render, &existing());
    assert_eq!((first.key("db", "token"), &*first.misfits(&render[0])), (&Value::Null, ""));
    assert_eq!(succeeding(Some(&first), &render, &options()).key("db", "token"), &Value::Null);
    let filled = first.misfits(&secret("db", &[("password", "canary"), ("token", "x"), ("new", "")]));
    assert_eq!(filled.matches("would drop this key").count(), 2);
}

#[test]
fn dummies_do_not_move_a_key_to_another_vault_field() {
    let render = |a, b, c| [json!([secret("a", &[("p", a), ("q", c)]), secret("b", &[("p", b)])])];
    let first = migrated(&render("same", "same", "other"), &options());
    for dummies in [render("one", "2", "three"), render("x", "x", "x"), render("", "x", "y")] {
        let next = succeeding(Some(&first), &dummies, &options());
        assert_eq!((&next.specs, &*next.conflicts), (&first.specs, ""));
    }
    assert_eq!(
        succeeding(Some(&first), &render("one", "2", "three"), &options()).in_vault("secret/apps/a", "p"),
        "one"
    );
}

#[test]
fn a_secret_that_a_newer_chart_adds_need_not_exist() {
    let first = migrated(&[secret("a", &[("k", "one")])], &existing());
    let next =
        succeeding(Some(&first), &[json!([secret("a", &[("k", "one")]), secret("b", &[("k", "two")])])], &existing());
    assert_eq!(["a", "b"].map(|name| &next.specs[name]["adopt"]), ["Required", "IfPresent"]);
}

#[test]
fn a_component_that_kept_the_tracking_label_still_fits_and_loses_it_in_the_next_run() {
    let mut render = [secret("db", &[("password", "canary")])];
    render[0]["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop"});
    let earlier = migrated(&render, &existing());
    // This is what version 0.1.0 wrote for such a Secret.
    let file = earlier.folder.path().join("secretsources.yaml");
    let mut source: Value = serde_saphyr::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
    source["spec"]["secrets"][0]["labels"] = render[0]["metadata"]["labels"].clone();
    source["spec"]["secrets"][0]["annotations"] = json!({
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    });
    std::fs::write(file, source.to_string()).unwrap();
    assert_eq!(earlier.misfits(&render[0]), "");

    let next = succeeding(Some(&earlier), &render, &existing());
    assert_eq!((&next.specs["db"]["secrets"][0]["labels"], &*next.misfits(&render[0])), (&Value::Null, ""));
}

const UUIDS: [&str; 4] = [
    "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed",
    "6ec0bd7f-11c0-43da-975e-2a8ad9ebae0b",
    "f47ac10b-58cc-4372-a567-0e02b2c3d479",
    "3d813cbb-47fb-42ba-81df-831e1593ac29",
];

fn uuid_renders(first: usize) -> [Value; 2] {
    [UUIDS[first], UUIDS[first + 1]].map(|uuid| secret("db", &[("id", uuid)]))
}

#[test]
fn an_adopted_uuid_stays_one_password_without_the_flag_for_a_running_release() {
    let first = migrated(&uuid_renders(0), &existing());
    let next = succeeding(Some(&first), &uuid_renders(2), &options());
    assert_eq!((next.key("db", "id"), &*next.conflicts), (&json!({"from": "id"}), ""));
    assert_eq!(next.specs["db"]["adopt"], "IfPresent");
}

#[test]
fn a_generated_uuid_stays_as_it_is() {
    let first = migrated(&uuid_renders(0), &options());
    let next = succeeding(Some(&first), &uuid_renders(2), &options());
    assert_eq!((&next.specs, &*next.conflicts), (&first.specs, ""));
}

#[test]
fn a_password_inside_a_template_keeps_its_name_when_a_newer_chart_gives_it_a_key() {
    let literal = Options { literal: vec!["db/url".into()], ..options() };
    let first = migrated(&twice(|random| secret("db", &[("url", &format!("db://app:{random}@old"))])), &literal);
    let newer = twice(|random| secret("db", &[("password", random), ("url", &format!("db://app:{random}@new"))]));
    let next = succeeding(Some(&first), &newer, &literal);
    assert_eq!(next.key("db", "url")["template"], "db://app:{{ url.value }}@new");
    assert_eq!((next.key("db", "password"), &*next.conflicts), (&json!({"from": "url"}), ""));
}

#[test]
fn a_value_that_the_chart_starts_to_generate_is_a_conflict() {
    let first = migrated(&[secret("db", &[("password", "canary")])], &options());
    let next = succeeding(Some(&first), &twice(|random| secret("db", &[("password", random)])), &options());
    let expected =
        "data.password: was made of Vault secret/apps/db#password, and would be made of a generated password";
    assert!(next.conflicts.contains(expected), "{}", next.conflicts);
}

#[test]
fn a_secret_that_would_go_back_to_the_chart_is_a_conflict() {
    let first = migrated(&[secret("db", &[("password", "canary")])], &options());
    let next = succeeding(Some(&first), &[secret("db", &[("password", "")])], &options());
    assert!(next.conflicts.contains("Secret db: would no longer be replaced"), "{}", next.conflicts);
}

#[test]
fn a_key_that_leaves_the_render_is_a_conflict_only_if_its_value_would_be_lost() {
    let renders =
        twice(|random| json!([secret("a", &[("kept", "one"), ("gone", "two")]), secret("b", &[("k", random)])]));
    let next = succeeding(Some(&migrated(&renders, &options())), &[secret("a", &[("kept", "one")])], &options());
    assert!(next.notes.contains("no longer publishes a/gone"), "{}", next.notes);
    assert!(next.conflicts.contains("would lose the generated b/k"), "{}", next.conflicts);
    assert_eq!(next.conflicts.lines().count(), 1);
}

#[test]
fn a_secret_that_could_not_be_adopted_is_not_taken_for_a_new_one_by_the_next_run() {
    let encoded = |random: &str| to_base64(format!("key = {random}").as_bytes());
    let renders = twice(|random| json!([secret("a", &[("k", "v")]), secret("b", &[("k", &encoded(random))])]));
    let first = migrated(&renders, &existing());
    let next = succeeding(Some(&first), &renders, &existing());
    assert!(next.problems.contains("a live value could not be kept") && !next.specs.contains_key("b"));
}

#[test]
fn generate_does_not_take_a_key_that_was_left_to_others() {
    let render = [secret("db", &[("password", "canary"), ("token", "")])];
    let generate = Options { generate: vec!["db/token".into()], ..options() };
    let next = succeeding(Some(&migrated(&render, &existing())), &render, &generate);
    assert!(next.conflicts.contains("data.token: was made of"), "{}", next.conflicts);
}

#[test]
fn values_that_would_lose_their_secret_source_are_a_conflict() {
    let render = |random: &str, is_joined: bool| {
        let other: String = random.chars().rev().collect();
        let both = if is_joined { format!("{random}:{other}") } else { "none".into() };
        json!([secret("a", &[("k", random)]), secret("b", &[("k", &other)]), secret("c", &[("k", &both)])])
    };
    let first = migrated(&twice(|random| render(random, false)), &options());
    let literal = Options { literal: vec!["c/k".into()], ..options() };
    let next = succeeding(Some(&first), &twice(|random| render(random, true)), &literal);
    assert!(next.conflicts.contains("Secret b: data.k: would move from the SecretSource b"), "{}", next.conflicts);
}

#[test]
fn another_vault_prefix_asks_for_the_same_values_at_the_old_one() {
    let render = [secret("db", &[("password", "canary")])];
    let first = migrated(&render, &options());
    let next = succeeding(Some(&first), &render, &Options { vault_prefix: Some("kv/new".into()), ..options() });
    assert_eq!((&next.moved, &*next.conflicts), (&first.stored, ""));
}
