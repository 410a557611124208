//! The Key Management Service, which decrypts the data keys of SOPS files.

use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::{Aws, identity::Identity, rules::Resource, service::Action};
use crate::{
    material::Hidden,
    model::Fault,
    providers::{
        Caller,
        roles::{KeyService, KmsKey},
    },
};

impl KeyService<KmsKey> for Aws {
    async fn decrypt(&self, caller: &Caller, key: &KmsKey, since: Instant) -> Result<Hidden, Fault> {
        let data_key = async {
            let identity = self.identity(caller, Resource::Key(&key.arn)).await?;
            identity.reads.data_keys.share(key, since, || decrypt(&identity, key)).await
        };
        data_key.await.map_err(|fault| fault.at(format_args!("KMS key {:.200}", key.arn.escape_debug().to_string())))
    }
}

async fn decrypt(identity: &Identity, key: &KmsKey) -> Result<Hidden, Fault> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        plaintext: Hidden,
    }
    // The ciphertext names its key by itself. With `KeyId`, KMS refuses any other key than the one that was allowed.
    let input = json!({"KeyId": key.arn, "CiphertextBlob": key.ciphertext, "EncryptionContext": key.context});
    Ok(identity.call::<Reply>(Action::Decrypt, &key.arn, &input).await?.plaintext)
}
