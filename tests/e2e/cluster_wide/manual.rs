//! The two guides to ClusterSecretSources, followed from top to bottom.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::*;

/// The manifests and commands of both pages.
fn examples() -> impl Iterator<Item = CodeBlock> {
    let blocks = ["guides/copy-to-namespaces.md", "guides/share-a-ca.md"].into_iter().flat_map(code_blocks);
    blocks.filter(|block| matches!(&*block.language, "sh" | "yaml"))
}

/// Follows the pages' examples, under names that no other test on the cluster has.
struct Reader {
    home: Sandbox,
    sh: Shell,
    followed: Cell<usize>,
}

impl Reader {
    fn rename(&self, text: &str) -> String {
        let ns = &self.home.ns;
        text.replace("platform", ns).replace("team-", &format!("{ns}-")).replace("company", &format!("{ns}-company"))
    }

    fn example(&self, comment: &str) -> String {
        self.followed.set(self.followed.get() + 1);
        let found = examples().find(|block| block.text.starts_with(comment));
        self.rename(&found.unwrap_or_else(|| panic!("neither page has {comment}")).text)
    }

    #[track_caller]
    fn apply(&self, comment: &str) {
        self.home.apply(&self.example(comment));
    }

    #[track_caller]
    fn run(&self, comment: &str) -> String {
        self.sh.run(&self.example(comment))
    }

    /// Waits until `secretsource status` with these arguments prints `words`.
    #[track_caller]
    fn sees(&self, arguments: &str, words: &str) {
        eventually(words, || {
            let tree = self.sh.run(&self.rename(&format!("secretsource status {arguments}")));
            ensure(tree.contains(&self.rename(words)), tree)
        });
    }
}

#[test]
fn the_commands_and_manifests_of_the_pages_work() {
    let home = Sandbox::cluster_wide();
    let [shop, bank] =
        ["shop", "bank"].map(|team| Sandbox::named(home.cluster.clone(), &format!("{}-{team}", home.ns)));
    let reader = Reader { sh: Shell::new().at(&home), home, followed: Cell::new(0) };
    copy(&reader, &shop);
    share_a_ca(&reader, &shop, &bank);
    rotate(&reader, &shop, &bank);
    lose_the_state(&reader, &shop, &bank);

    assert_eq!(reader.followed.get(), examples().count(), "an example goes untested");
}

fn copy(reader: &Reader, shop: &Sandbox) {
    let home = &reader.home;
    home.vault().put(&format!("{}/registry", home.ns), json!({"username": "robot", "password": "p"}));
    reader.apply("# A pull secret");
    assert!(reader.run("# See how the copies stand").contains("2 selected, 2 synced, 0 failed"));
    assert_eq!(shop.get("Secret", "pull").unwrap()["type"], "kubernetes.io/dockerconfigjson");
    let config: Value = serde_json::from_str(&shop.secret("pull")[".dockerconfigjson"]).unwrap();
    assert_eq!(config["auths"]["registry.example.com"]["auth"], base64("robot:p"));

    let partner = Authority::new("partner").pair.cert;
    let metadata = json!({"name": "partner-roots"});
    home.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a.pem": partner}}))
        .ok();
    reader.apply("# A trust bundle");
    shop.wait("ConfigMap", "outbound-trust", |map| {
        let bundle = map["data"]["ca.crt"].as_str().unwrap_or_default();
        holds_root(bundle, &partner) && certificates(bundle).len() > 1
    });
}

fn share_a_ca(reader: &Reader, shop: &Sandbox, bank: &Sandbox) {
    reader.apply("# One CA");
    let quick = json!({"spec": {"rotation": {"settle": "0s", "overlap": "0s"}}});
    reader.home.patch(CLUSTER_SOURCE, &reader.rename("company"), quick);
    reader.apply("# A certificate");
    agreed_root(shop, bank);
    reader.sees("api -n team-shop", "shared: cluster issuer company\n");
}

fn rotate(reader: &Reader, shop: &Sandbox, bank: &Sandbox) {
    let first = agreed_root(shop, bank);
    reader.run("# Rotate the CA");
    let second = agreed_root(shop, bank);
    assert_ne!(second, first);

    shop.patch("SecretSource", "api", json!({"spec": {"suspend": true}}));
    reader.sees("api -n team-shop", "suspended");
    reader.sh.run(&reader.rename("secretsource rotate --cluster company"));
    let shown = documented("guides/share-a-ca.md", "$ secretsource status --cluster company");
    reader.sees("--cluster company", shown.lines().find(|line| line.contains("RotationHeld")).unwrap());
    reader.run("# Go on without a namespace");
    bank.wait("ConfigMap", "trust", |map| !holds_root(map["data"]["ca.crt"].as_str().unwrap(), &second));
    shop.patch("SecretSource", "api", json!({"spec": {"suspend": null}}));
    let third = agreed_root(shop, bank);
    reader.run("# Wait for every namespace again");

    reader.run("# Replace the CA");
    assert!(!holds_root(&bank.bundle("ConfigMap", "trust"), &third));
}

fn lose_the_state(reader: &Reader, shop: &Sandbox, bank: &Sandbox) {
    let root = agreed_root(shop, bank);
    let lose = || {
        reader.home.delete("Secret", &reader.rename("company--secretsource-state"));
        reader.sees("--cluster company", "Stalled (ValueLost)");
    };
    reader.run("# Back up the state");
    lose();
    reader.run("# Restore the state");
    reader.sees("--cluster company", "company: Ready");
    assert_eq!(agreed_root(shop, bank), root);

    lose();
    reader.run("# Go on without the state");
    bank.wait("ConfigMap", "trust", |map| !holds_root(map["data"]["ca.crt"].as_str().unwrap(), &root));
    agreed_root(shop, bank);
}

/// Waits until the member and its neighbour trust only the root of the member's certificate, and returns that.
#[track_caller]
fn agreed_root(member: &Sandbox, neighbour: &Sandbox) -> String {
    eventually("one root everywhere", || {
        let (data, map) = (data_of(&member.get("Secret", "api")?), neighbour.get("ConfigMap", "trust")?);
        let root = map["data"]["ca.crt"].as_str().unwrap_or_default();
        ensure(certificates(root).len() == 1 && data["ca.crt"] == root, "the bundles are not one and the same root")?;
        ensure(chains_to(&data["tls.crt"], root), "the certificate is from another root")?;
        Ok(root.into())
    })
}
