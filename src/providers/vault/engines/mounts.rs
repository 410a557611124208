//! Which engine a path leads to. Each kind of source is held to its own engines, so that none is a way around the
//! rules for another.

use serde::Deserialize;

use crate::{
    api::check_vault_path,
    model::{Fault, Reason},
    providers::vault::http::Request,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Kv1,
    Kv2,
    Pki,
    Transit,
    /// One of Vault's own, which a path can also reach through a child namespace.
    Reserved,
    Other,
}

#[derive(PartialEq, Eq)]
pub struct Mount {
    /// With its final slash.
    pub path: String,
    pub engine: Engine,
}

/// The `data` of the response to [`lookup_request`].
#[derive(Deserialize)]
pub struct MountInfo {
    path: String,
    #[serde(rename = "type")]
    kind: String,
    options: Option<MountOptions>,
}

#[derive(Deserialize)]
struct MountOptions {
    version: Option<String>,
}

/// Vault answers this for any token that may do anything on the mount. vaultrs has only `sys/mounts`, which needs a
/// policy of its own.
pub fn lookup_request(path: &str) -> Request {
    Request::get("mount", format!("sys/internal/ui/mounts/{path}"))
}

impl Mount {
    /// `None` if `path` does not begin with the mount, as happens for an auth method in a child namespace.
    pub fn from_info(info: MountInfo, namespace_prefix: &str, path: &str) -> Option<Self> {
        // Vault names a mount in a child namespace from the root, and not from the connection's namespace.
        let spellings = [&info.path, info.path.strip_prefix(namespace_prefix).unwrap_or(&info.path)];
        let mount = spellings.into_iter().find(|mount| mount.ends_with('/') && contains(mount, path))?;
        let version = info.options.as_ref().and_then(|options| options.version.as_deref());
        let engine = match info.kind.strip_prefix("ns_").unwrap_or(&info.kind) {
            "kv" | "generic" if version == Some("2") => Engine::Kv2,
            "kv" | "generic" => Engine::Kv1,
            "pki" => Engine::Pki,
            "transit" => Engine::Transit,
            "system" | "token" | "identity" | "cubbyhole" => Engine::Reserved,
            _ if mount.split_terminator('/').any(|part| check_vault_path(part).is_err()) => Engine::Reserved,
            _ => Engine::Other,
        };
        Some(Self { path: mount.into(), engine })
    }

    pub fn contains(&self, path: &str) -> bool {
        contains(&self.path, path)
    }
}

pub fn reserved_path() -> Fault {
    Fault::stalled(Reason::InvalidPath, "must not lead to sys/, auth/, identity/ or cubbyhole/ of any Vault namespace")
}

fn contains(mount: &str, path: &str) -> bool {
    path.starts_with(mount) || mount.strip_suffix('/') == Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_namespace_leads_to_its_engines_and_not_to_vaults_own() {
        for (path, mount, kind, expected) in [
            ("kv/x", "kv/", "kv", Some(("kv/", Engine::Kv1))),
            ("kv2/x", "kv/", "kv", None),
            ("org/auth/x", "org/auth/", "kv", Some(("org/auth/", Engine::Kv1))),
            ("child/db/creds/x", "platform/child/db/", "database", Some(("child/db/", Engine::Other))),
            ("child/sys/mounts", "platform/child/sys/", "ns_system", Some(("child/sys/", Engine::Reserved))),
            ("child/auth/token/create", "platform/child/token/", "ns_token", None),
            ("child/auth/a/role/x", "platform/child/auth/a/", "approle", Some(("child/auth/a/", Engine::Reserved))),
        ] {
            let info = MountInfo { path: mount.into(), kind: kind.into(), options: None };
            let found = Mount::from_info(info, "platform/", path);
            assert_eq!(found.as_ref().map(|mount| (mount.path.as_str(), mount.engine)), expected, "{path}");
        }
    }
}
