//! The sources that AWS serves: `awsSecret` and `awsParameter`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, Location, ManagedSecret, Parameters, Role, SecretVersion, SourceKind};
use crate::api::{SecretSourceSpec, crds::rule, validate::Checker};

const LONGEST_NAME: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [rule("!(has(self.versionStage) && has(self.versionId))", ONE_VERSION)]))]
pub struct AwsSecretSource {
    /// The secret's name or ARN.
    #[schemars(length(min = 1, max = LONGEST_NAME))]
    pub name: String,
    /// The staging label of the version to read. Default: AWSCURRENT.
    #[schemars(length(min = 1, max = 256))]
    pub version_stage: Option<String>,
    /// The ID of one fixed version to read. Use it instead of versionStage.
    #[schemars(length(min = 32, max = 64))]
    pub version_id: Option<String>,
    /// If true, it is not an error when the secret or its version does not exist, or the secret is scheduled for deletion. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

const ONE_VERSION: &str = "versionStage and versionId cannot both be set";

impl SourceKind for AwsSecretSource {
    fn role(&self) -> Role<'_> {
        let version = match (self.version_id.as_deref(), self.version_stage.as_deref()) {
            (Some(id), _) => SecretVersion::Id(id.into()),
            (None, None | Some("AWSCURRENT")) => SecretVersion::Current,
            (None, Some(stage)) => SecretVersion::Stage(stage.into()),
        };
        Role::Fetched(Fetched::Remote(Location::AwsSecret(ManagedSecret { id: self.name.clone(), version })))
    }

    fn describe(&self) -> String {
        match self.version_id.as_ref().or(self.version_stage.as_ref()) {
            Some(version) => format!("AWS secret {}, version {version}", self.name),
            None => format!("AWS secret {}", self.name),
        }
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.aws_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check_name(check, &self.name, "/_+=.@-:!", &format!("{at}.name"));
        check.text(self.version_stage.as_deref(), 256, format_args!("{at}.versionStage"));
        let id_fits = self.version_id.as_ref().is_none_or(|id| (32..=64).contains(&id.chars().count()));
        check.need(id_fits, format_args!("{at}.versionId"), "must have 32 to 64 characters");
        check.need(self.version_stage.is_none() || self.version_id.is_none(), at, ONE_VERSION);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [rule("has(self.name) != has(self.path)", NAME_OR_PATH)]))]
pub struct AwsParameterSource {
    /// The name or ARN of one parameter. Add :version or :label to read a particular version. Set either name or path.
    #[schemars(length(min = 1, max = LONGEST_NAME))]
    pub name: Option<String>,
    /// A path such as /apps/web. The controller reads all parameters below it. Set either name or path.
    #[schemars(length(min = 1, max = LONGEST_NAME))]
    pub path: Option<String>,
    /// If true, it is not an error when no parameter is found. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

const NAME_OR_PATH: &str = "needs exactly one of name and path";

impl SourceKind for AwsParameterSource {
    fn role(&self) -> Role<'_> {
        let parameters = match (&self.name, self.path.as_deref().unwrap_or_default().trim_matches('/')) {
            (Some(name), _) => Parameters::One(name.clone()),
            (None, "") => Parameters::Below("/".into()),
            (None, path) => Parameters::Below(format!("/{path}/")),
        };
        Role::Fetched(Fetched::Remote(Location::AwsParameter(parameters)))
    }

    fn describe(&self) -> String {
        match &self.name {
            Some(name) => format!("AWS parameter {name}"),
            None => format!("AWS parameters below {}", self.path.as_deref().unwrap_or_default()),
        }
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.aws_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.need(self.name.is_some() != self.path.is_some(), at, NAME_OR_PATH);
        if let Some(name) = &self.name {
            check_name(check, name, "/_.-:", &format!("{at}.name"));
        }
        if let Some(path) = &self.path {
            check_name(check, path, "/_.-", &format!("{at}.path"));
        }
    }
}

/// AWS trims spaces from a name, so a name that had any could pass a connection's rules as another.
fn check_name(check: &mut Checker, name: &str, signs: &str, at: &str) {
    check.text(Some(name), LONGEST_NAME, at);
    let fits = name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
    check.need(fits, at, format_args!("must have only letters, digits and the characters {signs}"));
}
