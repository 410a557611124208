use std::ops::RangeInclusive;

use super::*;
use crate::controller::fixtures::owner;

fn small(_: &Owner) -> Size {
    Size::Small
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Runs one reconcile of `web` in `lane`.
fn reconcile(scheduler: &mut Scheduler, lane: Lane, end: End, wake_ups: WakeUps, now: Instant) -> Attempt {
    scheduler.enqueue(&owner("web"), lane, now);
    let turn = scheduler.start_next(small, now).unwrap();
    let attempt = turn.attempt;
    scheduler.finish(turn, end, wake_ups, now);
    attempt
}

/// Checks that the next reconcile starts after so many milliseconds, in that lane, and no sooner.
#[track_caller]
fn expect_wake(scheduler: &mut Scheduler, now: Instant, after: RangeInclusive<u64>, lane: Lane) {
    let time = scheduler.next_timer().unwrap();
    assert!((millis(*after.start())..=millis(*after.end())).contains(&(time - now)), "{:?}", time - now);
    scheduler.queue_due(time - millis(1));
    assert!(scheduler.start_next(small, time).is_none());
    scheduler.queue_due(time);
    assert_eq!(scheduler.start_next(small, time).unwrap().lane(), lane);
}

#[test]
fn many_requests_make_one_reconcile_in_the_most_urgent_lane() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    for lane in [Lane::Routine, Lane::Urgent, Lane::New] {
        scheduler.enqueue(&owner("web"), lane, now);
    }
    let turn = scheduler.start_next(small, now).unwrap();
    assert_eq!(turn.lane(), Lane::Urgent);
    scheduler.finish(turn, End::Settled, WakeUps::default(), now);
    assert!(scheduler.start_next(small, now).is_none());
}

#[test]
fn a_request_during_a_reconcile_waits_for_its_end() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    scheduler.enqueue(&owner("web"), Lane::Routine, now);
    let turn = scheduler.start_next(small, now).unwrap();
    scheduler.enqueue(&owner("web"), Lane::Urgent, now);
    assert!(scheduler.start_next(small, now).is_none());
    scheduler.finish(turn, End::Settled, WakeUps::default(), now);
    assert_eq!(scheduler.start_next(small, now).unwrap().lane(), Lane::Urgent);
}

#[test]
fn a_worker_is_free_again_when_its_reconcile_ends() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    for number in 0..=WORKERS {
        scheduler.enqueue(&Owner::new(&number.to_string(), "web"), Lane::Urgent, now);
    }
    let mut turns: Vec<_> = std::iter::from_fn(|| scheduler.start_next(small, now)).collect();
    assert_eq!(turns.len(), WORKERS);
    scheduler.finish(turns.remove(0), End::Settled, WakeUps::default(), now);
    assert!(scheduler.start_next(small, now).is_some());
}

#[test]
fn failures_are_retried_after_pauses_that_grow() {
    let cases = [
        (End::Interrupted, 1, Lane::Urgent, 2..=2, Lane::Urgent),
        (End::Interrupted, 8, Lane::Urgent, 256..=256, Lane::Urgent),
        (End::Interrupted, 9, Lane::Routine, 500..=1_000, Lane::Routine),
        (End::Interrupted, 100, Lane::Urgent, 5_000..=10_000, Lane::Urgent),
        (End::Reloaded, 1, Lane::New, 2..=2, Lane::New),
        (End::Refused, 1, Lane::Urgent, 250..=500, Lane::New),
        (End::Refused, 3, Lane::Routine, 1_000..=2_000, Lane::Routine),
        (End::Refused, 100, Lane::New, 15_000..=30_000, Lane::New),
    ];
    for (end, failures, lane, pause, retry_lane) in cases {
        let (mut scheduler, now) = (Scheduler::new(), Instant::now());
        for failure in 0..failures {
            let attempt = reconcile(&mut scheduler, lane, end, WakeUps::default(), now);
            assert_eq!(attempt == Attempt::Retry, failure > 0);
        }
        expect_wake(&mut scheduler, now, pause, retry_lane);
    }
}

#[test]
fn an_end_that_is_no_failure_stops_the_retries_and_leaves_nothing_behind() {
    for end in [End::Settled, End::Deleting, End::CleanedUp] {
        let (mut scheduler, now) = (Scheduler::new(), Instant::now());
        reconcile(&mut scheduler, Lane::New, End::Refused, WakeUps::default(), now);
        reconcile(&mut scheduler, Lane::New, end, WakeUps::default(), now);
        assert_eq!(scheduler.next_timer(), None, "{end:?}");
        assert!(scheduler.entries.is_empty(), "{end:?}");
    }
}

#[test]
fn the_earliest_wake_up_counts() {
    let (now, none) = (Instant::now(), WakeUps::default());
    let (planned, poll) = (Some(millis(9_000)), Some(millis(5_000)));
    let cases = [
        (WakeUps { planned, ..none }, 9_001..=9_001, Lane::Urgent),
        (WakeUps { planned, poll, ..none }, 5_000..=5_000, Lane::Routine),
        (WakeUps { planned, poll, limiter: Some(now + millis(3_000)) }, 3_000..=3_000, Lane::Urgent),
        (WakeUps { planned: Some(Duration::from_secs(86_400)), ..none }, 900_000..=1_800_000, Lane::Routine),
    ];
    for (wake_ups, after, lane) in cases {
        let mut scheduler = Scheduler::new();
        reconcile(&mut scheduler, Lane::New, End::Settled, wake_ups, now);
        expect_wake(&mut scheduler, now, after, lane);
    }
}

