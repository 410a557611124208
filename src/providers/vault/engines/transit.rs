//! The transit engine, which decrypts the data keys of SOPS files.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;
use serde_json::json;

use super::{
    Reads,
    mount_cache::with_mount,
    mounts::{Engine, Mount},
};
use crate::{
    material::Hidden,
    model::{Fault, Reason},
    providers::{
        Caller,
        roles::{KeyService, TransitKey},
        shared_reads::SharedReads,
        vault::{
            Vault,
            gate::{Operation, ReadOperation, at_path},
            http::{Advice, Request},
            identity::Identity,
            rules::Access,
        },
    },
};

const ADVICE: &Advice = &[
    ("encryption key not found", "the key does not exist"),
    (
        "too old",
        "the key's min_decryption_version is above the version that encrypted the file; lower it, and run sops \
         rotate on the file before you raise it again",
    ),
    ("message authentication failed", "the file was not encrypted with this key"),
];

impl KeyService<TransitKey> for Vault {
    async fn decrypt(&self, caller: &Caller, key: &TransitKey, since: Instant) -> Result<Hidden, Fault> {
        self.refuse_if_read_only(caller, key).map_err(|fault| at_path(fault, &key.path()))?;
        self.read(caller, key, since).await
    }
}

impl Operation for TransitKey {
    type Answer = Hidden;

    fn path(&self) -> String {
        format!("{}/decrypt/{}", self.mount, self.name)
    }

    fn access(&self) -> Access {
        Access::Write
    }

    async fn run(&self, identity: &Identity) -> Result<Hidden, Fault> {
        with_mount(identity, &self.path(), |mount| decrypt(identity, mount, self)).await
    }
}

impl ReadOperation for TransitKey {
    fn shared(reads: &Reads) -> &SharedReads<Self, Hidden> {
        &reads.data_keys
    }
}

async fn decrypt(identity: &Identity, mount: Arc<Mount>, key: &TransitKey) -> Result<Hidden, Fault> {
    #[derive(Deserialize)]
    struct Decrypted {
        plaintext: Hidden,
    }
    // The file chooses both parts of the path, and must not make it lead to another engine or endpoint.
    if mount.engine != Engine::Transit || mount.path.strip_suffix('/') != Some(&key.mount) || key.name.contains('/') {
        return Err(Fault::stalled(Reason::WrongEngine, "it is not a key of a transit engine"));
    }
    let request = Request::post("decrypt", key.path(), json!({"ciphertext": key.ciphertext}));
    let response = identity.send(&request).await?;
    response.check(&request, ADVICE)?;
    Ok(response.data::<Decrypted>()?.plaintext)
}
