//! Vault's values in the copies of a ClusterSecretSource.

use super::{
    leases::{CREDS, database, opens},
    *,
};

#[test]
fn copies_share_one_read_and_one_lease_which_is_revoked_once_every_namespace_has_let_go() {
    let home = Tenant::of(Sandbox::cluster_wide(), Vault::shared());
    let postgres = database(&home, "default_ttl: 1h");
    let read = json!({"capabilities": ["read"]});
    let paths = json!({
        home.text(CREDS): read,
        home.text("secret/data/$NS/db"): read,
        "sys/leases/revoke": {"capabilities": ["update"]},
    });
    home.write("sys/policies/acl/$NS", &json!({"policy": json!({"path": paths}).to_string()}).to_string());
    let [quick, slow] = [home.tenant(), home.tenant()];
    slow.apply(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, template: {
          metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: db}}]}]}}}}",
    );
    home.put("one");
    home.cluster_source(
        "
vaultAuth: {connection: $NS}
refreshInterval: 1h
sources: {kv: {vault: {path: secret/$NS/db}}, db: {vaultLease: {path: $NS/creds/app}}}
secrets: [{name: kv, include: [kv]}, {name: db, include: [db]}]
restart: [{kind: Deployment, name: app}]
rotation: {settle: 0s}",
    );
    home.cluster_synced(2);
    let later = home.tenant();
    home.cluster_synced(3);
    let (tenants, old) = ([&quick, &slow, &later], quick.secret("db"));
    for tenant in tenants {
        assert_eq!((&*tenant.secret("kv")["v"], &tenant.secret("db")), ("one", &old));
    }
    let reads = || ["secret/data/$NS/db", CREDS].map(|path| home.audited(path).len());
    assert_eq!(reads(), [1, 1]);

    home.annotate_cluster_source("rotate.db", "1");
    let new = quick.secret_where("db", |data| *data != old);
    let deployment = slow.wait("Deployment", "app", |app| app["metadata"]["generation"] == 2);
    // A further round through all namespaces shows that the controller has had its chance to revoke.
    home.put("two");
    home.annotate_cluster_source("refresh", "1");
    for tenant in tenants {
        tenant.secret_where("kv", |data| data["v"] == "two");
        assert_eq!(tenant.secret("db"), new);
    }
    home.wait(CLUSTER_SOURCE, &home.ns, |source| source["status"]["requests"][1].is_object());
    assert_eq!(reads(), [2, 2]);
    opens(&postgres, &old).unwrap();

    let generation = &deployment["metadata"]["generation"];
    let done = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    slow.patch("Deployment", "app/status", json!({"status": done}));
    eventually("the old lease to be revoked", || ensure(opens(&postgres, &old).is_err(), "it works"));
    opens(&postgres, &new).unwrap();
}
