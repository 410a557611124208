//! Which engine a path leads to. Each kind of source is held to its own, so none is a way around another's rules.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde::Deserialize;

use super::{identity::Identity, lock, request::Request};
use crate::{
    api::check_vault_path,
    model::{Class, Fault, Reason},
};

/// A mount that was looked up longer ago than this is looked up again after a request to it is turned down.
const TRUSTED: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Kv1,
    Kv2,
    Pki,
    /// Vault's own, which a path can also reach through a child namespace.
    Reserved,
    Other,
}

pub struct Mount {
    /// With its final slash.
    pub path: String,
    pub engine: Engine,
    found: Instant,
}

#[derive(Default)]
pub struct Mounts {
    /// Vault lets no mount lie inside another, so at most one is a prefix of a path.
    known: Mutex<Vec<Arc<Mount>>>,
    looking: tokio::sync::Mutex<()>,
}

impl Mounts {
    fn known(&self, path: &str) -> Option<Arc<Mount>> {
        lock(&self.known).iter().find(|mount| holds(&mount.path, path)).cloned()
    }

    pub fn forget(&self, mount: &Mount) {
        lock(&self.known).retain(|known| known.path != mount.path);
    }
}

/// Does `work` on the mount of `path`. If it is turned down and the mount proves to have changed, does it again.
pub async fn on<T, F>(identity: &Identity, path: &str, work: impl Fn(Arc<Mount>) -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let mount = find(identity, path).await?;
    let result = work(mount.clone()).await;
    if mount.found.elapsed() > TRUSTED && result.as_ref().is_err_and(|fault| fault.class != Class::Retry) {
        lock(&identity.mounts.known).retain(|known| !Arc::ptr_eq(known, &mount));
        let now = find(identity, path).await?;
        if (&now.path, now.engine) != (&mount.path, mount.engine) {
            return work(now).await;
        }
    }
    result
}

async fn find(identity: &Identity, path: &str) -> Result<Arc<Mount>, Fault> {
    let mounts = &identity.mounts;
    if let Some(mount) = mounts.known(path) {
        return Ok(mount);
    }
    let _alone = mounts.looking.lock().await;
    if let Some(mount) = mounts.known(path) {
        return Ok(mount);
    }
    let mount = Arc::new(look_up(identity, path).await?);
    lock(&mounts.known).push(mount.clone());
    Ok(mount)
}

#[derive(Deserialize)]
pub struct Found {
    path: String,
    #[serde(rename = "type")]
    kind: String,
    options: Option<Options>,
}

#[derive(Deserialize)]
struct Options {
    version: Option<String>,
}

/// Vault tells any token that may do anything on the mount. vaultrs has no endpoint for this.
pub async fn look_up(identity: &Identity, path: &str) -> Result<Mount, Fault> {
    let request = Request::get("mount", format!("sys/internal/ui/mounts/{path}"));
    let reply = identity.send(&request).await?;
    if reply.status == 403 {
        let message =
            "permission denied: no engine is mounted there, or the login's Vault policies grant nothing on it";
        return Err(Fault::waiting(Reason::PermissionDenied, message));
    }
    let found = reply.ok(("read", &request.path), &[])?.data()?;
    mount_of(found, &identity.transport.namespace, path).ok_or_else(reserved)
}

/// `None` if the path does not begin with the mount, as happens for an auth method in a child namespace.
pub fn mount_of(found: Found, namespace: &str, path: &str) -> Option<Mount> {
    // Vault names a mount in a child namespace from the root, and not from the connection's namespace.
    let spellings = [Some(found.path.as_str()), found.path.strip_prefix(namespace)];
    let mount = spellings.into_iter().flatten().find(|mount| mount.ends_with('/') && holds(mount, path))?;
    let version = found.options.as_ref().and_then(|options| options.version.as_deref());
    let engine = match found.kind.strip_prefix("ns_").unwrap_or(&found.kind) {
        "kv" | "generic" if version == Some("2") => Engine::Kv2,
        "kv" | "generic" => Engine::Kv1,
        "pki" => Engine::Pki,
        "system" | "token" | "identity" | "cubbyhole" => Engine::Reserved,
        _ if mount.split_terminator('/').any(|part| check_vault_path(part).is_err()) => Engine::Reserved,
        _ => Engine::Other,
    };
    Some(Mount { path: mount.into(), engine, found: Instant::now() })
}

pub fn reserved() -> Fault {
    Fault::stalled(Reason::InvalidPath, "must not lead to sys/, auth/, identity/ or cubbyhole/ of any Vault namespace")
}

fn holds(mount: &str, path: &str) -> bool {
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
            let found = mount_of(Found { path: mount.into(), kind: kind.into(), options: None }, "platform/", path);
            assert_eq!(found.as_ref().map(|mount| (mount.path.as_str(), mount.engine)), expected, "{path}");
        }
    }
}
