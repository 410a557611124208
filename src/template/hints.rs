//! Advice for a field whose name holds a `-` or a `.`. After a dot, the first reads as a subtraction and the second
//! as a look inside another field.

use minijinja::machinery::Token;

use super::engine;

/// Names, numbers, dots and hyphens with no space between them, such as `v.access-key`.
struct Word<'a> {
    text: &'a str,
    line: usize,
}

fn words(text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut end = 0;
    for (token, span) in engine::tokenize(text).map_while(Result::ok) {
        let start = span.start_offset as usize;
        if matches!(token, Token::Ident(_)) && start >= end {
            let rest = text.get(start..).unwrap_or_default();
            let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)).next().unwrap_or(rest);
            end = start + word.len();
            words.push(Word { text: word.trim_end_matches(['.', '-']), line: span.start_line.into() });
        }
    }
    words
}

/// A word that was probably meant as `owner["field"]`.
struct Spelling<'a> {
    owner: &'a str,
    field: &'a str,
}

impl<'a> Spelling<'a> {
    fn with_hyphen(word: &'a str) -> Option<Self> {
        let (before_hyphen, _) = word.split_once('-')?;
        let (owner, _) = before_hyphen.rsplit_once('.')?;
        Some(Self { owner, field: word.get(owner.len() + 1..)? })
    }

    fn advice(&self) -> String {
        let Self { owner, field } = self;
        format!("if you mean the field {field:?}, write {owner}[{field:?}]")
    }
}

/// For a name that is no source, and that the template has after a hyphen.
pub fn for_unknown_name(text: &str, name: &str) -> Option<String> {
    let mut spellings = words(text).into_iter().filter_map(|word| Spelling::with_hyphen(word.text));
    let spelling = spellings.find(|spelling| spelling.field.split(['-', '.']).skip(1).any(|part| part == name))?;
    Some(spelling.advice())
}

/// For a render that failed on `line`. `has_field` takes a source and a field.
pub fn for_failure(text: &str, line: usize, has_field: impl Fn(&str, &str) -> bool) -> Option<String> {
    for word in words(text).into_iter().filter(|word| word.line == line) {
        if let Some((owner, field)) = word.text.split_once('.')
            && field.contains(['.', '-'])
            && has_field(owner, field)
        {
            return Some(Spelling { owner, field }.advice());
        }
        if let Some(spelling) = Spelling::with_hyphen(word.text) {
            return Some(spelling.advice());
        }
    }
    None
}
