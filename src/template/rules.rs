//! Holds a template to the rules in the module's comment, and notes the names that it uses.
//!
//! Grammar is left to the engine. Its list of variables is not used, as it misses the `db` in `db.user[:8]`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::tokens::Token::{Number, Sign, Text, Word};
use super::tokens::{self, Tag, Token};
use super::{Error, MAX_TEXT_BYTES, at_line, filters};

const MAX_BLOCKS: usize = 8;
/// Each `elif` nests in the one before it.
const MAX_ELIFS: usize = 64;
/// Each slice of a list wraps the one before it, and each index into a text walks it.
const MAX_SUBSCRIPTS: usize = 64;

const KEYWORDS: [&str; 7] = ["and", "or", "not", "in", "is", "if", "else"];
const CONSTANTS: [&str; 6] = ["true", "false", "none", "True", "False", "None"];

#[derive(Default)]
pub struct Outline<'a> {
    pub variables: BTreeSet<&'a str>,
    pub has_loop: bool,
    pub has_subscript_in_loop: bool,
    mentions: Vec<Mention<'a>>,
}

/// `name`, `name.field` or `name["field"]`.
struct Mention<'a> {
    name: &'a str,
    field: Option<&'a str>,
    lines: RangeInclusive<usize>,
}

impl Outline<'_> {
    /// Whether the template spells this out, in a tag on `line` if one is given.
    pub fn names(&self, line: Option<usize>, name: &str, field: Option<&str>) -> bool {
        self.mentions.iter().any(|mention| {
            mention.name == name
                && (field.is_none() || mention.field == field)
                && line.is_none_or(|line| mention.lines.contains(&line))
        })
    }
}

pub fn check(template: &str) -> Result<Outline<'_>, Error> {
    if template.len() > MAX_TEXT_BYTES {
        return Err(Error(format!("the template is past the limit of {} KiB", MAX_TEXT_BYTES / 1024)));
    }
    let mut checker = Checker::default();
    for tag in tokens::tags(template)? {
        checker.tag(&tag).map_err(|message| at_line(Some(*tag.lines.start()), &message))?;
    }
    Ok(checker.outline)
}

#[derive(Default)]
struct Checker<'a> {
    outline: Outline<'a>,
    /// The open blocks, each with the number of locals from before it.
    blocks: Vec<(&'a str, usize)>,
    locals: Vec<&'a str>,
    elifs: usize,
    subscripts: usize,
}

type Verdict = Result<(), String>;

impl<'a> Checker<'a> {
    fn tag(&mut self, tag: &Tag<'a>) -> Verdict {
        let tokens = tag.tokens.as_slice();
        let Some(statement) = tag.statement else { return self.expression(tokens, tag) };
        match statement {
            "if" => self.open(statement).and_then(|()| self.expression(tokens, tag)),
            "elif" => count(&mut self.elifs, MAX_ELIFS, "elif tags").and_then(|()| self.expression(tokens, tag)),
            "else" => Ok(()),
            "filter" => self.open(statement).and_then(|()| self.expression(&[&[Sign('|')], tokens].concat(), tag)),
            "for" => self.for_loop(tokens, tag),
            "set" | "with" => self.assignment(statement, tokens, tag),
            "endif" | "endfor" | "endset" | "endwith" | "endfilter" => {
                if let Some(("for" | "with", outer)) = self.blocks.pop() {
                    self.locals.truncate(outer);
                }
                Ok(())
            }
            _ => Err(format!("`{statement}` is not available; use if, for, set, with, filter or raw")),
        }
    }

    fn open(&mut self, statement: &'a str) -> Verdict {
        if self.blocks.len() == MAX_BLOCKS {
            return Err(format!("blocks are nested past the limit of {MAX_BLOCKS}"));
        }
        self.blocks.push((statement, self.locals.len()));
        Ok(())
    }

