//! The rules that only the spec of a ClusterSecretSource has.

use super::{
    CA_CRT, Fetched, Inclusion, KeyEncoding, KeySpec, KvSecret, Location, Pkcs12Spec, Role, SecretSourceSpec, Source,
    TLS_CRT, TLS_KEY, is_label, limits, validate::Checker,
};
use crate::template::Template;

/// The fields of a CA that hold no key. A supplied CA may have its key in more fields than `tls.key`, such as a
/// keystore, so all others are refused.
pub const PUBLIC_CA_FIELDS: [&str; 2] = [CA_CRT, TLS_CRT];

impl SecretSourceSpec {
    /// The paths of the fields that are set and that only a ClusterSecretSource has.
    pub fn cluster_only_fields(&self) -> Vec<&'static str> {
        let fields = [
            ("home", self.home.is_some()),
            ("namespaces", self.namespaces.is_some()),
            ("issuer", self.issuer.is_some()),
            ("rotation.skip", self.rotation.as_ref().is_some_and(|rotation| rotation.skip.is_some())),
        ];
        fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field).collect()
    }

    /// Whether the source has a CA's key, which no copy may get.
    pub fn guards_ca_key(&self, source: &str) -> bool {
        self.is_cluster_wide() && self.holds_ca_key(source)
    }

    /// Whether the source's fields include the private key of a CA, also if another source reads the same place.
    fn holds_ca_key(&self, name: &str) -> bool {
        let Some(source) = self.sources.get(name) else { return false };
        let mut issuers = self.sources.iter().filter(|(name, other)| other.is_ca() || self.is_issuer(name));
        source.is_ca() || issuers.any(|(_, issuer)| self.reads_key_of(source, issuer))
    }

    fn reads_key_of(&self, reader: &Source, issuer: &Source) -> bool {
        match (reader.role(), issuer.role()) {
            (Role::Fetched(Fetched::Secret(reader)), Role::Fetched(Fetched::Secret(issuer))) => {
                let home = self.home.as_ref();
                reader.name == issuer.name && reader.namespace.as_ref().or(home) == issuer.namespace.as_ref().or(home)
            }
            (Role::Fetched(Fetched::Remote(reader)), Role::Fetched(Fetched::Remote(issuer))) => reader.covers(&issuer),
            (Role::Fetched(Fetched::Remote(reader)), Role::X509(_)) => issuer
                .persist_path()
                .is_some_and(|path| reader.covers(&Location::Vault(KvSecret { path: path.into(), version: None }))),
            _ => false,
        }
    }
}

