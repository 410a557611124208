//! The forms that text in a spec must have, and the words for each.
//!
//! When a schema's `pattern` fails, the API server shows the regular expression. So the types declare patterns, and
//! the CRDs get a CEL rule with a message in place of each.

use serde_json::Value;

use super::{crds::rule, duration};

pub(super) const ADDRESS: &str = r"^https?://[^\s?#@]+$";
pub(super) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(super) const DNS_SUBDOMAIN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(super) const DNS_NAME: &str = r"^([*][.])?([-\w\pL\pM]{1,63}([.]|$))+$";
pub(super) const NAMESPACE_PATTERN: &str = "^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$";
pub(super) const OBJECT_NAME: &str = "^[a-z0-9][-a-z0-9.]*$";
pub(super) const ROLE_ARN: &str = "^arn:aws[-a-z]*:iam::[0-9]{12}:role/[!-~]+$";
pub(super) const SECRET_KEY: &str = "^[-._a-zA-Z0-9]+$";
pub(super) const URI: &str = "^[A-Za-z][-A-Za-z0-9+.]*:[!-~]+$";

/// The rules that stand for a pattern, if it is one of those above.
///
/// The API server refuses a CRD with a rule that could cost too much. The cost is the length of the expression times
/// that of all the text that a spec can hold in such fields, so a pattern for the items of a list must be short.
pub(super) fn rules_for(pattern: &str) -> Option<Vec<Value>> {
    let message = match pattern {
        duration::PATTERN => duration::FORM,
        ADDRESS => "must be a URL such as https://vault.example.com:8200, with no user, query, fragment or space",
        DNS_LABEL => "must have only lower-case letters, digits and '-', and start and end with a letter or digit",
        DNS_SUBDOMAIN => {
            "must have only lower-case letters, digits, '-' and '.', and each part between dots must start and end \
             with a letter or digit"
        }
        DNS_NAME => {
            "must be a DNS name such as web.example.com or *.example.com, with no scheme, port or space, and at most \
             63 characters between dots"
        }
        NAMESPACE_PATTERN => "must be a namespace's name, in which * is a wildcard",
        OBJECT_NAME => "must have only lower-case letters, digits, '-' and '.', and start with a letter or digit",
        ROLE_ARN => "must be the ARN of a role, such as arn:aws:iam::111122223333:role/secrets-{namespace}",
        SECRET_KEY => "must have only letters, digits, '-', '_' and '.'",
        // The whole pattern would cost too much. These leave only the characters of the scheme to the controller.
        URI => {
            return Some(vec![
                matches(r"^\pL[^/]*:.", "must be a URI with a scheme, such as spiffe://example.com/web"),
                matches("^[!-~]+$", "must have no space and only ASCII; write other characters as %XX"),
            ]);
        }
        _ => return None,
    };
    Some(vec![matches(pattern, message)])
}

fn matches(pattern: &str, message: &str) -> Value {
    rule(&format!("self.matches(r'{pattern}')"), message)
}
