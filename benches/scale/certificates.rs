//! Certificate sources, each with a webhook target.

use std::time::Duration;

use serde_json::json;

use crate::cold::ColdStart;
use crate::floor::Floor;
use crate::rig::*;
use crate::runs::Runs;
use crate::support::*;
use crate::{Size, released};

pub fn run(size: Size) {
    let (count, namespaces) = size.pick((20, 2), (1000, 100));
    let rig = Rig::new(namespaces);
    for_each(count, |i| {
        declare_webhook(&rig.cluster.api, &rig.namespace(i), &format!("s{i}"));
        rig.declare(i, certificate_spec(&format!("s{i}")));
    });
    let (snapshot, released) = (rig.cluster.snapshot_etcd(), released(size));
    let (mut current_ratios, mut released_ratios) = (Vec::new(), Vec::new());
    for _ in 0..size.runs() {
        rig.restore(&snapshot);
        let floor = floor(&rig, count);
        let against_floor = |version: &Version| {
            rig.restore(&snapshot);
            let (cold, _controller) = ColdStart::run(&rig, version, count, |_| {});
            assert_eq!(cold.writes, 4 * count);
            cold.statuses.div_duration_f64(floor)
        };
        current_ratios.push(against_floor(&Version::current()));
        released_ratios.extend(released.as_ref().map(against_floor));
    }
    Runs::from_iter(current_ratios).verdict("cold convergence against the floor", 1.25, "x");
    if !released_ratios.is_empty() {
        println!("         released: {}x", Runs::from_iter(released_ratios));
    }
}

/// Unavoidable here: two keys, storing the CA, the bundle, the Secret and the status.
fn floor(rig: &Rig, count: usize) -> Duration {
    let floor = Floor::new(rig);
    let time = floor.time(count, async |i| {
        let authority = Authority::new(&format!("s{i}"));
        let (ca, leaf) = (&authority.pair, authority.issue(&[&format!("s{i}.{}.svc", rig.namespace(i))]));
        floor.create_secret(i, "-ca", json!({"tls.crt": ca.cert, "tls.key": ca.key})).await;
        let fill = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": base64(&ca.cert)}]);
        floor.patch(rig.path("ValidatingWebhookConfiguration", i), fill).await;
        floor.create_secret(i, "", json!({"tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": ca.cert})).await;
        floor.report(i).await;
    });
    assert_eq!(rig.count_ready(), count);
    println!("the floor: {time:.1?}");
    time
}
