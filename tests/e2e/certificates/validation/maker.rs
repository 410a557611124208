//! Certificates of any shape, made by OpenSSL.

use std::{fs, path::PathBuf};

use crate::support::*;

/// The extensions of an ordinary CA.
pub const CA: &str = "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign";

/// A folder in which each certificate is `<name>.crt` and `<name>.key`.
pub struct Maker(PathBuf);

impl Maker {
    pub fn new() -> Self {
        Self(scratch("openssl"))
    }

    /// Makes a certificate with the common name `name`, unless `options` give another subject. A name that has been
    /// used keeps its key. Of two lines of `extensions` for one extension, the later counts. They may refer to the
    /// directory name `acme`.
    pub fn make(&self, name: &str, issuer: Option<&str>, extensions: &str, options: &str) -> Pair {
        let (config, key) = (format!("[extensions]\n{extensions}\n[acme]\nO=acme\n"), format!("{name}.key"));
        fs::write(self.0.join("config"), config).unwrap();
        let mut openssl = command(tool("openssl"));
        openssl.current_dir(&self.0).args(["req", "-x509", "-config", "config", "-extensions", "extensions"]);
        if self.0.join(&key).exists() {
            openssl.args(["-key", &key]);
        } else {
            let kind = if options.contains("rsa:") { "" } else { "-newkey ec -pkeyopt ec_paramgen_curve:P-256" };
            openssl.args(kind.split_whitespace()).args(["-noenc", "-keyout", &key]);
        }
        if let Some(issuer) = issuer {
            openssl.args(["-CA", &format!("{issuer}.crt"), "-CAkey", &format!("{issuer}.key")]);
        }
        if !options.contains("-subj") {
            openssl.args(["-subj", &format!("/CN={name}")]);
        }
        let cert = run(openssl.args(options.split_whitespace()));
        fs::write(self.0.join(format!("{name}.crt")), &cert).unwrap();
        Pair { cert, key: fs::read_to_string(self.0.join(key)).unwrap() }
    }
}

pub const EXPIRED: &str = "-not_before 20200101000000Z -not_after 20210101000000Z";
