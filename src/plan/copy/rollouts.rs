//! `restart` in one namespace.
//!
//! A SecretSource's state records what each workload was last rolled out with. Here the mark of each Secret does, for
//! all the workloads of its namespace.

use std::collections::BTreeMap;

use crate::{
    model::{Change, Mark, MetaPatch, Write, digests, state::State},
    plan::{
        effects::{Answers, WithEffects},
        input::{Input, workloads},
        publish::{Rollouts, Secret, Update, restart, rollout_record},
    },
};

pub fn run(input: &Input, state: &mut State, secrets: &[Secret]) -> WithEffects<Rollouts> {
    let recorded = |secret: &Secret| {
        let digest = rollout_record::digest(&state.key, secret.output.mark.as_ref()?)?;
        Some((secret.output.object.name.to_string(), digest.to_owned()))
    };
    let recorded: BTreeMap<_, _> = secrets.iter().filter_map(recorded).collect();
    for workload in workloads(input.observed) {
        state.restarts.insert(digests::workload_id(&workload.object), recorded.clone());
    }
    let mut result = restart::run(input, state, secrets, Answers::Complete);
    result.value.writes.extend(secrets.iter().filter_map(|secret| record(state, secret)));
    result
}

/// Brings a Secret's mark up to date, once every workload that uses it has been restarted.
fn record(state: &State, secret: &Secret) -> Option<Write> {
    let (Update::Unneeded, Ok(rendered)) = (&secret.update, &secret.rendered) else { return None };
    let (output, mark) = (secret.output, secret.output.mark.as_ref()?);
    let current = digests::secret_data(&state.key, rendered.data.iter());
    let mut by_workload = state.restarts.values().filter_map(|record| record.get(&*output.object.name));
    if rollout_record::digest(&state.key, mark)? == current || by_workload.any(|digest| *digest != current) {
        return None;
    }
    let mark = Mark { rolled_out_with: Some(rollout_record::of(&state.key, &current)), ..mark.clone() };
    let annotations = [(Mark::annotation(&mark.owner), Some(mark.to_string()))].into();
    let change = Change::Meta(MetaPatch { annotations, ..MetaPatch::default() });
    Some(Write { object: output.object.clone(), version: Some(output.live?.meta.version.clone()), change })
}
