//! Tells *configuration*, which a chart keeps in a Secret although it is no secret, from everything else.
//!
//! Configuration stays in the render or goes to git, so a value counts as such only if nothing speaks against it.

use super::{
    Object,
    heuristics::{has_password, is_trivial, name_suggests_secret},
    pem, secret,
};

/// A Component puts this annotation on a Secret that it leaves to the chart, because it holds only configuration.
pub const CONFIGURATION_ANNOTATION: &str = "migrate.secretsource.dev/configuration";

const FILE_EXTENSIONS: [&str; 12] =
    ["yaml", "yml", "json", "toml", "ini", "conf", "cfg", "cnf", "properties", "xml", "tmpl", "sh"];
/// A key whose name ends with one of these words is a setting.
const SETTINGS: [&str; 19] = [
    "address", "bucket", "config", "database", "dbname", "domain", "enabled", "endpoint", "host", "hostname", "level",
    "mode", "port", "protocol", "region", "scheme", "timezone", "type", "url",
];
/// Beside the usual words, these also hint at a secret when a name or a text has them.
const FURTHER_SECRET_WORDS: [&str; 7] = ["auth", "bearer", "salt", "private", "licen", "hook", "dsn"];
/// Even a small number is a secret under such a name.
const NUMERIC_SECRETS: [&str; 4] = ["pin", "code", "otp", "seed"];
/// A run of letters and digits that is this long and has both may be a token.
const SHORTEST_MIXED_TOKEN: usize = 8;
const SHORTEST_LETTER_TOKEN: usize = 28;

pub fn is_configuration(key: &str, value: &[u8]) -> bool {
    let key = key.to_lowercase();
    if hints_at_secret(&key) {
        return false;
    }
    if is_trivial(value) {
        return !NUMERIC_SECRETS.iter().any(|word| key.contains(word));
    }
    let Ok(text) = str::from_utf8(value) else { return false };
    (is_file_name(&key) || SETTINGS.iter().any(|word| key.ends_with(word))) && !may_hold_secret(text)
}

/// Whether the Secret has only configuration and empty keys.
pub fn holds_only_configuration(object: &Object) -> bool {
    secret::entries(object)
        .iter()
        .all(|(key, entry)| entry.value().is_some_and(|value| value.is_empty() || is_configuration(key, &value)))
}

/// Whether a value has settings beside whatever secrets it holds, as a URL or a configuration file does.
pub fn has_settings(key: &str, value: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(value) else { return false };
    let is_document = is_file_name(key) || (text.trim().contains('\n') && text.contains([':', ' ']));
    text.contains("://") || (is_document && !text.starts_with(pem::BEGIN)) || is_configuration(key, value)
}

fn is_file_name(key: &str) -> bool {
    key.rsplit_once('.').is_some_and(|(_, extension)| FILE_EXTENSIONS.contains(&extension))
}

fn hints_at_secret(lower_case: &str) -> bool {
    name_suggests_secret(lower_case) || FURTHER_SECRET_WORDS.iter().any(|word| lower_case.contains(word))
}

fn may_hold_secret(text: &str) -> bool {
    let has_user_or_query = |word: &str| word.contains("://") && word.contains(['@', '?']);
    hints_at_secret(&text.to_lowercase())
        || has_password(text.as_bytes())
        || text.contains(pem::BEGIN)
        || text.split_whitespace().any(has_user_or_query)
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(may_be_token)
}

fn may_be_token(word: &str) -> bool {
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    word.len() >= if has_digit { SHORTEST_MIXED_TOKEN } else { SHORTEST_LETTER_TOKEN }
}
