//! AwsConnection: which region of AWS is used, as whom, and who may read what.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConnectionStatus, PairRef, crds::*};

/// The AWS region, the login method, and the rules on who may use the connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "secretsource.dev",
    version = "v1",
    kind = "AwsConnection",
    status = "ConnectionStatus",
    doc = "An AwsConnection says which AWS region to use, how the controller logs in, and which namespaces may use which secrets, parameters and keys.",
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
    /// The AWS region, such as eu-west-1.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub region: String,
    /// One URL to use for all AWS services. By default, the controller uses each service's standard endpoint in the region.
    #[schemars(length(max = 1024), pattern(ADDRESS))]
    pub endpoint: Option<String>,
    /// The CA certificates, in PEM, with which the controller verifies the endpoint's certificate. Default: the system's root certificates.
    #[schemars(length(min = 1, max = 262_144))]
    pub ca_bundle: Option<String>,
    /// How the controller logs in to AWS. Set exactly one method.
    pub auth: AwsLogin,
    /// The namespaces that may use this connection. In a name, `*` matches any text. Default: all namespaces.
    #[schemars(length(max = 256), inner(length(min = 1, max = 63)))]
    pub allowed_namespaces: Option<Vec<String>>,
    /// The secrets, parameters and KMS keys that SecretSources may use. `*` matches any text, including slashes, and {namespace} stands for the SecretSource's namespace. By default, webIdentity allows all names and accessKey allows none.
    #[schemars(length(max = 256), inner(length(min = 1, max = 2048)))]
    pub allowed_names: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = exactly_one_of)]
pub enum AwsLogin {
    /// The controller assumes an IAM role with the token of a ServiceAccount in the SecretSource's namespace.
    WebIdentity(WebIdentityLogin),
    /// The controller uses an access key from a Secret. All namespaces share this one identity.
    AccessKey(AccessKeyLogin),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebIdentityLogin {
    /// The ARN of the IAM role to assume. In it, {namespace} stands for the SecretSource's namespace.
    #[schemars(length(max = 2048), pattern(ROLE_ARN))]
    pub role_arn: String,
    /// The ServiceAccount whose token the controller sends to AWS. Default: the ServiceAccount named default.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
    /// The audience of the ServiceAccount's token. Default: sts.amazonaws.com.
    #[schemars(length(min = 1, max = 253))]
    pub audience: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessKeyLogin {
    /// The Secret that holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    pub secret_ref: PairRef,
}
