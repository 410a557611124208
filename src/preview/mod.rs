//! Running the planner to see what it would do, for `render` and `diff`.
//!
//! A [`dry_run`] plans as a reconcile does, and makes each write only in [`memory`]. What it observes and what its tasks
//! answer comes from a *world*: sample values for [`render`], and the live cluster for [`diff`]. Where a task would
//! store, mint or sign something, the world answers with one of the [`stand_ins`].

pub mod diff;
mod dry_run;
mod memory;
pub mod render;
mod stand_ins;
