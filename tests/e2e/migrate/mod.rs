//! `migrate --chart` with real Helm: the quirks of public charts, hooks, helm-secrets files, generated charts, and the
//! Components of earlier releases.

mod generated;
mod helm_secrets;
mod hooks;
mod quirks;
mod released;

use std::collections::BTreeMap;

use crate::support::*;

/// Writes the chart `app` with one template.
fn write_chart(sh: &Shell, template: &str) {
    sh.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    sh.write("app/templates/all.yaml", template);
}

/// Applies the SecretSources of the Component `out`, and waits until the controller has acted on each.
fn apply_sources(t: &Sandbox, sh: &Shell) {
    sh.run("kubectl apply --server-side --field-manager=helm -f out/secretsources.yaml");
    for source in documents(&sh.run("cat out/secretsources.yaml")) {
        let name = source["metadata"]["name"].as_str().unwrap();
        t.caught_up(name);
        t.ready(name);
    }
}

/// The data of the Secrets that a chart or a SecretSource has made, by name.
fn live_secrets(t: &Sandbox) -> BTreeMap<String, Data> {
    let secrets = t.list("Secret").into_iter().filter(|secret| secret["type"] == "Opaque");
    secrets.map(|secret| (secret["metadata"]["name"].as_str().unwrap().into(), data_of(&secret))).collect()
}