#[test]
fn a_wake_up_only_moves_earlier_and_outlasts_the_reconcile_that_is_ending() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    scheduler.enqueue(&owner("web"), Lane::New, now);
    let turn = scheduler.start_next(small, now).unwrap();
    for (after, lane) in [(5_000, Lane::Urgent), (2_000, Lane::Routine), (3_000, Lane::Urgent)] {
        scheduler.wake_at(&owner("web"), now + millis(after), lane);
    }
    scheduler.finish(turn, End::Settled, WakeUps::default(), now);
    expect_wake(&mut scheduler, now, 2_000..=2_000, Lane::Routine);
    assert_eq!(scheduler.next_timer(), None);
}

#[test]
fn large_reconciles_run_one_at_a_time_by_turns_of_namespaces_and_hold_no_small_one_up() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    let size_of = |owner: &Owner| if *owner.name == *"small" { Size::Small } else { Size::Large };
    for name in 0..100 {
        scheduler.enqueue(&Owner::new("greedy", &name.to_string()), Lane::Urgent, now);
    }
    let first = scheduler.start_next(size_of, now).unwrap();
    for name in ["large", "small"] {
        scheduler.enqueue(&owner(name), Lane::New, now);
    }
    assert_eq!(scheduler.start_next(size_of, now).unwrap().owner, owner("small"));
    assert!(scheduler.start_next(size_of, now).is_none());

    scheduler.finish(first, End::Settled, WakeUps::default(), now);
    let second = scheduler.start_next(size_of, now).unwrap();
    scheduler.finish(second, End::Settled, WakeUps::default(), now);
    let third = scheduler.start_next(size_of, now).unwrap();
    assert_eq!((third.lane(), third.size, third.owner), (Lane::New, Size::Large, owner("large")));
}

/// Fills the lane `Backlog`, and has the first reconcile there defer its status.
fn with_a_deferred_status(now: Instant) -> Scheduler {
    let mut scheduler = Scheduler::new();
    for name in ["web".into()].into_iter().chain((0..2 * WORKERS).map(|number| number.to_string())) {
        scheduler.enqueue(&owner(&name), Lane::Backlog, now);
    }
    let turn = scheduler.start_next(small, now).unwrap();
    assert!(scheduler.is_crowded(&turn, now));
    scheduler.finish(turn, End::StatusDeferred, WakeUps { poll: Some(millis(900_000)), ..WakeUps::default() }, now);
    scheduler
}

/// Runs one turn after another until none is left.
fn run_all(scheduler: &mut Scheduler, now: Instant) -> Vec<(Owner, Purpose)> {
    let mut turns = Vec::new();
    while let Some(turn) = scheduler.start_next(small, now) {
        turns.push((turn.owner.clone(), turn.purpose));
        scheduler.finish(turn, End::Settled, WakeUps::default(), now);
    }
    turns
}

#[test]
fn a_deferred_status_is_written_after_the_backlog_and_leaves_the_wake_up_as_it_is() {
    let now = Instant::now();
    let mut scheduler = with_a_deferred_status(now);
    let turns = run_all(&mut scheduler, now);
    assert_eq!((turns.len(), turns.last()), (2 * WORKERS + 1, Some(&(owner("web"), Purpose::DeferredStatus))));
    expect_wake(&mut scheduler, now, 900_000..=900_000, Lane::Routine);
}

#[test]
fn any_reason_to_reconcile_takes_the_place_of_a_deferred_status() {
    let now = Instant::now();
    let mut scheduler = with_a_deferred_status(now);
    scheduler.enqueue(&owner("web"), Lane::Routine, now);
    let mut turns = run_all(&mut scheduler, now);
    assert_eq!(turns[0].0, owner("web"));
    turns.retain(|(who, _)| *who == owner("web"));
    assert_eq!(turns, [(owner("web"), Purpose::Reconcile)]);
}

#[test]
fn a_backlog_that_lasts_holds_statuses_back_only_for_so_long() {
    let now = Instant::now();
    for (waited, is_held) in [(LONGEST_DEFERRAL - millis(1), true), (LONGEST_DEFERRAL, false)] {
        let mut scheduler = with_a_deferred_status(now);
        let next = scheduler.start_next(small, now + waited).unwrap();
        assert_eq!(scheduler.is_crowded(&next, now + waited), is_held);
        let turns: Vec<_> = std::iter::from_fn(|| scheduler.start_next(small, now + waited)).collect();
        assert_eq!(turns.iter().all(|turn| turn.purpose == Purpose::Reconcile), is_held);
    }
}

#[test]
fn a_deferred_status_that_cannot_be_written_leads_to_a_reconcile() {
    let now = Instant::now();
    let mut scheduler = with_a_deferred_status(now);
    let late = now + LONGEST_DEFERRAL;
    let turn = std::iter::from_fn(|| scheduler.start_next(small, late)).last().unwrap();
    scheduler.finish(turn, End::Interrupted, WakeUps::default(), late);
    scheduler.queue_due(late + millis(2));
    assert_eq!(scheduler.entries[&owner("web")].queued, Some(Lane::New));
}

#[test]
fn many_new_sources_defer_only_the_statuses_of_their_own_namespace() {
    let (mut scheduler, now) = (Scheduler::new(), Instant::now());
    for number in 0..2 * WORKERS {
        scheduler.enqueue(&Owner::new("bulk", &number.to_string()), Lane::New, now);
    }
    scheduler.enqueue(&owner("web"), Lane::New, now);
    let [bulk, web] = [(); 2].map(|()| scheduler.start_next(small, now).unwrap());
    assert_eq!((scheduler.is_crowded(&bulk, now), scheduler.is_crowded(&web, now)), (true, false));
}
