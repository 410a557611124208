//! What to write next, as a function of what was observed and the time. No I/O and no clock.
//!
//! A plan holds the writes of one stage: the state, else targets, else Secrets, else workloads. The caller
//! makes them, puts the results into what it observed, and plans again until no write is left. So nothing
//! is published before it is stored, and no certificate before it is trusted.
//!
//! A plan is made by a pipeline of *steps*. Each step reads the [`Input`], may edit a draft of the next state,
//! and returns its [`Effects`]. What a step needs from an earlier one is among its arguments.

mod capacity;
pub mod copy;
mod effects;
mod encodings;
#[cfg(test)]
mod fixture;
mod footprint;
#[cfg(test)]
mod format_tests;
mod input;
mod pki;
mod publish;
pub mod report;
mod requests;
mod revoke;
#[cfg(test)]
mod simulation;
mod sources;
mod takeover;
mod time;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

pub use self::revoke::final_revocations;
use self::{
    effects::Effects,
    input::{Input, Mode},
    publish::{Edited, Published, Rollouts},
};
use crate::{
    api::SecretSourceStatus,
    model::{
        Allowance, Copies, CopyReport, Edition, Event, Fault, Observed, Ownership, Part, Reason, Write, tasks::AnyTask,
    },
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The writes of one stage, independent of each other.
    pub writes: Vec<Write>,
    /// What to announce, each once the write that it [follows](Event::follows) has succeeded.
    pub events: Vec<Event>,
    /// Every task whose answer this plan looked for.
    pub tasks: BTreeSet<AnyTask>,
    /// When time alone would change the plan.
    pub wake: Option<Timestamp>,
    /// Absent while there are writes to make, or first answers or the reports of copies to wait for.
    pub status: Option<SecretSourceStatus>,
    /// What we own now, for other SecretSources to respect while somebody has wiped the marks.
    pub owned: Vec<Ownership>,
    /// Nothing was planned, because that would take more memory than is allowed.
    pub is_over_budget: bool,
    /// What a home has for its copies, once its own writes are made.
    pub edition: Option<Arc<Edition>>,
    /// What a copy has for its home, in place of a status.
    pub report: Option<CopyReport>,
}

pub fn plan(observed: &Observed, now: Timestamp) -> Plan {
    try_plan(observed, now).unwrap_or_else(|fault| {
        let status = report::halted(&observed.previous, observed.generation, &fault, now);
        let is_over_budget = fault.reason == Reason::OverBudget;
        Plan { status: Some(status), report: Some(CopyReport::failed(fault)), is_over_budget, ..Plan::default() }
    })
}

fn try_plan(observed: &Observed, now: Timestamp) -> Result<Plan, Fault> {
    match &observed.part {
        Part::Copy(copy) => return copy::plan(observed, copy, now),
        Part::Home(Copies { reports: Err(fault), .. }) if !fault.is_pending() => return Err(fault.clone()),
        Part::Home(_) | Part::Whole => {}
    }
    let allowance = observed.allowance.without(footprint::before_rendering(observed))?;
    let secret_specs = observed.spec.outputs();
    let input = Input::new(observed, &secret_specs, now)?;
    if let Some(waiting) = await_store_passwords(&input) {
        return Ok(waiting);
    }
    capacity::plan_within(&input, |effects| run_steps(&input, allowance, effects))
}

/// A recovery is one write of the state, after which a key that is only in a keystore would be lost for good.
fn await_store_passwords(input: &Input) -> Option<Plan> {
    if !input.is_recovering() {
        return None;
    }
    let (observed, mut effects) = (input.observed, Effects::default());
    let fault = publish::stores::read_passwords(input, &mut effects).err()?;
    let is_answered = effects.answers(observed).are_complete();
    let status = is_answered.then(|| report::halted(&observed.previous, observed.generation, &fault, input.now));
    Some(Plan { tasks: effects.tasks, status, owned: input.owned(), ..Plan::default() })
}

fn run_steps(input: &Input, allowance: Allowance, mut effects: Effects) -> Result<Plan, Fault> {
    let mut state = input.draft()?;

    // What each source holds.
    if input.mode != Mode::Frozen {
        effects.add(takeover::run(input, &mut state));
        effects.add(takeover::read_templates(input, &mut state, &effects.problems)?);
        effects.add(requests::accept(input, &mut state));
        effects.add(sources::generated::run(input, &mut state, &effects.problems));
        effects.add(pki::roots::run(input, &mut state, &effects.problems));
        effects.add(pki::issue::run(input, &mut state, &effects.problems));
        effects.add(sources::leased::run(input, &mut state, &effects.problems));
        publish::targets::record_slots(input, &mut state, &effects.problems);
        pki::spare::run(input, &mut state);
        effects.add(takeover::confirm_lost(input, &mut state, &effects.problems));
    }

    // What each target, Secret and workload should have.
    let values = effects.unpack(sources::resolve(input, &mut state, &effects.problems));
    effects.add(publish::inherited::leave_out_added(input, &mut state, &values));
    let bundles = publish::Bundles::of(input, &state, &values);
    let published = if let Part::Home(copies) = &input.observed.part {
        let edited = effects.unpack(publish::edition::run(input, copies, &mut state, &values, &effects, allowance)?);
        Published { secrets: Vec::new(), rollouts: Rollouts::default(), bundles, edited: Some(edited) }
    } else {
        let secrets = effects.unpack(publish::secrets::run(input, &mut state, &values, &effects.problems, allowance)?);
        let answers = effects.answers(input.observed);
        let rollouts = effects.unpack(publish::restart::run(input, &mut state, &secrets, answers));
        Published { secrets, rollouts, bundles, edited: None }
    };

    // What may move on, given what has been published.
    if input.mode == Mode::Normal {
        let answers = effects.answers(input.observed);
        effects.add(pki::rotation::run(input, &mut state, &published, &effects.problems, answers));
    }
    if input.mode != Mode::Frozen {
        effects.add(revoke::run(input, &mut state, &published));
    }

    let writes = publish::next_writes(input, &state, &published);
    let mut status = None;
    let is_reported = published.edited.as_ref().is_none_or(Edited::is_reported);
    if writes.is_empty() && effects.answers(input.observed).are_complete() && is_reported {
        status =
            Some(effects.unpack(report::run(input, &state, &values, &published, &effects.problems, &effects.notes)));
    }
    let Effects { events, tasks, wake, .. } = effects;
    let edition = if writes.is_empty() { published.edited.and_then(|edited| edited.edition) } else { None };
    Ok(Plan { writes, events, tasks, wake, status, owned: input.owned(), edition, ..Plan::default() })
}
