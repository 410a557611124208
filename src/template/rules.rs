//! Holds a template's syntax tree to the rules in the module's comment, and notes the sources that it reads.
//!
//! The engine's own list of variables is not used, as it misses the `db` in `db.user[:8]`. `statement` and
//! `expression` name every kind of node, so a kind that a later engine adds is a compile error.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, Spanned, Stmt};

use super::dependencies::Reference;
use super::engine::{Budget, Typing};
use super::errors::at_line;
use super::outline::{Lines, Outline};
use super::tags::{Tags, unavailable_statement};
use super::{exceptions, filters};
use crate::material::Error;

/// Each slice of a list wraps the one before it, and each index into a text walks it.
const MAX_SUBSCRIPTS: usize = 64;

const NO_ARITHMETIC: &str = "`+` and `*` are not available; `~` joins text";
const ONLY_CONSTANTS: &str = "a list or map holds only constants, unless tojson, toyaml, dotenv or join follows it";

pub fn check<'a>(template: &'a Stmt<'a>, tags: &'a Tags<'a>) -> Result<Outline, Error> {
    let mut checker = Checker {
        tags,
        locals: Vec::new(),
        open_loops: 0,
        subscripts: 0,
        budget: Budget::NoLoop,
        typing: Typing::Text,
        references: BTreeMap::new(),
        shadowed: BTreeSet::new(),
        possible_keys: BTreeSet::new(),
    };
    checker.statement(template)?;
    let sources: BTreeSet<_> = checker.references.keys().map(|reference| reference.source).collect();
    for reference in checker.shadowed {
        if sources.contains(reference.source) {
            checker.references.entry(reference).or_default();
        }
    }
    Ok(Outline::new(checker.budget, checker.typing, checker.references, checker.possible_keys))
}

/// Where an expression stands, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// Its value may be kept or printed, so a list or map that is written here holds only constants.
    Plain,
    /// Its value goes straight into a filter such as `tojson`, which stops at the size limit. A list or map that is written
    /// here may hold anything.
    Consumed,
    /// Inside a list or map that holds only constants. There is no variable, filter or test here.
    Constant,
}

impl Position {
    /// The position of the operands of an expression that stands here.
    fn of_operands(self) -> Self {
        match self {
            Self::Plain | Self::Consumed => Self::Plain,
            Self::Constant => Self::Constant,
        }
    }
}

struct Checker<'a> {
    tags: &'a Tags<'a>,
    /// The names that the template has bound so far.
    locals: Vec<&'a str>,
    open_loops: usize,
    subscripts: usize,
    budget: Budget,
    typing: Typing,
    references: BTreeMap<Reference<'a>, BTreeSet<Lines>>,
    /// Uses of bound names. One still reads the source of that name if the branch that binds it is not taken.
    shadowed: BTreeSet<Reference<'a>>,
    /// See `Outline::possible_keys`.
    possible_keys: BTreeSet<&'a str>,
}

