//! Programs, ports and temporary files, none of which outlives this process.

use std::fs::{self, File, Permissions};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use super::eventually_within;

/// Statics are never dropped and `kill -9` runs no handler, so cleaning up is left to a shell
/// that waits for the end of a pipe which only this process holds open.
struct Watchdog {
    /// Leads the process group that every program joins.
    anchor: Child,
    _shell: Child,
    root: PathBuf,
}

static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(|| {
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell
    };
    let root = tempfile::Builder::new().prefix("secretsource-").tempdir().unwrap().keep();
    // Others may pass through, for servers that refuse to run as root.
    fs::set_permissions(&root, Permissions::from_mode(0o711)).unwrap();
    let anchor = shell("read -r _").spawn().unwrap();
    let _shell = shell(r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#)
        .arg(anchor.id().to_string())
        .arg(&root)
        .spawn()
        .unwrap();
    Watchdog { anchor, _shell, root }
});

/// A new private directory.
pub fn scratch(name: &str) -> PathBuf {
    let mut builder = tempfile::Builder::new();
    builder.prefix(name).permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(&WATCHDOG.root).unwrap().keep()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The built `secretsource`.
pub fn binary() -> PathBuf {
    // Cargo tells a test where it is; an example stands one directory below it.
    option_env!("CARGO_BIN_EXE_secretsource").map_or_else(
        || std::env::current_exe().unwrap().parent().unwrap().with_file_name("secretsource"),
        PathBuf::from,
    )
}

/// The path of a program that `scripts/tool` pins.
pub fn tool(name: &str) -> PathBuf {
    run(Command::new(repository().join("scripts/tool")).arg(name)).trim_end().into()
}

/// A command that dies with this process, and sees nothing of the user's home or environment.
pub fn command(program: impl AsRef<Path>) -> Command {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| scratch("home"));
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("HOME", &*HOME).env("TMPDIR", &*HOME);
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    // Collecting less halves the CPU time of the Go servers. The limit keeps one with large objects within the machine.
    command.env("GOGC", "400").env("GOMEMLIMIT", "6GiB");
    command.stdin(Stdio::null()).process_group(WATCHDOG.anchor.id().try_into().unwrap());
    command
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// A loopback TCP port that stays ours, as does the next one (Vault takes both).
///
/// It lies below the range that the kernel hands out, and holding the UDP port of the same number
/// keeps other test runs off it, also while its server restarts.
pub fn free_port() -> u16 {
    static HELD: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    for _ in 0..1000 {
        let port = fastrand::u16(10_000..16_000) * 2;
        let Ok(claim) = UdpSocket::bind(("127.0.0.1", port)) else {
            continue;
        };
        if [port, port + 1].iter().all(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()) {
            HELD.lock().unwrap().push(claim);
            return port;
        }
    }
    panic!("no free port on loopback");
}

/// A program in the background. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
    quiet: bool,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let log = scratch("log").join("output");
        let file = File::options().create(true).append(true).open(&log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { command, child, log, quiet: false }
    }

    /// For a server whose log explains a failure only if it has exited.
    pub fn spawn_quiet(command: Command) -> Self {
        let mut process = Self::spawn(command);
        process.quiet = true;
        process
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log_file(&self) -> &Path {
        &self.log
    }

    /// Standard output and error, over all restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Sends `STOP`, `CONT`, `TERM` and so on.
    pub fn signal(&mut self, name: &str) {
        assert_eq!(self.exited(), None, "no process to send {name} to");
        run(Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.id())));
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        super::eventually("an exit on SIGTERM", || self.exited().ok_or("running".into()))
    }

    /// Kills it if it still runs, and starts the same command again.
    pub fn respawn(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    /// Waits for a server to come up, failing at once if it exits.
    #[track_caller]
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> Result<(), String>) {
        let name = self.command.get_program().to_string_lossy().into_owned();
        eventually_within(Duration::from_secs(300), &name, || {
            assert_eq!(self.exited(), None, "{name} exited");
            ready()
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let telling = !self.quiet || self.exited().is_some();
        self.kill();
        if telling && std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("TRACE")).collect();
            eprintln!("--- end of the log of {:?}", self.command.get_program());
            for line in &lines[lines.len().saturating_sub(30)..] {
                eprintln!("{line:.500}");
            }
        }
    }
}
