//! Rewrites a compiled template so that each instruction to which types matter gets its operands converted.
//!
//! A conversion is a function that takes the operands from the engine's stack and puts others in their place. The
//! engine's own instruction then runs unchanged. Operands that hold no JSON give the same result as without it.

use std::sync::Arc;

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::{Enumerator, Object, ObjectRepr, Rest, ValueKind};
use minijinja::{Environment, Error, State, Value};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::compare::{are_equal, is_list, ordered};
use super::parts::open;
use super::value::{is_json, is_null, is_plain_text, is_true, json_text, number};
use crate::template::context::Rendering;
use crate::template::errors::refusal;

/// A conversion takes at least two steps, so one step of the template becomes three.
pub const STEPS_PER_STEP: u64 = 3;

/// No template can spell the name of one.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(prefix = "$")]
enum Conversion {
    Condition,
    Container,
    Index,
    Slice,
    Equality,
    Order,
    Membership,
    Sign,
    Arithmetic,
}

/// For `==`, `!=`, `<`, `<=`, `>`, `>=`, `in` and `not in` within a chain such as `1 < n < 9`. The engine does not
/// export its type for these operators, so they go by their place in it.
const CHAINED_COMPARISONS: [Conversion; 8] = {
    use Conversion::{Equality, Membership, Order};
    [Equality, Equality, Order, Order, Order, Order, Membership, Membership]
};

impl Conversion {
    fn before(instruction: &Instruction<'_>) -> Option<Self> {
        use Instruction as I;
        match instruction {
            I::JumpIfFalse(_) | I::Not => Some(Self::Condition),
            I::GetAttr(_) | I::PushLoop(_) | I::UnpackList(_) => Some(Self::Container),
            I::GetItem => Some(Self::Index),
            I::Slice => Some(Self::Slice),
            I::Eq | I::Ne => Some(Self::Equality),
            I::Lt | I::Lte | I::Gt | I::Gte => Some(Self::Order),
            I::In => Some(Self::Membership),
            I::CompareAndPreserve(operator) => CHAINED_COMPARISONS.get(*operator as usize).copied(),
            I::Neg => Some(Self::Sign),
            I::Sub | I::Div | I::IntDiv | I::Rem => Some(Self::Arithmetic),
            _ => None,
        }
    }

    fn operand_count(self) -> u16 {
        match self {
            Self::Condition | Self::Container | Self::Sign => 1,
            Self::Index | Self::Equality | Self::Order | Self::Membership | Self::Arithmetic => 2,
            Self::Slice => 4,
        }
    }

    fn instructions(self) -> [Instruction<'static>; 2] {
        let count = self.operand_count();
        [Instruction::CallFunction(self.into(), Some(count)), Instruction::UnpackList(count.into())]
    }

    fn apply(self, state: &State, operands: &[Value]) -> Result<Vec<Value>, Error> {
        Ok(match (self, operands) {
            (Self::Condition, [value]) if is_json(value) => vec![Value::from(is_true(value))],
            (Self::Container, [value]) => vec![open(state, value)?],
            (Self::Index, [container, key]) => {
                let container = open(state, container)?;
                // The keys of JSON are text, but a map that the template spells out may have numbers.
                let is_by_text =
                    container.kind() == ValueKind::Map && (!is_json(key) || !container.get_item(key)?.is_undefined());
                vec![container, if is_by_text { key.clone() } else { number(key) }]
            }
            (Self::Slice, [value, start, stop, _]) if strips_brackets(state, value, start, stop)? => operands.to_vec(),
            (Self::Slice, [list, start, stop, step]) => {
                vec![open(state, list)?, number(start), number(stop), step.clone()]
            }
            // The engine finds any value equal to itself. An undefined one is left for it to refuse.
            (Self::Equality, [left, right]) if !left.is_undefined() && are_equal(state, left, right)? => {
                vec![right.clone(), right.clone()]
            }
            (Self::Order, [left, right]) => ordered(left.clone(), right.clone())?.into(),
            (Self::Membership, [sought, container]) if !sought.is_undefined() => {
                match contains(state, container, sought)? {
                    // The engine looks for `true` in a list that holds only the answer.
                    Some(answer) => vec![Value::from(true), Value::from(vec![Value::from(answer)])],
                    None => operands.to_vec(),
                }
            }
            (Self::Sign | Self::Arithmetic, _) => operands.iter().map(number).collect(),
            _ => operands.to_vec(),
        })
    }
}

