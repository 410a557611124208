//! The filters that read or write JSON, YAML and `.env` files. Each takes fuel for its work, and stops at the size limit.

mod dotenv;
mod from_json;
mod from_yaml;
mod to_json;
mod to_yaml;

use minijinja::Error;

pub use self::{
    dotenv::dotenv,
    from_json::{compact_json, fromjson},
    from_yaml::fromyaml,
    to_json::tojson,
    to_yaml::toyaml,
};
use super::errors::refusal;

/// Of the lists and maps in YAML that is read or written.
const MAX_DEPTH: usize = 32;

fn too_deep() -> Error {
    refusal(format!("YAML is past the limit of {MAX_DEPTH} nested lists and maps"))
}

fn json_string(text: &str) -> Result<String, Error> {
    serde_json::to_string(text).map_err(|_| refusal("a value has no JSON form"))
}