/// Statements. Which names they bind decides `Template::variables`, which goes into stored digests.
impl<'a> Checker<'a> {
    fn statements(&mut self, statements: &'a [Stmt<'a>]) -> Result<(), Error> {
        for statement in statements {
            self.statement(statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) -> Result<(), Error> {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(_) => Ok(()),
            Stmt::EmitExpr(emit) => self.expression(&emit.expr, Position::Plain),
            Stmt::IfCond(condition) => self.if_block(condition),
            Stmt::ForLoop(for_loop) => self.for_loop(for_loop),
            Stmt::Set(set) => self.assignment(&set.target, &set.expr),
            Stmt::SetBlock(block) => self.set_block(block),
            Stmt::WithBlock(block) => self.with_block(block),
            Stmt::FilterBlock(block) => self.filter_block(block),
            Stmt::AutoEscape(block) => Err(self.refuse(block.span(), &unavailable_statement("autoescape"))),
            Stmt::Do(call) => Err(self.refuse(call.span(), &unavailable_statement("do"))),
        }
    }

    /// A name that a branch sets stays bound after it, whether or not the branch is taken.
    fn if_block(&mut self, block: &'a ast::IfCond<'a>) -> Result<(), Error> {
        self.expression(&block.expr, Position::Plain)?;
        self.statements(&block.true_body)?;
        self.statements(&block.false_body)
    }

    /// The condition and the `else` count as part of the loop.
    fn for_loop(&mut self, for_loop: &'a Spanned<ast::ForLoop<'a>>) -> Result<(), Error> {
        if for_loop.recursive {
            return Err(self.refuse(for_loop.span(), "recursive loops are not available"));
        }
        match &for_loop.iter {
            // The loop sees the items one by one, and never the list.
            Expr::List(list) => self.expressions(&list.items, Position::Plain)?,
            items => self.expression(items, Position::Plain)?,
        }
        self.budget = self.budget.max(Budget::Loop);

        let outer_locals = self.locals.len();
        self.open_loops += 1;
        self.bind(&for_loop.target);
        self.locals.push("loop");
        self.expressions(&for_loop.filter_expr, Position::Plain)?;
        self.statements(&for_loop.body)?;
        self.statements(&for_loop.else_body)?;
        self.open_loops -= 1;
        self.locals.truncate(outer_locals);
        Ok(())
    }

    fn assignment(&mut self, target: &'a Expr<'a>, value: &'a Expr<'a>) -> Result<(), Error> {
        self.expression(value, Position::Plain)?;
        self.bind(target);
        Ok(())
    }

    /// The name counts as bound from the opening tag on.
    fn set_block(&mut self, block: &'a ast::SetBlock<'a>) -> Result<(), Error> {
        self.expressions(&block.filter, Position::Plain)?;
        self.bind(&block.target);
        self.statements(&block.body)
    }

    fn with_block(&mut self, block: &'a ast::WithBlock<'a>) -> Result<(), Error> {
        let outer_locals = self.locals.len();
        for (target, value) in &block.assignments {
            self.assignment(target, value)?;
        }
        self.statements(&block.body)?;
        self.locals.truncate(outer_locals);
        Ok(())
    }

    fn filter_block(&mut self, block: &'a ast::FilterBlock<'a>) -> Result<(), Error> {
        self.expression(&block.filter, Position::Plain)?;
        self.statements(&block.body)
    }

    /// Binds every name in a target: `a`, `a, (b, c)` or `a.b`. The parser makes no other kind.
    fn bind(&mut self, target: &'a Expr<'a>) {
        match target {
            Expr::Var(variable) => self.locals.push(variable.id),
            Expr::List(list) => {
                for item in &list.items {
                    self.bind(item);
                }
            }
            Expr::GetAttr(attribute) => {
                self.bind(&attribute.expr);
                self.locals.push(attribute.name);
            }
            _ => {}
        }
    }
}

/// Expressions.
impl<'a> Checker<'a> {
    fn expressions(&mut self, all: impl IntoIterator<Item = &'a Expr<'a>>, position: Position) -> Result<(), Error> {
        for expression in all {
            self.expression(expression, position)?;
        }
        Ok(())
    }

    fn expression(&mut self, expression: &'a Expr<'a>, position: Position) -> Result<(), Error> {
        let operands = position.of_operands();
        match expression {
            Expr::Const(constant) => {
                if let Some(text) = constant.value.as_str() {
                    self.possible_keys.insert(text);
                }
                Ok(())
            }
            Expr::Var(variable) => self.variable(variable, None, position),
            Expr::GetAttr(attribute) => self.field(&attribute.expr, attribute.name, operands),
            Expr::GetItem(item) => self.subscript(item, operands),
            Expr::Slice(slice) => self.slice(slice, operands),
            Expr::UnaryOp(operation) => self.expression(&operation.expr, operands),
            Expr::BinOp(operation) => self.binary_operation(operation, operands),
            Expr::Compare(chain) => self.comparisons(chain, operands),
            Expr::IfExpr(choice) => self.if_expression(choice, operands),
            Expr::Filter(filter) => self.filter(filter, operands),
            Expr::Test(test) => self.test(test, operands),
            Expr::Call(call) => self.call(call, operands),
            Expr::List(list) => self.list(list, position),
            Expr::Tuple(tuple) => self.expressions(&tuple.items, self.position_of_items(tuple.span(), position)),
            Expr::Map(map) => self.map(map, position),
        }
    }

