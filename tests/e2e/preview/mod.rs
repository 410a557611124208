//! The commands that look ahead or audit: `render`, `diff`, `refresh` and the filters of `status`.

mod diff;
mod edits;
mod paths;
mod render;

use serde_json::{Value, json};

use crate::support::*;

/// The rules of a person who may do anything.
const EVERYTHING: &str = "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";

/// A Vault token with one policy. Vault would log one of its own making under another id.
fn vault_token(vault: &Vault, policy: &str) -> String {
    let token = format!("{:032x}", fastrand::u128(..));
    vault.write("auth/token/create", json!({"id": token, "policies": [policy]}));
    token
}

/// The requests that Vault has logged for a token, each as its operation and its path.
fn vault_requests(vault: &Vault, token: &str) -> Vec<String> {
    let log = std::fs::read(vault.dir.join("audit.log")).unwrap();
    let log = String::from_utf8_lossy(&log);
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(token));
    let entries = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let own = entries.filter(|entry| entry["type"] == "request" && entry["request"]["client_token"] == token);
    let text = |entry: &Value, field: &str| entry["request"][field].as_str().unwrap().to_owned();
    own.map(|entry| format!("{} {}", text(&entry, "operation"), text(&entry, "path"))).collect()
}

fn manifest(kind: &str, name: &str, spec: &str) -> String {
    let object =
        json!({"apiVersion": "secretsource.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": yaml(spec)});
    format!("---\n{object}\n")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
