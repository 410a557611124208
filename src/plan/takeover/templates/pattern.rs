//! Finding the one way in which a published text divides into known text and unknown passwords.

use std::{collections::BTreeMap, ops::RangeInclusive};

use crate::{
    material::{BCRYPT_HASH_BYTES, Hidden, LONGEST_PASSWORD, PasswordLength, find_bcrypt},
    template::{FieldTag, Filter},
};

/// How many bytes one plan may compare, encode or decode. Both the template and the text are tenant input, and the
/// number of ways to divide a text grows exponentially with the number of passwords.
const STEPS: usize = 8 * 1024 * 1024;
/// What trying one value for a password costs, beside its bytes.
const STEPS_PER_TRY: usize = 64;
const LONGEST_PASSWORD_BYTES: usize = LONGEST_PASSWORD as usize * char::MAX.len_utf8();
/// A password of an unexpected length that holds one of these has most likely swallowed a neighbouring line or
/// string, which the template lacks.
const BOUNDARIES: &[u8] = b"\n\r\"";

/// What one piece of a template stands for in the published text.
pub enum Part<'t> {
    Text(Hidden),
    /// Any bcrypt hash.
    Hash,
    Password(Password<'t>),
}

/// A password whose value is not known yet.
pub struct Password<'t> {
    pub tag: &'t FieldTag,
    pub length: PasswordLength,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldName<'t> {
    pub source: &'t str,
    pub field: &'t str,
}

impl<'t> FieldName<'t> {
    pub fn of(tag: &'t FieldTag) -> Self {
        Self { source: &tag.source, field: &tag.field }
    }
}

/// The value of each password in a text.
pub type Split<'t> = BTreeMap<FieldName<'t>, Hidden>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    DoesNotFit,
    Ambiguous,
    TooMuchWork,
}

/// The work that is left for all the keys of one plan.
pub struct Work(usize);

impl Default for Work {
    fn default() -> Self {
        Self(STEPS)
    }
}

impl Work {
    pub fn spend(&mut self, steps: usize) -> Result<(), Mismatch> {
        self.0 = self.0.saturating_sub(steps);
        if self.0 == 0 { Err(Mismatch::TooMuchWork) } else { Ok(()) }
    }

    /// What a tag without `bcrypt` prints for this value.
    pub fn print(&mut self, tag: &FieldTag, value: &Hidden) -> Result<Hidden, Mismatch> {
        let mut text = value.clone();
        for filter in &tag.filters {
            self.spend(1 + text.expose().len())?;
            text = filter.apply(text.expose()).ok_or(Mismatch::DoesNotFit)?;
        }
        Ok(text)
    }

    /// The value for which a tag prints this text.
    fn read(&mut self, tag: &FieldTag, printed: &[u8]) -> Result<Option<Hidden>, Mismatch> {
        self.spend(STEPS_PER_TRY + printed.len())?;
        let mut value = Hidden::new(printed);
        for filter in tag.filters.iter().rev() {
            self.spend(STEPS_PER_TRY + value.expose().len())?;
            let Some(input) = filter.undo(value.expose()) else { return Ok(None) };
            value = input;
        }
        Ok(Some(value))
    }

    fn strip_prefix<'v>(&mut self, text: &'v [u8], prefix: &Hidden) -> Result<Option<&'v [u8]>, Mismatch> {
        let prefix = prefix.expose();
        let equal = text.iter().zip(prefix).take_while(|(a, b)| a == b).count();
        self.spend(1 + equal)?;
        Ok(if equal == prefix.len() { text.get(equal..) } else { None })
    }

    fn strip_hash<'v>(&mut self, text: &'v [u8]) -> Result<Option<&'v [u8]>, Mismatch> {
        self.spend(BCRYPT_HASH_BYTES)?;
        let Some((hash, rest)) = text.split_at_checked(BCRYPT_HASH_BYTES) else { return Ok(None) };
        Ok(if find_bcrypt(hash).is_empty() { None } else { Some(rest) })
    }
}

/// Which passwords must have their configured lengths.
#[derive(Clone, Copy, PartialEq)]
enum FixedLengths {
    All,
    /// Those that touch another password, so that no text shows where one ends.
    Adjacent,
}

