//! Secrets Manager.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;
use serde_json::json;
use zeroize::Zeroizing;

use super::{
    Aws,
    identity::Identity,
    rules::Resource,
    service::{Action, timestamp},
};
use crate::{
    api::{ManagedSecret, SecretVersion, VALUE},
    material::Hidden,
    model::{Fault, FieldType, PackedValues, StoreVersion, Values},
    providers::{Caller, json::to_values, roles::ValueStore},
};

impl ValueStore<ManagedSecret> for Aws {
    async fn fetch(&self, caller: &Caller, secret: &ManagedSecret, since: Instant) -> Result<Arc<PackedValues>, Fault> {
        let values = async {
            let identity = self.identity(caller, Resource::Secret(&secret.id)).await?;
            identity.reads.secrets.share(secret, since, || read(&identity, secret)).await
        };
        values.await.map_err(|fault| fault.at(format_args!("AWS secret {}", secret.id)))
    }
}

async fn read(identity: &Identity, secret: &ManagedSecret) -> Result<Arc<PackedValues>, Fault> {
    #[derive(Deserialize)]
    enum Content {
        SecretString(String),
        SecretBinary(Hidden),
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        #[serde(flatten)]
        content: Content,
        version_id: Option<String>,
        created_date: Option<f64>,
    }
    let input = match &secret.version {
        SecretVersion::Current => json!({"SecretId": secret.id}),
        SecretVersion::Stage(stage) => json!({"SecretId": secret.id, "VersionStage": stage}),
        SecretVersion::Id(id) => json!({"SecretId": secret.id, "VersionId": id}),
    };
    let reply: Reply = identity.call(Action::GetSecretValue, &secret.id, &input).await?;
    let version = reply.version_id.map(|id| StoreVersion { id, created: reply.created_date.and_then(timestamp) });
    let value = match reply.content {
        Content::SecretBinary(bytes) => bytes,
        Content::SecretString(text) => {
            let text = Zeroizing::new(text);
            if let Some(values) = serde_json::from_str(&text).ok().and_then(to_values) {
                return Ok(Values { version, ..values }.pack());
            }
            Hidden::new(text.as_str())
        }
    };
    let mut values = Values { version, ..Values::default() };
    values.insert(VALUE.into(), value, FieldType::Text);
    Ok(values.pack())
}
