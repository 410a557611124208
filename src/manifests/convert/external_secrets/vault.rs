//! Converts a store with the provider `vault`, and the references to its secrets.

use serde_json::{Value, json};

use super::store::{Remote, Shape, Store};
use crate::manifests::convert::{
    obstacle::Obstacle,
    setting::Setting,
    stores::{Connection, Provider, account_login, literal_pattern},
    vault_connection,
};

const FIELDS: [&str; 10] = [
    "auth",
    "server",
    "path",
    "version",
    "namespace",
    "caBundle",
    "caProvider",
    "readYourWrites",
    "forwardInconsistent",
    "checkAndSet",
];

pub fn locate<'a>(store: &Store<'a>, provider: &Setting<'a>, reference: &Setting<'a>) -> Result<Remote<'a>, Obstacle> {
    provider.allow_only(&FIELDS)?;
    let mut connection = log_in(store, provider)?;
    vault_connection::set_address(&mut connection.spec, &provider.get("server"))?;
    trust(store, provider, &mut connection)?;
    if let Some(namespace) = provider.get("namespace").text() {
        connection.spec["namespace"] = namespace.into();
    }
    connection.spec["allowedWritePaths"] = json!([]);

    let is_versioned = provider.get("version").text() != Some("v1");
    let key = reference.get("key");
    let Location { mount, name } = Location::of(provider.get("path").text(), key.required()?, is_versioned);
    connection.readable.insert(format!("{}/*", literal_pattern(&mount, &key)?));
    let mut settings = json!({"path": format!("{mount}/{name}")});
    let version = reference.get("version");
    if let Some(text) = version.text().filter(|text| is_versioned && *text != "0") {
        let number: u32 = text.parse().map_err(|_| version.obstacle("is not a number; correct it"))?;
        settings["version"] = number.into();
    }
    Ok(Remote { kind: "vault", settings, shape: Shape::Object, connection })
}

/// Where a secret is, as `vault kv get` takes it.
struct Location {
    mount: String,
    name: String,
}

impl Location {
    /// The operator accepts a key with or without the store's mount, and after the mount with or without `data/`.
    fn of(store_mount: Option<&str>, key: &str, is_versioned: bool) -> Self {
        let (mount, name) = match store_mount {
            Some(mount) => match key.strip_prefix(&format!("{mount}/")) {
                Some(rest) if is_versioned => (mount, rest.strip_prefix("data/").unwrap_or(rest)),
                Some(rest) => (mount, rest),
                None => (mount, key),
            },
            None => {
                let at_data = key.split_once("/data/").filter(|_| is_versioned);
                at_data.or_else(|| key.trim_start_matches('/').split_once('/')).unwrap_or((key, ""))
            }
        };
        Self { mount: mount.trim_matches('/').into(), name: name.trim_matches('/').into() }
    }
}

/// The methods are tried in the operator's order.
fn log_in<'a>(store: &Store<'a>, provider: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    let auth = provider.get("auth");
    auth.allow_only(&["namespace", "tokenSecretRef", "appRole", "kubernetes", "jwt", "cert"])?;
    if auth.get("namespace").exists() && auth.get("namespace").text() != provider.get("namespace").text() {
        let why = "differs from the namespace of the secrets, and a connection has only one; log in to that one";
        return Err(auth.get("namespace").obstacle(why));
    }
    let methods: [(&str, Method); 5] =
        [("tokenSecretRef", token), ("appRole", app_role), ("kubernetes", kubernetes), ("jwt", jwt), ("cert", cert)];
    match methods.into_iter().find(|(field, _)| auth.get(field).is_set()) {
        Some((field, method)) => method(store, &auth.get(field)),
        None => Err(auth.obstacle("has no login; add one")),
    }
}

type Method = for<'a> fn(&Store<'a>, &Setting<'a>) -> Result<Connection<'a>, Obstacle>;

fn key_reference<'a>(store: &Store<'a>, secret: &Setting<'a>) -> Result<Value, Obstacle> {
    let (namespace, name) = (store.namespace_of(secret)?, secret.get("name").name()?);
    Ok(json!({"namespace": namespace, "name": name, "key": secret.get("key").required()?}))
}

