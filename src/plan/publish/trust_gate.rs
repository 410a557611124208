//! The last guard of *trust before use*: no Secret is the first to publish a certificate whose root a target lacks.
//!
//! Targets are written before Secrets, so this holds a Secret back only behind a target that refuses its write.

use std::collections::{BTreeMap, BTreeSet};

use super::stores::published_certificates;
use crate::{
    api::TLS_CRT,
    material::{Certificate, Fields, Hidden},
    model::{Distrust, Fault, OwnerKind, Part, Reason, state::State},
    plan::{
        encodings::Access,
        input::{Input, Output, Target},
    },
};

pub fn check(input: &Input, state: &State, output: &Output, data: &Fields) -> Result<(), Fault> {
    for source in served_by(output) {
        if let Some(Distrust { anchors, fault }) = distrust(input, state, source)
            && !is_no_worse(input, output, data, source, &anchors)
        {
            return Err(fault);
        }
    }
    Ok(())
}

/// What the copies of a home must know to pass this gate, by source.
pub fn distrusted(input: &Input, state: &State) -> BTreeMap<String, Distrust> {
    let served = input.outputs.iter().flat_map(served_by);
    served.filter_map(|source| Some((source.into(), distrust(input, state, source)?))).collect()
}

fn served_by<'o>(output: &'o Output) -> BTreeSet<&'o str> {
    output.uses.iter().filter(|used| used.access.may_serve()).map(|used| used.source).collect()
}

fn distrust(input: &Input, state: &State, source: &str) -> Option<Distrust> {
    let root = input.spec.root_of(source)?;
    let authority = state.authorities.get(root)?;
    // A ClusterSecretSource revokes without the targets that fail, and its copies must not keep the root for their sake.
    if input.observed.owner.kind != OwnerKind::SecretSource && authority.was_revoked_last() {
        return None;
    }
    if let Part::Copy(copy) = &input.observed.part
        && let Some(at_home) = copy.edition.distrusted.get(source)
    {
        return Some(at_home.clone());
    }
    let is_issued = input.spec.sources.get(source).is_some_and(|source| source.is_issued());
    let anchors = match state.issued.get(source) {
        Some(issued) if is_issued => std::slice::from_ref(&issued.anchor),
        _ => &authority.active.anchors,
    };
    // A preview cannot see some targets that the controller can, and has a pending fault for them.
    let is_unseen = |target: &Target| input.observed.unreadable.get(&target.object).is_some_and(Fault::is_pending);
    let target =
        input.targets.iter().find(|target| target.gets(root) && !target.trusts(anchors) && !is_unseen(target))?;
    let why = target.access_fault(input.observed).map_or(String::new(), |fault| format!(": {fault}"));
    let message = format!("{} does not trust its certificate yet{why}", target.object);
    Some(Distrust { anchors: anchors.to_vec(), fault: Fault::retry(Reason::TargetUnwritable, message) })
}

/// Whether each certificate that `data` replaces comes from the same root, or has expired anyway.
fn is_no_worse(input: &Input, output: &Output, data: &Fields, source: &str, anchors: &[Certificate]) -> bool {
    let Some(live) = output.live else { return false };
    for used in output.uses_of(source).filter(|used| used.access.may_serve()) {
        let Some(key) = used.key_with(TLS_CRT) else { continue };
        let has_certificate =
            |text: &Hidden| used.access == Access::Keystore || !Certificate::salvage(text.expose()).is_empty();
        if live.data.get(&key) == data.get(&key) || !data.get(&key).is_some_and(has_certificate) {
            continue;
        }
        let served = published_certificates(input, output, used);
        let Some(leaf) = served.first() else { return false };
        let has_same_root = || leaf.path(&[&served, anchors].concat()).iter().any(|above| anchors.contains(above));
        if leaf.not_after() > input.now && !has_same_root() {
            return false;
        }
    }
    true
}
