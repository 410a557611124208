//! Odd spellings that pass although the rules are against them.
//!
//! Version 0.1 accepts them, so they may be in use, and one refused template makes its whole SecretSource invalid.
//! None lets a value grow, and most fail when they are rendered.

use minijinja::machinery::{Span, Token, ast};

use super::tags::Tags;

/// The parser takes a keyword for a variable where it expects a value. It never counts as a source.
pub fn is_keyword(name: &str) -> bool {
    matches!(name, "and" | "or" | "not" | "in" | "is" | "if" | "else")
}

/// `x is true` and `x is in [1]` name tests that do not exist.
pub fn is_tolerated_test(name: &str) -> bool {
    is_keyword(name) || matches!(name, "true" | "false" | "none" | "True" | "False" | "None")
}

/// The filter in `x | trim.a` is `trim.a`, which does not exist. Only the `trim` is checked.
pub fn first_segment(name: &str) -> &str {
    match name.split_once('.') {
        Some((first, _)) => first.trim_end(),
        None => name,
    }
}

/// `(loop.cycle)(1, 2)` is not checked as a call. All that it can reach is `range` and the methods of `loop`.
pub fn is_parenthesized(callee: &ast::Expr<'_>, tags: &Tags<'_>) -> bool {
    matches!(tags.tokens_after(callee.span()), [Token::ParenClose, ..])
}

/// In `-[a] | join` and `x is odd [a] | join` the filter follows the list at once, but the list goes to the sign
/// or the test. Neither keeps or prints it.
pub fn is_followed_by_consumer(literal: Span, tags: &Tags<'_>) -> bool {
    matches!(tags.tokens_after(literal), [Token::Pipe, Token::Ident("tojson" | "join"), ..])
}

/// `x is startingwith [a]` hands a list of one item to a test, which neither keeps nor prints it.
pub fn is_single_item_for_test(list: &ast::Spanned<ast::List<'_>>, tags: &Tags<'_>) -> bool {
    let test = match tags.tokens_before(list.span()) {
        [.., Token::Ident("is"), Token::Ident(test)] => test,
        [.., Token::Ident("is"), Token::Ident("not"), Token::Ident(test)] => test,
        _ => return false,
    };
    list.items.len() == 1 && !is_keyword(test)
}
