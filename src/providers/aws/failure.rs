//! The ways in which a request to AWS can fail. No text of a reply gets into a fault.

use serde::Deserialize;

use super::{service::Action, sts::xml_text};
use crate::{
    model::{Fault, Reason},
    providers::http_client::tls_cause,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Unreachable,
    Tls,
    Timeout,
    Throttled,
    /// The service has an error of its own.
    Fails,
    /// The reply is not one of AWS's.
    Malformed,
    Unsignable,
    /// The breaker is open, because of this.
    KnownDown(Fault),
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Missing,
    ScheduledForDeletion,
    Denied,
    /// The KMS key behind a secret or a parameter cannot be used.
    CannotDecrypt,
    UnknownCredentials,
    Expired,
    TokenRejected,
    /// With what to tell the user.
    Other(&'static str),
}

/// The body of an error, from a service that speaks JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Error {
    #[serde(rename = "__type")]
    type_: Option<String>,
    #[serde(alias = "Message")]
    message: String,
}

impl Failure {
    pub fn of_error(error: &reqwest::Error) -> Self {
        if tls_cause(error).is_some() { Self::Tls } else { Self::Unreachable }
    }

    /// The code of an error is in the header `X-Amzn-ErrorType` or in the body. It may have a namespace before a `#`, and
    /// a URL after a `:`.
    pub fn of_response(status: u16, error_type: Option<&str>, body: &[u8]) -> Self {
        let Error { type_, message } = serde_json::from_slice(body).unwrap_or_default();
        let code = error_type.map(String::from).or(type_).or_else(|| xml_text(body, "Code")).unwrap_or_default();
        let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default();
        Self::Refused(match code.trim_end_matches("Exception") {
            "Throttling" | "Throttled" | "RequestThrottled" | "TooManyRequests" | "RequestLimitExceeded" => {
                return Self::Throttled;
            }
            _ if status == 429 => return Self::Throttled,
            "IDPCommunicationError" => return Self::Fails,
            _ if status >= 500 => return Self::Fails,
            "" => return Self::Malformed,
            "ResourceNotFound" | "ParameterNotFound" | "ParameterVersionNotFound" => Refusal::Missing,
            // That code has other causes too, and only the words tell them apart.
            "InvalidRequest" if message.contains("marked") && message.contains("delet") => {
                Refusal::ScheduledForDeletion
            }
            "AccessDenied" => Refusal::Denied,
            "DecryptionFailure" | "InvalidKeyId" => Refusal::CannotDecrypt,
            "UnrecognizedClient" | "InvalidClientTokenId" | "InvalidSignature" | "SignatureDoesNotMatch" => {
                Refusal::UnknownCredentials
            }
            "ExpiredToken" => Refusal::Expired,
            "InvalidIdentityToken" | "IDPRejectedClaim" => Refusal::TokenRejected,
            "RegionDisabled" => Refusal::Other("STS is not activated in the region"),
            "NotFound" => Refusal::Other("the key does not exist"),
            "Disabled" | "KMSInvalidState" => Refusal::Other("the key is disabled, or scheduled for deletion"),
            "InvalidCiphertext" | "IncorrectKey" => {
                Refusal::Other("the file was not encrypted with this key and context")
            }
            "Validation" | "InvalidParameter" => Refusal::Other("it does not accept that name or version"),
            _ => Refusal::Other("CloudTrail has the reason"),
        })
    }

    pub fn is_worth_repeating(&self) -> bool {
        matches!(self, Self::Unreachable | Self::Throttled | Self::Fails)
    }

