//! Translates Go templates, with the functions of Sprig, into the templates of a SecretSource.
//!
//! Only what gives the same bytes in both languages is translated. [`tokens`] cuts the text into pieces, [`pipeline`]
//! turns what stands between `{{` and `}}` into an expression, and [`functions`] has the equivalent of each function.
//! An error completes the sentence "The template ...", and names nothing from it but a function or a keyword.

mod expression;
mod functions;
mod pipeline;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::expression::{field_of, json_object};
use self::{
    pipeline::Evaluator,
    tokens::{Piece, Token},
};
use crate::template::{MAX_TEXT_BYTES, escape_braces};

/// The data that an operator gives to a template.
pub trait Data {
    /// The fields that lead from `.` to the map of values, such as `Secrets`.
    fn path(&self) -> &[&str];

    /// Whether the operator turns every value into a string first.
    fn holds_only_strings(&self) -> bool;

    /// Returns the expression for a value, or `None` if the map never has that key.
    fn value(&self, key: &str) -> Result<Option<String>, String>;
}

/// Returns an entry for the `data` of a Secret: a `template`, or a `value` if the text has no action.
pub fn translate_key(text: &str, data: &dyn Data) -> Result<Value, String> {
    if !text.contains("{{") {
        return Ok(json!({"value": text}));
    }
    let template = translate(text, data).map_err(|why| {
        format!("is a template that {why}; rewrite it with what docs/reference/convert-stores.md lists, or write a SecretSource")
    })?;
    Ok(if template.is_empty() { json!({"value": ""}) } else { json!({"template": template}) })
}

fn translate(text: &str, data: &dyn Data) -> Result<String, String> {
    let mut translation =
        Translation { evaluator: Evaluator { data, variables: BTreeMap::new() }, output: String::new(), open_ifs: 0 };
    for piece in tokens::split(text)? {
        match piece {
            Piece::Text(text) => translation.output.push_str(&escape_braces(text)),
            Piece::Action(tokens) => translation.add_action(&tokens)?,
        }
        if translation.output.len() > MAX_TEXT_BYTES {
            return Err("is too long".into());
        }
    }
    if translation.open_ifs > 0 {
        return Err("has an `if` without an `end`".into());
    }
    Ok(translation.output)
}

struct Translation<'d> {
    evaluator: Evaluator<'d>,
    output: String,
    open_ifs: usize,
}

impl Translation<'_> {
    fn add_action(&mut self, tokens: &[Token]) -> Result<(), String> {
        let is_in_if = self.open_ifs > 0;
        let tag = match tokens {
            [Token::Word("if"), condition @ ..] => {
                self.open_ifs += 1;
                format!("{{% if {} %}}", self.evaluator.evaluate(condition)?.condition()?)
            }
            [Token::Word("else"), Token::Word("if"), condition @ ..] if is_in_if => {
                format!("{{% elif {} %}}", self.evaluator.evaluate(condition)?.condition()?)
            }
            [Token::Word("else")] if is_in_if => "{% else %}".into(),
            [Token::Word("end")] if is_in_if => {
                self.open_ifs -= 1;
                "{% endif %}".into()
            }
            // A variable that is never assigned again can be replaced by its value.
            [Token::Variable(name), Token::Declare, value @ ..] if !is_in_if => {
                let value = self.evaluator.evaluate(value)?;
                self.evaluator.variables.insert((*name).into(), value);
                return Ok(());
            }
            _ => format!("{{{{ {} }}}}", self.evaluator.evaluate(tokens)?.text()?),
        };
        self.output.push_str(&tag);
        Ok(())
    }
}
