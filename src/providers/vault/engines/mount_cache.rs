//! The mounts that one identity has looked up.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::mounts::{self, Mount};
use crate::{
    model::{Class, Fault, Reason},
    providers::vault::identity::Identity,
    sync::lock,
};

/// A mount that was looked up longer ago than this is looked up again after a request to it is turned down.
const TRUSTED: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct MountCache {
    /// Vault lets no mount lie inside another, so at most one of these contains a path.
    known: Mutex<Vec<CachedMount>>,
    /// Held during a lookup, so that many sources on one mount cause one request.
    looking_up: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct CachedMount {
    mount: Arc<Mount>,
    looked_up: Instant,
}

impl MountCache {
    fn get(&self, path: &str) -> Option<CachedMount> {
        lock(&self.known).iter().find(|cached| cached.mount.contains(path)).cloned()
    }

    pub fn forget(&self, mount: &Mount) {
        lock(&self.known).retain(|cached| cached.mount.path != mount.path);
    }
}

/// Does `work` on the mount of `path`. If it is turned down and the mount proves to have changed, does it again.
pub async fn with_mount<T, F>(identity: &Identity, path: &str, work: impl Fn(Arc<Mount>) -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let CachedMount { mount, looked_up } = find(identity, path).await?;
    let result = work(mount.clone()).await;
    let turned_down = result.as_ref().is_err_and(|fault| fault.class != Class::Retry);
    if turned_down && looked_up.elapsed() > TRUSTED {
        // Only this very entry goes, because another operation may have put a newer one in its place.
        lock(&identity.mounts.known).retain(|cached| !Arc::ptr_eq(&cached.mount, &mount));
        let current = find(identity, path).await?.mount;
        if current != mount {
            return work(current).await;
        }
    }
    result
}

async fn find(identity: &Identity, path: &str) -> Result<CachedMount, Fault> {
    let cache = &identity.mounts;
    if let Some(cached) = cache.get(path) {
        return Ok(cached);
    }
    let _one_at_a_time = cache.looking_up.lock().await;
    if let Some(cached) = cache.get(path) {
        return Ok(cached);
    }
    let mount = Arc::new(look_up_mount(identity, path).await?);
    let cached = CachedMount { mount, looked_up: Instant::now() };
    lock(&cache.known).push(cached.clone());
    Ok(cached)
}

/// Asks Vault, and neither reads nor fills the cache.
pub async fn look_up_mount(identity: &Identity, path: &str) -> Result<Mount, Fault> {
    let request = mounts::lookup_request(path);
    let response = identity.send(&request).await?;
    if response.is_denied() {
        let message =
            "permission denied: no engine is mounted there, or the login's Vault policies grant nothing on it";
        return Err(Fault::waiting(Reason::PermissionDenied, message));
    }
    // As for a Vault namespace that does not exist. It says nothing about a secret.
    response.check(&request, &[]).map_err(Fault::without_absence)?;
    Mount::from_info(response.data()?, &identity.transport().namespace_prefix, path).ok_or_else(mounts::reserved_path)
}
