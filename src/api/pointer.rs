//! JSON Pointers, as in RFC 6901.

pub(super) const FORM: &str = "must be a JSON Pointer such as /db/user, with ~0 for '~' and ~1 for '/' in a key";

/// The keys and indexes that a pointer names, from the outside in. `None` unless it is a pointer with at least one.
pub fn pointer_tokens(pointer: &str) -> Option<Vec<String>> {
    let is_well_escaped = pointer.split('~').skip(1).all(|after| after.starts_with(['0', '1']));
    let tokens = pointer.strip_prefix('/').filter(|_| is_well_escaped)?.split('/');
    Some(tokens.map(|token| token.replace("~1", "/").replace("~0", "~")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_is_split_before_it_is_unescaped() {
        assert_eq!(pointer_tokens("/a~1b/~01//0").unwrap(), ["a/b", "~1", "", "0"]);
        for text in ["", "a/b", "/a~", "/a~2", "/~~0"] {
            assert_eq!(pointer_tokens(text), None, "{text}");
        }
    }
}
