//! The annotations that ask for a rotation (`rotate`, `rotate.<source>` and `revoke`), or take one back.

mod cancel;
mod undo;

use super::{effects::Effects, input::Input};
use crate::{
    api::{
        Outcome, RequestStatus, Role, SecretSourceSpec, X509,
        annotations::{
            CANCEL, LONGEST_VALUE, REFRESH, REQUEST_PREFIX, REVOKE, ROTATE, ROTATE_SOURCE, UNDO_SOURCE,
            requested_source, shown_value,
        },
    },
    model::{
        Listed, digests,
        state::{PastRequest, RotationRequest, State},
    },
};

/// How many values of one annotation are remembered.
const REMEMBERED: usize = 32;

/// What a request comes to under the current spec.
#[derive(Debug, PartialEq)]
struct Verdict<'a> {
    /// Sources whose root is replaced.
    roots: Vec<&'a str>,
    /// Sources that get new material under the root that they have.
    others: Vec<&'a str>,
    outcome: Outcome,
    message: Option<String>,
}

impl<'a> Verdict<'a> {
    fn accepted(roots: Vec<&'a str>, others: Vec<&'a str>) -> Self {
        Self { roots, others, outcome: Outcome::Accepted, message: None }
    }

    fn declined(outcome: Outcome, message: String) -> Self {
        Self { roots: Vec::new(), others: Vec::new(), outcome, message: Some(message) }
    }

    fn names(&self, source: &str) -> bool {
        self.roots.contains(&source) || self.others.contains(&source)
    }
}

fn judge<'a>(spec: &'a SecretSourceSpec, state: &State, request: &str) -> Verdict<'a> {
    if let Some(source) = request.strip_prefix(ROTATE_SOURCE) {
        return judge_one_source(spec, state, source);
    }
    if let Some(source) = request.strip_prefix(UNDO_SOURCE) {
        return judge_undo(spec, state, source);
    }
    let is_own = |root: &&str| spec.sources.get(*root).is_some_and(|source| source.is_made_here());
    let (own, supplied): (Vec<_>, Vec<_>) = spec.roots().partition(is_own);
    if request == CANCEL {
        if own.is_empty() {
            let advice = "put a supplied CA back where it is kept, and use undo.<source> for a password or a key";
            return Verdict::declined(Outcome::Ignored, format!("there is no root of ours to withdraw; {advice}"));
        }
        return Verdict::accepted(own, Vec::new());
    }
    let mut verdict = Verdict::accepted(own, Vec::new());
    if request == ROTATE {
        for (name, source) in &spec.sources {
            if source.issuer().is_some_and(|issuer| supplied.contains(&issuer)) {
                verdict.others.push(name);
            }
        }
    } else if !supplied.is_empty() {
        let advice = "replace it where it is kept, and set rotation.overlap to 0s to drop the old one early";
        verdict.message = Some(format!("the root of {} is not ours to revoke; {advice}", Listed(&supplied)));
        if verdict.roots.is_empty() {
            verdict.outcome = Outcome::Refused;
        }
        return verdict;
    }
    if verdict.roots.is_empty() && verdict.others.is_empty() {
        let advice = format!("use {REQUEST_PREFIX}{ROTATE_SOURCE}<source> for a password or a key");
        return Verdict::declined(Outcome::Ignored, format!("there is no CA or certificate to rotate; {advice}"));
    }
    verdict
}

fn judge_one_source<'a>(spec: &'a SecretSourceSpec, state: &State, name: &str) -> Verdict<'a> {
    let Some((name, source)) = spec.sources.get_key_value(name) else {
        return Verdict::declined(Outcome::Refused, format!("there is no source called {name}"));
    };
    match source.role() {
        Role::X509(X509::Ca(ca)) if ca.issuer.is_none() => Verdict::accepted(vec![name], Vec::new()),
        Role::X509(_) | Role::Generated(_) | Role::Leased(_) => Verdict::accepted(Vec::new(), vec![name]),
        // The request lets it rotate to a CA that it has had before, if that is what it holds now.
        Role::Fetched(_) | Role::RemoteIssuer(_) if state.has_former_cas(name) => {
            Verdict::accepted(Vec::new(), vec![name])
        }
        Role::Fetched(_) | Role::RemoteIssuer(_) => {
            let advice = format!("change it there, and set {REQUEST_PREFIX}{REFRESH} to read it now");
            Verdict::declined(Outcome::Ignored, format!("source {name} is made elsewhere; {advice}"))
        }
    }
}

