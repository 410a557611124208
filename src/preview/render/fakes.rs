//! Makes generated values visibly fake, so that nobody takes a rendering for a Secret to use.

use crate::{
    api::{PREVIOUS, VALUE},
    material::{Encoding, Fields, Hidden, PasswordShape, encode_base64},
    model::{Fault, Observed, Stored},
    preview::stand_ins::ThrowawayCa,
};

/// Any number of these is also valid base64.
const FAKE: &str = "FAKE";
/// It has the form of a version 4 UUID.
const FAKE_UUID: &str = "00000000-0000-4000-8000-000000000000";
/// Something shorter could be there by chance.
const SHORTEST_MASKED: usize = 8;

pub fn password(source: &str, shape: &PasswordShape) -> Fields {
    let text = |suffix: &str| match *shape {
        PasswordShape::Characters { .. } => format!("fake-{source}{suffix}"),
        PasswordShape::Bytes { encoding: Encoding::Uuid, .. } => FAKE_UUID.into(),
        // A spec may decode these.
        PasswordShape::Bytes { length, .. } => FAKE.repeat(length.div_ceil(3) as usize),
    };
    [(VALUE.into(), Hidden::new(text(""))), (PREVIOUS.into(), Hidden::new(text("-previous")))].into()
}

/// Hides the keys and certificates that a run has generated. It goes line by line, so it also finds them where a
/// template has indented or quoted them.
pub struct Mask(Vec<Replacement>);

struct Replacement {
    real: String,
    fake: String,
}

impl Mask {
    pub fn new(observed: &Observed, ca: &ThrowawayCa) -> Result<Self, Fault> {
        let mut generated: Vec<_> = ca.fields()?.into_values().collect();
        if let Stored::Found { state, .. } = &observed.state {
            let is_made_here = |name: &str| observed.spec.sources.get(name).is_some_and(|source| source.is_made_here());
            let roots = state.authorities.iter().filter(|(name, _)| is_made_here(name));
            let roots = roots.map(|(_, authority)| &authority.active.pair);
            for pair in roots.chain(state.issued.values().map(|issued| &issued.pair)) {
                generated.push(pair.chain.text());
                generated.extend(pair.key.clone());
            }
            generated.extend(state.keys.values().flat_map(|fields| fields.values().cloned()));
        }
        Ok(Self::of(generated.iter().filter_map(|text| str::from_utf8(text.expose()).ok())))
    }

    fn of<'t>(texts: impl Iterator<Item = &'t str>) -> Self {
        let mut all = Vec::new();
        for text in texts {
            let is_base64 =
                |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
            let words = text.split_whitespace().filter(|word| word.len() >= SHORTEST_MASKED).filter(is_base64);
            let fake = |word: &str| FAKE.chars().cycle().take(word.len()).collect();
            let own = Self(words.map(|word| Replacement { real: word.into(), fake: fake(word) }).collect());
            let encoded = encode_base64(own.apply(text).as_bytes());
            all.push(Replacement { real: encode_base64(text.as_bytes()), fake: encoded });
            all.extend(own.0);
        }
        Self(all)
    }

    pub fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, each| text.replace(&each.real, &each.fake))
    }
}
