//! Generated values that outlive the cluster.

use jiff::{SignedDuration, Timestamp};

use super::{
    front::{Act, Front},
    *,
};

const SPEC: &str = "{refreshInterval: 1s, rotation: {settle: 0s, overlap: 0s}, sources: {
    pw: {password: {persist: secret/$NS/pw}},
    raw: {password: {bytes: 32, encoding: raw, persist: secret/$NS/raw}},
    sig: {key: {persist: secret/$NS/sig}},
    root: {ca: {persist: secret/$NS/root}}},
  secrets: [{include: [pw, raw, sig, root]}]}";

fn stored(t: &Tenant, name: &str) -> Value {
    t.vault.api.get(&t.text(&format!("/v1/secret/data/$NS/{name}"))).ok()["data"].take()
}

fn versions(t: &Tenant) -> [u64; 4] {
    ["pw", "raw", "sig", "root"].map(|name| stored(t, name)["metadata"]["version"].as_u64().unwrap())
}

/// The same tenant in two clusters that share a Vault.
fn two_clusters() -> [Tenant; 2] {
    let east = Tenant::new();
    let west = Sandbox::named(Cluster::start(), &east.ns).with_controller(|launch| launch);
    east.vault.connect(&west.cluster, &west.ns, &east.text("$NS-west"));
    east.vault.admit(&east.text("$NS-west"), &west.ns);
    let west = Tenant { sandbox: west, vault: east.vault.clone() };
    [east, west]
}

#[test]
fn two_clusters_rotate_once_in_each_period_through_restarts_and_undo_once_for_one_annotation() {
    const PERIOD: SignedDuration = SignedDuration::from_secs(3);
    let spec = |period: &str| {
        let [pw, sig] = ["pw", "sig"].map(|name| format!("{{persist: secret/$NS/{name}, rotateEvery: {period}}}"));
        format!("{{refreshInterval: 1s, sources: {{pw: {{password: {pw}}}, sig: {{key: {sig}}}}}}}")
    };
    let both = two_clusters();
    let [east, west] = &both;
    both.iter().for_each(|t| t.source("app", &spec("3s")));
    for t in [east, west, east] {
        let before = t.secret("app");
        t.controller().restart();
        t.secret_where("app", |data| data["pw"] != before["pw"] && data["sig.key"] != before["sig.key"]);
    }
    for t in &both {
        t.source("app", &spec("1h"));
        t.healthy("app");
    }
    let settle = || {
        eventually("both clusters to have what Vault holds", || {
            let held =
                [&stored(east, "pw")["data"]["value"], &stored(east, "sig")["data"]["private"]].map(Value::clone);
            let published = both.each_ref().map(|t| t.secret("app"));
            ensure(published.iter().all(|data| held == [json!(data["pw"]), json!(data["sig.key"])]), "another value")?;
            Ok(published[0].clone())
        })
    };
    let newest = settle();
    let version_of = |name: &str| stored(east, name)["metadata"]["version"].as_u64().unwrap();
    let read = |name: &str, version: u64| {
        east.vault.api.get(&east.text(&format!("/v1/secret/data/$NS/{name}?version={version}"))).ok()["data"].take()
    };
    let counts = ["pw", "sig"].map(version_of);
    for (name, count) in ["pw", "sig"].into_iter().zip(counts) {
        let created = |version| read(name, version)["metadata"]["created_time"].as_str().unwrap().parse().unwrap();
        let times: Vec<Timestamp> = (2..=count).map(created).collect();
        assert!(times.len() >= 2, "{times:?}");
        assert!(times.windows(2).all(|pair| pair[1].duration_since(pair[0]) >= PERIOD), "{times:?}");
    }

    // A cluster that is built anew counts from when the value was made.
    west.controller().kill();
    west.api.delete(&west.path("Secret", "")).ok();
    west.controller().restart();
    let made: Timestamp = stored(east, "pw")["data"]["secretsource.dev/created"].as_str().unwrap().parse().unwrap();
    let due = json!(made + SignedDuration::from_hours(1));
    west.wait("SecretSource", "app", |source| source["status"]["sources"][0]["rotationTime"] == due);
    assert_eq!(settle(), newest);

    for t in &both {
        t.annotate("app", "undo.pw", "1");
        t.annotate("app", "undo.sig", "1");
    }
    east.secret_where("app", |data| data["pw"] != newest["pw"] && data["sig.key"] != newest["sig.key"]);
    west.caught_up("app");
    let undone = settle();
    assert_eq!(undone["pw"], read("pw", counts[0] - 1)["data"]["value"]);
    assert_eq!(undone["sig.key"], read("sig", counts[1] - 1)["data"]["private"]);
    assert_eq!(["pw", "sig"].map(version_of), counts.map(|count| count + 1));
}