    /// The label in the metric.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Refused(Refusal::Missing | Refusal::ScheduledForDeletion) => "missing",
            Self::Refused(Refusal::Other(_)) | Self::Malformed | Self::Unsignable => "error",
            Self::Refused(_) => "denied",
            Self::Timeout => "timeout",
            Self::Throttled => "throttled",
            Self::Unreachable | Self::Tls | Self::Fails | Self::KnownDown(_) => "unavailable",
        }
    }

    pub fn into_fault(self, connection: &str, action: Action) -> Fault {
        let what = match self {
            Self::KnownDown(fault) => return fault,
            Self::Refused(refusal) => return refusal.into_fault(action),
            Self::Unsignable => {
                return Fault::waiting(
                    Reason::CredentialInvalid,
                    "the request cannot be signed; check the connection's credentials",
                );
            }
            Self::Unreachable => "cannot be reached; check the region, the endpoint and the network",
            Self::Tls => "fails the TLS handshake; check the endpoint and caBundle",
            Self::Timeout => "does not answer in time; check the endpoint and the network",
            Self::Throttled => "is limiting requests; lengthen refreshInterval, or raise the account's quota",
            Self::Fails => "has an internal error; the controller tries again",
            Self::Malformed => "gives a reply that is not from AWS; check the endpoint",
        };
        let service = action.service().name();
        Fault::retry(Reason::AwsUnavailable, format!("the service {service} of AwsConnection {connection} {what}"))
    }
}

impl Refusal {
    fn into_fault(self, action: Action) -> Fault {
        let is_login = action == Action::AssumeRoleWithWebIdentity;
        let right = format!("{}:{}", action.service().name(), action.name());
        let (reason, message) = match self {
            Self::Denied if is_login => (
                Reason::LoginRefused,
                "the role does not exist, or its trust policy does not admit the ServiceAccount; check the role in IAM",
            ),
            Self::TokenRejected | Self::Expired if is_login => (
                Reason::LoginRefused,
                "AWS does not accept the token; add the cluster to IAM as an OIDC provider, with the token's audience",
            ),
            Self::Missing if !is_login => {
                (Reason::NotFound, "it does not exist, or has no such version; create it, or correct the name")
            }
            Self::ScheduledForDeletion if !is_login => {
                (Reason::NotFound, "it is scheduled for deletion; restore it, or use another")
            }
            Self::Denied => (
                Reason::PermissionDenied,
                &*format!("access denied; the login needs an IAM policy that allows {right} on it"),
            ),
            Self::CannotDecrypt => (
                Reason::PermissionDenied,
                "AWS cannot decrypt it; its KMS key must be enabled, and allow the login kms:Decrypt",
            ),
            Self::UnknownCredentials | Self::Expired | Self::TokenRejected => (
                Reason::CredentialInvalid,
                "AWS does not accept the credentials; check them, and the clock of the controller's node",
            ),
            Self::Other(why) => (Reason::AwsRefused, &*format!("AWS refuses {right}; {why}")),
            Self::Missing | Self::ScheduledForDeletion => (Reason::AwsRefused, &*format!("AWS refuses {right}")),
        };
        Fault::waiting(reason, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_is_found_in_each_place_and_only_aws_can_say_that_nothing_is_there() {
        let json = |code: &str, message: &str| format!(r#"{{"__type": "{code}", "Message": "{message} canary"}}"#);
        let xml = |code: &str| format!("<ErrorResponse xmlns='a'><Error><Code>{code}</Code></Error></ErrorResponse>");
        let deleted = "You can't perform this operation on the secret because it was marked for deletion.";
        let cases = [
            (400, None, json("ResourceNotFoundException", ""), Reason::NotFound),
            (400, None, json("com.amazonaws.ssm#ParameterNotFound", ""), Reason::NotFound),
            (400, None, json("InvalidRequestException", deleted), Reason::NotFound),
            (400, None, json("InvalidRequestException", "It is managed by another service."), Reason::AwsRefused),
            (400, Some("AccessDeniedException:http://example.com/"), "{}".into(), Reason::PermissionDenied),
            (400, None, json("ThrottlingException", "Rate exceeded"), Reason::AwsUnavailable),
            (400, None, json("canary", ""), Reason::AwsRefused),
            (403, None, xml("SignatureDoesNotMatch"), Reason::CredentialInvalid),
            (404, None, "default backend".into(), Reason::AwsUnavailable),
            (500, None, json("ResourceNotFoundException", ""), Reason::AwsUnavailable),
        ];
        for (status, header, body, reason) in cases {
            let fault = Failure::of_response(status, header, body.as_bytes()).into_fault("c", Action::GetSecretValue);
            assert_eq!((fault.reason, fault.message.contains("canary")), (reason, false), "{status} {body}");
        }
    }
}
