//! A Vault that goes back: by a restore, or because a path is deleted and written anew.

use super::{stored::StoredVault, *};

const PERSISTED: &str = "{refreshInterval: 1s, rotation: {settle: 0s}, sources: {
    pw: {password: {persist: secret/$NS/pw}},
    root: {ca: {persist: secret/$NS/root}}},
  secrets: [{include: [pw, root], data: {previous: {from: pw, field: previous}}}]}";

fn stored(t: &Tenant, name: &str) -> Value {
    t.vault.api.get(&t.text(&format!("/v1/secret/data/$NS/{name}"))).ok()["data"].take()
}

/// Waits until what Vault holds now has been read, and the read after that has begun.
fn await_reads(t: &Tenant, name: &str) {
    let path = format!("secret/data/$NS/{name}");
    // A stale read is made four times.
    t.wait_for_requests(&path, t.audited(&path).len() + 6);
}

fn secret_writes(t: &Tenant, name: &str) -> usize {
    t.controller().writes().iter().filter(|write| write.resource == "secrets" && write.name == name).count()
}

#[test]
fn a_restore_brings_back_neither_a_revoked_root_nor_an_old_value_and_the_status_shows_the_way_on() {
    let server = StoredVault::start(&[]);
    let t = Tenant::of(Sandbox::new(), server.vault.clone());
    t.put("leaked");
    t.reader("plain", "secret/$NS/db");
    t.source("app", PERSISTED);
    let leaked = t.secret("app");
    server.back_up();

    t.annotate("app", "revoke", "1");
    t.annotate("app", "rotate.pw", "1");
    let is_replaced =
        |data: &Data, old: &Data| data["pw"] != old["pw"] && !data["ca.crt"].contains(old["ca.crt"].as_str());
    let current = t.secret_where("app", |data| is_replaced(data, &leaked));
    t.follows("plain");
    let plain = t.secret("plain");
    server.restore();
    assert_eq!(stored(&t, "pw")["data"]["value"], leaked["pw"]);

    // A plain source goes on with the next version that somebody writes, although its number is not new.
    assert_eq!(t.complaint("plain", &["went back", "write a new version"])["type"], "Degraded");
    assert_eq!(t.secret("plain"), plain);
    t.follows("plain");
    t.healthy("plain");
    assert!(!t.exists("Secret", "plain-secretsource-state"));

    let complaint = t.complaint("app", &["went back", "secretsource.dev/rotate.pw", "secretsource.dev/rotate.root"]);
    assert_eq!(complaint["reason"], "WentBack");
    t.ready("app");
    // Neither a restart, nor the known version number, nor a higher one makes the old password good again.
    t.controller().restart();
    for _ in 0..2 {
        t.vault.put(&t.text("$NS/pw"), json!({"value": leaked["pw"]}));
        await_reads(&t, "pw");
    }
    assert_eq!(t.secret("app"), current);

    let written = secret_writes(&t, "app");
    t.annotate("app", "rotate.pw", "2");
    let next = t.secret_where("app", |data| data["pw"] != current["pw"]);
    assert_eq!(next["pw"], stored(&t, "pw")["data"]["value"]);
    assert_eq!(next["previous"], current["pw"]);
    assert_ne!(next["pw"], leaked["pw"]);
    assert!(secret_writes(&t, "app") <= written + 1, "another password was published on the way");

    t.annotate("app", "rotate.root", "2");
    t.healthy("app");
    let bundle = t.secret_where("app", |data| certificates(&data["ca.crt"]).len() == 2).remove("ca.crt").unwrap();
    assert!(bundle.contains(&current["ca.crt"]));
    assert!(bundle.contains(stored(&t, "root")["data"]["tls.crt"].as_str().unwrap()));
    assert!(!bundle.contains(&leaked["ca.crt"]));
}

#[test]
fn a_path_that_is_written_anew_changes_a_plain_source_and_no_persisted_value() {
    let t = Tenant::new();
    t.source("app", "{refreshInterval: 1s, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
    t.put("first");
    t.put("second");
    t.reader("plain", "secret/$NS/db");
    let first = t.secret("app");
    t.healthy("plain");

    // The controller never sees the path empty, so only the content tells it.
    t.controller().kill();
    t.vault.api.delete(&t.text("/v1/secret/metadata/$NS/pw")).ok();
    t.vault.put(&t.text("$NS/pw"), json!({"value": "anew"}));
    t.controller().restart();
    t.complaint("app", &["went back", "write that value there"]);
    assert_eq!(t.secret("app"), first);
    t.vault.put(&t.text("$NS/pw"), json!({"value": first["pw"]}));
    t.healthy("app");
    t.vault.put(&t.text("$NS/pw"), json!({"value": "chosen"}));
    t.secret_where("app", |data| data["pw"] == "chosen");

    t.follows("plain");
    t.vault.api.delete(&t.text("/v1/secret/metadata/$NS/db")).ok();
    t.follows("plain");
}

#[test]
fn an_intermediate_follows_its_root_and_is_kept_when_its_version_is_written_anew() {
    let t = Tenant::new();
    t.source(
        "app",
        "{refreshInterval: 1s, rotation: {settle: 0s, overlap: 0s}, secrets: [{include: [tls]}], sources: {
            root: {ca: {persist: secret/$NS/root}},
            middle: {ca: {issuer: root, persist: secret/$NS/middle}},
            tls: {certificate: {issuer: middle, dnsNames: [a.example.com]}}}}",
    );
    t.secret("app");
    t.annotate("app", "rotate", "1");
    t.rotated("app", "1");
    let replaced = stored(&t, "middle")["data"].take();
    t.annotate("app", "rotate.middle", "2");
    let newest = eventually("a new intermediate", || {
        let newest = stored(&t, "middle");
        ensure(newest["data"]["tls.crt"] != replaced["tls.crt"], "the same").map(|()| newest)
    });
    let current = t.secret_where("app", |data| data["tls.crt"].contains(newest["data"]["tls.crt"].as_str().unwrap()));
    t.healthy("app");

    t.controller().kill();
    t.vault.api.delete(&t.text("/v1/secret/metadata/$NS/middle")).ok();
    for _ in 0..newest["metadata"]["version"].as_u64().unwrap() {
        t.vault.put(&t.text("$NS/middle"), replaced.clone());
    }
    t.controller().restart();
    t.complaint("app", &["went back", "rotate.middle"]);
    assert_eq!(t.secret("app"), current);
}

#[test]
fn undo_accepts_the_older_value_of_a_path_that_went_back() {
    let t = Tenant::new();
    t.source("app", "{refreshInterval: 1s, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
    let first = t.secret("app");
    t.annotate("app", "rotate.pw", "1");
    t.secret_where("app", |data| *data != first);
    t.vault.api.delete(&t.text("/v1/secret/metadata/$NS/pw")).ok();
    t.vault.put(&t.text("$NS/pw"), json!({"value": "restored"}));
    t.complaint("app", &["went back", "secretsource.dev/undo.pw"]);

    run(t.cli().args(["rotate", "app", "--undo", "--source=pw", "--wait"]));
    assert_eq!(t.secret("app")["pw"], "restored");
    t.healthy("app");
    assert_eq!(stored(&t, "pw")["metadata"]["version"], 1);
}
