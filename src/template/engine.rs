//! How MiniJinja is set up. Its lexer, parser and compiler all get the same syntax, so they see the same tags.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use minijinja::machinery::{self, CodeGenerator, Instructions, Span, Token, ast};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::errors::syntax_error;
use super::filters;
use super::types::program;
use crate::material::Error;

/// How much fuel a render gets. A later variant gets less.
///
/// Comparing a long text costs one step whatever its length, and so does indexing it, which is slower still.
/// Only a loop can do either often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Budget {
    NoLoop,
    Loop,
    SubscriptInLoop,
    /// Enough for an ordinary template, and for no more than a quarter of a megabyte of text.
    Trial,
}

/// Whether a render reads any value that is not text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typing {
    Text,
    Json,
}

/// Fuel is a setting of the environment, so each amount has its own.
///
/// Conversions for JSON must not make a loop run out that would end without them. They make each slow instruction
/// dearer by as much as they add fuel, and no amount passes the largest, which bounds memory.
fn environment_for(budget: Budget, typing: Typing) -> &'static Environment<'static> {
    static NO_LOOP: LazyLock<Environment> = LazyLock::new(|| environment(200_000));
    static LOOP: LazyLock<Environment> = LazyLock::new(|| environment(25_000));
    static JSON_LOOP: LazyLock<Environment> = LazyLock::new(|| environment(25_000 * program::STEPS_PER_STEP));
    static SUBSCRIPT: LazyLock<Environment> = LazyLock::new(|| environment(5_000));
    static JSON_SUBSCRIPT: LazyLock<Environment> = LazyLock::new(|| environment(5_000 * program::STEPS_PER_STEP));
    static TRIAL: LazyLock<Environment> = LazyLock::new(|| environment(4_000));
    match (budget, typing) {
        (Budget::NoLoop, _) => &NO_LOOP,
        (Budget::Loop, Typing::Text) => &LOOP,
        (Budget::Loop, Typing::Json) => &JSON_LOOP,
        (Budget::SubscriptInLoop, Typing::Text) => &SUBSCRIPT,
        (Budget::SubscriptInLoop, Typing::Json) => &JSON_SUBSCRIPT,
        (Budget::Trial, _) => &TRIAL,
    }
}

fn environment(fuel: u64) -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(fuel));
    filters::install(&mut environment);
    program::install(&mut environment);
    environment
}

fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default()
}

/// The lexer does not recurse, so any text is safe here.
pub fn tokenize(text: &str) -> impl Iterator<Item = Result<(Token<'_>, Span), minijinja::Error>> {
    let starts_in_expression = false;
    machinery::tokenize(text, starts_in_expression, syntax())
}

/// The parser recurses, and so does dropping the tree. The text must have passed `Tags::read`.
pub fn parse(text: &str) -> Result<ast::Stmt<'_>, Error> {
    machinery::parse(text, "template", syntax()).map_err(|error| syntax_error(error.line(), &error))
}

/// The text must have passed the rules.
pub fn compile(text: &str) -> Result<Instructions<'_>, Error> {
    let mut generator = CodeGenerator::new("template", text);
    generator.compile_stmt(&parse(text)?);
    let (instructions, _blocks) = generator.finish();
    Ok(instructions)
}

pub fn run(
    mut instructions: Instructions<'_>,
    budget: Budget,
    typing: Typing,
    context: Value,
) -> Result<String, minijinja::Error> {
    if typing == Typing::Json {
        instructions = program::with_conversions(&instructions);
    }
    let environment = environment_for(budget, typing);
    let no_blocks = BTreeMap::new();
    let mut text = String::new();
    let mut output = machinery::make_string_output(&mut text);
    machinery::eval(environment, &instructions, context, &no_blocks, &mut output, AutoEscape::None)?;
    drop(output);
    Ok(text)
}

/// One tenant's template must not take the controller down, even through a bug in the engine.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::new("the template engine failed; report this as a bug")))
}
