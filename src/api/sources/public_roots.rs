//! The `publicRoots` source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, Role, SourceKind};
use crate::api::{SecretSourceSpec, validate::Checker};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublicRoots {}

impl SourceKind for PublicRoots {
    fn role(&self) -> Role<'_> {
        Role::Fetched(Fetched::PublicRoots)
    }

    fn describe(&self) -> String {
        "the public roots of the controller's Pod".into()
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, _: &mut Checker, _: &str, _: &str) {}
}
