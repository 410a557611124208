//! Makes the source that sends Vault the same request as the operator does.

use serde_json::{Map, Value, json};

use super::{Kind, Request};
use crate::{
    api::Span,
    manifests::convert::{obstacle::Obstacle, setting::Setting, stores::Draft},
};

const COMMON_FIELDS: [&str; 5] = ["vaultAuthRef", "namespace", "mount", "destination", "rolloutRestartTargets"];
const STATIC_FIELDS: [&str; 6] = ["path", "type", "version", "refreshAfter", "hmacSecretData", "syncConfig"];
const DYNAMIC_FIELDS: [&str; 7] =
    ["path", "requestHTTPMethod", "params", "renewalPercent", "revoke", "allowStaticCreds", "refreshAfter"];
/// The fields of a VaultPKISecret that are parameters of Vault's, each with its name there.
const PKI_PARAMETERS: [(&str, &str); 10] = [
    ("commonName", "common_name"),
    ("altNames", "alt_names"),
    ("ipSans", "ip_sans"),
    ("uriSans", "uri_sans"),
    ("otherSans", "other_sans"),
    ("userIDs", "user_ids"),
    ("ttl", "ttl"),
    ("format", "format"),
    ("privateKeyFormat", "private_key_format"),
    ("excludeCNFromSans", "exclude_cn_from_sans"),
];

/// Returns the name of the source.
pub fn add<'a>(request: &Request<'a>, draft: &mut Draft<'a>) -> Result<String, Obstacle> {
    draft.issues_credentials = request.kind != Kind::Static;
    let (name, source) = match request.kind {
        Kind::Static => ("kv", static_secret(&request.spec, draft)?),
        Kind::Dynamic => ("credentials", dynamic_secret(&request.spec, draft)?),
        Kind::Pki => ("issued", certificate(request, draft)?),
    };
    Ok(draft.sources.add(name, source))
}

fn path_in_mount(spec: &Setting, path: &str) -> Result<String, Obstacle> {
    Ok(format!("{}/{}", spec.get("mount").required()?.trim_matches('/'), path.trim_matches('/')))
}

fn refresh_after(spec: &Setting) -> Result<Option<Span>, Obstacle> {
    Ok(spec.get("refreshAfter").duration()?.filter(|span| *span > Span::seconds(0)))
}

fn static_secret<'a>(spec: &Setting<'a>, draft: &mut Draft<'a>) -> Result<Value, Obstacle> {
    spec.allow_only(&[COMMON_FIELDS.as_slice(), &STATIC_FIELDS].concat())?;
    let mut settings = json!({"path": path_in_mount(spec, spec.get("path").required()?)?});
    let version = spec.get("version");
    match spec.get("type").text() {
        Some("kv-v2") if version.exists() && version.json() != 0 => settings["version"] = version.json(),
        Some("kv-v1" | "kv-v2") => {}
        _ => return Err(spec.get("type").obstacle("is not known; use kv-v1 or kv-v2")),
    }
    match refresh_after(spec)? {
        Some(interval) => draft.spec["refreshInterval"] = interval.to_string().into(),
        // The operator then reads Vault each time that it checks the Secret for drift.
        None if spec.get("hmacSecretData").json() != false => draft.spec["refreshInterval"] = "1m".into(),
        None => {
            let why = "is not set, so Vault is not read again, and a SecretSource always follows it; set it";
            return Err(spec.get("refreshAfter").obstacle(why));
        }
    }
    let sync = spec.get("syncConfig");
    sync.allow_only(&["instantUpdates"])?;
    if sync.get("instantUpdates").is_set() {
        draft.note(&sync, "a change now arrives at the next refresh, or at once with `secretsource refresh`");
    }
    Ok(json!({"vault": settings}))
}

fn dynamic_secret<'a>(spec: &Setting<'a>, draft: &mut Draft<'a>) -> Result<Value, Obstacle> {
    spec.allow_only(&[COMMON_FIELDS.as_slice(), &DYNAMIC_FIELDS].concat())?;
    let mut settings = json!({"path": path_in_mount(spec, spec.get("path").required()?)?});
    let parameters = spec.get("params");
    // The operator writes whenever there are parameters, whatever method it is given.
    let is_write = parameters.is_set() || matches!(spec.get("requestHTTPMethod").text(), Some("POST" | "PUT"));
    if is_write {
        let as_text = |(key, value): (&str, Setting)| (key.to_owned(), Value::from(value.text().unwrap_or_default()));
        settings["parameters"] = parameters.entries().into_iter().map(as_text).collect::<Map<_, _>>().into();
    }
    if let Some(interval) = refresh_after(spec)? {
        if is_write {
            let why =
                "repeats a write by the clock, and a SecretSource does so only when the credentials end; remove it";
            return Err(spec.get("refreshAfter").obstacle(why));
        }
        draft.spec["refreshInterval"] = interval.to_string().into();
    }
    Ok(json!({"vaultLease": settings}))
}

/// Vault makes the key, as it does for the operator. A `vaultPki` source would need another policy, would have to know
/// the role's type of key, and would lack fields such as `serial_number`.
fn certificate<'a>(request: &Request<'a>, draft: &mut Draft<'a>) -> Result<Value, Obstacle> {
    let spec = &request.spec;
    spec.get("revoke").refuse_if_set("has no equivalent, since a replaced certificate is left to expire; remove it")?;
    spec.get("notAfter").refuse_if_set("gives every renewal the same end; use `ttl`")?;
    if request.target.merges {
        spec.get("clear").refuse_if_set("empties the Secret when it is deleted; remove it")?;
    }
    let parameter_fields = PKI_PARAMETERS.map(|(field, _)| field);
    let other_fields = ["role", "issuerRef", "expiryOffset", "clear"];
    spec.allow_only(&[COMMON_FIELDS.as_slice(), &parameter_fields, &other_fields].concat())?;
    if spec.get("expiryOffset").is_set() {
        draft.note(&spec.get("expiryOffset"), "the certificate is now renewed when a third of its time is left");
    }

    let mut parameters = json!({"remove_roots_from_chain": true});
    for (field, parameter) in PKI_PARAMETERS {
        let setting = spec.get(field);
        if setting.is_set() {
            let value = setting.json();
            parameters[parameter] = if value.is_array() { setting.texts().join(",").into() } else { value };
        }
    }
    let role = spec.get("role").required()?;
    let path = match spec.get("issuerRef").text() {
        Some(issuer) => format!("issuer/{issuer}/issue/{role}"),
        None => format!("issue/{role}"),
    };
    Ok(json!({"vaultLease": {"path": path_in_mount(spec, &path)?, "parameters": parameters}}))
}
