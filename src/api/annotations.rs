//! Annotations that people set, and the one that restarts a workload.

/// On a target or a source Secret: who may use it from elsewhere.
pub const ALLOW: &str = "secretsource.dev/allow";
/// On a Secret with age keys: who may open SOPS files with them from elsewhere. It lets nobody read them.
pub const ALLOW_DECRYPT: &str = "secretsource.dev/allow-decrypt";
/// What all requests on a SecretSource start with.
pub const REQUEST_PREFIX: &str = "secretsource.dev/";
pub const ROTATE: &str = "rotate";
/// Followed by the name of a source.
pub const ROTATE_SOURCE: &str = "rotate.";
pub const REVOKE: &str = "revoke";
pub const REFRESH: &str = "refresh";
pub const CANCEL: &str = "cancel";
/// Followed by the name of a source.
pub const UNDO_SOURCE: &str = "undo.";
/// What the annotations start with that the controller puts on a workload to restart it.
pub const RESTART_PREFIX: &str = "restart.secretsource.dev/";

/// The request that an annotation makes, such as `rotate.<source>`.
pub fn request_name(annotation: &str) -> Option<&str> {
    let name = annotation.strip_prefix(REQUEST_PREFIX)?;
    ([ROTATE, REVOKE, REFRESH, CANCEL].contains(&name) || requested_source(name).is_some()).then_some(name)
}

/// The source that a request is about, if it names one.
pub fn requested_source(request: &str) -> Option<&str> {
    request.strip_prefix(ROTATE_SOURCE).or(request.strip_prefix(UNDO_SOURCE))
}

/// How much of a request's value the status shows.
pub const LONGEST_VALUE: usize = 253;

/// A request's value as the status shows it.
pub fn shown_value(value: &str) -> String {
    value.chars().take(LONGEST_VALUE).collect()
}

/// Whether an `allow` annotation lets `namespace/name` use `part`, a key or a webhook.
///
/// A grant without a part covers every part, unless `part_required`.
pub fn grants(allow: &str, namespace: &str, name: &str, part: Option<&str>, part_required: bool) -> bool {
    allow.split(',').map(str::trim).any(|grant| {
        let (who, granted_part) = match grant.split_once(':') {
            Some((who, part)) => (who, Some(part)),
            None => (grant, None),
        };
        let matches = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        let who_fits = who.split_once('/').is_some_and(|(ns, n)| matches(ns, namespace) && matches(n, name));
        who_fits && granted_part.map_or(!part_required, |granted| Some(granted) == part)
    })
}

#[cfg(test)]
mod tests {
    use super::grants;

    #[test]
    fn a_grant_covers_only_what_it_names() {
        let cases = [
            ("apps/web", None, false, true),
            ("other/x, apps/*", Some("k"), false, true),
            ("*/*", Some("k"), true, false),
            ("*/*:k", Some("k"), true, true),
            ("apps/web:k", Some("other"), false, false),
            ("apps/web:k", None, false, false),
            ("apps/web:*", Some("k"), true, false),
            ("apps/we*", None, false, false),
            ("apps", None, false, false),
            ("", None, false, false),
        ];
        for (allow, part, required, expected) in cases {
            assert_eq!(grants(allow, "apps", "web", part, required), expected, "{allow}");
        }
    }
}
