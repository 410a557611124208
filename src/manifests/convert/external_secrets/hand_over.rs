//! Writes the steps that take running Secrets away from the External Secrets Operator.
//!
//! Three things can delete such a Secret. The garbage collector does so when its ExternalSecret goes. The operator does
//! so itself under `deletionPolicy: Delete`, even while the ExternalSecret is deleted with `--cascade=orphan`. And a
//! ClusterExternalSecret that is deleted in any way deletes its ExternalSecrets with their Secrets.

use serde_json::json;

use super::request::Request;
use crate::manifests::{
    convert::{
        PAUSE_SYNC, Stage,
        stores::{Ledger, LiveObject},
    },
    shell::shell_quote,
};

const EXTERNAL_SECRETS: &str = "externalsecrets.external-secrets.io";
const CLUSTER_EXTERNAL_SECRETS: &str = "clusterexternalsecrets.external-secrets.io";
/// A dash at the end tells kubectl to remove the label or annotation.
const LABELS: [&str; 2] = ["reconcile.external-secrets.io/managed-", "reconcile.external-secrets.io/created-by-"];
const DATA_HASH: &str = "reconcile.external-secrets.io/data-hash-";

#[derive(Default)]
pub struct HandOver {
    releases: Vec<String>,
    cleanups: Vec<String>,
}

impl HandOver {
    pub fn add(&mut self, request: &Request) {
        match request.namespace {
            Some(namespace) => self.add_namespaced(request, namespace),
            None => self.add_cluster_wide(request),
        }
    }

    fn add_namespaced(&mut self, request: &Request, namespace: &str) {
        let object = LiveObject { plural: EXTERNAL_SECRETS, namespace, name: request.name };
        let mut release = object.kubectl("delete", &["--cascade=orphan"]);
        if request.creation_policy() == "Owner" {
            let patch = json!({"spec": keep_secret()}).to_string();
            release = format!("{} && {release}", object.kubectl("patch", &["--type=merge", "-p", &patch]));
        }
        self.releases.push(release);
        // Another ExternalSecret may still merge into the same Secret.
        if !request.target.merges {
            let secret = LiveObject::secret(namespace, request.target.name);
            self.cleanups.extend([secret.kubectl("label", &LABELS), secret.kubectl("annotate", &[DATA_HASH])]);
        }
    }

    /// It is one line, so that the ClusterExternalSecret is deleted only after every Secret has been let go. The
    /// operator makes the deleted ExternalSecrets again, but those no longer own their Secrets.
    fn add_cluster_wide(&mut self, request: &Request) {
        let parent = LiveObject { plural: CLUSTER_EXTERNAL_SECRETS, namespace: "", name: request.object.name() };
        let delete_parent = parent.kubectl("delete", &[]);
        if request.creation_policy() != "Owner" {
            self.releases.push(delete_parent);
            return;
        }
        let patch = json!({"spec": {"externalSecretSpec": keep_secret()}}).to_string();
        let patch_parent = parent.kubectl("patch", &["--type=merge", "-p", &patch]);
        let children = format!(r#".items[?(@.metadata.ownerReferences[0].name=="{}")]"#, parent.name);
        let query = shell_quote(&format!("{{{children}.metadata.namespace}}"));
        let name = shell_quote(request.name);
        let list =
            format!("kubectl get {EXTERNAL_SECRETS} -A --field-selector=metadata.name={name} -o jsonpath={query}");
        let child = format!(r#"{EXTERNAL_SECRETS} {name} -n "$namespace""#);
        let wait = format!("kubectl wait {child} --for=jsonpath='{{.spec.target.creationPolicy}}'=Orphan");
        let release = format!("{wait} && kubectl delete {child} --cascade=orphan || exit");
        self.releases.push(format!(
            "{patch_parent} && namespaces=$({list}) && (for namespace in $namespaces; do {release}; done) && \
             {delete_parent}"
        ));
    }

    pub fn record(self, ledger: &mut Ledger) {
        ledger.step(
            Stage::BeforeAdoption,
            &format!(
                "Have the External Secrets Operator let go of its Secrets, which it deletes if its objects are pruned. \
                 {PAUSE_SYNC}"
            ),
            self.releases,
        );
        ledger.step(
            Stage::AfterAdoption,
            "Remove the labels of the External Secrets Operator from the Secrets, and its hash of their values.",
            self.cleanups,
        );
    }
}

fn keep_secret() -> serde_json::Value {
    json!({"target": {"creationPolicy": "Orphan", "deletionPolicy": "Retain"}})
}
