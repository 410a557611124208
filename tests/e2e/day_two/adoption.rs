//! `adopt: IfEqual`

use crate::support::*;

#[test]
fn a_secret_is_taken_over_only_once_none_of_its_keys_would_change() {
    let t = Sandbox::new();
    t.put_secret("web", &[("admin", "hunter2"), ("host", "old"), ("port", "1"), ("user", "app"), ("theirs", "x")]);
    t.put_secret("db", &[("host", "new"), ("port", "2"), ("user", "app"), ("added", "y")]);
    let before = t.get("Secret", "web").unwrap();
    t.source("web", "adopt: IfEqual\nsources: {admin: {password: {}}, db: {secret: {name: db}}}");
    assert_eq!(t.complaint("web", &["these keys would change: host, port;"])["reason"], "AdoptionFailed");
    t.caught_up("web");
    assert_eq!(t.get("Secret", "web").unwrap(), before);

    t.put_secret("db", &[("host", "old"), ("port", "1"), ("user", "app"), ("added", "y")]);
    t.healthy("web");
    let mut expected = data_of(&before);
    expected.insert("added".into(), "y".into());
    assert_eq!(t.secret("web"), expected);

    // Once it is ours, it follows its sources.
    t.put_secret("db", &[("host", "new")]);
    t.secret_where("web", |data| data["host"] == "new");
}
