use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

const DOMAIN: &str = "cluster.local";

fn issuer(mut lists: Value) -> IssuerSpec {
    lists["from"] = json!("root");
    serde_json::from_value(lists).unwrap()
}

fn with_dns_name(name: &str) -> Profile {
    Profile { dns_names: [name.into()].into(), ..Profile::default() }
}

fn with_uri(uri: &str) -> Profile {
    Profile { uris: [uri.into()].into(), ..Profile::default() }
}

fn with_address(address: &str) -> Profile {
    Profile { ip_addresses: [address.parse().unwrap()].into(), ..Profile::default() }
}

fn with_common_name(name: &str) -> Profile {
    Profile { common_name: name.into(), ..Profile::default() }
}

/// The names in `allowed` and `refused` are separated by white space, and the namespace `shop` asks for each.
#[track_caller]
fn assert_verdicts(issuer: &IssuerSpec, profile: fn(&str) -> Profile, allowed: &str, refused: &str) {
    for name in allowed.split_whitespace() {
        assert_eq!(issuer.check(&profile(name), "shop", DOMAIN), Ok(()), "{name}");
    }
    for name in refused.split_whitespace() {
        assert!(issuer.check(&profile(name), "shop", DOMAIN).is_err(), "{name} is allowed by {issuer:?}");
    }
}

#[test]
fn without_patterns_a_namespace_has_the_names_under_its_own_services_and_no_other() {
    assert_verdicts(
        &issuer(json!({})),
        with_dns_name,
        "api.shop.svc db-0.db.shop.svc.cluster.local *.shop.svc API.Shop.SVC. *.db.shop.svc.cluster.local",
        "api api.shop shop.svc .shop.svc shop.svc.cluster.local *.svc *.svc.cluster.local api.bank.svc api.myshop.svc
         api.shop.svc.example.com api.shop.svc.cluster api.shop.svc.bank.svc api.shop.svc.. a*.shop.svc
         api.bank.svc\0.shop.svc 10-0-0-1.shop.pod.cluster.local",
    );
}

#[test]
fn only_a_whole_first_label_crosses_dots_and_a_wildcard_passes_only_if_all_it_covers_would() {
    let cases = [
        (
            "*.{namespace}.Example.com.",
            "a.shop.example.com a.b.SHOP.example.com. *.shop.example.com *.a.shop.example.com",
            "shop.example.com *.example.com a.bank.example.com a.myshop.example.com a.shop.example.com.evil.org",
        ),
        ("api-*.example.com", "api-1.example.com", "api-1.bank.example.com a.api-1.example.com *.example.com"),
        ("*-{namespace}.example.com", "a-shop.example.com", "a.b-shop.example.com *.example.com"),
        ("{namespace}.*.example.com", "shop.eu.example.com", "shop.a.b.example.com *.eu.example.com"),
        ("{namespace}.example.com", "shop.example.com", "*.example.com *.shop.example.com"),
        ("*.xn--bcher-kva.example", "a.bücher.example", "a.bucher.example"),
    ];
    for (pattern, allowed, refused) in cases {
        assert_verdicts(&issuer(json!({"dnsNames": [pattern]})), with_dns_name, allowed, refused);
    }
}

#[test]
fn a_pattern_reaches_the_services_of_others_only_if_it_spells_out_their_zone() {
    let theirs = "api.bank.svc api.bank.svc.cluster.local *.bank.svc 10-0-0-1.bank.pod.cluster.local";
    let anything = issuer(json!({"dnsNames": ["*"], "commonNames": ["*"]}));
    assert_verdicts(&anything, with_dns_name, "example.com", theirs);
    assert_verdicts(&anything, with_common_name, "example.com", theirs);
    let spelled = issuer(json!({"dnsNames": ["{namespace}.gateway.svc", "*.gateway.svc.cluster.local"]}));
    assert_verdicts(&spelled, with_dns_name, "shop.gateway.svc a.gateway.svc.cluster.local", theirs);
}

#[test]
fn no_name_of_a_namespace_and_no_cluster_domain_gives_away_a_neighbour() {
    let patterns = ["*.{namespace}", "*.{namespace}.local", "*.{namespace}.cluster.local", "*.svc.{namespace}.local"];
    let issuer = issuer(json!({"dnsNames": patterns, "commonNames": patterns}));
    for namespace in ["svc", "cluster", "local", "pod"] {
        for domain in [DOMAIN, "svc", "cluster.svc", "Cluster.Local."] {
            let check = |profile: Profile| issuer.check(&profile, namespace, domain);
            for zone in ["svc".to_owned(), format!("svc.{domain}")] {
                let (own, theirs) = (format!("api.{namespace}.{zone}"), format!("api.bank.{zone}"));
                assert!(check(with_dns_name(&theirs)).is_err(), "{namespace} has {theirs}");
                assert!(check(with_common_name(&theirs)).is_err(), "{namespace} has the common name {theirs}");
                // With such a domain, the short name of one namespace is a long name of another.
                if !domain.ends_with("svc") || zone != "svc" {
                    assert_eq!(check(with_dns_name(&own)), Ok(()));
                }
            }
        }
    }
}

#[test]
fn a_namespace_is_never_a_pattern() {
    let issuer = issuer(json!({"dnsNames": ["{namespace}.example.com"]}));
    for namespace in ["*", "", "a.b"] {
        assert!(issuer.check(&with_dns_name("a.b.example.com"), namespace, DOMAIN).is_err(), "{namespace}");
        assert!(issuer.check(&with_dns_name("bank.example.com"), namespace, DOMAIN).is_err(), "{namespace}");
    }
}

