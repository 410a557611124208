//! Keeping trust whole when an edit puts another certificate, or another root, where clients rely on the old one.

use super::parse::{self, PublishedPair};
use crate::{
    api::{CA_CRT, KeyFormat, Source, TLS_CRT, TLS_KEY},
    material::{Certificate, Fields, Hidden, pkcs12::Contents},
    model::state::{Chain, Issued, MadeFor, State},
    plan::{effects::Problems, encodings::Access, input::Input, publish::stores},
};

/// A leaf that is new to the spec, but goes where we have published another, starts out as that one. It is then
/// reissued like an edited leaf, after a Trust step if its root is another.
pub fn inherit_published(input: &Input, state: &mut State, problems: &Problems, name: &str) {
    let is_new_leaf = input.spec.sources.get(name).is_some_and(Source::is_leaf) && !state.issued.contains_key(name);
    if !is_new_leaf || !problems.may_make(state, name) || input.is_recovering() {
        return;
    }
    let mut fields = published_keystore(input, name).unwrap_or_default();
    for field in [TLS_CRT, TLS_KEY] {
        if let Some(value) = published_field(input, name, field) {
            fields.insert(field.into(), value.clone());
        }
    }
    let Ok(Some(PublishedPair { chain, key })) = parse::published_pair(&fields) else { return };

    let in_state = state.authorities.iter().find_map(|(root, authority)| {
        let roots: Vec<_> = authority.bundle(&[]).into_iter().cloned().collect();
        Some((root.clone(), anchor_among(&chain, &roots)?))
    });
    let (root, anchor) = match in_state {
        Some((root, anchor)) => (Some(root), anchor),
        None if input.stored.is_some_and(|stored| !stored.authorities.is_empty()) => return,
        // With no root in the state, the old certificate was fetched, and has its root beside it if anywhere.
        None => {
            let Some(anchor) = anchor_among(&chain, &published_roots(input, name)) else { return };
            (None, anchor)
        }
    };
    let pair = parse::foreign_pair(chain, key, MadeFor::Unknown);
    state.issued.insert(name.into(), Issued { pair, anchor, root, signer: None });
}

/// What we have published under the key where a field of a source is to go.
fn published_field<'i>(input: &'i Input, source: &str, field: &str) -> Option<&'i Hidden> {
    input.outputs.iter().find_map(|output| {
        let key = output.uses_of(source).find(|used| used.access == Access::Copy(field))?.key.as_ref()?;
        let is_ours = output.mark.as_ref()?.keys.contains(key);
        if is_ours { output.live?.data.get(key) } else { None }
    })
}

fn published_keystore(input: &Input, source: &str) -> Option<Fields> {
    stores::fields_of(&published_store(input, source, Access::Keystore)?.identity?, KeyFormat::default()).ok()
}

/// What we have published under the key where a store of this kind is to draw on a source.
fn published_store(input: &Input, source: &str, kind: Access) -> Option<Contents> {
    input.outputs.iter().find_map(|output| {
        let key = output.uses_of(source).find(|used| used.access == kind)?.key.as_ref()?;
        output.mark.as_ref().filter(|mark| mark.keys.contains(key))?;
        stores::open_published(input, output, key)
    })
}

/// The roots that we have published where those of a source are to go.
fn published_roots(input: &Input, source: &str) -> Vec<Certificate> {
    let bundle = published_field(input, source, CA_CRT).map(|text| Certificate::salvage(text.expose()));
    let truststore = published_store(input, source, Access::Truststore);
    bundle.into_iter().flatten().chain(truststore.into_iter().flat_map(|store| store.trusted.into_values())).collect()
}

fn anchor_among(chain: &Chain, roots: &[Certificate]) -> Option<Certificate> {
    chain.first().path(&[chain.all(), roots].concat()).into_iter().rfind(|above| roots.contains(above))
}

/// When a certificate gets another root source, by an edit or by adoption, that source's set of roots takes in all
/// that the certificate's users trust now, and the move waits for a Trust step.
pub fn follow_root(input: &Input, state: &mut State, name: &str) {
    let (Some(root), Some(issued)) = (input.spec.root_of(name), state.issued.get_mut(name)) else { return };
    if issued.is_under(root) {
        return;
    }
    let former = issued.root.as_ref().and_then(|former| state.authorities.get(former));
    let mut trusted: Vec<_> = former.into_iter().flat_map(|former| former.bundle(&[])).cloned().collect();
    trusted.push(issued.anchor.clone());

    let Some(authority) = state.authorities.get_mut(root) else { return };
    authority.retire(trusted);
    if !authority.active.anchors.contains(&issued.anchor) {
        authority.receiving = true;
        authority.trusted_since = None;
    }
    issued.root = Some(root.into());
}
