use serde_json::json;

use super::{layout::REQUESTS, *};
use crate::{
    material::Hidden,
    plan::fixture::{Fixture, fields},
};

fn has_value(fields: &Fields) -> bool {
    fields.contains_key(VALUE)
}

fn present(value: &str, requests: &str) -> Persisted {
    Persisted::Present { version: 3, fields: fields(&[(VALUE, value), (REQUESTS, requests)]) }
}

#[test]
fn a_value_is_written_only_where_the_provider_lacks_what_is_wanted() {
    let request = || Want::Request("rotate.pw=1".into());
    let gone = Err(Reason::PersistedValueGone);
    let beside_a_key = Persisted::Present { version: 3, fields: fields(&[(VALUE, "ours"), (PRIVATE, "unrelated")]) };
    // We hold `ours`. The columns: the version that we know, what the path holds, what we want, the value
    // that may be published, and the value that is to be written.
    let cases = [
        (3, present("ours", "[]"), Want::Nothing, Ok("ours"), None),
        (3, beside_a_key, Want::Nothing, Ok("ours"), None),
        (2, present("theirs", "[]"), Want::Nothing, Ok("theirs"), None),
        (2, present("theirs", "[]"), Want::Another, Ok("theirs"), None),
        (3, present("ours", "[]"), Want::Another, Ok("ours"), Some("new")),
        (2, present("theirs", "[]"), request(), Ok("theirs"), Some("new")),
        (2, present("theirs", r#"["rotate.pw=1"]"#), request(), Ok("theirs"), None),
        (0, Persisted::Absent, Want::Nothing, Err(Reason::Progressing), Some("ours")),
        (3, Persisted::Absent, Want::Nothing, gone, None),
        (3, Persisted::Deleted { version: 3 }, Want::Another, gone, None),
        (3, Persisted::Deleted { version: 3 }, request(), Err(Reason::Progressing), Some("new")),
    ];
    for (row, (version, held, want, published, pending)) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {"persist": "kv/pw"}}}}));
        fixture.answer(ReadPersisted { path: "kv/pw".into(), known_version: version }, Ok(held));
        fixture.step(|input, state| {
            state.persisted.insert("pw".into(), Persistence { path: "kv/pw".into(), version, ..Default::default() });
            let job = Persist {
                source: "pw",
                path: "kv/pw",
                local: Some(fields(&[(VALUE, "ours")])),
                want,
                takes_at_once: &has_value,
            };
            let held = sync(input, state, &mut Effects::default(), job, |_, _, _| Ok(fields(&[(VALUE, "new")])));
            let held = held.map(|held| held.fields[VALUE].clone()).map_err(|fault| fault.reason);
            assert_eq!(held, published.map(Hidden::new), "row {row}");
            let to_write = state.persisted["pw"].pending.as_ref().map(|pending| pending[VALUE].clone());
            assert_eq!(to_write, pending.map(Hidden::new), "row {row}");
        });
    }
}

/// One password, whose path is shown one answer after another.
struct Follower {
    record: Persistence,
    /// The old fields that the last new value was made from.
    made_from: Option<Fields>,
}

impl Follower {
    /// It has taken `ours` from version 3.
    fn new() -> Self {
        Self { record: Persistence { path: "kv/it".into(), version: 3, ..Persistence::default() }, made_from: None }
    }

    /// Gives the fields that the source is to use. If a write is made, `answer` is its outcome.
    fn see(&mut self, answer: Persisted, want: Want) -> Result<Fields, Reason> {
        let mut fixture = Fixture::new(json!({"sources": {"it": {"password": {"persist": "kv/it"}}}}));
        let Persistence { path, version, pending, .. } = self.record.clone();
        if let Some(fields) = pending {
            let write = WritePersisted { source: "it".into(), path: path.clone(), over: version, fields };
            fixture.answer(write, Ok(answer.clone()));
        }
        fixture.answer(ReadPersisted { path, known_version: version }, Ok(answer));
        fixture.step(|input, state| {
            state.persisted.insert("it".into(), self.record.clone());
            let job = Persist {
                source: "it",
                path: "kv/it",
                local: Some(fields(&[(VALUE, "ours")])),
                want,
                takes_at_once: &has_value,
            };
            let outcome = sync(input, state, &mut Effects::default(), job, |_, _, old| {
                self.made_from = old.cloned();
                Ok(fields(&[(VALUE, "new")]))
            });
            self.record = state.persisted["it"].clone();
            outcome.map(|at_path| at_path.fields).map_err(|fault| fault.reason)
        })
    }

