//! `status.secrets`

use super::{Faults, clip};
use crate::{
    api::{READY, SecretState, SecretStatus},
    plan::{
        input::{Input, Output},
        publish::{Secret, Update, secret_type, stores::published_certificates},
    },
};

pub fn status(input: &Input, secret: &Secret, faults: &mut Faults) -> SecretStatus {
    let output = secret.output;
    let name = output.object.name.to_string();
    if let Ok(rendered) = &secret.rendered {
        faults
            .degraded
            .extend(secret_type::missed(input.observed, output, &rendered.data).map(|fault| fault.at(&output.object)));
    }
    let fault = match (&secret.update, secret.why_incomplete()) {
        (Update::Blocked(fault), _) | (_, Some(fault)) => fault.clone(),
        _ => return SecretStatus::new(name, SecretState::Published, None),
    };
    let message = Some(clip(fault.message.clone()));

    let is_ours = output.blocker.is_none() && output.claim.is_some() && output.live.is_some();
    let previous = &input.observed.previous;
    let was_ready = previous.is(READY) && previous.observed_generation == input.observed.generation;
    // With the last good data of this very spec still there, only a refresh or a rotation has failed.
    if is_ours && holds_last_good_data(input, output) && (was_ready || secret.rendered.is_err()) {
        faults.degraded.push(fault.at(&output.object));
    } else {
        faults.unready.push(fault.at(&output.object));
    }
    SecretStatus::new(name, if is_ours { SecretState::Stale } else { SecretState::Unpublished }, message)
}

fn holds_last_good_data(input: &Input, output: &Output) -> bool {
    let (Some(mark), Some(live)) = (&output.mark, output.live) else { return false };
    let served = output.uses.iter().filter(|used| used.access.may_serve());
    let mut leaves = served.filter_map(|used| published_certificates(input, output, used).into_iter().next());
    mark.recipe == output.recipe
        && mark.keys.iter().all(|key| live.data.contains_key(key))
        && leaves.all(|leaf| leaf.not_after() > input.now)
}
