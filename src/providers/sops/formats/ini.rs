//! INI in the dialect of Go's package `ini`. Each section is a mapping, and the metadata is the section `sops`.

use super::syntax_error;
use crate::{
    model::Fault,
    providers::sops::tree::{Entries, Limits, Node},
};

/// The name of the section whose keys come before any heading.
const DEFAULT_SECTION: &str = "DEFAULT";
const TRIPLE_QUOTE: &str = r#"""""#;

pub fn parse(text: &str) -> Result<Entries, Fault> {
    let mut sections = vec![(DEFAULT_SECTION, Vec::new())];
    let mut limits = Limits::default();
    let mut lines = (1..).zip(text.split_inclusive('\n'));
    while let Some((number, line)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        limits.admit(2)?;
        let error = || syntax_error("INI", number);
        if let Some(heading) = line.strip_prefix('[') {
            sections.push((heading.rsplit_once(']').ok_or_else(error)?.0, Vec::new()));
            continue;
        }
        let (key, rest) = split_key(line).ok_or_else(error)?;
        let value = read_value(rest, lines.by_ref().map(|(_, line)| line)).ok_or_else(error)?;
        if let Some((_, entries)) = sections.last_mut() {
            entries.push((key.trim().into(), Node::text(value)));
        }
    }
    sections.retain(|(name, entries)| *name != DEFAULT_SECTION || !entries.is_empty());
    sections.into_iter().map(|(name, entries)| Ok((name.into(), Node::map(entries)?))).collect()
}

/// Gives the key, and what follows its `=` or `:`.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let Some(quote) = [TRIPLE_QUOTE, "\"", "`"].into_iter().find(|quote| line.starts_with(quote)) else {
        return line.split_once(['=', ':']);
    };
    let (key, after) = line.strip_prefix(quote)?.split_once(quote)?;
    Some((key, after.split_once(['=', ':'])?.1))
}

/// A value in backticks or triple quotes may go on in the `following` lines.
fn read_value<'t>(rest: &'t str, following: impl Iterator<Item = &'t str>) -> Option<String> {
    let rest = rest.trim_start();
    let Some(quote) = [TRIPLE_QUOTE, "`"].into_iter().find(|quote| rest.starts_with(quote)) else {
        let value = rest.split(['#', ';']).next()?.trim();
        let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
        return Some(inside('"').or_else(|| inside('\'')).unwrap_or(value).into());
    };
    let mut value = String::new();
    for line in std::iter::once(rest.strip_prefix(quote)?).chain(following) {
        if let Some((last, _)) = line.rsplit_once(quote) {
            return Some(value + last);
        }
        value.push_str(line);
    }
    None
}
