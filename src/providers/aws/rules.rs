//! What an AwsConnection lets a namespace use.

use crate::{
    api::{AwsConnectionSpec, AwsLogin, ConnectionId},
    model::{Fault, Reason},
    providers::allow_list::{Listing, check_namespace, refusal},
};

/// Under this path, a parameter gives the secret that the rest of its name names. The rules would see another name.
const SECRET_AS_PARAMETER: &str = "aws/reference/";

#[derive(Clone, Copy)]
pub enum Resource<'r> {
    /// By its name or ARN.
    Secret(&'r str),
    /// By its name or ARN, or a path that ends with a slash.
    Parameter(&'r str),
    /// By the ARN of the key or of an alias.
    Key(&'r str),
}

struct Arn<'r> {
    region: &'r str,
    resource: &'r str,
}

impl<'r> Arn<'r> {
    fn parse(text: &'r str) -> Option<Self> {
        match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _partition, _service, region, _account, resource] => Some(Self { region, resource }),
            _ => None,
        }
    }
}

pub fn authorise(
    id: &ConnectionId,
    spec: &AwsConnectionSpec,
    namespace: &str,
    resource: Resource,
) -> Result<(), Fault> {
    check_namespace(id, spec.allowed_namespaces.as_deref(), namespace)?;
    let is_allowed = |name: &str| match Listing::of(name, spec.allowed_names.as_deref(), namespace) {
        Listing::Listed => true,
        Listing::NotListed => false,
        // Where each namespace logs in as itself, IAM keeps them apart.
        Listing::NoList => matches!(spec.auth, AwsLogin::WebIdentity(_)),
    };
    let (Resource::Secret(text) | Resource::Parameter(text) | Resource::Key(text)) = resource;
    if matches!(resource, Resource::Parameter(_)) && text.to_ascii_lowercase().contains(SECRET_AS_PARAMETER) {
        return Err(Fault::stalled(
            Reason::InvalidPath,
            "it refers to a secret of Secrets Manager; use an awsSecret source for that",
        ));
    }
    let arn = Arn::parse(text);
    let inside = |prefix| arn.as_ref().and_then(|arn| arn.resource.strip_prefix(prefix));
    let is_allowed_by_name = match resource {
        // An ARN ends with a suffix of AWS's, and works without it too. So it may stand for either of two names.
        Resource::Secret(_) => {
            inside("secret:").is_some_and(|name| is_allowed(name) && is_allowed(without_suffix(name)))
        }
        Resource::Parameter(_) => {
            let name = if arn.is_some() { inside("parameter") } else { Some(text) };
            // A version or a label follows a colon, and must not pass for a part of the name.
            let name = name.and_then(|name| name.split(':').next()).map(|name| name.strip_prefix('/').unwrap_or(name));
            name.is_some_and(|name| is_allowed(name) || is_allowed(&format!("/{name}")))
        }
        Resource::Key(_) => inside("alias/").is_some_and(is_allowed),
    };
    let has_selector =
        matches!(resource, Resource::Parameter(_)) && arn.as_ref().map_or(text, |arn| arn.resource).contains(':');
    if !is_allowed_by_name && (has_selector || !is_allowed(text)) {
        return Err(refusal(id, namespace, "use this name", "allowedNames"));
    }
    if arn.is_some_and(|arn| arn.region != spec.region) {
        let message =
            format!("it is not in {}, the region of {id}; set awsAuth.connection to one for its region", spec.region);
        return Err(Fault::stalled(Reason::InvalidPath, message));
    }
    Ok(())
}

/// The suffix is a hyphen and six letters or digits.
fn without_suffix(name: &str) -> &str {
    let is_suffix = |text: &str| text.len() == 6 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    name.rsplit_once('-').filter(|(_, suffix)| is_suffix(suffix)).map_or(name, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Resource::*, *};
    use crate::api::ConnectionKind;

    fn verdict(auth: &Value, names: Value, resource: Resource) -> Option<Reason> {
        let spec = serde_json::from_value(json!({"region": "r", "auth": auth, "allowedNames": names})).unwrap();
        authorise(&ConnectionKind::Aws.named("c"), &spec, "blue", resource).err().map(|fault| fault.reason)
    }

    #[test]
    fn a_name_is_allowed_in_each_of_its_spellings_and_a_neighbours_in_none() {
        let shared = json!({"accessKey": {"secretRef": {"namespace": "ops", "name": "aws"}}});
        let cases = [
            ("{namespace}/*", Secret("blue/db"), true),
            ("{namespace}/*", Secret("arn:aws:secretsmanager:r:1:secret:blue/db-AbCdEf"), true),
            ("{namespace}/*", Secret("arn:aws:secretsmanager:r:1:secret:green/db-AbCdEf"), false),
            ("{namespace}-*", Secret("arn:aws:secretsmanager:r:1:secret:blue-AbCdEf"), false),
            ("{namespace}/*", Secret("/blue/db"), false),
            ("{namespace}/*", Parameter("/blue/db:3"), true),
            ("/{namespace}/*", Parameter("/blue/"), true),
            ("/{namespace}/*", Parameter("/"), false),
            ("/{namespace}/db", Parameter("/blue/db/"), false),
            ("*.{namespace}", Parameter("/green/db:label.blue"), false),
            ("{namespace}/*", Parameter("arn:aws:ssm:r:1:parameter/blue/db"), true),
            ("{namespace}/*", Key("arn:aws:kms:r:1:alias/blue/sops"), true),
            ("{namespace}/*", Key("arn:aws:kms:r:1:key/1234"), false),
            ("arn:aws:kms:r:1:key/1234", Key("arn:aws:kms:r:1:key/1234"), true),
        ];
        for (row, (pattern, resource, is_allowed)) in cases.into_iter().enumerate() {
            let expected = (!is_allowed).then_some(Reason::NotAllowed);
            assert_eq!(verdict(&shared, json!([pattern]), resource), expected, "row {row}");
        }
        let by_reference = Parameter("/aws/reference/secretsmanager/green/db");
        assert_eq!(verdict(&shared, json!(["aws/*"]), by_reference), Some(Reason::InvalidPath));
        let own = json!({"webIdentity": {"roleArn": "role"}});
        assert_eq!(verdict(&shared, Value::Null, Secret("blue/db")), Some(Reason::NotAllowed));
        assert_eq!(verdict(&own, Value::Null, Secret("green/db")), None);
        assert_eq!(verdict(&own, Value::Null, Key("arn:aws:kms:other:1:key/1")), Some(Reason::InvalidPath));
    }
}
