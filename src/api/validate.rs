//! The rules for a spec: all that the CRD enforces, and those that a schema cannot say.

use std::{collections::BTreeSet, fmt};

use super::{
    limits,
    names::{is_metadata_key, is_source_name},
    *,
};
use crate::template::{Template, Templates};

/// What deployment tools recognise their objects by.
const TRACKING_KEYS: [&str; 6] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/tracking-id",
    "meta.helm.sh/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
];

/// Only so many of the first broken rules come with advice on spelling.
const MOST_HINTS: usize = 16;

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// A path such as `spec.sources.db.vault.path`.
    pub field: String,
    pub message: String,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// Collects the broken rules of one spec.
pub struct Checker<'a> {
    pub spec: &'a SecretSourceSpec,
    found: Vec<Invalid>,
    templates: Vec<Template>,
}

impl SecretSourceSpec {
    /// Every broken rule of the SecretSource called `name`.
    pub fn validate(&self, name: &str) -> Vec<Invalid> {
        self.check(name).err().unwrap_or_default()
    }

    /// The same, and gives the parsed templates of a valid spec, which planning needs.
    pub fn check(&self, name: &str) -> Result<Templates, Vec<Invalid>> {
        let mut check = Checker { spec: self, found: Vec::new(), templates: Vec::new() };
        check.need(!self.sources.is_empty(), "sources", "needs at least one source");
        check.at_most(self.sources.len(), limits::SOURCES, "sources");
        check.at_most(self.secrets.as_ref().map_or(0, Vec::len), limits::SECRETS, "secrets");
        check.at_most(self.ca_bundles.len(), limits::TARGETS, "caBundles");
        check.at_most(self.restart.len(), limits::WORKLOADS, "restart");
        check.need(
            self.stores().count() <= limits::STORES,
            "secrets",
            format_args!("has more than {} PKCS#12 stores", limits::STORES),
        );
        check.need(
            self.secrets.iter().flatten().map(SecretSpec::computed_parts).sum::<usize>() <= limits::TEMPLATES,
            "secrets",
            format_args!("has more than {} templates and pointers", limits::TEMPLATES),
        );
        if check.found.is_empty() {
            check.need(self.refresh_interval() >= Span::seconds(1), "refreshInterval", "must be at least 1s");
            check.cluster_fields();
            check.vault_auth();
            check.name(Some(self.aws_connection()), is_subdomain, "awsAuth.connection");
            for (name, source) in &self.sources {
                check.source(name, source);
            }
            check.secrets(name);
            check.targets();
            check.restarts(name);
        }
        if check.found.is_empty() { Ok(Templates::new(check.templates)) } else { Err(check.found) }
    }
}

