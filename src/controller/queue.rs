//! A bounded pool of workers that serves urgent work first and takes namespaces in turn.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use tokio::time::Instant;

use crate::telemetry::metrics;

/// One in this many turns goes to the least urgent lane that has work, so that no lane starves.
const REVERSED_TURN: usize = 8;

/// How soon work should start. The more urgent of two lanes is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Repairs, edits, requests and rotation steps.
    Urgent,
    /// Objects and values that have not been published yet.
    New,
    /// What a leader found undone when it began.
    Backlog,
    /// Refreshes and retries.
    Routine,
}

impl Lane {
    const ALL: [Self; 4] = [Self::Urgent, Self::New, Self::Backlog, Self::Routine];

    fn name(self) -> &'static str {
        match self {
            Self::Urgent => "urgent",
            Self::New => "new",
            Self::Backlog => "backlog",
            Self::Routine => "routine",
        }
    }
}

/// The use of one worker, until it is released.
pub struct Permit {
    pub lane: Lane,
    namespace: Arc<str>,
}

pub struct Queue<T> {
    /// The `queue` label of its metrics, which add up the queues that have the same one.
    name: &'static str,
    workers: usize,
    lanes: [LaneQueue<T>; Lane::ALL.len()],
    running_by_namespace: HashMap<Arc<str>, usize>,
    served: usize,
}

struct LaneQueue<T> {
    by_namespace: HashMap<Arc<str>, VecDeque<Waiting<T>>>,
    /// The namespaces that have work, in the order in which they are served.
    turns: VecDeque<Arc<str>>,
    waiting: usize,
    running: usize,
}

struct Waiting<T> {
    item: T,
    since: Instant,
}

impl<T> Queue<T> {
    pub fn new(name: &'static str, workers: usize) -> Self {
        let empty = |_| LaneQueue { by_namespace: HashMap::new(), turns: VecDeque::new(), waiting: 0, running: 0 };
        Self { name, workers, lanes: Lane::ALL.map(empty), running_by_namespace: HashMap::new(), served: 0 }
    }

    pub fn push(&mut self, lane: Lane, namespace: &Arc<str>, item: T, now: Instant) {
        let queue = &mut self.lanes[lane as usize];
        let items = queue.by_namespace.entry(namespace.clone()).or_default();
        if items.is_empty() {
            queue.turns.push_back(namespace.clone());
        }
        items.push_back(Waiting { item, since: now });
        queue.waiting += 1;
        metrics::queue_depth_changed(self.name, lane.name(), 1);
    }

    pub fn waiting(&self) -> usize {
        self.lanes.iter().map(|lane| lane.waiting).sum()
    }

    pub fn waiting_in(&self, lane: Lane) -> usize {
        self.lanes[lane as usize].waiting
    }

    pub fn waiting_of(&self, namespace: &str, lane: Lane) -> usize {
        self.lanes[lane as usize].by_namespace.get(namespace).map_or(0, VecDeque::len)
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.iter().all(|lane| lane.waiting == 0 && lane.running == 0)
    }

    /// The next item, if a worker is free for it.
    pub fn pop(&mut self, now: Instant) -> Option<(T, Permit)> {
        let mut order = Lane::ALL;
        if self.served % REVERSED_TURN == REVERSED_TURN - 1 {
            order.reverse();
        }
        for lane in order {
            if self.has_worker_for(lane)
                && let Some(next) = self.pop_from(lane, now)
            {
                return Some(next);
            }
        }
        None
    }

    /// A quarter of the workers stay free for urgent work, and routine work gets an eighth at most.
    fn has_worker_for(&self, lane: Lane) -> bool {
        let [urgent, new, backlog, routine] = self.lanes.each_ref().map(|lane| lane.running);
        let has_any = urgent + new + backlog + routine < self.workers;
        let has_unreserved = has_any && new + backlog + routine < (self.workers * 3).div_ceil(4);
        match lane {
            Lane::Urgent => has_any,
            Lane::New | Lane::Backlog => has_unreserved,
            Lane::Routine => has_unreserved && routine < self.workers.div_ceil(8),
        }
    }

