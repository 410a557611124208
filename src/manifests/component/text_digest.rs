//! Lets `check` see that a chart has changed the text of a key, although the Component no longer takes it from the
//! chart.
//!
//! The digest goes to git, so it must not help to guess a secret. It leaves out whatever looks like one, and it has only
//! 16 bits.

use std::{collections::BTreeMap, fmt, num::ParseIntError, ops::Range, str::FromStr};

use crate::manifests::{encoding::hex_digests, heuristics::without_credentials, pem};

/// This annotation of a SecretSource lists its digests as `SECRET/KEY=DIGEST`, joined by commas.
pub const TEXT_ANNOTATION: &str = "migrate.secretsource.dev/text";
const LITERAL: &str = "literal";
const HEX_DIGITS: usize = 4;
pub const MASK: u8 = b'*';

/// What a digest leaves out, by the index of the line: these ranges of it, or without any all of it.
pub type Omissions = BTreeMap<usize, Vec<Range<usize>>>;

#[derive(Clone, PartialEq, Eq)]
pub enum TextDigest {
    /// The SecretSource has the value itself, so that can be compared.
    Literal,
    /// It is written as the hex digits, and then the omissions, as in `a1f3.2.5:10-26`.
    Lines { hex: String, omissions: Omissions },
}

impl TextDigest {
    /// Takes the digest of the [`public_part`] of each of the [`lines_without_pem`] of a value.
    pub fn of_lines(value: &[u8], omissions: Omissions) -> Self {
        let lines = lines_without_pem(value).into_iter().enumerate();
        let kept: Vec<_> = lines.map(|(index, line)| public_part(&line, omissions.get(&index))).collect();
        let [sha256, _sha1] = hex_digests(&kept.join(&b'\n'));
        Self::Lines { hex: sha256.chars().take(HEX_DIGITS).collect(), omissions }
    }

    /// `literal` is the value that the SecretSource has for the key, if it has one.
    pub fn fits(&self, value: &[u8], literal: Option<&str>) -> bool {
        match self {
            Self::Literal => literal.is_none_or(|literal| literal.as_bytes() == value),
            Self::Lines { omissions, .. } => *self == Self::of_lines(value, omissions.clone()),
        }
    }
}

/// Returns a line without its omitted ranges, the user, password and query of a URL, and the values of names such as
/// `password:`. The ranges go first, because random text can look like any of the others.
pub fn public_part(line: &[u8], omitted: Option<&Vec<Range<usize>>>) -> Vec<u8> {
    let masked = match omitted {
        None => line.into(),
        Some(ranges) if ranges.is_empty() => return Vec::new(),
        Some(ranges) => masked(line, ranges),
    };
    without_credentials(without_query(&without_user(&masked)).as_bytes())
}

/// Puts one [`MASK`] in the place of each range. With nothing there, `password=` would take the next word for its value.
pub fn masked(line: &[u8], ranges: &[Range<usize>]) -> Vec<u8> {
    let byte_at = |position| match ranges.iter().find(|range| range.contains(&position)) {
        Some(range) => (range.start == position).then_some(MASK),
        None => Some(line[position]),
    };
    (0..line.len()).filter_map(byte_at).collect()
}

pub fn lines_without_pem(value: &[u8]) -> Vec<Vec<u8>> {
    let mut text = String::from_utf8_lossy(value).into_owned();
    for block in pem::blocks(value) {
        text = text.replacen(block.text, "\n", 1);
    }
    text.lines().map(Vec::from).collect()
}

/// Returns a line without the user and the password of its URL.
pub fn without_user(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let Some((scheme, rest)) = line.split_once("://") else { return line.into() };
    format!("{scheme}://{}", rest.rsplit_once('@').map_or(rest, |(_user, after)| after))
}

fn without_query(line: &str) -> String {
    let Some((scheme, rest)) = line.split_once("://") else { return line.into() };
    format!("{scheme}://{}", rest.split_once('?').map_or(rest, |(before, _query)| before))
}

impl fmt::Display for TextDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Lines { hex, omissions } = self else { return f.write_str(LITERAL) };
        f.write_str(hex)?;
        for (line, ranges) in omissions {
            write!(f, ".{line}")?;
            ranges.iter().try_for_each(|range| write!(f, ":{}-{}", range.start, range.end))?;
        }
        Ok(())
    }
}

impl FromStr for TextDigest {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        if text == LITERAL {
            return Ok(Self::Literal);
        }
        let mut parts = text.split('.');
        let hex = parts.next().unwrap_or_default().into();
        let mut omissions = Omissions::new();
        for mut omission in parts.map(|part| part.split(':')) {
            let ranges = omissions.entry(omission.next().unwrap_or_default().parse()?).or_default();
            for (start, end) in omission.filter_map(|range| range.split_once('-')) {
                ranges.push(start.parse()?..end.parse()?);
            }
        }
        Ok(Self::Lines { hex, omissions })
    }
}
