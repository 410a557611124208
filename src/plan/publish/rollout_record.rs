//! How the mark of a copy records the data that the workloads of its namespace were last rolled out with.
//!
//! The record is a digest under the state's key, after an id of that key. Without the id, the new key of a state that
//! was lost would pass for new data, and restart the workloads of every namespace.

use crate::{
    material::{Fields, Hidden},
    model::{Mark, digests},
    plan::input::Output,
};

/// In place of a digest, from a change of the data until every workload has been restarted. Meanwhile some run with the
/// old data and some with the new, so going back to the old data must restart them too.
const MIXED: &str = "mixed";

pub fn of(state_key: &Hidden, digest: &str) -> String {
    format!("{}-{digest}", digests::key_id(state_key))
}

/// The digest that a mark records, if it was made with this key.
pub fn digest<'m>(state_key: &Hidden, mark: &'m Mark) -> Option<&'m str> {
    let (key_id, digest) = mark.rolled_out_with.as_ref()?.split_once('-')?;
    (key_id == digests::key_id(state_key)).then_some(digest)
}

/// The record for a write of `data`. If there is none yet, the workloads are taken to run with what we have published.
pub fn next(state_key: &Hidden, output: &Output, data: &Fields) -> String {
    let written = digests::secret_data(state_key, data.iter());
    let (Some(mark), Some(live)) = (&output.mark, output.live) else { return of(state_key, &written) };
    let runs_with_it = match digest(state_key, mark) {
        Some(recorded) => recorded == written,
        None => digests::secret_data(state_key, live.data.iter().filter(|(key, _)| mark.names(key))) == written,
    };
    of(state_key, if runs_with_it { &written } else { MIXED })
}
