//! Groups the engine's tokens into tags, and checks what must hold before the engine may parse them.
//!
//! The parser recurses for each bracket, block and `elif`. A chain of filters or operators makes a tree as deep as
//! the chain is long, and walking, compiling and dropping the tree all recurse. The limits here bound that stack.
//! Two spellings that the tree does not show are also refused here: letters in a number, and a bare comma.

use minijinja::machinery::{Span, Token};

use super::engine;
use super::errors::{at_line, syntax_error};
use super::outline::Lines;
use crate::material::Error;

const MAX_TOKENS: usize = 256;
const MAX_BRACKETS: usize = 8;
const MAX_BLOCKS: usize = 8;
/// Each `elif` nests in the one before it.
const MAX_ELIFS: usize = 64;

/// The tags of a template that is safe to parse, in order.
pub struct Tags<'a>(Vec<Tag<'a>>);

/// One `{{ }}` or `{% %}`.
struct Tag<'a> {
    start_offset: u32,
    lines: Lines,
    /// Without the delimiters.
    tokens: Vec<Token<'a>>,
    /// Where each token stands.
    spans: Vec<Span>,
}

impl<'a> Tags<'a> {
    pub fn read(text: &'a str) -> Result<Self, Error> {
        let mut lexer = engine::tokenize(text);
        let mut nesting = Nesting::default();
        let mut tags = Vec::new();
        while let Some(next) = lexer.next() {
            let (opener, start) = next.map_err(|error| syntax_error(error.line(), &error))?;
            if matches!(opener, Token::TemplateData(_)) {
                continue;
            }
            let tag = read_tag(text, start, &mut lexer)?;
            if matches!(opener, Token::BlockStart) {
                nesting.track(&tag.tokens).map_err(|message| at_line(Some(start.start_line.into()), &message))?;
            }
            tags.push(tag);
        }
        Ok(Self(tags))
    }

    /// The lines of the tag in which a node of the syntax tree starts.
    pub fn lines(&self, node: Span) -> Lines {
        match self.tag_of(node) {
            Some(tag) => tag.lines,
            None => Lines { first: node.start_line, last: node.end_line },
        }
    }

    /// The tokens between the start of a node's tag and the node.
    pub fn tokens_before(&self, node: Span) -> &[Token<'a>] {
        let Some(tag) = self.tag_of(node) else { return &[] };
        &tag.tokens[..tag.spans.partition_point(|span| span.start_offset < node.start_offset)]
    }

    /// The tokens between a node and the end of its tag.
    pub fn tokens_after(&self, node: Span) -> &[Token<'a>] {
        let Some(tag) = self.tag_of(node) else { return &[] };
        &tag.tokens[tag.spans.partition_point(|span| span.start_offset < node.end_offset)..]
    }

    fn tag_of(&self, node: Span) -> Option<&Tag<'a>> {
        let started = self.0.partition_point(|tag| tag.start_offset <= node.start_offset);
        self.0[..started].last()
    }
}

/// Reads up to the end of the tag whose opening delimiter is at `start`.
fn read_tag<'a>(
    text: &str,
    start: Span,
    lexer: impl Iterator<Item = Result<(Token<'a>, Span), minijinja::Error>>,
) -> Result<Tag<'a>, Error> {
    let line = Some(usize::from(start.start_line));
    let mut punctuation = Punctuation::default();
    let mut tokens = Vec::new();
    let mut spans = Vec::new();
    for next in lexer {
        let (token, span) = next.map_err(|error| syntax_error(line, &error))?;
        if matches!(token, Token::VariableEnd | Token::BlockEnd) {
            let lines = Lines { first: start.start_line, last: span.end_line };
            return Ok(Tag { start_offset: start.start_offset, lines, tokens, spans });
        }
        if matches!(token, Token::Int(_) | Token::Int128(_) | Token::Float(_)) && has_letters(text, span) {
            return Err(at_line(
                line,
                "syntax error: a number holds only digits; write such a field as source[\"2fa\"]",
            ));
        }
        punctuation.track(&token).map_err(|message| at_line(line, &message))?;
        if tokens.len() == MAX_TOKENS {
            return Err(at_line(line, &format!("a tag is past the limit of {MAX_TOKENS} words and signs")));
        }
        tokens.push(token);
        spans.push(span);
    }
    Err(at_line(line, "syntax error: a tag is not closed"))
}

