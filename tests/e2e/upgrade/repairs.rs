//! What an upgrade does about certificates that the first release published and clients refuse.

use crate::{certificates::validation::Published, support::*};

#[test]
fn a_refused_certificate_is_replaced_once_if_that_helps_and_else_reported_and_renewed() {
    let t = Sandbox::on(Cluster::shared());
    let mut release = t.launch().binary(&Version::releases()[0].binary).start();
    t.put_pair("ca", &Authority::limited_to("company", &["svc", "cluster.local"]).pair);
    let publish = |name: &str, certificate: &str| {
        let sources = format!("{{ca: {{secret: {{name: ca}}}}, tls: {{certificate: {{{certificate}}}}}}}");
        t.source(name, &format!("{{sources: {sources}, secrets: [{{include: [tls]}}]}}"));
        t.ready(name);
        t.secret(name)
    };
    let service = t.hook_name();
    let repairable = [
        ("unnamed", "commonName: web.example.test", "web.example.test"),
        ("short", "issuer: ca, services: [hook]", &service),
    ];
    let before = repairable.map(|(name, certificate, _)| publish(name, certificate));
    let forbidden = publish("forbidden", "issuer: ca, dnsNames: [web.example.test]");
    assert!(release.terminate().success());

    let _current = t.launch().start();
    for ((name, _, host), before) in repairable.into_iter().zip(before) {
        Published::of(&before).serves(host).unwrap_err();
        let after = t.secret_where(name, |data| *data != before);
        Published::of(&after).serves(host).unwrap();
        assert_eq!(after["ca.crt"], before["ca.crt"]);
        assert_eq!(condition_of(&t.caught_up(name), "Degraded"), None);
        assert_eq!(t.secret(name), after);
    }

    assert_eq!(t.complaint("forbidden", &["clients refuse", "web.example.test"])["type"], "Degraded");
    t.caught_up("forbidden");
    assert_eq!(t.secret("forbidden"), forbidden);
    // A client that does not check names may rely on it, so it must not be left to expire.
    t.annotate("forbidden", "rotate.tls", "1");
    t.secret_where("forbidden", |data| *data != forbidden);
}