/// Whether a slice cuts both ends off a whole field, as `v.ports[1:-1]` does. That is how templates written for version
/// 0.1 strip the brackets of a list, so it cuts the text.
fn strips_brackets(state: &State, value: &Value, start: &Value, stop: &Value) -> Result<bool, Error> {
    let Some(text) = json_text(value) else { return Ok(false) };
    let cuts_both_ends = start.as_i64().is_some_and(|start| start > 0) && stop.as_i64().is_some_and(|stop| stop < 0);
    Ok(cuts_both_ends && Rendering::of(state)?.is_field(text))
}

/// `None` where the container is no list or map, which is for the engine to search or refuse.
fn contains(state: &State, container: &Value, sought: &Value) -> Result<Option<bool>, Error> {
    if is_null(container) {
        return Err(refusal("`in` got a null to search; give it a default"));
    }
    // A piece of JSON with its quotes, as in `'"a"' in v.hosts`, is looked for in the text.
    let is_piece_of_json = is_plain_text(sought) && sought.as_str().is_some_and(|text| text.starts_with('"'));
    if is_piece_of_json && json_text(container).is_some() {
        return Ok(None);
    }
    let opened = open(state, container)?;
    if opened.kind() == ValueKind::Map {
        let value = opened.get_item(sought)?;
        // A source lists no field that is null.
        return Ok(Some(!value.is_undefined() && (is_json(container) || !is_null(&value))));
    }
    if !is_list(&opened) {
        return Ok(None);
    }
    for item in opened.try_iter()? {
        if are_equal(state, &item, sought)? {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

/// What a conversion returns. The engine would charge for one of its own lists, although nothing new was made.
#[derive(Debug)]
struct Operands(Vec<Value>);

impl Object for Operands {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    /// Unpacking leaves the first item on top of the stack, where the last operand belongs.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().rev().cloned().collect())
    }
}

pub fn install(environment: &mut Environment<'static>) {
    for conversion in Conversion::iter() {
        environment.add_function(<&str>::from(conversion), move |state: &State, operands: Rest<Value>| {
            conversion.apply(state, &operands).map(|converted| Value::from_object(Operands(converted)))
        });
    }
}

pub fn with_conversions<'a>(original: &Instructions<'a>) -> Instructions<'a> {
    let replacements: Vec<_> = (0..).map_while(|index| original.get(index)).map(replacement).collect();
    // Where each instruction now starts. A jump may also lead to the end.
    let mut starts = vec![0];
    let mut length = 0;
    for replacement in &replacements {
        length += replacement.len() as u32;
        starts.push(length);
    }

    let mut rewritten = Instructions::new(original.name(), original.source());
    for (index, replacement) in (0..).zip(replacements) {
        let line = original.get_line(index).and_then(|line| u16::try_from(line).ok()).unwrap_or(1);
        for mut instruction in replacement {
            if let Instruction::Jump(target) | Instruction::JumpIfFalse(target) | Instruction::Iterate(target) =
                &mut instruction
            {
                *target = starts.get(*target as usize).copied().unwrap_or(length);
            }
            rewritten.add_with_line(instruction, line);
        }
    }
    rewritten
}

fn replacement<'a>(instruction: &Instruction<'a>) -> Vec<Instruction<'a>> {
    use Instruction as I;
    let [call, unpack] = Conversion::Condition.instructions();
    match instruction {
        // `and` and `or` give one of their operands, so they test a copy and keep the value.
        I::JumpIfFalseOrPop(target) => vec![I::DupTop, call, unpack, I::JumpIfFalse(*target), I::DiscardTop],
        I::JumpIfTrueOrPop(target) => vec![I::DupTop, call, unpack, I::Not, I::JumpIfFalse(*target), I::DiscardTop],
        _ => {
            let mut instructions = Conversion::before(instruction).map_or(Vec::new(), |it| it.instructions().into());
            instructions.push(instruction.clone());
            instructions
        }
    }
}
