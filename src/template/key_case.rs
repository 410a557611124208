//! Rewriting the names of keys, for `dataFrom` and the filter `dotenv`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum KeyCase {
    UpperSnake,
    LowerSnake,
}

impl KeyCase {
    /// The name in this case, after the prefix as it is written.
    pub fn rewrite(name: &str, case: Option<Self>, prefix: Option<&str>) -> String {
        let prefix = prefix.unwrap_or_default();
        match case {
            Some(Self::UpperSnake) => format!("{prefix}{}", with_underscores(name).to_ascii_uppercase()),
            Some(Self::LowerSnake) => format!("{prefix}{}", with_underscores(name).to_ascii_lowercase()),
            None => format!("{prefix}{name}"),
        }
    }
}

/// Puts an underscore in place of each sign or space, and between the words of `camelCase` or `HTTPServer`.
fn with_underscores(name: &str) -> String {
    let mut result = String::new();
    // Digits are passed over, so that `K8S` is one word and `s3URL` two.
    let mut previous = '_';
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        let follows_word = previous.is_ascii_lowercase();
        let follows_acronym = previous.is_ascii_uppercase() && characters.peek().is_some_and(char::is_ascii_lowercase);
        if character.is_ascii_uppercase() && (follows_word || follows_acronym) {
            result.push('_');
        }
        result.push(if character.is_ascii_punctuation() || character == ' ' { '_' } else { character });
        if !character.is_ascii_digit() {
            previous = character;
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_at_signs_and_capitals() {
        for (name, expected) in [
            ("apiKey", "API_KEY"),
            ("api-key", "API_KEY"),
            ("API_KEY", "API_KEY"),
            ("eu/db.read host", "EU_DB_READ_HOST"),
            ("HTTPServerURL", "HTTP_SERVER_URL"),
            ("s3Bucket", "S3_BUCKET"),
            ("S3Bucket", "S3_BUCKET"),
            ("s3URL", "S3_URL"),
            ("k8sToken", "K8S_TOKEN"),
            ("B2C_CLIENT_ID", "B2C_CLIENT_ID"),
            ("2FA", "2FA"),
            ("Logging__Level", "LOGGING__LEVEL"),
            ("größe", "GRößE"),
            ("", ""),
        ] {
            assert_eq!(KeyCase::rewrite(name, Some(KeyCase::UpperSnake), None), expected);
            assert_eq!(KeyCase::rewrite(expected, Some(KeyCase::UpperSnake), None), expected);
        }
        assert_eq!(KeyCase::rewrite("apiKey", Some(KeyCase::LowerSnake), Some("My-")), "My-api_key");
        assert_eq!(KeyCase::rewrite("apiKey", None, Some("db.")), "db.apiKey");
    }
}
