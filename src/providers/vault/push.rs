//! Storing a chart's values with a person's own token, for `migrate --push`.
//!
//! No VaultConnection is involved, so this does not pass the gate. Vault's policies for that token are the only rules.

use std::collections::{BTreeMap, BTreeSet};

use http::HeaderValue;
use serde_json::value::{RawValue, to_raw_value};

use super::{
    auth::token_header,
    engines::{
        kv::{SecretPath, Stored},
        mounts::{self, Engine, Mount},
    },
    http::{Advice, Bearer, CaBundle, RawObject, Request, Response, Settings, Transport, to_values},
    session::{CONNECTION, Session, name_variables},
};
use crate::{
    material::Fields,
    model::{Fault, Listed, Reason},
};

const WRITE_ADVICE: &Advice = &[("check-and-set", "it was changed meanwhile; run this again")];

/// Adds the keys that each path lacks and returns their number. If any key is there with another value,
/// nothing at all is written; for the paths and keys in `salted`, any value will do. Nor is anything
/// written if one of the values in `moved` differs from the one at its old path, which is live.
pub async fn push(
    session: Session,
    wanted: &BTreeMap<String, Fields>,
    salted: &BTreeSet<(String, String)>,
    moved: &BTreeMap<String, Fields>,
) -> Result<usize, Fault> {
    let client = UserClient::new(session)?;
    let mut writes = BTreeMap::new();
    let mut conflicts = Vec::new();
    for (path, fields) in moved {
        let place = format!("{path}, which the Component in --out reads (if that has never been deployed, delete it)");
        let secret = client.read(path).await.map_err(|fault| fault.at(&place))?;
        let present = to_values(secret.raw_data())?.fields;
        let differing = fields.iter().filter(|(key, value)| present.get(*key).is_some_and(|stored| stored != *value));
        conflicts.extend(differing.map(|(key, _)| format!("{path}#{key}")));
    }
    let mut added = 0;
    for (path, fields) in wanted {
        let secret = client.read(path).await.map_err(|fault| fault.at(path))?;
        let present = to_values(secret.raw_data())?.fields;
        let mut missing = Fields::new();
        for (key, value) in fields {
            match present.get(key) {
                None => {
                    missing.insert(key.clone(), value.clone());
                }
                Some(stored) if stored == value || salted.contains(&(path.clone(), key.clone())) => {}
                Some(_) => conflicts.push(format!("{path}#{key}")),
            }
        }
        if !missing.is_empty() {
            added += missing.len();
            writes.insert(path, secret.request_to_add(missing)?);
        }
    }
    if !conflicts.is_empty() {
        let message = format!(
            "Vault holds another value, so nothing was stored: {}; if the render has dummies, leave out --push, and \
             otherwise correct the value in Vault",
            Listed(&conflicts)
        );
        return Err(Fault::stalled(Reason::Conflict, message));
    }
    for (path, request) in writes {
        client.write(&request).await.map_err(|fault| fault.at(path))?;
    }
    Ok(added)
}

/// One secret, as it was read.
struct Secret {
    path: SecretPath,
    version: Version,
    /// Empty if nothing is there.
    data: BTreeMap<String, Box<RawValue>>,
}

#[derive(Clone, Copy)]
enum Version {
    /// KV v1 has none.
    Unversioned,
    /// The newest in KV v2, or 0 if there is none.
    Newest(u64),
}

impl Secret {
    fn new(path: SecretPath, version: Version, data: RawObject) -> Self {
        Self { path, version, data: data.into_iter().map(|(key, value)| (key, value.to_owned())).collect() }
    }

    fn raw_data(&self) -> RawObject<'_> {
        self.data.iter().map(|(key, value)| (key.clone(), value.as_ref())).collect()
    }

    /// The keys that are there already go back as the JSON that they came as.
    fn request_to_add(mut self, fields: Fields) -> Result<Request, Fault> {
        for (key, value) in fields {
            let Some(json) = str::from_utf8(value.expose()).ok().and_then(|text| to_raw_value(text).ok()) else {
                return Err(Fault::stalled(Reason::NotText, "a value is not text, which Vault's KV engine needs"));
            };
            self.data.insert(key, json);
        }
        match self.version {
            Version::Unversioned => self.path.write_raw_v1(&self.raw_data()),
            Version::Newest(over) => self.path.write_raw_v2(&self.raw_data(), over),
        }
    }
}

struct UserClient {
    transport: Transport,
    token: HeaderValue,
}

impl UserClient {
    fn new(session: Session) -> Result<Self, Fault> {
        let Some(token) = token_header(session.token.expose().trim_ascii()) else {
            return Err(Fault::stalled(Reason::CredentialInvalid, "VAULT_TOKEN holds a control character"));
        };
        let settings = Settings {
            connection: CONNECTION,
            address: &session.address,
            // As for the `vault` command, http is the choice of the person who typed it.
            allow_plaintext: true,
            namespace: session.namespace.as_deref(),
            ca: session.ca.map(CaBundle::Inline),
            client_certificate: None,
        };
        Ok(Self { transport: Transport::new(settings).map_err(name_variables)?, token })
    }

    async fn read(&self, path: &str) -> Result<Secret, Fault> {
        let not_kv = || Fault::stalled(Reason::WrongEngine, "is not in a KV engine; choose another --vault-prefix");
        let mount = self.look_up_mount(path).await?.ok_or_else(not_kv)?;
        let path = SecretPath::new(&mount, path).map_err(|_| not_kv())?;
        match mount.engine {
            Engine::Kv1 => self.read_v1(path).await,
            Engine::Kv2 => self.read_v2(path).await,
            Engine::Pki | Engine::Transit | Engine::Reserved | Engine::Other => Err(not_kv()),
        }
    }

    async fn look_up_mount(&self, path: &str) -> Result<Option<Mount>, Fault> {
        let request = mounts::lookup_request(path);
        let response = self.send(&request).await?;
        if response.is_denied() {
            let message =
                "permission denied: VAULT_TOKEN is not valid, grants nothing there, or no engine is mounted there";
            return Err(Fault::stalled(Reason::PermissionDenied, message));
        }
        response.check(&request, &[])?;
        Ok(Mount::from_info(response.data()?, &self.transport.namespace_prefix, path))
    }

    /// This is stricter about a 404 than a `vault` source is, because the write that follows has no check-and-set.
    async fn read_v1(&self, path: SecretPath) -> Result<Secret, Fault> {
        let request = path.read_v1()?;
        let response = self.send(&request).await?;
        if response.is_absent() {
            return Ok(Secret::new(path, Version::Unversioned, RawObject::new()));
        }
        response.check(&request, &[])?;
        Ok(Secret::new(path, Version::Unversioned, response.data()?))
    }

    async fn read_v2(&self, path: SecretPath) -> Result<Secret, Fault> {
        let request = path.read_v2(None)?;
        let response = self.send(&request).await?;
        match Stored::from_v2(&request, &response)? {
            Stored::Absent => Ok(Secret::new(path, Version::Newest(0), RawObject::new())),
            Stored::Present { version, data, .. } => Ok(Secret::new(path, Version::Newest(version), data)),
            Stored::Deleted { .. } => Err(Fault::stalled(
                Reason::NotFound,
                "its newest version is deleted; undelete it, or delete its metadata",
            )),
        }
    }

    async fn write(&self, request: &Request) -> Result<(), Fault> {
        self.send(request).await?.check(request, WRITE_ADVICE)
    }

    async fn send(&self, request: &Request) -> Result<Response, Fault> {
        self.transport.send(request, &Bearer::of(&self.token)).await.map_err(name_variables)
    }
}
