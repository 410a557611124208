//! What a VaultConnection lets a namespace do, and as whom.

use super::{
    auth::{Account, Tenancy},
    connection::Connection,
};
use crate::{
    api::{ConnectionKind, check_vault_path},
    model::{Fault, Reason},
    providers::{
        Caller,
        allow_list::{Listing, check_namespace, refusal},
    },
};

/// What an operation does with its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Lists the names below it, which the rules see as the path with a slash at its end.
    List,
    Write,
    /// Reads a `persist` path.
    ReadBack,
    /// Writes a `persist` path, and reads it if somebody else came first.
    WriteAndReadBack,
}

fn allows_path(listing: Listing, tenancy: Tenancy) -> bool {
    match (listing, tenancy) {
        (Listing::Listed, _) => true,
        (Listing::NotListed, _) => false,
        // Where each namespace logs in as itself, Vault's policies keep them apart.
        (Listing::NoList, Tenancy::PerNamespace(_)) => true,
        (Listing::NoList, Tenancy::Shared) => false,
    }
}

pub fn authorise(connection: &Connection, namespace: &str, path: &str, access: Access) -> Result<(), Fault> {
    check_vault_path(path).map_err(|why| Fault::stalled(Reason::InvalidPath, why))?;
    let Connection { name, spec, method, .. } = connection;
    let id = ConnectionKind::Vault.named(name);
    let refuse = |what, list| Err(refusal(&id, namespace, what, list));
    check_namespace(&id, spec.allowed_namespaces.as_deref(), namespace)?;

    let write_listing = Listing::of(path, spec.allowed_write_paths.as_deref(), namespace);
    let may_write = allows_path(write_listing, method.tenancy());
    let read_path = if access == Access::List { &format!("{path}/") } else { path };
    let may_read = allows_path(Listing::of(read_path, spec.allowed_paths.as_deref(), namespace), method.tenancy());
    // A path that is listed for writing may be read back. A missing list must not allow that, or `persist` would be
    // a way around allowedPaths.
    let may_read_back = may_read || write_listing == Listing::Listed;
    match access {
        Access::Read if !may_read => refuse("read this path", "allowedPaths"),
        Access::List if !may_read => refuse("read all below this path", "allowedPaths"),
        Access::Write | Access::WriteAndReadBack if !may_write => refuse("write to this path", "allowedWritePaths"),
        Access::ReadBack | Access::WriteAndReadBack if !may_read_back => {
            refuse("persist at this path", "allowedWritePaths")
        }
        Access::Read | Access::List | Access::Write | Access::ReadBack | Access::WriteAndReadBack => Ok(()),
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
        let caller = |namespace: &str| Caller {
            namespace: namespace.into(),
            vault_auth: auth.clone().into(),
            aws_auth: Default::default(),
        };
        let of = |namespace| account(&per_namespace(json!({})), &caller(namespace)).unwrap();
        assert_ne!(of("blue"), of("green"));
        assert!(account(&shared(json!({})), &caller("blue")).is_err());
    }
}
