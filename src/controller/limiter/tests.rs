use super::*;
use crate::controller::fixtures::{owner, secret};

fn write(object: &ObjectRef) -> Attempt<'_> {
    Attempt { object, is_repair: false, is_echo: false, creates: false, manager: Some("helm") }
}

fn admitted(limiter: &mut WriteLimiter, attempt: &Attempt, times: usize, now: Instant) -> usize {
    (0..times).filter(|_| limiter.admit(attempt, now).is_ok()).count()
}

#[test]
fn repairs_pass_in_a_burst_and_then_at_a_pace_that_names_the_other_manager() {
    let (object, start, pace) = (secret("web"), Instant::now(), OF_REACTIONS.pace);
    let (mut limiter, repair) = (WriteLimiter::default(), Attempt { is_repair: true, ..write(&object) });
    assert_eq!(admitted(&mut limiter, &repair, 20, start), 10);
    assert!(limiter.faults()[0].message.contains("field manager helm"));
    assert!(limiter.is_repair_waiting(&object));
    assert_eq!(limiter.next_wake(start), Some(start + pace));
    assert_eq!(admitted(&mut limiter, &repair, 1, start + pace), 1);
    assert!(!limiter.is_repair_waiting(&object));
    assert_eq!(admitted(&mut limiter, &repair, 1, start + pace), 0);
    limiter.forget_past(start + pace * 12);
    assert!(limiter.faults().is_empty() && limiter.objects.is_empty());
}

#[test]
fn any_write_counts_for_its_object_and_for_the_secretsource() {
    let (mut limiter, start) = (WriteLimiter::default(), Instant::now());
    let objects: Vec<_> = (0..12).map(|i| secret(&i.to_string())).collect();
    let counts: Vec<_> = objects.iter().map(|object| admitted(&mut limiter, &write(object), 150, start)).collect();
    assert_eq!(counts, [[100; 10].as_slice(), &[0, 0]].concat());
    assert!(limiter.faults().iter().all(|fault| fault.reason == Reason::TooManyWrites));
    assert!(!limiter.is_repair_waiting(&objects[0]));
    assert_eq!(limiter.next_wake(start), Some(start + OF_SOURCE.pace));

    let later = start + Duration::from_secs(1);
    assert_eq!(admitted(&mut limiter, &write(&objects[0]), 50, later), 2);
    assert_eq!(admitted(&mut limiter, &write(&objects[11]), 50, later), 8);
}

#[test]
fn a_write_that_is_no_longer_needed_wakes_nobody_until_its_fault_is_over() {
    let (mut limiter, object, start) = (WriteLimiter::default(), secret("web"), Instant::now());
    admitted(&mut limiter, &write(&object), 101, start);
    assert_eq!(limiter.next_wake(start + OF_OBJECT.pace), Some(start + OF_OBJECT.pace * 101));
}

#[test]
fn a_status_that_is_held_back_is_due_later() {
    let (mut limiter, start) = (WriteLimiter::default(), Instant::now());
    assert_eq!((0..150).filter(|_| limiter.admit_status(start)).count(), 100);
    assert_eq!(limiter.next_wake(start), Some(start + OF_OBJECT.pace));
    assert!(limiter.admit_status(start + OF_OBJECT.pace));
    assert_eq!(limiter.next_wake(start), None);
}

#[test]
fn echoes_are_stopped_only_in_a_loop_and_until_it_is_broken_or_the_user_asks_again() {
    let (object, start) = (secret("web"), Instant::now());
    let (echo, later) = (Attempt { is_echo: true, ..write(&object) }, start + Duration::from_secs(3600));
    let in_loop = |_: &ObjectRef| Some(vec![owner("other")]);
    let stopped = || {
        let mut limiter = WriteLimiter::default();
        admitted(&mut limiter, &echo, 10, start);
        limiter.stop_loops(start, in_loop);
        assert_eq!(admitted(&mut limiter, &echo, 5, start), 5, "ten echoes raise no suspicion");
        limiter.stop_loops(start, in_loop);
        limiter.forget_past(later);
        let fault = limiter.admit(&write(&object), later).unwrap_err();
        assert!(fault.reason == Reason::Loop && fault.message.contains("apps/other"), "{fault}");
        limiter
    };

    assert!(stopped().admit(&Attempt { creates: true, ..write(&object) }, later).is_ok());
    let mut broken = stopped();
    broken.stop_loops(start, |_| None);
    assert!(broken.admit(&echo, later).is_ok());
    let mut asked = stopped();
    asked.stop_loops(later, in_loop);
    assert!(asked.admit(&echo, later).is_ok());
}