    fn pending_as(&self, version: u64) -> Persisted {
        Persisted::Present { version, fields: self.record.pending.clone().unwrap() }
    }
}

fn version(version: u64, value: &str) -> Persisted {
    Persisted::Present { version, fields: fields(&[(VALUE, value)]) }
}

#[test]
fn a_path_that_went_back_is_not_followed_until_it_holds_our_value() {
    let back = Err(Reason::WentBack);
    let gone = Err(Reason::PersistedValueGone);
    let without_value = |version| Persisted::Present { version, fields: fields(&[("typo", "x")]) };
    // We have `ours` from version 3. Each row is what the path holds over time, and what is then used.
    let histories = [
        vec![(version(2, "old"), back), (version(3, "ours"), Ok("ours")), (version(4, "theirs"), Ok("theirs"))],
        vec![(version(1, "old"), back), (version(2, "ours"), Ok("ours")), (version(3, "theirs"), Ok("theirs"))],
        vec![(version(3, "other"), back)],
        vec![(version(2, "old"), back), (version(4, "old"), back), (version(5, "ours"), Ok("ours"))],
        vec![(Persisted::Absent, gone), (version(1, "anew"), back), (version(4, "anew"), back)],
        vec![(Persisted::Deleted { version: 2 }, back), (version(2, "old"), back)],
        vec![(Persisted::Deleted { version: 4 }, gone), (version(4, "theirs"), Ok("theirs"))],
        // A version that could not be used was never ours, so it is no sign of anything.
        vec![(without_value(4), Ok("")), (without_value(4), Ok("")), (version(5, "mended"), Ok("mended"))],
    ];
    for (row, history) in histories.into_iter().enumerate() {
        let mut follower = Follower::new();
        for (step, (answer, expected)) in history.into_iter().enumerate() {
            let used = follower.see(answer, Want::Nothing).map(|used| used.get(VALUE).cloned().unwrap_or_default());
            assert_eq!(used, expected.map(Hidden::new), "row {row}, step {step}");
            assert_eq!(follower.record.pending, None, "row {row}, step {step}");
        }
    }
}

#[test]
fn a_request_writes_over_a_disputed_value_without_using_it() {
    let request = || Want::Request("rotate.it=1".into());
    let mut adopted = Follower::new();
    adopted.record = Persistence { version: 0, disputed: true, ..adopted.record };
    for mut follower in [Follower::new(), adopted] {
        // The second answer is a write by somebody else that came before ours.
        for answer in [version(1, "leaked"), version(2, "leaked")] {
            assert_eq!(follower.see(answer, request()), Ok(fields(&[(VALUE, "ours")])));
            assert_eq!(follower.made_from, Some(fields(&[(VALUE, "ours")])));
        }
        assert_eq!(follower.see(follower.pending_as(3), request()).unwrap()[VALUE], Hidden::new("new"));
        assert!(!follower.record.disputed);
    }
}

#[test]
fn a_value_that_is_only_due_is_not_written_over_a_path_that_went_back() {
    let mut follower = Follower::new();
    assert_eq!(follower.see(version(2, "old"), Want::Another), Err(Reason::WentBack));
    assert_eq!(follower.record.pending, None);
}

#[test]
fn what_arrives_before_the_answer_to_an_open_revocation_is_not_taken() {
    for (want, used) in [(Want::Request("rotate=2".into()), "theirs"), (Want::Revocation("rotate=2".into()), "ours")] {
        let mut follower = Follower::new();
        assert_eq!(follower.see(version(4, "theirs"), want), Ok(fields(&[(VALUE, used)])));
        assert!(follower.record.pending.is_some());
    }
}
