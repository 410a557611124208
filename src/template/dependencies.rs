//! Which fields of which sources a template reads.

/// `source.field` or `source["field"]` in a template's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference<'a> {
    pub source: &'a str,
    /// `None` for any other use of the source, which may read every field: `db | items`, `db[name]`.
    pub field: Option<&'a str>,
}

/// One line for each distinct reference: `source.field`, or `source` alone. It is kept for as long as the spec is,
/// and in this form it is hardly longer than the references are in the template.
#[derive(Debug, PartialEq)]
pub struct Dependencies(Box<str>);

impl Dependencies {
    pub fn new<'a>(references: impl Iterator<Item = Reference<'a>>) -> Self {
        let lines = references.map(|Reference { source, field }| match field {
            Some(field) if !field.contains('\n') => format!("{source}.{field}\n"),
            _ => format!("{source}\n"),
        });
        Self(lines.collect::<String>().into())
    }

    pub fn iter(&self) -> impl Iterator<Item = Reference<'_>> {
        self.0.split_terminator('\n').map(|line| match line.split_once('.') {
            Some((source, field)) => Reference { source, field: Some(field) },
            None => Reference { source: line, field: None },
        })
    }

    pub fn contains(&self, source: &str, field: Option<&str>) -> bool {
        self.iter().any(|reference| reference == Reference { source, field })
    }
}
