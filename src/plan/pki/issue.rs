//! Leaves and intermediates: when they are issued, and by whom.

use super::{
    gate::Gate,
    parse,
    settings::{Settings, is_from_the_future},
    sign,
    signer::{self, Issuers, Signer},
    succession,
};
use crate::{
    api::{TLS_CRT, TLS_KEY},
    material::{BACKDATE, Certificate, Fields},
    model::{
        Class, Fault, Reason,
        state::{Issued, Pair, State},
    },
    plan::{
        effects::{Effects, Problems},
        input::Input,
        sources::persist::{self, Persist, Want},
        time::after,
    },
};

/// One leaf or intermediate of the spec.
struct Subject<'a> {
    name: &'a str,
    root: &'a str,
    settings: Settings,
    persist_path: Option<&'a str>,
}

/// A new certificate, and the root that it chains to.
struct Signed {
    pair: Pair,
    anchor: Certificate,
}

pub fn run(input: &Input, state: &mut State, earlier: &Problems) -> Effects {
    // A certificate fails if its issuer does, so it must see the problems of this step too. Issuers come first.
    let mut effects = Effects { problems: earlier.clone(), ..Effects::default() };
    let mut sources: Vec<_> = input.spec.sources.iter().collect();
    sources.sort_by_key(|(name, _)| input.spec.lineage(name).count());
    for (name, source) in sources {
        let Some(settings) = Settings::of_issued(input.observed, name) else { continue };
        succession::inherit_published(input, state, &effects.problems, name);
        succession::follow_root(input, state, name);
        let mut subject =
            Subject { name, root: Issuers::of(input.spec, name).root, settings, persist_path: source.persist_path() };
        if effects.problems.may_make(state, name)
            && let Err(fault) = update(input, state, &mut effects, &mut subject)
        {
            effects.source_failed(name, fault);
        }
    }
    effects
}

fn update(input: &Input, state: &mut State, effects: &mut Effects, subject: &mut Subject) -> Result<(), Fault> {
    let Subject { name, root, .. } = *subject;
    let Some(authority) = state.authorities.get(root) else {
        return Err(signer::issuer_fault(&effects.problems, root));
    };
    let signer = Signer::of(input.spec, state, name);
    let current = state.issued.get(name);
    let must_move = current.is_some_and(|current| !authority.active.anchors.contains(&current.anchor));
    let mut is_needed = match current {
        None => is_needed_at_first(input, state, name),
        Some(current) => check_reissue(input, state, effects, subject, current, signer.as_ref()) || must_move,
    };
    let gate = Gate::new(input, state, name, &subject.settings);
    if let Some(current) = current.filter(|current| current.pair.made_for == subject.settings.made_for) {
        let flaws = gate.flaws(current);
        if is_needed || state.requested.contains_key(name) {
            subject.settings.inherited_flaws = flaws;
        } else if !flaws.is_empty() && signer.as_ref().is_some_and(|signer| gate.would_replace(current, signer)) {
            subject.settings.is_optional = true;
            is_needed = true;
        }
    }
    let want = Want::new(state.requested.get(name), is_needed);

    let is_valid = current.is_some_and(|current| current.pair.certificate().not_after() > input.now);
    if must_move && authority.receiving && is_valid {
        // An issuer that could not sign then is reported, or asked to renew itself, already now.
        signer::ready(input, state, &effects.problems, name)?;
        return Err(Fault::pending("waiting until its new root is trusted"));
    }
    let signed = match subject.persist_path {
        None if want == Want::Nothing => None,
        None => match sign_new(input, state, effects, subject) {
            // The stored certificate stays in use, and the gate's review reports its flaw.
            Err(fault) if subject.settings.is_optional && fault.class == Class::Stalled && !fault.is_denial() => None,
            result => Some(result?),
        },
        Some(path) => take_persisted(input, state, effects, subject, path, want)?,
    };
    let Some(Signed { pair, anchor }) = signed else { return Ok(()) };

    let issued = Issued { pair, anchor, root: Some(root.into()), signer: signer.map(|signer| signer.fingerprint()) };
    if state.issued.insert(name.into(), issued).is_some() {
        effects.announce(Reason::Reissued, format!("source {name} has a new certificate"));
    }
    effects.notes.outdated.remove(name);
    state.requested.remove(name);
    Ok(())
}

