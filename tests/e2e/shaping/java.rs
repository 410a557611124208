//! Keystores and truststores in a real Java server and client.

use serde_json::json;

use super::*;

const CLIENT: &str = "CN=billing,OU=batch,OU=payments,O=Example,C=DE";

/// The Secrets `server` and `client` at one time.
#[derive(Clone, PartialEq)]
struct Secrets {
    server: Value,
    client: Value,
}

impl Secrets {
    fn of(t: &Sandbox) -> Self {
        let [server, client] = ["server", "client"].map(|name| json!({"data": t.get("Secret", name).unwrap()["data"]}));
        Self { server, client }
    }

    /// Waits until both differ from these in `key`.
    #[track_caller]
    fn next(&self, t: &Sandbox, key: &str) -> Self {
        t.wait("Secret", "server", |secret| secret["data"][key] != self.server["data"][key]);
        t.wait("Secret", "client", |secret| secret["data"][key] != self.client["data"][key]);
        Self::of(t)
    }
}

/// `MutualTls.java`, which connects again and again.
struct Java {
    process: Process,
    /// The file that tells it which Secrets to use.
    choice: PathBuf,
}

impl Java {
    fn start(server_name: &str, secrets: &Secrets) -> Self {
        let choice = scratch("java").join("choice");
        choose(&choice, &secrets.server, &secrets.client);
        let mut java = command(tool("java"));
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
        java.arg(repository().join("tests/e2e/shaping/MutualTls.java")).arg(server_name).arg(&choice);
        Self { process: Process::spawn(java), choice }
    }

    /// Has it go on with these Secrets, and gives the outcome of its first connection with them.
    #[track_caller]
    fn connect(&self, server: &Value, client: &Value) -> String {
        let folders = choose(&self.choice, server, client);
        eventually("a connection", || {
            let log = self.process.log();
            let outcome = log.split_inclusive('\n').find_map(|line| line.strip_prefix(&folders)?.strip_suffix('\n'));
            outcome.map(String::from).ok_or(log.clone())
        })
    }

    /// Either side may be the first to see a change.
    #[track_caller]
    fn follow(&self, old: &Secrets, new: &Secrets) {
        for (server, client) in [(new, old), (old, new), (new, new)] {
            assert_eq!(self.connect(&server.server, &client.client), CLIENT);
        }
    }
}

/// Gives the start of the lines that Java prints for this choice.
fn choose(choice: &std::path::Path, server: &Value, client: &Value) -> String {
    let [server, client] = [server, client].map(|secret| mount(secret).display().to_string());
    let draft = choice.with_extension("new");
    fs::write(&draft, format!("{server}\n{client}\n")).unwrap();
    fs::rename(draft, choice).unwrap();
    format!("{server} {client} ")
}

#[test]
fn java_does_mutual_tls_through_a_rotation_and_no_store_changes_without_cause() {
    let t = Sandbox::new();
    let spec = documented("guides/outputs.md", "# Mutual TLS for Java");
    t.source("web", &format!("{spec}rotation: {{settle: 1h, overlap: 1h}}"));
    t.healthy("web");
    let first = Secrets::of(&t);
    let java = Java::start(&format!("api.{}.svc", t.ns), &first);
    assert!(identity(&first.server).contains("BEGIN PRIVATE KEY"));
    assert!(chains_to(&only_certificates(&identity(&first.server)), &trusted(&first.client)));

    t.controller().restart();
    t.annotate("web", "refresh", "1");
    t.caught_up("web");
    assert!(Secrets::of(&t) == first, "a restart or a refresh has changed a store");
    assert_eq!(java.connect(&first.server, &first.client), CLIENT);

    t.annotate("web", "rotate", "1");
    let trusting = first.next(&t, "truststore.p12");
    assert_eq!(certificates(trusted(&trusting.server)).len(), 2);
    assert_eq!(trusting.server["data"]["keystore.p12"], first.server["data"]["keystore.p12"]);
    java.follow(&first, &trusting);

    t.edit("rotation: {settle: 0s}");
    let switched = trusting.next(&t, "keystore.p12");
    java.follow(&trusting, &switched);

    t.edit("rotation: {overlap: 0s}");
    let retired = switched.next(&t, "truststore.p12");
    t.rotated("web", "1");
    assert!(!holds_root(&trusted(&retired.server), &trusted(&first.server)));
    java.follow(&switched, &retired);

    let log = java.process.log();
    assert!(!log.contains("failed"), "{log}");
    // Without the steps between, each side does refuse the other.
    assert!(java.connect(&retired.server, &first.client).starts_with("failed"));
    let mut with_old_key = first.client.clone();
    with_old_key["data"]["truststore.p12"] = retired.client["data"]["truststore.p12"].clone();
    assert!(java.connect(&retired.server, &with_old_key).starts_with("failed"));

    t.delete("Secret", "web-secretsource-state");
    t.event("web", "StateRecovered");
    t.caught_up("web");
    t.healthy("web");
    assert!(Secrets::of(&t) == retired, "a recovery has changed a store");
}
