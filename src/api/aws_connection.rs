//! AwsConnection: which region of AWS is used, as whom, and who may read what.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConnectionStatus, PairRef, crds::*};

/// Which region of AWS is used, and who may use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "AwsConnection",
    status = "ConnectionStatus",
    doc = "Says which region of AWS is used, how to log in to it, and which namespaces may use which secrets, parameters and keys.",
    printcolumn = r#"{"name":"Region","type":"string","jsonPath":".spec.region"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "!has(self.endpoint) || self.endpoint.startsWith('https://') || self.endpoint.matches('^http://(localhost|127([.][0-9]{1,3}){3}|[[]::1[]])(:[0-9]+)?(/.*)?$')",
    "endpoint must be https, unless it is loopback",
)]))]
pub struct AwsConnectionSpec {
    /// The region, such as eu-west-1.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub region: String,
    /// One URL for all services. Default: each service's own in the region.
    #[schemars(length(max = 1024), pattern(ADDRESS))]
    pub endpoint: Option<String>,
    /// PEM certificates that the endpoint's certificate must chain to. Default: the system's roots.
    #[schemars(length(min = 1, max = 262_144))]
    pub ca_bundle: Option<String>,
    /// How to log in. Exactly one method is set.
    pub auth: AwsLogin,
    /// The namespaces that may use this connection; `*` is a wildcard. Default: all.
    #[schemars(length(max = 256), inner(length(min = 1, max = 63)))]
    pub allowed_namespaces: Option<Vec<String>>,
    /// The secrets, parameters and KMS keys that may be used. `*` spans slashes and {namespace} is the SecretSource's. Default: all for webIdentity, none for accessKey.
    #[schemars(length(max = 256), inner(length(min = 1, max = 2048)))]
    pub allowed_names: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = exactly_one_of)]
pub enum AwsLogin {
    /// Assumes a role with the token of a ServiceAccount in the SecretSource's namespace.
    WebIdentity(WebIdentityLogin),
    /// An access key from a Secret: one identity for all namespaces.
    AccessKey(AccessKeyLogin),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebIdentityLogin {
    /// The role to assume. {namespace} is the SecretSource's.
    #[schemars(length(max = 2048), pattern(ROLE_ARN))]
    pub role_arn: String,
    /// The ServiceAccount whose token is used. Default: default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
    /// The audience of that token. Default: sts.amazonaws.com.
    #[schemars(length(min = 1, max = 253))]
    pub audience: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessKeyLogin {
    /// The Secret that holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    pub secret_ref: PairRef,
}
