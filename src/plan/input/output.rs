//! One Secret of the spec: which sources it draws on, and whether it is ours to write.

use super::marks::Marks;
use crate::{
    api::{Adopt, SecretSpec, SecretState, is_reserved_type},
    model::{
        Fault, Kind, LiveSecret, Mark, ObjectRef, Observed, OwnerKind, Reason, digests,
        state::{Claim, State},
    },
    plan::encodings::{self, Access},
};

pub struct Output<'a> {
    pub spec: &'a SecretSpec,
    pub object: ObjectRef,
    pub live: Option<&'a LiveSecret>,
    pub mark: Option<Mark>,
    /// Other owners of the Secret or of keys in it.
    pub rivals: Vec<Mark>,
    /// The marks that came with a copy of it from another namespace, and give way to ours.
    pub superseded: Vec<Mark>,
    /// What the last status said of it.
    pub last_reported: Option<SecretState>,
    /// How we own it already, by its mark or by our own record.
    pub claim: Option<Claim>,
    /// Why we may not write it now.
    pub blocker: Option<Fault>,
    pub uses: Vec<Use<'a>>,
    /// See [`digests::recipe`].
    pub recipe: String,
}

/// One way in which a Secret draws on a source.
#[derive(Clone)]
pub struct Use<'a> {
    pub source: &'a str,
    /// Absent for an `include` or a `dataFrom` of a source whose keys are not known in advance.
    pub key: Option<String>,
    pub access: Access<'a>,
}

impl Use<'_> {
    /// The key that holds this field of the source, if the use has put it anywhere.
    pub fn key_with(&self, field: &str) -> Option<String> {
        match self.access {
            Access::Included(inclusion) => inclusion.key_for(field),
            _ => self.key.clone(),
        }
    }
}

impl<'a> Output<'a> {
    pub fn new(observed: &'a Observed, stored: Option<&State>, spec: &'a SecretSpec) -> Self {
        let object = observed.owner.object(Kind::Secret, spec.name(&observed.owner.name));
        let live = observed.secrets.get(&object);
        let Marks { ours: mark, rivals, superseded } = Marks::on(observed, &object, live.map(|live| &live.meta));
        let reported = observed.previous.secrets.iter().find(|secret| secret.name == *object.name);
        let last_reported = reported.map(|secret| secret.state);
        let was_ours = last_reported.is_some_and(|state| state != SecretState::Unpublished);
        let claim = match (mark.as_ref().or(observed.owned_before(&object)), stored) {
            (Some(mark), _) => Some(Claim { whole: mark.whole, adopted: mark.adopted }),
            (None, Some(state)) => state.claims.get(&*object.name).copied(),
            (None, None) => was_ours.then(|| claim_by_status(observed, spec, live)),
        };
        let uses = uses(observed, spec);
        let recipe = digests::recipe(&observed.spec, spec, &uses.iter().map(|used| used.source).collect());
        let mut output =
            Self { spec, object, live, mark, rivals, superseded, last_reported, claim, blocker: None, uses, recipe };
        // What stands in the way in the home namespace concerns only the copy there.
        if observed.owner.kind != OwnerKind::Home {
            output.blocker = output.check_writable(observed.spec.adopt()).err();
        }
        output
    }

    /// The same Secret in a namespace where it does not exist, and where nothing keeps it from being made.
    pub fn unpublished(&self) -> Self {
        Self {
            spec: self.spec,
            object: self.object.clone(),
            live: None,
            mark: None,
            rivals: Vec::new(),
            superseded: Vec::new(),
            last_reported: None,
            claim: None,
            blocker: None,
            uses: self.uses.clone(),
            recipe: self.recipe.clone(),
        }
    }

    fn check_writable(&self, adopt: Adopt) -> Result<(), Fault> {
        let wants_whole = !self.spec.merges();
        if wants_whole && let Some(rival) = self.rivals.iter().find(|rival| rival.whole && !rival.keys.is_empty()) {
            return Err(self.conflict("it", rival, "give it another name"));
        }
        self.check_keys_are_free(self.spec.data.keys().chain(self.uses.iter().flat_map(|used| &used.key)))?;

        let Some(live) = self.live else {
            if wants_whole {
                return Ok(());
            }
            return Err(Fault::waiting(
                Reason::SecretMissing,
                "it does not exist yet, and merge never creates it; create it, or remove merge",
            ));
        };
        let refused = |message: &str| Err(Fault::stalled(Reason::SecretRefused, message));
        let type_ = &live.type_;
        if is_reserved_type(type_) {
            return refused(&format!("a Secret of type {type_} is never written; give the Secret another name"));
        }
        if wants_whole && !self.is_wholly_ours() && adopt == Adopt::Never {
            return refused(
                "it exists and belongs to somebody else; set adopt: IfPresent to take it over, or merge: true to share \
                 it",
            );
        }
        match &self.spec.type_ {
            Some(wanted) if wanted != type_ => refused(&format!(
                "it has type {type_}, which cannot be changed to {wanted}; delete it, or leave type out"
            )),
            _ => Ok(()),
        }
    }

