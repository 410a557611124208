//! Finds one value inside another.

use memchr::memmem;

/// Returns the first position of `needle` in `text`.
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    memmem::find(text, needle)
}

pub fn contains(text: &[u8], needle: &[u8]) -> bool {
    find(text, needle).is_some()
}

/// Returns the first position at which `needle` has no letter or digit on either side.
pub fn find_word(text: &[u8], needle: &[u8]) -> Option<usize> {
    // Most texts are short, and this saves setting up a search for each of them.
    if text.len() < needle.len() {
        return None;
    }
    let is_alphanumeric_at = |position: usize| text.get(position).is_some_and(u8::is_ascii_alphanumeric);
    memmem::find_iter(text, needle).find(|&start| {
        let continues_a_word = start > 0 && is_alphanumeric_at(start - 1);
        !continues_a_word && !is_alphanumeric_at(start + needle.len())
    })
}

pub fn contains_word(text: &[u8], needle: &[u8]) -> bool {
    find_word(text, needle).is_some()
}
