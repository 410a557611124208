//! Finding the newest root of each root source: by making one when it is due, or by reading one that is supplied.

use super::{
    membership, parse,
    settings::{Settings, is_from_the_future},
    sign,
    stage::{self, Sharing},
    supplied,
};
use crate::{
    api::{RemoteIssuer, Role, Source, TLS_KEY},
    material::Fields,
    model::{
        Fault,
        state::{Authority, Root, State},
    },
    plan::{
        effects::{Effects, Problems},
        input::Input,
        sources::persist::{self, Persist, Want},
    },
};

pub fn run(input: &Input, state: &mut State, problems: &Problems) -> Effects {
    let mut effects = Effects::default();
    state.memberships.retain(|name, _| input.cluster_issuer(name).is_some());
    for name in input.spec.roots() {
        let Some(source) = input.spec.sources.get(name) else { continue };
        let result = match source.role() {
            _ if problems.blocked.contains_key(name) => Ok(()),
            Role::X509(_) if state.lost.contains(name) => Ok(()),
            Role::X509(_) => update_own(input, state, &mut effects, name, source),
            Role::Fetched(from) => supplied::follow_fetched(input, state, &mut effects, name, from),
            Role::RemoteIssuer(RemoteIssuer::Cluster(issuer)) => {
                membership::follow(input, state, &mut effects, name, &issuer)
            }
            Role::RemoteIssuer(issuer) => supplied::follow_remote(input, state, &mut effects, name, issuer),
            Role::Leased(_) | Role::Generated(_) => Ok(()),
        };
        if let Err(fault) = result {
            effects.source_failed(name, fault);
        }
    }
    effects
}

fn update_own(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    source: &Source,
) -> Result<(), Fault> {
    let Some(settings) = Settings::of_root(input.observed, name) else { return Ok(()) };
    let authority = state.authorities.get(name);
    if authority.is_some_and(|authority| must_finish_revoking(input, authority)) {
        return Ok(());
    }
    let is_first_root = authority.is_none();
    let want = match authority {
        None => Want::new(state.requested.get(name), true),
        Some(authority) => {
            let is_due = check_renewal(input, effects, name, source, &settings, authority.newest());
            Want::new(authority.requested.as_ref(), is_due)
        }
    };

    match source.persist_path() {
        None if want == Want::Nothing => return Ok(()),
        None => {
            let root = self_signed(input, state, effects, name, &settings)?;
            stage::offer(state, effects, name, root, Sharing::Private);
        }
        Some(path) => {
            let local = authority.and_then(|authority| persisted_fields(authority.newest()));
            let takes_at_once =
                &|held: &Fields| parse::signing_root(held, settings.made_for.clone(), input.now).is_ok();
            let job = Persist { source: name, path, local: local.clone(), want, takes_at_once };
            let held = persist::sync(input, state, effects, job, |state, effects, _| {
                Ok(persisted_fields(&self_signed(input, state, effects, name, &settings)?).unwrap_or_default())
            })?;
            if !parse::is_same_ca(local.as_ref(), &held.fields) {
                let root = parse::signing_root(&held.fields, settings.made_for.clone(), input.now);
                stage::offer(
                    state,
                    effects,
                    name,
                    root.map_err(|fault| persist::at_path(fault, path))?,
                    Sharing::Shared,
                );
            }
            if !held.is_wanted {
                return Ok(());
            }
        }
    }

    // The request has been served.
    if is_first_root {
        state.requested.remove(name);
    }
    if let Some(authority) = state.authorities.get_mut(name)
        && authority.requested.take().is_some_and(|request| request.revoke)
    {
        authority.revoking = true;
    }
    Ok(())
}

/// A revocation ends before the next rotation starts, or it would be put off and take the newer root too. That does
/// not hold for another revocation, nor where the active root cannot sign.
fn must_finish_revoking(input: &Input, authority: &Authority) -> bool {
    let can_sign = authority.active.not_after() > input.now && authority.active.pair.key.is_some();
    authority.is_dropping_revoked() && can_sign && !authority.is_asked_to_revoke()
}

/// Whether a new root is due. Also notes its renewal time, for the status and as a time to wake up.
fn check_renewal(
    input: &Input,
    effects: &mut Effects,
    name: &str,
    source: &Source,
    settings: &Settings,
    root: &Root,
) -> bool {
    let renewal = settings.renewal_time(&root.pair);
    // Under the name of a `certificate`, the status shows the leaf and not its private root.
    if source.is_ca() {
        effects.notes.renewals.insert(name.into(), renewal);
    }
    effects.wake_at(renewal, input.now);
    is_due(input, name, source, settings, root)
}

/// Whether a source could not stay with this root of its own.
pub fn must_replace(input: &Input, name: &str, root: &Root) -> bool {
    let (source, settings) = (input.spec.sources.get(name), Settings::of_root(input.observed, name));
    source.zip(settings).is_some_and(|(source, settings)| is_due(input, name, source, &settings, root))
}

fn is_due(input: &Input, name: &str, source: &Source, settings: &Settings, root: &Root) -> bool {
    let lacks_needed_key = source.is_ca() && root.pair.key.is_none() && input.needs_field(name, TLS_KEY);
    settings.renewal_time(&root.pair) <= input.now
        || is_from_the_future(&root.pair, input.now)
        || root.pair.made_for != settings.made_for
        || lacks_needed_key
}

fn self_signed(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    settings: &Settings,
) -> Result<Root, Fault> {
    let pair = sign::locally(input, state, effects, name, settings, None)?;
    Ok(Root { anchors: vec![pair.certificate().clone()], pair, values: None })
}

fn persisted_fields(root: &Root) -> Option<Fields> {
    parse::persisted_fields(&root.pair, root.anchors.first()?)
}
