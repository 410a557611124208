//! The gap at a change of leader.

use std::time::{Duration, Instant};

use crate::events::{Events, is_added};
use crate::kv;
use crate::observe::peak_mib;
use crate::rig::*;
use crate::support::*;

/// The default of `--lease-duration`.
pub const LEASE_SECONDS: f64 = 15.0;

/// From the leader's end until the standby has both repaired a Secret and served a new source.
pub struct Failover {
    pub after_stop: Duration,
    pub after_kill: Duration,
}

impl Failover {
    /// `leader` has served the rig's KV sources. The standby is a replica of the same `version`.
    pub fn run(rig: &Rig, version: &Version, mut leader: Controller) -> Self {
        let mut standby = rig.replica(version).start();
        let standby_mib = peak_mib(&standby);
        let after_stop = time_gap(rig, "stopped", || {
            leader.signal("TERM");
            // Until then, it could do the work itself.
            while leader.http.get("/readyz").status == 200 {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        eventually("the leader's exit", || leader.exited().ok_or("it runs".into()));

        leader.restart();
        // A standby waits longest if the leader has only just renewed the Lease.
        Events::watch(&rig.cluster, path_of("Lease", "secretsource", "")).arrival("secretsource", |_| true);
        let after_kill = time_gap(rig, "killed", || standby.kill());
        println!(
            "{}: a gap of {after_stop:.2?} after a stop and {after_kill:.2?} after a kill; a standby takes {standby_mib:.1} MiB",
            version.name
        );
        Self { after_stop, after_kill }
    }
}

fn time_gap(rig: &Rig, new_source: &str, end_leader: impl FnOnce()) -> Duration {
    let (api, [damaged, growing]) = (&rig.cluster.api, [0, 1].map(|i| rig.namespace(i)));
    let [repairs, additions] = [&damaged, &growing].map(|ns| Events::watch(&rig.cluster, path_of("Secret", ns, "")));
    let start = Instant::now();
    end_leader();
    api.delete(&rig.path("Secret", 0)).ok();
    declare(api, &growing, new_source, kv::spec(rig, 1));
    repairs.arrival("s0", is_added).max(additions.arrival(new_source, is_added)) - start
}
