//! Places a SecretSource among Argo CD's sync waves.

use super::Object;

/// Argo CD applies objects in the order of this annotation's number.
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const DEFAULT_WAVE: i32 = 0;
/// Workloads and webhook configurations are in wave 0 unless they say otherwise, and what they need must come first.
const LATEST_WAVE: i32 = -1;

/// Returns the object's sync wave in Argo CD.
pub fn wave_of(object: &Object) -> i32 {
    object.annotation(SYNC_WAVE).and_then(|wave| wave.trim().parse().ok()).unwrap_or(DEFAULT_WAVE)
}

/// Returns the latest sync wave that comes before all these objects.
pub fn wave_before<'a>(objects: impl IntoIterator<Item = &'a Object>) -> i32 {
    objects.into_iter().map(|object| wave_of(object).saturating_sub(1)).fold(LATEST_WAVE, i32::min)
}