impl Checker<'_> {
    pub fn need(&mut self, holds: bool, field: impl fmt::Display, message: impl fmt::Display) {
        if !holds {
            self.found.push(Invalid { field: format!("spec.{field}"), message: message.to_string() });
        }
    }

    pub fn at_most(&mut self, size: usize, limit: usize, field: impl fmt::Display) {
        self.need(size <= limit, field, format_args!("has a size of {size}, and the limit is {limit}"));
    }

    pub fn each(&mut self, items: &[String], fits: fn(&str) -> bool, field: impl fmt::Display, what: &str) {
        self.each_up_to(limits::NAMES, items, fits, field, what);
    }

    pub fn each_up_to(
        &mut self,
        limit: usize,
        items: &[String],
        fits: fn(&str) -> bool,
        field: impl fmt::Display,
        what: &str,
    ) {
        self.at_most(items.len(), limit, &field);
        for (i, item) in items.iter().enumerate() {
            self.need(fits(item), format_args!("{field}[{i}]"), format_args!("must be {what}"));
        }
    }

    pub fn name(&mut self, name: Option<&str>, fits: fn(&str) -> bool, field: impl fmt::Display) {
        self.need(name.is_none_or(fits), field, "is not a valid name");
    }

    pub fn text(&mut self, text: Option<&str>, limit: usize, field: impl fmt::Display) {
        let fits = text.is_none_or(|text| (1..=limit).contains(&text.chars().count()));
        self.need(fits, field, format_args!("must have 1 to {limit} characters"));
    }

    pub fn path(&mut self, path: Option<&str>, field: impl fmt::Display) {
        if let Some(Err(why)) = path.map(check_vault_path) {
            self.need(false, field, why);
        }
    }

    fn vault_auth(&mut self) {
        if let Some(auth) = &self.spec.vault_auth {
            self.name(auth.connection.as_deref(), is_subdomain, "vaultAuth.connection");
            self.name(auth.service_account.as_deref(), is_subdomain, "vaultAuth.serviceAccount");
            self.text(auth.role.as_deref(), 253, "vaultAuth.role");
        }
    }

    fn source(&mut self, name: &str, source: &Source) {
        let at = &format!("sources.{name}");
        self.need(is_source_name(name), at, "a source's name may have up to 40 letters, digits and underscores; it must start with a letter and must not end with an underscore");
        source.kind().validate(self, name, &format!("{at}.{}", source.kind_name()));
    }

    pub fn secret_name(&mut self, name: &str, field: impl fmt::Display) {
        self.name(Some(name), is_subdomain, &field);
        self.need(!name.ends_with(STATE_SUFFIX), field, format_args!("must not end with {STATE_SUFFIX}"));
    }

    fn secrets(&mut self, owner: &str) {
        let outputs = self.spec.outputs();
        let mut names = BTreeSet::new();
        for (i, secret) in outputs.iter().enumerate() {
            let at = &format!("secrets[{i}]");
            let name = secret.name(owner);
            self.secret_name(name, format_args!("{at}.name"));
            self.need(names.insert(name), format_args!("{at}.name"), "each Secret must have a different name");
            let has_keys = secret.inclusions().next().is_some() || !secret.data.is_empty();
            self.need(has_keys, at, "needs include, dataFrom or data");
            let type_fits = secret.type_.as_deref().is_none_or(|type_| !is_reserved_type(type_));
            self.need(
                type_fits,
                format_args!("{at}.type"),
                "must not be a service account token, a bootstrap token or secretsource.dev/state",
            );
            self.metadata(secret, at);
            self.at_most(secret.data.len(), limits::KEYS, format_args!("{at}.data"));
            self.inclusions(secret, at);
            for (key, recipe) in &secret.data {
                self.key(key, recipe, &format!("{at}.data.{key}"));
            }
        }
    }

    fn metadata(&mut self, secret: &SecretSpec, at: &str) {
        for (field, entries) in [("labels", &secret.labels), ("annotations", &secret.annotations)] {
            self.at_most(entries.len(), limits::METADATA, format_args!("{at}.{field}"));
            for key in entries.keys() {
                let field = format_args!("{at}.{field}.{key}");
                self.need(is_metadata_key(key), field, "is not a valid key");
                self.need(!key.contains(".secretsource.dev/"), field, "is reserved for the controller");
                let tracking = TRACKING_KEYS.iter().any(|tracking| key.starts_with(tracking));
                self.need(
                    !(tracking && secret.merges()),
                    field,
                    "cannot be set with merge, because Helm, Argo CD or Flux uses it to track the Secret",
                );
            }
        }
    }

    fn key(&mut self, key: &str, recipe: &KeySpec, at: &str) {
        let KeySpec { from, field, pointer, optional, template, value, pkcs12, decode } = recipe;
        self.need(is_secret_key(key), at, "a key may have only letters, digits, '-', '_' and '.'");
        let ways = [from, template, value].iter().filter(|way| way.is_some()).count() + usize::from(pkcs12.is_some());
        self.need(ways == 1, at, "needs exactly one of from, template, value and pkcs12");
        self.need(field.is_none() || from.is_some(), at, "field can be set only together with from");
        self.need(optional.is_none() || from.is_some(), at, "optional can be set only together with from");
        self.need(decode.is_none() || pkcs12.is_none(), at, "decode cannot be used with pkcs12");
        if let Some(pointer) = pointer {
            self.need(
                from.is_some() && field.is_none(),
                at,
                "pointer can be set only together with from, and not with field",
            );
            self.pointer(pointer, from.as_deref().unwrap_or_default(), at);
        }
        self.at_most(value.as_ref().map_or(0, String::len), limits::VALUE_BYTES, format_args!("{at}.value"));
        if let Some(from) = from {
            self.copied_field(from, field.as_deref(), at);
        }
        self.key_has_no_ca_key(recipe, at);
        if let Some(text) = template {
            self.template(text, &format!("{at}.template"));
        }
        if let Some(store) = pkcs12 {
            self.pkcs12(store, &format!("{at}.pkcs12"));
        }
    }

    /// `at` is the object that has `from` and `field`.
    pub(super) fn copied_field(&mut self, from: &str, field: Option<&str>, at: &str) {
        let source = self.spec.sources.get(from);
        self.need(source.is_some(), format_args!("{at}.from"), format_args!("{from} is not a source"));
        if let Some((source, fields)) = source.and_then(|source| Some((source, source.fields()?))) {
            let fits = field.or(source.default_field()).is_some_and(|field| fields.contains(&field));
            self.need(fits, format_args!("{at}.field"), format_args!("must be one of {}", fields.join(", ")));
        }
    }

    /// `at` is the object that has `from` and `pointer`.
    pub(super) fn pointer(&mut self, text: &str, from: &str, at: &str) {
        let field = format_args!("{at}.pointer");
        self.text(Some(text), 1024, field);
        self.need(pointer_tokens(text).is_some(), field, pointer::FORM);
        self.at_most(text.matches('/').count(), limits::POINTER_STEPS, field);
        let has_fixed_fields = self.spec.sources.get(from).and_then(Source::fields).is_some();
        self.need(!has_fixed_fields, field, format_args!("{from} has no nested values"));
    }

    fn template(&mut self, text: &str, at: &str) {
        match Template::parse(text) {
            Ok(template) => {
                for name in template.variables() {
                    if !self.spec.sources.contains_key(name) {
                        // A template may have thousands of unknown names, and each search for advice reads all of it.
                        let hint = if self.found.len() < MOST_HINTS { template.hint_for(name) } else { None };
                        let advice = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                        self.need(false, at, format_args!("{name} is not a source{advice}"));
                    }
                }
                self.template_has_no_ca_key(&template, at);
                self.templates.push(template);
            }
            Err(error) => self.need(false, at, error),
        }
    }

    fn targets(&mut self) {
        for (i, target) in self.spec.ca_bundles.iter().enumerate() {
            let at = &format!("caBundles[{i}]");
            let fits = self.spec.source_of(target).and_then(|name| self.spec.root_of(name)).is_some();
            self.need(
                fits,
                format_args!("{at}.from"),
                "must name a source that has a ca.crt; it is optional only if there is exactly one root CA",
            );
            self.sources_of_roots(&target.also, &format!("{at}.also"));
            self.name(Some(&target.name), is_subdomain, format_args!("{at}.name"));
            self.name(target.namespace.as_deref(), is_label, format_args!("{at}.namespace"));
            self.name(target.key.as_deref(), is_secret_key, format_args!("{at}.key"));
            let plain = target.key.is_none() && target.namespace.is_none();
            self.need(
                plain || target.kind.shape() == TargetShape::Keys,
                at,
                "key and namespace are only for a ConfigMap",
            );
            if let Some(webhooks) = &target.webhooks {
                let field = format_args!("{at}.webhooks");
                self.need(target.kind.shape() == TargetShape::Webhooks, field, "is only for a webhook configuration");
                self.need(!webhooks.is_empty(), field, "must not be empty");
                self.at_most(webhooks.len(), limits::WEBHOOKS, field);
                self.each(webhooks, is_subdomain, field, "a webhook's name");
            }
        }
    }

    pub(super) fn sources_of_roots(&mut self, names: &[String], at: &str) {
        self.at_most(names.len(), limits::SOURCES, at);
        for name in names {
            match self.spec.sources.get(name).map(Source::role) {
                None => self.need(false, at, format_args!("{name} is not a source")),
                Some(Role::Leased(_) | Role::Generated(_)) => {
                    self.need(false, at, format_args!("{name} has no root certificates"));
                }
                Some(Role::Fetched(_) | Role::X509(_) | Role::RemoteIssuer(_)) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    #[test]
    fn a_spec_passes_at_each_limit_and_is_refused_one_past_it() {
        fn named(count: usize, value: Value) -> Map<String, Value> {
            (0..count).map(|i| (format!("n{i}"), value.clone())).collect()
        }
        fn list(count: usize, each: impl Fn(String) -> Value) -> Value {
            (0..count).map(|i| each(format!("n{i}"))).collect()
        }
        type Part = fn(usize) -> Value;
        let parts: [(&str, usize, Part); 8] = [
            ("sources", limits::SOURCES, |n| named(n, json!({"password": {}})).into()),
            ("secrets", limits::SECRETS, |n| list(n, |name| json!({"name": name, "include": ["n0"]}))),
            ("secrets", limits::KEYS, |n| json!([{"data": named(n, json!({"value": "x"}))}])),
            ("secrets", limits::TEMPLATES, |n| {
                let template = json!({"template": "x"});
                json!([{"name": "a", "data": named(1, template.clone())}, {"name": "b", "data": named(n - 1, template)}])
            }),
            (
                "secrets",
                limits::STORES,
                |n| json!([{"data": named(n, json!({"pkcs12": {"trust": ["n0"], "password": {"value": "x"}}}))}]),
            ),
            (
                "secrets",
                limits::SOURCES,
                |n| json!([{"dataFrom": list(n, |name| json!({"from": "n0", "prefix": name}))}]),
            ),
            ("caBundles", limits::TARGETS, |n| list(n, |name| json!({"kind": "ConfigMap", "name": name}))),
            ("restart", limits::WORKLOADS, |n| list(n, |name| json!({"kind": "Deployment", "name": name}))),
        ];
        for (field, limit, part) in parts {
            let problems = |count| {
                let mut spec = json!({"sources": {"n0": {"ca": {}}}});
                spec[field] = part(count);
                serde_json::from_value::<SecretSourceSpec>(spec).unwrap().validate("web")
            };
            assert_eq!(problems(limit), [], "{field}");
            let refusal = problems(limit + 1).first().map(ToString::to_string).unwrap_or_default();
            assert!(refusal.contains(field) && refusal.contains(&limit.to_string()), "{field}: {refusal}");
        }
    }
}
