//! What a controller or a person asked of the API server, according to the API server.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

pub(super) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - {level: Metadata, users: ['system:serviceaccount:secretsource:secretsource']}
  - {level: Metadata, userGroups: ['system:serviceaccounts:people']}
";

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub verb: String,
    /// Such as `secrets` or `secretsources/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub status: u64,
}

impl Request {
    /// Whether it tried to store something. Holding a Lease and asking for a token do not count.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch")
            && !matches!(&*self.resource, "leases" | "serviceaccounts/token")
    }
}

/// What names a ServiceAccount token in the log.
pub(super) fn token_id(token: &str) -> String {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    serde_json::from_slice::<Value>(&claims).unwrap()["jti"].as_str().unwrap().into()
}

/// The finished requests made with one ServiceAccount token, oldest first.
pub(super) fn requests(log: &Path, token_id: &str) -> Vec<Request> {
    let log = std::fs::read(log).unwrap();
    let log = String::from_utf8_lossy(&log);
    // A line without its end is still being written.
    let lines = log.split_inclusive('\n').filter(|l| l.ends_with('\n') && l.contains(token_id));
    let parse = |line| {
        let event: Value = serde_json::from_str(line).unwrap();
        let part = |name: &str| event["objectRef"][name].as_str().unwrap_or_default().to_owned();
        let resource = format!("{}/{}", part("resource"), part("subresource"));
        Request {
            verb: event["verb"].as_str().unwrap().into(),
            resource: resource.trim_end_matches('/').into(),
            namespace: part("namespace"),
            name: part("name"),
            status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    };
    lines.map(parse).collect()
}
