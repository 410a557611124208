//! The copies of a ClusterSecretSource. Those of Vault's values are in `vault::copies`.

mod failures;
mod leaving;
mod upkeep;
mod values;

use serde_json::{Value, json};

use crate::support::*;

/// The Secret `shared` with a password under `pw`, and the ConfigMap `trust` with a root.
const SPEC: &str = "
sources: {pw: {password: {}}, root: {ca: {}}}
secrets: [{name: shared, include: [pw]}]
caBundles: [{kind: ConfigMap, name: trust, from: root}]";

const COPIES: [(&str, &str); 2] = [("Secret", "shared"), ("ConfigMap", "trust")];

/// A further controller for the ClusterSecretSource of `home`.
fn launch(home: &Sandbox) -> Launch<'_> {
    Launch::new(&home.cluster).flag(&format!("--selector=sandbox={}", home.ns))
}

fn state_name(home: &Sandbox) -> String {
    format!("{}--secretsource-state", home.ns)
}

/// Merges `spec` into that of the ClusterSecretSource.
fn edit(home: &Sandbox, spec: &str) {
    home.patch(CLUSTER_SOURCE, &home.ns, json!({"spec": yaml(spec)}));
}

/// Waits until the ClusterSecretSource has a condition of this type with this reason, and returns the former.
#[track_caller]
fn has_condition(home: &Sandbox, kind: &str, reason: &str) -> Value {
    home.wait(CLUSTER_SOURCE, &home.ns, |source| condition_of(source, kind).is_some_and(|c| c["reason"] == reason))
}

/// The annotation and the text of an object's first mark.
fn mark_of(object: &Value) -> Option<(&str, &str)> {
    let mut annotations = object["metadata"]["annotations"].as_object()?.iter();
    let (key, text) = annotations.find(|(key, _)| key.starts_with("mark.secretsource.dev/"))?;
    Some((key, text.as_str()?))
}

fn is_owned(object: &Value) -> bool {
    mark_of(object).is_some_and(|(_, text)| text.contains(" keys="))
}

fn has_owner_reference(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].as_array().is_some_and(|owners| !owners.is_empty())
}

/// Both copies in a namespace, as they are now.
fn copies_in(tenant: &Sandbox) -> [Value; 2] {
    COPIES.map(|(kind, name)| tenant.get(kind, name).unwrap())
}

#[track_caller]
fn wait_until_gone(tenant: &Sandbox, objects: &[(&str, &str)]) {
    for (kind, name) in objects {
        eventually(&format!("{kind} {name} to go"), || ensure(!tenant.exists(kind, name), "it exists"));
    }
}

/// Deletes the Secret `shared`, and waits until the audit log shows its repair.
#[track_caller]
fn have_repaired(controller: &Controller, tenant: &Sandbox) {
    let creations = || {
        let is_creation = |write: &&Request| write.namespace == tenant.ns && write.status == 201;
        controller.writes().iter().filter(is_creation).count()
    };
    let before = creations();
    tenant.delete("Secret", "shared");
    eventually("the repair", || ensure(creations() > before, "none"));
}

/// Has the API server deny this operation on the tenant's Secrets, until the binding of the tenant's name is deleted.
fn deny(tenant: &Sandbox, operation: &str) {
    tenant.put_secret("probe", &[]);
    tenant.apply(&format!(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: $NS}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: $NS}}}}
    resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [{operation}]}}]
  validations: [{{expression: 'false'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: $NS}}
spec: {{policyName: $NS, validationActions: [Deny]}}"
    ));
    eventually("the policy to apply", || {
        let replies = [try_creating_secret(tenant), tenant.api.delete(&tenant.path("Secret", "probe?dryRun=All"))];
        ensure(replies.iter().any(|reply| reply.status == 422), format_args!("{replies:?}"))
    });
}

fn try_creating_secret(tenant: &Sandbox) -> Reply {
    tenant.api.post(&format!("{}?dryRun=All", tenant.path("Secret", "")), &json!({"metadata": {"name": "new"}}))
}

fn has_metrics(controller: &Controller, home: &Sandbox) -> bool {
    let (page, label) = (controller.http.get("/metrics").ok(), format!("name=\"{}\"", home.ns));
    page.as_str().unwrap().lines().any(|line| line.starts_with("secretsource_ready{") && line.contains(&label))
}