fn judge_undo<'a>(spec: &'a SecretSourceSpec, state: &State, name: &str) -> Verdict<'a> {
    match spec.sources.get_key_value(name) {
        Some((name, source)) if matches!(source.role(), Role::Generated(_)) || source.persist_path().is_some() => {
            Verdict::accepted(Vec::new(), vec![name])
        }
        Some((_, source)) if matches!(source.role(), Role::X509(_) | Role::Leased(_)) => {
            let advice = format!("before the switch, {REQUEST_PREFIX}{CANCEL} withdraws a new root");
            Verdict::declined(Outcome::Ignored, format!("source {name} is no password or key; {advice}"))
        }
        _ => judge_one_source(spec, state, name),
    }
}

/// An annotation's value as the state remembers it.
fn remembered(value: &str) -> String {
    if value.len() > LONGEST_VALUE { digests::request_value(value) } else { value.into() }
}

/// Remembers each new value of an annotation, and notes in the state which sources it asks new material for.
pub fn accept(input: &Input, state: &mut State) -> Effects {
    let (spec, mut effects) = (input.spec, Effects::default());
    for (request, value) in &input.observed.requests {
        // A request for a source that is not there yet stays open.
        let names_no_source = requested_source(request).is_some_and(|name| !spec.sources.contains_key(name));
        let past = PastRequest::from(remembered(value));
        let is_known = state.requests.get(request).is_some_and(|recent| recent.contains(&past));
        if request == REFRESH || names_no_source || is_known {
            continue;
        }
        let recent = state.requests.entry(request.clone()).or_default();
        recent.drain(..recent.len().saturating_sub(REMEMBERED - 1));
        recent.push(past);
        if input.is_recovering() {
            recent.push(PastRequest::Recovery);
        }

        let verdict = judge(spec, state, request);
        let is_affected = |name: &&String| spec.lineage(name).any(|source| verdict.names(source));
        let affected: Vec<_> = spec.sources.keys().filter(is_affected).collect();
        // A value that is there from the start counts as handled. So does one that a recovery finds: whether it
        // was handled is unknown, and rotating twice is the greater harm.
        let acts = input.stored.is_some() && !input.is_recovering() && verdict.outcome == Outcome::Accepted;
        if acts {
            let annotation = Some(format!("{request}={}", remembered(value)));
            let wanted = RotationRequest { annotation, revoke: request == REVOKE };
            let outcome = if request == CANCEL {
                cancel::run(input, state, &mut effects, &verdict.roots)
            } else if let Some(source) = request.strip_prefix(UNDO_SOURCE) {
                undo::run(input, state, source, wanted)
            } else {
                state.lost.retain(|source| !affected.contains(&source));
                note_request(state, &verdict, &wanted);
                Ok(())
            };
            if let Err(why) = outcome {
                state.requests.entry(request.clone()).or_default().push(PastRequest::Refusal(why));
                continue;
            }
        }
        for source in &affected {
            state.handled.insert(source.to_string(), shown_value(value));
        }
    }
    effects
}

fn note_request(state: &mut State, verdict: &Verdict, request: &RotationRequest) {
    for source in &verdict.others {
        state.requested.insert(source.to_string(), request.clone());
    }
    for root in &verdict.roots {
        let Some(authority) = state.authorities.get_mut(*root) else {
            state.requested.insert(root.to_string(), request.clone());
            continue;
        };
        // A `rotate` must not cancel a `revoke` that has not been served yet.
        let revoke = request.revoke || authority.is_asked_to_revoke();
        authority.requested = Some(RotationRequest { revoke, ..request.clone() });
    }
}