/// An intermediate that only adopted certificates name is not made before one of them, or a Secret, needs it.
fn is_needed_at_first(input: &Input, state: &State, name: &str) -> bool {
    !has_only_adopted_below(input, state, name) || input.needs_field(name, TLS_CRT) || input.needs_field(name, TLS_KEY)
}

fn has_only_adopted_below(input: &Input, state: &State, name: &str) -> bool {
    input.spec.is_issuer(name)
        && input.spec.issued_by(name).all(|child| match state.issued.get(child) {
            Some(issued) => issued.signer.is_none(),
            None => has_only_adopted_below(input, state, child),
        })
}

/// Whether a new certificate is due, for any cause. Also notes for the status what it finds.
fn check_reissue(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    subject: &Subject,
    current: &Issued,
    signer: Option<&Signer>,
) -> bool {
    let is_edited = current.pair.made_for != subject.settings.made_for;
    if is_edited {
        effects.notes.outdated.insert(subject.name.into());
    }
    let has_new_signer = current.signer != signer.map(Signer::fingerprint);
    let lacks_needed_key = current.pair.key.is_none() && input.needs_field(subject.name, TLS_KEY);
    check_renewal(input, state, effects, subject, &current.pair, signer)
        || is_edited
        || has_new_signer
        || lacks_needed_key
}

/// Whether a certificate is due, and a new one would last longer than it does. Also notes its renewal time,
/// for the status and as a time to wake up.
fn check_renewal(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    subject: &Subject,
    pair: &Pair,
    signer: Option<&Signer>,
) -> bool {
    let Subject { name, root, .. } = *subject;
    let renewal = subject.settings.renewal_time(pair);
    let is_due = effects.is_due_else_wake(renewal, input.now) || is_from_the_future(pair, input.now);
    let issuer_end = signer.filter(|signer| signer.has_key()).map(Signer::not_after);
    let is_cut_short = |end: &_| pair.certificate().not_after() >= *end && pair.issued_at <= after(input.now, BACKDATE);
    let Some(issuer_end) = issuer_end.filter(is_cut_short) else {
        effects.notes.renewals.insert(name.into(), renewal);
        return is_due;
    };

    // It ends with its CA. Under a root of ours, it is renewed when that root is.
    if let (Some(root_settings), Some(authority)) =
        (Settings::of_root(input.observed, root), state.authorities.get(root))
    {
        effects.notes.renewals.insert(name.into(), root_settings.renewal_time(&authority.active.pair));
    }
    if is_due && !input.is_made_here(root) {
        let message = format!(
            "source {name} cannot be renewed past {issuer_end}, when its CA expires; replace the CA of source {root}"
        );
        effects.notes.degraded.push(Fault::waiting(Reason::IssuerExpiring, message));
    }
    false
}

fn sign_new(input: &Input, state: &mut State, effects: &mut Effects, subject: &Subject) -> Result<Signed, Fault> {
    let signer = signer::ready(input, state, &effects.problems, subject.name)?;
    let mut settings = subject.settings.clone();
    settings.profile = Gate::new(input, state, subject.name, &subject.settings).request(&signer)?;
    let pair = sign::under(input, state, effects, subject.name, &settings, &signer)?;
    Ok(Signed { pair, anchor: signer.anchor })
}

