//! Writing Secrets.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    layout::Output,
    owners::changed_owners,
    planner::Planner,
    render::{Rendered, Secret},
    targets::Target,
};
use crate::{
    api::{TLS_CRT, TLS_KEY},
    material::Certificate,
    model::{Change, Fault, Mark, Meta, MetaPatch, Reason, Write, state::Claim},
};

/// Keeps the tool that made an adopted Secret from pruning it, reverting it, or counting it as drift.
const KEEP: [(&str, &str); 6] = [
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("helm.toolkit.fluxcd.io/driftDetection", "disabled"),
];

impl Output<'_> {
    fn claim(&self) -> Claim {
        let whole = !self.spec.merges();
        let taken_over = self.live.is_some() && !self.held.is_some_and(|held| held.whole);
        Claim { whole, adopted: whole && (taken_over || self.held.is_some_and(|held| held.adopted)) }
    }
}

/// What must change for `live` to hold `wanted`, and no longer those of `former` that are not wanted.
fn difference<'k, V: Clone + PartialEq>(
    live: Option<&BTreeMap<String, V>>,
    wanted: &BTreeMap<String, V>,
    former: impl Iterator<Item = &'k String>,
) -> BTreeMap<String, Option<V>> {
    let get = |key: &String| live.and_then(|live| live.get(key));
    let removed = former.filter(|key| !wanted.contains_key(*key) && get(key).is_some()).map(|key| (key.clone(), None));
    let changed = wanted.iter().filter(|(key, value)| get(key) != Some(value));
    removed.chain(changed.map(|(key, value)| (key.clone(), Some(value.clone())))).collect()
}

