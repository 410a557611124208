//! Outputs in the shape that applications need.

mod configuration;
mod domain;
mod java;
mod subjects;

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::support::*;

/// Writes each key of a Secret to a file in a new folder, as the kubelet does.
fn mount(secret: &Value) -> PathBuf {
    let folder = scratch("volume");
    for (key, value) in secret["data"].as_object().unwrap() {
        fs::write(folder.join(key), unbase64(value.as_str().unwrap())).unwrap();
    }
    folder
}

/// What OpenSSL finds in one of a Secret's stores, as PEM. `password` is in OpenSSL's syntax.
#[track_caller]
fn opened_by_openssl(secret: &Value, key: &str, password: &str) -> String {
    let arguments = ["pkcs12", "-noenc", "-in", key, "-passin", password];
    run(command(tool("openssl")).args(arguments).current_dir(mount(secret)))
}

/// The roots in a Secret's `truststore.p12`.
#[track_caller]
fn trusted(secret: &Value) -> String {
    opened_by_openssl(secret, "truststore.p12", "pass:changeit")
}

/// The key and the chain in a Secret's `keystore.p12`.
#[track_caller]
fn identity(secret: &Value) -> String {
    opened_by_openssl(secret, "keystore.p12", "file:password")
}

/// The certificates in what OpenSSL has printed, without the key.
fn only_certificates(text: &str) -> String {
    let blocks = pem::parse_many(text).unwrap();
    blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::encode).collect()
}
