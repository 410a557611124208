//! Where providers keep the values of fetched sources. The planner does not look inside a location.

use std::sync::Arc;

use super::SopsFormat;
use crate::api::{BundleKind, ConnectionKind};

/// Two sources with equal locations share their reads, so it holds nothing else of a source's settings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Vault(KvSecret),
    VaultFolder(KvFolder),
    AwsSecret(ManagedSecret),
    AwsParameter(Parameters),
    Sops(Box<SopsFile>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KvSecret {
    pub path: String,
    pub version: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KvFolder {
    pub path: String,
}

/// A secret of AWS Secrets Manager.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ManagedSecret {
    /// Its name or ARN.
    pub id: String,
    pub version: SecretVersion,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SecretVersion {
    Current,
    Stage(Box<str>),
    Id(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Parameters {
    /// By its name or ARN.
    One(String),
    /// All below a path, which starts and ends with a slash.
    Below(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SopsFile {
    pub text: SopsText,
    pub format: Option<SopsFormat>,
    pub age_key: ObjectInput,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SopsText {
    Inline(Arc<str>),
    Stored(ObjectInput),
}

/// A Secret or ConfigMap that a provider needs to give a source's values.
///
/// It is read and watched as that of a `secret` source is, and its data becomes part of the task. So a change to it
/// is a new task, and the provider makes no request to the API server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectInput {
    pub kind: BundleKind,
    /// `None` for the SecretSource's own.
    pub namespace: Option<String>,
    pub name: String,
    /// The one key that is needed. `None` for all.
    pub key: Option<String>,
    /// The annotation by which an object in another namespace consents.
    pub consent: &'static str,
}

impl Location {
    pub fn inputs(&self) -> Vec<&ObjectInput> {
        match self {
            Self::Vault(_) | Self::VaultFolder(_) | Self::AwsSecret(_) | Self::AwsParameter(_) => Vec::new(),
            Self::Sops(file) => match &file.text {
                SopsText::Inline(_) => vec![&file.age_key],
                SopsText::Stored(text) => vec![text, &file.age_key],
            },
        }
    }

    /// The kind of connection that it is read through. `None` if it may need any, or none.
    pub fn connection_kind(&self) -> Option<ConnectionKind> {
        match self {
            Self::Vault(_) | Self::VaultFolder(_) => Some(ConnectionKind::Vault),
            Self::AwsSecret(_) | Self::AwsParameter(_) => Some(ConnectionKind::Aws),
            Self::Sops(_) => None,
        }
    }

    /// Whether reading it gives what is kept at `other`, in any version, as far as their names show.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Vault(this), Self::Vault(other)) => this.path == other.path,
            (Self::VaultFolder(folder), Self::Vault(other)) => other.path.starts_with(&format!("{}/", folder.path)),
            (Self::AwsSecret(this), Self::AwsSecret(other)) => this.id == other.id,
            (Self::AwsParameter(this), Self::AwsParameter(other)) => {
                let (Parameters::One(a) | Parameters::Below(a), Parameters::One(b) | Parameters::Below(b)) =
                    (this, other);
                let is_below = |name: &str, path: &str| path.ends_with('/') && name.starts_with(path);
                a == b || is_below(a, b) || is_below(b, a)
            }
            (Self::Sops(this), Self::Sops(other)) => this.text == other.text,
            _ => false,
        }
    }
}
