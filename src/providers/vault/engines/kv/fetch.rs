//! Reads the values of a `vault` source.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;

use super::{
    SecretPath, Stored,
    secret::{check_kv_response, no_secret},
    versions::{PAUSES_AFTER_STALE_READ, Version},
};
use crate::{
    api::KvSecret,
    model::{Fault, PackedValues, Reason, StoreVersion, Values},
    providers::{
        Caller,
        roles::ValueStore,
        shared_reads::SharedReads,
        vault::{
            Vault,
            engines::{
                Reads,
                mount_cache::with_mount,
                mounts::{Engine, Mount, reserved_path},
            },
            gate::{Operation, ReadOperation},
            http::to_values,
            identity::Identity,
            rules::Access,
        },
    },
};

const WENT_BACK: &str =
    "Vault went back to an older version, as after a restore, so that version is not used; write a new version there";

impl ValueStore<KvSecret> for Vault {
    async fn fetch(&self, caller: &Caller, source: &KvSecret, since: Instant) -> Result<Arc<PackedValues>, Fault> {
        self.read(caller, source, since).await
    }
}

impl Operation for KvSecret {
    type Answer = Arc<PackedValues>;

    fn path(&self) -> String {
        self.path.clone()
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn run(&self, identity: &Identity) -> Result<Arc<PackedValues>, Fault> {
        with_mount(identity, &self.path, |mount| read(identity, mount, self)).await.map(Values::pack)
    }
}

impl ReadOperation for KvSecret {
    fn shared(reads: &Reads) -> &SharedReads<Self, Arc<PackedValues>> {
        &reads.values
    }
}

async fn read(identity: &Identity, mount: Arc<Mount>, source: &KvSecret) -> Result<Values, Fault> {
    let wrong_engine = |message| Err(Fault::stalled(Reason::WrongEngine, message));
    match mount.engine {
        Engine::Kv1 if source.version.is_some() => {
            wrong_engine("the mount is KV version 1, which has no versions; remove version")
        }
        Engine::Kv1 => read_v1(identity, &mount, &source.path).await,
        Engine::Kv2 => {
            let secret = SecretPath::new(&mount, &source.path)?;
            read_v2_unless_stale(identity, &secret, source).await.map_err(|fault| secret.add_data_hint(fault))
        }
        Engine::Reserved => Err(reserved_path()),
        Engine::Pki | Engine::Transit | Engine::Other => {
            wrong_engine("the mount is not a KV engine; use a vaultLease or vaultPki source for it")
        }
    }
}

async fn read_v1(identity: &Identity, mount: &Mount, path: &str) -> Result<Values, Fault> {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(default)]
        lease_id: String,
    }
    let request = SecretPath::new(mount, path)?.read_v1()?;
    let response = identity.send(&request).await?;
    if response.is_absent() {
        return Err(no_secret());
    }
    check_kv_response(&request, &response)?;
    if !response.parse::<Envelope>()?.lease_id.is_empty() {
        identity.mounts.forget(mount);
        return Err(Fault::retry(Reason::WrongEngine, "the mount is no longer a KV engine; correct the path"));
    }
    to_values(response.data()?)
}

async fn read_v2_unless_stale(identity: &Identity, secret: &SecretPath, source: &KvSecret) -> Result<Values, Fault> {
    let mut result = read_v2(identity, secret, source).await;
    for pause in PAUSES_AFTER_STALE_READ {
        if !result.as_ref().is_err_and(|fault| fault.reason == Reason::WentBack) {
            break;
        }
        tokio::time::sleep(pause).await;
        result = read_v2(identity, secret, source).await;
    }
    result
}

async fn read_v2(identity: &Identity, secret: &SecretPath, source: &KvSecret) -> Result<Values, Fault> {
    let pinned = source.version;
    let request = secret.read_v2(pinned)?;
    let response = identity.send(&request).await?;
    let message = match Stored::from_v2(&request, &response)? {
        Stored::Present { version, created, data } => {
            if let (None, Some(created)) = (pinned, created)
                && !identity.newest_versions.admit(&source.path, Version { number: version, created }, Instant::now())
            {
                return Err(Fault::waiting(Reason::WentBack, WENT_BACK));
            }
            return Ok(Values { version: Some(StoreVersion { id: version.to_string(), created }), ..to_values(data)? });
        }
        Stored::Absent => match pinned {
            Some(version) => format!("version {version} does not exist; correct version or the path"),
            None => return Err(no_secret()),
        },
        Stored::Deleted { version, destroyed: false } => {
            format!("version {version} is deleted; undelete it, or use a newer one")
        }
        Stored::Deleted { version, destroyed: true } => {
            format!("version {version} is deleted and destroyed; use a newer one")
        }
    };
    Err(Fault::waiting(Reason::NotFound, message))
}
