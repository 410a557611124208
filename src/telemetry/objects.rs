//! The series of each SecretSource and ClusterSecretSource.
//!
//! These bypass the OpenTelemetry SDK, which caps an instrument at 2,000 label sets, cannot forget one,
//! and copies them all for a scrape. A healthy Vault source costs one entry here, and one series.
//!
//! A ClusterSecretSource has `namespace=""`. The empty label must be written out: Prometheus stores it as an absent
//! one, but with `honor_labels` it keeps the scrape from putting the namespace of our Pod there.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
};

use strum::VariantArray;

use crate::api::{DEGRADED, NamespacesStatus, Phase, READY, STALLED, SecretSourceStatus};

#[derive(Clone, Copy, PartialEq, VariantArray)]
enum Family {
    Ready,
    Degraded,
    Stalled,
    Expiry,
    Renewal,
    LeaseExpiry,
    Phase,
    Namespaces,
    Repairs,
}

impl Family {
    /// Without the prefix `secretsource_`.
    fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Degraded => "degraded",
            Self::Stalled => "stalled",
            Self::Expiry => "certificate_expiry_timestamp_seconds",
            Self::Renewal => "certificate_renewal_timestamp_seconds",
            Self::LeaseExpiry => "lease_expiry_timestamp_seconds",
            Self::Phase => "rotation_phase",
            Self::Namespaces => "namespaces",
            Self::Repairs => "repairs_total",
        }
    }

    fn type_(self) -> &'static str {
        if self == Self::Repairs { "counter" } else { "gauge" }
    }

    fn help(self) -> &'static str {
        match self {
            Self::Ready => "Whether every Secret of a SecretSource is published and unexpired.",
            Self::Degraded => "Present while a SecretSource is Degraded.",
            Self::Stalled => "Present while only a person can fix a SecretSource.",
            Self::Expiry => "When a certificate expires.",
            Self::Renewal => "When a certificate is due for renewal.",
            Self::LeaseExpiry => "When the published credentials of a vaultLease end.",
            Self::Phase => "Present while a source is in a step of a rotation.",
            Self::Namespaces => "The namespaces that a ClusterSecretSource selects, by the state of their copies.",
            Self::Repairs => "Changes by others that were undone.",
        }
    }
}

struct Series {
    family: Family,
    /// Those after the object's own, as text.
    labels: Box<str>,
    value: i64,
}

#[derive(Default)]
struct Object {
    /// For most objects this is the only series, and so it needs no allocation. `None` before the first report.
    is_ready: Option<bool>,
    others: Box<[Series]>,
}

/// Each object under its labels as text.
pub struct Objects(BTreeMap<Box<str>, Object>);

impl Objects {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn reported(&mut self, namespace: &str, name: &str, status: &SecretSourceStatus) {
        let object = self.0.entry(key(namespace, name)).or_default();
        let mut series = Vec::from(std::mem::take(&mut object.others));
        series.retain(|series| series.family == Family::Repairs);
        let mut add =
            |family, pairs: &[(&str, &str)], value| series.push(Series { family, labels: labels(pairs), value });
        for (family, type_) in [(Family::Degraded, DEGRADED), (Family::Stalled, STALLED)] {
            if status.is(type_)
                && let Some(condition) = status.condition(type_)
            {
                add(family, &[("reason", &condition.reason)], 1);
            }
        }
        for certificate in &status.certificates {
            let source = [("source", certificate.source.as_str())];
            add(Family::Expiry, &source, certificate.not_after.as_second());
            if let Some(renewal) = certificate.renewal_time {
                add(Family::Renewal, &source, renewal.as_second());
            }
        }
        for lease in &status.leases {
            add(Family::LeaseExpiry, &[("source", &lease.source)], lease.not_after.as_second());
        }
        for rotation in &status.rotations {
            let phase = match rotation.phase {
                Phase::Idle => continue,
                Phase::Trusting => "Trusting",
                Phase::Overlapping => "Overlapping",
            };
            add(Family::Phase, &[("source", &rotation.source), ("phase", phase)], 1);
        }
        if let Some(NamespacesStatus { selected, synced, failed, .. }) = status.namespaces {
            let pending = selected.saturating_sub(synced).saturating_sub(failed);
            for (state, count) in [("synced", synced), ("pending", pending), ("failed", failed)] {
                add(Family::Namespaces, &[("state", state)], count.into());
            }
        }
        *object = Object { is_ready: Some(status.is(READY)), others: series.into() };
    }

    pub fn repaired(&mut self, namespace: &str, name: &str, kind: &str) {
        let object = self.0.entry(key(namespace, name)).or_default();
        let mut series = Vec::from(std::mem::take(&mut object.others));
        let labels = labels(&[("kind", kind)]);
        match series.iter_mut().find(|series| series.family == Family::Repairs && series.labels == labels) {
            Some(series) => series.value += 1,
            None => series.push(Series { family: Family::Repairs, labels, value: 1 }),
        }
        object.others = series.into();
    }

