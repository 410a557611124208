//! What a Vault path in a spec may look like.

use serde::{Deserialize, Deserializer};

use super::limits;

const REFUSED_PREFIXES: [&str; 4] = ["sys", "auth", "identity", "cubbyhole"];

/// Reads a path as the `vault` command does, without slashes at its ends. Nothing sees another spelling after this,
/// so the rules of a connection cannot be passed by one.
pub(super) fn trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(String::deserialize(deserializer)?.trim_matches('/').into())
}

pub(super) fn trimmed_if_set<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(|path| path.trim_matches('/').into()))
}

/// Refuses every spelling that a server or proxy might read as another path, so that
/// an allow-list compares the path that is really used.
pub fn check_vault_path(path: &str) -> Result<(), &'static str> {
    if path.len() > limits::PATH_BYTES {
        return Err("is longer than 1024 bytes");
    }
    if path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
        return Err("must not be empty, start or end with a slash, contain '//', or have '.' or '..' as a segment");
    }
    if path.contains(|c: char| c.is_control() || c == '\\') {
        return Err("must not contain a control character or a backslash");
    }
    let lower = path.to_ascii_lowercase();
    if ["%2e", "%2f", "%5c", "%25"].iter().any(|escape| lower.contains(escape)) {
        return Err("must not contain a percent-encoded dot, slash, backslash or percent sign");
    }
    if lower.split('/').next().is_some_and(|first| REFUSED_PREFIXES.contains(&first)) {
        return Err("must not be under sys/, auth/, identity/ or cubbyhole/");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::check_vault_path;
    use crate::api::SecretSourceSpec;

    #[test]
    fn slashes_at_the_ends_of_any_path_make_no_difference() {
        let spec = |path: &str| -> SecretSourceSpec {
            let sources: Value = json!({
                "kv": {"vault": {"path": path}},
                "lease": {"vaultLease": {"path": path}},
                "pki": {"vaultPki": {"mount": path, "role": "web"}},
                "pw": {"password": {"persist": path}},
                "key": {"key": {"persist": path}},
                "ca": {"ca": {"persist": path}},
            });
            serde_json::from_value(json!({"sources": sources, "secrets": []})).unwrap()
        };
        assert_eq!(spec("//secret/apps/db/"), spec("secret/apps/db"));
        assert!(spec("/secret/apps/db").check("web").is_ok());
        for path in ["/", "/sys/mounts", "/secret//db", "/../secret"] {
            assert!(spec(path).check("web").is_err(), "{path}");
        }
    }

    #[test]
    fn a_path_that_could_mean_another_is_refused() {
        for path in
            ["", "/a", "a/", "a//b", "blue/../green", "a/./b", "a/%2E%2e/b", "a%2fb", "a\\b", "a\nb", "SYS/x", "auth"]
        {
            assert!(check_vault_path(path).is_err(), "{path:?}");
        }
        for path in ["secret/apps/db", "org/appdata/data/db #1", "kv/50%", "system/x", "kv/a..b", "kv/é?x"] {
            assert_eq!(check_vault_path(path), Ok(()), "{path:?}");
        }
    }
}