/// Whether letters follow the digits of a number. The engine would read `db.0b1` as `db[1]`, and not as a field.
fn has_letters(text: &str, number: Span) -> bool {
    let written = text.get(number.start_offset as usize..number.end_offset as usize).unwrap_or_default();
    let next = text.get(number.end_offset as usize..).and_then(|rest| rest.chars().next());
    let mut in_digits = false;
    for character in written.chars().chain(next) {
        if in_digits && character.is_ascii_alphabetic() {
            return true;
        }
        in_digits = character.is_ascii_digit() || character == '_';
    }
    false
}

/// The brackets and commas of one tag.
#[derive(Default)]
struct Punctuation {
    /// The closing bracket of each open one.
    expected: Vec<char>,
    /// Before the `=` of a `set` or `with`, commas separate the names.
    is_past_assignment: bool,
}

impl Punctuation {
    fn track(&mut self, token: &Token<'_>) -> Result<(), String> {
        match token {
            Token::ParenOpen => self.open(')')?,
            Token::BracketOpen => self.open(']')?,
            Token::BraceOpen => self.open('}')?,
            Token::ParenClose => self.close(')')?,
            Token::BracketClose => self.close(']')?,
            Token::BraceClose => self.close('}')?,
            Token::Assign if self.expected.is_empty() => self.is_past_assignment = true,
            Token::Comma if self.expected.is_empty() && self.is_past_assignment => {
                return Err("a comma must stand inside brackets".to_owned());
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, closer: char) -> Result<(), String> {
        if self.expected.len() == MAX_BRACKETS {
            return Err(format!("brackets are nested past the limit of {MAX_BRACKETS}"));
        }
        self.expected.push(closer);
        Ok(())
    }

    fn close(&mut self, closer: char) -> Result<(), String> {
        if self.expected.pop() != Some(closer) {
            return Err(format!("syntax error: unexpected `{closer}`"));
        }
        Ok(())
    }
}

/// How deep the statements of a template nest.
#[derive(Default)]
struct Nesting {
    open_blocks: usize,
    elifs: usize,
}

impl Nesting {
    /// Takes the tokens of a `{% %}` tag.
    fn track(&mut self, tokens: &[Token<'_>]) -> Result<(), String> {
        let Some(Token::Ident(statement)) = tokens.first() else {
            return Err("syntax error: a {% %} tag starts with a statement".to_owned());
        };
        match *statement {
            "set" if is_assignment(tokens) => {}
            "if" | "for" | "set" | "with" | "filter" => self.open_blocks += 1,
            "elif" => self.elifs += 1,
            "else" => {}
            // The parser stops at an end that does not match its block, so it never gets deeper than this count.
            "endif" | "endfor" | "endset" | "endwith" | "endfilter" => {
                self.open_blocks = self.open_blocks.saturating_sub(1);
            }
            _ => return Err(unavailable_statement(statement)),
        }
        if self.open_blocks > MAX_BLOCKS {
            return Err(format!("blocks are nested past the limit of {MAX_BLOCKS}"));
        }
        if self.elifs > MAX_ELIFS {
            return Err(format!("the template is past the limit of {MAX_ELIFS} elif tags"));
        }
        Ok(())
    }
}

/// Tells `{% set a = 1 %}` from the blocks `{% set a %}` and `{% set a | indent(width=2) %}`.
fn is_assignment(tokens: &[Token<'_>]) -> bool {
    let after_names = tokens.iter().find(|token| matches!(token, Token::Assign | Token::Pipe));
    matches!(after_names, Some(Token::Assign))
}

pub fn unavailable_statement(statement: &str) -> String {
    format!("`{statement}` is not available; use if, for, set, with, filter or raw")
}
