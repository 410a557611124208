//! Writes the commands that a user pastes into a shell.

/// Quotes `text` for a POSIX shell, if it needs quotes.
pub fn shell_quote(text: &str) -> String {
    let is_safe = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_safe { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
