//! Writes the steps that take running Secrets away from the Vault Secrets Operator.
//!
//! The operator revokes the lease of a VaultDynamicSecret that is deleted, whatever its `revoke` says and however it is
//! deleted. So an object with issued credentials goes last. Until then it is only kept from writing: the operator does
//! not write to a Secret that it has made and that lacks its owner reference, but it goes on renewing the lease.

use std::collections::BTreeSet;

use super::{GROUP, Kind, OWNER_LABELS, Request};
use crate::manifests::convert::{
    PAUSE_SYNC, Stage,
    stores::{Ledger, LiveObject},
};

const NO_OWNERS: &str = r#"{"metadata":{"ownerReferences":null}}"#;

#[derive(Default)]
pub struct HandOver {
    releases: Vec<String>,
    /// A workload may use several of the Secrets.
    restarts: BTreeSet<String>,
    deletions: Vec<String>,
    cleanups: Vec<String>,
}

impl HandOver {
    pub fn add(&mut self, request: &Request) {
        let plural = format!("{}s.{GROUP}", request.kind.name().to_lowercase());
        let object = LiveObject { plural: &plural, namespace: request.namespace, name: request.object.name() };
        let delete = object.kubectl("delete", &["--cascade=orphan"]);
        let secret = LiveObject::secret(request.namespace, request.target.name);
        if request.kind == Kind::Static {
            self.releases.push(delete);
        } else {
            if !request.target.merges {
                self.releases.push(secret.kubectl("patch", &["--type=merge", "-p", NO_OWNERS]));
            }
            self.add_restarts(request);
            self.deletions.push(delete);
        }
        if !request.target.merges {
            let removals = OWNER_LABELS.map(|label| format!("{label}-"));
            self.cleanups.push(secret.kubectl("label", &removals.each_ref().map(String::as_str)));
        }
    }

    /// The controller restarts nothing when it takes a Secret over.
    fn add_restarts(&mut self, request: &Request) {
        for workload in request.spec.get("rolloutRestartTargets").items() {
            let (Some(kind), Some(name)) = (workload.get("kind").text(), workload.get("name").text()) else { continue };
            if kind != "argo.Rollout" {
                let object = LiveObject { plural: &kind.to_lowercase(), namespace: request.namespace, name };
                let [restart, wait] = ["rollout restart", "rollout status"].map(|verb| object.kubectl(verb, &[]));
                self.restarts.insert(format!("{restart} && {wait}"));
            }
        }
    }

    pub fn record(self, ledger: &mut Ledger) {
        ledger.step(
            Stage::BeforeAdoption,
            &format!(
                "Have the Vault Secrets Operator let go of its Secrets, which are deleted if its objects are pruned. \
                 {PAUSE_SYNC}"
            ),
            self.releases,
        );
        ledger.step(
            Stage::AfterAdoption,
            "The Secrets of VaultDynamicSecrets and VaultPKISecrets now hold new credentials, and the old ones still \
             work. Restart the workloads that use them.",
            Vec::from_iter(self.restarts),
        );
        ledger.step(
            Stage::AfterAdoption,
            "Restart any Argo Rollout or other program that still uses the old credentials, since nothing renews them \
             from here on. Then delete these objects, which revokes their leases.",
            self.deletions,
        );
        ledger.step(
            Stage::AfterAdoption,
            "Remove the labels of the Vault Secrets Operator from the Secrets.",
            self.cleanups,
        );
    }
}
