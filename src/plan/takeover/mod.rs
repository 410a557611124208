//! Taking published values into the state: by `adopt`, and in a recovery, when the state is lost or behind.
//!
//! What was published and cannot be taken over is *lost*. It is not made anew until somebody asks, because that
//! would change it under those who use it.

mod blocking;
mod certificates;
mod lost;
mod moved;
mod read_back;
mod recovery;
mod templates;
mod values;

pub use self::{lost::confirm_lost, templates::read_templates};
use super::{effects::Effects, input::Input, sources::has_material};
use crate::{
    api::{Adopt, Role},
    model::{Fault, Reason, state::State},
};

/// How the takeover of one source went, short of a fault.
#[derive(Clone, Copy, PartialEq)]
enum Takeover {
    Taken,
    NothingPublished,
}

pub fn run(input: &Input, state: &mut State) -> Effects {
    let mut effects = Effects::default();
    certificates::warn_of_unreadable_bundles(input, state, &mut effects);
    if input.is_recovering() {
        effects.events.push(recovery::begin(input, state));
    } else {
        blocking::block_sources(input, state, &mut effects.problems);
    }
    if let Some(original) = input.observed.state_moved_from() {
        effects.events.push(moved::settle_in(input, state, &original));
    }
    // A source that now comes from elsewhere has nothing left to lose.
    state.lost.retain(|name| {
        input.spec.sources.get(name).is_none_or(|source| source.is_made_here() && source.persist_path().is_none())
    });
    if input.is_recovering() || input.spec.adopt() != Adopt::Never {
        take_over_sources(input, state, &mut effects);
    }
    if let Some(warning) = recovery::starting_over(input, state, &effects.problems) {
        effects.events.push(warning);
    }
    effects
}

fn take_over_sources(input: &Input, state: &mut State, effects: &mut Effects) {
    for (name, source) in &input.spec.sources {
        if let Role::Generated(kind) = source.role()
            && may_take_over(input, state, effects, name)
        {
            let outcome = values::take_over(input, state, name, kind, source.persist_path());
            record(input, state, effects, name, outcome);
        }
    }
    for root in input.spec.roots() {
        certificates::take_over(input, state, effects, root);
    }
    blocking::block_issuers(input, state, &mut effects.problems);
}

/// Whether published values may become this source's.
fn may_take_over(input: &Input, state: &State, effects: &Effects, name: &str) -> bool {
    input.is_recovering() || !(has_material(input, state, name) || effects.problems.blocked.contains_key(name))
}

fn record(input: &Input, state: &mut State, effects: &mut Effects, name: &str, outcome: Result<Takeover, Fault>) {
    match outcome {
        Ok(Takeover::Taken) => {
            state.lost.remove(name);
            if !input.is_recovering() {
                effects.announce(Reason::Adopted, format!("source {name} took over the values that were there"));
            }
        }
        Err(fault) if !input.is_recovering() => {
            let fault = Fault::stalled(Reason::AdoptionFailed, format!("cannot be adopted: {fault}"));
            effects.problems.blocked.insert(name.into(), fault);
        }
        Ok(Takeover::NothingPublished) | Err(_) => {
            if lost::was_published(input, state, name) {
                state.lost.insert(name.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::Fixture;

    #[test]
    fn a_published_password_is_taken_over_blocked_or_lost_and_never_replaced() {
        const AHEAD: Option<&str> = Some("state=other revision=7 keys=pw whole=true");
        const NEWER: Option<&str> = Some("state=other revision=8 keys=pw whole=true");
        let (copy, template) = (json!({"from": "pw"}), json!({"template": "x{{ pw.value | upper }}"}));
        // The columns: `adopt`, how the Secrets `a` and `b` hold the password, those that exist, and the outcome.
        let cases = [
            ("Never", &copy, vec![], "to be made"),
            ("Never", &copy, vec![("a", "1", None), ("b", "1", None)], "SecretRefused"),
            ("IfPresent", &copy, vec![], "to be made"),
            ("IfPresent", &copy, vec![("a", "1", None)], "1"),
            ("IfPresent", &copy, vec![("a", "1", None), ("b", "2", None)], "AdoptionFailed"),
            ("IfPresent", &template, vec![("a", "x1", None)], "lost"),
            ("Required", &copy, vec![], "SecretMissing"),
            ("Never", &copy, vec![("a", "2", NEWER), ("b", "1", AHEAD)], "2"),
            ("Never", &template, vec![("a", "x1", AHEAD)], "lost"),
        ];
        for (row, (adopt, key, published, expected)) in cases.into_iter().enumerate() {
            let secrets = ["a", "b"].map(|name| json!({"name": name, "data": {"pw": key}}));
            let mut fixture =
                Fixture::new(json!({"sources": {"pw": {"password": {}}}, "secrets": secrets, "adopt": adopt}));
            for (name, value, mark) in published {
                fixture.secret(name, &[("pw", value)], mark);
            }
            let outcome = fixture.step(|input, state| {
                match (run(input, state).problems.blocked.get("pw"), state.passwords.get("pw")) {
                    (Some(fault), _) => fault.reason.to_string(),
                    (None, Some(fields)) => String::from_utf8_lossy(fields["value"].expose()).into(),
                    (None, None) if state.lost.contains("pw") => "lost".into(),
                    (None, None) => "to be made".into(),
                }
            });
            assert_eq!(outcome, expected, "row {row}");
        }
    }
}
