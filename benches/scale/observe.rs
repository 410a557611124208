//! Looking at the controller without disturbing it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::rig::PATIENCE;
use crate::support::*;

/// The lines that an audit log gains.
pub struct Tail {
    reader: BufReader<File>,
    partial: String,
}

impl Tail {
    pub fn from_end(path: PathBuf) -> Self {
        let mut reader = BufReader::new(File::open(path).unwrap());
        reader.seek(SeekFrom::End(0)).unwrap();
        Self { reader, partial: String::new() }
    }

    /// Gives each new line to `each`.
    pub fn drain(&mut self, mut each: impl FnMut(&str)) {
        while self.reader.read_line(&mut self.partial).unwrap() > 0 && self.partial.ends_with('\n') {
            each(&self.partial);
            self.partial.clear();
        }
    }

    /// Follows the log until `counts` has been true of `count` lines.
    pub fn until(&mut self, count: usize, mut counts: impl FnMut(&str) -> bool) {
        let (start, mut seen) = (Instant::now(), 0);
        while seen < count {
            assert!(start.elapsed() < PATIENCE, "saw {seen} of {count}");
            std::thread::sleep(Duration::from_millis(20));
            self.drain(|line| seen += usize::from(counts(line)));
        }
    }
}

/// Of a line of the API server's audit log.
pub fn is_write(line: &str) -> bool {
    ["create", "patch", "update", "delete"].iter().any(|verb| line.contains(&format!(r#""verb":"{verb}""#)))
        && !line.contains(r#""subresource":"token""#)
        && !line.contains(r#""resource":"leases""#)
        && !is_about_connection(line)
}

/// Of a line of the API server's audit log: whether it is a watch, or the check of the storage's version beside one.
/// These go on at a fixed rate, however many objects there are.
pub fn keeps_watch(line: &str) -> bool {
    line.contains(r#""verb":"watch""#) || line.contains("secretsource-version-check")
}

pub fn is_status_write(line: &str) -> bool {
    line.contains(r#""subresource":"status""#) && line.contains(r#""code":200"#) && !is_about_connection(line)
}

/// The status of the one connection is written once, however many objects there are.
fn is_about_connection(line: &str) -> bool {
    line.contains(r#""resource":"vaultconnections""#)
}

/// Starts Vault's audit log, which slows it down.
pub fn audit_vault(vault: &Vault) -> Tail {
    let path = vault.dir.join("audit.log");
    vault.write("sys/audit/file", serde_json::json!({"type": "file", "options": {"file_path": path}}));
    Tail::from_end(path)
}

/// Of a line of Vault's audit log: whether it is a request whose path holds `part`.
pub fn asks(line: &str, part: &str) -> bool {
    line.trim_end().ends_with(r#""type":"request"}"#)
        && line.split(r#""path":""#).skip(1).any(|rest| rest.split('"').next().is_some_and(|path| path.contains(part)))
}

fn proc_field(controller: &Controller, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", controller.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("a controller that is still running");
    line.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn peak_mib(controller: &Controller) -> f64 {
    proc_field(controller, "VmHWM:") / 1024.0
}

pub fn resident_mib(controller: &Controller) -> f64 {
    proc_field(controller, "VmRSS:") / 1024.0
}

pub fn cpu_seconds(controller: &Controller) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", controller.id())).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

pub fn sockets(controller: &Controller) -> usize {
    let open = fs::read_dir(format!("/proc/{}/fd", controller.id())).unwrap().flatten();
    open.filter(|file| fs::read_link(file.path()).is_ok_and(|to| to.to_string_lossy().starts_with("socket:"))).count()
}

/// The sum of the samples whose lines start with `name`.
pub fn metric(controller: &Controller, name: &str) -> f64 {
    let page = controller.http.get("/metrics").ok();
    let samples = page.as_str().unwrap().lines().filter(|line| line.starts_with(name));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// In milliseconds.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    pub p99: f64,
    pub worst: f64,
}

impl FromIterator<Duration> for Spread {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times: Vec<_> = times.into_iter().map(|time| time.as_secs_f64() * 1000.0).collect();
        times.sort_by(f64::total_cmp);
        let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
        Self { median: at(50), p99: at(99), worst: at(100) }
    }
}

impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "median {:.1} ms, p99 {:.1} ms", self.median, self.p99)
    }
}
