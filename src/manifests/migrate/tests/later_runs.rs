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
    for dummies in [render("one", "2", "three"), render("x", "x", "x")] {
        assert_eq!(succeeding(Some(&first), &dummies, &options()).specs, first.specs);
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
