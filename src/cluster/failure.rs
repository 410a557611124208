//! What it means when a request to the API server fails.

use serde::Deserialize;

use crate::model::{Fault, Listed, OverBudget, Reason};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// What the request was based on is out of date.
    #[error("the object has changed")]
    Conflict,
    #[error("the object does not exist")]
    NotFound,
    /// The API server said no, and is likely to say it again.
    #[error("{0}")]
    Refused(Fault),
    /// There was no answer, so nothing is known about the object.
    #[error("{0}")]
    Unavailable(String),
}

impl Failure {
    pub fn is_over_budget(&self) -> bool {
        matches!(self, Self::Refused(fault) if fault.reason == Reason::OverBudget)
    }
}

impl From<OverBudget> for Failure {
    fn from(over_budget: OverBudget) -> Self {
        Self::Refused(over_budget.into())
    }
}

/// Explains an error of the connection by its innermost cause.
pub(super) fn from_transport(error: impl std::error::Error) -> Failure {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let cause = causes.last().map_or(error.to_string(), ToString::to_string);
    Failure::Unavailable(format!("the API server cannot be reached: {cause}"))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
}

/// The name that stands in quotes after `lead`.
fn quoted_name<'m>(message: &'m str, lead: &str) -> Option<&'m str> {
    let name = message.split_once(lead)?.1.split(['"', '\'']).nth(1)?;
    let is_plain = name.len() <= 253 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    is_plain.then_some(name)
}

/// Explains a reply with an error status.
///
/// The server's own words are never passed on: an admission webhook or policy may quote the Secret,
/// and a dial error names a new port each time.
pub(super) fn from_reply(code: u16, body: &[u8]) -> Failure {
    let Status { message, details } = serde_json::from_slice(body).unwrap_or_default();
    let refused = |reason, why: String| Failure::Refused(Fault::retry(reason, why));
    if let Some(name) = quoted_name(&message, "failed calling webhook ") {
        return refused(
            Reason::AdmissionFailed,
            format!(
                "the API server cannot call admission webhook {name}; fix the webhook, or exempt this object from it"
            ),
        );
    }
    if let Some(name) = quoted_name(&message, "admission webhook ") {
        return refused(
            Reason::AdmissionDenied,
            format!(
                "admission webhook {name} denies the write; change the spec to satisfy it, or exempt this object from \
                 it"
            ),
        );
    }
    if let Some(name) = quoted_name(&message, "AdmissionPolicy ") {
        return refused(
            Reason::AdmissionDenied,
            format!(
                "admission policy {name} denies the write; change the spec to satisfy it, or exempt this object from it"
            ),
        );
    }
    let mut fields: Vec<_> =
        details.causes.into_iter().map(|cause| cause.field).filter(|field| !field.is_empty()).collect();
    fields.dedup();
    match code {
        404 => Failure::NotFound,
        409 | 410 => Failure::Conflict,
        403 if message.contains("exceeded quota") => refused(
            Reason::Forbidden,
            "a ResourceQuota of the namespace is used up; raise it, or delete unused objects".into(),
        ),
        403 if message.contains("being terminated") => {
            refused(Reason::Forbidden, "its namespace is being deleted".into())
        }
        403 => refused(Reason::Forbidden, "the API server forbids the request; check the controller's RBAC".into()),
        413 => refused(Reason::TooLarge, "the API server finds it too large; make it smaller, or split it".into()),
        422 if !fields.is_empty() => refused(
            Reason::WriteRefused,
            format!(
                "the API server finds these fields invalid: {}; correct what the spec puts in them",
                Listed(&fields)
            ),
        ),
        401 | 408 | 429 | 501.. => Failure::Unavailable(format!("the API server answered {code}")),
        _ => refused(
            Reason::WriteRefused,
            format!("the API server refuses the request with status {code}; check the API server's log"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_who_refused_and_quotes_nothing_else() {
        let cases = [
            (400, r#"admission webhook "a.example.com" denied the request: hunter2"#, "webhook a.example.com denies"),
            (
                500,
                r#"Internal error occurred: failed calling webhook "b.example.com": dial 10.0.0.1:4: hunter2"#,
                "call admission webhook b.example.com",
            ),
            (
                422,
                "secrets \"x\" is forbidden: ValidatingAdmissionPolicy 'no' with binding 'b' denied request: hunter2",
                "policy no denies",
            ),
            (500, "hunter2", "status 500"),
        ];
        for (code, message, expected) in cases {
            let said = from_reply(code, serde_json::json!({"message": message}).to_string().as_bytes()).to_string();
            assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
        }
    }
}
