//! The formats in which SOPS writes a file. Each parser reads what SOPS writes, which is less than it accepts.

mod dotenv;
mod ini;
mod json;
mod yaml;

use std::borrow::Cow;

use super::{
    invalid,
    tree::{Entries, Node, too_large},
};
use crate::{api::SopsFormat, model::Fault};

const LARGEST_MIB: usize = 1;
const METADATA_KEY: &str = "sops";

pub struct File {
    pub format: SopsFormat,
    /// Without the metadata. Only YAML can have more than one.
    pub documents: Vec<Entries>,
    /// Empty if there is none. In dotenv and INI, each value has its whole path as its key.
    pub metadata: Entries,
}

pub fn parse(bytes: &[u8], format: Option<SopsFormat>) -> Result<File, Fault> {
    if bytes.len() > LARGEST_MIB << 20 {
        return Err(too_large(&format!("is larger than the limit of {LARGEST_MIB} MiB")));
    }
    let text = str::from_utf8(bytes).map_err(|_| {
        invalid("the file is not text in UTF-8, so sops did not write it; check that it is the encrypted file")
    })?;
    let text = with_unix_line_ends(text.trim_start_matches('\u{feff}'));
    let format = format.unwrap_or_else(|| detect(&text));
    let mut documents = match format {
        SopsFormat::Yaml => yaml::parse(&text)?,
        SopsFormat::Json | SopsFormat::Binary => vec![json::parse(&text)?],
        SopsFormat::Dotenv => vec![dotenv::parse(&text)?],
        SopsFormat::Ini => vec![ini::parse(&text)?],
    };
    // Each document has a copy of the metadata, and the first one counts.
    let copies: Vec<_> = documents.iter_mut().map(take_metadata).collect();
    Ok(File { format, documents, metadata: copies.into_iter().next().unwrap_or_default() })
}

/// Undoes what git or an editor on Windows does to a whole file. A carriage return on only some lines is a value's own.
fn with_unix_line_ends(text: &str) -> Cow<'_, str> {
    let is_converted = text.matches("\r\n").count() == text.matches('\n').count();
    if is_converted { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// A binary file is JSON with one key, and gives the same field if it is taken for that.
fn detect(text: &str) -> SopsFormat {
    if text.trim_start().starts_with('{') {
        SopsFormat::Json
    } else if text.lines().any(|line| line == "[sops]") {
        SopsFormat::Ini
    } else if text
        .lines()
        .any(|line| line.starts_with("sops_") && line.split(':').next().is_some_and(|key| key.contains('=')))
    {
        SopsFormat::Dotenv
    } else {
        SopsFormat::Yaml
    }
}

fn take_metadata(document: &mut Entries) -> Entries {
    let found = document.iter().position(|(key, node)| key == METADATA_KEY && matches!(node, Node::Map(_)));
    match found.map(|place| document.remove(place)) {
        Some((_, Node::Map(metadata))) => metadata,
        _ => Vec::new(),
    }
}

fn syntax_error(format: &str, line: usize) -> Fault {
    invalid(format!(
        "line {line} of the file is not {format} as sops writes it; check that the file is whole, or set format"
    ))
}
