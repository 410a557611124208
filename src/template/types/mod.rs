//! JSON's types in templates.
//!
//! A provider may hold booleans, numbers, lists and maps. To the engine each of them is the text that the provider
//! sent, with a tag that says "this is JSON". So it prints, joins with `~`, passes through text filters and compares
//! with a string exactly as that text does, and `2.50` keeps its zero.
//!
//! The tag counts only where a type gives an operation its meaning: in conditions, loops, attributes, indexes,
//! comparisons, arithmetic, tests and list filters. The engine has no hook for most of those, so [`program`] puts a
//! conversion in front of each such instruction.

mod compare;
pub mod filters;
mod parts;
pub mod program;
mod value;

pub use self::parts::{Opened, of_json, open};
pub use self::value::{Null, address, is_json, is_null, json};
