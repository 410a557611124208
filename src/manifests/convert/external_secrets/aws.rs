//! Converts a store with the provider `aws`, and the references to its secrets and parameters.

use serde_json::json;

use super::store::{Remote, Shape, Store};
use crate::manifests::convert::{
    obstacle::Obstacle,
    setting::Setting,
    stores::{Connection, Inventory, Provider, literal_pattern},
};

const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
const AUDIENCE_ANNOTATION: &str = "eks.amazonaws.com/audience";

pub fn locate<'a>(
    store: &Store<'a>,
    provider: &Setting<'a>,
    reference: &Setting<'a>,
    inventory: &Inventory<'a>,
) -> Result<Remote<'a>, Obstacle> {
    let mut connection = connect(store, provider, inventory)?;
    let prefix = provider.get("prefix").text().unwrap_or_default();
    let name = format!("{prefix}{}", reference.get("key").required()?);

    // A connection's patterns cover secrets, parameters and KMS keys alike, while a store is for one service. So a
    // namespace that does not hold the credential itself gets only the names that it reads.
    let key_namespace = connection.spec.pointer("/auth/accessKey/secretRef/namespace");
    if key_namespace.is_some_and(|namespace| namespace != connection.namespace) {
        let without_version = if name.starts_with("arn:") { &name } else { name.split(':').next().unwrap_or(&name) };
        connection.readable.insert(literal_pattern(without_version, &reference.get("key"))?.into());
    } else {
        connection.readable.insert(format!("{}*", literal_pattern(prefix, &provider.get("prefix"))?));
    }

    let version = reference.get("version").text();
    match provider.get("service").text() {
        Some("SecretsManager") => {
            let mut settings = json!({"name": name});
            if let Some(id) = version.and_then(|version| version.strip_prefix("uuid/")) {
                settings["versionId"] = id.into();
            } else if let Some(stage) = version {
                settings["versionStage"] = stage.into();
            }
            Ok(Remote { kind: "awsSecret", settings, shape: Shape::ObjectOrValue, connection })
        }
        Some("ParameterStore") => {
            let name = version.map_or(name.clone(), |version| format!("{name}:{version}"));
            Ok(Remote { kind: "awsParameter", settings: json!({"name": name}), shape: Shape::Value, connection })
        }
        _ => Err(provider.get("service").obstacle("has no equivalent; use SecretsManager or ParameterStore")),
    }
}

fn connect<'a>(
    store: &Store<'a>,
    provider: &Setting<'a>,
    inventory: &Inventory<'a>,
) -> Result<Connection<'a>, Obstacle> {
    for field in ["role", "additionalRoles"] {
        let why = "assumes a further role, which a connection cannot do; let a ServiceAccount assume that role itself";
        provider.get(field).refuse_if_set(why)?;
    }
    // `secretsManager` matters only to a PushSecret, and `sessionTagsPolicy` only with a role.
    provider.allow_only(&["service", "auth", "region", "prefix", "secretsManager", "sessionTagsPolicy"])?;
    let auth = provider.get("auth");
    auth.allow_only(&["jwt", "secretRef"])?;
    let mut connection = if auth.get("jwt").is_set() {
        web_identity(store, &auth.get("jwt").get("serviceAccountRef"), inventory)?
    } else if auth.get("secretRef").is_set() {
        access_key(store, &auth.get("secretRef"))?
    } else {
        return Err(auth.obstacle("is missing, and the controller never uses its own Pod's identity; set auth.jwt"));
    };
    connection.spec["region"] = provider.get("region").required()?.into();
    Ok(connection)
}

fn web_identity<'a>(
    store: &Store<'a>,
    account: &Setting<'a>,
    inventory: &Inventory<'a>,
) -> Result<Connection<'a>, Obstacle> {
    account.allow_only(&["name", "namespace"])?;
    let mut connection = store.connect_as(Provider::Aws, account)?;
    let name = account.get("name").name()?;
    let missing =
        || account.obstacle("names a ServiceAccount that is not in the input; add it, since it names the role");
    let object = inventory.find("", "ServiceAccount", connection.namespace, name).ok_or_else(missing)?;
    let annotations = Setting::of(object, "metadata").get("annotations");
    let role = annotations.get(ROLE_ANNOTATION);
    let mut login = json!({"roleArn": literal_pattern(role.required()?, &role)?, "serviceAccount": name});
    if let Some(audience) = annotations.get(AUDIENCE_ANNOTATION).text() {
        login["audience"] = audience.into();
    }
    connection.spec["auth"]["webIdentity"] = login;
    connection.service_account = Some(name);
    Ok(connection)
}

fn access_key<'a>(store: &Store<'a>, secrets: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    secrets.allow_only(&["accessKeyIDSecretRef", "secretAccessKeySecretRef"])?;
    let (id, secret) = (secrets.get("accessKeyIDSecretRef"), secrets.get("secretAccessKeySecretRef"));
    let (namespace, name) = (store.namespace_of(&id)?, id.get("name").name()?);
    let is_one_secret = store.namespace_of(&secret)? == namespace && secret.get("name").text() == Some(name);
    let has_our_keys =
        id.get("key").text() == Some("AWS_ACCESS_KEY_ID") && secret.get("key").text() == Some("AWS_SECRET_ACCESS_KEY");
    if !is_one_secret || !has_our_keys {
        let why = "must name one Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; rename the keys";
        return Err(secrets.obstacle(why));
    }
    let mut connection = store.connect_with(Provider::Aws, &id)?;
    connection.spec["auth"]["accessKey"] = json!({"secretRef": {"namespace": namespace, "name": name}});
    Ok(connection)
}
