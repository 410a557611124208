//! How long a repair or a new source takes, while the controller is idle, refreshing, or waiting for Vault.

use std::time::Duration;

use serde_json::{Value, json};

use crate::events::{Events, bare_writes, is_added};
use crate::observe::{Spread, metric};
use crate::rig::*;
use crate::support::*;
use crate::{Size, verdict};

const NAMESPACE: &str = "probe";
const WEBHOOKS: &str = "ValidatingWebhookConfiguration";

struct Probe<'a> {
    api: &'a Api,
    secrets: Events,
    webhooks: Events,
    /// How many objects of each kind there are to disturb. None is disturbed often enough to be rate-limited.
    objects: usize,
    samples: usize,
}

impl Probe<'_> {
    /// A repair of a Secret, a repair of a bundle, and a new `source`. `before` runs ahead of each tenth sample.
    fn measure(&self, round: &str, source: &Value, mut before: impl FnMut()) -> [Spread; 3] {
        let mut times = [const { Vec::new() }; 3];
        for i in 0..self.samples {
            if i % 10 == 0 {
                before();
            }
            let [fetched, hook, new] =
                [format!("kv{}", i % self.objects), format!("hook{}", i % self.objects), format!("{round}{i}")];
            let delete = || _ = self.api.delete(&path_of("Secret", NAMESPACE, &fetched)).ok();
            times[0].push(self.secrets.time(&fetched, delete, is_added));
            let is_filled = |event: &Value| event["object"]["webhooks"][0]["clientConfig"]["caBundle"].is_string();
            times[1].push(self.webhooks.time(&hook, || _ = wipe_bundle(self.api, &hook), is_filled));
            let create = || declare(self.api, NAMESPACE, &new, json!({"sources": {"new": source}}));
            times[2].push(self.secrets.time(&new, create, is_added));
            self.api.delete(&path_of("SecretSource", NAMESPACE, &new)).ok();
            // The release of its Secret is not part of the next sample.
            std::thread::sleep(Duration::from_millis(20));
        }
        let spreads = times.map(Spread::from_iter);
        println!(
            "{round}: a deleted Secret {}; a wiped bundle {}; a new source {}",
            spreads[0], spreads[1], spreads[2]
        );
        spreads
    }
}

pub fn run(size: Size, rig: &Rig, vault: &Vault, controller: &Controller) {
    let (api, (objects, samples)) = (&rig.cluster.api, size.pick((3, 3), (100, 200)));
    rig.cluster.create_namespace(NAMESPACE);
    vault.admit("kubernetes", NAMESPACE);
    vault.put(&format!("{NAMESPACE}/db"), json!({"password": "x"}));
    for_each(objects, |i| {
        declare(
            api,
            NAMESPACE,
            &format!("kv{i}"),
            json!({"sources": {"db": {"vault": {"path": format!("secret/{NAMESPACE}/db")}}}}),
        );
        let hook = format!("hook{i}");
        declare_webhook(api, NAMESPACE, &hook);
        declare(api, NAMESPACE, &hook, certificate_spec(&hook));
        for name in [format!("kv{i}"), hook] {
            eventually(&name, || {
                ensure(
                    condition_of(&api.get(&path_of("SecretSource", NAMESPACE, &name)).ok(), "Ready").is_some(),
                    "not ready",
                )
            });
        }
    });
    let secrets = Events::watch(&rig.cluster, path_of("Secret", NAMESPACE, ""));
    let probe =
        Probe { api, secrets, webhooks: Events::watch(&rig.cluster, path_of(WEBHOOKS, "", "")), objects, samples };

    let bare = bare_writes(rig, NAMESPACE, samples);
    println!("one bare write: {bare}");
    // A new source goes through the same queue as the refreshes, unless Vault is to hang.
    let fetched = json!({"vault": {"path": format!("secret/{NAMESPACE}/db")}});
    let generated = json!({"password": {}});
    let idle = probe.measure("idle", &fetched, || {});
    verdict("p99 of a repair against the p99 of a bare write", idle[0].p99.max(idle[1].p99) / bare.p99, 10.0, "x");

    // Any edit of the connection makes every refresh due at once.
    let mut edits = 0;
    let mut under_backlog = |round, source| {
        let mut smallest = f64::MAX;
        let spreads = probe.measure(round, source, || {
            let backlog = || metric(controller, "secretsource_queue_depth");
            if backlog() < size.pick(1.0, 8000.0) {
                edits += 1;
                let allowed = json!({"spec": {"allowedPaths": ["*", format!("edit/{edits}")]}});
                api.patch(&path_of("VaultConnection", "", "default"), &allowed).ok();
                std::thread::sleep(Duration::from_millis(50));
            }
            smallest = smallest.min(backlog());
        });
        println!("{round}: the queues held at least {smallest} at each look");
        spreads.iter().zip(idle).map(|(busy, idle)| busy.p99 / idle.p99).fold(0.0, f64::max)
    };
    verdict("worst p99 while the refreshes are due, against idle", under_backlog("busy", &fetched), 20.0, "x");
    vault.process.lock().unwrap().signal("STOP");
    let hanging = under_backlog("hanging", &generated);
    vault.process.lock().unwrap().signal("CONT");
    verdict("worst p99 while Vault hangs, against idle", hanging, 20.0, "x");

    api.delete(&path_of("SecretSource", NAMESPACE, "")).ok();
    eventually_within(PATIENCE, "the probe's Secrets to be released", || {
        let held = api.get(&path_of("Secret", NAMESPACE, "")).ok().to_string()
            + &api.get(&path_of(WEBHOOKS, "", "")).ok().to_string();
        ensure(!held.contains(" keys="), "some are held")
    });
}