    /// Takes from the first namespace that uses less than half of the workers.
    fn pop_from(&mut self, lane: Lane, now: Instant) -> Option<(T, Permit)> {
        let queue = &mut self.lanes[lane as usize];
        let running = |namespace| self.running_by_namespace.get(namespace).copied().unwrap_or(0);
        let turn = queue.turns.iter().position(|namespace| running(namespace) < self.workers.div_ceil(2))?;
        let namespace = queue.turns.remove(turn)?;
        let items = queue.by_namespace.get_mut(&namespace)?;
        let Waiting { item, since } = items.pop_front()?;
        if items.is_empty() {
            queue.by_namespace.remove(&namespace);
        } else {
            queue.turns.push_back(namespace.clone());
        }
        queue.waiting -= 1;
        queue.running += 1;
        self.served = self.served.wrapping_add(1);
        *self.running_by_namespace.entry(namespace.clone()).or_default() += 1;
        metrics::queue_depth_changed(self.name, lane.name(), -1);
        metrics::queue_waited(self.name, lane.name(), now - since);
        Some((item, Permit { lane, namespace }))
    }

    pub fn release(&mut self, permit: Permit) {
        self.lanes[permit.lane as usize].running -= 1;
        if let Some(count) = self.running_by_namespace.get_mut(&permit.namespace) {
            *count -= 1;
            if *count == 0 {
                self.running_by_namespace.remove(&permit.namespace);
            }
        }
    }
}

/// Work that still waits is dropped with its queue when this replica stops leading.
impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        for lane in Lane::ALL {
            let waiting = self.lanes[lane as usize].waiting;
            if waiting > 0 {
                metrics::queue_depth_changed(self.name, lane.name(), -(waiting as i64));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(queue: &mut Queue<&'static str>, lane: Lane, namespace: &'static str, count: usize) {
        for _ in 0..count {
            queue.push(lane, &namespace.into(), namespace, Instant::now());
        }
    }

    fn start_all(queue: &mut Queue<&'static str>) -> Vec<&'static str> {
        std::iter::from_fn(|| queue.pop(Instant::now())).map(|(item, _)| item).collect()
    }

    #[test]
    fn a_backlog_of_routine_and_new_work_leaves_workers_for_a_repair() {
        let mut queue = Queue::new("test", 32);
        fill(&mut queue, Lane::Routine, "refresh", 1000);
        assert_eq!(start_all(&mut queue).len(), 4);
        fill(&mut queue, Lane::New, "a", 1000);
        fill(&mut queue, Lane::New, "b", 1000);
        assert_eq!(start_all(&mut queue).len(), 20);
        fill(&mut queue, Lane::Urgent, "repair", 1);
        assert_eq!(start_all(&mut queue), ["repair"]);
    }

    #[test]
    fn one_namespace_takes_neither_every_worker_nor_every_turn() {
        let mut queue = Queue::new("test", 8);
        fill(&mut queue, Lane::Urgent, "big", 1000);
        fill(&mut queue, Lane::Urgent, "small", 1);
        assert_eq!(start_all(&mut queue), ["big", "small", "big", "big", "big"]);
    }

    #[test]
    fn a_new_object_passes_the_backlog_of_its_own_namespace() {
        let mut queue = Queue::new("test", 1);
        fill(&mut queue, Lane::Backlog, "apps", 1000);
        queue.push(Lane::New, &"apps".into(), "latecomer", Instant::now());
        assert_eq!(start_all(&mut queue), ["latecomer"]);
    }

    #[test]
    fn routine_work_is_not_starved() {
        let mut queue = Queue::new("test", 1);
        fill(&mut queue, Lane::Urgent, "urgent", 100);
        fill(&mut queue, Lane::Routine, "routine", 1);
        let mut next = || {
            let (item, permit) = queue.pop(Instant::now())?;
            queue.release(permit);
            Some(item)
        };
        assert!((0..8).any(|_| next() == Some("routine")));
    }
}
