//! Which DNS names a namespace may have. All names here are in the spelling of [`canonical_dns_name`].

use crate::{
    api::{wildcard::matches_parts, with_namespace},
    material::canonical_dns_name,
};

pub const FORM: &str =
    "a DNS name in ASCII or punycode, which may have * and {namespace}, such as *.{namespace}.example.com";

pub fn is_pattern(pattern: &str) -> bool {
    pattern.is_ascii() && canonical_dns_name(&with_namespace(pattern, "x").replace('*', "x")).is_some()
}

/// The cluster's own DNS names, as one namespace sees them.
pub struct ClusterDns<'a> {
    namespace: &'a str,
    /// What the names end with that Kubernetes shares out by namespace. The last one could be the end of the others,
    /// if the cluster's domain ends with it.
    zones: [String; 3],
}

impl<'a> ClusterDns<'a> {
    pub fn new(namespace: &'a str, cluster_domain: &str) -> Self {
        let domain = normalise(cluster_domain);
        Self { namespace, zones: [format!(".svc.{domain}"), format!(".pod.{domain}"), ".svc".into()] }
    }

    /// A requested wildcard needs no rule of its own. Only a `*` that is a whole label of a pattern matches its `*`,
    /// and that would match every other label too.
    pub fn allows(&self, patterns: &[String], name: &str) -> bool {
        let labels: Vec<_> = name.rsplit('.').collect();
        let matches = |pattern: &String| {
            let filled = normalise(&with_namespace(pattern, self.namespace));
            matches_parts(&filled.rsplit('.').collect::<Vec<_>>(), &labels) && self.may_reach(pattern, name)
        };
        self.is_own(name) || patterns.iter().any(matches)
    }

    /// Whether the name is strictly under the namespace's part of the Services' names.
    pub fn is_own(&self, name: &str) -> bool {
        let Some(zone) = self.zone_of(name) else { return false };
        zone.starts_with(".svc") && name.ends_with(&format!(".{}{zone}", self.namespace))
    }

    /// A pattern reaches the names of Services and Pods only if it spells out their zone. Otherwise `*.{namespace}`
    /// would give all of them to a namespace called `svc` or `local`.
    pub fn may_reach(&self, pattern: &str, name: &str) -> bool {
        self.zone_of(name).is_none_or(|zone| normalise(pattern).ends_with(zone))
    }

    fn zone_of(&self, name: &str) -> Option<&str> {
        self.zones.iter().map(String::as_str).find(|zone| name.ends_with(zone))
    }
}

fn normalise(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}