impl Checker<'_> {
    pub(super) fn cluster_fields(&mut self) {
        let spec = self.spec;
        if !spec.is_cluster_wide() {
            for field in spec.cluster_only_fields() {
                self.need(false, field, "is only for a ClusterSecretSource, and needs home");
            }
            return;
        }
        self.name(spec.home.as_deref(), is_label, "home");
        match &spec.namespaces {
            Some(namespaces) => namespaces.validate(self),
            None => self.need(false, "namespaces", "is required; {} selects all namespaces"),
        }
        if let Some(issuer) = &spec.issuer {
            issuer.validate(self);
        }
        self.each_up_to(limits::NAMESPACES, spec.skipped(), is_label, "rotation.skip", "a namespace's name");
    }

    fn refuse_ca_key(&mut self, source: &str, at: &str) {
        let message = format_args!(
            "could copy the private key of CA {source} to other namespaces; use only its fields {CA_CRT} and {TLS_CRT}"
        );
        self.need(false, at, message);
    }

    pub(super) fn inclusion_has_no_ca_key(&mut self, inclusion: Inclusion, at: &str) {
        let source = inclusion.source;
        let keys = self.spec.sources.get(source).and_then(|kind| inclusion.known_keys(kind));
        let is_public = keys.is_some_and(|keys| keys.iter().all(|key| PUBLIC_CA_FIELDS.contains(&key.field)));
        if self.spec.guards_ca_key(source) && !is_public {
            self.refuse_ca_key(source, at);
        }
    }

    pub(super) fn key_has_no_ca_key(&mut self, recipe: &KeySpec, at: &str) {
        match recipe.encoding() {
            KeyEncoding::Field { source, field } => self.field_is_no_ca_key(source, field, at),
            KeyEncoding::Pointer { source, .. } if self.spec.guards_ca_key(source) => self.refuse_ca_key(source, at),
            // A truststore holds only certificates.
            KeyEncoding::Pkcs12(Pkcs12Spec { certificate, password, trust: _, alias: _ }) => {
                if let Some(source) = certificate {
                    self.field_is_no_ca_key(source, Some(TLS_KEY), at);
                }
                if let Some(source) = &password.from {
                    self.field_is_no_ca_key(source, password.field.as_deref(), at);
                }
            }
            // A template is checked when it has been parsed.
            KeyEncoding::Pointer { .. } | KeyEncoding::Template(_) | KeyEncoding::Literal(_) => {}
        }
    }

    fn field_is_no_ca_key(&mut self, source: &str, field: Option<&str>, at: &str) {
        let field = field.or_else(|| self.spec.sources.get(source)?.default_field());
        if self.spec.guards_ca_key(source) && !field.is_some_and(|field| PUBLIC_CA_FIELDS.contains(&field)) {
            self.refuse_ca_key(source, at);
        }
    }

    pub(super) fn template_has_no_ca_key(&mut self, template: &Template, at: &str) {
        // A template is given no source but its `variables`.
        for source in template.variables() {
            if self.spec.guards_ca_key(source) && !template.reads_only(source, &PUBLIC_CA_FIELDS) {
                self.refuse_ca_key(source, at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A valid spec with each kind of CA, and the fields of `changes` in place of its own.
    fn spec(changes: &str) -> SecretSourceSpec {
        let mut spec = json!({
            "home": "platform",
            "namespaces": {},
            "issuer": {"from": "supplied"},
            "sources": {
                "root": {"ca": {"persist": "kv/root"}},
                "middle": {"ca": {"issuer": "stored"}},
                "leaf": {"certificate": {"issuer": "root", "services": ["a"]}},
                "pki": {"vaultPki": {"mount": "pki", "role": "a"}},
                "supplied": {"secret": {"name": "ca"}},
                "stored": {"vault": {"path": "kv/ca"}},
                "same_secret": {"secret": {"name": "ca", "namespace": "platform"}},
                "same_path": {"vault": {"path": "kv/ca", "version": 1}},
                "persisted": {"vault": {"path": "kv/root"}},
                "wildcard": {"secret": {"name": "ca", "namespace": "other"}},
            },
        });
        let changes: serde_json::Map<String, Value> = serde_saphyr::from_str(changes).unwrap();
        for (field, value) in changes {
            spec[field] = value;
        }
        serde_json::from_value(spec).unwrap()
    }

    fn broken_fields(changes: &str) -> Vec<String> {
        spec(changes).validate("company").into_iter().map(|invalid| invalid.field).collect()
    }

    #[test]
    fn no_copy_gets_the_key_of_a_ca_however_it_is_asked_for() {
        let is_refused = |secret: &str, source: &str| {
            let broken = spec(&format!("secrets: [{}]", secret.replace("SOURCE", source))).validate("company");
            assert!(broken.iter().all(|invalid| invalid.message.contains("private key")), "{broken:?}");
            !broken.is_empty()
        };
        let private = [
            "{data: {k: {from: SOURCE, field: tls.key}}}",
            "{data: {k: {pkcs12: {certificate: SOURCE, password: {value: a}}}}}",
            "{data: {k: {pkcs12: {trust: [leaf], password: {from: SOURCE, field: tls.key}}}}}",
            r#"{data: {k: {template: '{{ SOURCE["tls.key"] }}'}}}"#,
            r#"{data: {k: {template: '{{ SOURCE["tls" ~ ".key"] }}'}}}"#,
            "{data: {k: {template: '{{ SOURCE | tojson }}'}}}",
            "{data: {k: {template: '{{ SOURCE | toyaml }}{{ SOURCE | dotenv }}'}}}",
            r#"{data: {k: {template: '{% set SOURCE = SOURCE %}{{ SOURCE["tls.key"] }}'}}}"#,
            r#"{data: {k: {template: '{% with x = SOURCE %}{{ x["tls.key"] }}{% endwith %}'}}}"#,
            r#"{data: {k: {template: '{{ SOURCE["ca.crt"] }}{% if false %}{% set SOURCE = 1 %}{% endif %}{{ SOURCE["tls.key"] }}'}}}"#,
        ];
        let private_if_supplied = [
            "{include: [SOURCE]}",
            "{dataFrom: [{from: SOURCE, except: [tls.key]}]}",
            "{dataFrom: [{from: SOURCE, only: [tls.key], rename: {tls.key: ca.crt}}]}",
            "{dataFrom: [{from: SOURCE, pointer: /nested, only: [ca.crt]}]}",
            "{data: {k: {from: SOURCE}}}",
            "{data: {k: {from: SOURCE, field: keystore.p12}}}",
            "{data: {k: {template: '{{ SOURCE.key }}'}}}",
        ];
        let public = [
            "{dataFrom: [{from: SOURCE, only: [ca.crt], prefix: company-}]}",
            "{data: {k: {pkcs12: {trust: [SOURCE], password: {value: a}}}}}",
            "{data: {a: {from: SOURCE, field: ca.crt}, b: {from: SOURCE, field: tls.crt}}}",
            r#"{data: {k: {template: '{{ SOURCE["tls.crt"] }}{{ SOURCE["ca.crt"] }}{{ leaf["tls.key"] }}'}}}"#,
        ];
        let supplied = ["supplied", "stored", "same_secret", "same_path", "persisted"];
        for source in ["root", "middle"].into_iter().chain(supplied) {
            for secret in private {
                assert!(is_refused(secret, source), "{source}: {secret}");
            }
            for secret in public {
                assert!(!is_refused(secret, source), "{source}: {secret}");
            }
        }
        for secret in private_if_supplied {
            assert!(supplied.iter().all(|source| is_refused(secret, source)), "{secret}");
            assert!(!is_refused(secret, "wildcard"), "{secret}");
        }
        assert!(private.iter().all(|secret| !is_refused(secret, "leaf")));
        assert!(!is_refused("{include: [SOURCE], data: {k: {from: SOURCE}}}", "root"));
        let namespaced = "{home: null, namespaces: null, issuer: null, secrets: [{include: [stored]}]}";
        assert_eq!(broken_fields(namespaced), [""; 0]);
    }

    #[test]
    fn each_bad_field_is_named() {
        let requiring = |requirement| format!("namespaces: {{selector: {{matchExpressions: [{requirement}]}}}}");
        let requirement = "namespaces.selector.matchExpressions[0]";
        for (changes, field) in [
            ("home: A", "home"),
            ("namespaces: null", "namespaces"),
            ("namespaces: {names: []}", "namespaces.names"),
            ("namespaces: {names: ['team-?']}", "namespaces.names[0]"),
            ("namespaces: {selector: {matchLabels: {a: b/c}}}", "namespaces.selector.matchLabels.a"),
            (&requiring("{key: a, operator: In}"), requirement),
            (&requiring("{key: a, operator: Exists, values: [b]}"), requirement),
            ("rotation: {skip: ['team-*']}", "rotation.skip[0]"),
            ("issuer: {from: leaf}", "issuer.from"),
            ("issuer: {from: nobody}", "issuer.from"),
            ("issuer: {from: root, maxDuration: 1s}", "issuer.maxDuration"),
            ("{issuer: null, sources: {a: {clusterIssuer: {name: b}}}}", "sources.a.clusterIssuer"),
            ("{home: null, issuer: null, secrets: []}", "namespaces"),
            ("{home: null, namespaces: null, secrets: []}", "issuer"),
            ("{home: null, namespaces: null, issuer: null, secrets: [], rotation: {skip: []}}", "rotation.skip"),
        ] {
            assert_eq!(broken_fields(changes), [format!("spec.{field}")], "{changes}");
        }
        for from in ["root", "middle", "pki", "supplied", "stored"] {
            assert_eq!(broken_fields(&format!("issuer: {{from: {from}}}")), [""; 0]);
        }
    }

    #[test]
    fn a_pattern_must_be_well_formed() {
        let lists = [
            ("dnsNames", "* *.{namespace}.Example.com. a-*.b", "a..b {ns}.a https://a bücher.example"),
            (
                "uris",
                "a://b/{namespace}/* urn:a:* a://u@b/?c",
                "* a:* a:/* a://* a://b* a://*.b/ a://b/../* a://b/?* a:{ns}",
            ),
            ("ipAddresses", "10.0.0.0/8 ::/0 10.0.0.1", "10.0.0.1/8 010.0.0.0/8 10.0.0.0/33 ::ffff:10.0.0.0/104 10.*"),
            ("commonNames", "* user:{namespace}", "{ns} a\tb"),
            ("organizations", "Müller", "{Namespace}"),
            ("organizationalUnits", "team-{namespace}", "{ns}"),
            ("countries", "DE *", "{ns}"),
            ("provinces", "Baden-*", "{ns}"),
            ("localities", "Köln", "{ns}"),
        ];
        for (list, good, bad) in lists {
            let broken =
                |patterns: Vec<&str>| broken_fields(&json!({"issuer": {"from": "root", list: patterns}}).to_string());
            let good: Vec<_> = good.split(' ').collect();
            assert_eq!(broken(vec![good[0]; limits::NAMES + 1]), [format!("spec.issuer.{list}")]);
            assert_eq!(broken(good), [""; 0]);
            for pattern in bad.split(' ') {
                assert_eq!(broken(vec![pattern]), [format!("spec.issuer.{list}[0]")], "{pattern}");
            }
        }
    }

    #[test]
    fn a_cluster_wide_spec_has_no_default_secret_and_its_issuer_is_a_root() {
        let spec = spec("rotation: {skip: [shop]}");
        assert!(spec.outputs().is_empty());
        assert_eq!(spec.root_of("supplied"), Some("supplied"));
        assert!(spec.skips("shop") && !spec.skips("shop-eu"));
    }
}
