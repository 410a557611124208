//! `value`: fixed text.

use super::{Encoding, Gap, KeyContext, Read};
use crate::{material::Hidden, model::Observed};

pub struct Literal<'a> {
    pub text: &'a str,
}

impl<'a> Encoding<'a> for Literal<'a> {
    fn reads(&self, _: &'a Observed) -> Vec<Read<'a>> {
        Vec::new()
    }

    fn value(&self, _: &mut KeyContext) -> Result<Hidden, Gap> {
        Ok(Hidden::new(self.text))
    }
}
