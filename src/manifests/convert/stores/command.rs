//! Writes the kubectl commands of a hand-over.

use crate::manifests::shell::shell_quote;

/// An object in the cluster, as kubectl names it.
pub struct LiveObject<'a> {
    /// The plural name with its API group, since other projects have kinds of the same name.
    pub plural: &'a str,
    /// It is empty for a cluster-scoped object.
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> LiveObject<'a> {
    pub fn secret(namespace: &'a str, name: &'a str) -> Self {
        Self { plural: "secret", namespace, name }
    }

    /// Returns `kubectl VERB` for this object. Each of `arguments` stays one word.
    pub fn kubectl(&self, verb: &str, arguments: &[&str]) -> String {
        let mut words = vec![self.plural, self.name];
        if !self.namespace.is_empty() {
            words.extend(["-n", self.namespace]);
        }
        words.extend(arguments);
        let words: Vec<_> = words.into_iter().map(quote_argument).collect();
        format!("kubectl {verb} {}", words.join(" "))
    }
}

/// A flag such as `--cascade=orphan` needs no quotes.
fn quote_argument(word: &str) -> String {
    match word.split_once('=') {
        Some((flag, value)) if flag.starts_with("--") => format!("{}={}", shell_quote(flag), shell_quote(value)),
        _ => shell_quote(word),
    }
}
