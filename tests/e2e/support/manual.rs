//! The pages of the manual, whose examples the tests follow.

use std::fs;
use std::path::Path;

use super::repository;

pub struct CodeBlock {
    /// The word after the opening fence, such as `sh`.
    pub language: String,
    pub text: String,
}

/// The code blocks of a page, in their order. A relative path starts at `docs/`.
pub fn code_blocks(page: impl AsRef<Path>) -> Vec<CodeBlock> {
    let text = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, text)| CodeBlock { language: language.into(), text: text.into() }).collect()
}

/// The code block of a page whose first line is this comment.
#[track_caller]
pub fn documented(page: &str, comment: &str) -> String {
    let found = code_blocks(page).into_iter().find(|block| block.text.starts_with(comment));
    found.unwrap_or_else(|| panic!("{page} has no {comment}")).text
}
