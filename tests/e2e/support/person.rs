//! Somebody who runs commands with rights of their own, and whose requests the API server logs.

use std::sync::Arc;

use serde_json::json;

use super::*;

/// The audit policy names the ServiceAccounts of this namespace.
const NAMESPACE: &str = "people";

pub struct Person {
    /// With their kubeconfig, in the sandbox's namespace.
    pub shell: Shell,
    token: String,
    cluster: Arc<Cluster>,
}

impl Person {
    /// `rules` are those of a ClusterRole, in YAML.
    pub fn new(t: &Sandbox, rules: &str) -> Self {
        let name = format!("{}-{:08x}", t.ns, fastrand::u32(..));
        t.cluster.create_namespace(NAMESPACE);
        t.apply(&format!(
            "
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, namespace: {NAMESPACE}}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}}}, rules: {rules}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {name}}}
subjects: [{{kind: ServiceAccount, namespace: {NAMESPACE}, name: {name}}}]"
        ));
        let token = t.cluster.token(NAMESPACE, &name);
        let rule = &yaml(rules)[0];
        let attributes =
            json!({"verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": rule["resources"][0]});
        let review = json!({"spec": {"user": format!("system:serviceaccount:{NAMESPACE}:{name}"), "resourceAttributes": attributes}});
        eventually("the role to be in force", || {
            let reply = t.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).result()?;
            ensure(reply["status"]["allowed"] == true, &reply["status"])
        });
        let shell = Shell::new().set("KUBECONFIG", t.cluster.kubeconfig_for(&token, &t.ns).display()).set("NS", &t.ns);
        Self { shell, token, cluster: t.cluster.clone() }
    }

    /// Every request that they have made. A last one shows when the log has caught up.
    pub fn requests(&self) -> Vec<Request> {
        let last = format!("last-{:08x}", fastrand::u32(..));
        self.cluster.api.with_token(&self.token).get(&path_of("Namespace", "", &last));
        eventually("the audit log", || {
            let mut requests = audit::requests(&self.cluster.dir.join("audit.log"), &audit::token_id(&self.token));
            ensure(requests.iter().any(|request| request.name == last), "it lacks the last request")?;
            requests.retain(|request| request.name != last);
            Ok(requests)
        })
    }
}
