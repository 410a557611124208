//! Cuts a Go template into text and actions, and each action into tokens.

/// The characters that `{{-` and `-}}` remove.
const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
const UNREADABLE: &str = "has syntax that is wrong or has no equivalent";

pub enum Piece<'t> {
    Text(&'t str),
    Action(Vec<Token<'t>>),
}

#[derive(PartialEq)]
pub enum Token<'t> {
    /// A keyword, or the name of a function.
    Word(&'t str),
    /// The names in `.a.b`. A dot by itself has none.
    Fields(Vec<&'t str>),
    /// A name with its `$`.
    Variable(&'t str),
    String(String),
    Number(usize),
    Declare,
    Pipe,
    Open,
    Close,
}

pub fn split(template: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((mut text, mut action)) = rest.split_once("{{") {
        if let Some(after_marker) = action.strip_prefix('-').and_then(|after| after.strip_prefix(BLANKS)) {
            text = text.trim_end_matches(BLANKS);
            action = after_marker;
        }
        pieces.push(Piece::Text(text));
        if let Some(comment) = action.strip_prefix("/*") {
            let (_, after) = comment.split_once("*/").ok_or(UNREADABLE)?;
            rest = after_action_end(after).ok_or(UNREADABLE)?;
        } else {
            rest = action;
            pieces.push(Piece::Action(take_action(&mut rest).ok_or(UNREADABLE)?));
        }
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// If `text` starts with the end of an action, returns the text that follows.
fn after_action_end(text: &str) -> Option<&str> {
    match text.strip_prefix(BLANKS).and_then(|text| text.strip_prefix("-}}")) {
        Some(after) => Some(after.trim_start_matches(BLANKS)),
        None => text.strip_prefix("}}"),
    }
}

fn take_action<'t>(rest: &mut &'t str) -> Option<Vec<Token<'t>>> {
    let mut tokens = Vec::new();
    loop {
        if let Some(after) = after_action_end(rest) {
            *rest = after;
            return Some(tokens);
        }
        if let Some(after) = rest.strip_prefix(BLANKS) {
            *rest = after;
            continue;
        }
        let token = take_token(rest)?;
        // This turns down a field of a result, as in `(f .a).b`, and numbers such as `1.5`.
        let needs_separator = !matches!(token, Token::Open | Token::Pipe | Token::Declare);
        if needs_separator && !rest.starts_with(|c| BLANKS.contains(&c) || ")|:}".contains(c)) {
            return None;
        }
        tokens.push(token);
    }
}

fn take_token<'t>(rest: &mut &'t str) -> Option<Token<'t>> {
    for (sign, token) in [(":=", Token::Declare), ("|", Token::Pipe), ("(", Token::Open), (")", Token::Close)] {
        if let Some(after) = rest.strip_prefix(sign) {
            *rest = after;
            return Some(token);
        }
    }
    if let Some(after_quote) = rest.strip_prefix('`') {
        let (raw, after) = after_quote.split_once('`')?;
        *rest = after;
        // Go drops carriage returns from a raw string.
        return Some(Token::String(raw.replace('\r', "")));
    }
    if let Some(after_quote) = rest.strip_prefix('"') {
        *rest = after_quote;
        return take_quoted(rest).map(Token::String);
    }
    let length = rest.find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c)).unwrap_or(rest.len());
    let (word, after) = rest.split_at_checked(length)?;
    *rest = after;
    classify(word)
}

fn classify(word: &str) -> Option<Token<'_>> {
    let is_name = |name: &str| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains(['.', '$']);
    // `$` is the data that the template started with. Without `range` and `with`, so is the dot.
    if word == "." || word == "$" {
        return Some(Token::Fields(Vec::new()));
    }
    if let Some(fields) = word.strip_prefix('.').or_else(|| word.strip_prefix("$.")) {
        return fields.split('.').all(is_name).then(|| Token::Fields(fields.split('.').collect()));
    }
    if let Some(name) = word.strip_prefix('$') {
        return is_name(name).then_some(Token::Variable(word));
    }
    if is_name(word) {
        return Some(Token::Word(word));
    }
    // Go reads a number with a leading zero as octal.
    let number: usize = word.parse().ok()?;
    (number.to_string() == word).then_some(Token::Number(number))
}

/// `rest` starts after the opening quote.
fn take_quoted(rest: &mut &str) -> Option<String> {
    let mut text = String::new();
    let mut characters = rest.chars();
    loop {
        match characters.next()? {
            '"' => break,
            '\n' => return None,
            '\\' => text.push(match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                same @ ('"' | '\\') => same,
                _ => return None,
            }),
            character => text.push(character),
        }
    }
    *rest = characters.as_str();
    Some(text)
}
