//! Lines of `key=value`, with no quoting. The metadata is in the keys that start with `sops_`.

use super::{METADATA_KEY, syntax_error};
use crate::{
    model::Fault,
    providers::sops::tree::{Entries, Limits, Node},
};

pub fn parse(text: &str) -> Result<Entries, Fault> {
    let (mut entries, mut metadata, mut limits) = (Vec::new(), Vec::new(), Limits::default());
    for (number, line) in (1..).zip(text.split('\n')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        limits.admit(1)?;
        let (key, value) = line.split_once('=').ok_or_else(|| syntax_error("dotenv", number))?;
        let value = Node::text(value.replace("\\n", "\n"));
        match key.strip_prefix("sops_") {
            Some(key) => metadata.push((key.into(), value)),
            None => entries.push((key.into(), value)),
        }
    }
    entries.push((METADATA_KEY.into(), Node::map(metadata)?));
    Ok(entries)
}
