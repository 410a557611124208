use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::{
    api::ConnectionKind,
    controller::fixtures::owner,
    model::{
        Fault, Reason, ServicePort,
        tasks::{Persisted, Probe, ReadPersisted, WritePersisted},
    },
};

const INTERVAL: Duration = Duration::from_secs(300);
/// The answers below are `Persisted::Deleted`, which is a plain way to tell them apart by a number.
type Answer = Result<u64, Fault>;

fn read() -> AnyTask {
    ReadPersisted { path: "kv/a".into(), known_version: 0 }.into()
}

fn call() -> AnyTask {
    WritePersisted { source: "a".into(), path: "kv/a".into(), over: 0, fields: Default::default() }.into()
}

fn probe() -> AnyTask {
    let service = ServicePort { namespace: "apps".into(), name: "hook".into(), port: 443 };
    Probe { service, after: Timestamp::UNIX_EPOCH }.into()
}

fn outage() -> Answer {
    Err(Fault::retry(Reason::VaultUnavailable, "down"))
}

fn stall() -> Answer {
    Err(Fault::stalled(Reason::InvalidPath, "wrong"))
}

fn reply(task: &AnyTask, answer: Answer) -> AnyReply {
    let answer = answer.map(|version| Persisted::Deleted { version });
    match task {
        AnyTask::ReadPersisted(task) => AnyReply::new(task, answer),
        AnyTask::WritePersisted(task) => AnyReply::new(task, answer),
        AnyTask::Probe(task) => AnyReply::new(task, answer.map(|_| Vec::new())),
        other => panic!("{other:?}"),
    }
}

/// The tasks of the SecretSource `web`, with a clock that the test moves.
struct Rig {
    tasks: Tasks,
    now: Instant,
    connection: &'static str,
    interval: Duration,
}

impl Rig {
    fn wanting(tasks: &[AnyTask]) -> Self {
        let now = Instant::now();
        let mut rig = Self { tasks: Tasks::new(now), now, connection: "default", interval: INTERVAL };
        rig.want(tasks, End::Settled);
        rig
    }

    fn want(&mut self, tasks: &[AnyTask], end: End) {
        let spec =
            serde_json::from_value(json!({"vaultAuth": {"connection": self.connection}, "sources": {}})).unwrap();
        let settings = ProviderSettings { caller: Caller::new(&owner("web"), &spec), refresh_interval: self.interval };
        let tasks = tasks.iter().cloned().collect();
        let wanted = Wanted { tasks, end, lane: Lane::New, fresh_since: self.tasks.origin, span: Span::none() };
        self.tasks.set(&owner("web"), Some(Arc::new(settings)), wanted, self.now);
    }

    fn start(&mut self) -> (Ticket, Run) {
        self.tasks.start_next(self.now).expect("no task waits")
    }

    fn finish(&mut self, (ticket, run): (Ticket, Run), answer: Answer) -> Option<Lane> {
        self.tasks.finish(ticket, reply(&run.task, answer), self.now)
    }

    /// Runs the next task, after waiting for its timer if it has one.
    fn run(&mut self, answer: Answer) -> Option<Lane> {
        if self.tasks.pools.waiting() == 0 {
            self.now = self.tasks.next_timer().expect("no task is due");
            self.tasks.queue_due(self.now);
        }
        let started = self.start();
        self.finish(started, answer)
    }

    fn is_idle(&mut self) -> bool {
        self.tasks.start_next(self.now).is_none()
    }

    fn has_reply(&self, task: &AnyTask) -> bool {
        self.tasks.replies(&owner("web")).contains(task)
    }
}

