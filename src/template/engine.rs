//! How MiniJinja is set up. Its lexer, parser and compiler all get the same syntax, so they see the same tags.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use minijinja::machinery::{self, Span, Token, ast};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use super::errors::syntax_error;
use super::filters;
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
}

impl Budget {
    /// Fuel is a setting of the environment, so each budget has its own.
    fn environment(self) -> &'static Environment<'static> {
        static NO_LOOP: LazyLock<Environment> = LazyLock::new(|| environment(200_000));
        static LOOP: LazyLock<Environment> = LazyLock::new(|| environment(25_000));
        static SUBSCRIPT_IN_LOOP: LazyLock<Environment> = LazyLock::new(|| environment(5_000));
        match self {
            Self::NoLoop => &NO_LOOP,
            Self::Loop => &LOOP,
            Self::SubscriptInLoop => &SUBSCRIPT_IN_LOOP,
        }
    }
}

fn environment(fuel: u64) -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_syntax(syntax());
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(fuel));
    filters::install(&mut environment);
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
pub fn compile(text: &str, budget: Budget) -> Result<minijinja::Template<'_, '_>, Error> {
    budget.environment().template_from_str(text).map_err(|error| syntax_error(error.line(), &error))
}

/// One tenant's template must not take the controller down, even through a bug in the engine.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::new("the template engine failed")))
}
