//! Handles `--fix` and `--keep`, which name one field of one object as `KIND/NAME:PATH`.

use serde_json::Value;

use crate::manifests::{Object, json_patch::FieldPatch};

pub fn field_name(object: &Object, path: &str) -> String {
    format!("{}/{}:{path}", object.kind(), object.name())
}

/// Returns the objects that have the field, each with the field's path. Objects in several namespaces can share a name.
pub fn find_field<'a, 'n>(name: &'n str, render: &'a [Object]) -> Result<Vec<(&'a Object, &'n str)>, &'static str> {
    if !name.split_once('/').is_some_and(|(_kind, rest)| rest.contains(':')) {
        return Err("write it as KIND/NAME:PATH");
    }
    let with_path = render.iter().filter_map(|object| Some((object, name.strip_prefix(&field_name(object, ""))?)));
    let found: Vec<_> = with_path.filter(|(object, path)| object.root.at_path(path).text().is_some()).collect();
    if found.is_empty() { Err("the render has no such field") } else { Ok(found) }
}

/// Makes the patches for one `--fix`, which is `FIELD=VALUE` to set a field, or `FIELD` to remove it.
pub fn fix_patches<'a>(fix: &str, render: &'a [Object]) -> Result<Vec<FieldPatch<'a>>, String> {
    let (name, text) = fix.split_once('=').map_or((fix, None), |(name, text)| (name, Some(text)));
    let refuse = |why| format!("--fix {name}: {why}");
    let mut patches = Vec::new();
    for (object, path) in find_field(name, render).map_err(refuse)? {
        if object.is_secret() {
            return Err(refuse("a Secret's keys take --generate or --literal"));
        }
        if text.is_none() && path.ends_with(']') {
            return Err(refuse("an item of a list cannot be removed; give it a value, as in FIELD=VALUE"));
        }
        let was_text = object.root.at_path(path).to_json().is_string();
        let typed = |text: &str| serde_json::from_str(text).ok().filter(|_| !was_text).unwrap_or(Value::from(text));
        patches.push(FieldPatch { object, path: path.into(), value: text.map(typed) });
    }
    Ok(patches)
}