#[test]
fn a_star_in_a_uri_stays_under_its_prefix() {
    let under = |rest: &str| with_uri(&format!("spiffe://example.com/ns/{rest}"));
    assert_verdicts(
        &issuer(json!({"uris": ["spiffe://example.com/ns/{namespace}/*"]})),
        under,
        "shop/api shop/sa/api shop/v1.2/..a",
        r"shop shop2/api bank/api SHOP/api shop/../bank/api shop/a/.. shop/./a shop/..;/bank shop/%2e%2E/bank
          shop/..%2fbank shop/%252e shop/..\bank shop/a@bank shop/a?b shop/a#b shop/a,urn:b shop/* shop/ä",
    );
    let cases = [
        ("spiffe://e.com/*/{namespace}", "spiffe://e.com/a/shop", "spiffe://e.com/ns/bank/shop spiffe://e.com/../shop"),
        ("urn:team:{namespace}:*", "urn:team:shop:a:b", "urn:team:bank:a"),
        ("https://u@e.com/{namespace}?a", "https://u@e.com/shop?a", "https://u@e.com/shop?ab"),
        // Validation refuses these patterns, and they would allow nothing if it did not.
        ("https://e.com*", "", "https://e.com.evil.org https://e.com"),
        ("spiffe:/*", "", "spiffe://evil.org/a"),
        ("*", "", "spiffe://e.com/a"),
    ];
    for (pattern, allowed, refused) in cases {
        assert_verdicts(&issuer(json!({"uris": [pattern]})), with_uri, allowed, refused);
    }
}

#[test]
fn an_address_is_judged_by_its_range_however_it_is_spelled() {
    let ranges = issuer(json!({"ipAddresses": ["10.1.0.0/16", "192.0.2.7", "fd00::/8"], "dnsNames": ["*"]}));
    for profile in [with_address, with_dns_name] {
        let allowed = "10.1.255.255 ::ffff:10.1.0.1 192.0.2.7 fd12::1";
        assert_verdicts(&ranges, profile, allowed, "10.2.0.0 ::ffff:10.2.0.0 ::10.1.0.1 192.0.2.8 fe80::1");
    }
    assert_verdicts(&issuer(json!({"ipAddresses": ["::/0"]})), with_address, "::1", "10.0.0.1 ::ffff:10.0.0.1");
}

#[test]
fn a_subject_needs_a_rule_unless_it_is_a_name_that_the_namespace_has() {
    let issuer = issuer(json!({
        "dnsNames": ["*.example.com"], "commonNames": ["user:{namespace}:*"], "organizations": ["team-{namespace}"],
    }));
    assert_verdicts(
        &issuer,
        with_common_name,
        "api.shop.svc API.shop.svc.cluster.local. user:shop:a",
        "admin system:admin api.bank.svc user:bank:a user:shop:a\0b a.example.com admin,O=a.shop.svc ａ.shop.svc",
    );
    let named = |name: &str| Profile { common_name: name.into(), ..with_dns_name("a.example.com") };
    assert_verdicts(&issuer, named, "a.example.com A.example.com", "b.example.com");
    let member = |name: &str| Profile { organization: Some(name.into()), ..Profile::default() };
    assert_verdicts(&issuer, member, "team-shop", "team-bank system:masters api.shop.svc");
}

#[test]
fn each_value_of_a_subject_needs_a_rule_in_its_own_list() {
    let lists = ["organizationalUnits", "countries", "provinces", "localities"];
    for asked in lists {
        let with = |values: Value| Profile {
            subject: serde_json::from_value(json!({asked: values})).unwrap(),
            ..Profile::default()
        };
        for listed in lists {
            let issuer = issuer(json!({listed: ["{namespace}-*"], "organizations": ["*"]}));
            assert_eq!(issuer.check(&with(json!(["shop-a"])), "shop", DOMAIN).is_ok(), asked == listed);
            let refusal = issuer.check(&with(json!(["shop-a", "bank-a"])), "shop", DOMAIN).unwrap_err();
            assert!(refusal.ends_with(&format!("issuer.{asked}")), "{refusal}");
            assert_eq!(refusal.contains("bank-a"), asked == listed, "{refusal}");
        }
    }
}

#[test]
fn a_refusal_names_the_name_and_the_rule_and_no_rule_allows_a_ca() {
    for (profile, words) in [
        (with_dns_name("a.example.com"), ["\"a.example.com\"", "issuer.dnsNames"]),
        (with_uri("urn:a"), ["\"urn:a\"", "issuer.uris"]),
        (with_address("10.0.0.1"), ["\"10.0.0.1\"", "issuer.ipAddresses"]),
        (with_common_name("a\nb"), [r#""a\nb""#, "issuer.commonNames"]),
        (Profile { organization: Some("a".into()), ..Profile::default() }, ["\"a\"", "issuer.organizations"]),
        (Profile { is_ca: true, ..with_dns_name("api.shop.svc") }, ["never", "CA"]),
    ] {
        let refusal = issuer(json!({})).check(&profile, "shop", DOMAIN).unwrap_err();
        assert!(words.iter().all(|word| refusal.contains(word)), "{refusal}");
    }
}

fn dotted(labels: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(labels), 1..4).prop_map(|labels| labels.join("."))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4096, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whoever_may_have_a_wildcard_may_have_each_name_under_it(
        pattern in dotted(&["*", "a*", "**", "a", "{namespace}", "svc"]),
        parent in dotted(&["a", "shop", "svc"]),
    ) {
        let issuer = issuer(json!({"dnsNames": [pattern]}));
        let allows = |label| issuer.check(&with_dns_name(&format!("{label}.{parent}")), "shop", DOMAIN).is_ok();
        prop_assert!(!allows("*") || ["a", "b", "shop", "svc"].into_iter().all(allows));
    }
}