/// What became of each annotation.
pub fn statuses(input: &Input, state: &State) -> Vec<RequestStatus> {
    let mut statuses = Vec::new();
    for (request, value) in &input.observed.requests {
        let recent = state.requests.get(request).map_or(&[][..], Vec::as_slice);
        let past = PastRequest::from(remembered(value));
        let verdict = match recent {
            [.., last, PastRequest::Refusal(why)] if *last == past => Verdict::declined(Outcome::Refused, why.clone()),
            _ => judge(input.spec, state, request),
        };
        let Verdict { outcome, message, .. } = match verdict {
            _ if request == REFRESH => Verdict::accepted(Vec::new(), Vec::new()),
            verdict if verdict.outcome != Outcome::Accepted || recent.last() == Some(&past) => verdict,
            _ if recent.contains(&past) => {
                Verdict::declined(Outcome::Ignored, "this value counts as handled already; use a new one".into())
            }
            // The state has refused the write that would have accepted it.
            _ => continue,
        };
        statuses.push(RequestStatus { name: request.clone(), value: shown_value(value), outcome, message });
    }
    statuses
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::fixture::Fixture;

    fn spec(sources: &[&str]) -> Value {
        let all = json!({
            "pw": {"password": {}},
            "root": {"ca": {}},
            "leaf": {"certificate": {"issuer": "root", "services": ["a"]}},
            "given": {"secret": {"name": "ca"}},
            "under": {"certificate": {"issuer": "given", "services": ["a"]}},
        });
        let sources: serde_json::Map<_, _> = sources.iter().map(|name| (name.to_string(), all[name].clone())).collect();
        json!({"sources": sources, "secrets": []})
    }

    #[test]
    fn a_request_names_the_sources_that_are_ours_to_replace() {
        use Outcome::*;
        let cases = [
            ("pw root leaf given under", "rotate", Accepted, "root", "under"),
            ("pw root leaf given under", "revoke", Accepted, "root", ""),
            ("given under", "revoke", Refused, "", ""),
            ("pw", "rotate", Ignored, "", ""),
            ("pw", "rotate.pw", Accepted, "", "pw"),
            ("root leaf", "rotate.root", Accepted, "root", ""),
            ("root leaf", "rotate.leaf", Accepted, "", "leaf"),
            ("given under", "rotate.given", Ignored, "", ""),
            ("pw", "rotate.other", Refused, "", ""),
            ("pw root leaf given under", "cancel", Accepted, "root", ""),
            ("pw given under", "cancel", Ignored, "", ""),
            ("pw", "undo.pw", Accepted, "", "pw"),
            ("root leaf", "undo.root", Ignored, "", ""),
            ("given under", "undo.given", Ignored, "", ""),
            ("pw", "undo.other", Refused, "", ""),
        ];
        for (sources, request, outcome, roots, others) in cases {
            let spec = serde_json::from_value(spec(&Vec::from_iter(sources.split(' ')))).unwrap();
            let verdict = judge(&spec, &State::new().unwrap(), request);
            let found = (verdict.outcome, verdict.roots.join(" "), verdict.others.join(" "));
            assert_eq!(found, (outcome, roots.into(), others.into()), "{request} on {sources}");
        }
    }

    #[test]
    fn each_value_acts_once_and_one_that_is_there_from_the_start_never() {
        let cases: [(Option<&[&str]>, bool, Outcome); 4] = [
            (None, false, Outcome::Accepted),
            (Some(&[]), true, Outcome::Accepted),
            (Some(&["1"]), false, Outcome::Accepted),
            (Some(&["1", "2"]), false, Outcome::Ignored),
        ];
        for (earlier, acts, outcome) in cases {
            let mut fixture = Fixture::new(spec(&["pw"]));
            fixture.observed.requests.insert("rotate.pw".into(), "1".into());
            if let Some(earlier) = earlier {
                let earlier = earlier.iter().map(|value| value.to_string().into()).collect();
                fixture.store(|state| state.requests = [("rotate.pw".into(), earlier)].into());
            }
            fixture.step(|input, state| {
                assert!(accept(input, state).events.is_empty());
                assert_eq!(state.requested.contains_key("pw"), acts, "{earlier:?}");
                assert_eq!(statuses(input, state)[0].outcome, outcome, "{earlier:?}");
            });
        }
    }
}
