//! `make demo` and `make playground`: the examples on a throwaway cluster and Vault, or those two alone.

#[path = "../../tests/e2e/support/mod.rs"]
mod support;

mod domain;

use std::process::ExitCode;
use std::time::Instant;

use serde_json::json;
use support::*;

fn main() -> ExitCode {
    println!("Starting etcd, an API server, a controller manager, Vault and secretsource on loopback");
    let playground = Playground::start();
    if std::env::args().nth(1).is_some_and(|mode| mode == "playground") {
        invite(&playground);
    }
    let Playground { demo, vault, webhook, .. } = &playground;

    println!("\n$ vault kv put secret/demo/db user=app password='p@ss/word'");
    vault.put("demo/db", json!({"user": "app", "password": "p@ss/word"}));
    for (file, name) in [("vault", "db"), ("generated", "registry"), ("webhook", "policy")] {
        publish(demo, file, name);
    }

    println!("\nRegistering a TLS webhook that serves Secret policy and, like a Pod, sees changes late");
    let mut configuration = webhook.configuration(HOOKS);
    configuration["metadata"]["name"] = json!("policy");
    demo.try_apply(configuration).ok();
    eventually("the first admission", || Load::once(demo));
    println!("Its configuration was applied without a caBundle. It has one now, and the API server calls it.");

    let outcome = rotate(demo, webhook).and_then(|()| domain::play(&demo.cluster, vault));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("The first: {failure}");
            ExitCode::FAILURE
        }
    }
}

fn publish(demo: &Sandbox, file: &str, name: &str) {
    let file = format!("examples/{file}.yaml");
    println!("\n$ kubectl -n demo apply -f {file}");
    demo.apply(&std::fs::read_to_string(repository().join(file)).unwrap());
    demo.ready(name);
    println!("Secret {name}");
    // These values die with the demo, so showing them gives nothing away.
    for (key, value) in demo.secret(name) {
        let more = if value.contains('\n') { " ..." } else { "" };
        println!("  {key:<16}{}{more}", value.lines().next().unwrap_or_default());
    }
}

/// The error is that of the first admission that failed.
fn rotate(demo: &Sandbox, webhook: &Webhook) -> Result<(), String> {
    println!("\nShortening the waits from 2m and 24h to seconds, and starting admission load");
    let pace = json!({"spec": {"rotation": {"settle": "3s", "overlap": "4s"}}});
    demo.patch("SecretSource", "policy", pace);
    demo.ready("policy");
    let load = Load::start(demo);
    let (old_pair, old_root) = (webhook.serving(), certificates(demo.bundle(HOOKS, "policy")));
    let age = |old: bool| if old { "old" } else { "new" };

    println!("\n$ kubectl -n demo annotate secretsource policy secretsource.dev/rotate=1");
    println!("  time  step    caBundle  Secret  server  admitted  failed");
    let start = Instant::now();
    let mut shown = String::new();
    let mut show = || {
        let status = demo.get("SecretSource", "policy")?["status"].take();
        let roots = certificates(demo.bundle(HOOKS, "policy"));
        let mut trusted: Vec<_> = roots.iter().map(|root| age(old_root.contains(root))).collect();
        trusted.sort_by(|a, b| b.cmp(a));
        let published = age(demo.secret("policy")["tls.crt"] == old_pair.cert);
        let served = age(webhook.serving() == old_pair);
        let step = match (&trusted[..], published) {
            (["old"], _) => "start",
            (["new"], _) => "retire",
            (_, "old") => "trust",
            _ => "switch",
        };
        let row = format!("{step:<8}{:<10}{published:<8}{served:<8}", trusted.join("+"));
        if row != shown {
            let (seconds, Tally { admitted, failures }) = (start.elapsed().as_secs_f32(), load.tally());
            println!("{seconds:>5.1}s  {row}{admitted:>8}{:>8}", failures.len());
            shown = row;
        }
        ensure(step == "retire" && status["phase"] == "Idle", status)
    };
    let _before = show();
    demo.annotate("policy", "rotate", "1");
    eventually("the rotation", show);

    let Tally { admitted, failures } = load.stop();
    println!("\nThe CA was replaced. Of {} admissions, {} failed.", admitted + failures.len(), failures.len());
    failures.into_iter().next().map_or(Ok(()), Err)
}

fn invite(playground: &Playground) -> ! {
    playground.open_to_reader(repository());
    println!(
        "
The playground is running. Open another terminal in this folder, and run:

  source {}

Then follow docs/tutorial/README.md. Ctrl-C here stops and removes everything.",
        Playground::ENVIRONMENT
    );
    loop {
        std::thread::park();
    }
}
