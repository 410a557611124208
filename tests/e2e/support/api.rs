//! A small blocking JSON client, and the paths of Kubernetes objects.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::Value;

use super::unbase64;

/// Group and version, kinds in a namespace, and cluster-scoped kinds.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str], &[&str])] = &[
    ("v1", &["Secret", "ConfigMap", "Service", "ServiceAccount", "Pod", "Event"], &["Namespace", "Node"]),
    ("secretsource.dev/v1", &["SecretSource"], &["ClusterSecretSource", "VaultConnection", "AwsConnection"]),
    ("batch/v1", &["Job"], &[]),
    ("apps/v1", &["Deployment", "StatefulSet", "DaemonSet"], &[]),
    ("coordination.k8s.io/v1", &["Lease"], &[]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"]),
    ("apiextensions.k8s.io/v1", &[], &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io/v1", &[], &["APIService"]),
    ("flowcontrol.apiserver.k8s.io/v1", &[], &["FlowSchema", "PriorityLevelConfiguration"]),
    ("admissionregistration.k8s.io/v1", &[], &[
        "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
        "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
    ]),
    ("admissionregistration.k8s.io/v1beta1", &[], &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"]),
];

/// The path of an object; with an empty name, of its collection.
pub fn path_of(kind: &str, namespace: &str, name: &str) -> String {
    let known = KINDS.iter().find(|(_, a, b)| a.contains(&kind) || b.contains(&kind));
    let (version, ..) = known.unwrap_or_else(|| panic!("add {kind} to KINDS"));
    path(version, kind, namespace, name)
}

/// The path of a manifest of any kind, in `namespace` unless it names its own.
pub(super) fn path_for(object: &Value, namespace: &str) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let need = |pointer| text(pointer).unwrap_or_else(|| panic!("no {pointer} in {object}"));
    let namespace = text("/metadata/namespace").unwrap_or(namespace);
    path(need("/apiVersion"), need("/kind"), namespace, need("/metadata/name"))
}

fn path(version: &str, kind: &str, namespace: &str, name: &str) -> String {
    let root = if version == "v1" { "api" } else { "apis" };
    let global = KINDS.iter().any(|(_, _, global)| global.contains(&kind));
    let scope = if global { String::new() } else { format!("/namespaces/{namespace}") };
    let plural = format!("{}s", kind.to_lowercase()).replace("cys", "cies");
    format!("/{root}/{version}{scope}/{plural}/{name}").trim_end_matches('/').into()
}

/// One YAML document as JSON.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Every document of a YAML stream that is not empty.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_else(|e| panic!("{e}\n{text}"));
    all.into_iter().filter(|document| !document.is_null()).collect()
}

/// The decoded values of a Secret. Bytes that are not UTF-8 are written `\xNN`.
pub type Data = BTreeMap<String, String>;

pub fn data_of(secret: &Value) -> Data {
    let text = |value: &Value| {
        let bytes = unbase64(value.as_str().unwrap_or_default());
        let chunks = bytes.utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    };
    let entries = secret["data"].as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value))).collect()
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if there was no answer.
    pub status: u16,
    /// A string if it is not JSON.
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn result(self) -> Result<Value, String> {
        if (200..300).contains(&self.status) {
            return Ok(self.body);
        }
        let message = self.body["message"].as_str().map_or_else(|| self.body.to_string(), Into::into);
        Err(format!("{}: {message}", self.status))
    }

    /// The body of a request that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Value {
        match self.result() {
            Ok(body) => body,
            Err(error) => panic!("the request failed with {error}"),
        }
    }
}

/// The API server or Vault, as the holder of one bearer token.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    client: Client,
}

impl Api {
    pub fn new(url: &str, ca: Option<&str>, token: &str) -> Self {
        let roots = ca.map(|ca| reqwest::Certificate::from_pem(ca.as_bytes()).unwrap());
        let builder = Client::builder().no_proxy().tls_certs_only(roots);
        let client = builder.timeout(Duration::from_secs(60)).build().unwrap();
        Self { url: url.into(), token: token.into(), client }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    pub fn send(&self, method: &str, path: &str, content_type: &str, body: String) -> Reply {
        let mut request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        let request = request.header("content-type", content_type).header("user-agent", "e2e");
        let reply = request.body(body).send().and_then(|response| {
            let status = response.status().as_u16();
            let warnings = response.headers().get_all("warning").iter();
            let warnings = warnings.map(|w| String::from_utf8_lossy(w.as_bytes()).into()).collect();
            let text = response.text()?;
            let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
            Ok(Reply { status, body, warnings })
        });
        reply.unwrap_or_else(|e| Reply { status: 0, body: format!("{e:?}").into(), warnings: vec![] })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "application/json", String::new())
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "application/json", String::new())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, "application/json", body.to_string())
    }

    pub fn put(&self, path: &str, body: &Value) -> Reply {
        self.send("PUT", path, "application/json", body.to_string())
    }

    /// A JSON patch if `patch` is a list, else a merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Reply {
        let flavour = if patch.is_array() { "json" } else { "merge" };
        self.send("PATCH", path, &format!("application/{flavour}-patch+json"), patch.to_string())
    }

    /// Forced, strict server-side apply as the manager `git`. `query` is like `&dryRun=All`.
    pub fn apply(&self, object: &Value, namespace: &str, query: &str) -> Reply {
        let path = path_for(object, namespace);
        let path = format!("{path}?fieldManager=git&force=true&fieldValidation=Strict{query}");
        // JSON may hold these as they are, and YAML may not.
        let body =
            object.to_string().replace('\u{7f}', "\\u007f").replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028");
        self.send("PATCH", &path, "application/apply-patch+yaml", body)
    }
}