#[test]
fn the_policy_and_the_last_reply_decide_when_a_task_runs_again() {
    struct Case(AnyTask, Answer, u32, Option<RangeInclusive<u128>>);
    let cases = [
        Case(read(), Ok(1), 2, Some(300_000..=300_000)),
        Case(read(), outage(), 1, Some(1_000..=2_000)),
        Case(read(), outage(), 3, Some(4_000..=8_000)),
        Case(read(), outage(), 20, Some(30_000..=60_000)),
        Case(read(), stall(), 2, Some(300_000..=300_000)),
        Case(call(), Ok(1), 1, None),
        Case(call(), outage(), 1, Some(500..=1_000)),
        Case(call(), stall(), 1, Some(300_000..=300_000)),
        Case(probe(), Ok(1), 8, Some(1_000..=2_000)),
        Case(probe(), Ok(1), 9, Some(2_000..=4_000)),
        Case(probe(), Ok(1), 40, Some(15_000..=30_000)),
    ];
    for Case(task, answer, runs, expected_millis) in cases {
        let mut rig = Rig::wanting(std::slice::from_ref(&task));
        for _ in 0..runs {
            rig.run(answer.clone());
        }
        let pause = rig.tasks.next_timer().map(|time| (time - rig.now).as_millis());
        let fits = match &expected_millis {
            Some(expected) => pause.is_some_and(|pause| expected.contains(&pause)),
            None => pause.is_none(),
        };
        assert!(fits, "{task:?} after {runs} times {answer:?}: {pause:?}");
    }
}

#[test]
fn only_a_reply_that_differs_wakes_the_owner() {
    let mut rig = Rig::wanting(&[read()]);
    let steps = [
        (Ok(1), Some(Lane::New)),
        (Ok(1), None),
        (Ok(2), Some(Lane::New)),
        (outage(), Some(Lane::Routine)),
        (outage(), None),
        (Ok(2), Some(Lane::New)),
    ];
    for (step, (answer, wake)) in steps.into_iter().enumerate() {
        assert_eq!(rig.run(answer), wake, "step {step}");
    }
}

#[test]
fn a_task_runs_once_however_often_it_is_wanted_and_only_a_settled_reconcile_drops_it() {
    let mut rig = Rig::wanting(&[call()]);
    rig.run(Ok(1));
    rig.want(&[call()], End::Settled);
    assert!(rig.is_idle());
    for end in [End::Interrupted, End::Refused, End::Deleting] {
        rig.want(&[], end);
        assert!(rig.has_reply(&call()), "{end:?}");
    }
    rig.want(&[], End::Settled);
    assert!(rig.tasks.tables.is_empty());
}

#[test]
fn a_dropped_task_neither_starts_nor_keeps_its_timer() {
    let mut rig = Rig::wanting(&[read(), call()]);
    rig.run(Ok(1));
    rig.want(&[], End::Settled);
    assert!(rig.is_idle());
    assert_eq!(rig.tasks.next_timer(), None);
}

#[test]
fn a_reply_for_another_caller_is_never_used() {
    let mut rig = Rig::wanting(&[read()]);
    let for_former_caller = rig.start();
    rig.connection = "other";
    rig.want(&[read()], End::Interrupted);
    assert_eq!(rig.finish(for_former_caller, Ok(1)), None);
    assert!(!rig.has_reply(&read()));
    assert_eq!(rig.run(Ok(1)), Some(Lane::New));
}

#[test]
fn a_refresh_hides_the_old_reply_until_a_fresh_read_has_answered() {
    let mut rig = Rig::wanting(&[read(), call()]);
    rig.run(Ok(1));
    rig.run(Ok(1));
    rig.now += Duration::from_millis(1);
    rig.tasks.repeat_on_request(&owner("web"), rig.now);
    assert!(!rig.has_reply(&read()) && rig.has_reply(&call()));
    let started = rig.start();
    assert_eq!(started.1.fresh_since, rig.now);
    assert_eq!(rig.finish(started, Ok(1)), Some(Lane::Urgent));
    assert!(rig.has_reply(&read()) && rig.is_idle());
}