    fn bind(&mut self, targets: &[Token<'a>]) {
        self.locals.extend(targets.iter().filter_map(|token| if let Word(name) = token { Some(*name) } else { None }));
    }

    fn for_loop(&mut self, tokens: &[Token<'a>], tag: &Tag<'a>) -> Verdict {
        if tokens.last() == Some(&Word("recursive")) && !tokens.ends_with(&[Sign('.'), Word("recursive")]) {
            return Err("recursive loops are not available".to_owned());
        }
        let (targets, rest) = split_at(tokens, |token| token == Word("in"));
        let (items, condition) = split_at(rest.get(1..).unwrap_or_default(), |token| token == Word("if"));
        match group(items) {
            // The loop sees the items one by one, and never the list.
            (inner, []) if items.first() == Some(&Sign('[')) => {
                self.note_names(items, tag)?;
                self.brackets(inner, false)?;
            }
            _ => self.expression(items, tag)?,
        }
        self.open("for")?;
        self.outline.has_loop = true;
        self.bind(targets);
        self.locals.push("loop");
        self.expression(condition, tag)
    }

    fn assignment(&mut self, statement: &'a str, tokens: &[Token<'a>], tag: &Tag<'a>) -> Verdict {
        let (targets, value) = split_at(tokens, |token| matches!(token, Sign('=' | '|')));
        self.expression(value, tag)?;
        if statement == "with" || value.first() != Some(&Sign('=')) {
            self.open(statement)?;
        }
        self.bind(targets);
        Ok(())
    }

    fn expression(&mut self, tokens: &[Token<'a>], tag: &Tag<'a>) -> Verdict {
        if outermost(tokens).any(|(_, token)| token == Sign(',')) {
            return Err("a comma must stand inside brackets".to_owned());
        }
        self.note_names(tokens, tag)?;
        self.brackets(tokens, false)
    }

    fn note_names(&mut self, tokens: &[Token<'a>], tag: &Tag<'a>) -> Verdict {
        for at in 0..tokens.len() {
            let (before, [Word(name), after @ ..]) = tokens.split_at(at) else { continue };
            match (before, after) {
                ([.., Sign('.')], [Sign('('), ..]) => {
                    return Err(format!("`{name}()`: methods are not available; use a filter"));
                }
                ([.., Sign('.')], _) => {}
                ([.., Sign('|')], _) if filters::is_filter(name) => {}
                ([.., Sign('|')], _) => return Err(format!("there is no filter `{name}`")),
                _ if KEYWORDS.contains(name) || CONSTANTS.contains(name) => {}
                _ if is_test_position(before) && filters::is_test(name) => {}
                _ if is_test_position(before) => return Err(format!("there is no test `{name}`")),
                (_, [Sign('('), ..]) if *name == "range" && !self.locals.contains(name) => {}
                (_, [Sign('('), ..]) => return Err(format!("there is no function `{name}`")),
                (_, [Sign('='), ..]) => {}
                _ if self.locals.contains(name) => {}
                _ => {
                    let field = match after {
                        [Sign('.'), Word(field), ..] | [Sign('['), Text(field), Sign(']'), ..] => Some(*field),
                        _ => None,
                    };
                    self.outline.variables.insert(name);
                    self.outline.mentions.push(Mention { name, field, lines: tag.lines.clone() });
                }
            }
        }
        Ok(())
    }

    fn subscript(&mut self) -> Verdict {
        self.outline.has_subscript_in_loop |= self.blocks.iter().any(|(block, _)| *block == "for");
        count(&mut self.subscripts, MAX_SUBSCRIPTS, "slices and subscripts")
    }

    /// `in_consumed` says that `tokens` are the items of a list or map that goes straight into a filter.
    fn brackets(&mut self, tokens: &[Token<'a>], in_consumed: bool) -> Verdict {
        for (at, token) in outermost(tokens) {
            if token == Number && tokens.split_at(at).0.ends_with(&[Sign('.')]) {
                // `a.0` is `a[0]`.
                self.subscript()?;
            }
            let Sign(opener @ ('(' | '[' | '{')) = token else { continue };
            let (before, from) = tokens.split_at(at);
            let (inner, after) = group(from);
            let occurrences = |sign| outermost(inner).filter(|(_, token)| *token == Sign(sign)).count();
            let is_literal = match opener {
                '(' => !ends_in_operand(before) && occurrences(',') > 0,
                '[' => !ends_in_operand(before) || occurrences(',') > 0,
                _ => true,
            };
            if opener == '[' && (occurrences(':') > 0 || !(is_literal || matches!(inner, [Text(_)]))) {
                if occurrences(':') > 1 {
                    return Err("a slice cannot have a step".to_owned());
                }
                self.subscript()?;
            }
            let is_item = matches!((before, after), ([] | [.., Sign(',' | ':')], [] | [Sign(','), ..]));
            let is_consumed = matches!(after, [Sign('|'), Word("tojson" | "join"), ..]) || (in_consumed && is_item);
            if is_literal && !is_consumed && !inner.iter().all(is_constant) {
                return Err("a list or map holds only constants, unless `| tojson` or `| join` follows it".to_owned());
            }
            self.brackets(inner, is_literal && is_consumed)?;
        }
        Ok(())
    }
}

fn count(counter: &mut usize, limit: usize, what: &str) -> Verdict {
    *counter += 1;
    if *counter > limit { Err(format!("the template is past the limit of {limit} {what}")) } else { Ok(()) }
}

fn is_test_position(before: &[Token<'_>]) -> bool {
    let before = before.strip_suffix(&[Word("not")]).unwrap_or(before);
    before.strip_suffix(&[Word("is")]).is_some_and(|before| !before.ends_with(&[Sign('.')]))
}

/// Whether a bracket after these tokens is a call or a subscript.
fn ends_in_operand(tokens: &[Token<'_>]) -> bool {
    match tokens {
        [.., Sign('.'), Word(_)] | [.., Text(_) | Number | Sign(')' | ']' | '}')] => true,
        [.., Word(word)] => !KEYWORDS.contains(word),
        _ => false,
    }
}

fn is_constant(token: &Token<'_>) -> bool {
    match token {
        Word(word) => CONSTANTS.contains(word),
        _ => true,
    }
}

/// The tokens outside all brackets, and the outermost brackets themselves, with their places.
fn outermost<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, Token<'a>)> + 't {
    let mut depth = 0_usize;
    tokens.iter().copied().enumerate().filter(move |(_, token)| {
        depth = depth.saturating_sub(usize::from(matches!(token, Sign(')' | ']' | '}'))));
        let is_outermost = depth == 0;
        depth += usize::from(matches!(token, Sign('(' | '[' | '{')));
        is_outermost
    })
}

/// Splits in front of the first outermost token that fits and is not the name of a field.
fn split_at<'t, 'a>(tokens: &'t [Token<'a>], fits: impl Fn(Token<'a>) -> bool) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let found = outermost(tokens).find(|(at, token)| fits(*token) && !tokens.split_at(*at).0.ends_with(&[Sign('.')]));
    tokens.split_at(found.map_or(tokens.len(), |(at, _)| at))
}

/// What is inside the bracket that `tokens` start with, and what follows its end.
fn group<'t, 'a>(tokens: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let end = outermost(tokens).nth(1).map_or(0, |(at, _)| at);
    (tokens.get(1..end).unwrap_or_default(), tokens.get(end + 1..).unwrap_or_default())
}
