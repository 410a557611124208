//! Random passwords.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Hidden, encode_base64, hex, random};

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
        PasswordShape::Characters { alphabet, .. } => random_characters(alphabet, length),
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

fn random_characters(alphabet: &BTreeSet<char>, length: usize) -> Result<Hidden, Error> {
    let alphabet: Vec<char> = alphabet.iter().copied().collect();
    if !(2..=256).contains(&alphabet.len()) {
        return Err(Error::new("characters must hold from 2 to 256 different characters"));
    }
    // A masked byte that falls past the alphabet is thrown away: a remainder would favour its start.
    let mask = alphabet.len().next_power_of_two() - 1;
    // Room for any characters, so that growing leaves no copy behind.
    let mut text = String::with_capacity(length * char::MAX.len_utf8());
    let mut missing = length;
    while missing > 0 {
        for byte in random(missing)?.expose() {
            if let Some(character) = alphabet.get(usize::from(*byte) & mask) {
                text.push(*character);
                missing -= 1;
            }
        }
    }
    Ok(Hidden::new(text))
}
