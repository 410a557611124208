//! Storing a chart's values with a person's own token, for `migrate --push`.

use std::collections::{BTreeMap, BTreeSet};

use http::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::{
    cluster::Credentials,
    mounts::{Engine, mount_of},
    reply::{Raw, Reply, values},
    request::Request,
    transport::Transport,
};
use crate::{
    api::{Auth, VaultConnectionSpec},
    material::{Fields, Hidden},
    model::{Fault, Listed, Reason},
};

/// What the `vault` command takes from the environment.
pub struct Session {
    pub address: String,
    pub token: Hidden,
    pub namespace: Option<String>,
    pub ca: Option<Hidden>,
}

struct Pusher {
    transport: Transport,
    token: HeaderValue,
}

/// Adds the keys that each path lacks and returns their number. If any key is there with another value,
/// nothing at all is written; for the paths and keys in `salted`, any value will do.
pub async fn push(
    session: Session,
    wanted: &BTreeMap<String, Fields>,
    salted: &BTreeSet<(String, String)>,
) -> Result<usize, Fault> {
    let pusher = Pusher::new(session)?;
    let (mut writes, mut conflicts, mut added) = (Vec::new(), Vec::new(), 0);
    for (path, fields) in wanted {
        let place = pusher.look(path).await.map_err(|fault| fault.at(path))?;
        let (stored, version) = place.contents().map_err(|fault| fault.at(path))?;
        let present = values(stored.clone())?.fields;
        let differs = |(key, value): &(&String, &Hidden)| {
            present.get(*key).is_some_and(|other| other != *value) && !salted.contains(&(path.clone(), key.to_string()))
        };
        conflicts.extend(fields.iter().filter(differs).map(|(key, _)| format!("{path}#{key}")));
        let missing: Vec<_> = fields.iter().filter(|(key, _)| !present.contains_key(*key)).collect();
        if !missing.is_empty() {
            added += missing.len();
            writes.push((path, Request::post("write", &place.path, body(stored, &missing, version)?)));
        }
    }
    if !conflicts.is_empty() {
        let message = format!("Vault holds another value, so nothing was stored: {}", Listed(&conflicts));
        return Err(Fault::stalled(Reason::Conflict, message));
    }
    for (path, request) in writes {
        let advice = [("check-and-set", "it was changed meanwhile; run this again")];
        let written =
            pusher.send(&request).await.and_then(|reply| reply.ok(("create and update", &request.path), &advice));
        written.map_err(|fault| fault.at(path))?;
    }
    Ok(added)
}

/// The keys that are there go back as the JSON that they came as.
fn body(stored: Raw<'_>, missing: &[(&String, &Hidden)], version: Option<u64>) -> Result<String, Fault> {
    #[derive(Serialize)]
    struct Versioned<T> {
        data: T,
        options: BTreeMap<&'static str, u64>,
    }
    let write = || {
        let mut data: BTreeMap<_, _> = stored.into_iter().map(|(key, value)| (key, value.to_owned())).collect();
        for (key, value) in missing {
            data.insert((*key).clone(), to_raw_value(str::from_utf8(value.expose()).ok()?).ok()?);
        }
        match version {
            Some(cas) => serde_json::to_string(&Versioned { data, options: [("cas", cas)].into() }).ok(),
            None => serde_json::to_string(&data).ok(),
        }
    };
    write().ok_or_else(|| Fault::stalled(Reason::NotText, "a value is not text, which Vault's KV engine needs"))
}

/// One secret, as it was read.
struct Place {
    /// In the HTTP API.
    path: String,
    versioned: bool,
    /// `None` if nothing is there.
    reply: Option<Reply>,
}

impl Place {
    /// With the version to write over, in KV v2.
    fn contents(&self) -> Result<(Raw<'_>, Option<u64>), Fault> {
        #[derive(Deserialize)]
        struct Version<'a> {
            #[serde(borrow)]
            data: Raw<'a>,
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            version: u64,
        }
        match &self.reply {
            None => Ok((Raw::new(), self.versioned.then_some(0))),
            Some(reply) if self.versioned => {
                reply.data().map(|Version { data, metadata }| (data, Some(metadata.version)))
            }
            Some(reply) => Ok((reply.data()?, None)),
        }
    }
}

impl Pusher {
    fn new(Session { address, token, namespace, ca }: Session) -> Result<Self, Fault> {
        let token = HeaderValue::from_bytes(token.expose().trim_ascii());
        let mut token =
            token.map_err(|_| Fault::stalled(Reason::CredentialInvalid, "VAULT_TOKEN holds a control character"))?;
        token.set_sensitive(true);
        let spec = VaultConnectionSpec {
            address,
            // As for the `vault` command, http is the choice of the person who typed it.
            allow_plaintext: Some(true),
            namespace,
            ca_bundle: None,
            ca_bundle_ref: None,
            auth: Auth::Kubernetes(Default::default()),
            allowed_namespaces: None,
            allowed_paths: None,
            allowed_write_paths: None,
        };
        let transport = Transport::new(CONNECTION, &spec, &Credentials { ca, secret: Hidden::default() });
        Ok(Self { transport: transport.map_err(reworded)?, token })
    }

    async fn send(&self, request: &Request) -> Result<Reply, Fault> {
        self.transport.send(request, Some(&self.token)).await.map_err(reworded)
    }

    async fn look(&self, path: &str) -> Result<Place, Fault> {
        let reply = self.send(&Request::get("mount", format!("sys/internal/ui/mounts/{path}"))).await?;
        if reply.status == 403 {
            let message =
                "permission denied: VAULT_TOKEN is not valid, grants nothing there, or no engine is mounted there";
            return Err(Fault::stalled(Reason::PermissionDenied, message));
        }
        let mount = mount_of(reply.ok(("read", path), &[])?.data()?, &self.transport.namespace, path);
        let (path, versioned) = match mount.as_ref().and_then(|mount| Some((mount, path.strip_prefix(&mount.path)?))) {
            Some((mount, name)) if mount.engine == Engine::Kv2 => (format!("{}data/{name}", mount.path), true),
            Some((mount, _)) if mount.engine == Engine::Kv1 => (path.into(), false),
            _ => {
                return Err(Fault::stalled(
                    Reason::WrongEngine,
                    "is not in a KV engine; choose another --vault-prefix",
                ));
            }
        };
        let reply = self.send(&Request::get("read", &path)).await?;
        if reply.status == 404 && versioned && reply.data::<Raw>().is_ok() {
            return Err(Fault::stalled(
                Reason::NotFound,
                "its newest version is deleted; undelete it, or delete its metadata",
            ));
        }
        let reply = (!reply.is_absent()).then(|| reply.ok(("read", &path), &[])).transpose()?;
        Ok(Place { path, versioned, reply })
    }
}

const CONNECTION: &str = "VAULT_ADDR";

/// The transport speaks of a VaultConnection's fields, and here the settings are variables.
fn reworded(mut fault: Fault) -> Fault {
    for (field, variable) in
        [("of connection", "at"), ("caBundle or caBundleRef", "VAULT_CACERT"), ("caBundle", "VAULT_CACERT")]
    {
        fault.message = fault.message.replace(field, variable);
    }
    if let Some(rest) = fault.message.strip_prefix("address ") {
        fault.message = format!("{CONNECTION} {rest}");
    }
    fault
}
