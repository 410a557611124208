//! Random passwords and bcrypt hashes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ::bcrypt::{HashParts, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bytes::encode_base64;
use super::{Error, Hidden, because, hex, random};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Alphabet {
    #[default]
    Alphanumeric,
    Hex,
    Printable,
}

impl Alphabet {
    pub fn characters(self) -> BTreeSet<char> {
        let ascii = '!'..='~';
        match self {
            Self::Alphanumeric => ascii.filter(char::is_ascii_alphanumeric).collect(),
            Self::Hex => ('0'..='9').chain('a'..='f').collect(),
            Self::Printable => ascii.collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Base64,
    Hex,
    Raw,
}

/// The most characters, or random bytes, in a password.
pub const LONGEST_PASSWORD: u32 = 4096;

/// What a password is drawn from.
pub enum PasswordShape {
    /// The alphabet is a set, since a repeat would make one character more likely than the others.
    Characters {
        alphabet: BTreeSet<char>,
        length: u32,
    },
    Bytes {
        encoding: Encoding,
        length: u32,
    },
}

pub fn password(shape: &PasswordShape) -> Result<Hidden, Error> {
    let (PasswordShape::Characters { length, .. } | PasswordShape::Bytes { length, .. }) = *shape;
    if !(1..=LONGEST_PASSWORD).contains(&length) {
        return Err(Error(format!("the length must be from 1 to {LONGEST_PASSWORD}")));
    }
    let length = length as usize;
    match shape {
        PasswordShape::Characters { alphabet, .. } => draw(&Vec::from_iter(alphabet.iter().copied()), length),
        PasswordShape::Bytes { encoding, .. } => {
            let bytes = random(length)?;
            Ok(match encoding {
                Encoding::Base64 => Hidden::new(encode_base64(bytes.expose())),
                Encoding::Hex => Hidden::new(hex(bytes.expose())),
                Encoding::Raw => bytes,
            })
        }
    }
}

fn draw(alphabet: &[char], length: usize) -> Result<Hidden, Error> {
    if !(2..=256).contains(&alphabet.len()) {
        return Err(Error::new("characters must hold from 2 to 256 different characters"));
    }
    // A masked byte that falls past the alphabet is thrown away: a remainder would favour its start.
    let mask = alphabet.len().next_power_of_two() - 1;
    // Room for any characters, so that growing leaves no copy behind.
    let mut text = String::with_capacity(length * 4);
    let mut missing = length;
    while missing > 0 {
        for character in random(missing)?.expose().iter().filter_map(|byte| alphabet.get(usize::from(*byte) & mask)) {
            text.push(*character);
            missing -= 1;
        }
    }
    Ok(Hidden::new(text))
}

const COST: u32 = 10;
/// Candidates are tenant input, and each step in cost doubles the time that checking one takes.
const CANDIDATE_COSTS: RangeInclusive<u32> = 4..=12;
const HASH_BYTES: usize = 60;
const FOUND_HASHES: usize = 16;

/// bcrypt ignores what follows the 72nd byte, so a longer input would match others.
pub fn check_bcrypt_input(input: &[u8]) -> Result<(), Error> {
    match input.len() {
        ..=72 => Ok(()),
        _ => Err(Error::new("bcrypt takes at most 72 bytes")),
    }
}

/// The first of `candidates` that is a bcrypt hash of `input`, else a new hash. Slow.
pub fn bcrypt(input: &Hidden, candidates: &[Hidden]) -> Result<Hidden, Error> {
    check_bcrypt_input(input.expose())?;
    let is_match = |candidate: &&Hidden| {
        usable_hash(candidate.expose()).is_some_and(|hash| ::bcrypt::verify(input.expose(), hash).unwrap_or(false))
    };
    if let Some(found) = candidates.iter().find(is_match) {
        return Ok(found.clone());
    }
    let hash = ::bcrypt::hash_with_result(input.expose(), COST).map_err(because("bcrypt failed"))?;
    // `$2a$` is the one prefix that every reader knows, and what Go and Helm write.
    Ok(Hidden::new(hash.format_for_version(Version::TwoA)))
}

/// The bcrypt hashes that stand anywhere in `text`; at most 16.
pub fn find_bcrypt(text: &[u8]) -> Vec<Hidden> {
    text.windows(HASH_BYTES).filter_map(usable_hash).take(FOUND_HASHES).map(Hidden::new).collect()
}

fn usable_hash(bytes: &[u8]) -> Option<&str> {
    let [b'$', b'2', b'a' | b'b' | b'y', b'$', ..] = bytes else { return None };
    let text = str::from_utf8(bytes).ok().filter(|text| text.len() == HASH_BYTES && text.is_ascii())?;
    CANDIDATE_COSTS.contains(&text.parse::<HashParts>().ok()?.get_cost()).then_some(text)
}
