//! What SOPS keeps in a file for itself. None of it is authenticated.

use std::collections::BTreeMap;

use super::{
    formats::File,
    invalid,
    master_keys::{AgeKey, Group, MasterKeys, RemoteKey},
    rule::Rule,
    tree::{Entries, Node, too_large},
};
use crate::{
    model::Fault,
    providers::roles::{KmsKey, TransitKey},
};

/// How dotenv and INI spell the steps of a path.
const IN_MAP: &str = "__map_";
const IN_LIST: &str = "__list_";
const LONGEST_PATH: usize = 512;
const LONGEST_VALUE: usize = 8 * 1024;
const MOST_VALUES: usize = 1024;
const MOST_GROUPS: usize = 16;
/// Each costs a request.
const MOST_REMOTE_KEYS: usize = 16;

pub struct Metadata {
    pub mac: String,
    pub last_modified: String,
    pub mac_only_encrypted: bool,
    pub rule: Rule,
    pub keys: MasterKeys,
}

/// Each value by its path, so that all formats look alike.
#[derive(Default)]
struct Flat(BTreeMap<String, String>);

impl Metadata {
    pub fn of(file: &File) -> Result<Self, Fault> {
        let mut flat = Flat::default();
        flat.add_entries("", &file.metadata)?;
        if flat.0.is_empty() {
            return Err(invalid(
                "the file has no metadata of sops; it is not encrypted, or is cut short; use the whole file as sops \
                 wrote it",
            ));
        }
        Ok(Self {
            mac: flat.required("", "mac")?,
            last_modified: flat.required("", "lastmodified")?,
            mac_only_encrypted: flat.get("mac_only_encrypted") == Some("true"),
            rule: Rule::new(|setting| flat.get(setting)),
            keys: flat.master_keys()?,
        })
    }
}

impl Flat {
    fn add_entries(&mut self, prefix: &str, entries: &Entries) -> Result<(), Fault> {
        entries.iter().try_for_each(|(key, node)| self.add(format!("{prefix}{key}"), node))
    }

    fn add(&mut self, path: String, node: &Node) -> Result<(), Fault> {
        let too_large = || too_large("has too much metadata; give it fewer keys");
        if path.len() > LONGEST_PATH || self.0.len() == MOST_VALUES {
            return Err(too_large());
        }
        let value = match node {
            Node::Null => return Ok(()),
            Node::Map(entries) => return self.add_entries(&format!("{path}{IN_MAP}"), entries),
            Node::List(items) => {
                return (0..).zip(items).try_for_each(|(i, item)| self.add(format!("{path}{IN_LIST}{i}"), item));
            }
            Node::Bool(value) => value.to_string(),
            Node::Number(text) => text.clone(),
            Node::Text(text) => String::from_utf8_lossy(text.expose()).into(),
        };
        if value.len() > LONGEST_VALUE {
            return Err(too_large());
        }
        self.0.insert(path, value);
        Ok(())
    }

    /// SOPS takes an empty value for none.
    fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn required(&self, prefix: &str, key: &str) -> Result<String, Fault> {
        let missing = || {
            invalid(format!(
                "the metadata of the file lacks {key}; it is cut short, or was edited; take it from git again"
            ))
        };
        self.get(&format!("{prefix}{key}")).map(Into::into).ok_or_else(missing)
    }

    /// The values whose paths start with `prefix`, by the rest of their paths.
    fn below<'f>(&'f self, prefix: &'f str) -> impl Iterator<Item = (&'f str, &'f str)> {
        self.0.range(prefix.to_owned()..).map_while(move |(path, value)| Some((path.strip_prefix(prefix)?, &**value)))
    }

    /// The prefix of each mapping in a list.
    fn items(&self, prefix: &str, list: &str) -> Vec<String> {
        let all = (0..).map(|i| format!("{prefix}{list}{IN_LIST}{i}{IN_MAP}"));
        all.take_while(|item| self.below(item).next().is_some()).collect()
    }

    fn master_keys(&self) -> Result<MasterKeys, Fault> {
        let mut prefixes = self.items("", "key_groups");
        if prefixes.is_empty() {
            prefixes.push(String::new());
        }
        let groups: Vec<_> = prefixes.iter().map(|prefix| self.group(prefix)).collect::<Result<_, _>>()?;
        if groups.len() > MOST_GROUPS {
            return Err(too_large(&format!("has more than the limit of {MOST_GROUPS} key groups")));
        }
        if groups.iter().map(|group| group.remote.len()).sum::<usize>() > MOST_REMOTE_KEYS {
            return Err(too_large(&format!("has more than the limit of {MOST_REMOTE_KEYS} keys of Vault and KMS")));
        }
        let threshold = self.get("shamir_threshold").and_then(|text| text.parse().ok());
        let threshold = threshold.filter(|number| (2..=groups.len()).contains(number)).unwrap_or(groups.len());
        Ok(MasterKeys { groups, threshold })
    }

    /// An address, a role or a profile is never even read.
    fn group(&self, prefix: &str) -> Result<Group, Fault> {
        let mut group = Group::default();
        for key in self.items(prefix, "age") {
            // Older versions of SOPS write a line break in INI as dotenv does.
            let armored = self.required(&key, "enc")?.replace("\\n", "\n");
            group.age.push(AgeKey { recipient: self.required(&key, "recipient")?, armored });
        }
        for key in self.items(prefix, "hc_vault") {
            group.remote.push(RemoteKey::Transit(TransitKey {
                mount: self.required(&key, "engine_path")?.trim_matches('/').into(),
                name: self.required(&key, "key_name")?,
                ciphertext: self.required(&key, "enc")?,
            }));
        }
        for key in self.items(prefix, "kms") {
            let context = format!("{key}context{IN_MAP}");
            group.remote.push(RemoteKey::Kms(KmsKey {
                arn: self.required(&key, "arn")?,
                context: self.below(&context).map(|(name, value)| (name.into(), value.into())).collect(),
                ciphertext: self.required(&key, "enc")?,
            }));
        }
        Ok(group)
    }
}
