//! What a VaultConnection lets a namespace do, and as whom.

use super::Caller;
use crate::{
    api::{Auth, VaultConnectionSpec, check_vault_path},
    model::{Fault, Reason},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Read,
    Write,
    /// Reading a `persist` path.
    ReadBack,
    WriteAndReadBack,
}

/// The ServiceAccount and role of a `kubernetes` or `jwt` login.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Account {
    pub namespace: String,
    pub name: String,
    pub role: String,
}

pub fn authorise(name: &str, spec: &VaultConnectionSpec, namespace: &str, path: &str, need: Need) -> Result<(), Fault> {
    check_vault_path(path).map_err(|why| Fault::stalled(Reason::InvalidPath, why))?;
    let refuse = |what: &str, list: &str| {
        let message = format!(
            "VaultConnection {name} does not let namespace {namespace} {what}; an administrator can add it to {list}"
        );
        Err(Fault::stalled(Reason::NotAllowed, message))
    };
    let listed = |patterns: &Option<Vec<String>>, text: &str| {
        let patterns = patterns.as_ref()?;
        Some(patterns.iter().any(|pattern| matches(&pattern.replace("{namespace}", namespace), text)))
    };
    if listed(&spec.allowed_namespaces, namespace) == Some(false) {
        return refuse("use it", "allowedNamespaces");
    }
    // Where each namespace logs in as itself, Vault's policies keep them apart.
    let by_default = matches!(spec.auth, Auth::Kubernetes(_) | Auth::Jwt(_));
    let write = listed(&spec.allowed_write_paths, path);
    if matches!(need, Need::Write | Need::WriteAndReadBack) && !write.unwrap_or(by_default) {
        return refuse("write to this path", "allowedWritePaths");
    }
    // A path listed for `persist` may be read back. The default must not do that, or it would undo allowedPaths.
    let read = listed(&spec.allowed_paths, path).unwrap_or(by_default);
    match need {
        Need::Read if !read => refuse("read this path", "allowedPaths"),
        Need::ReadBack | Need::WriteAndReadBack if !read && write != Some(true) => {
            refuse("persist at this path", "allowedWritePaths")
        }
        _ => Ok(()),
    }
}

/// `None` for the methods that have one identity for everybody.
pub fn account(name: &str, spec: &VaultConnectionSpec, caller: &Caller) -> Result<Option<Account>, Fault> {
    let Caller { namespace, auth } = caller;
    match &spec.auth {
        Auth::Kubernetes(method) | Auth::Jwt(method) => {
            let usual_role = || method.role.as_deref().unwrap_or("{namespace}").replace("{namespace}", namespace);
            Ok(Some(Account {
                namespace: namespace.clone(),
                name: auth.service_account.as_deref().or(method.service_account.as_deref()).unwrap_or("default").into(),
                role: auth.role.clone().unwrap_or_else(usual_role),
            }))
        }
        _ if auth.role.is_some() || auth.service_account.is_some() => Err(Fault::stalled(
            Reason::InvalidVaultAuth,
            format!(
                "VaultConnection {name} has one identity for all namespaces; remove vaultAuth.role and vaultAuth.serviceAccount"
            ),
        )),
        _ => Ok(None),
    }
}

/// `*` stands for any text, slashes included.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Need::*, *};
    use crate::api::VaultAuth;

    fn spec(shared: bool, mut rules: Value) -> VaultConnectionSpec {
        rules["address"] = json!("https://vault");
        rules["auth"] = match shared {
            true => json!({"token": {"secretRef": {"namespace": "ops", "name": "vault"}}}),
            false => json!({"kubernetes": {}}),
        };
        serde_json::from_value(rules).unwrap()
    }

    fn granted(spec: &VaultConnectionSpec, path: &str) -> Vec<Need> {
        let needs = [Read, Write, ReadBack, WriteAndReadBack].into_iter();
        needs.filter(|need| authorise("c", spec, "blue", path, *need).is_ok()).collect()
    }

    #[test]
    fn a_star_spans_anything_and_the_rest_is_literal() {
        for (pattern, text) in [("*", ""), ("a/*", "a/b/c"), ("a*b*c", "abc"), ("a*b*c", "a-c-b-c"), ("**", "é")] {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a/*", "ab/c"), ("a*a", "a"), ("a*b*b", "ab"), ("a.c", "abc"), ("a", "*")]
        {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn a_shared_identity_starts_with_nothing_and_a_namespaced_one_with_everything() {
        assert_eq!(granted(&spec(true, json!({})), "kv/x"), []);
        assert_eq!(granted(&spec(false, json!({})), "kv/x").len(), 4);
        assert_eq!(granted(&spec(false, json!({"allowedNamespaces": []})), "kv/x"), []);
    }

    #[test]
    fn persist_is_no_way_around_allowed_paths() {
        let reads = spec(false, json!({"allowedPaths": ["kv/{namespace}/*"]}));
        assert_eq!(granted(&reads, "kv/green/x"), [Write]);
        let both = spec(true, json!({"allowedPaths": ["kv/r/*"], "allowedWritePaths": ["kv/w/{namespace}"]}));
        assert_eq!(granted(&both, "kv/r/x"), [Read, ReadBack]);
        assert_eq!(granted(&both, "kv/w/blue"), [Write, ReadBack, WriteAndReadBack]);
        assert_eq!(granted(&both, "kv/w/blue2"), []);
    }

    #[test]
    fn a_bad_spelling_is_refused_before_any_list_is_consulted() {
        let open = spec(true, json!({"allowedPaths": ["*"]}));
        for path in ["kv/blue/../green/db", "kv/blue/%2e%2e/green", "kv/blue//db", "sys/mounts", "auth/token/create"] {
            assert_eq!(authorise("c", &open, "blue", path, Read).unwrap_err().reason, Reason::InvalidPath);
        }
    }

    #[test]
    fn one_role_in_two_namespaces_is_two_identities() {
        let auth = VaultAuth { role: Some("green".into()), ..VaultAuth::default() };
        let caller = |namespace: &str| Caller { namespace: namespace.into(), auth: auth.clone() };
        let of = |namespace| account("c", &spec(false, json!({})), &caller(namespace)).unwrap();
        assert_ne!(of("blue"), of("green"));
        assert!(account("c", &spec(true, json!({})), &caller("blue")).is_err());
    }
}
