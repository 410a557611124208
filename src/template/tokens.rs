//! Finds the tags in a template and splits them into tokens, for `rules` to judge before the engine parses them.
//!
//! This must agree with the engine on where tags, strings, comments and raw blocks end. Whatever it does not
//! recognise is refused.

use std::ops::RangeInclusive;

use super::{Error, at_line};

/// The engine recurses once for each link in a chain of filters or operators.
const MAX_TOKENS: usize = 256;
const MAX_BRACKETS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// Between its quotes, with escapes as written.
    Text(&'a str),
    Number,
    Comparison,
    Sign(char),
}

pub struct Tag<'a> {
    /// The first word of a `{% %}` tag, which is not among the tokens.
    pub statement: Option<&'a str>,
    /// Brackets are balanced.
    pub tokens: Vec<Token<'a>>,
    pub lines: RangeInclusive<usize>,
}

pub fn tags(template: &str) -> Result<Vec<Tag<'_>>, Error> {
    let mut tags = Vec::new();
    let mut rest = template;
    let mut line = 1;
    while let Some((before, after)) = rest.split_once('{') {
        line += newlines(before);
        let first_line = line;
        let refuse = |message: &str| at_line(Some(first_line), message);
        let mut found = None;
        rest = if let Some(comment) = after.strip_prefix('#') {
            comment.split_once("#}").ok_or_else(|| refuse("syntax error: a comment is not closed"))?.1
        } else if let Some(raw) = after.strip_prefix('%').and_then(|tag| skip_bare_tag(tag, "raw")) {
            let end = raw.match_indices("{%").find_map(|(at, _)| skip_bare_tag(raw.get(at + 2..)?, "endraw"));
            end.ok_or_else(|| refuse("syntax error: a raw block is not closed"))?
        } else if let Some(tag) = after.strip_prefix('%') {
            let (mut tokens, rest) = split(tag, "%}").map_err(|message| refuse(&message))?;
            let Some(&Token::Word(statement)) = tokens.first() else {
                return Err(refuse("syntax error: a {% %} tag starts with a statement"));
            };
            tokens.remove(0);
            found = Some((Some(statement), tokens));
            rest
        } else if let Some(tag) = after.strip_prefix('{') {
            let (tokens, rest) = split(tag, "}}").map_err(|message| refuse(&message))?;
            found = Some((None, tokens));
            rest
        } else {
            after
        };
        line += newlines(after.strip_suffix(rest).unwrap_or_default());
        tags.extend(found.map(|(statement, tokens)| Tag { statement, tokens, lines: first_line..=line }));
    }
    Ok(tags)
}

fn newlines(text: &str) -> usize {
    text.matches('\n').count()
}

fn skip_whitespace_control(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

/// What follows a tag that holds only `word`, given what follows its `{%`.
fn skip_bare_tag<'a>(tag: &'a str, word: &str) -> Option<&'a str> {
    let after_word = skip_whitespace_control(tag).trim_ascii_start().strip_prefix(word)?;
    skip_whitespace_control(after_word.trim_ascii_start()).strip_prefix("%}")
}

/// The tokens up to `end`, and what follows it.
fn split<'a>(tag: &'a str, end: &str) -> Result<(Vec<Token<'a>>, &'a str), String> {
    let mut rest = skip_whitespace_control(tag);
    let mut tokens = Vec::new();
    let mut open = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        if let Some(after) = skip_whitespace_control(rest).strip_prefix(end).filter(|_| open.is_empty()) {
            return Ok((tokens, after));
        }
        let token;
        (token, rest) = next(rest)?;
        match token {
            Token::Sign('(') => open.push(')'),
            Token::Sign('[') => open.push(']'),
            Token::Sign('{') => open.push('}'),
            Token::Sign(sign @ (')' | ']' | '}')) if open.pop() != Some(sign) => {
                return Err(format!("syntax error: unexpected `{sign}`"));
            }
            _ => {}
        }
        tokens.push(token);
        if open.len() > MAX_BRACKETS {
            return Err(format!("brackets are nested past the limit of {MAX_BRACKETS}"));
        }
        if tokens.len() > MAX_TOKENS {
            return Err(format!("a tag is past the limit of {MAX_TOKENS} words and signs"));
        }
    }
}

fn next(text: &str) -> Result<(Token<'_>, &str), String> {
    if let Some(rest) = ["==", "!=", "<=", ">=", "<", ">"].iter().find_map(|sign| text.strip_prefix(sign)) {
        return Ok((Token::Comparison, rest));
    }
    let mut characters = text.chars();
    match characters.next().ok_or("syntax error: a tag is not closed")? {
        quote @ ('"' | '\'') => string(characters.as_str(), quote),
        '+' | '*' => Err("`+` and `*` are not available; `~` joins text".to_owned()),
        sign if "-/%.,:~|=()[]{}".contains(sign) => Ok((Token::Sign(sign), characters.as_str())),
        first if is_word(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
            match first.is_ascii_digit() {
                false => Ok((Token::Word(word), rest)),
                true if word.bytes().all(|c| c.is_ascii_digit() || c == b'_') => Ok((Token::Number, rest)),
                true => Err("syntax error: a number holds only digits; write such a field as source[\"2fa\"]".into()),
            }
        }
        _ => Err("syntax error: unexpected character".to_owned()),
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn string(text: &str, quote: char) -> Result<(Token<'_>, &str), String> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return Ok((Token::Text(text.split_at(at).0), characters.as_str()));
        }
        if character == '\\' {
            characters.next();
        }
    }
    Err("syntax error: a string is not closed".to_owned())
}
