//! Where providers keep the values of fetched sources. The planner does not look inside a location.

use std::sync::Arc;

use super::{Fetched, RemoteIssuer, Role, SopsFormat, Source};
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

/// A place in a store that a source reads.
enum Place<'a> {
    One(&'a str),
    /// Everything below this path.
    Folder(&'a str),
}

impl Place<'_> {
    /// Slashes at the ends do not count, except that a `path` which ends with one also stands for all below it.
    fn holds(&self, path: &str) -> bool {
        let is_below = |inner: &str, outer: &str| {
            outer.is_empty() || inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
        };
        let (Self::One(own) | Self::Folder(own)) = self;
        let (own, asked) = (own.trim_matches('/'), path.trim_matches('/'));
        own == asked
            || (matches!(self, Self::Folder(_)) && is_below(asked, own))
            || (path.ends_with('/') && is_below(own, asked))
    }
}

impl Source {
    /// Whether it reads this Vault path, or this name, ARN or path in AWS, through whichever connection.
    pub fn reads(&self, path: &str) -> bool {
        match self.role() {
            Role::Fetched(Fetched::Remote(location)) => location.reads(path),
            Role::Leased(lease) => Place::One(&lease.path).holds(path),
            Role::RemoteIssuer(RemoteIssuer::Vault(pki)) => {
                let signing = format!("{}/sign/{}", pki.mount, pki.role);
                Place::One(&pki.mount).holds(path) || Place::One(&signing).holds(path)
            }
            Role::Generated(_) | Role::X509(_) => self.persist_path().is_some_and(|own| Place::One(own).holds(path)),
            Role::Fetched(Fetched::Secret(_) | Fetched::ConfigMap(_) | Fetched::PublicRoots)
            | Role::RemoteIssuer(RemoteIssuer::Cluster(_)) => false,
        }
    }
}

impl Location {
    fn reads(&self, path: &str) -> bool {
        match self {
            Self::Vault(secret) => Place::One(&secret.path).holds(path),
            Self::VaultFolder(folder) => Place::Folder(&folder.path).holds(path),
            Self::AwsSecret(secret) => {
                let asked = secret_names(path);
                secret_names(&secret.id).iter().any(|own| asked.iter().any(|asked| Place::One(own).holds(asked)))
            }
            Self::AwsParameter(Parameters::One(id)) => Place::One(parameter_name(id)).holds(parameter_name(path)),
            Self::AwsParameter(Parameters::Below(own)) => Place::Folder(own).holds(parameter_name(path)),
            Self::Sops(_) => false,
        }
    }
}

/// What follows `type_` in an ARN. `None` for any other text.
fn arn_resource<'a>(text: &'a str, type_: &str) -> Option<&'a str> {
    text.strip_prefix("arn:")?.splitn(5, ':').nth(4)?.strip_prefix(type_)
}

/// An ARN may end with a hyphen and six characters that AWS has added, so it can stand for either of two names.
fn secret_names(id: &str) -> Vec<&str> {
    let Some(name) = arn_resource(id, "secret:") else { return vec![id] };
    match name.rsplit_once('-') {
        Some((start, suffix)) if suffix.len() == 6 => vec![name, start],
        _ => vec![name],
    }
}

/// Without a version or a label.
fn parameter_name(id: &str) -> &str {
    let name = arn_resource(id, "parameter").unwrap_or(id);
    name.split_once(':').map_or(name, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_source_reads_its_own_path_in_any_spelling_and_no_neighbours() {
        let secret = "arn:aws:secretsmanager:r:1:secret:apps/db-AbCdEf";
        let parameter = "arn:aws:ssm:r:1:parameter/apps/db";
        // The columns: the source, paths that it reads, and paths that it does not.
        let cases = [
            (json!({"vault": {"path": "kv/a/db"}}), vec!["kv/a/db", "/kv/a/db/", "kv/a/"], vec!["kv/a", "kv/a/db2"]),
            (json!({"vault": {"path": "kv/ab"}}), vec!["/"], vec!["kv/a/", "kv/ab/c"]),
            (json!({"vaultFolder": {"path": "kv/a"}}), vec!["kv/a", "kv/a/b/c", "kv/"], vec!["kv", "kv/ab"]),
            (json!({"vaultLease": {"path": "db/creds/a"}}), vec!["db/creds/a", "db/"], vec!["db/creds/b"]),
            (json!({"vaultPki": {"mount": "pki", "role": "a"}}), vec!["pki", "pki/sign/a"], vec!["pki/sign/b"]),
            (json!({"password": {"persist": "kv/pw"}}), vec!["kv/pw"], vec!["kv/other"]),
            (json!({"ca": {"persist": "kv/ca"}}), vec!["kv/ca"], vec!["kv"]),
            (json!({"awsSecret": {"name": "apps/db"}}), vec!["apps/db", secret], vec!["apps/db-AbCdEf", "apps"]),
            (json!({"awsSecret": {"name": secret}}), vec!["apps/db", secret, "apps/"], vec!["apps/d"]),
            (json!({"awsParameter": {"name": "/apps/db:3"}}), vec!["/apps/db", parameter], vec!["/apps/db2"]),
            (json!({"awsParameter": {"name": parameter}}), vec!["/apps/db"], vec!["/apps", secret]),
            (json!({"awsParameter": {"path": "/apps"}}), vec!["/apps/db", parameter], vec!["/apps2/db"]),
            (json!({"secret": {"name": "db"}}), vec![], vec!["db", "/"]),
        ];
        for (text, read, unread) in cases {
            let source: Source = serde_json::from_value(text.clone()).unwrap();
            let found: Vec<_> = read.iter().chain(&unread).copied().filter(|path| source.reads(path)).collect();
            assert_eq!(found, read, "{text}");
        }
    }
}
