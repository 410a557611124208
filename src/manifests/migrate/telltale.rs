//! What shows that a text is a secret, or gives one away.

use super::slots::Slot;
use crate::manifests::{
    encoding::hex_digests, encoding::plain_and_decoded, encoding::to_base64, pem::holds_private_key, search::contains,
    search::contains_word,
};

/// A shorter value may stand in another by chance.
pub const SHORTEST_KNOWN: usize = 6;
const LONGEST_LOGIN: usize = 256;
const SECRET_WORDS: [&str; 8] = ["password", "passwd", "pass", "pwd", "secret", "token", "key", "credential"];

pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Whether finding this value elsewhere means something. A host or user name stands in many places.
pub fn is_telling(slot: &Slot) -> bool {
    let has_login = || passwords(&slot.value.a).next().is_some();
    slot.value.a.len() >= SHORTEST_KNOWN && (slot.value.varies() || sounds_secret(slot.key) || has_login())
}

/// Where a text has a password, to judge by what stands around it: `user:X@host` and `password = "X"`.
fn passwords(text: &[u8]) -> impl Iterator<Item = usize> {
    let is_margin = |byte: &&u8| b" \t\"'".contains(byte);
    memchr::memchr2_iter(b':', b'=', text).filter_map(move |sign| {
        let (before, rest) = (text.get(..sign)?, text.get(sign + 1..)?);
        let name = before.get(..sign - before.iter().rev().take_while(is_margin).count())?;
        let ends_with = |word: &&str| {
            name.get(name.len().saturating_sub(word.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(word.as_bytes()))
        };
        let margin = rest.iter().take_while(is_margin).count();
        let is_assigned = SECRET_WORDS.iter().any(ends_with)
            && rest.get(margin).is_some_and(|first| first.is_ascii_graphic() && !b"|>{[".contains(first));
        let end =
            rest.iter().take(LONGEST_LOGIN).position(|byte| b"@:/\"'".contains(byte) || byte.is_ascii_whitespace());
        let is_login = text.get(sign) == Some(&b':') && end.is_some_and(|end| end > 0 && rest.get(end) == Some(&b'@'));
        (is_assigned || is_login).then_some(sign + 1 + margin)
    })
}

/// The first place where `value` stands as a password. A chosen one, such as `postgres`, is also other things.
pub fn find_password(text: &[u8], value: &[u8]) -> Option<usize> {
    let stands = |rest: &[u8]| {
        rest.strip_prefix(value).is_some_and(|after| !after.first().is_some_and(u8::is_ascii_alphanumeric))
    };
    passwords(text).find(|at| text.get(*at..).is_some_and(stands))
}

/// Whether a text holds a private key, a password, or one of these values: open, in base64 or as a digest.
pub fn gives_away<'a>(text: &str, slots: impl Iterator<Item = &'a Slot<'a>>) -> bool {
    let bytes = text.as_bytes();
    let spellings: Vec<_> = plain_and_decoded(bytes);
    let hex: Vec<_> = text.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| word.len() >= 8).collect();
    let mut values = slots.filter(|slot| is_telling(slot)).map(|slot| &slot.value.a);
    holds_private_key(bytes)
        || passwords(bytes).next().is_some()
        || values.any(|value| {
            spellings.iter().any(|text| contains_word(text, value))
                || contains(bytes, to_base64(value).as_bytes())
                || hex.iter().any(|word| hex_digests(value).iter().any(|digest| digest.starts_with(word)))
        })
}
