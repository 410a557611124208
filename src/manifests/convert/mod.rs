//! Converts what the objects of other operators ask for into SecretSources.
//!
//! Each operator has a folder with one function, which adds to a [`Conversion`]. An object that cannot be converted
//! exactly stays as it is, and its [`obstacle`] is reported.
//!
//! [`continuity`] and [`staleness`] serve every converter. They know a converted object by [`CONVERTED_FROM`].

mod cert_manager;
mod continuity;
mod external_secrets;
mod go_template;
mod logins;
mod obstacle;
mod place;
mod resource;
mod setting;
pub mod sops_secrets;
mod staleness;
mod stores;
#[cfg(test)]
mod tests;
mod trust_manager;
mod vault_connection;
mod vault_operator;

use std::collections::BTreeSet;

use serde_json::Value;

use self::logins::Logins;
pub use self::staleness::find_stale_conversions;
use super::{Component, Object, object::ObjectId, patch::Patch, report::Report};

/// This annotation of a converted object names what it was made from, as `Kind/name`.
pub const CONVERTED_FROM: &str = "migrate.secretsource.dev/converted-from";
/// This annotation of a converted object holds [`Estate::namespace`], so that `check` can convert a render again.
const RELEASE_NAMESPACE: &str = "migrate.secretsource.dev/release-namespace";

/// A sync would bring a deleted object back. That would own its Secret again, and take it along when it is pruned.
const PAUSE_SYNC: &str =
    "First pause whatever syncs those objects from git, and resume it only once git has the Component.";

/// The objects to convert, from a render or from `kubectl get -o yaml`.
pub struct Estate<'a, 'previous> {
    pub objects: &'a [Object],
    /// The namespace of the objects that do not name one.
    pub namespace: &'a str,
    /// The objects are running, so their Secrets must be taken over as they are.
    pub existing: bool,
    /// The Component that an earlier run wrote.
    pub previous: Option<&'previous Component>,
}

#[derive(Default)]
pub struct Conversion<'a> {
    /// The objects that the Component adds.
    pub resources: Vec<Value>,
    /// They delete the converted objects, and the annotations that other operators act on.
    pub patches: Vec<Patch<'a>>,
    /// The Secrets among the objects that a converter answers for. They are not treated as a chart's own.
    pub claimed: BTreeSet<ObjectId<'a>>,
    /// Lines that tell the user what became of each object.
    pub summary: Vec<String>,
    pub hand_over: Vec<Step>,
    pub report: Report,
    logins: Logins,
}

impl Conversion<'_> {
    pub fn has_claimed(&self, object: &Object) -> bool {
        self.claimed.contains(&object.id())
    }
}

/// One thing that the user must do to take running objects over.
pub struct Step {
    pub stage: Stage,
    /// A few full sentences.
    pub explanation: String,
    /// Each is one line for a POSIX shell.
    pub commands: Vec<String>,
}

/// When a step is due. *Adoption* is applying the SecretSources and waiting until they are Ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It is needed in a new cluster too, such as a role in Vault.
    Preparation,
    BeforeAdoption,
    AfterAdoption,
}

pub fn convert<'a>(estate: &Estate<'a, '_>) -> Conversion<'a> {
    let mut conversion = Conversion::default();
    external_secrets::convert(estate, &mut conversion);
    vault_operator::convert(estate, &mut conversion);
    sops_secrets::convert(estate, &mut conversion);
    let certificate_secrets = cert_manager::convert(estate, &mut conversion);
    trust_manager::convert(estate, &certificate_secrets, &mut conversion);

    conversion.hand_over.extend(conversion.logins.steps());
    for resource in &mut conversion.resources {
        resource["metadata"]["annotations"][RELEASE_NAMESPACE] = estate.namespace.into();
    }
    resource::report_name_clashes(estate, &mut conversion);
    continuity::keep_guards(estate, &mut conversion);
    continuity::find_conflicts(estate, &mut conversion);
    conversion
}
