//! Patterns in which `*` stands for any text.

/// Whether `text` fits `pattern`, in which `*` stands for any text, slashes and dots included.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut unmatched) = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix)) else {
        return false;
    };
    for literal in middle.split('*') {
        let Some((_, after)) = unmatched.split_once(literal) else {
            return false;
        };
        unmatched = after;
    }
    true
}

/// Puts a namespace's name in the place of `{namespace}`. Such a name has no `*`, so it is only ever text.
pub fn with_namespace(pattern: &str, namespace: &str) -> String {
    pattern.replace("{namespace}", namespace)
}

/// Matches the labels of a DNS name or the segments of a path one by one, so that no `*` crosses a separator. Only a
/// last part that is just `*` stands for one or more parts.
pub(super) fn matches_parts(pattern: &[&str], parts: &[&str]) -> bool {
    let has_enough =
        if pattern.last() == Some(&"*") { parts.len() >= pattern.len() } else { parts.len() == pattern.len() };
    has_enough && pattern.iter().zip(parts).all(|(pattern, part)| matches_wildcard(pattern, part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_spans_anything_and_the_rest_is_literal() {
        for (pattern, text) in [("*", ""), ("a/*", "a/b/c"), ("a*b*c", "abc"), ("a*b*c", "a-c-b-c"), ("**", "é")] {
            assert!(matches_wildcard(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a/*", "ab/c"), ("a*a", "a"), ("a*b*b", "ab"), ("a.c", "abc"), ("a", "*")]
        {
            assert!(!matches_wildcard(pattern, text), "{pattern} {text}");
        }
    }
}