    /// Fails if another SecretSource owns one of these keys.
    pub fn check_keys_are_free<'k>(&self, keys: impl Iterator<Item = &'k String>) -> Result<(), Fault> {
        for key in keys {
            if let Some(rival) = self.rivals.iter().find(|rival| rival.keys.contains(key)) {
                return Err(self.conflict(&format!("key {key}"), rival, "use another key"));
            }
        }
        Ok(())
    }

    fn conflict(&self, part: &str, rival: &Mark, advice: &str) -> Fault {
        let owner = rival.owner.title();
        let message = if rival.owner.namespace == self.object.namespace {
            format!("{part} belongs to {owner}; {advice}")
        } else {
            format!(
                "{part} is a copy from {owner}; after a restore, bring back its state Secret too or set adopt: \
                 IfPresent, and otherwise {advice}"
            )
        };
        Fault::stalled(Reason::Conflict, message)
    }

    pub fn is_wholly_ours(&self) -> bool {
        self.claim.is_some_and(|claim| claim.whole)
    }

    pub fn uses_of<'s>(&'s self, source: &'s str) -> impl Iterator<Item = &'s Use<'a>> {
        self.uses.iter().filter(move |used| used.source == source)
    }

    pub fn draws_on(&self, source: &str) -> bool {
        self.uses_of(source).next().is_some()
    }

    /// Whether it can publish more of a source than the trust bundle.
    pub fn may_serve(&self, source: &str) -> bool {
        self.uses_of(source).any(|used| used.access.may_serve())
    }

    /// A `merge` into a Secret that does not exist has no reader to wait for.
    pub fn is_merge_into_missing(&self) -> bool {
        self.spec.merges() && self.live.is_none()
    }
}

/// Without a state and without a mark, only the last status remembers that a Secret was ours. It does not say how. So
/// after an edit of the spec, which may have dropped `merge`, it stands for our keys alone.
fn claim_by_status(observed: &Observed, spec: &SecretSpec, live: Option<&LiveSecret>) -> Claim {
    let whole = !spec.merges() && observed.previous.observed_generation == observed.generation;
    // The tool that has replaced an adopted Secret has also wiped the annotations that keep it from pruning it.
    let adopted = whole && live.is_some() && observed.spec.adopt() != Adopt::Never;
    Claim { whole, adopted }
}

fn uses<'a>(observed: &'a Observed, spec: &'a SecretSpec) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    for inclusion in spec.inclusions() {
        for read in encodings::included::reads(inclusion, observed) {
            uses.push(Use { source: inclusion.source, key: read.key, access: read.access });
        }
    }
    for (key, key_spec) in &spec.data {
        for read in encodings::reads(key_spec, observed) {
            uses.push(Use { source: read.source, key: Some(key.clone()), access: read.access });
        }
    }
    uses
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::Fixture;

    #[test]
    fn a_secret_is_written_only_if_it_is_ours_new_adopted_or_shared() {
        const ABSENT: Option<&str> = None;
        const UNMARKED: Option<&str> = Some("");
        let cases = [
            ("Never", false, ABSENT, None),
            ("Never", false, Some("owner=apps/web keys=pw whole=true"), None),
            ("Never", false, UNMARKED, Some(Reason::SecretRefused)),
            ("IfPresent", false, UNMARKED, None),
            ("IfPresent", false, Some("owner=apps/other keys=x whole=true"), Some(Reason::Conflict)),
            ("IfPresent", false, Some("owner=apps/other released=x whole=true"), None),
            ("Never", false, Some("owner=old/web keys=pw whole=true"), Some(Reason::Conflict)),
            ("Never", false, Some("owner=old/web released=pw whole=true"), Some(Reason::SecretRefused)),
            ("IfPresent", false, Some("owner=old/web keys=pw whole=true"), None),
            ("Never", true, Some("owner=old/web keys=pw"), Some(Reason::Conflict)),
            ("Never", true, ABSENT, Some(Reason::SecretMissing)),
            ("Never", true, Some("owner=apps/other keys=x whole=true"), None),
            ("Never", true, Some("owner=apps/other keys=pw"), Some(Reason::Conflict)),
        ];
        for (adopt, merge, mark, expected) in cases {
            let secrets = json!([{"include": ["pw"], "merge": merge}]);
            let mut fixture =
                Fixture::new(json!({"sources": {"pw": {"password": {}}}, "secrets": secrets, "adopt": adopt}));
            if let Some(mark) = mark {
                fixture.secret("web", &[], Some(mark).filter(|mark| !mark.is_empty()));
            }
            let blocker = fixture.step(|input, _| input.outputs[0].blocker.clone());
            assert_eq!(blocker.map(|fault| fault.reason), expected, "{adopt}, merge: {merge}, {mark:?}");
        }
    }

    #[test]
    fn a_mark_from_another_namespace_is_ours_only_if_our_state_wrote_it_on_that_secret() {
        // The columns: the mark, the Secret that the state claims, and whether the mark is ours.
        let cases = [
            ("owner=old/web state=current", "web", true),
            ("owner=old/web state=former", "web", true),
            ("owner=old/web state=current", "another", false),
            ("owner=old/web state=unknown", "web", false),
            ("owner=old/other state=current", "web", false),
            ("owner=old/web", "web", false),
        ];
        for (mark, claimed, is_ours) in cases {
            let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {}}}}));
            fixture.secret("web", &[], Some(&format!("{mark} keys=pw whole=true")));
            fixture.store(|state| {
                state.former_ids = ["former".into()].into();
                state.claims.insert(claimed.into(), Claim { whole: true, adopted: false });
            });
            let found = fixture.step(|input, _| [input.outputs[0].mark.is_some(), input.outputs[0].blocker.is_none()]);
            assert_eq!(found, [is_ours; 2], "{mark}, claiming {claimed}");
        }
    }
}
