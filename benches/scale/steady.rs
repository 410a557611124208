//! What must stay flat: memory beside large objects, probes beside RSA, and everything under churn.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::observe::*;
use crate::rig::*;
use crate::support::*;
use crate::{Size, verdict};

/// The peak of a controller that has listed every kind, and then seen `meanwhile`.
fn peak_after_lists(rig: &Rig, meanwhile: impl FnOnce()) -> f64 {
    let mut audit = rig.audit();
    let controller = rig.launch().start();
    const SILENT_LOOKS: u32 = 24;
    let mut unfinished = SILENT_LOOKS;
    // A list is over when the watch begins, which is not logged before it ends. So wait until no more pages come.
    while unfinished > 0 {
        std::thread::sleep(Duration::from_millis(250));
        unfinished -= 1;
        audit.drain(|line| {
            if !keeps_watch(line) {
                unfinished = SILENT_LOOKS;
            }
        });
    }
    meanwhile();
    std::thread::sleep(Duration::from_secs(1));
    peak_mib(&controller)
}

pub fn bystanders(size: Size) {
    let (objects, definitions) = size.pick((3, 2), (300, 200));
    let rig = Rig::new(1);
    let api = &rig.cluster.api;
    let idle = peak_after_lists(&rig, || {});
    verdict("peak memory when idle", idle, 25.0, " MiB");

    // As `kubectl apply` leaves them, with a copy in an annotation as far as that may go.
    let metadata = |name: String| json!({"name": name, "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "x".repeat(200_000)}});
    for_each(objects, |i| {
        let (metadata, data) = (metadata(format!("s{i}")), json!({"blob": "x".repeat(1_000_000)}));
        api.post(&path_of("Secret", "n0", ""), &json!({"metadata": metadata, "stringData": data})).ok();
        api.post(&path_of("ConfigMap", "n0", ""), &json!({"metadata": metadata, "data": data})).ok();
    });
    let fields: Map<_, _> =
        (0..200).map(|i| (format!("field{i}"), json!({"type": "string", "description": "x".repeat(2000)}))).collect();
    for_each(definitions, |i| {
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}}});
        let names = json!({"kind": format!("Large{i}"), "plural": format!("large{i}s")});
        let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]});
        api.post(
            &path_of("CustomResourceDefinition", "", ""),
            &json!({"metadata": metadata(format!("large{i}s.example.com")), "spec": spec}),
        )
        .ok();
    });
    let touch = |i| _ = api.patch(&rig.path("Secret", i), &json!({"metadata": {"labels": {"touched": "true"}}})).ok();
    let crowded = peak_after_lists(&rig, || for_each(objects / 3, touch));
    println!(
        "beside {objects} Secrets and as many ConfigMaps of 1 MB, and {definitions} CRDs of 600 kB: {crowded:.1} MiB"
    );
    verdict("memory that they add", crowded - idle, 5.0, " MiB");

    // Lists are sorted by namespace and name. Small objects at the start make the pages grow before the large ones come.
    let small = size.pick(5, 520);
    for_each(small, |i| {
        let object = json!({"metadata": {"name": format!("a{i}")}});
        api.post(&path_of("Secret", "n0", ""), &object).ok();
        api.post(&path_of("ConfigMap", "n0", ""), &object).ok();
    });
    let surprised = peak_after_lists(&rig, || {});
    verdict(&format!("the same when they are listed after {small} small ones"), surprised - idle, 5.0, " MiB");
}

