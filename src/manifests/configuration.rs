//! Tells *configuration*, which a chart keeps in a Secret although it is no secret, from everything else.
//!
//! Configuration stays in the render or goes to git, so only a few plain forms count as such.

use super::{
    Object,
    heuristics::{hints_at_secret, is_switch, is_trivial, may_hold_token},
    pem, secret,
};

/// A Component puts this annotation on a Secret that it leaves to the chart, because it holds only configuration.
pub const CONFIGURATION_ANNOTATION: &str = "migrate.secretsource.dev/configuration";

/// A key whose name ends like this is a file.
const FILE_ENDINGS: [&str; 12] =
    [".yaml", ".yml", ".json", ".toml", ".ini", ".conf", ".cfg", ".cnf", ".properties", ".xml", ".sh", "config"];
/// A key whose name ends with one of these words is a setting.
const SETTINGS: [&str; 17] = [
    "address", "bucket", "database", "dbname", "domain", "endpoint", "host", "hostname", "level", "mode", "port",
    "protocol", "region", "scheme", "timezone", "type", "url",
];
/// Even a small number is a secret under such a name.
const NUMERIC_SECRETS: [&str; 4] = ["pin", "code", "otp", "seed"];

/// Whether the value is a switch, a small number, or one plain value under the name of a setting.
pub fn is_setting(key: &str, value: &[u8]) -> bool {
    let key = key.to_lowercase();
    if is_switch(value) {
        return true;
    }
    if hints_at_secret(&key) {
        return false;
    }
    if is_trivial(value) {
        return !NUMERIC_SECRETS.iter().any(|word| key.contains(word));
    }
    SETTINGS.iter().any(|word| key.ends_with(word)) && str::from_utf8(value).is_ok_and(is_plain_value)
}

/// Whether the value is a setting, or a file whose every line is one.
pub fn is_configuration(key: &str, value: &[u8]) -> bool {
    let is_plain_file = |text: &str| !hints_at_secret(text) && text.lines().all(is_plain_line);
    let is_public_file = is_file_name(key) && !hints_at_secret(key) && !key.contains("user");
    is_setting(key, value) || (is_public_file && str::from_utf8(value).is_ok_and(is_plain_file))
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
    let is_connection_string = text.contains("://") || text.split(';').filter(|part| part.contains('=')).count() > 1;
    is_connection_string || (is_document && !text.starts_with(pem::BEGIN)) || is_setting(key, value)
}

fn is_file_name(key: &str) -> bool {
    FILE_ENDINGS.iter().any(|ending| key.to_lowercase().ends_with(ending))
}

/// Whether the text is a name, a host with its port, or a URL without a user or a path.
fn is_plain_value(text: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let (scheme, address) = text.split_once("://").unwrap_or(("", text));
    let address = address.trim_end_matches('/');
    let (host, port) = address.split_once(':').unwrap_or((address, "0"));
    is_name(scheme) && is_name(host) && is_trivial(port.as_bytes()) && !may_hold_token(text) && !hints_at_secret(text)
}

/// Whether the line is blank, a comment, a heading, or `name: value` or `name = value` with a plain value.
fn is_plain_line(line: &str) -> bool {
    let line = line.trim().trim_start_matches("- ");
    if line.starts_with('#') {
        return !may_hold_token(line);
    }
    let heading = line.strip_suffix(':').or_else(|| line.strip_prefix('[')?.strip_suffix(']'));
    let pair = line.split_once(": ").or_else(|| line.split_once('=')).or(heading.map(|name| (name, "")));
    let is_plain = |text: &str| is_plain_value(text.trim().trim_matches(['"', '\'']));
    line.is_empty() || pair.is_some_and(|(name, value)| is_plain(name) && is_plain(value))
}
