//! A real PostgreSQL, for Vault's database engine to make users in.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use super::*;

pub struct Postgres {
    pub port: u16,
    psql: PathBuf,
    server: Process,
}

impl Postgres {
    pub const USER: &str = "admin";
    pub const PASSWORD: &str = "admin-password";

    pub fn start() -> Self {
        let (dir, port) = (scratch("postgres"), free_port());
        std::fs::write(dir.join("password"), Self::PASSWORD).unwrap();
        // It refuses to run as root. In a user namespace it has another id, and can still read root's files.
        let program = |name| -> Command {
            let as_root = dir.metadata().unwrap().uid() == 0;
            let mut program = command(if as_root { "unshare".into() } else { tool(name) });
            if as_root {
                program.args(["--user", "--map-user=65534"]).arg(tool(name));
            }
            program.current_dir(&dir).args(["-D", "data"]);
            program
        };
        run(program("initdb").args(["--username", Self::USER, "--pwfile=password", "--auth=password", "--no-sync"]));
        let mut server = program("postgres");
        server.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-F", "--unix_socket_directories="]);
        server.args(["--shared_buffers=4MB", "--dynamic_shared_memory_type=mmap"]);
        let postgres = Self { port, psql: tool("psql"), server: Process::spawn_quiet(server) };
        eventually("PostgreSQL", || postgres.open(Self::USER, Self::PASSWORD));
        postgres
    }

    pub fn open(&self, user: &str, password: &str) -> Result<(), String> {
        let mut psql = command(&self.psql);
        psql.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", user, "-d", "postgres", "-c", "select 1"]);
        let output = psql.env("PGPASSWORD", password).output().unwrap();
        ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))
    }
}

impl Drop for Postgres {
    /// Killed outright, it would leave its shared memory behind.
    fn drop(&mut self) {
        if self.server.exited().is_none() {
            self.server.signal("QUIT");
            eventually("PostgreSQL to stop", || self.server.exited().ok_or("running".into()));
        }
    }
}
