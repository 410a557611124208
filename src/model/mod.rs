//! The plain types that the planner shares with the code that does I/O for it.
//!
//! [`Observed`] goes into the planner. [`Write`]s, [`tasks`] and [`Event`]s come out. [`state`] and [`Mark`] are
//! the two formats that are stored in the cluster, and [`digests`] computes every id that is stored in them.

mod allowance;
mod bundle_text;
mod copies;
pub mod digests;
pub mod domain;
mod event;
mod evidence;
pub mod expiry;
mod fault;
pub mod footprint;
mod home;
mod last_change;
mod live;
mod mark;
mod objects;
mod observed;
mod reason;
pub mod state;
pub mod tasks;
mod values;
mod view_proof;
mod write;

pub use self::{
    allowance::*, bundle_text::*, copies::*, event::*, evidence::*, fault::*, footprint::Footprint, home::*,
    last_change::*, live::*, mark::*, objects::*, observed::*, reason::*, values::*, view_proof::*, write::*,
};
