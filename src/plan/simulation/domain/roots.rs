//! Roots by letter, in the order of their appearance. Each text is parsed once.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use crate::{material::Certificate, model::state::Chain};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root(usize);

pub type Roots = BTreeSet<Root>;

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", ('A'..).nth(self.0).unwrap())
    }
}

#[derive(Clone, PartialEq)]
pub struct Leaf {
    pub chain: Chain,
    /// Where its signatures lead. A chain that leads to no known root has its own top here, which nobody trusts.
    pub root: Root,
}

#[derive(Default)]
pub struct Register {
    roots: Vec<Certificate>,
    bundles: HashMap<Vec<u8>, Roots>,
    leaves: HashMap<Vec<u8>, Leaf>,
}

impl Register {
    pub fn root(&mut self, certificate: &Certificate) -> Root {
        if let Some(place) = self.roots.iter().position(|known| known == certificate) {
            return Root(place);
        }
        self.roots.push(certificate.clone());
        Root(self.roots.len() - 1)
    }

    pub fn bundle(&mut self, text: &[u8]) -> Roots {
        if !self.bundles.contains_key(text) {
            let roots = Certificate::salvage(text).iter().map(|certificate| self.root(certificate)).collect();
            self.bundles.insert(text.into(), roots);
        }
        self.bundles[text].clone()
    }

    pub fn leaf(&mut self, text: &[u8]) -> Leaf {
        if !self.leaves.contains_key(text) {
            let chain = Chain::parse(text).unwrap();
            let top = chain.first().path(&[chain.all(), &self.roots].concat()).pop().unwrap();
            let root = self.root(&top);
            self.leaves.insert(text.into(), Leaf { chain, root });
        }
        self.leaves[text].clone()
    }
}
