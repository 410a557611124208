//! Converts a VaultAuth and the VaultConnection that it names, which is called its *server* here.

use serde_json::{Value, json};

use super::{GROUP, Request};
use crate::manifests::{
    Object,
    convert::{
        obstacle::Obstacle,
        setting::Setting,
        stores::{Connection, Inventory, Provider, account_login},
        vault_connection,
    },
};

const AUTH: &str = "VaultAuth";
const SERVER: &str = "VaultConnection";
/// The operator's own manifests and its manual install it in these namespaces.
const OPERATOR_NAMESPACES: [&str; 2] = ["vault-secrets-operator", "vault-secrets-operator-system"];
const AUTH_FIELDS: [&str; 9] = [
    "vaultConnectionRef",
    "namespace",
    "allowedNamespaces",
    "method",
    "mount",
    "kubernetes",
    "jwt",
    "appRole",
    "storageEncryption",
];

/// Follows the references between the operator's objects.
pub struct Auths<'a, 'i> {
    inventory: &'i Inventory<'a>,
    /// An empty reference means the object `default` in this namespace.
    operator_namespace: Option<&'a str>,
}

impl<'a, 'i> Auths<'a, 'i> {
    pub fn new(inventory: &'i Inventory<'a>) -> Self {
        let mut namespaces = Vec::new();
        for object in [AUTH, SERVER].into_iter().flat_map(|kind| inventory.all(GROUP, kind)) {
            let namespace = inventory.namespace_of(object);
            let is_from_its_chart = object.label("app.kubernetes.io/component") == Some("controller-manager");
            if object.name() == "default" && (is_from_its_chart || OPERATOR_NAMESPACES.contains(&namespace)) {
                namespaces.push(namespace);
            }
        }
        namespaces.dedup();
        let operator_namespace = if let [only] = namespaces[..] { Some(only) } else { None };
        Self { inventory, operator_namespace }
    }

    /// Returns the VaultAuth that an object logs in with.
    pub fn of(&self, user: &'a Object) -> Option<&'a Object> {
        let reference = user.root.at("spec.vaultAuthRef");
        // A CSISecrets has a mapping here.
        if let Some(name) = reference.get("name").non_empty_text() {
            let namespace = reference.get("namespace").non_empty_text().unwrap_or(self.inventory.namespace_of(user));
            return self.inventory.find(GROUP, AUTH, namespace, name);
        }
        self.follow(AUTH, user, reference.non_empty_text())
    }

    pub fn server_of(&self, auth: &'a Object) -> Option<&'a Object> {
        self.follow(SERVER, auth, auth.root.at("spec.vaultConnectionRef").non_empty_text())
    }

    fn follow(&self, kind: &str, from: &'a Object, reference: Option<&str>) -> Option<&'a Object> {
        let (namespace, name) = match reference {
            Some(reference) => reference.split_once('/').unwrap_or((self.inventory.namespace_of(from), reference)),
            None => (self.operator_namespace?, "default"),
        };
        self.inventory.find(GROUP, kind, namespace, name)
    }

    /// Whether it is meant for other namespaces too.
    pub fn is_shared(&self, object: &'a Object) -> bool {
        self.is_operators_default(object) || !object.root.at("spec.allowedNamespaces").items().is_empty()
    }

    fn is_operators_default(&self, object: &'a Object) -> bool {
        object.name() == "default" && Some(self.inventory.namespace_of(object)) == self.operator_namespace
    }

    fn admits(&self, auth: &'a Object, namespace: &str) -> bool {
        let allowed = Setting::of(auth, "spec").get("allowedNamespaces").texts();
        self.inventory.namespace_of(auth) == namespace
            || self.is_operators_default(auth)
            || allowed == ["*"]
            || allowed.contains(&namespace)
    }

    pub fn connect(&self, request: &Request<'a>) -> Result<Connection<'a>, Obstacle> {
        let auth = self.of(request.object).ok_or_else(|| missing(AUTH, &request.spec.get("vaultAuthRef")))?;
        let spec = Setting::of(auth, "spec");
        spec.get("vaultAuthGlobalRef").refuse_if_set("has no equivalent; write its settings into the VaultAuth")?;
        if !self.admits(auth, request.namespace) {
            let why = format!("does not admit the namespace {}; add it", request.namespace);
            return Err(spec.get("allowedNamespaces").obstacle(why));
        }
        let mut connection =
            Connection::new(Provider::Vault, auth, self.inventory.namespace_of(auth), request.namespace);
        log_in(&spec, &mut connection)?;
        spec.allow_only(&AUTH_FIELDS)?;
        // A VaultAuth lets its users read and write whatever its role may.
        connection.readable.insert("*".into());
        connection.spec["allowedWritePaths"] = json!(["*"]);

        let (vault_namespace, wanted) = (spec.get("namespace").text(), request.spec.get("namespace"));
        if wanted.is_set() && wanted.text() != vault_namespace {
            return Err(
                wanted.obstacle("differs from the VaultAuth's, and a connection has only one; log in to this one")
            );
        }
        if let Some(namespace) = vault_namespace {
            connection.spec["namespace"] = namespace.into();
        }

        let server = self.server_of(auth).ok_or_else(|| missing(SERVER, &spec.get("vaultConnectionRef")))?;
        let spec = Setting::of(server, "spec");
        spec.get("skipTLSVerify").refuse_if_set("has no equivalent; put Vault's certificate in caCertSecretRef")?;
        spec.allow_only(&["address", "caCertSecretRef", "timeout"])?;
        vault_connection::set_address(&mut connection.spec, &spec.get("address"))?;
        if spec.get("caCertSecretRef").is_set() {
            let (namespace, name) = (self.inventory.namespace_of(server), spec.get("caCertSecretRef").name()?);
            connection.spec["caBundleRef"] = json!({"kind": "Secret", "namespace": namespace, "name": name});
        }
        Ok(connection)
    }
}

fn missing(kind: &str, reference: &Setting) -> Obstacle {
    if reference.is_set() {
        return reference.obstacle(format!("names a {kind} that is not in the input; add it"));
    }
    reference.obstacle(format!(
        "is missing, and the input has no {kind} that is known to be the operator's default; add it, or name it here \
         as NAMESPACE/default"
    ))
}

/// The ServiceAccount or Secret of a login is in the namespace of the request, wherever the VaultAuth is.
fn log_in<'a>(spec: &Setting<'a>, connection: &mut Connection<'a>) -> Result<(), Obstacle> {
    let method = spec.get("method").required()?;
    let login = spec.get(method);
    let mut settings: Value = match method {
        "kubernetes" | "jwt" => {
            let account = login.get("serviceAccount");
            let settings = account_login(connection, &login.get("role"), &account, &login.get("audiences").texts())?;
            login.allow_only(&["role", "serviceAccount", "audiences", "tokenExpirationSeconds"])?;
            settings
        }
        "appRole" => {
            login.allow_only(&["roleId", "secretRef"])?;
            let secret =
                json!({"namespace": connection.namespace, "name": login.get("secretRef").name()?, "key": "id"});
            json!({"roleId": login.get("roleId").required()?, "secretRef": secret})
        }
        _ => return Err(spec.get("method").obstacle("has no equivalent; use kubernetes, jwt or appRole")),
    };
    settings["mount"] = spec.get("mount").required()?.trim_matches('/').into();
    connection.spec["auth"][method] = settings;
    Ok(())
}