#[test]
fn a_read_that_began_before_a_refresh_is_made_again() {
    let mut rig = Rig::wanting(&[read()]);
    let early = rig.start();
    rig.tasks.repeat_on_request(&owner("web"), rig.now);
    assert!(rig.is_idle());
    assert_eq!(rig.finish(early, Ok(1)), None);
    assert!(!rig.has_reply(&read()));
    assert_eq!(rig.run(Ok(2)), Some(Lane::New));
}

#[test]
fn a_shorter_interval_applies_to_a_task_that_answered_before_the_edit_was_reconciled() {
    for (task, answer) in [(read(), Ok(1)), (read(), stall()), (call(), stall())] {
        let mut rig = Rig::wanting(&[]);
        rig.interval = Duration::from_hours(24_000);
        rig.want(std::slice::from_ref(&task), End::Settled);
        rig.run(answer);
        assert!(rig.tasks.next_timer().unwrap() > rig.now + INTERVAL);

        rig.interval = INTERVAL;
        rig.want(std::slice::from_ref(&task), End::Settled);
        rig.now += INTERVAL;
        rig.tasks.queue_due(rig.now);
        assert!(rig.start().1.fresh_since <= rig.now, "{task:?}");
    }
}

#[test]
fn a_call_that_succeeds_during_a_refresh_is_not_made_again() {
    let mut rig = Rig::wanting(&[call()]);
    rig.run(outage());
    rig.tasks.repeat_on_request(&owner("web"), rig.now);
    let second = rig.start();
    rig.tasks.repeat_on_request(&owner("web"), rig.now);
    assert_eq!(rig.finish(second, Ok(1)), Some(Lane::Urgent));
    assert!(rig.has_reply(&call()) && rig.is_idle());
}

#[test]
fn a_changed_connection_repeats_the_reads_of_its_users_and_keeps_their_replies() {
    let mut rig = Rig::wanting(&[read()]);
    rig.run(Ok(1));
    rig.tasks.repeat_for_connection(&ConnectionKind::Vault.named("other"), rig.now);
    rig.tasks.repeat_for_connection(&ConnectionKind::Aws.named("default"), rig.now);
    assert!(rig.is_idle());
    rig.tasks.repeat_for_connection(&ConnectionKind::Vault.named("default"), rig.now);
    assert!(rig.has_reply(&read()));
    assert_eq!(rig.start().0.worker.lane(), Lane::Routine);
}

#[test]
fn a_read_that_follows_a_change_shares_no_earlier_read() {
    let mut rig = Rig::wanting(&[]);
    rig.now += Duration::from_secs(1);
    rig.want(&[read(), ReadPersisted { path: "kv/a".into(), known_version: 2 }.into()], End::Settled);
    assert_eq!(rig.start().1.fresh_since, rig.tasks.origin);
    assert_eq!(rig.start().1.fresh_since, rig.now);
}

#[test]
fn calls_that_hang_do_not_hold_up_a_read() {
    let write = |over| WritePersisted { source: "a".into(), path: "kv/a".into(), over, fields: Default::default() };
    let calls: Vec<AnyTask> = (0..100).map(|over| write(over).into()).collect();
    let mut rig = Rig::wanting(&calls);
    let hanging: Vec<_> = std::iter::from_fn(|| rig.tasks.start_next(rig.now)).collect();
    assert!(hanging.len() < calls.len());
    rig.want(&[read()], End::Interrupted);
    assert_eq!(rig.start().1.task, read());
}

#[test]
fn equal_settings_are_held_once_and_only_while_they_are_in_use() {
    let mut tasks = Tasks::new(Instant::now());
    let mut share = |seconds| {
        let caller = Caller::new(&owner("web"), &Default::default());
        tasks.share(Arc::new(ProviderSettings { caller, refresh_interval: Duration::from_secs(seconds) }))
    };
    let held = share(0);
    for seconds in 1..1000 {
        share(seconds);
    }
    assert!(Arc::ptr_eq(&held, &share(0)));
    assert!(tasks.settings.len() < 10, "{}", tasks.settings.len());
}
