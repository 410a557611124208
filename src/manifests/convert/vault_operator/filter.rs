//! Converts the `includes` and `excludes` of a transformation.
//!
//! They are regular expressions, and the keys in Vault are not known here. So only a pattern that matches every key, or
//! that spells out whole keys, can be converted.

use std::collections::BTreeSet;

use crate::{
    api::is_secret_key,
    manifests::convert::{obstacle::Obstacle, setting::Setting},
};

const EVERY_KEY: [&str; 7] = [".*", ".+", ".", "^.*", "^.*$", "^.+$", ""];

/// Says which of Vault's keys reach the Secret.
pub enum Filter {
    Only(BTreeSet<String>),
    Except(BTreeSet<String>),
}

enum Matched {
    EveryKey,
    Keys(BTreeSet<String>),
}

impl Filter {
    pub fn of(transformation: &Setting) -> Result<Self, Obstacle> {
        let Matched::Keys(excluded) = matched(&transformation.get("excludes"))? else {
            return Ok(Self::Only(BTreeSet::new()));
        };
        Ok(match matched(&transformation.get("includes"))? {
            Matched::Keys(included) if !included.is_empty() => Self::Only(&included - &excluded),
            _ => Self::Except(excluded),
        })
    }

    pub fn keeps(&self, key: &str) -> bool {
        match self {
            Self::Only(keys) => keys.contains(key),
            Self::Except(keys) => !keys.contains(key),
        }
    }
}

fn matched(patterns: &Setting) -> Result<Matched, Obstacle> {
    let patterns = patterns.items();
    if patterns.iter().any(|pattern| EVERY_KEY.contains(&pattern.text().unwrap_or_default())) {
        return Ok(Matched::EveryKey);
    }
    let mut keys = BTreeSet::new();
    for pattern in patterns {
        let unknown =
            || pattern.obstacle("may match keys that are not known here; spell them out, as in ^(user|password)$");
        keys.extend(pattern.text().and_then(whole_keys).ok_or_else(unknown)?);
    }
    Ok(Matched::Keys(keys))
}

/// Reads `^a$` and `^(a|b)$`.
fn whole_keys(pattern: &str) -> Option<Vec<String>> {
    let inner = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let alternatives = match inner.strip_prefix('(').and_then(|group| group.strip_suffix(')')) {
        Some(group) => group.split('|').collect(),
        None => vec![inner],
    };
    let mut keys = Vec::new();
    for alternative in alternatives {
        let key = alternative.replace(r"\.", ".");
        let has_wildcard = alternative.replace(r"\.", "").contains('.');
        if has_wildcard || !is_secret_key(&key) {
            return None;
        }
        keys.push(key);
    }
    Some(keys)
}
