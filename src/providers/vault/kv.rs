//! The KV engine, versions 1 and 2.

use std::{str, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value};
use vaultrs::api::kv2::requests::{ReadSecretRequest, SetSecretRequest, SetSecretRequestOptions};

use super::call::*;
use super::{
    identity::Identity,
    mounts::{self, Engine, Mount},
    reply::{Raw, malformed, values},
    request::Request,
};
use crate::{
    material::Fields,
    model::{Class, Fault, Reason, Values, tasks::*},
};

pub async fn read(identity: &Identity, path: &str, version: Option<u32>) -> Result<Answer, Fault> {
    let work = |mount: Arc<Mount>| async move {
        match mount.engine {
            Engine::Kv1 if version.is_some() => Err(Fault::stalled(
                Reason::WrongEngine,
                "the mount is KV version 1, which has no versions; remove version",
            )),
            Engine::Kv1 => read_v1(identity, &mount, path).await,
            Engine::Kv2 => read_v2(identity, &mount, path, version).await.map_err(|fault| hint(fault, &mount, path)),
            Engine::Reserved => Err(mounts::reserved()),
            Engine::Pki | Engine::Other => Err(Fault::stalled(
                Reason::WrongEngine,
                "the mount is not a KV engine; use a vaultLease or vaultPki source for it",
            )),
        }
    };
    Ok(Answer::Kv(Arc::new(mounts::on(identity, path, work).await?)))
}

async fn read_v1(identity: &Identity, mount: &Mount, path: &str) -> Result<Values, Fault> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(default)]
        lease_id: String,
    }
    split(mount, path)?;
    let reply = identity.send(&Request::get("read", path)).await?;
    // An engine that was upgraded to version 2 answers 404 with a warning in place of errors.
    if reply.status == 404 && reply.parse::<Envelope>().is_ok() {
        return Err(absent());
    }
    let reply = reply.ok(("read", path), &[])?;
    if !reply.parse::<Envelope>()?.lease_id.is_empty() {
        identity.mounts.forget(mount);
        return Err(Fault::retry(Reason::WrongEngine, "the mount is no longer a KV engine"));
    }
    values(reply.data()?)
}

async fn read_v2(identity: &Identity, mount: &Mount, path: &str, pinned: Option<u32>) -> Result<Values, Fault> {
    let gone = |message| Err(Fault::waiting(Reason::NotFound, message));
    match (stored(identity, mount, path, pinned).await?, pinned) {
        (Stored::Present(_, values), _) => Ok(values),
        (Stored::Absent, None) => Err(absent()),
        (Stored::Absent, Some(version)) => {
            gone(format!("version {version} does not exist; correct version or the path"))
        }
        (Stored::Deleted(Metadata { version, destroyed: false }), _) => {
            gone(format!("version {version} is deleted; undelete it, or use a newer one"))
        }
        (Stored::Deleted(Metadata { version, .. }), _) => {
            gone(format!("version {version} is deleted and destroyed; use a newer one"))
        }
    }
}

pub async fn persisted(identity: &Identity, path: &str) -> Result<Answer, Fault> {
    mounts::on(identity, path, |mount| async move { read_back(identity, &mount, path).await }).await
}

pub async fn persist(identity: &Identity, path: &str, over: u64, fields: &Fields) -> Result<Answer, Fault> {
    let result =
        mounts::on(identity, path, |mount| async move { write(identity, &mount, path, over, fields).await }).await;
    identity.reads.forget(path);
    result
}

/// Check-and-set makes it safe to repeat: a second arrival is refused, and then reads the first.
async fn write(identity: &Identity, mount: &Mount, path: &str, over: u64, fields: &Fields) -> Result<Answer, Fault> {
    need_v2(mount)?;
    let mut data = Map::new();
    for (name, value) in fields {
        let not_text =
            |_| Fault::stalled(Reason::NotText, format!("{name} is not text, which Vault's KV engine needs"));
        data.insert(name.clone(), str::from_utf8(value.expose()).map_err(not_text)?.into());
    }
    let (engine, name) = split(mount, path)?;
    let options = Some(SetSecretRequestOptions { cas: over.try_into().unwrap_or(u32::MAX) });
    let request =
        Request::of("write", &SetSecretRequest { mount: engine, path: name, data: Value::Object(data), options })?;
    let reply = identity.send(&request).await?;
    if reply.status == 400 && reply.says("check-and-set") {
        return read_back(identity, mount, path).await;
    }
    let Metadata { version, .. } = reply.ok(("create and update", &request.path), &[])?.data()?;
    Ok(Answer::Persisted(Persisted::Present { version, fields: fields.clone() }))
}

async fn read_back(identity: &Identity, mount: &Mount, path: &str) -> Result<Answer, Fault> {
    need_v2(mount)?;
    Ok(Answer::Persisted(
        match stored(identity, mount, path, None).await.map_err(|fault| hint(fault, mount, path))? {
            Stored::Absent => Persisted::Absent,
            Stored::Deleted(Metadata { version, .. }) => Persisted::Deleted { version },
            Stored::Present(version, values) => Persisted::Present { version, fields: values.fields },
        },
    ))
}

enum Stored {
    Absent,
    Deleted(Metadata),
    Present(u64, Values),
}

#[derive(Deserialize)]
struct Metadata {
    version: u64,
    #[serde(default)]
    destroyed: bool,
}

async fn stored(identity: &Identity, mount: &Mount, path: &str, version: Option<u32>) -> Result<Stored, Fault> {
    #[derive(Deserialize)]
    struct Version<'a> {
        #[serde(borrow)]
        data: Option<Raw<'a>>,
        metadata: Metadata,
    }
    let (mount, path) = split(mount, path)?;
    let request = Request::of("read", &ReadSecretRequest { mount, path, version: version.map(Into::into) })?;
    let reply = identity.send(&request).await?;
    if reply.is_absent() {
        return Ok(Stored::Absent);
    }
    // The status tells, and not `deletion_time`, which may lie in the future.
    if reply.status == 404
        && let Ok(Version { metadata, .. }) = reply.data()
    {
        return Ok(Stored::Deleted(metadata));
    }
    let reply = reply.ok(("read", &request.path), &[])?;
    let Version { data, metadata } = reply.data()?;
    Ok(Stored::Present(metadata.version, values(data.ok_or_else(malformed)?)?))
}

/// The mount without its slash, and the secret's name in it.
fn split(mount: &Mount, path: &str) -> Result<(String, String), Fault> {
    let name = path.strip_prefix(&mount.path);
    let name =
        name.ok_or_else(|| Fault::stalled(Reason::InvalidPath, "names only the mount; add the secret's name"))?;
    Ok((mount.path.trim_end_matches('/').into(), name.into()))
}

fn need_v2(mount: &Mount) -> Result<(), Fault> {
    match mount.engine {
        Engine::Kv2 => Ok(()),
        _ => Err(Fault::stalled(Reason::WrongEngine, "persist needs a KV version 2 mount, for its check-and-set")),
    }
}

fn absent() -> Fault {
    Fault::waiting(Reason::NotFound, "no secret is there; write one, or correct the path")
}

/// Policies and other tools spell a path with `data/`. It is never dropped for the user: a secret may be named so.
fn hint(mut fault: Fault, mount: &Mount, path: &str) -> Fault {
    let name = path.strip_prefix(&mount.path).and_then(|name| name.strip_prefix("data/"));
    if let Some(name) = name.filter(|_| fault.class == Class::Waiting) {
        fault.message +=
            &format!(" (did you mean {}{name}? The path is as `vault kv get` takes it, without data/)", mount.path);
    }
    fault
}
