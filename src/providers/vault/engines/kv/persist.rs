//! Keeps generated values in a KV v2 engine, for `persist`.

use std::{sync::Arc, time::Instant};

use serde_json::Map;

use super::{SecretPath, Stored, secret::Metadata, versions::PAUSES_AFTER_STALE_READ};
use crate::{
    model::{
        Fault, Reason,
        tasks::{Persisted, ReadPersisted, WritePersisted},
    },
    providers::{
        Caller,
        roles::PersistStore,
        shared_reads::SharedReads,
        vault::{
            Vault,
            engines::{
                Reads,
                mount_cache::with_mount,
                mounts::{Engine, Mount},
            },
            gate::{Operation, ReadOperation},
            http::to_values,
            identity::Identity,
            rules::Access,
        },
    },
};

impl PersistStore for Vault {
    async fn read_persisted(&self, caller: &Caller, task: &ReadPersisted, since: Instant) -> Result<Persisted, Fault> {
        let path = PersistPath(task.path.clone());
        let mut newest = self.read(caller, &path, since).await?;
        for pause in PAUSES_AFTER_STALE_READ {
            if newest.version() >= task.known_version {
                break;
            }
            let stale_until = Instant::now();
            tokio::time::sleep(pause).await;
            newest = self.read(caller, &path, stale_until).await?;
        }
        Ok(newest)
    }

    async fn write_persisted(&self, caller: &Caller, task: &WritePersisted) -> Result<Persisted, Fault> {
        self.call(caller, task).await
    }
}

/// A [`ReadPersisted`] without its known version, so that sources which know different versions share the read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PersistPath(pub String);

impl Operation for PersistPath {
    type Answer = Persisted;

    fn path(&self) -> String {
        self.0.clone()
    }

    fn access(&self) -> Access {
        Access::ReadBack
    }

    async fn run(&self, identity: &Identity) -> Result<Persisted, Fault> {
        with_mount(identity, &self.0, |mount| read(identity, mount, &self.0)).await
    }
}

impl ReadOperation for PersistPath {
    fn shared(reads: &Reads) -> &SharedReads<Self, Persisted> {
        &reads.persisted
    }
}

impl Operation for WritePersisted {
    type Answer = Persisted;

    fn path(&self) -> String {
        self.path.clone()
    }

    fn access(&self) -> Access {
        Access::WriteAndReadBack
    }

    async fn run(&self, identity: &Identity) -> Result<Persisted, Fault> {
        let result = with_mount(identity, &self.path, |mount| write(identity, mount, self)).await;
        // Even a write that failed may have arrived.
        identity.reads.forget_kv_path(&self.path);
        result
    }
}

async fn read(identity: &Identity, mount: Arc<Mount>, path: &str) -> Result<Persisted, Fault> {
    require_v2(&mount)?;
    let secret = SecretPath::new(&mount, path)?;
    read_newest(identity, &secret).await.map_err(|fault| secret.add_data_hint(fault))
}

async fn read_newest(identity: &Identity, secret: &SecretPath) -> Result<Persisted, Fault> {
    let request = secret.read_v2(None)?;
    let response = identity.send(&request).await?;
    Ok(match Stored::from_v2(&request, &response)? {
        Stored::Absent => Persisted::Absent,
        Stored::Deleted { version, .. } => Persisted::Deleted { version },
        Stored::Present { version, data, .. } => Persisted::Present { version, fields: to_values(data)?.fields },
    })
}

/// Check-and-set makes the request safe to repeat: Vault refuses the second, and we then read what the first wrote.
async fn write(identity: &Identity, mount: Arc<Mount>, task: &WritePersisted) -> Result<Persisted, Fault> {
    require_v2(&mount)?;
    let mut data = Map::new();
    for (name, value) in &task.fields {
        let Ok(text) = str::from_utf8(value.expose()) else {
            return Err(Fault::stalled(Reason::NotText, format!("{name} is not text, which Vault's KV engine needs")));
        };
        data.insert(name.clone(), text.into());
    }
    let request = SecretPath::new(&mount, &task.path)?.write_v2(data, task.over)?;
    let response = identity.send(&request).await?;
    if response.status == 400 && response.has_error("check-and-set") {
        return read_after_refusal(identity, mount, task).await;
    }
    response.check(&request, &[])?;
    let written: Metadata = response.data()?;
    Ok(Persisted::Present { version: written.version, fields: task.fields.clone() })
}

/// Reads the version that came before our write. A standby may not have it yet.
async fn read_after_refusal(identity: &Identity, mount: Arc<Mount>, task: &WritePersisted) -> Result<Persisted, Fault> {
    let mut newest = read(identity, mount.clone(), &task.path).await?;
    for pause in PAUSES_AFTER_STALE_READ {
        if newest.version() > task.over {
            break;
        }
        tokio::time::sleep(pause).await;
        newest = read(identity, mount.clone(), &task.path).await?;
    }
    if newest.version() == task.over {
        let message = "Vault has a newer version than its reads show; check whether a standby lags";
        return Err(Fault::retry(Reason::VaultUnavailable, message));
    }
    Ok(newest)
}

fn require_v2(mount: &Mount) -> Result<(), Fault> {
    if mount.engine != Engine::Kv2 {
        return Err(Fault::stalled(
            Reason::WrongEngine,
            "persist needs a KV version 2 mount, for its check-and-set; use a path on such a mount",
        ));
    }
    Ok(())
}
