//! What a VaultConnection lets a namespace do, and as whom.

use super::{
    auth::{Account, Tenancy},
    connection::Connection,
};
use crate::{
    api::check_vault_path,
    model::{Fault, Reason},
    providers::Caller,
};

/// What an operation does with its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Reads a `persist` path.
    ReadBack,
    /// Writes a `persist` path, and reads it if somebody else came first.
    WriteAndReadBack,
}

/// What one of a connection's allow-lists says about a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listing {
    NoList,
    Listed,
    NotListed,
}

impl Listing {
    fn of(name: &str, patterns: Option<&[String]>, namespace: &str) -> Self {
        let Some(patterns) = patterns else {
            return Self::NoList;
        };
        let listed = patterns.iter().any(|pattern| matches(&pattern.replace("{namespace}", namespace), name));
        if listed { Self::Listed } else { Self::NotListed }
    }

    fn allows_path(self, tenancy: Tenancy) -> bool {
        match (self, tenancy) {
            (Self::Listed, _) => true,
            (Self::NotListed, _) => false,
            // Where each namespace logs in as itself, Vault's policies keep them apart.
            (Self::NoList, Tenancy::PerNamespace(_)) => true,
            (Self::NoList, Tenancy::Shared) => false,
        }
    }
}

pub fn authorise(connection: &Connection, namespace: &str, path: &str, access: Access) -> Result<(), Fault> {
    check_vault_path(path).map_err(|why| Fault::stalled(Reason::InvalidPath, why))?;
    let Connection { name, spec, method, .. } = connection;
    let refuse = |what: &str, list: &str| {
        let message = format!(
            "VaultConnection {name} does not let namespace {namespace} {what}; an administrator can add it to {list}"
        );
        Err(Fault::stalled(Reason::NotAllowed, message))
    };
    if Listing::of(namespace, spec.allowed_namespaces.as_deref(), namespace) == Listing::NotListed {
        return refuse("use it", "allowedNamespaces");
    }

    let write_listing = Listing::of(path, spec.allowed_write_paths.as_deref(), namespace);
    let may_write = write_listing.allows_path(method.tenancy());
    let may_read = Listing::of(path, spec.allowed_paths.as_deref(), namespace).allows_path(method.tenancy());
    // A path that is listed for writing may be read back. A missing list must not allow that, or `persist` would be
    // a way around allowedPaths.
    let may_read_back = may_read || write_listing == Listing::Listed;
    match access {
        Access::Read if !may_read => refuse("read this path", "allowedPaths"),
        Access::Write | Access::WriteAndReadBack if !may_write => refuse("write to this path", "allowedWritePaths"),
        Access::ReadBack | Access::WriteAndReadBack if !may_read_back => {
            refuse("persist at this path", "allowedWritePaths")
        }
        Access::Read | Access::Write | Access::ReadBack | Access::WriteAndReadBack => Ok(()),
    }
}

/// The account that the caller logs in as, or `None` if all namespaces share one identity.
pub fn account(connection: &Connection, caller: &Caller) -> Result<Option<Account>, Fault> {
    let chosen = &caller.vault_auth;
    match connection.method.tenancy() {
        Tenancy::PerNamespace(defaults) => Ok(Some(Account::of(caller, defaults))),
        Tenancy::Shared if chosen.role.is_none() && chosen.service_account.is_none() => Ok(None),
        Tenancy::Shared => Err(Fault::stalled(
            Reason::InvalidVaultAuth,
            format!(
                "VaultConnection {} has one identity for all namespaces; remove vaultAuth.role and vaultAuth.serviceAccount",
                connection.name
            ),
        )),
    }
}

/// `*` stands for any text, slashes included.
fn matches(pattern: &str, text: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Access::*, *};
    use crate::api::VaultAuth;

    fn connection(auth: Value, mut spec: Value) -> Connection {
        spec["address"] = json!("https://vault");
        spec["auth"] = auth;
        Connection::new("c", serde_json::from_value(spec).unwrap())
    }

    fn shared(rules: Value) -> Connection {
        connection(json!({"token": {"secretRef": {"namespace": "ops", "name": "vault"}}}), rules)
    }

    fn per_namespace(rules: Value) -> Connection {
        connection(json!({"kubernetes": {}}), rules)
    }

    fn granted(connection: &Connection, path: &str) -> Vec<Access> {
        let all = [Read, Write, ReadBack, WriteAndReadBack].into_iter();
        all.filter(|access| authorise(connection, "blue", path, *access).is_ok()).collect()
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
        assert_eq!(granted(&shared(json!({})), "kv/x"), []);
        assert_eq!(granted(&per_namespace(json!({})), "kv/x").len(), 4);
        assert_eq!(granted(&per_namespace(json!({"allowedNamespaces": []})), "kv/x"), []);
    }

    #[test]
    fn persist_is_no_way_around_allowed_paths() {
        let reads = per_namespace(json!({"allowedPaths": ["kv/{namespace}/*"]}));
        assert_eq!(granted(&reads, "kv/green/x"), [Write]);
        let both = shared(json!({"allowedPaths": ["kv/r/*"], "allowedWritePaths": ["kv/w/{namespace}"]}));
        assert_eq!(granted(&both, "kv/r/x"), [Read, ReadBack]);
        assert_eq!(granted(&both, "kv/w/blue"), [Write, ReadBack, WriteAndReadBack]);
        assert_eq!(granted(&both, "kv/w/blue2"), []);
    }

    #[test]
    fn a_bad_spelling_is_refused_before_any_list_is_consulted() {
        let open = shared(json!({"allowedPaths": ["*"]}));
        for path in ["kv/blue/../green/db", "kv/blue/%2e%2e/green", "kv/blue//db", "sys/mounts", "auth/token/create"] {
            assert_eq!(authorise(&open, "blue", path, Read).unwrap_err().reason, Reason::InvalidPath);
        }
    }

    #[test]
    fn one_role_in_two_namespaces_is_two_identities() {
        let auth = VaultAuth { role: Some("green".into()), ..VaultAuth::default() };
        let caller = |namespace: &str| Caller { namespace: namespace.into(), vault_auth: auth.clone() };
        let of = |namespace| account(&per_namespace(json!({})), &caller(namespace)).unwrap();
        assert_ne!(of("blue"), of("green"));
        assert!(account(&shared(json!({})), &caller("blue")).is_err());
    }
}
