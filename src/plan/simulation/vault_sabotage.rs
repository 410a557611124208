//! Planners that get something about Vault wrong. As in [`sabotage`](super::sabotage), each must be caught.

use std::sync::Arc;

use super::{
    family::Family,
    promises::Promise,
    sabotage::{assert_caught_in, rotation, seeing, state},
    scenario::{CONFIG, Issuer, Scenario, WEB, days},
    vault::Role,
    world::Planner,
};
use crate::{
    api::{Phase, Source, Span},
    model::{
        Change, Observed,
        tasks::{AnyReply, AnyTask, OldPods},
    },
    plan::plan,
};

fn assert_caught(promise: Promise, fits: fn(&Scenario) -> bool, saboteur: Planner) {
    assert_caught_in(Family::Vault, promise, fits, saboteur);
}

/// With a private CA, the lease is all that depends on Vault's answers.
fn has_database_lease(scenario: &Scenario) -> bool {
    scenario.lease == Some(Role::Database) && scenario.issuer == Issuer::Private
}

fn persists_password(scenario: &Scenario) -> bool {
    scenario.persisted_password && scenario.issuer != Issuer::Persisted
}

fn persists_ca(scenario: &Scenario) -> bool {
    scenario.issuer == Issuer::Persisted && !scenario.persisted_password
}

fn forget_persist(seen: &mut Observed) {
    for source in Arc::make_mut(&mut seen.spec).sources.values_mut() {
        match source {
            Source::Password(password) => password.persist = None,
            Source::Ca(ca) => ca.persist = None,
            _ => {}
        }
    }
}

#[test]
fn revoking_a_lease_without_settle_is_caught() {
    assert_caught(Promise::RevokeAfterUse, has_database_lease, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).settle = Some(Span::seconds(119)))
    });
}

#[test]
fn revoking_a_lease_without_a_rollout_is_caught() {
    let has_workload = |scenario: &Scenario| has_database_lease(scenario) && scenario.restart;
    assert_caught(Promise::RevokeAfterUse, has_workload, |seen, now| seeing(seen, now, |seen| seen.workloads.clear()));
}

#[test]
fn revoking_a_lease_under_a_terminating_pod_is_caught() {
    let has_workload = |scenario: &Scenario| has_database_lease(scenario) && scenario.restart;
    assert_caught(Promise::RevokeAfterUse, has_workload, |seen, now| {
        let mut replies = Vec::new();
        for task in plan(seen, now).tasks {
            if let AnyTask::FindOldPods(task) = task {
                replies.push(AnyReply::new(&task, Ok(OldPods::Gone)));
            }
        }
        seeing(seen, now, |seen| seen.replies = replies.into_iter().chain(seen.replies.iter().cloned()).collect())
    });
}

#[test]
fn reading_a_static_role_only_at_each_refresh_is_caught() {
    let has_static_role = |scenario: &Scenario| scenario.lease == Some(Role::Static);
    assert_caught(Promise::CredentialsAlive, has_static_role, |seen, now| {
        seeing(seen, now, |seen| {
            if let Some(lease) = state(seen).and_then(|state| state.leases.get_mut("login"))
                && lease.path == Role::Static.path()
            {
                let far_end = Some(lease.issued_at + days(365));
                lease.grant.ends = far_end;
                // A later reading would correct that end.
                let replies = seen.replies.iter().map(|reply| match reply {
                    AnyReply::TakeLease(taken) if taken.fault.is_none() => {
                        let mut credentials = taken.answer.clone().unwrap();
                        credentials.grant.ends = far_end;
                        AnyReply::new(&taken.task, Ok(credentials))
                    }
                    other => other.clone(),
                });
                seen.replies = replies.collect();
            }
        })
    });
}

#[test]
fn never_revoking_a_lease_is_caught() {
    assert_caught(Promise::RevokeReplaced, has_database_lease, |seen, now| {
        seeing(seen, now, |seen| {
            if let Some(state) = state(seen) {
                state.replaced.clear();
            }
        })
    });
}

#[test]
fn minting_in_place_of_renewing_is_caught() {
    assert_caught(Promise::MintForCause, has_database_lease, |seen, now| {
        seeing(seen, now, |seen| {
            if let Some(lease) = state(seen).and_then(|state| state.leases.get_mut("login")) {
                lease.grant.renewable = false;
            }
        })
    });
}

#[test]
fn sleeping_through_the_end_of_a_lease_is_caught() {
    assert_caught(Promise::CredentialsAlive, has_database_lease, |seen, now| {
        let mut plan = plan(seen, now);
        if plan.status.as_ref().is_some_and(|status| status.phase == Some(Phase::Idle)) {
            plan.wake = None;
        }
        plan
    });
}

#[test]
fn never_reading_a_static_role_again_is_caught() {
    let has_static_role = |scenario: &Scenario| scenario.lease == Some(Role::Static);
    assert_caught(Promise::CredentialsAlive, has_static_role, |seen, now| {
        seeing(seen, now, |seen| Arc::make_mut(&mut seen.spec).refresh_interval = Some(Span::days(36_500)))
    });
}

#[test]
fn publishing_what_vault_has_not_held_is_caught() {
    for fits in [persists_password, persists_ca] {
        assert_caught(Promise::PersistBeforeUse, fits, |seen, now| seeing(seen, now, forget_persist));
    }
}

#[test]
fn repeating_a_request_that_another_cluster_has_handled_is_caught() {
    for fits in [persists_password, persists_ca] {
        assert_caught(Promise::RotateOnce, fits, |seen, now| {
            seeing(seen, now, |seen| {
                for value in seen.requests.values_mut() {
                    value.push_str("-here");
                }
            })
        });
    }
}

#[test]
fn following_a_vault_that_went_back_is_caught() {
    for fits in [persists_password, persists_ca] {
        assert_caught(Promise::NeverBackwards, fits, |seen, now| {
            let mut plan = plan(seen, now);
            for write in &mut plan.writes {
                if let Change::State { state, .. } = &mut write.change {
                    Arc::make_mut(state).persisted.retain(|_, record| !record.disputed);
                }
            }
            plan
        });
    }
}

#[test]
fn not_following_another_clusters_password_is_caught() {
    assert_caught(Promise::AgreeWithVault, persists_password, |seen, now| {
        if seen.secrets.contains_key(&CONFIG) { seeing(seen, now, forget_persist) } else { plan(seen, now) }
    });
}

#[test]
fn not_following_another_clusters_ca_is_caught() {
    assert_caught(Promise::AgreeWithVault, persists_ca, |seen, now| {
        if seen.secrets.contains_key(&WEB) { seeing(seen, now, forget_persist) } else { plan(seen, now) }
    });
}

#[test]
fn switching_to_a_new_root_of_vault_without_settle_is_caught() {
    let has_vault_pki = |scenario: &Scenario| scenario.issuer == Issuer::VaultPki;
    assert_caught(Promise::TrustBeforeUse, has_vault_pki, |seen, now| {
        seeing(seen, now, |seen| rotation(seen).settle = Some(Span::seconds(0)))
    });
}

#[test]
fn a_hash_that_lags_behind_its_password_is_caught() {
    let has_hash = |scenario: &Scenario| scenario.hashed;
    assert_caught(Promise::WholeOrNothing, has_hash, |seen, now| {
        let mut plan = plan(seen, now);
        for write in plan.writes.iter_mut().filter(|write| write.version.is_some()) {
            if let Change::Secret { data, .. } = &mut write.change
                && data.contains_key("admin")
            {
                data.remove("hash");
            }
        }
        plan
    });
}
