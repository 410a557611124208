//! Turns a Vault issuer into a VaultConnection and a `vaultPki` source.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::issuer::IssuerId;
use crate::{
    api::{check_vault_path, is_subdomain},
    manifests::{
        Object,
        convert::{obstacle::Obstacle, setting::Setting, vault_connection},
        emit::prune,
    },
};

const AUTH_PREFIX: &str = "/v1/auth/";

pub struct VaultRole {
    pub connection_name: String,
    pub connection_spec: Value,
    pub source: Value,
    /// The ServiceAccount as which the controller logs in, if it uses one.
    pub service_account: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct VaultIssuer {
    /// [`vault_connection`] reads it from the object.
    #[serde(rename = "server")]
    _server: IgnoredAny,
    path: String,
    namespace: Option<String>,
    ca_bundle: Option<String>,
    ca_bundle_secret_ref: Option<KeyRef>,
    auth: Auth,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyRef {
    name: String,
    key: Option<String>,
}

/// cert-manager takes the first method that is set, in the order of these fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Auth {
    token_secret_ref: Option<KeyRef>,
    app_role: Option<AppRole>,
    client_certificate: Option<ClientCertificate>,
    kubernetes: Option<Kubernetes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AppRole {
    path: Option<String>,
    role_id: String,
    secret_ref: KeyRef,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ClientCertificate {
    mount_path: Option<String>,
    secret_name: String,
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Kubernetes {
    mount_path: Option<String>,
    role: String,
    secret_ref: Option<KeyRef>,
    service_account_ref: Option<ServiceAccountRef>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServiceAccountRef {
    name: String,
}

impl VaultIssuer {
    /// The connection lets only `home` use the credential, and only to sign with this role.
    pub fn convert(self, issuer: &Object, id: IssuerId, home: &str) -> Result<VaultRole, Obstacle> {
        let path = self.path.trim_matches('/');
        let is_literal = check_vault_path(path).is_ok() && !path.contains(['*', '{']);
        let Some((mount, role)) = path
            .rsplit_once("/sign/")
            .filter(|(mount, role)| is_literal && !role.contains('/') && !mount.contains("/issuer/"))
        else {
            return Err(Obstacle::at("spec.vault.path", "is not MOUNT/sign/ROLE", "sign through a role"));
        };
        let (connection_name, audience) = match id {
            IssuerId::Namespaced(place) => (format!("issuer.{home}.{}", place.name), format!("vault://{place}")),
            IssuerId::Cluster(name) => (format!("cluster-issuer.{name}"), format!("vault://{name}")),
        };
        if !is_subdomain(&connection_name) {
            return Err(Obstacle::at("metadata.name", "is too long for a VaultConnection", "shorten it"));
        }

        let auth = self.auth.convert(home, &audience)?;
        let service_account = auth["kubernetes"]["serviceAccount"].as_str().map(String::from);
        let mut spec = json!({
            "namespace": self.namespace.filter(|namespace| !namespace.is_empty()),
            "auth": auth,
            "allowedNamespaces": [home],
            "allowedWritePaths": [path],
        });
        let settings = Setting::of(issuer, "spec").get("vault");
        vault_connection::set_address(&mut spec, &settings.get("server"))?;
        vault_connection::check_role(&settings.get("auth").get("kubernetes").get("role"))?;
        if self.ca_bundle.is_some_and(|encoded| !encoded.is_empty()) {
            vault_connection::set_ca_bundle(&mut spec, &settings.get("caBundle"))?;
        } else if let Some(reference) = self.ca_bundle_secret_ref {
            spec["caBundleRef"] = reference.within(home);
            spec["caBundleRef"]["kind"] = "Secret".into();
        }
        prune(&mut spec);
        // Without this, a login as a ServiceAccount could read every path that its role allows.
        spec["allowedPaths"] = json!([]);
        let source = json!({"vaultPki": {"mount": mount, "role": role}});
        Ok(VaultRole { connection_name, connection_spec: spec, source, service_account })
    }
}

impl KeyRef {
    /// A key that is left out has the same default in a VaultConnection.
    fn within(self, namespace: &str) -> Value {
        json!({"namespace": namespace, "name": self.name, "key": self.key.filter(|key| !key.is_empty())})
    }
}

impl Auth {
    fn convert(self, home: &str, audience: &str) -> Result<Value, Obstacle> {
        if let Some(reference) = self.token_secret_ref {
            return Ok(json!({"token": {"secretRef": reference.within(home)}}));
        }
        if let Some(AppRole { path, role_id, secret_ref }) = self.app_role {
            let mount = path.as_deref().map(|path| path.trim_matches('/')).filter(|path| !path.is_empty());
            return Ok(json!({"appRole": {"mount": mount, "roleId": role_id, "secretRef": secret_ref.within(home)}}));
        }
        if let Some(ClientCertificate { mount_path, secret_name, name }) = self.client_certificate {
            let mount = auth_mount(mount_path.as_deref(), "spec.vault.auth.clientCertificate.mountPath")?;
            let secret = json!({"namespace": home, "name": secret_name});
            let role = name.filter(|name| !name.is_empty());
            return Ok(json!({"cert": {"mount": mount, "role": role, "secretRef": secret}}));
        }
        let Some(Kubernetes { mount_path, role, secret_ref, service_account_ref }) = self.kubernetes else {
            return Err(Obstacle::at("spec.vault.auth", "has no method", "set one"));
        };
        let has_stored_token = secret_ref.is_some_and(|reference| !reference.name.is_empty());
        let Some(account) = service_account_ref.filter(|_| !has_stored_token) else {
            let why = "logs in with a stored token, and the controller asks for a new one each time";
            return Err(Obstacle::at("spec.vault.auth.kubernetes", why, "use serviceAccountRef"));
        };
        if !is_subdomain(&account.name) {
            let path = "spec.vault.auth.kubernetes.serviceAccountRef.name";
            return Err(Obstacle::at(path, "is not the name of a ServiceAccount", "correct it"));
        }
        let mount = auth_mount(mount_path.as_deref(), "spec.vault.auth.kubernetes.mountPath")?;
        Ok(json!({"kubernetes": {"mount": mount, "role": role, "serviceAccount": account.name, "audience": audience}}))
    }
}

/// cert-manager takes a whole URL path where we take the name of the mount. The defaults agree.
fn auth_mount<'p>(mount_path: Option<&'p str>, field: &str) -> Result<Option<&'p str>, Obstacle> {
    let Some(path) = mount_path.filter(|path| !path.is_empty()) else { return Ok(None) };
    match path.trim_end_matches('/').strip_prefix(AUTH_PREFIX) {
        Some(mount) => Ok(Some(mount)),
        None => Err(Obstacle::at(field, format!("does not start with {AUTH_PREFIX}"), "correct it")),
    }
}
