//! Credentials that a provider makes: asking for them, and putting them into the state. `renew` and `reread` decide
//! when that is due, and `plan::revoke` ends the old ones.

mod renew;
mod reread;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{LeaseSource, Role, Source, annotations::REFRESH},
    model::{
        Fault, Reason, digests,
        expiry::are_same_credentials,
        state::{Grant, Lease, LeaseMethod, Replaced, State},
        tasks::{AwaitRotation, Credentials, TakeLease},
    },
    plan::{
        capacity,
        effects::{Effects, Problems},
        input::Input,
        time::after,
    },
};

/// Keeps a lease that ends at once from being replaced in a tight loop.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(1);

/// Each reading of a `ttl` gives a slightly different end.
const TTL_TOLERANCE: SignedDuration = SignedDuration::from_secs(5);

/// What to do about a source's credentials.
#[derive(Debug, PartialEq)]
enum Next {
    Keep,
    /// The credentials stay, and their lease has new terms.
    Update(Box<Lease>),
    Replace,
    /// Ask again, which may give the same credentials. The number tells this reading from the others.
    Reread(u64),
    /// Their `end` has come, so ask until the provider has replaced them.
    AwaitRotation {
        reading: u64,
        end: Timestamp,
    },
}

pub fn run(input: &Input, state: &mut State, problems: &Problems) -> Effects {
    let mut effects = Effects::default();
    let is_declared = |name: &str| matches!(input.spec.sources.get(name).map(Source::role), Some(Role::Leased(_)));
    state.leases.retain(|name, lease| is_declared(name) || lease.grant.ends.is_some_and(|ends| ends > input.now));

    for (name, source) in &input.spec.sources {
        if let Role::Leased(settings) = source.role()
            && !capacity::is_refused(problems, name)
            && let Err(fault) = update(input, state, &mut effects, name, settings, digests::origin(input.spec, source))
        {
            effects.source_failed(name, fault);
        }
    }
    effects
}

fn update(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    source: &LeaseSource,
    origin: String,
) -> Result<(), Fault> {
    let held = state.leases.get(name);
    let next = match held {
        None => Next::Replace,
        Some(lease) if lease.origin != origin => {
            effects.notes.outdated.insert(name.into());
            Next::Replace
        }
        Some(_) if state.requested.contains_key(name) => Next::Replace,
        // A POST's reply is something new each time, so only a GET's can be read again.
        Some(lease) if lease.grant.id.is_none() && lease.method == LeaseMethod::Get => {
            reread::decide(input, effects, lease)
        }
        Some(lease) => renew::decide(input, effects, name, lease)?,
    };
    let take = |reading: u64| TakeLease {
        source: name.into(),
        epoch: state.epoch(name).wrapping_add(reading),
        path: source.path.clone(),
        body: source.body(),
        replaces: held.and_then(|lease| lease.grant.id.clone()),
    };
    let Credentials { grant, values } = match next {
        Next::Keep => return Ok(()),
        Next::Update(lease) => {
            state.leases.insert(name.into(), *lease);
            return Ok(());
        }
        Next::Replace => effects.ask(input.observed, take(0))?.clone(),
        Next::Reread(reading) => {
            let reading = reading_for_end(reading, held.and_then(Lease::end));
            effects.ask(input.observed, take(reading))?.clone()
        }
        Next::AwaitRotation { reading, end } => {
            let held = held.map(|lease| lease.values.fields.clone()).unwrap_or_default();
            let answer = effects.ask(input.observed, AwaitRotation { take: take(reading), held, end });
            if answer.as_ref().err().is_none_or(Fault::is_pending) {
                effects.notes.still_served.insert(name.into());
            }
            answer?.clone()
        }
    };

    effects.notes.outdated.remove(name);
    state.requested.remove(name);
    let lease = Lease {
        origin,
        path: source.path.clone(),
        method: if source.parameters.is_some() { LeaseMethod::Post } else { LeaseMethod::Get },
        seconds: seconds_left(&grant, input.now),
        grant,
        values,
        issued_at: input.now,
        refresh: refresh_request(input),
        exhausted: false,
    };
    store(state, effects, name, lease);
    Ok(())
}

fn store(state: &mut State, effects: &mut Effects, name: &str, new: Lease) {
    if let Some(old) = state.leases.get_mut(name)
        && new.grant.id.is_none()
        && old.origin == new.origin
        && are_same_credentials(&old.values.fields, &new.values.fields)
    {
        if let Some(end) = moved_end(old, &new) {
            old.grant.ends = Some(end);
        }
        // Version 0.1 stored no types.
        if old.values.types != new.values.types {
            Arc::make_mut(&mut old.values).types = new.values.types.clone();
        }
        return;
    }
    if let Some(old) = state.leases.insert(name.into(), new) {
        effects.announce(Reason::Rotated, format!("source {name} has new credentials"));
        // Without a lease there is nothing to revoke, but the status needs the end while a Secret still holds them.
        let grant = Grant { ends: old.end(), ..old.grant };
        if grant.id.is_some() || grant.ends.is_some() {
            state.replaced.push(Replaced {
                source: name.into(),
                path: old.path,
                method: old.method,
                grant,
                since: None,
            });
        }
    }
    state.next_epoch(name);
}

/// The new end of the same credentials, if they have outlived the old one or now end earlier, as under a shorter
/// `rotation_period`.
fn moved_end(old: &Lease, new: &Lease) -> Option<Timestamp> {
    let (old_end, now) = (old.end()?, new.issued_at);
    if old_end <= now {
        return new.grant.ends.filter(|new_end| *new_end > old_end);
    }
    // A static role that is overdue has no end in its grant, but a `ttl` of 0.
    let new_end = new.end()?.max(now);
    (after(new_end, TTL_TOLERANCE) < old_end).then_some(new_end)
}