#[test]
fn two_clusters_get_one_value_rotate_once_for_one_annotation_and_a_wiped_one_gets_it_back() {
    let [east, west] = two_clusters();
    let both = [&east, &west];

    both.iter().for_each(|t| t.source("app", SPEC));
    let first = east.secret("app");
    assert_eq!(west.secret("app"), first);
    assert_eq!(stored(&east, "pw")["data"]["value"], first["pw"]);
    assert_eq!(versions(&east), [1, 1, 1, 1]);

    both.iter().for_each(|t| t.annotate("app", "rotate.pw", "1"));
    both.iter().for_each(|t| t.annotate("app", "rotate", "2"));
    let rotated = |data: &Data| {
        data["pw"] != first["pw"] && data["ca.crt"] != first["ca.crt"] && certificates(&data["ca.crt"]).len() == 1
    };
    both.iter().for_each(|t| drop(t.rotated("app", "2")));
    let second = east.secret_where("app", rotated);
    assert_eq!(west.secret_where("app", rotated), second);
    assert_eq!(stored(&east, "pw")["data"]["previous"], first["pw"]);

    // One cluster may also be told long after the other.
    east.annotate("app", "rotate.pw", "3");
    let third = west.secret_where("app", |data| data["pw"] != second["pw"]);
    west.annotate("app", "rotate.pw", "3");
    west.rotated("app", "3");
    assert_eq!(versions(&east), [3, 1, 1, 2]);

    west.controller().kill();
    west.delete("SecretSource", "app");
    west.api.delete(&west.path("Secret", "")).ok();
    assert!(west.list("Secret").is_empty());
    west.source("app", SPEC);
    west.annotate("app", "rotate.pw", "3");
    west.controller().restart();
    assert_eq!(west.secret("app"), third);
    west.healthy("app");
    assert_eq!(east.secret("app"), third);
    assert_eq!(versions(&east), [3, 1, 1, 2]);
}

#[test]
fn a_deleted_version_stalls_and_is_never_generated_again() {
    let t = Tenant::new();
    t.write("secret/data/$NS/pw", "{data: {value: chosen}}");
    t.write("secret/delete/$NS/pw", "{versions: [1]}");
    t.source("app", "{refreshInterval: 1s, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
    t.complaint("app", &["deleted"]);
    t.wait("SecretSource", "app", |source| condition_of(source, "Stalled").is_some());
    assert!(!t.exists("Secret", "app"));

    t.write("secret/undelete/$NS/pw", "{versions: [1]}");
    assert_eq!(t.secret("app")["pw"], "chosen");
    assert_eq!(stored(&t, "pw")["metadata"]["version"], 1);

    t.write("sys/mounts/$NS", "{type: kv}");
    t.source("old", "{sources: {pw: {password: {persist: $NS/pw}}}}");
    t.complaint("old", &["KV version 2"]);
}

#[test]
fn nothing_is_published_before_vault_has_it_and_a_lost_reply_writes_once() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    let writes = |act: Act| {
        front.script(move |seen| match seen.method == "POST" && seen.target.starts_with("/v1/secret/") {
            true => act.clone(),
            false => Act::Pass,
        });
    };
    writes(Act::Answer(500, r#"{"errors": ["storage"]}"#.into()));
    t.connection(&json!({"address": front.url}).to_string());
    t.source("app", "{refreshInterval: 1s, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
    t.complaint("app", &["HTTP 500"]);
    assert!(!t.exists("Secret", "app"));

    writes(Act::Lose);
    let published = t.secret("app");
    assert_eq!(stored(&t, "pw")["data"]["value"], published["pw"]);
    assert_eq!(stored(&t, "pw")["metadata"]["version"], 1);
}
