//! The text that one entry of `caBundles` asks for.

use std::collections::HashSet;

use super::Footprint;
use crate::material::{Certificate, Hidden};

/// Roots as PEM, each once. Cheap to clone, so that any number of targets can share it.
///
/// Each root is spelled as [`Certificate::pem`] does, so roots are compared by their text and are never parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BundleText {
    pem: Hidden,
    is_complete: bool,
}

impl BundleText {
    pub fn complete(pem: Hidden) -> Self {
        Self { pem, is_complete: true }
    }

    /// A text that lacks the roots of some source, which cannot be read now.
    pub fn incomplete(pem: Hidden) -> Self {
        Self { pem, is_complete: false }
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The PEM block of each root.
    pub fn blocks(&self) -> impl Iterator<Item = &str> {
        str::from_utf8(self.pem.expose()).unwrap_or_default().split_inclusive("-----END CERTIFICATE-----\n")
    }

    /// The same, followed by those of `roots` that it lacks.
    pub fn with<'a>(&self, roots: impl IntoIterator<Item = &'a Certificate>) -> Self {
        Self { pem: self.followed_by(roots.into_iter().map(Certificate::pem)), is_complete: self.is_complete }
    }

    /// The same, followed by those roots of `other` that it lacks. It is complete if both are.
    pub fn joined(&self, other: &Self) -> Self {
        Self { pem: self.followed_by(other.blocks()), is_complete: self.is_complete && other.is_complete }
    }

    /// What a bundle should hold, given what it holds now. An incomplete text only adds, since any root that is there
    /// may have come from the source that cannot be read.
    pub fn final_text(&self, held: &[u8]) -> Hidden {
        if self.is_complete { self.pem.clone() } else { self.with(&Certificate::salvage(held)).pem }
    }

    fn followed_by<'a>(&self, blocks: impl Iterator<Item = &'a str>) -> Hidden {
        let mut blocks = blocks.peekable();
        if blocks.peek().is_none() {
            return self.pem.clone();
        }
        let mut seen: HashSet<_> = self.blocks().collect();
        let mut text = self.pem.expose().to_vec();
        for block in blocks {
            if seen.insert(block) {
                text.extend_from_slice(block.as_bytes());
            }
        }
        Hidden::new(text)
    }
}

impl Footprint for BundleText {
    fn footprint(&self) -> usize {
        self.pem.footprint()
    }
}