    fn variable(
        &mut self,
        variable: &'a Spanned<ast::Var<'a>>,
        field: Option<&'a str>,
        position: Position,
    ) -> Result<(), Error> {
        self.refuse_among_constants(variable.span(), position)?;
        let reference = Reference { source: variable.id, field };
        if self.locals.contains(&variable.id) {
            self.shadowed.insert(reference);
        } else if !exceptions::is_keyword(variable.id) {
            self.references.entry(reference).or_default().insert(self.tags.lines(variable.span()));
        }
        Ok(())
    }

    /// `owner.field` or `owner["field"]`.
    fn field(&mut self, owner: &'a Expr<'a>, field: &'a str, position: Position) -> Result<(), Error> {
        let is_of_a_source = matches!(owner, Expr::Var(variable) if !self.locals.contains(&variable.id));
        if !is_of_a_source {
            self.possible_keys.insert(field);
        }
        match owner {
            Expr::Var(variable) => self.variable(variable, Some(field), position),
            _ => self.expression(owner, position),
        }
    }

    /// `a[b]`, or `a.0`.
    fn subscript(&mut self, item: &'a Spanned<ast::GetItem<'a>>, position: Position) -> Result<(), Error> {
        if let Expr::Const(key) = &item.subscript_expr
            && let Some(field) = key.value.as_str()
        {
            return self.field(&item.expr, field, position);
        }
        self.count_subscript(item.span())?;
        self.expression(&item.expr, position)?;
        self.expression(&item.subscript_expr, position)
    }

    fn slice(&mut self, slice: &'a Spanned<ast::Slice<'a>>, position: Position) -> Result<(), Error> {
        if slice.step.is_some() {
            return Err(self.refuse(slice.span(), "a slice cannot have a step"));
        }
        self.count_subscript(slice.span())?;
        self.expression(&slice.expr, position)?;
        self.expressions(&slice.start, position)?;
        self.expressions(&slice.stop, position)
    }

    fn count_subscript(&mut self, span: Span) -> Result<(), Error> {
        if self.open_loops > 0 {
            self.budget = Budget::SubscriptInLoop;
        }
        self.subscripts += 1;
        if self.subscripts > MAX_SUBSCRIPTS {
            let message = format!("the template is past the limit of {MAX_SUBSCRIPTS} slices and subscripts");
            return Err(self.refuse(span, &message));
        }
        Ok(())
    }

    fn binary_operation(&mut self, operation: &'a Spanned<ast::BinOp<'a>>, position: Position) -> Result<(), Error> {
        if matches!(operation.op, BinOpKind::Add | BinOpKind::Mul | BinOpKind::Pow) {
            return Err(self.refuse(operation.span(), NO_ARITHMETIC));
        }
        self.expression(&operation.left, position)?;
        self.expression(&operation.right, position)
    }

    /// `a < b < c`.
    fn comparisons(&mut self, chain: &'a ast::Compare<'a>, position: Position) -> Result<(), Error> {
        self.expression(&chain.expr, position)?;
        self.expressions(chain.ops.iter().map(|comparison| &comparison.expr), position)
    }

    fn if_expression(&mut self, choice: &'a ast::IfExpr<'a>, position: Position) -> Result<(), Error> {
        self.expression(&choice.true_expr, position)?;
        self.expression(&choice.test_expr, position)?;
        self.expressions(&choice.false_expr, position)
    }

