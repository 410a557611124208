//! Whether this replica can see the cluster. `/readyz`, the metric and the decision to keep the Lease all ask here.
//!
//! A view is current only for a while after it was last confirmed. So whatever keeps a watch from confirming it counts,
//! whether or not it is ever reported as an error.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::sync::lock;

/// Long enough to find a silent watch and to confirm its replacement.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(25);
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Nothing works without it. A replica that cannot see it is not ready, and must not lead.
    Essential,
    /// Only the metric shows it, so that one kind's trouble does not stop all other work.
    Optional,
}

#[derive(Clone, Default)]
pub struct Visibility {
    views: Arc<Mutex<Vec<Weak<View>>>>,
}

/// What we see of one resource. It counts until it is dropped.
pub struct View {
    resource: &'static str,
    need: Need,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
enum State {
    CurrentUntil(Instant),
    Lost,
    /// The cluster does not offer it to us, and we can do without.
    NotOffered,
}

impl View {
    pub fn confirm(&self) {
        *lock(&self.state) = State::CurrentUntil(Instant::now() + CONFIRMATION_LASTS);
    }

    /// Makes the last confirmation last longer.
    pub fn extend(&self, by: Duration) {
        if let State::CurrentUntil(end) = &mut *lock(&self.state) {
            *end += by;
        }
    }

    pub fn lose(&self) {
        *lock(&self.state) = State::Lost;
    }

    /// The resource is absent or forbidden. For an optional one that is a way to install, and no fault.
    pub fn not_offered(&self) {
        if self.need == Need::Optional {
            *lock(&self.state) = State::NotOffered;
        }
    }

    /// `None` if it is not offered.
    fn is_current(&self, now: Instant) -> Option<bool> {
        match *lock(&self.state) {
            State::CurrentUntil(end) => Some(now < end),
            State::Lost => Some(false),
            State::NotOffered => None,
        }
    }
}

impl Visibility {
    /// A new view has as long for its first confirmation as for any other.
    pub fn track(&self, resource: &'static str, need: Need) -> Arc<View> {
        let view = Arc::new(View { resource, need, state: Mutex::new(State::Lost) });
        view.confirm();
        let mut views = lock(&self.views);
        views.retain(|view| view.strong_count() > 0);
        views.push(Arc::downgrade(&view));
        view
    }

    pub fn sees_essentials(&self, now: Instant) -> bool {
        self.views().iter().all(|view| view.need == Need::Optional || view.is_current(now) == Some(true))
    }

    /// Waits until an essential view is no longer current.
    pub async fn lost(&self) {
        while self.sees_essentials(Instant::now()) {
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// In Prometheus' text format.
    pub(super) fn render(&self, text: &mut String, now: Instant) -> fmt::Result {
        const NAME: &str = "secretsource_cluster_visible";
        writeln!(text, "# HELP {NAME} Whether what this replica sees of a resource is known to be current.")?;
        writeln!(text, "# TYPE {NAME} gauge")?;
        // A view that is being replaced may still be there, and a series must not appear twice.
        let views = self.views();
        let latest: BTreeMap<_, _> = views.iter().map(|view| (view.resource, view.is_current(now))).collect();
        for (resource, is_current) in latest {
            if let Some(is_current) = is_current {
                writeln!(text, "{NAME}{{resource=\"{resource}\"}} {}", u8::from(is_current))?;
            }
        }
        Ok(())
    }

    fn views(&self) -> Vec<Arc<View>> {
        lock(&self.views).iter().filter_map(Weak::upgrade).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(visibility: &Visibility, now: Instant) -> Vec<String> {
        let mut text = String::new();
        visibility.render(&mut text, now).unwrap();
        text.lines().filter_map(|line| line.strip_prefix("secretsource_cluster_visible")).map(Into::into).collect()
    }

    #[test]
    fn an_essential_view_that_is_not_confirmed_runs_out_and_counts_until_it_is_dropped() {
        let (visibility, start) = (Visibility::default(), Instant::now());
        let secrets = visibility.track("secrets", Need::Essential);
        assert!(visibility.sees_essentials(start));
        assert_eq!(samples(&visibility, start), [r#"{resource="secrets"} 1"#]);

        secrets.not_offered();
        let later = Instant::now() + CONFIRMATION_LASTS;
        assert!(!visibility.sees_essentials(later));
        assert_eq!(samples(&visibility, later), [r#"{resource="secrets"} 0"#]);
        drop(secrets);
        assert!(visibility.sees_essentials(later));
    }

    #[test]
    fn only_a_view_that_is_not_lost_can_be_extended() {
        let visibility = Visibility::default();
        let secrets = visibility.track("secrets", Need::Essential);
        secrets.extend(CONFIRMATION_LASTS);
        assert!(visibility.sees_essentials(Instant::now() + CONFIRMATION_LASTS));
        secrets.lose();
        secrets.extend(CONFIRMATION_LASTS);
        assert!(!visibility.sees_essentials(Instant::now()));
    }

    #[test]
    fn an_optional_view_shows_only_in_the_metric_and_not_at_all_if_it_is_not_offered() {
        let (visibility, now) = (Visibility::default(), Instant::now());
        let [lost, absent] = ["configmaps", "apiservices"].map(|resource| visibility.track(resource, Need::Optional));
        lost.lose();
        absent.not_offered();
        assert!(visibility.sees_essentials(now));
        assert_eq!(samples(&visibility, now), [r#"{resource="configmaps"} 0"#]);
    }
}
