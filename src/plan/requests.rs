//! The annotations that ask for a rotation.

use super::planner::Planner;
use crate::{
    api::{
        Outcome, RequestStatus, Source,
        annotations::{REFRESH, REQUEST_PREFIX, REVOKE, ROTATE, ROTATE_SOURCE},
    },
    model::{Listed, state::Ask},
};

/// How many values of one annotation are remembered.
const REMEMBERED: usize = 32;
/// Remembered after a value that a recovery found, so that it is not reported as the one just accepted.
const AFTER_RECOVERY: &str = "\0recovered";
const LONGEST_VALUE: usize = 253;

/// What a request comes to under the current spec.
#[derive(Default)]
struct Verdict<'a> {
    /// Sources whose root is replaced.
    roots: Vec<&'a str>,
    /// Sources that get new material under the root they have.
    others: Vec<&'a str>,
    refused: bool,
    message: Option<String>,
}

fn shown(value: &str) -> String {
    value.chars().take(LONGEST_VALUE).collect()
}

fn remembered(value: &str) -> String {
    if value.len() > LONGEST_VALUE { crate::model::digests::request_value(value) } else { value.into() }
}

impl<'a> Planner<'a> {
    fn is_own_root(&self, name: &str) -> bool {
        self.spec
            .sources
            .get(name)
            .is_some_and(|source| matches!(source, Source::Ca(_) | Source::Certificate(_)) && source.issuer().is_none())
    }

    fn judge(&self, request: &str) -> Verdict<'a> {
        let spec = self.spec;
        let mut verdict = Verdict::default();
        if let Some(name) = request.strip_prefix(ROTATE_SOURCE) {
            match spec.sources.get_key_value(name) {
                Some((name, Source::Ca(ca))) if ca.issuer.is_none() => verdict.roots.push(name),
                Some((name, source)) if source.is_made_here() || matches!(source, Source::VaultLease(_)) => {
                    verdict.others.push(name);
                }
                Some(_) => {
                    let advice = format!("change it there, and set {REQUEST_PREFIX}{REFRESH} to read it now");
                    verdict.message = Some(format!("source {name} is made elsewhere; {advice}"));
                }
                None => (verdict.refused, verdict.message) = (true, Some(format!("there is no source called {name}"))),
            }
            return verdict;
        }
        let (own, supplied): (Vec<_>, Vec<_>) = spec.roots().partition(|root| self.is_own_root(root));
        verdict.roots = own;
        if request == ROTATE {
            let under_supplied =
                spec.sources.iter().filter(|(_, source)| source.issuer().is_some_and(|i| supplied.contains(&i)));
            verdict.others.extend(under_supplied.map(|(name, _)| name.as_str()));
        } else if !supplied.is_empty() {
            verdict.refused = verdict.roots.is_empty();
            let advice = "replace it where it is kept, and set rotation.overlap to 0s to drop the old one early";
            verdict.message = Some(format!("the root of {} is not ours to revoke; {advice}", Listed(&supplied)));
        }
        if verdict.roots.is_empty() && verdict.others.is_empty() && verdict.message.is_none() {
            let advice = format!("use {REQUEST_PREFIX}{ROTATE_SOURCE}<source> for a password or a key");
            verdict.message = Some(format!("there is no CA or certificate to rotate; {advice}"));
        }
        verdict
    }

    /// Remembers each new value, and turns it into asks unless it was there from the start.
    pub(super) fn take_requests(&mut self) {
        // Whether a value was handled is unknown after a recovery, and rotating twice is the greater harm.
        let from_the_start = self.stored.is_none() || self.recovering;
        for (request, value) in self.seen.requests.iter().filter(|(request, _)| *request != REFRESH) {
            let key = remembered(value);
            let known = request.strip_prefix(ROTATE_SOURCE).is_none_or(|name| self.spec.sources.contains_key(name));
            if !known || self.state.requests.get(request).is_some_and(|recent| recent.contains(&key)) {
                continue;
            }
            let ask = Ask { request: Some(format!("{request}={key}")), revoke: request == REVOKE };
            let recent = self.state.requests.entry(request.clone()).or_default();
            recent.drain(..recent.len().saturating_sub(REMEMBERED - 1));
            recent.push(key);
            if self.recovering {
                recent.push(AFTER_RECOVERY.into());
            }

            let Verdict { roots, others, .. } = self.judge(request);
            let asked = |name: &str| roots.contains(&name) || others.contains(&name);
            let reached: Vec<_> = self.spec.sources.keys().filter(|name| self.spec.lineage(name).any(asked)).collect();
            self.state.handled.extend(reached.iter().map(|name| (name.to_string(), shown(value))));
            if from_the_start {
                continue;
            }
            reached.iter().for_each(|name| _ = self.state.lost.remove(*name));
            self.state.asked.extend(others.iter().map(|name| (name.to_string(), ask.clone())));
            for root in roots {
                if let Some(authority) = self.state.authorities.get_mut(root) {
                    let revoke = ask.revoke || authority.asked.as_ref().is_some_and(|earlier| earlier.revoke);
                    authority.asked = Some(Ask { revoke, ..ask.clone() });
                } else {
                    self.state.asked.insert(root.into(), ask.clone());
                }
            }
        }
    }

    pub(super) fn request_statuses(&self) -> Vec<RequestStatus> {
        let status = |(request, value): (&String, &String)| {
            let recent = self.state.requests.get(request).map_or(&[][..], Vec::as_slice);
            let key = remembered(value);
            let (outcome, message) = match self.judge(request) {
                _ if request == REFRESH => (Outcome::Accepted, None),
                Verdict { refused: true, message, .. } => (Outcome::Refused, message),
                Verdict { roots, others, message, .. } if roots.is_empty() && others.is_empty() => {
                    (Outcome::Ignored, message)
                }
                _ if recent.last() == Some(&key) => (Outcome::Accepted, self.judge(request).message),
                _ if recent.contains(&key) => {
                    (Outcome::Ignored, Some("this value counts as handled already; use a new one".into()))
                }
                // The state refused the write that would have taken it up.
                _ => return None,
            };
            Some(RequestStatus { name: request.clone(), value: shown(value), outcome, message })
        };
        self.seen.requests.iter().filter_map(status).collect()
    }
}
