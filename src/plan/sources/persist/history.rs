//! Noticing that a `persist` path has gone back, as it does when the provider is restored from a backup.
//!
//! A lower version number shows that. But a restored provider gives the same numbers out again, so the content of the
//! known version is compared too.

use super::Persist;
use crate::{
    material::Fields,
    model::{state::Persistence, tasks::Persisted},
};

/// Whether our value must stay, although the path does not hold it. `held` has the fields of `newest`, if it has any.
pub fn is_disputed(job: &Persist, known: &Persistence, newest: &Persisted, held: Option<&Fields>) -> bool {
    if job.local.is_none() {
        return false;
    }
    let has_lower_version = newest.version() < known.version;
    let Some(held) = held else { return known.disputed || has_lower_version };

    let is_our_write = matches!(newest, Persisted::Present { fields, .. } if known.pending.as_ref() == Some(fields));
    let serves_request = job.want.request().is_some() && job.is_served_by(held);
    if job.has(held) || is_our_write || serves_request {
        return false;
    }
    let is_rewritten = newest.version() == known.version && (job.takes_at_once)(held);
    known.disputed || has_lower_version || is_rewritten
}
