//! Opens the SecretStore or ClusterSecretStore that a request refers to.

use serde_json::Value;

use super::{CLUSTER_SECRET_STORE, GROUP, SECRET_STORE, aws, conditions, request, request::Request, vault};
use crate::{
    api::is_label,
    manifests::{
        Object,
        convert::{
            obstacle::Obstacle,
            setting::Setting,
            stores::{Connection, Inventory, Provider},
        },
    },
};

/// How a source's fields relate to what the operator reads as one secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The secret is a JSON object, and its keys are the fields.
    Object,
    /// The same if the secret is a JSON object. Any other is the field `value`.
    ObjectOrValue,
    /// The secret is the field `value`.
    Value,
}

/// One secret in a store.
pub struct Remote<'a> {
    /// The kind of source, such as `vault`.
    pub kind: &'static str,
    pub settings: Value,
    pub shape: Shape,
    /// A connection that may read it.
    pub connection: Connection<'a>,
}

/// A store, as one request uses it.
pub struct Store<'a> {
    pub object: &'a Object,
    /// It is empty for a ClusterSecretStore.
    namespace: &'a str,
    /// The namespace of the request, unless that is cluster-wide.
    user: Option<&'a str>,
}

impl<'a> Store<'a> {
    pub fn open(reference: &Setting<'a>, request: &Request<'a>, inventory: &Inventory<'a>) -> Result<Self, Obstacle> {
        let name = reference.get("name").name()?;
        let kind = reference.get("kind").text().unwrap_or(SECRET_STORE);
        let namespace = match (kind, request.namespace) {
            (CLUSTER_SECRET_STORE, _) => "",
            (SECRET_STORE, Some(namespace)) => namespace,
            _ => return Err(reference.get("kind").obstacle("does not lead to one store; use a ClusterSecretStore")),
        };
        let missing = || reference.obstacle(format!("names {kind} {name}, which is not in the input; add it"));
        let object = inventory.find(GROUP, kind, namespace, name).ok_or_else(missing)?;
        request::check_version(object)?;
        let spec = Setting::of(object, "spec");
        spec.allow_only(&["provider", "controller", "retrySettings", "refreshInterval", "conditions"])?;
        if kind == CLUSTER_SECRET_STORE {
            conditions::check(&spec.get("conditions"), request, inventory)?;
        }
        Ok(Self { object, namespace, user: request.namespace })
    }

    /// `reference` is a `remoteRef` or an `extract`.
    pub fn locate(&self, reference: &Setting<'a>, inventory: &Inventory<'a>) -> Result<Remote<'a>, Obstacle> {
        let providers = Setting::of(self.object, "spec").get("provider");
        match &providers.entries()[..] {
            [("vault", provider)] => vault::locate(self, provider, reference),
            [("aws", provider)] => aws::locate(self, provider, reference, inventory),
            _ => Err(providers.obstacle("is neither vault nor aws; move the secrets to one of those")),
        }
    }

    /// Returns the namespace of the Secret or ServiceAccount that a field of the store refers to.
    pub fn namespace_of(&self, reference: &Setting<'a>) -> Result<&'a str, Obstacle> {
        let field = reference.get("namespace");
        match (field.text(), self.user) {
            _ if !self.namespace.is_empty() => Ok(self.namespace),
            (Some(named), _) if is_label(named) => Ok(named),
            (Some(_), _) => Err(field.obstacle("is not a valid name; correct it")),
            (None, Some(user)) => Ok(user),
            (None, None) => Err(field.obstacle(
                "is missing, so each namespace logs in as itself, while a ClusterSecretSource logs in once; set it, or \
                 use an ExternalSecret in each namespace",
            )),
        }
    }

    /// Starts a connection that logs in as a ServiceAccount. Only that account's own namespace can do so.
    pub fn connect_as(&self, provider: Provider, account: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
        Ok(Connection::new(provider, self.object, self.namespace, self.namespace_of(account)?))
    }

    /// Starts a connection that logs in with a credential from a Secret.
    pub fn connect_with(&self, provider: Provider, secret: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
        let namespace = self.user.unwrap_or(self.namespace_of(secret)?);
        Ok(Connection::new(provider, self.object, self.namespace, namespace))
    }
}