impl Planner<'_> {
    /// Records a Secret as ours before its first write, so that it stays ours when its mark is wiped.
    pub(super) fn claim_secrets(&mut self, secrets: &[Secret]) {
        let mut claims = BTreeMap::new();
        for Secret { output, rendered } in secrets {
            let name = output.object.name.to_string();
            match rendered {
                Ok(_) => claims.extend([(name, output.claim())]),
                Err(_) => claims.extend(self.state.claims.remove_entry(&name)),
            }
        }
        self.state.claims = claims;
    }

    pub(super) fn secret_writes(&self, secrets: &[Secret], targets: &[Target]) -> Vec<Write> {
        secrets.iter().filter_map(|secret| self.secret_write(secret, targets).ok().flatten()).collect()
    }

    /// The write that a Secret needs, or why it cannot have it.
    pub(super) fn secret_write(&self, secret: &Secret, targets: &[Target]) -> Result<Option<Write>, Fault> {
        let output = secret.output;
        let rendered = secret.rendered.as_ref().map_err(Fault::clone)?;
        let (live, old) = (output.live, output.mark.as_ref());
        let claim = output.claim();

        // Keys that were released from somebody else's Secret may be theirs by now.
        let former = old.iter().flat_map(|old| old.keys.iter().chain(old.released.iter().filter(|_| old.whole)));
        let former = former.filter(|key| output.rivals.iter().all(|rival| !rival.keys.contains(*key)));
        let data = difference(live.map(|live| &live.data), &rendered.data, former);
        let meta = live.map(|live| &live.meta);
        let mut patch = MetaPatch {
            labels: difference(
                meta.map(|meta| &meta.labels),
                &output.spec.labels,
                old.iter().flat_map(|old| &old.labels),
            ),
            annotations: difference(
                meta.map(|meta| &meta.annotations),
                &annotations(output, claim, meta),
                old.iter().flat_map(|old| &old.annotations),
            ),
            owners: changed_owners(
                self.seen,
                meta.map_or(&[], |meta| &meta.owners),
                claim.whole && self.spec.deletes(),
            ),
        };
        let mark = Mark {
            keys: rendered.data.keys().cloned().collect(),
            labels: output.spec.labels.keys().cloned().collect(),
            annotations: output.spec.annotations.keys().cloned().collect(),
            recipe: old.filter(|_| rendered.incomplete.is_some()).map_or(&output.recipe, |old| &old.recipe).clone(),
            whole: claim.whole,
            adopted: claim.adopted,
            ..self.fresh_mark()
        };
        let bears_trust = output.uses.iter().any(|used| self.spec.root_of(used.source).is_some());
        let mark_holds = old.is_some_and(|old| *old == Mark { revision: old.revision, ..mark.clone() })
            && (!bears_trust || self.is_fenced(old));
        if data.is_empty() && patch.is_empty() && mark_holds {
            return Ok(None);
        }

        if let Some(fault) = self.seen.refused.get(&output.object) {
            return Err(fault.clone());
        }
        if !data.is_empty() {
            if live.is_some_and(|live| live.immutable) {
                return Err(Fault::stalled(Reason::SecretRefused, "it is immutable; delete it, and it is made again"));
            }
            self.check_trusted(output, rendered, targets)?;
        }
        patch.annotations.insert(Mark::annotation(&self.seen.owner), Some(mark.to_string()));
        let is_pair = rendered.data.contains_key(TLS_CRT) && rendered.data.contains_key(TLS_KEY);
        let type_ =
            output.spec.type_.clone().unwrap_or_else(|| if is_pair { "kubernetes.io/tls" } else { "Opaque" }.into());
        let version = meta.map(|meta| meta.version.clone());
        Ok(Some(Write { object: output.object.clone(), version, change: Change::Secret { type_, data, meta: patch } }))
    }

    /// Refuses to be the first to publish a certificate whose root some target lacks. Targets are
    /// written before Secrets, so this holds a Secret only behind a target that refuses its write.
    fn check_trusted(&self, output: &Output, rendered: &Rendered, targets: &[Target]) -> Result<(), Fault> {
        let serving: BTreeSet<_> = output.uses.iter().filter(|used| used.may_serve()).map(|used| used.source).collect();
        for source in serving {
            let root = self.spec.root_of(source);
            let Some(authority) = root.and_then(|root| self.state.authorities.get(root)) else { continue };
            let issued = self.state.issued.get(source).filter(|_| {
                root != Some(source)
                    || self
                        .spec
                        .sources
                        .get(source)
                        .is_some_and(|source| matches!(source, crate::api::Source::Certificate(_)))
            });
            let anchors = issued.map_or(&authority.active.anchors[..], |issued| std::slice::from_ref(&issued.anchor));
            let lacking = targets.iter().find(|target| Some(target.root) == root && !target.trusts(anchors));
            if let Some(target) = lacking.filter(|_| !self.is_no_worse(output, rendered, source, anchors)) {
                let why = self.target_fault(target).map_or(String::new(), |fault| format!(": {fault}"));
                return Err(Fault::retry(
                    Reason::TargetUnwritable,
                    format!("{} does not trust its certificate yet{why}", target.object),
                ));
            }
        }
        Ok(())
    }

    /// Whether what the Secret serves now comes from the same root, or has expired anyway.
    fn is_no_worse(&self, output: &Output, rendered: &Rendered, source: &str, anchors: &[Certificate]) -> bool {
        let Some(live) = output.live else { return false };
        let keys =
            output.uses_of(source).filter(|used| used.may_serve()).map(|used| used.key.as_deref().unwrap_or(TLS_CRT));
        let changing = keys.filter(|key| live.data.get(*key) != rendered.data.get(*key));
        let mut chains = changing.filter_map(|key| {
            let certificates = |data: &crate::material::Fields| {
                data.get(key).map(|text| Certificate::salvage(text.expose())).unwrap_or_default()
            };
            (!certificates(&rendered.data).is_empty()).then(|| certificates(&live.data))
        });
        chains.all(|chain| {
            chain.first().is_some_and(|leaf| {
                leaf.not_after() <= self.now
                    || leaf.path(&[&chain, anchors].concat()).iter().any(|above| anchors.contains(above))
            })
        })
    }
}

fn annotations(output: &Output, claim: Claim, meta: Option<&Meta>) -> BTreeMap<String, String> {
    let mut wanted = BTreeMap::new();
    for (key, value) in KEEP.iter().filter(|_| claim.adopted) {
        // Argo CD's options are lists, and those that were there stay.
        let there = meta.and_then(|meta| meta.annotations.get(*key)).filter(|_| key.starts_with("argocd."));
        let ours = |option: &&str| value.split(',').any(|own| own.split('=').next() == option.split('=').next());
        let others = there
            .into_iter()
            .flat_map(|text| text.split(','))
            .map(str::trim)
            .filter(|option| !option.is_empty() && !ours(option));
        wanted.insert(key.to_string(), others.chain([*value]).collect::<Vec<_>>().join(","));
    }
    wanted.extend(output.spec.annotations.clone());
    wanted
}
