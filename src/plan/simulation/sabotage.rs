//! Planners with something taken out, made by editing what the real one sees or says. The simulation must catch
//! each, or its passing would mean nothing.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    cases::deposed_before_a_revert,
    family::Family,
    promises::Promise,
    scenario::{Scenario, WEB},
    schedule,
    world::Planner,
};
use crate::{
    api::{RotationSpec, Span},
    model::{Change, Mark, Meta, MetaPatch, Observed, Stored, Write, state::State},
    plan::{Plan, plan},
};

/// Looks through a family for a schedule in which `saboteur` breaks `promise`, and the real planner breaks nothing.
pub fn assert_caught_in(family: Family, promise: Promise, fits: fn(&Scenario) -> bool, saboteur: Planner) {
    for seed in family.seeds().filter(|seed| fits(&schedule::scenario(family, *seed))) {
        if let Some(broken) = schedule::run(family, seed, saboteur).broken
            && broken.promise == promise
        {
            println!("caught by seed {seed}: {:.100}", broken.how);
            assert!(schedule::run(family, seed, plan).broken.is_none(), "the real planner fails seed {seed} too");
            return;
        }
    }
    panic!("no schedule noticed");
}

fn assert_caught(promise: Promise, fits: fn(&Scenario) -> bool, saboteur: Planner) {
    assert_caught_in(Family::Rotations, promise, fits, saboteur);
}

fn any(_: &Scenario) -> bool {
    true
}

pub fn seeing(seen: &Observed, now: Timestamp, edit: impl FnOnce(&mut Observed)) -> Plan {
    let mut seen = seen.clone();
    edit(&mut seen);
    plan(&seen, now)
}

pub fn rotation(seen: &mut Observed) -> &mut RotationSpec {
    Arc::make_mut(&mut seen.spec).rotation.get_or_insert_default()
}

pub fn state(seen: &mut Observed) -> Option<&mut State> {
    let Stored::Found { state, .. } = &mut seen.state else { return None };
    Some(Arc::make_mut(state))
}

#[test]
fn publishing_before_storing_is_caught() {
    assert_caught(Promise::Once, any, |seen, now| {
        let mut first = plan(seen, now);
        if let Some(Write { change: Change::State { state, .. }, .. }) = first.writes.first() {
            let assumed = Stored::Found { meta: Meta::default(), state: state.clone() };
            let mut next = seeing(seen, now, |seen| seen.state = assumed);
            next.writes.retain(|write| write.object == *WEB);
            first.writes.append(&mut next.writes);
        }
        first
    });
}

#[test]
fn a_switch_without_the_trust_step_is_caught() {
    assert_caught(Promise::TrustBeforeUse, any, |seen, now| {
        seeing(seen, now, |seen| {
            if state(seen).is_some_and(|state| state.authorities.values().any(|set| set.staged.is_some())) {
                seen.targets.clear();
                Arc::make_mut(&mut seen.spec).ca_bundles.retain(|target| target.kind.has_webhooks());
            }
        })
    });
}

#[test]
fn a_switch_without_settle_is_caught() {
    assert_caught(Promise::TrustBeforeUse, any, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).settle = Some(Span::seconds(0)))
    });
}

#[test]
fn retiring_without_overlap_is_caught() {
    assert_caught(Promise::TrustBeforeUse, any, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).overlap = Some(Span::seconds(0)))
    });
}

#[test]
fn retiring_without_verify_is_caught() {
    assert_caught(Promise::TrustBeforeUse, any, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).verify = Some(false))
    });
}

#[test]
fn never_retiring_is_caught() {
    assert_caught(Promise::Convergence, any, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).overlap = Some(Span::days(36_500)))
    });
}

/// With a fence at 0, a bundle that is already right is not written again, so a late write can still land on it.
/// It does harm at one step only, which random schedules seldom hit, so this tries every step.
#[test]
fn marks_that_fence_nothing_are_caught() {
    let unfenced: Planner = |seen, now| {
        seeing(seen, now, |seen| {
            if let Some(state) = state(seen) {
                state.fence = 0;
            }
        })
    };
    let broken = |planner: Planner| {
        let arrivals = (0..24).filter_map(|delay| {
            let (mut world, late) = deposed_before_a_revert(planner);
            for _ in 0..delay {
                if !world.step(0) {
                    world.await_wake(0);
                }
            }
            world.deliver(&late);
            world.converge(&mut Vec::new());
            world.broken.map(|broken| broken.promise)
        });
        Vec::from_iter(arrivals)
    };
    assert_eq!(broken(plan), []);
    assert!(broken(unfenced).contains(&Promise::TrustBeforeUse));
}

#[test]
fn marks_that_never_betray_a_lost_state_are_caught() {
    let has_password = |scenario: &Scenario| scenario.config;
    assert_caught(Promise::Once, has_password, |seen, now| {
        seeing(seen, now, |seen| {
            let (id, revision) = state(seen).map(|state| (Some(state.id.clone()), state.revision)).unwrap_or_default();
            let metas = seen.secrets.values_mut().map(|live| &mut live.meta);
            let metas = metas.chain(seen.targets.values_mut().map(|live| &mut live.meta));
            for text in metas.flat_map(|meta| meta.annotations.values_mut()) {
                if let Some(mark) = Mark::parse(text) {
                    *text = Mark { state: id.clone(), revision: mark.revision.min(revision), ..mark }.to_string();
                }
            }
        })
    });
}

#[test]
fn writing_a_secret_key_by_key_is_caught() {
    assert_caught(Promise::WholeOrNothing, any, |seen, now| {
        let mut plan = plan(seen, now);
        for write in plan.writes.iter_mut().filter(|write| write.version.is_some()) {
            if let Change::Secret { data, .. } = &mut write.change
                && data.contains_key("tls.crt")
            {
                data.remove("tls.key");
            }
        }
        plan
    });
}

#[test]
fn a_state_that_cannot_be_read_back_is_caught() {
    assert_caught(Promise::StateRoundTrips, any, |seen, now| {
        let mut plan = plan(seen, now);
        for write in &mut plan.writes {
            if let Change::State { state, .. } = &mut write.change {
                Arc::make_mut(state).fence = state.revision + 1;
            }
        }
        plan
    });
}

#[test]
fn a_needless_write_is_caught() {
    assert_caught(Promise::Quiet, any, |seen, now| {
        let mut plan = plan(seen, now);
        let stamp = now.to_string();
        if let Some(web) = seen.secrets.get(&WEB).filter(|web| web.meta.labels.get("synced") != Some(&stamp)) {
            let patch = MetaPatch { labels: [("synced".into(), Some(stamp))].into(), ..MetaPatch::default() };
            let version = Some(web.meta.version.clone());
            plan.writes.push(Write { object: WEB.clone(), version, change: Change::Meta(patch) });
        }
        plan
    });
}

#[test]
fn an_undo_that_acts_again_and_again_is_caught() {
    assert_caught(
        Promise::NeverBackwards,
        |scenario| scenario.config,
        |seen, now| {
            seeing(seen, now, |seen| {
                if let Some(state) = state(seen) {
                    state.requests.remove("undo.admin");
                }
            })
        },
    );
}
