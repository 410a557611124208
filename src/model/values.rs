//! The values of one source.

use serde::{Deserialize, Serialize};

use crate::material::Fields;

/// Each field holds the text that its provider sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values {
    pub fields: Fields,
    /// Keys whose value is `null`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
}

impl From<Fields> for Values {
    fn from(fields: Fields) -> Self {
        Self { fields, nulls: Vec::new() }
    }
}
