//! A Vault that is sealed, hangs or hides behind something that fails.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::{
    front::{Act, Front},
    *,
};

const WITH_CERTIFICATE: &str = "{refreshInterval: 1s, sources: {
    kv: {vault: {path: secret/$NS/db}},
    tls: {certificate: {dnsNames: [a.example.com], duration: 1h, renewBefore: 59m58s}}}}";

/// How many requests the controller has sent to this tenant's connection, by its own metrics.
fn sent(t: &Tenant) -> u64 {
    let metrics = t.controller().http.get("/metrics").ok();
    let lines = metrics.as_str().unwrap().lines();
    let counts = lines.filter(|line| line.contains("vault") && line.contains("_count{") && line.contains("operation="));
    counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn while_vault_is_sealed_no_secret_loses_data_a_certificate_renews_and_afterwards_conditions_clear() {
    let t = Tenant::of(Sandbox::new(), Vault::start());
    t.put("first");
    t.source("mixed", WITH_CERTIFICATE);
    let names: Vec<_> = (0..30).map(|i| format!("db{i}")).collect();
    for name in &names {
        t.vault.put(&t.text(&format!("$NS/{name}")), json!({"v": name}));
        t.reader(name, &format!("secret/$NS/{name}"));
    }
    names.iter().for_each(|name| t.healthy(name));
    t.healthy("mixed");

    t.vault.seal();
    t.complaint("mixed", &["is sealed"]);
    t.controller().restart();
    let start = Instant::now();
    for _ in 0..2 {
        let old = t.secret("mixed");
        assert_eq!(t.secret_where("mixed", |new| new["tls.crt"] != old["tls.crt"])["v"], "first");
    }
    for name in &names {
        assert_eq!(t.complaint(name, &["is sealed"])["type"], "Degraded");
        t.ready(name);
        assert_eq!(&t.secret(name)["v"], name);
    }
    let probes = sent(&t);
    assert!((1..=3 + start.elapsed().as_secs()).contains(&probes), "{probes} requests in {:?}", start.elapsed());

    let logins = t.logins();
    t.vault.unseal();
    names.iter().for_each(|name| t.healthy(name));
    t.follows("mixed");
    assert_eq!(t.logins(), logins + 1);
}

#[test]
fn kubectl_get_and_status_say_once_that_vault_is_sealed() {
    let t = Tenant::of(Sandbox::new(), Vault::start());
    let sh = Shell::new().at(&t);
    t.put("first");
    t.reader("published", "secret/$NS/db");
    t.healthy("published");
    let table = sh.run("kubectl get secretsource published");
    assert!(table.contains("AsExpected") && table.contains("every Secret is published"), "{table}");

    t.vault.seal();
    t.reader("new", "secret/$NS/other");
    for name in ["published", "new"] {
        let reason = t.complaint(name, &["is sealed"])["reason"].take();
        for command in ["kubectl get secretsource", "kubectl get -o wide secretsource", "secretsource status"] {
            let printed = sh.run(&format!("{command} {name}"));
            assert!(printed.contains(reason.as_str().unwrap()), "{printed}");
            assert_eq!(printed.matches("is sealed").count(), 1, "{printed}");
            assert!(!printed.contains("every Secret is published"), "{printed}");
        }
    }
}

#[test]
fn a_vault_that_hangs_blocks_nothing_else_and_is_given_up_on() {
    let t = Tenant::of(Sandbox::new(), Vault::start());
    t.sandbox.vault().put(&t.text("$NS/db"), json!({"v": "elsewhere"}));
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.healthy("db");
    t.vault.process.lock().unwrap().signal("STOP");
    let names: Vec<_> = (0..80).map(|i| format!("cold{i}")).collect();
    for name in &names {
        t.reader(name, &format!("secret/$NS/{name}"));
    }
    t.source("password", "{sources: {p: {password: {}}}}");
    t.sandbox.source("other", "{sources: {kv: {vault: {path: secret/$NS/db}}}}");
    t.ready("password");
    assert_eq!(t.secret("other")["v"], "elsewhere");
    for name in names.iter().map(String::as_str).chain(["db"]) {
        t.complaint(name, &["does not answer in time"]);
    }
    assert_eq!(t.secret("db")["v"], "first");

    t.vault.process.lock().unwrap().signal("CONT");
    t.follows("db");
    t.healthy("db");
}

#[test]
fn each_bad_reply_leaves_the_data_is_not_quoted_and_clears_unaided() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    t.connection(&json!({"address": front.url}).to_string());
    // A running controller could see the SecretSource before the new address, and then log in at both.
    t.controller().restart();
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.healthy("db");
    let errors = |text: &str| json!({"errors": [text]}).to_string();
    for (status, body, words) in [
        (504, "<html>canary</html>".into(), "HTTP 504"),
        (429, errors("request path \"canary\": rate limit quota exceeded"), "HTTP 429"),
        (412, errors("required index state not present: canary"), "HTTP 412"),
        (500, errors("canary"), "HTTP 500"),
        (200, r#"{"data": {"data": {"v": "canary"#.into(), "not what Vault's API sends"),
        (200, "<html>canary</html>".into(), "not what Vault's API sends"),
        (404, "default backend - canary".into(), "not Vault's API"),
        (200, "canary".repeat(1 << 20), "larger than 4 MiB"),
    ] {
        front.always(Act::Answer(status, body));
        assert!(!t.complaint("db", &[words]).to_string().contains("canary"));
        assert_eq!(t.secret("db")["v"], "first");
        front.always(Act::Pass);
        t.healthy("db");
    }
    assert_eq!(t.logins(), 1);
    assert!(!t.controller().log().contains("canary"));

    // One failure is retried on the spot, and never shows.
    let (written, seen) = (t.controller().writes().len(), front.seen().len());
    let mut failures =
        vec![412, 429, 502].into_iter().flat_map(move |status| [Act::Answer(status, errors("")), Act::Pass]);
    front.script(move |_| failures.next().unwrap_or(Act::Pass));
    eventually("the next reads", || ensure(front.seen().len() >= seen + 7, front.seen().len()));
    assert_eq!(t.controller().writes().len(), written);
}

#[test]
fn a_standbys_redirect_is_followed_but_not_to_plain_http_nor_for_ever() {
    let t = Tenant::new();
    let authority = Authority::new("vault");
    let pair = authority.issue(&["127.0.0.1"]);
    let [standby, active, plain] = [Some(&pair), Some(&pair), None].map(|pair| Front::start(&t.vault, pair));
    standby.always(Act::Redirect(active.url.clone()));
    t.connection(&json!({"address": standby.url, "caBundle": authority.pair.cert, "allowPlaintext": true}).to_string());
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.healthy("db");

    standby.always(Act::Redirect(plain.url.clone()));
    t.complaint("db", &["redirects", "plain http"]);
    standby.always(Act::Redirect(standby.url.clone()));
    t.complaint("db", &["keeps redirecting"]);
    assert!(plain.seen().is_empty());
    standby.always(Act::Redirect(active.url.clone()));
    t.follows("db");
}

#[test]
fn engines_that_fail_shut_out_no_other_path_and_are_never_the_probe() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    let (engine, sealed) = (t.text("/v1/$NS/"), Arc::new(AtomicBool::new(false)));
    let is_sealed = sealed.clone();
    front.script(move |seen| match seen.target.starts_with(&engine) {
        _ if is_sealed.load(Ordering::SeqCst) => Act::Answer(503, r#"{"errors": ["Vault is sealed"]}"#.into()),
        true => Act::Answer(504, String::new()),
        false => Act::Pass,
    });
    t.write("sys/mounts/$NS", "{type: database}");
    t.connection(&json!({"address": front.url}).to_string());
    for name in ["a", "b", "c", "d"] {
        t.source(name, &format!("{{sources: {{db: {{vaultLease: {{path: $NS/creds/{name}}}}}}}}}"));
        t.complaint(name, &["HTTP 504"]);
    }
    // Only a breaker that has opened sends the request that leases probe with.
    let probed = || front.seen().iter().any(|seen| seen.target.ends_with("lookup-self"));
    let seen = front.seen().len();
    eventually("more attempts", || ensure(front.seen().len() >= seen + 4, "too few"));
    assert!(!probed());

    sealed.store(true, Ordering::SeqCst);
    eventually("a probe", || ensure(probed(), "none"));
}