/// Gives the only split in which every password has its configured length. If there is no such split, it gives the
/// only one that the text around the passwords allows. No text among `parts` may be empty.
pub fn split<'t>(parts: &[Part<'t>], text: &[u8], work: &mut Work) -> Result<Split<'t>, Mismatch> {
    for fixed in [FixedLengths::All, FixedLengths::Adjacent] {
        let mut search = Search { parts, fixed, work, chosen: Split::new(), found: None };
        search.match_from(0, text)?;
        if let Some(split) = search.found {
            return if crosses_boundary(parts, &split) { Err(Mismatch::DoesNotFit) } else { Ok(split) };
        }
    }
    Err(Mismatch::DoesNotFit)
}

fn crosses_boundary(parts: &[Part], split: &Split) -> bool {
    parts.iter().any(|part| {
        let Part::Password(Password { tag, length }) = part else { return false };
        let Some(value) = split.get(&FieldName::of(tag)).map(Hidden::expose) else { return false };
        tag.filters.is_empty() && !length.fits(value) && value.iter().any(|byte| BOUNDARIES.contains(byte))
    })
}

/// Tries every split, and fails at the second one that fits.
struct Search<'s, 't> {
    parts: &'s [Part<'t>],
    fixed: FixedLengths,
    work: &'s mut Work,
    /// The values that are being tried for the passwords so far.
    chosen: Split<'t>,
    found: Option<Split<'t>>,
}

impl<'t> Search<'_, 't> {
    /// Matches the parts from `start` on. This recurses once for each different password, of which a spec has few.
    fn match_from(&mut self, start: usize, mut text: &[u8]) -> Result<(), Mismatch> {
        for (index, part) in self.parts.iter().enumerate().skip(start) {
            let rest = match part {
                Part::Text(known) => self.work.strip_prefix(text, known)?,
                Part::Hash => self.work.strip_hash(text)?,
                Part::Password(password) => match self.chosen.get(&FieldName::of(password.tag)) {
                    Some(value) => {
                        let printed = self.work.print(password.tag, value)?;
                        self.work.strip_prefix(text, &printed)?
                    }
                    None => return self.try_values(index, password, text),
                },
            };
            let Some(rest) = rest else { return Ok(()) };
            text = rest;
        }
        if text.is_empty() {
            if self.found.is_some() {
                return Err(Mismatch::Ambiguous);
            }
            self.found = Some(self.chosen.clone());
        }
        Ok(())
    }

    /// Tries each start of `text` as the password at `index`.
    fn try_values(&mut self, index: usize, password: &Password<'t>, text: &[u8]) -> Result<(), Mismatch> {
        let is_fixed = self.fixed == FixedLengths::All || self.touches_password(index);
        let sizes = if is_fixed { password.length.sizes() } else { 1..=LONGEST_PASSWORD_BYTES };
        let name = FieldName::of(password.tag);
        for size in printed_sizes(sizes, &password.tag.filters) {
            let Some((printed, rest)) = text.split_at_checked(size) else { break };
            if !self.may_start(index + 1, rest)? {
                continue;
            }
            let Some(value) = self.work.read(password.tag, printed)? else { continue };
            if is_fixed && !password.length.fits(value.expose()) {
                continue;
            }
            self.chosen.insert(name, value);
            self.match_from(index + 1, rest)?;
            self.chosen.remove(&name);
        }
        Ok(())
    }

    fn touches_password(&self, index: usize) -> bool {
        let is_password = |index: usize| matches!(self.parts.get(index), Some(Part::Password(_)));
        index.checked_sub(1).is_some_and(is_password) || is_password(index + 1)
    }

    /// Whether `text` can start with the part at `index`. This rules out most values before they are decoded.
    fn may_start(&mut self, index: usize, text: &[u8]) -> Result<bool, Mismatch> {
        self.work.spend(1)?;
        Ok(match self.parts.get(index) {
            Some(Part::Text(known)) => self.work.strip_prefix(text, known)?.is_some(),
            Some(Part::Hash) => text.starts_with(b"$"),
            Some(Part::Password(_)) => true,
            None => text.is_empty(),
        })
    }
}

/// How many bytes these filters can make of a value that has one of these sizes.
fn printed_sizes(sizes: RangeInclusive<usize>, filters: &[Filter]) -> RangeInclusive<usize> {
    let in_base64 = |size: usize| size.div_ceil(3).saturating_mul(4);
    filters.iter().fold(sizes, |sizes, filter| match filter {
        Filter::B64Encode => in_base64(*sizes.start())..=in_base64(*sizes.end()),
        Filter::UrlEncode => *sizes.start()..=sizes.end().saturating_mul(3),
        Filter::Bcrypt => BCRYPT_HASH_BYTES..=BCRYPT_HASH_BYTES,
    })
}
