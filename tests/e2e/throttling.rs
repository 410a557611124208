//! Status 429 from the API server's Priority and Fairness.

use std::net::TcpStream;

use crate::support::*;

/// A priority level without seats, a Lease that somebody else holds, and the right to read that Lease.
const SETUP: &str = "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: $NS}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: $NS}
spec: {holderIdentity: another, leaseDurationSeconds: 3600}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leases}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leases}
subjects: [{kind: ServiceAccount, namespace: secretsource, name: secretsource}]
";

/// Has the API server reject just these requests of controllers in the sandbox's namespace, until the result is dropped.
///
/// Even a level without seats serves one request at a time, so the second rule lets a stalled request take that turn.
/// The third is for a resource that does not exist, and shows when this version of the schema applies.
fn reject(t: &Sandbox, verb: &str, resource: &str) -> Vec<TcpStream> {
    t.apply(&format!(
        "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{name: $NS}}
spec:
  matchingPrecedence: 2
  priorityLevelConfiguration: {{name: $NS}}
  rules:
    - subjects: [{{kind: ServiceAccount, serviceAccount: {{namespace: secretsource, name: secretsource}}}}]
      resourceRules:
        - {{verbs: [{verb}], apiGroups: ['*'], resources: [{resource}], namespaces: [$NS]}}
        - {{verbs: [create], apiGroups: ['*'], resources: [configmaps], namespaces: [$NS]}}
        - {{verbs: [get], apiGroups: ['*'], resources: [{verb}-{resource}], namespaces: [$NS]}}"
    ));
    let controller = t.api.with_token(&t.cluster.token("secretsource", "secretsource"));
    let mut stalled = Vec::new();
    eventually("the schema to apply", || {
        stalled.push(t.cluster.stalled_request(&controller.token, &t.path("ConfigMap", "")));
        let status = controller.get(&format!("/api/v1/namespaces/{}/{verb}-{resource}/any", t.ns)).status;
        ensure(status == 429, status)
    });
    stalled
}

/// Waits until a request that `picks` has been throttled and sent again, and checks that it kept the pause.
#[track_caller]
fn assert_pause_is_kept(relay: &Relay, picks: fn(&str) -> bool) {
    let (allowed, again) = eventually("a throttled request to be sent again", || {
        let mut exchanges = relay.exchanges().into_iter().filter(|exchange| picks(&exchange.line));
        let (line, allowed) = exchanges.find_map(|e| Some((e.line, e.throttled_until?))).ok_or("none is throttled")?;
        Ok((allowed, exchanges.find(|exchange| exchange.line == line).ok_or("not yet")?))
    });
    assert!(again.arrived >= allowed, "{} came {:?} early", again.line, allowed - again.arrived);
}

#[test]
fn retry_after_is_honoured_for_lists_watches_writes_and_the_lease() {
    let t = Sandbox::on(Cluster::shared());
    t.apply(SETUP);
    let relay = Relay::start(&t.cluster);
    let standby = t.launch().behind(&relay).flag("--leader-election=true").flag("--lease-duration=9s");
    let standby = standby.flag(&format!("--lease-name={}", t.ns)).flag(&format!("--lease-namespace={}", t.ns)).start();
    let mut controller = t.launch().behind(&relay).start();

    let rejection = reject(&t, "get", "leases");
    assert_pause_is_kept(&relay, |line| line.contains("/leases/"));
    drop((standby, rejection));

    let rejection = reject(&t, "list", "configmaps");
    controller.respawn();
    assert_pause_is_kept(&relay, |line| line.contains("/configmaps?") && !is_watch(line));
    drop(rejection);

    let rejection = reject(&t, "watch", "configmaps");
    assert_pause_is_kept(&relay, |line| line.contains("/configmaps?") && is_watch(line));
    drop(rejection);

    let rejection = reject(&t, "create", "secrets");
    t.source("web", "sources: {admin: {password: {}}}");
    assert_pause_is_kept(&relay, |line| line.starts_with("POST") && line.contains("/secrets?"));
    drop(rejection);
    t.delete("FlowSchema", &t.ns);
    t.ready("web");
}
