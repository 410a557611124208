//! The Security Token Service, which takes a form and answers in XML.

use aws_credential_types::Credentials;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    failure::Failure,
    service::Action,
    transport::{Request, Transport},
};
use crate::{
    api::{WebIdentityLogin, with_namespace},
    model::Fault,
    providers::credentials::service_account_token,
};

/// How one namespace logs in.
pub struct WebIdentity {
    kube: kube::Client,
    namespace: String,
    role: String,
    service_account: String,
    audience: String,
}

impl WebIdentity {
    pub fn new(login: &WebIdentityLogin, namespace: &str, kube: kube::Client) -> Self {
        Self {
            kube,
            namespace: namespace.into(),
            role: with_namespace(&login.role_arn, namespace),
            service_account: login.service_account.as_deref().unwrap_or("default").into(),
            audience: login.audience.as_deref().unwrap_or("sts.amazonaws.com").into(),
        }
    }

    /// The request is not signed. The token stands for the caller.
    pub async fn assume_role(&self, transport: &Transport) -> Result<Credentials, Fault> {
        let action = Action::AssumeRoleWithWebIdentity;
        let token = service_account_token(&self.kube, &self.namespace, &self.service_account, &self.audience).await?;
        // CloudTrail shows this name, which may have 64 characters.
        let session = format!("{:.64}", format!("secretsource-{}", self.namespace));
        let fields = [("RoleArn", &*self.role), ("RoleSessionName", &session), ("WebIdentityToken", &token)];
        let reply = transport.send(&form(action, &self.role, &fields), None).await;
        let credentials = reply.and_then(|reply| credentials_in(&reply).ok_or(Failure::Malformed));
        credentials.map_err(|failure| transport.fault(failure, action).at(format_args!("role {}", self.role)))
    }
}

/// Fails if AWS does not know the key. No policy can deny this action.
pub async fn get_caller_identity(transport: &Transport, key: &Credentials) -> Result<(), Fault> {
    let action = Action::GetCallerIdentity;
    let reply = transport.send(&form(action, "", &[]), Some(key)).await;
    reply.map(drop).map_err(|failure| transport.fault(failure, action))
}

fn form<'r>(action: Action, resource: &'r str, fields: &[(&str, &str)]) -> Request<'r> {
    let mut body = format!("Action={}&Version=2011-06-15", action.name());
    for (name, value) in fields {
        body.extend(["&", name, "="]);
        body.extend(utf8_percent_encode(value, NON_ALPHANUMERIC));
    }
    Request { action, resource, body: body.into() }
}

fn credentials_in(xml: &[u8]) -> Option<Credentials> {
    let text = |name| xml_text(xml, name);
    let end: Timestamp = text("Expiration")?.parse().ok()?;
    let token = Some(text("SessionToken")?);
    Some(Credentials::new(text("AccessKeyId")?, text("SecretAccessKey")?, token, Some(end.into()), "webIdentity"))
}

/// The text of the first element with this name.
pub fn xml_text(xml: &[u8], name: &str) -> Option<String> {
    // The parser recurses, and the replies of STS have a few dozen elements.
    const MOST_TAGS: usize = 200;
    let xml = str::from_utf8(xml).ok().filter(|xml| xml.matches('<').count() <= MOST_TAGS)?;
    let document = roxmltree::Document::parse(xml).ok()?;
    Some(document.descendants().find(|node| node.tag_name().name() == name)?.text()?.trim().into())
}
