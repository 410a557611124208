//! Lets `check` see that a chart has changed the text of a key, although the Component no longer takes it from the
//! chart.
//!
//! The digest goes to git, so it must not help to guess a secret. It leaves out whatever looks like one, and it has only
//! 16 bits.

use std::{collections::BTreeSet, fmt, str::FromStr};

use crate::manifests::{
    encoding::{hex_digests, is_base64_character},
    heuristics::before_credential,
    pem,
};

/// This annotation of a SecretSource lists its digests as `SECRET/KEY=DIGEST`, joined by commas.
pub const TEXT_ANNOTATION: &str = "migrate.secretsource.dev/text";
const LITERAL: &str = "literal";
const HEX_DIGITS: usize = 4;
/// A run of base64 characters that is this long may be a token.
const SHORTEST_TOKEN: usize = 20;

#[derive(Clone, PartialEq, Eq)]
pub enum TextDigest {
    /// The SecretSource has the value itself, so that can be compared.
    Literal,
    /// It is written as the hex digits, and then `.N` for each skipped line.
    Lines { hex: String, skipped: BTreeSet<usize> },
}

impl TextDigest {
    /// Takes the digest of the [`public_lines`] of a value, without those whose index is in `skipped`.
    pub fn of_lines(value: &[u8], skipped: BTreeSet<usize>) -> Self {
        let mut text = Vec::new();
        for (index, line) in public_lines(value).iter().enumerate() {
            if !skipped.contains(&index) {
                let words = line.chunk_by(|a, b| is_base64_character(*a) == is_base64_character(*b));
                text.extend(
                    words.filter(|word| word.len() < SHORTEST_TOKEN || !is_base64_character(word[0])).flatten(),
                );
            }
            text.push(b'\n');
        }
        let [sha256, _sha1] = hex_digests(&text);
        Self::Lines { hex: sha256.chars().take(HEX_DIGITS).collect(), skipped }
    }

    /// `literal` is the value that the SecretSource has for the key, if it has one.
    pub fn fits(&self, value: &[u8], literal: Option<&str>) -> bool {
        match self {
            Self::Literal => literal.is_none_or(|literal| literal.as_bytes() == value),
            Self::Lines { skipped, .. } => *self == Self::of_lines(value, skipped.clone()),
        }
    }
}

/// Returns the lines of a value without PEM blocks, the users and passwords of URLs, and the rest of each line after a
/// name such as `password:`.
pub fn public_lines(value: &[u8]) -> Vec<Vec<u8>> {
    let mut text = String::from_utf8_lossy(value).into_owned();
    for block in pem::blocks(value) {
        text = text.replacen(block.text, "\n", 1);
    }
    text.lines().map(|line| before_credential(without_user(line).as_bytes()).to_vec()).collect()
}

fn without_user(line: &str) -> String {
    let Some((scheme, rest)) = line.split_once("://") else { return line.into() };
    let host_and_path = rest.rsplit_once('@').map_or(rest, |(_user, after)| after);
    format!("{scheme}://{host_and_path}")
}

impl fmt::Display for TextDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Lines { hex, skipped } = self else { return f.write_str(LITERAL) };
        f.write_str(hex)?;
        skipped.iter().try_for_each(|index| write!(f, ".{index}"))
    }
}

impl FromStr for TextDigest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == LITERAL {
            return Ok(Self::Literal);
        }
        let mut parts = text.split('.');
        let hex = parts.next().unwrap_or_default().into();
        Ok(Self::Lines { hex, skipped: parts.map(str::parse).collect::<Result<_, _>>()? })
    }
}
