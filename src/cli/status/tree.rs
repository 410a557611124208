//! Draws a tree of text with box-drawing characters.

pub struct Tree {
    pub label: String,
    pub children: Vec<Tree>,
}

impl Tree {
    pub fn new(label: impl Into<String>, children: impl IntoIterator<Item = Tree>) -> Self {
        Self { label: label.into(), children: children.into_iter().collect() }
    }

    pub fn leaf(label: String) -> Self {
        Self { label, children: Vec::new() }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.label.clone()];
        for (index, child) in self.children.iter().enumerate() {
            let is_last = index + 1 == self.children.len();
            let (branch, indent) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let mut prefix = branch;
            for line in child.lines() {
                lines.push(format!("{prefix}{line}"));
                prefix = indent;
            }
        }
        lines
    }
}
