//! Rolling back a SecretSource that is, or was, a member of a trust domain.

use serde_json::{Value, json};

use crate::support::*;

fn format_of_state(tenant: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&tenant.secret("web-secretsource-state")["state"]).unwrap()["format"].take()
}

#[test]
fn the_first_release_finds_the_state_of_a_member_too_new_and_opens_it_once_the_member_has_left() {
    let release = &Version::releases()[0];
    let home = Sandbox::cluster_wide();
    let tenant = home.tenant();
    home.cluster_source("{sources: {root: {ca: {}}}, issuer: {from: root}}");
    let apply = |company: &str| {
        let sources = format!("{{company: {company}, tls: {{certificate: {{issuer: company, services: [web]}}}}}}");
        tenant.source("web", &format!("{{sources: {sources}, rotation: {{settle: 0s, overlap: 0s}}}}"));
    };
    apply(&format!("{{clusterIssuer: {{name: {}}}}}", home.ns));
    tenant.ready("web");
    let as_member = tenant.secret("web");
    assert_eq!(format_of_state(&tenant), json!(2));

    // The release cannot read a spec with `clusterIssuer`, so it gets as far as the state only without that.
    home.controller().kill();
    apply("{ca: {}}");
    let mut released = tenant.launch().binary(&release.binary).start();
    assert_eq!(tenant.complaint("web", &["format 2"])["reason"], "StateTooNew");
    assert_eq!(tenant.secret("web"), as_member);

    released.kill();
    home.controller().restart();
    let alone = tenant.secret_where("web", |data| !holds_root(&data["ca.crt"], &as_member["ca.crt"]));
    assert_eq!(format_of_state(&tenant), json!(1));

    home.controller().kill();
    released.restart();
    tenant.caught_up("web");
    tenant.ready("web");
    assert_eq!(tenant.secret("web"), alone);
}
