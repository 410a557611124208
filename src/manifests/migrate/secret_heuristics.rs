//! Guesses whether a text is a secret, or reveals one, from names and from what stands around it.

use super::secrets::SecretKey;
use crate::manifests::{
    encoding::{hex_digests, plain_and_decoded, to_base64},
    pem::holds_private_key,
    search::{contains, contains_word},
};

/// A shorter value may appear inside another text by chance, so it is not searched for.
pub const SHORTEST_SEARCHED_VALUE: usize = 6;
/// Charts truncate digests, and a shorter run of hex may match one by chance.
pub const SHORTEST_DIGEST_PREFIX: usize = 8;
/// In `user:password@host`, the `@` is looked for only this far after the colon.
const LONGEST_URL_PASSWORD: usize = 256;
const SECRET_WORDS: [&str; 8] = ["password", "passwd", "pass", "pwd", "secret", "token", "key", "credential"];

pub fn name_suggests_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Whether a copy of this key's value elsewhere would be a leak. Secrets also hold host names and user names, and
/// those appear in many places.
pub fn is_sensitive(key: &SecretKey) -> bool {
    let value = &key.value;
    value.first.len() >= SHORTEST_SEARCHED_VALUE
        && (value.varies() || name_suggests_secret(key.name) || has_password(&value.first))
}

/// Whether `text` holds a private key, something that looks like a password, or the value of a sensitive one of
/// `keys`. That value may be there as it is, in base64 or as a digest.
pub fn reveals_secret<'a>(text: &str, keys: impl IntoIterator<Item = &'a SecretKey<'a>>) -> bool {
    let bytes = text.as_bytes();
    if holds_private_key(bytes) || has_password(bytes) {
        return true;
    }
    let forms = plain_and_decoded(bytes);
    let hex_runs: Vec<_> =
        text.split(|c: char| !c.is_ascii_hexdigit()).filter(|run| run.len() >= SHORTEST_DIGEST_PREFIX).collect();
    keys.into_iter().filter(|key| is_sensitive(key)).any(|key| {
        let value = &key.value.first;
        forms.iter().any(|form| contains_word(form, value))
            || contains(bytes, to_base64(value).as_bytes())
            || hex_runs.iter().any(|run| hex_digests(value).iter().any(|digest| digest.starts_with(run)))
    })
}

/// Returns the first position at which `value` is used as a password. A password that a person chose, such as
/// `postgres`, may be in the same text as a user name or a host too.
pub fn find_as_password(text: &[u8], value: &[u8]) -> Option<usize> {
    password_positions(text).find(|&start| {
        let Some(after) = text.get(start..).and_then(|rest| rest.strip_prefix(value)) else { return false };
        !after.first().is_some_and(u8::is_ascii_alphanumeric)
    })
}

fn has_password(text: &[u8]) -> bool {
    password_positions(text).next().is_some()
}

/// Returns the position of each `X` in texts like `user:X@host` and `password = "X"`.
fn password_positions(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b':', b'=', text).filter_map(|position| password_after_separator(text, position))
}

fn password_after_separator(text: &[u8], position: usize) -> Option<usize> {
    let (before, rest) = text.split_at_checked(position)?;
    let (separator, after) = rest.split_first()?;
    let value = trim_padding_start(after);
    let is_assignment = ends_with_secret_word(trim_padding_end(before)) && starts_with_inline_value(value);
    let is_in_url = *separator == b':' && starts_with_url_password(after);
    if is_assignment || is_in_url { Some(text.len() - value.len()) } else { None }
}

fn ends_with_secret_word(name: &[u8]) -> bool {
    SECRET_WORDS.iter().any(|word| {
        let (_, ending) = name.split_at(name.len().saturating_sub(word.len()));
        ending.eq_ignore_ascii_case(word.as_bytes())
    })
}

/// In YAML, `|`, `>`, `{` and `[` open a block or a collection, and not a value on this line.
fn starts_with_inline_value(text: &[u8]) -> bool {
    text.first().is_some_and(|first| first.is_ascii_graphic() && !b"|>{[".contains(first))
}

/// Whether `text` starts with `X@`, where `X` has none of the characters that would end a URL's user information.
fn starts_with_url_password(text: &[u8]) -> bool {
    let is_delimiter = |byte: &u8| b"@:/\"'".contains(byte) || byte.is_ascii_whitespace();
    let Some(end) = text.iter().take(LONGEST_URL_PASSWORD).position(is_delimiter) else { return false };
    end > 0 && text.get(end) == Some(&b'@')
}

/// *Padding* is the blanks and quotes on either side of a `:` or `=`.
fn is_padding(byte: u8) -> bool {
    b" \t\"'".contains(&byte)
}

fn trim_padding_start(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_padding(*first)
    {
        text = rest;
    }
    text
}

fn trim_padding_end(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., last] = text
        && is_padding(*last)
    {
        text = rest;
    }
    text
}