fn token<'a>(store: &Store<'a>, secret: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    let mut connection = store.connect_with(Provider::Vault, secret)?;
    connection.spec["auth"]["token"] = json!({"secretRef": key_reference(store, secret)?});
    Ok(connection)
}

fn app_role<'a>(store: &Store<'a>, login: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    login.allow_only(&["path", "roleId", "roleRef", "secretRef"])?;
    let (role_id, secret) = (login.get("roleId"), login.get("secretRef"));
    let missing = || role_id.obstacle("is missing, and a connection cannot read it from a Secret; set it");
    let mut connection = store.connect_with(Provider::Vault, &secret)?;
    connection.spec["auth"]["appRole"] = json!({
        "mount": login.get("path").text().unwrap_or("approle"),
        "roleId": role_id.text().ok_or_else(missing)?.trim(),
        "secretRef": key_reference(store, &secret)?,
    });
    Ok(connection)
}

fn kubernetes<'a>(store: &Store<'a>, login: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    let account = login.get("serviceAccountRef");
    if !account.is_set() {
        return Err(account.obstacle("is missing, and a connection logs in only as a named ServiceAccount; set it"));
    }
    login.allow_only(&["mountPath", "role", "serviceAccountRef", "secretRef"])?;
    let mut connection = store.connect_as(Provider::Vault, &account)?;
    let audiences = account.get("audiences").texts();
    let mut settings = account_login(&mut connection, &login.get("role"), &account.get("name"), &audiences)?;
    settings["mount"] = login.get("mountPath").text().unwrap_or("kubernetes").into();
    connection.spec["auth"]["kubernetes"] = settings;
    Ok(connection)
}

fn jwt<'a>(store: &Store<'a>, login: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    login.get("secretRef").refuse_if_set("has no equivalent; use kubernetesServiceAccountToken")?;
    login.allow_only(&["path", "role", "kubernetesServiceAccountToken"])?;
    let token = login.get("kubernetesServiceAccountToken");
    let (account, more_audiences) = (token.get("serviceAccountRef"), token.get("audiences"));
    let mut audiences = account.get("audiences").texts();
    audiences.extend(if more_audiences.exists() { more_audiences.texts() } else { vec!["vault"] });
    let mut connection = store.connect_as(Provider::Vault, &account)?;
    let mut settings = account_login(&mut connection, &login.get("role"), &account.get("name"), &audiences)?;
    settings["mount"] = login.get("path").text().unwrap_or("jwt").into();
    connection.spec["auth"]["jwt"] = settings;
    Ok(connection)
}

fn cert<'a>(store: &Store<'a>, login: &Setting<'a>) -> Result<Connection<'a>, Obstacle> {
    login.allow_only(&["path", "vaultRole", "clientCert", "secretRef"])?;
    let secret = login.get("secretRef");
    let (namespace, name) = (store.namespace_of(&secret)?, secret.get("name").name()?);
    for (field, key) in [("clientCert", "tls.crt"), ("secretRef", "tls.key")] {
        if key_reference(store, &login.get(field))? != json!({"namespace": namespace, "name": name, "key": key}) {
            return Err(login.get(field).obstacle("must be in one Secret with the keys tls.crt and tls.key; move it"));
        }
    }
    let mount = login.get("path").text().unwrap_or("cert");
    let mut connection = store.connect_with(Provider::Vault, &secret)?;
    connection.spec["auth"]["cert"] = json!({"mount": mount, "secretRef": {"namespace": namespace, "name": name}});
    if let Some(role) = login.get("vaultRole").text() {
        connection.spec["auth"]["cert"]["role"] = role.into();
    }
    Ok(connection)
}

fn trust<'a>(store: &Store<'a>, provider: &Setting<'a>, connection: &mut Connection<'a>) -> Result<(), Obstacle> {
    let (bundle, reference) = (provider.get("caBundle"), provider.get("caProvider"));
    if bundle.is_set() {
        vault_connection::set_ca_bundle(&mut connection.spec, &bundle)?;
    } else if reference.is_set() {
        let Some(kind @ ("Secret" | "ConfigMap")) = reference.get("type").text() else {
            return Err(reference.get("type").obstacle("is not known; use Secret or ConfigMap"));
        };
        connection.spec["caBundleRef"] = key_reference(store, &reference)?;
        connection.spec["caBundleRef"]["kind"] = kind.into();
    }
    Ok(())
}
