//! Names an object within its kind, whether or not its manifest states a namespace.

use std::{collections::BTreeMap, fmt};

use super::Estate;
use crate::{
    api::{is_label, is_subdomain},
    manifests::Object,
};

/// cert-manager and trust-manager read what their cluster-scoped objects refer to from this namespace, unless a flag
/// names another.
const OPERATOR_NAMESPACE: &str = "cert-manager";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Place<'_> {
    /// Whether the API server would accept both names. Such names are also safe in a command.
    pub fn is_valid(self) -> bool {
        is_label(self.namespace) && is_subdomain(self.name)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl<'a> Estate<'a, '_> {
    pub(super) fn place_of_object(&self, object: &'a Object) -> Place<'a> {
        Place { namespace: object.namespace().unwrap_or(self.namespace), name: object.name() }
    }

    /// Returns the objects of one kind of the core group.
    pub(super) fn core_objects(&self, kind: &str) -> BTreeMap<Place<'a>, &'a Object> {
        let objects = self.objects.iter().filter(|object| object.is("", kind));
        objects.map(|object| (self.place_of_object(object), object)).collect()
    }
}

/// Tells in which namespace an operator finds an object that a cluster-scoped one refers to by name alone.
pub struct Homes<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Homes<'a> {
    /// `known` are the objects that could be meant.
    pub fn among(known: impl Iterator<Item = Place<'a>>) -> Self {
        let mut homes = BTreeMap::new();
        for Place { namespace, name } in known {
            let home = homes.entry(name).or_insert(namespace);
            if *home != namespace {
                *home = OPERATOR_NAMESPACE;
            }
        }
        Self(homes)
    }

    /// Returns the only namespace that is known to have one of these objects, or else the operators' default.
    pub fn of<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> &'a str {
        let mut homes = names.into_iter().filter_map(|name| self.0.get(name).copied());
        match homes.next() {
            Some(first) if homes.all(|other| other == first) => first,
            _ => OPERATOR_NAMESPACE,
        }
    }
}
