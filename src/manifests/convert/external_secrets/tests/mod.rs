mod keys;
mod objects;
mod stores;

use crate::manifests::convert::stores::testing::{Outcome, converted, rendered, yaml};

const VAULT: &str = "vault: {server: 'https://vault.example.com', path: secret, \
    auth: {kubernetes: {role: shop, serviceAccountRef: {name: web, audiences: [vault]}}}}";
const ONE_KEY: &str = "data: [{secretKey: pw, remoteRef: {key: shop/db, property: password}}]";

fn object(kind: &str, metadata: &str, spec: &str) -> String {
    format!("{{apiVersion: external-secrets.io/v1, kind: {kind}, metadata: {{{metadata}}}, spec: {{{spec}}}}}")
}

fn store(provider: &str) -> String {
    object("SecretStore", "name: main", &format!("provider: {{{provider}}}"))
}

fn external_secret(spec: &str) -> String {
    object("ExternalSecret", "name: db", &format!("secretStoreRef: {{name: main}}, {spec}"))
}

fn with_vault(spec: &str) -> Outcome {
    converted(&[&store(VAULT), &external_secret(spec)])
}
