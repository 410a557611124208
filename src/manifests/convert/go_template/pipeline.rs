//! Turns a Go pipeline, such as `.user | printf "%s:x" | b64enc`, into one operand.

use std::collections::BTreeMap;

use super::{Data, expression::Operand, functions, tokens::Token};
use crate::template::MAX_TEXT_BYTES;

const MAX_DEPTH: usize = 16;
const MALFORMED: &str = "has a pipeline that is wrong or has no equivalent";

pub struct Evaluator<'d> {
    pub data: &'d dyn Data,
    pub variables: BTreeMap<String, Operand>,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, mut tokens: &[Token]) -> Result<Operand, String> {
        let operand = self.take_pipeline(&mut tokens, 0)?;
        if tokens.is_empty() { Ok(operand) } else { Err(MALFORMED.into()) }
    }

    fn take_pipeline(&self, tokens: &mut &[Token], depth: usize) -> Result<Operand, String> {
        if depth > MAX_DEPTH {
            return Err("is nested too deeply".into());
        }
        let mut result = self.take_command(tokens, None, depth)?;
        while let [Token::Pipe, rest @ ..] = tokens {
            *tokens = rest;
            result = self.take_command(tokens, Some(result), depth)?;
        }
        Ok(result)
    }

    /// `piped` is the result of the command before, which becomes the last argument of this one.
    fn take_command(&self, tokens: &mut &[Token], piped: Option<Operand>, depth: usize) -> Result<Operand, String> {
        let [Token::Word(function), rest @ ..] = *tokens else {
            return if piped.is_some() { Err(MALFORMED.into()) } else { self.take_operand(tokens, depth) };
        };
        if !functions::is_known(function) {
            return Err(format!("uses `{function:.40}`, which has no exact equivalent"));
        }
        *tokens = rest;
        let mut arguments = Vec::new();
        while !matches!(tokens, [] | [Token::Pipe | Token::Close, ..]) {
            if arguments.len() == functions::MAX_ARGUMENTS {
                return Err("has too many arguments".into());
            }
            arguments.push(self.take_operand(tokens, depth)?);
        }
        arguments.extend(piped);
        // Variables could otherwise double an expression again and again.
        match functions::call(function, &arguments, self.data)? {
            Operand::Text(text) | Operand::Condition(text) if text.len() > MAX_TEXT_BYTES => Err("is too long".into()),
            result => Ok(result),
        }
    }

    fn take_operand(&self, tokens: &mut &[Token], depth: usize) -> Result<Operand, String> {
        let (token, rest) = tokens.split_first().ok_or(MALFORMED)?;
        *tokens = rest;
        match token {
            Token::String(text) if text.len() > MAX_TEXT_BYTES => Err("is too long".into()),
            Token::String(text) => Ok(Operand::Literal(text.clone())),
            Token::Number(number) => Ok(Operand::Number(*number)),
            Token::Fields(fields) => self.follow(fields),
            Token::Variable(name) => self.variables.get(*name).cloned().ok_or_else(|| MALFORMED.into()),
            Token::Open => {
                let inner = self.take_pipeline(tokens, depth + 1)?;
                *tokens = tokens.strip_prefix(&[Token::Close]).ok_or(MALFORMED)?;
                Ok(inner)
            }
            Token::Word(_) | Token::Declare | Token::Pipe | Token::Close => Err(MALFORMED.into()),
        }
    }

    fn follow(&self, fields: &[&str]) -> Result<Operand, String> {
        match fields.strip_prefix(self.data.path()) {
            Some([]) => Ok(Operand::Values),
            Some([key]) => {
                let expression = self.data.value(key)?.ok_or("uses a key that is never fetched")?;
                Ok(functions::fetched(expression, self.data))
            }
            Some(_) => Err("looks inside a value".into()),
            None => Err("uses other data than the secret's values".into()),
        }
    }
}
