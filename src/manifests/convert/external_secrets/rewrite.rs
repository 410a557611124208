//! Converts the `rewrite` of an entry of `dataFrom`, if all that it does is to put a prefix before each key.

use crate::manifests::convert::{obstacle::Obstacle, setting::Setting};

/// These patterns capture a whole key.
const WHOLE_KEY: [&str; 5] = ["(.*)", "^(.*)", "^(.*)$", "(.+)", "^(.+)$"];

/// The prefix is empty if there is no rewrite.
pub fn prefix<'a>(rewrite: &Setting<'a>) -> Result<&'a str, Obstacle> {
    let prefix = match &rewrite.items()[..] {
        [] => Some(""),
        [operation] => {
            operation.allow_only(&["regexp"])?;
            prefix_of(&operation.get("regexp"))
        }
        _ => None,
    };
    prefix.ok_or_else(|| rewrite.obstacle("does more than add a prefix; list the keys under `data`"))
}

fn prefix_of<'a>(regexp: &Setting<'a>) -> Option<&'a str> {
    let target = regexp.get("target").text()?;
    let prefix = match regexp.get("source").text()? {
        "^" => target,
        source if WHOLE_KEY.contains(&source) => target.strip_suffix("$1").or_else(|| target.strip_suffix("${1}"))?,
        _ => return None,
    };
    (!prefix.contains('$')).then_some(prefix)
}
