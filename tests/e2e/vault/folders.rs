//! `vaultFolder`.

use super::*;

/// A tenant that may also list.
fn lister() -> Tenant {
    let t = Tenant::new();
    let rule = json!({"capabilities": ["read", "list"]});
    let policy = json!({"path": {t.text("secret/+/$NS/*"): rule, t.text("$NS*"): rule}});
    t.vault.write(&t.text("sys/policies/acl/$NS"), json!({"policy": policy.to_string()}));
    t
}

/// The Secret `name` lists each field of the folder with its value.
fn read_folder(t: &Tenant, name: &str, settings: &str) {
    let secrets = json!([{"data": {"all": {"template": "{% for k in f %}{{ k }}={{ f[k] }} {% endfor %}"}}}]);
    t.source(
        name,
        &format!("{{refreshInterval: 1s, sources: {{f: {{vaultFolder: {settings}}}}}, secrets: {secrets}}}"),
    );
}

#[test]
fn a_folder_gives_every_live_secret_below_it_in_either_version_of_kv() {
    let t = lister();
    t.write("sys/mounts/$NS", "{type: kv}");
    for (path, value) in
        [("app/db", "1"), ("app/db/replica", "2"), ("app/a/b/c", "3"), ("app/old", "4"), ("apple", "5")]
    {
        t.vault.put(&format!("{}/{path}", t.ns), json!({"v": value}));
        t.vault.write(&format!("{}/{path}", t.ns), json!({"v": value}));
    }
    t.write("secret/delete/$NS/app/old", "{versions: [1]}");
    read_folder(&t, "two", "{path: secret/$NS/app/}");
    read_folder(&t, "one", "{path: $NS}");
    read_folder(&t, "empty", "{path: secret/$NS/none}");
    read_folder(&t, "optional", "{path: secret/$NS/none, optional: true}");
    assert_eq!(t.secret("two")["all"], "a/b/c/v=3 db/replica/v=2 db/v=1 ");
    assert_eq!(t.secret("one")["all"], "app/a/b/c/v=3 app/db/replica/v=2 app/db/v=1 app/old/v=4 apple/v=5 ");
    assert_eq!(t.complaint("empty", &["no secret is there"])["reason"], "NotFound");
    assert_eq!(t.secret("optional")["all"], "");

    t.write("secret/destroy/$NS/app/a/b/c", "{versions: [1]}");
    t.write("secret/undelete/$NS/app/old", "{versions: [1]}");
    t.secret_where("two", |data| data["all"] == "db/replica/v=2 db/v=1 old/v=4 ");
    t.write("secret/data/$NS/app/db", "{data: {replica/v: clash}}");
    t.complaint("two", &["rename one of them"]);
}

#[test]
fn a_folder_needs_the_right_to_list_and_allowed_paths_for_all_that_is_in_it() {
    let t = Tenant::new();
    t.vault.put(&t.text("$NS/app/db"), json!({"v": "1"}));
    read_folder(&t, "app", "{path: secret/$NS/app, optional: true}");
    t.complaint("app", &[&t.text("grants list on secret/metadata/$NS/app/")]);

    let t = lister();
    t.vault.put(&t.text("$NS/app/db"), json!({"v": "1"}));
    t.vault.put(&t.text("$NS/app/private"), json!({"v": "2"}));
    t.connection("allowedPaths: ['secret/{namespace}/app', 'secret/{namespace}/app/db']");
    // The controller has seen the rules once it refuses this.
    t.reader("probe", "secret/$NS/other");
    t.complaint("probe", &["allowedPaths"]);
    read_folder(&t, "app", "{path: secret/$NS/app, optional: true}");
    t.complaint("app", &["read all below this path", "allowedPaths"]);
    assert_eq!(t.audited("secret/metadata/$NS").len(), 0);
    t.connection("allowedPaths: ['secret/{namespace}/app/', 'secret/{namespace}/app/db']");
    t.complaint("app", &["app/private", "allowedPaths"]);
    assert_eq!(t.audited("secret/data/$NS/app/private").len(), 0);
    t.connection("allowedPaths: ['secret/{namespace}/*']");
    assert_eq!(t.secret("app")["all"], "db/v=1 private/v=2 ");
}

#[test]
fn a_folder_past_its_limit_is_refused_before_any_secret_is_read() {
    let t = lister();
    t.write("sys/mounts/$NS", "{type: kv}");
    for i in 0..256 {
        t.write(&format!("$NS/app/s{i}"), "{v: x}");
    }
    t.source(
        "full",
        "{sources: {f: {vaultFolder: {path: $NS/app}}}, secrets: [{data: {v: {from: f, field: s255/v}}}]}",
    );
    assert_eq!(t.secret("full")["v"], "x");
    t.delete("SecretSource", "full");
    t.write("$NS/other/s", "{v: x}");
    read_folder(&t, "over", "{path: $NS}");
    assert_eq!(t.complaint("over", &["limit of 256"])["reason"], "TooLarge");
    assert_eq!(t.audited("$NS/other/s").len(), 0);
}
