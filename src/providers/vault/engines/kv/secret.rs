//! The requests for one KV secret, and what their responses mean. `vault` sources, `persist` and `migrate --push`
//! share them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value};
use vaultrs::api::{kv1::requests as v1, kv2::requests as v2};

use crate::{
    model::{Class, Fault, Reason},
    providers::vault::{
        engines::mounts::Mount,
        http::{RawObject, Request, Response, malformed},
    },
};

/// A path as `vault kv get` takes it, split at the end of its mount.
pub struct SecretPath {
    /// Without its final slash.
    mount: String,
    name: String,
}

impl SecretPath {
    pub fn new(mount: &Mount, path: &str) -> Result<Self, Fault> {
        let Some(name) = path.strip_prefix(&mount.path) else {
            return Err(Fault::stalled(Reason::InvalidPath, "names only the mount; add the secret's name"));
        };
        Ok(Self { mount: mount.path.trim_end_matches('/').into(), name: name.into() })
    }

    pub fn read_v1(&self) -> Result<Request, Fault> {
        Request::from_endpoint("read", &v1::GetSecretRequest { mount: self.mount.clone(), path: self.name.clone() })
    }

    /// Reads `version`, or else the newest. [`Stored::from_v2`] takes the response.
    pub fn read_v2(&self, version: Option<u32>) -> Result<Request, Fault> {
        let version = version.map(u64::from);
        let endpoint = v2::ReadSecretRequest { mount: self.mount.clone(), path: self.name.clone(), version };
        Request::from_endpoint("read", &endpoint)
    }

    /// Writes `data` if the newest version is still `over`, where 0 means that there is none.
    pub fn write_v2(&self, data: Map<String, Value>, over: u64) -> Result<Request, Fault> {
        let endpoint = v2::SetSecretRequest {
            mount: self.mount.clone(),
            path: self.name.clone(),
            data: Value::Object(data),
            options: Some(v2::SetSecretRequestOptions { cas: over.try_into().unwrap_or(u32::MAX) }),
        };
        Ok(Request::from_endpoint("write", &endpoint)?.creating())
    }

    /// Does as [`Self::write_v2`] for values that must stay the JSON text that they are. vaultrs's endpoint takes a
    /// `Value`, which would turn `2.50` into `2.5`.
    pub fn write_raw_v2(&self, data: &RawObject, over: u64) -> Result<Request, Fault> {
        #[derive(Serialize)]
        struct Body<'a> {
            data: &'a RawObject<'a>,
            options: Options,
        }
        #[derive(Serialize)]
        struct Options {
            cas: u64,
        }
        let body = to_json(&Body { data, options: Options { cas: over } })?;
        Ok(Request::post("write", format!("{}/data/{}", self.mount, self.name), body).creating())
    }

    pub fn write_raw_v1(&self, data: &RawObject) -> Result<Request, Fault> {
        let data = to_json(data)?.into_bytes();
        let endpoint = v1::SetSecretRequest { mount: self.mount.clone(), path: self.name.clone(), data };
        Ok(Request::from_endpoint("write", &endpoint)?.creating())
    }

    /// Policies and other tools spell a KV v2 path with `data/`, so a fault that this may have caused says so.
    /// It is never dropped for the user, because a secret may really be named so.
    pub(super) fn add_data_hint(&self, mut fault: Fault) -> Fault {
        if fault.class == Class::Waiting
            && let Some(name) = self.name.strip_prefix("data/")
        {
            let mount = &self.mount;
            fault.message +=
                &format!(" (did you mean {mount}/{name}? The path is as `vault kv get` takes it, without data/)");
        }
        fault
    }
}

pub(super) fn no_secret() -> Fault {
    Fault::waiting(Reason::NotFound, "no secret is there; write one, or correct the path")
}

/// For a response that does not say that the secret is absent. Any other 404 says nothing about the secret.
pub(super) fn check_kv_response(request: &Request, response: &Response) -> Result<(), Fault> {
    // An engine that was upgraded to version 2 answers with a warning, and one that was moved with an error.
    if response.status == 404 && response.parse::<BTreeMap<String, IgnoredAny>>().is_ok() {
        return Err(Fault::waiting(
            Reason::WrongEngine,
            "the mount is gone, or has become another engine; check the mount and the path",
        ));
    }
    response.check(request, &[])
}

fn to_json(body: &impl Serialize) -> Result<String, Fault> {
    serde_json::to_string(body)
        .map_err(|_| Fault::stalled(Reason::InvalidRequest, "the request cannot be written as JSON"))
}

/// vaultrs's `SecretVersionMetadata` also requires fields that we do not read.
#[derive(Deserialize)]
pub(super) struct Metadata {
    pub version: u64,
    #[serde(default)]
    destroyed: bool,
    #[serde(default)]
    created_time: String,
}

/// What a KV v2 engine holds at a path and version.
pub enum Stored<'a> {
    Absent,
    Deleted { version: u64, destroyed: bool },
    Present { version: u64, created: Option<Timestamp>, data: RawObject<'a> },
}

impl<'a> Stored<'a> {
    pub fn from_v2(request: &Request, response: &'a Response) -> Result<Self, Fault> {
        /// As vaultrs's `ReadSecretResponse`, but with the values as they were sent.
        #[derive(Deserialize)]
        struct Version<'a> {
            #[serde(borrow)]
            data: Option<RawObject<'a>>,
            metadata: Metadata,
        }
        if response.is_absent() {
            return Ok(Self::Absent);
        }
        // The status tells that a version is deleted. Its `deletion_time` does not, since that may lie in the future.
        if response.status == 404
            && let Ok(Version { metadata, .. }) = response.data()
        {
            return Ok(Self::Deleted { version: metadata.version, destroyed: metadata.destroyed });
        }
        check_kv_response(request, response)?;
        let Version { data, metadata } = response.data()?;
        let created = metadata.created_time.parse().ok();
        Ok(Self::Present { version: metadata.version, created, data: data.ok_or_else(malformed)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::vault::engines::mounts::Engine;

    #[test]
    fn a_raw_write_keeps_the_text_of_each_value() {
        let secret = SecretPath::new(&Mount { path: "org/kv/".into(), engine: Engine::Kv2 }, "org/kv/a/b").unwrap();
        let data: RawObject = serde_json::from_str(r#"{"price":2.50}"#).unwrap();
        for (request, path, body) in [
            (secret.write_raw_v1(&data), "org/kv/a/b", r#"{"price":2.50}"#),
            (secret.write_raw_v2(&data, 7), "org/kv/data/a/b", r#"{"data":{"price":2.50},"options":{"cas":7}}"#),
        ] {
            let request = request.unwrap();
            assert_eq!((request.method.as_str(), request.path.as_str()), ("POST", path));
            assert_eq!(str::from_utf8(&request.body), Ok(body));
        }
    }
}
