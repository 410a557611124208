//! Writes the ClusterSecretSource that takes the place of a CA or Vault ClusterIssuer.
//!
//! cert-manager signs any name for any namespace. The ClusterSecretSource selects the namespaces of the converted
//! Certificates, and allows the names that they have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{draft::Draft, issuer::Issuer};
use crate::{
    api::{CertificateSource, Source, Usage},
    manifests::convert::{obstacle::Obstacle, resource::validate},
    material::{Host, canonical_dns_name},
};

const SIGNER: &str = "signer";
/// A namespace may always have its Services' names, but only under the cluster's real domain, which may be another.
const USUAL_DOMAIN: &str = "cluster.local";
const LONGEST_COMMON_NAME: usize = 64;

pub fn cluster_issuer_name(issuer: &Issuer) -> String {
    format!("{}-issuer", issuer.object.name())
}

/// `users` all have one issuer. A part of them gives a valid spec if all of them do.
pub fn cluster_issuer_spec(users: &[&Draft]) -> Result<Value, Obstacle> {
    let Some(issuer) = users.first().map(|user| user.issuer) else { return Ok(Value::Null) };
    let mut rules = Rules::default();
    let mut longest = CertificateSource::DEFAULT_DURATION;
    for user in users {
        let Source::Certificate(leaf) = &user.source else { continue };
        rules.allow_names(user, leaf)?;
        longest = longest.max(leaf.duration.unwrap_or(longest));
    }
    let namespaces: BTreeSet<_> = users.iter().map(|user| user.certificate.place.namespace).collect();
    let mut spec = json!({"home": issuer.home, "namespaces": {"names": namespaces}, "issuer": rules.0});
    spec["issuer"]["from"] = SIGNER.into();
    spec["issuer"]["maxDuration"] = json!(longest);
    if let Some(role) = issuer.vault_role() {
        spec["sources"][SIGNER] = role.source.clone();
        spec["vaultAuth"]["connection"] = role.connection_name.as_str().into();
    } else if let Some(secret) = issuer.ca_secret {
        spec["sources"][SIGNER] = json!({"secret": {"name": secret.name}});
    }
    validate(&cluster_issuer_name(issuer), &spec)?;
    Ok(spec)
}

/// The patterns of `issuer`, by the name of their list.
#[derive(Default)]
struct Rules(BTreeMap<&'static str, BTreeSet<String>>);

impl Rules {
    fn add(&mut self, list: &'static str, pattern: impl Into<String>) {
        self.0.entry(list).or_default().insert(pattern.into());
    }

    fn allow_names(&mut self, user: &Draft, leaf: &CertificateSource) -> Result<(), Obstacle> {
        let services = format!(".{}.svc", user.certificate.place.namespace);
        let dns_names: Vec<_> = leaf.dns_names.iter().filter_map(|name| canonical_dns_name(name)).collect();
        for name in &dns_names {
            if name.parse::<std::net::IpAddr>().is_ok() {
                self.add("ipAddresses", name);
            } else if name.ends_with(&format!("{services}.{USUAL_DOMAIN}")) {
                self.add("dnsNames", format!("*.{{namespace}}.svc.{USUAL_DOMAIN}"));
            } else if !name.ends_with(&services) {
                self.add("dnsNames", name);
            }
        }
        match &leaf.common_name {
            Some(name) if dns_names.contains(name) => {}
            Some(name) => self.allow_common_name(name, leaf)?,
            // The controller then takes a DNS name that fits, or else the name of the source.
            None if dns_names.iter().any(|name| name.len() <= LONGEST_COMMON_NAME) => {}
            None => self.add("commonNames", user.source_name()),
        }
        self.allow_texts("ipAddresses", &leaf.ip_addresses)?;
        self.allow_texts("uris", &leaf.uris)?;
        self.allow_texts("organizations", leaf.organization.as_slice())?;
        let Some(subject) = &leaf.subject else { return Ok(()) };
        self.allow_texts("organizationalUnits", &subject.organizational_units)?;
        self.allow_texts("countries", &subject.countries)?;
        self.allow_texts("provinces", &subject.provinces)?;
        self.allow_texts("localities", &subject.localities)
    }

    /// A server without DNS names gets its common name as one, so that must be allowed too.
    fn allow_common_name(&mut self, name: &str, leaf: &CertificateSource) -> Result<(), Obstacle> {
        if leaf.dns_names.is_empty() && leaf.usages.contains(&Usage::Server) {
            match Host::parse(name) {
                Some(Host::Dns(host)) => self.add("dnsNames", host),
                Some(Host::Ip(address)) => self.add("ipAddresses", address.to_string()),
                None => {}
            }
        }
        self.allow_texts("commonNames", &[name.into()])
    }

    fn allow_texts(&mut self, list: &'static str, texts: &[String]) -> Result<(), Obstacle> {
        for text in texts {
            if text.contains('*') || text.contains("{namespace}") {
                let why = format!("has a ClusterIssuer whose `{list}` would read a requested name as a pattern");
                return Err(Obstacle::new(why, "take `*` and `{namespace}` out of the names"));
            }
            self.add(list, text);
        }
        Ok(())
    }
}
