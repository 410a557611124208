//! Building requests with kube's request builder.

use http::{
    HeaderValue,
    header::{ACCEPT, CONTENT_TYPE},
};
use kube::{
    Resource as _,
    api::{
        DeleteParams, DynamicObject, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchParams,
    },
    core::{Request as Builder, request::Error as BuildError},
};
use serde_json::{Value, json};

use super::{Failure, Resource};

pub(super) const FIELD_MANAGER: &str = "secretsource";
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const JSON_PATCH: HeaderValue = HeaderValue::from_static("application/json-patch+json");
const METADATA: HeaderValue = HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

/// How much of each object a list or a watch brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Metadata,
}

/// Server-side apply is not among these: it would own a webhook entry itself, and git could no longer remove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PatchType {
    /// Replaces a list as a whole.
    Merge,
    /// Merges the items of a list by name. Custom resources do not support it.
    Strategic,
}

/// A request that is ready to send, or the failure that sending it will give.
pub(super) struct Request {
    /// The resource, for the name of the span.
    pub plural: &'static str,
    pub http: Result<http::Request<Vec<u8>>, Failure>,
}

impl Request {
    /// For the resources of one version of a named group, which every account may ask for.
    pub fn discovery(resource: Resource) -> Self {
        let request = http::Request::get(format!("/apis/{}", resource.api_version())).body(Vec::new());
        Self { plural: "discovery", http: request.map_err(|_| Failure::NotFound) }
    }
}

/// The objects of one kind in one namespace.
///
/// Names and namespaces can come from marks, which tenants write. A request with one that would not stay a single
/// segment of the path is never sent. It fails with [`Failure::NotFound`], since no object can be called that.
pub(super) struct Collection {
    plural: &'static str,
    /// `None` if no namespace can have that name.
    builder: Option<Builder>,
}

impl Collection {
    /// An empty namespace stands for a cluster-scoped kind, or for all namespaces.
    pub fn new(resource: Resource, namespace: &str) -> Self {
        let path = |namespace| Builder::new(DynamicObject::url_path(&resource.into(), namespace));
        // kube refuses these in a name, but only escapes a namespace. Escaping is not enough, because the API server
        // decodes the path before it splits it.
        let builder = match namespace {
            "" => Some(path(None)),
            "." | ".." => None,
            _ if namespace.contains(['/', '%']) => None,
            _ => Some(path(Some(namespace))),
        };
        Self { plural: resource.plural, builder }
    }

    pub fn get(&self, name: &str) -> Request {
        self.build(|builder| builder.get(name, &GetParams::default()))
    }

    pub fn list(&self, params: &ListParams, detail: Detail) -> Request {
        self.build(|builder| match detail {
            Detail::Whole => builder.list(params),
            Detail::Metadata => builder.list_metadata(params),
        })
    }

    pub fn watch(&self, params: &WatchParams, version: &str, detail: Detail) -> Request {
        self.build(|builder| match detail {
            Detail::Whole => builder.watch(params, version),
            Detail::Metadata => builder.watch_metadata(params, version),
        })
    }

    pub fn create(&self, object: &Value) -> Request {
        self.build(|builder| builder.create(&post_params(), object.to_string().into_bytes()))
    }

    pub fn replace(&self, name: &str, object: &Value) -> Request {
        self.build(|builder| builder.replace(name, &post_params(), object.to_string().into_bytes()))
    }

    pub fn patch(&self, name: &str, patch_type: PatchType, patch: &Value) -> Request {
        let patch = match patch_type {
            PatchType::Merge => Patch::Merge(patch),
            PatchType::Strategic => Patch::Strategic(patch),
        };
        self.build(|builder| builder.patch(name, &patch_params(), &patch))
    }

    /// Fails unless the object is still at `version`.
    pub fn delete(&self, name: &str, version: &str) -> Request {
        let preconditions = Preconditions { resource_version: Some(version.into()), uid: None };
        self.build(|builder| builder.delete(name, &DeleteParams::default().preconditions(preconditions)))
    }

