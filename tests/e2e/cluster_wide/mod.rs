//! ClusterSecretSources: their copies, and their trust domains.

mod commands;
mod copies;
mod domain;
mod manual;

use crate::support::*;

#[test]
fn tenants_get_copies_and_certificates_and_follow_a_rotation() {
    let home = Sandbox::cluster_wide();
    let tenants = [home.tenant(), home.tenant()];
    home.cluster_source(
        "
sources: {root: {ca: {}}, pw: {password: {}}}
secrets: [{name: shared, include: [pw]}]
caBundles: [{kind: ConfigMap, name: trust, from: root}]
issuer: {from: root}
rotation: {settle: 0s, overlap: 0s}",
    );
    let member = format!(
        "sources: {{company: {{clusterIssuer: {{name: {}}}}}, tls: {{certificate: {{issuer: company, services: [api]}}}}}}",
        home.ns
    );
    for tenant in &tenants {
        tenant.source("web", &member);
    }
    home.cluster_synced(2);
    assert_eq!(tenants[0].secret("shared"), tenants[1].secret("shared"));
    let first_root = tenants[0].bundle("ConfigMap", "trust");
    assert!(chains_to(&tenants[1].secret("web")["tls.crt"], &first_root));

    home.annotate_cluster_source("rotate", "1");
    home.cluster_rotated("1");
    let root = tenants[0].bundle("ConfigMap", "trust");
    assert!(!holds_root(&root, &first_root));
    for tenant in &tenants {
        let data = tenant.secret_where("web", |data| data["ca.crt"] == root);
        assert!(chains_to(&data["tls.crt"], &root));
    }
}
