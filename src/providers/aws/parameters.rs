//! The parameters of Systems Manager. A SecureString is always decrypted.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;
use serde_json::json;

use super::{
    Aws,
    identity::Identity,
    rules::Resource,
    service::{Action, timestamp},
};
use crate::{
    api::{Parameters, VALUE},
    material::Hidden,
    model::{Fault, FieldType, PackedValues, Reason, StoreVersion, Values},
    providers::{Caller, roles::ValueStore},
};

/// Below one path. Each holds at most 8 KiB.
const MOST_PARAMETERS: usize = 256;
/// A page has up to ten parameters, and may have none.
const MOST_PAGES: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    value: String,
    version: Option<u64>,
    last_modified_date: Option<f64>,
}

impl ValueStore<Parameters> for Aws {
    async fn fetch(
        &self,
        caller: &Caller,
        parameters: &Parameters,
        since: Instant,
    ) -> Result<Arc<PackedValues>, Fault> {
        let (Parameters::One(name) | Parameters::Below(name)) = parameters;
        let values = async {
            let identity = self.identity(caller, Resource::Parameter(name)).await?;
            identity.reads.parameters.share(parameters, since, || read(&identity, parameters)).await
        };
        values.await.map_err(|fault| fault.at(format_args!("AWS parameter {name}")))
    }
}

async fn read(identity: &Identity, parameters: &Parameters) -> Result<Arc<PackedValues>, Fault> {
    let mut values = Values::default();
    match parameters {
        Parameters::One(name) => {
            let parameter = read_one(identity, name).await?;
            let created = parameter.last_modified_date.and_then(timestamp);
            values.version = parameter.version.map(|number| StoreVersion { id: number.to_string(), created });
            values.insert(VALUE.into(), Hidden::new(parameter.value), FieldType::Text);
        }
        Parameters::Below(path) => {
            for Parameter { name, value, .. } in read_below(identity, path).await? {
                values.insert(name.strip_prefix(path).unwrap_or(&name).into(), Hidden::new(value), FieldType::Text);
            }
        }
    }
    Ok(values.pack())
}

async fn read_one(identity: &Identity, name: &str) -> Result<Parameter, Fault> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        parameter: Parameter,
    }
    let reply: Reply =
        identity.call(Action::GetParameter, name, &json!({"Name": name, "WithDecryption": true})).await?;
    Ok(reply.parameter)
}

async fn read_below(identity: &Identity, path: &str) -> Result<Vec<Parameter>, Fault> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Page {
        parameters: Vec<Parameter>,
        next_token: Option<String>,
    }
    let hierarchy = path.strip_suffix('/').filter(|inner| !inner.is_empty()).unwrap_or(path);
    let mut input = json!({"Path": hierarchy, "Recursive": true, "WithDecryption": true, "MaxResults": 10});
    let mut found = Vec::new();
    for _ in 0..MOST_PAGES {
        let page: Page = identity.call(Action::GetParametersByPath, path, &input).await?;
        found.extend(page.parameters);
        match page.next_token.filter(|token| !token.is_empty()) {
            _ if found.len() > MOST_PARAMETERS => break,
            Some(token) => input["NextToken"] = token.into(),
            None if found.is_empty() => {
                return Err(Fault::waiting(
                    Reason::NotFound,
                    "no parameter is below it; create one, or correct the path",
                ));
            }
            None => return Ok(found),
        }
    }
    let message = format!("it holds more than the limit of {MOST_PARAMETERS} parameters; name a longer path");
    Err(Fault::waiting(Reason::TooLarge, message))
}
