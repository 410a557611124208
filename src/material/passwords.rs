//! Random passwords.

use std::{collections::BTreeSet, ops::RangeInclusive};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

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
    Uuid,
}

/// How many bytes a UUID is made from.
pub const UUID_BYTES: u32 = 16;

/// The most characters, or random bytes, in a password.
pub const LONGEST_PASSWORD: u32 = 4096;

/// A shorter password would lose too much of its strength if it had to have every class of character.
const SHORTEST_WITH_EVERY_CLASS: usize = 10;
/// Only an alphabet in which several classes are very rare takes this many.
const MAX_DRAWS: usize = 1000;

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

/// How long the passwords of one shape are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasswordLength {
    Bytes(usize),
    /// For an alphabet in which some characters take several bytes.
    Characters(usize),
}

impl PasswordShape {
    pub fn length(&self) -> PasswordLength {
        match *self {
            Self::Characters { ref alphabet, length } if alphabet.iter().all(char::is_ascii) => {
                PasswordLength::Bytes(length as usize)
            }
            Self::Characters { length, .. } => PasswordLength::Characters(length as usize),
            Self::Bytes { encoding, length } => PasswordLength::Bytes(match encoding {
                Encoding::Base64 => (length as usize).div_ceil(3) * 4,
                Encoding::Hex => length as usize * 2,
                Encoding::Raw => length as usize,
                Encoding::Uuid => 36,
            }),
        }
    }
}

impl PasswordLength {
    pub fn fits(self, password: &[u8]) -> bool {
        match self {
            Self::Bytes(count) => password.len() == count,
            Self::Characters(count) => str::from_utf8(password).is_ok_and(|text| text.chars().count() == count),
        }
    }

    /// How many bytes such a password can take.
    pub fn sizes(self) -> RangeInclusive<usize> {
        match self {
            Self::Bytes(count) => count..=count,
            Self::Characters(count) => count..=count * char::MAX.len_utf8(),
        }
    }
}

pub fn password(shape: &PasswordShape) -> Result<Hidden, Error> {
    let (PasswordShape::Characters { length, .. } | PasswordShape::Bytes { length, .. }) = *shape;
    if !(1..=LONGEST_PASSWORD).contains(&length) {
        return Err(Error(format!("the length must be from 1 to {LONGEST_PASSWORD}")));
    }
    let length = length as usize;
    match shape {
        PasswordShape::Characters { alphabet, .. } => with_every_class(alphabet, length),
        PasswordShape::Bytes { encoding, .. } => {
            let bytes = random(length)?;
            Ok(match encoding {
                Encoding::Base64 => Hidden::new(encode_base64(bytes.expose())),
                Encoding::Hex => Hidden::new(hex(bytes.expose())),
                Encoding::Raw => bytes,
                Encoding::Uuid => uuid(&bytes)?,
            })
        }
    }
}

/// A version 4 UUID as RFC 9562 defines it, in which six of the random bits give way to the version and the variant.
fn uuid(random: &Hidden) -> Result<Hidden, Error> {
    let Ok(mut bytes) = <[u8; UUID_BYTES as usize]>::try_from(random.expose()).map(Zeroizing::new) else {
        return Err(Error(format!("a UUID needs {UUID_BYTES} bytes")));
    };
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    let digits = Zeroizing::new(hex(&*bytes));
    Ok(Hidden::new([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")))
}

/// An alphabet with symbols is often there for a rule such as "at least one symbol". So this draws again until the
/// password has a character of each class that the alphabet has.
fn with_every_class(alphabet: &BTreeSet<char>, length: usize) -> Result<Hidden, Error> {
    const CLASSES: [fn(&u8) -> bool; 4] =
        [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit, u8::is_ascii_punctuation];
    let ascii: Vec<u8> = alphabet.iter().filter_map(|character| u8::try_from(*character).ok()).collect();
    let has_rule = length >= SHORTEST_WITH_EVERY_CLASS && ascii.iter().any(u8::is_ascii_punctuation);
    let required: Vec<_> = CLASSES.into_iter().filter(|class| has_rule && ascii.iter().any(class)).collect();
    for _ in 1..MAX_DRAWS {
        let password = random_characters(alphabet, length)?;
        if required.iter().all(|class| password.expose().iter().any(class)) {
            return Ok(password);
        }
    }
    random_characters(alphabet, length)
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
