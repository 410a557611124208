//! Writes expressions in the language of a SecretSource's templates.
//!
//! Every expression here can take a filter without further brackets.

/// Go escapes these two in all JSON.
pub const ESCAPE_SEPARATORS: &str = r#"replace("\u2028", "\\u2028") | replace("\u2029", "\\u2029")"#;
/// Go escapes these three in JSON unless it is told not to.
pub const ESCAPE_HTML: &str = r#"replace("<", "\\u003c") | replace(">", "\\u003e") | replace("&", "\\u0026")"#;

/// What a part of a Go pipeline stands for.
#[derive(Clone)]
pub enum Operand {
    /// A string that the template spells out.
    Literal(String),
    Number(usize),
    /// An expression for a value that is a string in Go. Here it may still have a JSON type.
    Text(String),
    /// An expression for a value that has its JSON type in Go.
    Typed(String),
    /// An expression that is true when Go takes the value for true. It cannot be printed.
    Condition(String),
    /// The map of values.
    Values,
}

impl Operand {
    /// Returns an expression that prints as the value does in Go.
    pub fn text(&self) -> Result<String, String> {
        match self {
            Self::Literal(text) => Ok(literal(text)),
            Self::Number(number) => Ok(literal(&number.to_string())),
            Self::Text(expression) | Self::Typed(expression) => Ok(expression.clone()),
            Self::Condition(_) => Err("uses a condition as a value".into()),
            Self::Values => Err("uses all values at once".into()),
        }
    }

    /// Like [`Self::text`], for the places where Go would treat another type differently.
    pub fn string(&self) -> Result<String, String> {
        match self {
            Self::Text(expression) => Ok(format!("{expression} | string")),
            Self::Number(_) | Self::Typed(_) => {
                Err("depends on the type of a value, unless `toString` comes first".into())
            }
            _ => self.text(),
        }
    }

    pub fn condition(&self) -> Result<String, String> {
        match self {
            Self::Condition(expression) => Ok(expression.clone()),
            _ => Ok(format!("({} != \"\")", self.string()?)),
        }
    }
}

/// Returns a string literal. Templates read the escapes of JSON.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Returns the expression for a field of a source or of a JSON object.
pub fn field_of(object: &str, key: &str) -> String {
    format!("{object}[{}]", literal(key))
}

/// Returns a template that prints all fields of a source as Go's JSON encoder does, but for those that are `null`.
/// `tojson` alone would make a string of each field.
pub fn json_object(source: &str) -> String {
    let value = "{{ value | tojson if value is string else value }}";
    let entry = format!(r#"{{{{ "" if loop.first else "," }}}}{{{{ key | tojson }}}}:{value}"#);
    let entries = format!("{{% for key, value in {source} | items %}}{entry}{{% endfor %}}");
    format!(r#"{{% filter {ESCAPE_HTML} | {ESCAPE_SEPARATORS} %}}{{{{ "{{" }}}}{entries}}}{{% endfilter %}}"#)
}
