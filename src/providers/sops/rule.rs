//! Which values a file says are encrypted.
//!
//! A value that is encrypted shows that by itself, and the MAC decides in the end. The rule only serves to refuse a
//! plain value where SOPS would, as when somebody has added one by hand.

use regex::bytes::{Regex, RegexBuilder};

/// Keeps the time of a match small.
const LARGEST_REGEX: usize = 32 * 1024;

pub enum Rule {
    /// Values are encrypted, except below a key that matches.
    AllBut(KeyPattern),
    /// Values are encrypted only below a key that matches.
    Only(KeyPattern),
    /// It goes by comments, or by an expression that Go may read otherwise.
    Unknown,
}

pub enum KeyPattern {
    Suffix(String),
    Regex(Regex),
}

impl Rule {
    /// `setting` gives a value of the metadata.
    pub fn new<'m>(setting: impl Fn(&str) -> Option<&'m str>) -> Self {
        let suffix = |text: &str| KeyPattern::Suffix(text.into());
        if let Some(text) = setting("encrypted_suffix") {
            Self::Only(suffix(text))
        } else if let Some(text) = setting("encrypted_regex") {
            regex(text).map_or(Self::Unknown, Self::Only)
        } else if let Some(text) = setting("unencrypted_regex") {
            regex(text).map_or(Self::Unknown, Self::AllBut)
        } else if setting("encrypted_comment_regex").or(setting("unencrypted_comment_regex")).is_some() {
            Self::Unknown
        } else {
            Self::AllBut(suffix(setting("unencrypted_suffix").unwrap_or("_unencrypted")))
        }
    }

    pub fn demands_encryption_at_top(&self) -> bool {
        matches!(self, Self::AllBut(_))
    }

    /// Whether the values below `key` must be encrypted, given whether those beside it must.
    pub fn demands_encryption_below(&self, key: &str, beside: bool) -> bool {
        match self {
            Self::AllBut(pattern) => beside && pattern.matches(key) == Some(false),
            Self::Only(pattern) => beside || pattern.matches(key) == Some(true),
            Self::Unknown => false,
        }
    }
}

/// Go's classes, such as `\w`, know only ASCII.
fn regex(text: &str) -> Option<KeyPattern> {
    RegexBuilder::new(text).unicode(false).size_limit(LARGEST_REGEX).build().ok().map(KeyPattern::Regex)
}

impl KeyPattern {
    /// `None` if Go might answer otherwise.
    fn matches(&self, key: &str) -> Option<bool> {
        match self {
            Self::Suffix(suffix) => Some(key.ends_with(suffix)),
            Self::Regex(regex) => key.is_ascii().then(|| regex.is_match(key.as_bytes())),
        }
    }
}
