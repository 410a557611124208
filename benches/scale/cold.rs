//! A cold start: the controller finds a cluster full of SecretSources that have neither Secrets nor a status.

use std::time::{Duration, Instant};

use crate::observe::*;
use crate::rig::Rig;
use crate::support::*;

/// Times count from the start of the process.
pub struct ColdStart {
    /// Until every Secret exists, apart from states.
    pub secrets: Duration,
    /// Until every status is written.
    pub statuses: Duration,
    pub writes: usize,
    pub logins: usize,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl ColdStart {
    /// Runs `version` as a real install does, until it has served `count` sources. `each_secret` is told how many
    /// Secrets there are so far.
    pub fn run(rig: &Rig, version: &Version, count: usize, mut each_secret: impl FnMut(usize)) -> (Self, Controller) {
        let (mut audit, start) = (rig.audit(), Instant::now());
        let controller = rig.replica(version).start();
        let (mut writes, mut logins, mut created, mut secrets) = (0, 0, 0, Duration::ZERO);
        audit.until(count, |line| {
            writes += usize::from(is_write(line));
            logins += usize::from(line.contains(r#""subresource":"token""#));
            if is_creation_of_secret(line) {
                created += 1;
                secrets = start.elapsed();
                each_secret(created);
            }
            is_status_write(line)
        });
        let statuses = start.elapsed();
        let (cpu_seconds, peak_mib) = (cpu_seconds(&controller), peak_mib(&controller));
        println!(
            "{}: {count} Secrets in {secrets:.1?}, their statuses in {statuses:.1?}; {writes} writes, {logins} logins, \
             {cpu_seconds:.1} s of CPU, {peak_mib:.1} MiB",
            version.name
        );
        assert_eq!((created, rig.count_ready()), (count, count));
        (Self { secrets, statuses, writes, logins, cpu_seconds, peak_mib }, controller)
    }
}

fn is_creation_of_secret(line: &str) -> bool {
    line.contains(r#""verb":"create""#)
        && line.contains(r#""resource":"secrets""#)
        && line.contains(r#""code":201"#)
        && !line.contains("-secretsource-state")
}
