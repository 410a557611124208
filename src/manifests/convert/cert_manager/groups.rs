//! Puts Certificates together into SecretSources, and writes those.
//!
//! A Certificate joins the SecretSource of its CA, so that a rotation of the CA waits for it. Each SecretSource is
//! named after the Secret of its topmost Certificate.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{cluster_issuer::cluster_issuer_name, draft::Draft, injection::Injections, inventory::CertificateId};
use crate::manifests::convert::{
    Estate,
    obstacle::Obstacle,
    place::Place,
    resource::{ResourceId, validate},
};
use crate::manifests::waves::wave_before;

/// A SecretSource may have 32 Secrets and 64 sources, and a member may need two sources. A Certificate for which there
/// is no room gets a SecretSource of its own, which reads the CA from its Secret.
const MOST_MEMBERS: usize = 30;

pub struct Group<'d, 'a> {
    pub place: Place<'a>,
    /// The first one is the topmost, and each other comes after its CA.
    pub members: Vec<&'d Draft<'d, 'a>>,
    /// Whether every member's Secret is known to exist.
    is_running: bool,
}

/// The name of the SecretSource in which the previous Component has each Secret, by `NAMESPACE/NAME`.
fn previous_owners<'p>(estate: &Estate<'_, 'p>) -> BTreeMap<String, &'p str> {
    let mut owners = BTreeMap::new();
    for (object, output) in estate.previous.into_iter().flat_map(|previous| previous.outputs()) {
        let namespace = object.namespace().unwrap_or(estate.namespace);
        let secret = Place { namespace, name: output.secret().name(output.owner_name()) };
        owners.insert(secret.to_string(), output.owner_name());
    }
    owners
}

pub fn form_groups<'d, 'a>(estate: &Estate, drafts: impl Iterator<Item = &'d Draft<'d, 'a>>) -> Vec<Group<'d, 'a>> {
    let previous = previous_owners(estate);
    let previous_owner = |draft: &Draft| previous.get(&draft.certificate.secret.to_string()).copied();
    // Those that have a place already choose first, so that a new Certificate displaces none of them.
    let mut drafts: Vec<_> = drafts.collect();
    drafts.sort_by_cached_key(|draft| (previous_owner(draft).is_none(), draft.lineage.len(), draft.id));

    let mut groups: Vec<Group> = Vec::new();
    let mut homes = BTreeMap::<CertificateId, usize>::new();
    for draft in drafts {
        let (secret, owner) = (draft.certificate.secret, previous_owner(draft));
        let may_join = !draft.uses_cluster_issuer() && owner != Some(secret.name);
        let parents_group = draft.lineage.get(1).and_then(|parent| homes.get(parent)).copied();
        let joined = parents_group.filter(|index| may_join && groups[*index].members.len() < MOST_MEMBERS);
        let index = joined.unwrap_or(groups.len());
        if joined.is_none() {
            groups.push(Group { place: secret, members: Vec::new(), is_running: estate.existing });
        }
        groups[index].members.push(draft);
        if estate.previous.is_some() && owner.is_none() {
            groups[index].is_running = false;
        }
        homes.insert(draft.id, index);
    }
    groups.sort_by_key(|group| group.place);
    groups
}

impl Group<'_, '_> {
    pub fn manifest(&self, injections: &Injections) -> Result<Value, Obstacle> {
        let Some(top) = self.members.first() else { return Ok(Value::Null) };
        let mut spec = json!({"adopt": if self.is_running { "Required" } else { "IfPresent" }});
        let outer_issuer = add_issuer(top, &mut spec);

        // The order of a list must not depend on the previous Component.
        let mut members = self.members.clone();
        members.sort_by_key(|member| (member.lineage.len(), member.id));
        let (mut secrets, mut targets, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for member in &members {
            let parent = members.iter().find(|other| member.lineage.get(1) == Some(&other.id));
            let parent_name = parent.map(|parent| parent.source_name());
            let name = member.source_name();
            spec["sources"][&name] = member.source_under(parent_name.as_deref().or(outer_issuer));
            for (name, source) in &member.output.sources {
                spec["sources"][name] = source.clone();
            }
            secrets.push(member.output.secret.clone());
            replaced.push(member.certificate.object);
            for injection in injections.get(&member.certificate.secret).into_iter().flatten() {
                targets.extend(injection.target(&name));
                replaced.push(injection.object);
            }
        }
        spec["secrets"] = secrets.into();
        if !targets.is_empty() {
            spec["caBundles"] = targets.into();
        }
        validate(self.place.name, &spec)?;
        let id = ResourceId { kind: "SecretSource", namespace: Some(self.place.namespace), name: self.place.name };
        Ok(id.manifest(top.certificate.object, wave_before(replaced), spec))
    }
}

/// Adds the source that signs the topmost Certificate, and returns its name. That has a capital letter, so it is not
/// the name of a certificate's source.
fn add_issuer(top: &Draft, spec: &mut Value) -> Option<&'static str> {
    let (name, source) = if top.uses_cluster_issuer() {
        ("clusterIssuer", json!({"clusterIssuer": {"name": cluster_issuer_name(top.issuer)}}))
    } else if let Some(role) = top.issuer.vault_role() {
        spec["vaultAuth"]["connection"] = role.connection_name.as_str().into();
        ("vaultPki", role.source.clone())
    } else {
        ("suppliedCa", json!({"secret": {"name": top.issuer.ca_secret?.name}}))
    };
    spec["sources"][name] = source;
    Some(name)
}