pub fn rsa(size: Size) {
    let count = size.pick(1, 50);
    let rig = Rig::new(1);
    let controller = rig.launch().flag("--leader-election=true").start();
    let lease = || rig.cluster.api.get(&path_of("Lease", "secretsource", "secretsource")).ok()["spec"].take();
    let mut renewals: Vec<jiff::Timestamp> = Vec::new();
    let mut sample = |done: &mut dyn FnMut() -> bool| {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || !done() {
            assert!(start.elapsed() < PATIENCE);
            let asked = Instant::now();
            controller.http.get("/readyz").ok();
            times.push(asked.elapsed());
            renewals.push(lease()["renewTime"].as_str().unwrap().parse().unwrap());
            std::thread::sleep(Duration::from_millis(50));
        }
        (Spread::from_iter(times), start.elapsed())
    };
    let calm_until = Instant::now() + Duration::from_secs(size.pick(4, 15));
    let (calm, _) = sample(&mut || Instant::now() > calm_until);
    let (mut audit, mut made) = (rig.audit(), 0);
    for_each(count, |i| rig.declare(i, json!({"sources": {"key": {"key": {"algorithm": "RSA-4096"}}}})));
    let (busy, time) = sample(&mut || {
        audit.drain(|line| made += usize::from(is_status_write(line)));
        made == count
    });
    let gap = renewals.windows(2).map(|pair| pair[1].duration_since(pair[0]).as_secs_f64()).fold(0.0, f64::max);
    println!(
        "{count} RSA-4096 keys took {time:.1?}. /readyz before: {calm}; meanwhile: {busy}, worst {:.1} ms",
        busy.worst
    );
    verdict("slowest answer of /readyz meanwhile, a tenth of a probe's deadline", busy.worst, 100.0, " ms");
    verdict("longest time between renewals of the Lease, which are 3 s apart", gap, 3.5, " s");
    assert_eq!((rig.count_ready(), lease()["leaseTransitions"].as_u64()), (count, Some(0)));
}

/// Objects come and go under new names, values change, CAs rotate, and outputs are deleted and wiped.
pub fn soak(size: Size) {
    let (population, minute) = size.pick((8, Duration::from_millis(500)), (200, Duration::from_secs(60)));
    let (vault, rig) = (Vault::start(), Rig::new(4));
    rig.connect(&vault, "kubernetes");
    let api = &rig.cluster.api;
    let path = |i: usize| format!("{}/p{}", rig.namespace(i), i % population);
    let create = |i: usize| {
        let name = format!("s{i}");
        vault.put(&path(i), json!({"password": i.to_string()}));
        declare_webhook(api, &rig.namespace(i), &name);
        let mut spec = certificate_spec(&name);
        spec["sources"]["db"] = json!({"vault": {"path": format!("secret/{}", path(i))}});
        (spec["refreshInterval"], spec["rotation"]) = (json!("10s"), json!({"settle": "1s", "overlap": "1s"}));
        rig.declare(i, spec);
    };
    for_each(population, create);
    let controller = rig.launch().flag("--leader-election=true").start();
    rig.await_ready(population);

    let (mut oldest, mut samples) = (0, Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    for elapsed in 1..=10 {
        let until = Instant::now() + minute;
        while Instant::now() < until {
            let mut any = || oldest + random.usize(..population);
            let rotate: Value = json!({"metadata": {"annotations": {"secretsource.dev/rotate": oldest.to_string()}}});
            api.patch(&rig.path("SecretSource", any()), &rotate).ok();
            vault.put(&path(any()), json!({"password": format!("changed {oldest}")}));
            // These two may come before the object has been published.
            api.delete(&rig.path("Secret", any()));
            wipe_bundle(api, &format!("s{}", any()));
            for kind in ["SecretSource", "ValidatingWebhookConfiguration"] {
                api.delete(&rig.path(kind, oldest)).ok();
            }
            api.delete(&rig.path("Secret", oldest));
            api.delete(&format!("{}-secretsource-state", rig.path("Secret", oldest)));
            create(oldest + population);
            oldest += 1;
            std::thread::sleep(Duration::from_millis(250));
        }
        let sample = (resident_mib(&controller), metric(&controller, "secretsource_tasks"), sockets(&controller));
        println!(
            "{elapsed:2}/10: {oldest} objects replaced; {:.1} MiB, {} tasks, {} sockets",
            sample.0, sample.1, sample.2
        );
        samples.push(sample);
    }
    rig.await_ready(population);
    verdict("growth of tasks over the last seven tenths", samples[9].1 / samples[2].1, 1.5, "x");
    verdict("growth of sockets over the last seven tenths", samples[9].2 as f64 / samples[2].2 as f64, 1.5, "x");
    verdict("growth of memory over the last seven tenths", samples[9].0 - samples[2].0, 2.0, " MiB");
}
