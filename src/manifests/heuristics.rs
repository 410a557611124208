//! Guesses whether a text is a secret, or holds one, from names and from what stands around it.

use super::pem::holds_private_key;

/// In `user:password@host`, the `@` is looked for only this far after the colon.
const LONGEST_URL_PASSWORD: usize = 256;
const SECRET_WORDS: [&str; 8] = ["password", "passwd", "pass", "pwd", "secret", "token", "key", "credential"];
/// These only hint at a secret. Settings have them too, as `auth_enabled` does.
const HINTS: [&str; 7] = ["auth", "bearer", "salt", "private", "licen", "hook", "dsn"];
/// A run of letters and digits that is this long and has a digit may be a token.
const SHORTEST_MIXED_TOKEN: usize = 8;
const SHORTEST_LETTER_TOKEN: usize = 20;
/// A shorter value may well be a word that other things are named after too.
const SHORTEST_DISTINCTIVE_VALUE: usize = 8;

/// Whether a name has a word such as `password` anywhere, as `passwordFile` and `keycloak` do. It rarely misses a secret.
pub fn name_suggests_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Whether a name or a text has any word that secrets go by. Only what has none is taken for public.
pub fn hints_at_secret(text: &str) -> bool {
    let lower_case = text.to_lowercase();
    name_suggests_secret(text) || HINTS.iter().any(|word| lower_case.contains(word))
}

/// Whether a text has a word that may have been drawn at random.
pub fn may_hold_token(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        word.len() >= if has_digit { SHORTEST_MIXED_TOKEN } else { SHORTEST_LETTER_TOKEN }
    })
}

/// Whether a name ends with such a word, as `DB_PASSWORD` does. It rarely names anything but a secret.
pub fn is_name_of_secret(name: &str) -> bool {
    ends_with_secret_word(name.trim_end_matches(['s', 'S']).as_bytes()) || ends_with_secret_word(name.as_bytes())
}

/// Whether two places are unlikely to have this value by chance, as they may have `postgres` or `false`.
pub fn is_distinctive(value: &[u8]) -> bool {
    value.len() >= SHORTEST_DISTINCTIVE_VALUE && !value.iter().all(u8::is_ascii_lowercase)
}

pub fn is_switch(value: &[u8]) -> bool {
    ["true", "false", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether the value is a switch or a small number.
pub fn is_trivial(value: &[u8]) -> bool {
    is_switch(value) || ((1..=5).contains(&value.len()) && value.iter().all(u8::is_ascii_digit))
}

/// Whether `text` holds a private key, or something that stands where a password does.
pub fn holds_credential(text: &[u8]) -> bool {
    holds_private_key(text) || has_password(text)
}

/// Returns a line without the values that it gives to passwords and users. A value without quotes may have any
/// character, so it ends only with the line.
pub fn without_credentials(line: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut rest = line;
    while let Some(separator) = memchr::memchr2_iter(b':', b'=', rest).find(|at| ends_with_credential(&rest[..*at])) {
        let (name, value) = rest.split_at(separator + 1);
        kept.extend(name);
        rest = after_quoted_text(value.trim_ascii_start()).unwrap_or_default();
    }
    [&kept, rest].concat()
}

fn ends_with_credential(text: &[u8]) -> bool {
    let name = trim_padding_end(text);
    ends_with_secret_word(name) || ends_with_any(name, &["user", "username"])
}

fn after_quoted_text(text: &[u8]) -> Option<&[u8]> {
    let (quote, inside) = text.split_first().filter(|(first, _)| b"\"'".contains(first))?;
    let mut position = 0;
    while inside.get(position)? != quote {
        position += if inside[position] == b'\\' { 2 } else { 1 };
    }
    inside.get(position + 1..)
}

/// Returns the first position at which `value` is used as a password. A password that a person chose, such as
/// `postgres`, may be in the same text as a user name or a host too.
pub fn find_as_password(text: &[u8], value: &[u8]) -> Option<usize> {
    password_positions(text).find(|&start| {
        let Some(after) = text.get(start..).and_then(|rest| rest.strip_prefix(value)) else { return false };
        !after.first().is_some_and(u8::is_ascii_alphanumeric)
    })
}

/// Returns the letters and digits at each place where a password stands.
pub fn password_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    password_positions(text).filter_map(|start| text.get(start..)?.split(|byte| !byte.is_ascii_alphanumeric()).next())
}

pub fn has_password(text: &[u8]) -> bool {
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
    ends_with_any(name, &SECRET_WORDS)
}

fn ends_with_any(name: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| {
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
