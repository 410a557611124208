//! Finds *stray secrets*: values that look like a password, and that no Secret of the render has.

use std::collections::BTreeSet;

use super::variables::InlineVariable;
use crate::manifests::{Object, heuristics::is_trivial, node::Node, search::SHORTEST_SEARCHED_VALUE};

/// An environment variable whose name ends like this probably holds a secret.
const SECRET_VARIABLE_ENDINGS: [&str; 9] =
    ["PASSWORD", "PASSWD", "_PASS", "_PWD", "_SECRET", "_TOKEN", "API_KEY", "SECRET_KEY", "SECRET_ACCESS_KEY"];
/// A line that has one of these words, once dashes and underscores are taken out, is about a secret.
const SECRET_WORDS: [&str; 6] = ["password", "passwd", "secretkey", "apikey", "clientsecret", "requirepass"];
/// These have letters and digits as a password does, and stand in lines about passwords.
const TOOL_WORDS: [&str; 8] = ["base32", "base64", "sha1", "sha256", "sha512", "md5", "pbkdf2", "argon2"];
const SHORTEST_STRAY_WORD: usize = 8;
/// A longer line is a document of its own, such as a dashboard, in which two words need not be related.
const LONGEST_LINE: usize = 200;

pub struct Stray {
    pub path: String,
    pub message: String,
}

/// Looks at one node of an object. A value that is the name of an object refers to that, and is no secret.
pub fn find(object: &Object, path: &str, node: &Node, object_names: &BTreeSet<&str>) -> Option<Stray> {
    if let Some(variable) = InlineVariable::at(path, node) {
        let message = "may be a secret outside a Secret, to judge by its name".into();
        return holds_secret(&variable, object_names).then(|| Stray { path: format!("{path}.value"), message });
    }
    let is_in_container =
        path.contains("ontainers[") && [".args[", ".command[", ".env["].iter().any(|list| path.contains(list));
    let is_in_config_map = object.is("", "ConfigMap") && path.starts_with("data.");
    let line = node.text().filter(|_| is_in_container || is_in_config_map)?.lines().position(seems_to_have_password)?;
    Some(Stray { path: path.into(), message: format!("seems to have a password in its line {}", line + 1) })
}

pub fn is_named_like_secret(variable: &InlineVariable) -> bool {
    SECRET_VARIABLE_ENDINGS.iter().any(|ending| variable.name.to_uppercase().ends_with(ending))
}

pub fn holds_secret(variable: &InlineVariable, object_names: &BTreeSet<&str>) -> bool {
    let (name, value) = (variable.name.to_uppercase(), variable.value);
    // These characters start a file's path, another variable and a placeholder.
    let points_elsewhere = value.starts_with(['/', '$', '<']) || value.contains("://");
    // Such a variable most often names a Secret that something else makes.
    let is_name = name.ends_with("_SECRET") && value.chars().all(|c| c.is_ascii_lowercase() || "-./".contains(c));
    is_named_like_secret(variable)
        && !object_names.contains(value)
        && value.len() >= if name.ends_with("PASSWORD") { 1 } else { SHORTEST_SEARCHED_VALUE }
        && !is_trivial(value.as_bytes())
        && !points_elsewhere
        && !is_name
}

/// Whether a line is about a secret or has a URL with a password, and has a word of letters and digits that is not the
/// name of anything.
fn seems_to_have_password(line: &str) -> bool {
    let is_about_secret = |text: &str| {
        let letters = text.to_lowercase().replace(['-', '_'], "");
        SECRET_WORDS.iter().any(|word| letters.contains(word))
    };
    let is_password = |word: &str| {
        word.len() >= SHORTEST_STRAY_WORD
            && word.chars().all(|c| c.is_ascii_alphanumeric())
            && word.chars().filter(char::is_ascii_digit).count() >= 2
            && word.contains(|c: char| c.is_ascii_alphabetic())
            && !TOOL_WORDS.iter().any(|tool| word.to_lowercase().contains(tool))
    };
    line.len() <= LONGEST_LINE
        && !line.trim_start().starts_with(['#', ';'])
        && (url_password(line).is_some_and(is_password)
            || (is_about_secret(line)
                && line.split(|c: char| c.is_whitespace() || "\"'=:,".contains(c)).any(is_password)))
}

fn url_password(line: &str) -> Option<&str> {
    let (user_and_password, _host) = line.split_once("://")?.1.split_once('@')?;
    Some(user_and_password.split_once(':')?.1)
}