/// The intermediate at a `persist` path, if it is new to us. One under another root is left to the cluster that is
/// further on in a rotation, unless we need one now.
fn take_persisted(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    subject: &Subject,
    path: &str,
    want: Want,
) -> Result<Option<Signed>, Fault> {
    let make = |state: &mut State, effects: &mut Effects, _: Option<&Fields>| {
        let Signed { pair, anchor } = sign_new(input, state, effects, subject)?;
        Ok(parse::persisted_fields(&pair, &anchor).unwrap_or_default())
    };
    let source = subject.name;
    let local = state.issued.get(source).and_then(|issued| parse::persisted_fields(&issued.pair, &issued.anchor));
    let settled = settled_anchor(state, subject).cloned();
    let takes_at_once = &|held: &Fields| {
        let found = parse::signing_root(held, subject.settings.made_for.clone(), input.now);
        found.is_ok_and(|found| settled.as_ref().is_some_and(|anchor| found.anchors.contains(anchor)))
    };
    let job = Persist { source, path, local: local.clone(), want: want.clone(), takes_at_once };
    let held = persist::sync(input, state, effects, job, make)?;
    if parse::is_same_ca(local.as_ref(), &held.fields) {
        if held.is_wanted {
            state.requested.remove(source);
        }
        return Ok(None);
    }

    let found = parse::signing_root(&held.fields, subject.settings.made_for.clone(), input.now);
    let found = found.map_err(|fault| persist::at_path(fault, path))?;
    if !held.is_wanted {
        return Ok(None);
    }
    let is_active = |anchor: &Certificate| {
        state.authorities.get(subject.root).is_some_and(|set| set.active.anchors.contains(anchor))
    };
    if let Some(anchor) = found.anchors.into_iter().find(is_active) {
        return Ok(Some(Signed { pair: found.pair, anchor }));
    }
    if want != Want::Nothing {
        let replace = Persist { source, path, local: Some(held.fields), want: Want::Another, takes_at_once };
        persist::sync(input, state, effects, replace, make)?;
    }
    Ok(None)
}

/// The root of an intermediate, if that is still the active one. Otherwise the path may rightly hold an intermediate
/// that was left there for its root.
fn settled_anchor<'s>(state: &'s State, subject: &Subject) -> Option<&'s Certificate> {
    let anchor = &state.issued.get(subject.name)?.anchor;
    state.authorities.get(subject.root)?.active.anchors.contains(anchor).then_some(anchor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::state::{MadeFor, RotationRequest},
        plan::fixture::{Fixture, at, authority},
    };

    #[test]
    fn a_leaf_is_reissued_for_a_cause_and_only_from_a_root_that_is_trusted() {
        type Edit = fn(&mut State);
        fn leaf(state: &mut State) -> &mut Issued {
            state.issued.get_mut("tls").unwrap()
        }
        // The leaf was issued from A. The columns: the roots now, what else has happened, and the outcome.
        let cases: [(&str, Edit, &str); 9] = [
            ("A", |_| (), "kept"),
            ("A +B", |_| (), "kept"),
            ("B -A", |_| (), "reissued"),
            ("B -A receiving", |_| (), "waiting until its new root is trusted"),
            ("X -A", |_| (), "its issuer ca expired"),
            ("A", |state| leaf(state).pair.made_for = MadeFor::Unknown, "reissued"),
            ("A", |state| leaf(state).pair.key = None, "reissued"),
            ("A", |state| leaf(state).pair.issued_at = at(-3 * 3600), "reissued"),
            ("A", |state| state.requested = [("tls".into(), RotationRequest::default())].into(), "reissued"),
        ];
        let tls = json!({"certificate": {"issuer": "ca", "services": ["web"], "duration": "1h"}});
        let fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}, "tls": tls}}));
        for (row, (roots, edit, expected)) in cases.into_iter().enumerate() {
            fixture.step(|input, state| {
                state.authorities.insert("ca".into(), authority("A"));
                assert!(run(input, state, &Problems::default()).problems.failed.is_empty());
                state.authorities.insert("ca".into(), authority(roots));
                edit(state);
                let before = leaf(state).pair.chain.clone();
                let outcome = match run(input, state, &Problems::default()).problems.failed.remove("tls") {
                    Some(fault) => fault.message,
                    None if leaf(state).pair.chain == before => "kept".into(),
                    None => "reissued".into(),
                };
                assert!(outcome.starts_with(expected), "row {row}: {outcome}");
            });
        }
    }
}
