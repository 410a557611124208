//! Which fields of which sources a template reads.

/// `source.field` or `source["field"]` in a template's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference<'a> {
    pub source: &'a str,
    /// `None` for any other use of the source, which may read every field: `db | items`, `db[name]`.
    pub field: Option<&'a str>,
}

/// This is kept for as long as the spec is. As lines of text it is hardly longer than the same names are in the
/// template.
#[derive(Debug, PartialEq)]
pub struct Dependencies {
    /// One line for each distinct reference: `source.field`, or `source` alone.
    references: Box<str>,
    /// One line for each of `Outline::possible_keys`, if any source is used as a whole.
    possible_keys: Box<str>,
}

impl Dependencies {
    pub fn new<'a>(references: impl Iterator<Item = Reference<'a>>, possible_keys: &[String]) -> Self {
        let lines = references.map(|Reference { source, field }| match field {
            Some(field) if !field.contains('\n') => format!("{source}.{field}\n"),
            _ => format!("{source}\n"),
        });
        let mut dependencies = Self { references: lines.collect::<String>().into(), possible_keys: Box::default() };
        if dependencies.iter().any(|reference| reference.field.is_none()) {
            let keys: Vec<_> = possible_keys.iter().map(String::as_str).filter(|key| !key.contains('\n')).collect();
            dependencies.possible_keys = keys.join("\n").into();
        }
        dependencies
    }

    pub fn iter(&self) -> impl Iterator<Item = Reference<'_>> {
        self.references.split_terminator('\n').map(|line| match line.split_once('.') {
            Some((source, field)) => Reference { source, field: Some(field) },
            None => Reference { source: line, field: None },
        })
    }

    pub fn contains(&self, source: &str, field: Option<&str>) -> bool {
        self.iter().any(|reference| reference == Reference { source, field })
    }

    pub fn is_possible_key(&self, field: &str) -> bool {
        self.possible_keys.split_terminator('\n').any(|key| key == field)
    }
}
