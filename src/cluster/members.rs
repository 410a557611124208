//! Finding the members of a trust domain, and counting their votes.
//!
//! This lists afresh, and does not rely on a watch. A shard watches only its own SecretSources, and a watch that lags
//! could miss a member that has just joined.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Cluster, Detail, Failure, Resource, SourceObject, source::owner_of, watch::Item};
use crate::{
    api::ClusterIssuerRef,
    model::{
        domain::{
            Namespace,
            votes::{ListedMember, Tally},
        },
        tasks::CountVotes,
    },
};

/// All that is read of a spec, so that one with a mistake elsewhere still counts as a member.
#[derive(Deserialize)]
struct Spec {
    sources: BTreeMap<String, Source>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    cluster_issuer: Option<ClusterIssuerRef>,
}

impl Cluster {
    pub async fn count_votes(&self, task: &CountVotes) -> Result<Tally, Failure> {
        let mut awaited = BTreeSet::new();
        self.scan(Resource::NAMESPACES, Detail::Metadata, |item| {
            let namespace = Namespace::from(item.metadata);
            if task.awaits(&namespace) {
                awaited.insert(namespace.name);
            }
        })
        .await?;

        let mut tally = Tally::default();
        self.scan(Resource::SECRET_SOURCES, Detail::Whole, |item| {
            if let Some(member) = as_member(item, &task.issuer)
                && awaited.contains(&member.owner.namespace)
            {
                tally.count(&task.ballot, &member);
            }
        })
        .await?;
        Ok(tally)
    }
}

/// One that is being deleted is no longer reconciled, and has left.
fn as_member(item: Item, issuer: &str) -> Option<ListedMember> {
    let Spec { sources } = serde_json::from_str(item.spec.as_ref()?.get()).ok()?;
    let names_issuer = |source: &Source| source.cluster_issuer.as_ref().is_some_and(|named| named.name == issuer);
    let sources: Vec<_> =
        sources.into_iter().filter(|(_, source)| names_issuer(source)).map(|(name, _)| name).collect();
    if sources.is_empty() || item.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let (owner, object) = (owner_of(&item), SourceObject::from(item));
    Some(ListedMember {
        owner,
        uid: object.uid.to_string(),
        generation: object.generation,
        sources,
        status: object.status(),
    })
}