    fn filter(&mut self, filter: &'a Spanned<ast::Filter<'a>>, position: Position) -> Result<(), Error> {
        self.refuse_among_constants(filter.span(), position)?;
        let name = exceptions::first_segment(filter.name);
        // The first filter of a `filter` or `set` block has no input in the tree.
        if let Some(input) = &filter.expr {
            self.expression(input, if filters::is_consumer(name) { Position::Consumed } else { Position::Plain })?;
        }
        if filters::is_parser(name) {
            self.typing = Typing::Json;
        }
        if !filters::is_filter(name) {
            return Err(self.refuse(filter.span(), &format!("there is no filter `{name}`")));
        }
        self.arguments(&filter.args, position)
    }

    fn test(&mut self, test: &'a Spanned<ast::Test<'a>>, position: Position) -> Result<(), Error> {
        self.refuse_among_constants(test.span(), position)?;
        self.expression(&test.expr, position)?;
        let name = exceptions::first_segment(test.name);
        if !filters::is_test(name) && !exceptions::is_tolerated_test(name) {
            return Err(self.refuse(test.span(), &format!("there is no test `{name}`")));
        }
        self.arguments(&test.args, position)
    }

    fn call(&mut self, call: &'a Spanned<ast::Call<'a>>, position: Position) -> Result<(), Error> {
        match &call.expr {
            callee if exceptions::is_parenthesized(callee, self.tags) => self.expression(callee, position)?,
            Expr::GetAttr(method) => {
                let message = format!("`{}()`: methods are not available; use a filter", method.name);
                return Err(self.refuse(call.span(), &message));
            }
            Expr::Var(function) if !exceptions::is_keyword(function.id) => {
                if function.id != "range" || self.locals.contains(&function.id) {
                    return Err(self.refuse(call.span(), &format!("there is no function `{}`", function.id)));
                }
                self.refuse_among_constants(call.span(), position)?;
            }
            callee => self.expression(callee, position)?,
        }
        self.arguments(&call.args, position)
    }

    fn arguments(&mut self, arguments: &'a [CallArg<'a>], position: Position) -> Result<(), Error> {
        for argument in arguments {
            match argument {
                CallArg::Pos(value) | CallArg::Kwarg(_, value) => self.expression(value, position)?,
                CallArg::PosSplat(value) | CallArg::KwargSplat(value) => {
                    return Err(self.refuse(value.span(), NO_ARITHMETIC));
                }
            }
        }
        Ok(())
    }

    fn list(&mut self, list: &'a Spanned<ast::List<'a>>, position: Position) -> Result<(), Error> {
        let mut items = self.position_of_items(list.span(), position);
        if items == Position::Constant && exceptions::is_single_item_for_test(list, self.tags) {
            items = position.of_operands();
        }
        self.expressions(&list.items, items)
    }

    fn map(&mut self, map: &'a Spanned<ast::Map<'a>>, position: Position) -> Result<(), Error> {
        let values = self.position_of_items(map.span(), position);
        // The engine compares keys while it builds the map, before any filter can stop it.
        self.expressions(&map.keys, values.of_operands())?;
        self.expressions(&map.values, values)
    }

    /// The position of the items of a list, tuple or map that is written out.
    fn position_of_items(&self, literal: Span, position: Position) -> Position {
        match position {
            Position::Consumed => Position::Consumed,
            Position::Plain if exceptions::is_followed_by_consumer(literal, self.tags) => Position::Consumed,
            Position::Plain | Position::Constant => Position::Constant,
        }
    }

    fn refuse_among_constants(&self, node: Span, position: Position) -> Result<(), Error> {
        if position == Position::Constant {
            return Err(self.refuse(node, ONLY_CONSTANTS));
        }
        Ok(())
    }

    fn refuse(&self, node: Span, message: &str) -> Error {
        at_line(Some(self.tags.lines(node).first.into()), message)
    }
}