/// Makes a reading another task whenever the stored end moves, so that an old answer cannot undo a later one.
fn reading_for_end(reading: u64, end: Option<Timestamp>) -> u64 {
    reading.wrapping_add(end.map_or(0, |end| end.as_microsecond().unsigned_abs()))
}

fn refresh_request(input: &Input) -> Option<String> {
    input.observed.requests.get(REFRESH).map(|value| digests::request_value(value))
}

/// When a third of the time from their issue until `end` is left.
fn when_a_third_is_left(lease: &Lease, end: Timestamp) -> Timestamp {
    after(end, -end.duration_since(lease.issued_at) / 3).max(after(lease.issued_at, SHORTEST_USE))
}

fn seconds_left(grant: &Grant, now: Timestamp) -> i64 {
    grant.ends.map_or(0, |ends| ends.duration_since(now).as_secs())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::{FieldType, tasks::AnyTask},
        plan::fixture::{Fixture, at, fields, grant},
    };

    /// Credentials that came without a lease so many seconds ago.
    pub fn unleased(age: i64, pairs: &[(&str, &str)]) -> Lease {
        Lease {
            origin: String::new(),
            path: "db/static-creds/app".into(),
            method: LeaseMethod::Get,
            grant: Grant { id: None, renewable: false, ends: None, ..grant(0) },
            values: Arc::new(fields(pairs).into()),
            issued_at: at(-age),
            seconds: 0,
            refresh: None,
            exhausted: false,
        }
    }

    #[test]
    fn credentials_without_types_get_them_from_the_next_reading_and_are_not_new_for_that() {
        let mut state = State::new().unwrap();
        state.leases.insert("db".into(), unleased(60, &[("tls", "false")]));
        let mut new = unleased(0, &[("tls", "false")]);
        Arc::make_mut(&mut new.values).types.insert("tls".into(), FieldType::Json);
        store(&mut state, &mut Effects::default(), "db", new);
        assert!(state.leases["db"].values.json_fields().eq(["tls"]));
        assert_eq!((state.leases["db"].issued_at, state.epoch("db"), state.replaced.len()), (at(-60), 0, 0));
    }

    #[test]
    fn the_same_credentials_change_the_state_only_when_they_outlive_their_end_or_it_comes_forward() {
        // They were read with a `ttl` of 90 seconds, and are now said to have 30 left.
        for (age, expected_end) in [(61, at(29)), (90, at(30)), (55, at(35)), (54, at(30)), (1, at(30))] {
            let mut state = State::new().unwrap();
            let old = unleased(age, &[("password", "a"), ("ttl", "90")]);
            state.leases.insert("db".into(), old.clone());
            let mut new = unleased(0, &[("password", "a"), ("ttl", "30")]);
            new.grant.ends = Some(at(30));
            store(&mut state, &mut Effects::default(), "db", new);
            assert_eq!((state.leases["db"].end(), &state.leases["db"].values), (Some(expected_end), &old.values));
            assert_eq!((state.epoch("db"), state.replaced.len()), (0, 0));
        }
    }

    #[test]
    fn a_static_role_whose_rotation_has_become_due_early_ends_at_once() {
        let reply = |age, ttl| unleased(age, &[("password", "a"), ("last_vault_rotation", "then"), ("ttl", ttl)]);
        // The columns: the age of credentials that were read with a `ttl` of a day, the `ttl` and the end in the new
        // answer, and the end that is stored then.
        let cases = [
            (7200, "0", None, at(0)),
            (7200, "1", Some(at(-2)), at(0)),
            // Their end has come already, so an answer that is looked at again costs no write.
            (86_410, "0", None, at(-10)),
            (86_410, "1", Some(at(-20)), at(-10)),
        ];
        for (row, (age, ttl, ends, expected_end)) in cases.into_iter().enumerate() {
            let mut state = State::new().unwrap();
            state.leases.insert("db".into(), reply(age, "86400"));
            let mut new = reply(0, ttl);
            new.grant.ends = ends;
            store(&mut state, &mut Effects::default(), "db", new);
            assert_eq!(state.leases["db"].end(), Some(expected_end), "row {row}");
        }
    }

    #[test]
    fn an_overdue_answer_has_the_rotation_awaited_and_does_not_undo_a_later_end() {
        let reply = |age, ttl| unleased(age, &[("password", "a"), ("last_vault_rotation", "then"), ("ttl", ttl)]);
        let mut fixture = Fixture::new(json!({"sources": {"db": {"vaultLease": {"path": "db/static-creds/app"}}}}));
        let origin = digests::origin(&fixture.observed.spec, &fixture.observed.spec.sources["db"]);
        let mut held = Lease { origin, ..reply(7200, "86400") };
        let plan = |fixture: &Fixture, held: &mut Lease| {
            fixture.step(|input, state| {
                state.leases.insert("db".into(), held.clone());
                let tasks = run(input, state, &Problems::default()).tasks;
                *held = state.leases["db"].clone();
                tasks.into_iter().next().unwrap()
            })
        };
        fixture.store(|_| ());
        fixture.observed.requests.insert(REFRESH.into(), "1".into());
        let AnyTask::TakeLease(task) = plan(&fixture, &mut held) else { panic!("it is not read again") };
        let Lease { grant, values, .. } = reply(0, "0");
        fixture.answer((*task).clone(), Ok(Credentials { grant, values }));
        plan(&fixture, &mut held);
        assert!(matches!(plan(&fixture, &mut held), AnyTask::AwaitRotation(_)));

        held.grant.ends = Some(at(50_000));
        plan(&fixture, &mut held);
        assert_eq!(held.end(), Some(at(50_000)));
    }
}
