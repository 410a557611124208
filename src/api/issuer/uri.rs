//! Which URIs a namespace may have.

use crate::api::{names::is_uri, wildcard::matches_parts, with_namespace};

pub const FORM: &str = "a URI such as spiffe://example.com/ns/{namespace}/*; a * may come only after the host, and \
    a URI with * must have no . or .. segment and none of % @ ? # , \\";

pub fn is_pattern(pattern: &str) -> bool {
    let pattern = with_namespace(pattern, "x");
    if !is_uri(&pattern) || pattern.contains(['{', '}']) {
        return false;
    }
    match pattern.split_once('*') {
        Some((prefix, _)) => fixes_the_host(prefix) && is_plain(&pattern.replace('*', "x")),
        None => true,
    }
}

pub fn matches(pattern: &str, namespace: &str, uri: &str) -> bool {
    let filled = with_namespace(pattern, namespace);
    if !filled.contains('*') {
        return filled == uri;
    }
    is_pattern(pattern) && is_plain(uri) && matches_parts(&segments(&filled), &segments(uri))
}

fn segments(uri: &str) -> Vec<&str> {
    uri.split('/').collect()
}

/// Whether all URIs that start with `prefix` have the same scheme, and the same host or none.
fn fixes_the_host(prefix: &str) -> bool {
    let Some((_, after_scheme)) = prefix.split_once(':') else { return false };
    match after_scheme.strip_prefix("//") {
        Some(after_slashes) => after_slashes.contains('/'),
        None => !matches!(after_scheme, "" | "/"),
    }
}

/// Whether it means the same to a program that decodes, resolves or splits it as to one that compares its text.
/// Vault takes a comma for the start of a second URI.
fn is_plain(uri: &str) -> bool {
    // Some servers drop what follows a semicolon before they resolve a segment.
    let is_dot_segment = |segment: &str| matches!(segment.split(';').next(), Some("." | ".."));
    is_uri(uri) && !uri.contains(['%', '@', '?', '#', ',', '\\', '*']) && !uri.split('/').any(is_dot_segment)
}