    pub fn forget(&mut self, namespace: &str, name: &str) {
        self.0.remove(&key(namespace, name));
    }

    /// Appends Prometheus' text format.
    pub fn render(&self, text: &mut String) -> fmt::Result {
        for &family in Family::VARIANTS {
            let name = family.name();
            writeln!(text, "# HELP secretsource_{name} {}", family.help())?;
            writeln!(text, "# TYPE secretsource_{name} {}", family.type_())?;
            for (own_labels, Object { is_ready, others }) in &self.0 {
                if let (Family::Ready, Some(is_ready)) = (family, is_ready) {
                    writeln!(text, "secretsource_{name}{{{own_labels}}} {}", u8::from(*is_ready))?;
                }
                for Series { labels, value, .. } in others.iter().filter(|series| series.family == family) {
                    writeln!(text, "secretsource_{name}{{{own_labels},{labels}}} {value}")?;
                }
            }
        }
        Ok(())
    }
}

fn key(namespace: &str, name: &str) -> Box<str> {
    labels(&[("namespace", namespace), ("name", name)])
}

fn labels(pairs: &[(&str, &str)]) -> Box<str> {
    let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect::<Vec<_>>().join(",").into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(degraded: &str, phase: &str) -> SecretSourceStatus {
        let condition = |type_, status, reason| {
            json!({"type": type_, "status": status, "reason": reason, "message": "", "observedGeneration": 1,
                   "lastTransitionTime": "2030-01-01T00:00:00Z"})
        };
        serde_json::from_value(json!({
            "conditions": [condition("Ready", "True", "Published"), condition("Degraded", degraded, "RotationHeld")],
            "rotations": [{"source": "tls", "phase": phase}],
            "certificates": [{"source": "tls", "notAfter": "1970-01-01T00:01:40Z", "renewalTime": "1970-01-01T00:01:00Z"}],
        }))
        .unwrap()
    }

    fn samples(objects: &Objects) -> Vec<String> {
        let mut text = String::new();
        objects.render(&mut text).unwrap();
        text.lines().filter_map(|line| line.strip_prefix("secretsource_")).map(String::from).collect()
    }

    #[test]
    fn series_follow_the_status_and_go_with_the_object() {
        let mut objects = Objects::new();
        objects.repaired("a", "w", "Secret");
        objects.reported("a", "w", &status("True", "Trusting"));
        objects.repaired("a", "w", "Secret");
        let held = [
            r#"ready{namespace="a",name="w"} 1"#,
            r#"degraded{namespace="a",name="w",reason="RotationHeld"} 1"#,
            r#"certificate_expiry_timestamp_seconds{namespace="a",name="w",source="tls"} 100"#,
            r#"certificate_renewal_timestamp_seconds{namespace="a",name="w",source="tls"} 60"#,
            r#"rotation_phase{namespace="a",name="w",source="tls",phase="Trusting"} 1"#,
            r#"repairs_total{namespace="a",name="w",kind="Secret"} 2"#,
        ];
        assert_eq!(samples(&objects), held);
        objects.reported("a", "w", &status("False", "Idle"));
        assert_eq!(samples(&objects), [held[0], held[2], held[3], held[5]]);
        objects.forget("a", "w");
        assert!(samples(&objects).is_empty());
    }

    #[test]
    fn the_namespaces_of_a_cluster_secret_source_are_counted_and_not_named() {
        let failures = json!([{"namespace": "a", "reason": "Forbidden", "message": ""}]);
        let status = json!({"namespaces": {"selected": 1000, "synced": 980, "failed": 17, "failures": failures}});
        let mut objects = Objects::new();
        objects.reported("", "w", &serde_json::from_value(status).unwrap());
        let expected = [
            r#"ready{namespace="",name="w"} 0"#,
            r#"namespaces{namespace="",name="w",state="synced"} 980"#,
            r#"namespaces{namespace="",name="w",state="pending"} 3"#,
            r#"namespaces{namespace="",name="w",state="failed"} 17"#,
        ];
        assert_eq!(samples(&objects), expected);
    }

    #[test]
    fn each_of_ten_thousand_objects_has_its_series() {
        let mut objects = Objects::new();
        for i in 0..10_000 {
            objects.reported("a", &i.to_string(), &SecretSourceStatus::default());
        }
        assert_eq!(samples(&objects).len(), 10_000);
    }

    #[test]
    fn a_label_value_stays_one_value() {
        assert_eq!(&*labels(&[("source", "a\"} 1\nb\\")]), r#"source="a\"} 1\nb\\""#);
    }
}