    /// A server-side apply. It is not for targets: see [`PatchType`].
    pub fn apply(&self, name: &str, object: &Value) -> Request {
        self.build(|builder| builder.patch(name, &patch_params(), &Patch::Apply(object)))
    }

    /// Sets the whole status to the JSON text `status`, unless the object has left `version`. The reply holds only the
    /// object's metadata.
    pub fn replace_status(&self, name: &str, version: &str, status: &str) -> Request {
        let precondition = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        let operations = format!(r#"[{precondition},{{"op":"add","path":"/status","value":{status}}}]"#);
        self.build(|builder| {
            // kube's `Patch::Json` needs another crate, and its request differs from this one only in type and body.
            let mut request = builder.patch_subresource("status", name, &patch_params(), &Patch::Merge(()))?;
            *request.body_mut() = operations.into_bytes();
            request.headers_mut().insert(CONTENT_TYPE, JSON_PATCH);
            request.headers_mut().insert(ACCEPT, METADATA);
            Ok(request)
        })
    }

    fn build(&self, build: impl FnOnce(&Builder) -> Result<http::Request<Vec<u8>>, BuildError>) -> Request {
        let http = match self.builder.as_ref().map(build) {
            Some(Ok(mut request)) => {
                request.headers_mut().entry(ACCEPT).or_insert(JSON);
                Ok(request)
            }
            // Of all that kube validates, only the name is not a constant of ours.
            None | Some(Err(BuildError::Validation(_))) => Err(Failure::NotFound),
            Some(Err(error)) => Err(Failure::Unavailable(error.to_string())),
        };
        Request { plural: self.plural, http }
    }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn secrets(namespace: &str) -> Collection {
        Collection::new(Resource::of(Kind::Secret), namespace)
    }

    #[test]
    fn a_name_stays_one_part_of_the_path() {
        let request = secrets("a?b").get("c?d#e f\\").http.unwrap();
        assert_eq!(request.uri(), "/api/v1/namespaces/a%3Fb/secrets/c%3Fd%23e%20f%5C");
    }

    #[test]
    fn a_name_that_could_lead_to_another_path_is_not_found_without_a_request() {
        for odd in [".", "..", "a/b", "a/status", "a%2Fb"] {
            for (namespace, name) in [(odd, "web"), ("apps", odd), ("apps", "")] {
                let secrets = secrets(namespace);
                let requests = [
                    secrets.get(name),
                    secrets.replace(name, &json!({})),
                    secrets.patch(name, PatchType::Merge, &json!({})),
                    secrets.replace_status(name, "1", "{}"),
                ];
                for request in requests {
                    assert!(matches!(request.http, Err(Failure::NotFound)), "{namespace} {name}");
                }
            }
        }
    }

    #[test]
    fn every_write_names_the_field_manager_and_its_content_type() {
        let (secrets, body) = (secrets("apps"), json!({}));
        let cases = [
            (secrets.create(&body), "POST /secrets application/json"),
            (secrets.replace("web", &body), "PUT /secrets/web application/json"),
            (secrets.patch("web", PatchType::Merge, &body), "PATCH /secrets/web application/merge-patch+json"),
            (
                secrets.patch("web", PatchType::Strategic, &body),
                "PATCH /secrets/web application/strategic-merge-patch+json",
            ),
            (secrets.replace_status("web", "1", "{}"), "PATCH /secrets/web/status application/json-patch+json"),
        ];
        for (request, expected) in cases {
            let request = request.http.unwrap();
            let path = request.uri().path().strip_prefix("/api/v1/namespaces/apps").unwrap();
            let content_type = request.headers()[CONTENT_TYPE].to_str().unwrap();
            assert_eq!(format!("{} {path} {content_type}", request.method()), expected);
            assert!(request.uri().query().unwrap().contains("fieldManager=secretsource"), "{expected}");
        }
    }
}
