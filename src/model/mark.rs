//! The annotation that says who owns which part of an object, and which state it was written from.
//!
//! It is a list of `name=value` words, because the Pin admission policy reads it with CEL.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;

use super::{LastChange, Meta, Owner, OwnerKind, digests};

pub const MARK_PREFIX: &str = "mark.secretsource.dev/";
pub const HIGHEST_REVISION: u64 = 1 << 53;

pub(super) fn is_state_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub owner: Owner,
    /// The id and the revision of the state, if the owner has one.
    pub state: Option<String>,
    pub revision: u64,
    /// What is owned: data keys, or entries.
    pub keys: BTreeSet<String>,
    /// What was owned, and was left as it stood.
    pub released: BTreeSet<String>,
    /// The labels and annotations that came from the spec, so that they can leave with it.
    pub labels: BTreeSet<String>,
    pub annotations: BTreeSet<String>,
    /// A digest of the part of the spec that the data came from.
    pub recipe: String,
    /// The Secret itself is ours, and not only its keys.
    pub whole: bool,
    pub adopted: bool,
    /// A repair that the state could not record, so `settle` has yet to start again.
    pub unrecorded: bool,
    pub detaching: Option<Detaching>,
    /// Only on a copy: a keyed digest of the data that the workloads of its namespace were last rolled out with.
    pub rolled_out_with: Option<String>,
    /// Only on a Secret that is not a copy.
    pub last_change: Option<LastChange>,
}

/// How often we have removed what ties an adopted Secret to the tool that made it, and when we may do so again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detaching {
    pub tracking: Tracking,
    pub attempts: u8,
    pub next: Timestamp,
}

/// How a deployment tool recognises its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Tracking {
    /// By annotations or labels that only this tool sets.
    #[strum(serialize = "own")]
    OwnKeys,
    /// By `app.kubernetes.io/instance`.
    #[strum(serialize = "label")]
    InstanceLabel,
}

impl Detaching {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(',');
        Some(Self {
            tracking: parts.next()?.parse().ok()?,
            attempts: parts.next()?.parse().ok()?,
            next: Timestamp::from_second(parts.next()?.parse().ok()?).ok()?,
        })
    }
}

impl Mark {
    pub fn new(owner: &Owner) -> Self {
        Self {
            owner: owner.clone(),
            state: None,
            revision: 0,
            keys: BTreeSet::new(),
            released: BTreeSet::new(),
            labels: BTreeSet::new(),
            annotations: BTreeSet::new(),
            recipe: String::new(),
            whole: false,
            adopted: false,
            unrecorded: false,
            detaching: None,
            rolled_out_with: None,
            last_change: None,
        }
    }

    pub fn annotation(owner: &Owner) -> String {
        format!("{MARK_PREFIX}{}", digests::owner_id(owner))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let words = || text.split(' ').filter_map(|word| word.split_once('='));
        let (namespace, name) = words().find(|(name, _)| *name == "owner")?.1.split_once('/')?;
        let mut mark = Self::new(&Owner::new(namespace, name));
        for (name, value) in words() {
            let list = || value.split(',').filter(|item| !item.is_empty()).map(String::from).collect();
            match name {
                "as" => {
                    mark.owner =
                        Owner::of_kind(value.parse().ok()?, mark.owner.namespace.clone(), mark.owner.name.clone())
                }
                "rolled" => mark.rolled_out_with = Some(value.into()),
                "state" if is_state_id(value) => mark.state = Some(value.into()),
                "state" => return None,
                "revision" => mark.revision = value.parse().ok().filter(|revision| *revision < HIGHEST_REVISION)?,
                "keys" => mark.keys = list(),
                "released" => mark.released = list(),
                "labels" => mark.labels = list(),
                "annotations" => mark.annotations = list(),
                "recipe" => mark.recipe = value.into(),
                "whole" => mark.whole = true,
                "adopted" => mark.adopted = true,
                "unrecorded" => mark.unrecorded = true,
                "detaching" => mark.detaching = Detaching::parse(value),
                "changed" => mark.last_change = LastChange::parse(value),
                _ => {}
            }
        }
        Some(mark)
    }

    /// A mark under any other key than its owner's could never be updated, so it does not count.
    pub fn parse_annotation(key: &str, text: &str) -> Option<Self> {
        if !key.starts_with(MARK_PREFIX) {
            return None;
        }
        Self::parse(text).filter(|mark| key == Self::annotation(&mark.owner))
    }

    /// Whether the two differ in nothing but their revisions.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        *self == Self { revision: self.revision, ..other.clone() }
    }

    /// Whether `key` is owned, or was when it was released.
    pub fn names(&self, key: &str) -> bool {
        self.keys.contains(key) || self.released.contains(key)
    }

    pub fn release(mut self) -> Self {
        self.released.append(&mut self.keys);
        self
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "owner={}", self.owner)?;
        if self.owner.kind != OwnerKind::SecretSource {
            write!(f, " as={}", self.owner.kind)?;
        }
        if let Some(state) = &self.state {
            write!(f, " state={state} revision={}", self.revision)?;
        }
        let lists = [
            ("keys", &self.keys),
            ("released", &self.released),
            ("labels", &self.labels),
            ("annotations", &self.annotations),
        ];
        for (name, items) in lists {
            if !items.is_empty() {
                write!(f, " {name}={}", Vec::from_iter(items.iter().map(String::as_str)).join(","))?;
            }
        }
        if !self.recipe.is_empty() {
            write!(f, " recipe={}", self.recipe)?;
        }
        for (name, is_set) in [("whole", self.whole), ("adopted", self.adopted), ("unrecorded", self.unrecorded)] {
            if is_set {
                write!(f, " {name}=true")?;
            }
        }
        if let Some(digest) = &self.rolled_out_with {
            write!(f, " rolled={digest}")?;
        }
        if let Some(Detaching { tracking, attempts, next }) = self.detaching {
            write!(f, " detaching={tracking},{attempts},{}", next.as_second())?;
        }
        if let Some(change) = &self.last_change {
            write!(f, " changed={change}")?;
        }
        Ok(())
    }
}

impl Meta {
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.annotations.iter().filter_map(|(key, text)| Mark::parse_annotation(key, text))
    }

    pub fn mark_of(&self, owner: &Owner) -> Option<Mark> {
        self.marks().find(|mark| mark.owner == *owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_reads_back_and_unknown_words_are_skipped() {
        let text = "owner=apps/web state=ab revision=3 keys=ca.crt,tls.crt labels=a/b annotations=c recipe=cd whole=true adopted=true unrecorded=true detaching=own,2,1900000000 changed=1900000000,a,b";
        assert_eq!(Mark::parse(&format!("later=1 {text}")).unwrap().to_string(), text);
        let released = Mark::parse(text).unwrap().release().to_string();
        assert!(released.contains(" released=ca.crt,tls.crt") && !released.contains("keys="), "{released}");
    }

    #[test]
    fn text_without_an_owner_or_with_a_wild_revision_is_no_mark() {
        for text in
            ["", "owner=web", "owner=a/b revision=x", "owner=a/b state=a-b", "owner=a/b revision=18446744073709551615"]
        {
            assert_eq!(Mark::parse(text), None, "{text}");
        }
    }
}
