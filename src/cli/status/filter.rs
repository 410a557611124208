//! Picks the SecretSources that an audit asks about.

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;

use crate::{api::Span, cli::live::LiveSecretSource};

#[derive(clap::Args)]
pub struct Filter {
    /// Show only objects with a certificate or Vault lease that has expired, or expires within this time, such as 30d.
    #[arg(long, value_name = "DURATION")]
    expiring: Option<Span>,
    /// Show only objects that read this Vault path or AWS name. A PATH that ends with a slash also matches everything
    /// below it.
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    reads: Option<String>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        self.expiring.is_some() || self.reads.is_some()
    }

    pub fn admits(&self, live: &LiveSecretSource, now: Timestamp) -> bool {
        let ends_within = |span: Span| live.status.first_end().is_some_and(|end| end.duration_since(now) <= span.get());
        self.expiring.is_none_or(ends_within) && self.reads.as_ref().is_none_or(|path| live.reads(path))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_must_pass_every_filter() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let cases = [
            (json!({"notAfter": "2030-01-31T00:00:00Z"}), "kv/a", true),
            (json!({"notAfter": "2030-01-31T00:00:01Z"}), "kv/a", false),
            (json!({"notAfter": "2029-01-01T00:00:00Z"}), "kv/a", true),
            (json!({"leases": [{"source": "a", "notAfter": "2030-01-02T00:00:00Z"}]}), "kv/a", true),
            (json!({}), "kv/a", false),
            (json!({"notAfter": "2030-01-02T00:00:00Z"}), "kv/b", false),
        ];
        for (status, path, expected) in cases {
            let object =
                json!({"metadata": {}, "spec": {"sources": {"a": {"vault": {"path": "kv/a"}}}}, "status": status});
            let live = LiveSecretSource::new(serde_json::from_value(object).unwrap());
            let filter = Filter { expiring: Some(Span::days(30)), reads: Some(path.into()) };
            assert_eq!(filter.admits(&live, now), expected, "{status} {path}");
        }
    }
}
