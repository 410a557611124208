//! The plan for what a ClusterSecretSource has in one namespace.
//!
//! It takes the planner's steps for publishing, with the sources' values and the state from the home's
//! [`Edition`](crate::model::Edition). It stores nothing and asks for no task. Nothing that it finds in the namespace
//! reaches another, since the namespace's tenant can have written it.

mod bundles;
mod leave;
mod rollouts;
#[cfg(test)]
mod tests;

use jiff::Timestamp;

use super::{
    Plan,
    effects::{Effects, Problems},
    input::{Input, is_ahead},
    pki::rotation,
    publish::{self, Published, Secret, Update},
    report,
};
use crate::{
    api::SecretSpec,
    model::{Change, CopyOf, Fault, Kind, ObjectRef, Observed, Standing},
};

pub fn plan(observed: &Observed, copy: &CopyOf, now: Timestamp) -> Result<Plan, Fault> {
    if copy.standing == Standing::Left {
        return Ok(leave::plan(observed));
    }
    let secret_specs = secret_specs(observed);
    let mut input = Input::new(observed, &secret_specs, now)?;
    let bundles = bundles::claim(&mut input, copy);
    let (mut state, mut effects) = (input.draft()?, Effects::default());

    let values = &copy.edition.values;
    let secrets =
        effects.unpack(publish::secrets::run(&input, &mut state, values, &Problems::default(), observed.allowance)?);
    let rollouts = effects.unpack(rollouts::run(&input, &mut state, &secrets));
    let published = Published { secrets, rollouts, bundles, edited: None };

    let mut report = effects.unpack(report::copy::run(&input, &state, values, &published, &effects.notes));
    report.evidence = effects.unpack(rotation::evidence_of_copy(&input, &state, &published));
    let writes = publish::next_publications(&input, &published);
    Ok(Plan { writes, wake: effects.wake, owned: input.owned(), report: Some(report), ..Plan::default() })
}

/// The Secrets whose data the edition would change, if they are as `observed` has them.
pub fn changing_secrets(observed: &Observed, copy: &CopyOf, now: Timestamp) -> Vec<ObjectRef> {
    let find = || -> Result<Vec<ObjectRef>, Fault> {
        let secret_specs = secret_specs(observed);
        let input = Input::new(observed, &secret_specs, now)?;
        let (values, problems) = (&copy.edition.values, Problems::default());
        let secrets = publish::secrets::run(&input, &mut input.draft()?, values, &problems, observed.allowance)?.value;
        Ok(secrets.iter().filter(|secret| changes_data(secret)).map(|secret| secret.output.object.clone()).collect())
    };
    // A Secret that the plan would not write must be read, or nothing would show that it has changed.
    let writes_all = copy.standing == Standing::Selected && copy.edition.distrusted.is_empty();
    if writes_all { find().unwrap_or_default() } else { Vec::new() }
}

fn changes_data(secret: &Secret) -> bool {
    let Update::Write(write) = &secret.update else { return false };
    matches!(&write.change, Change::Secret { data, .. } if !data.is_empty())
}

/// Whether a copy carries a mark from a newer state than the edition's. Then either the edition is out of date or the
/// mark is false, and only the state itself can tell which.
pub fn has_newer_mark(observed: &Observed, copy: &CopyOf) -> bool {
    let metas =
        observed.secrets.values().map(|live| &live.meta).chain(observed.targets.values().map(|live| &live.meta));
    let mut marks = metas.filter_map(|meta| meta.mark_of(&observed.owner));
    marks.any(|mark| is_ahead(&mark, Some(&copy.edition.state)))
}

fn secret_specs(observed: &Observed) -> Vec<SecretSpec> {
    let owner = &observed.owner;
    let mut specs = observed.spec.outputs().into_owned();
    specs.retain(|spec| {
        !owner.would_copy_over_source(&observed.spec, &owner.object(Kind::Secret, spec.name(&owner.name)))
    });
    specs
}
