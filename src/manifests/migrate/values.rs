//! A recipe for each key: its value is cut into parts until each part has a source.

use super::{
    Report,
    parts::{Part, cut},
    pki::Pki,
    random,
    slots::{Mode, Sample, Secret, Slot},
    sources::{Known, Piece, Recipe, Reference, Sources},
    telltale::{SHORTEST_KNOWN, find_password, sounds_secret},
};
use crate::{
    api::{Alphabet, PasswordSource, Source, VALUE},
    manifests::{
        encoding::decode_embedded_base64, encoding::hex_digests, encoding::looks_like_digest, encoding::to_base64,
        encoding::url_encode, search::find, search::find_word,
    },
    material::{Hidden, find_bcrypt},
};

/// Each try of a password takes as long as the hash's cost says.
const BCRYPT_TRIES: usize = 256;

pub struct Cutter<'x, 'o> {
    pub secret: &'x Secret<'x>,
    pub slot: &'x Slot<'x>,
    pub pki: &'x Pki,
    pub sources: &'x mut Sources<'o>,
    pub report: &'x mut Report,
    /// The value holds a hash that differs only by its salt.
    pub is_salted: bool,
}

const UNKNOWN: &str = "differs between the renders, but is no password, key or certificate that migrate knows; fix it in the chart's values, or name it with --generate or --literal";

impl Cutter<'_, '_> {
    pub fn recipe(&mut self) -> Result<Recipe, &'static str> {
        let recipe = self.find()?;
        if self.is_salted {
            let is_own = |to: &&Reference| to.field.starts_with(self.slot.key) && to.filters.is_empty();
            self.sources.salted.extend(recipe.references().filter(is_own).cloned());
        }
        Ok(recipe)
    }

    /// The source of an equal value. Equal text that does not vary may be chance, as when user and password are alike.
    fn shared(&mut self) -> Option<Reference> {
        let (value, mode) = (&self.slot.value, self.slot.mode);
        if value.a.is_empty() || mode == Mode::Literal && !value.varies() {
            return None;
        }
        let equal = |generated: bool| {
            let mut known = self.visible().filter(|known| known.namespace.is_none() == generated);
            known.find(|known| known.value == *value).map(|known| known.reference.clone())
        };
        let (generated, stored) = (equal(true), equal(false));
        match generated {
            Some(_) if value.varies() || mode == Mode::Generate || sounds_secret(self.slot.key) => generated,
            _ if mode == Mode::Generate => None,
            _ => self.as_before().or(stored),
        }
    }

    /// By a later run the values may be dummies, which say nothing about what Vault holds where.
    fn as_before(&mut self) -> Option<Reference> {
        let (value, folder) = (&self.slot.value, self.sources.folder(self.secret));
        let (path, field) = self.slot.was_at.clone().filter(|_| !value.varies())?;
        let is_home = path.strip_prefix(&folder)? == self.secret.object.name() && field == self.slot.key;
        let reference = Reference::new(self.sources.vault(path, None, "vault"), &field);
        let text = Hidden::new(as_text(&value.a));
        let stored = self.sources.drafts.get_mut(reference.source)?.stored.entry(field).or_insert(text.clone());
        if *stored != text {
            *stored = if is_home { text } else { stored.clone() };
            self.note("goes on sharing a Vault field with another key, although they differ now; if they must, edit the Component's `field` first");
        }
        self.remember(value, &reference);
        Some(reference)
    }

    fn remember(&mut self, value: &Sample, reference: &Reference) {
        let namespace = Some(self.secret.namespace.into());
        self.sources.known.push(Known { value: value.clone(), reference: reference.clone(), namespace });
    }

    fn find(&mut self) -> Result<Recipe, &'static str> {
        let (value, mode) = (&self.slot.value, self.slot.mode);
        if value.a.is_empty() && value.b.is_empty() && mode != Mode::Generate {
            return Ok(Recipe::default());
        }
        if let Some(reference) = self.shared().or_else(|| self.pki.public(&value.a)) {
            return Ok(self.whole(reference));
        }
        let mut parts = vec![Part::Raw(value.clone())];
        self.cut_pem(&mut parts)?;
        self.cut_hashes(&mut parts);
        self.cut_known(&mut parts);
        let is_chosen =
            |known: &&Known| known.namespace.is_none() && !known.value.varies() && !known.value.a.is_empty();
        let remains = |known: &Known| {
            parts.iter().any(|part| matches!(part, Part::Raw(text) if find_word(&text.a, &known.value.a).is_some()))
        };
        if self.visible().filter(is_chosen).any(remains) {
            self.note("has the same text as a value that --generate replaces, but not where a password stands, so that is kept");
        }
        let untouched = matches!(parts.as_slice(), [Part::Raw(_)]);
        match (mode, parts.as_slice()) {
            (_, [Part::Done(reference)]) => Ok(Recipe::of(Piece::Reference(reference.clone()))),
            (Mode::Literal, _) if untouched && !has_fixed_text(value) => Ok(literal(&value.a)),
            (Mode::Generate, _) if untouched && crate::manifests::pem::blocks(&value.a).is_empty() => {
                let settings = if value.varies() { random::settings(value) } else { random::replacement(&value.a) };
                let reference = self.password(settings, value);
                Ok(self.whole(reference))
            }
            (Mode::Generate, _) if untouched => Err("holds PEM that cannot be generated"),
            (_, [Part::Raw(fixed)]) if !fixed.varies() => Ok(self.stored(fixed)),
            _ if self.sources.options.existing && random::is_uuid(&value.a) && untouched => {
                self.note("is a UUID; the live one is kept, but a rotation would not make another");
                let reference = self.password(PasswordSource::default(), value);
                Ok(self.whole(reference))
            }
            _ => self.composed(parts),
        }
    }

    fn note(&mut self, message: &str) {
        self.report.note(self.secret.object, &self.slot.entry.field, message);
    }

    /// Vault holds text, so bytes that are not are stored as base64.
    fn whole(&self, reference: Reference) -> Recipe {
        let stored = self.sources.drafts.get(reference.source).is_some_and(|draft| !draft.source.is_made_here());
        Recipe {
            pieces: vec![Piece::Reference(reference)],
            decode: stored && str::from_utf8(&self.slot.value.a).is_err(),
        }
    }

    fn stored(&mut self, value: &Sample) -> Recipe {
        let reference = self.sources.store(self.secret, None, self.slot.key, as_text(&value.a).as_bytes());
        self.remember(value, &reference);
        self.whole(reference)
    }

    fn password(&mut self, settings: PasswordSource, value: &Sample) -> Reference {
        let reference = Reference::new(self.sources.add(Source::Password(settings), self.slot.key), VALUE);
        self.sources.known.push(Known { value: value.clone(), reference: reference.clone(), namespace: None });
        reference
    }

    fn cut_pem(&self, parts: &mut Vec<Part>) -> Result<(), &'static str> {
        let (first, second) =
            (crate::manifests::pem::blocks(&self.slot.value.a), crate::manifests::pem::blocks(&self.slot.value.b));
        let mut last = None;
        for (a, b) in first.iter().zip(&second) {
            let block = Sample::new(a.text, b.text);
            // A field has its lines at the margin, so it cannot stand in for an indented or escaped block.
            let at_margin = !a.text.contains("\n ") && !a.text.contains("\\n");
            match self.pki.reference(self.secret, self.slot, a).filter(|_| at_margin) {
                Some(_) if last.is_some_and(|last| self.pki.follows(last, a)) => cut(parts, &block, None, find),
                Some(reference) => cut(parts, &block, Some(&reference), find),
                None if block.varies() => return Err(self.pki.refusal(a).unwrap_or(UNKNOWN)),
                None => {}
            }
            last = Some(a);
        }
        let is_space = |part: &Part| matches!(part, Part::Raw(text) if text.a.iter().all(u8::is_ascii_whitespace));
        if !first.is_empty() && parts.iter().filter(|part| !is_space(part)).count() == 1 {
            parts.retain(|part| !is_space(part));
        }
        Ok(())
    }

    fn cut_hashes(&mut self, parts: &mut Vec<Part>) {
        for (a, b) in find_bcrypt(&self.slot.value.a).iter().zip(find_bcrypt(&self.slot.value.b)) {
            let hash = Sample::new(a.expose(), b.expose());
            let text = String::from_utf8_lossy(&hash.a);
            let mut candidates: Vec<_> = self.visible().filter(|known| known.value.a.len() <= 72).collect();
            candidates.sort_by_key(|known| (known.namespace.is_some(), !sounds_secret(&known.reference.field)));
            let fits = |known: &&Known| bcrypt::verify(&known.value.a, &text).unwrap_or(false);
            if let Some(known) = candidates.into_iter().take(BCRYPT_TRIES).find(fits) {
                cut(parts, &hash, Some(&known.reference.clone().through("bcrypt")), find);
            } else if hash.varies() {
                self.note("holds a bcrypt hash of a password that is in no Secret, so the first render's hash is kept");
                self.is_salted = true;
                for part in parts.iter_mut() {
                    if let Part::Raw(text) = part
                        && let Some(at) = find(&text.b, &hash.b)
                    {
                        text.b.splice(at..at + hash.b.len(), hash.a.iter().copied());
                    }
                }
            }
        }
    }

    fn visible(&self) -> impl Iterator<Item = &Known> {
        self.sources.known.iter().filter(|known| known.namespace.as_ref().is_none_or(|ns| ns == self.secret.namespace))
    }

    /// Generated values are followed everywhere. Stored ones are kept out of text that goes to git.
    fn cut_known(&self, parts: &mut Vec<Part>) {
        let mut known: Vec<_> = self.visible().filter(|known| known.value.a.len() >= SHORTEST_KNOWN).collect();
        known.retain(|known| known.namespace.is_none() || self.slot.mode == Mode::Literal);
        known.retain(|known| known.value != self.slot.value || known.value.varies());
        known.sort_by_key(|known| std::cmp::Reverse(known.value.a.len()));
        for Known { value, reference, namespace } in known {
            let search = match namespace {
                _ if value.varies() => find,
                Some(_) => find_word,
                None => find_password,
            };
            cut(parts, value, Some(reference), search);
            for (filter, spell) in [("b64encode", to_base64 as fn(&[u8]) -> String), ("urlencode", url_encode)] {
                let spelled = Sample::new(spell(&value.a), spell(&value.b));
                cut(parts, &spelled, Some(&reference.clone().through(filter)), search);
            }
        }
    }

    /// Whether a text is made from generated material in a way that no template here would follow.
    fn is_derived(&self, text: &[u8]) -> bool {
        let generated = || {
            self.sources.known.iter().filter(|known| known.namespace.is_none() && known.value.a.len() >= SHORTEST_KNOWN)
        };
        let holds = |inner: &[u8]| {
            find(inner, b"-----BEGIN ").is_some() || generated().any(|known| find(inner, &known.value.a).is_some())
        };
        decode_embedded_base64(text).into_iter().any(|inner| holds(&inner))
            || generated()
                .flat_map(|known| hex_digests(&known.value.a))
                .any(|digest| find(text, digest.as_bytes()).is_some())
    }

    fn composed(&mut self, parts: Vec<Part>) -> Result<Recipe, &'static str> {
        let mut settled = Vec::new();
        for part in parts {
            match part {
                Part::Raw(text) if text.varies() && self.is_derived(&text.a) => {
                    return Err("is an encoding or a digest of other generated material; write its template by hand");
                }
                Part::Raw(text) if text.varies() => settled.extend(self.cut_random(&text)?),
                part => settled.push(part),
            }
        }
        let (mut pieces, mut stored) = (Vec::new(), 0);
        let mut parts = settled.into_iter().peekable();
        while let Some(part) = parts.next() {
            let text = match part {
                Part::Raw(text) => String::from_utf8(text.a).map_err(|_| UNKNOWN)?,
                Part::Done(reference) => {
                    pieces.push(Piece::Reference(reference));
                    continue;
                }
            };
            let before_hash = matches!(parts.peek(), Some(Part::Done(next)) if next.filters == ["bcrypt"]);
            let is_user =
                before_hash && text.trim().strip_suffix(':').is_some_and(|user| !user.contains([':', ' ', '\n']));
            if self.slot.mode == Mode::Literal || is_user || text.chars().filter(|c| c.is_alphanumeric()).count() <= 1 {
                pieces.push(Piece::Text(text));
            } else {
                // It may hold other secrets, for all that can be seen here.
                stored += 1;
                let field = format!("{}.{stored}", self.slot.key);
                pieces.push(Piece::Reference(self.sources.store(self.secret, None, &field, text.as_bytes())));
                self.note("the text around its generated parts goes to Vault; if that is no secret, --literal keeps it in the template");
            }
        }
        Ok(Recipe { pieces, decode: false })
    }

    fn cut_random(&mut self, text: &Sample) -> Result<Vec<Part>, &'static str> {
        let slice = |range: std::ops::Range<usize>| Some(Sample::new(text.a.get(range.clone())?, text.b.get(range)?));
        let (mut parts, mut done) = (Vec::new(), 0);
        for range in random::parts(text).ok_or(UNKNOWN)? {
            parts.extend(slice(done..range.start).map(Part::Raw));
            done = range.end;
            let value = slice(range).ok_or(UNKNOWN)?;
            if random::has_fixed_end(&value) {
                return Err(
                    "is random but for a fixed start or end, so it may be made from another value; write its template by hand, or name it with --generate",
                );
            } else if str::from_utf8(&value.a).is_ok_and(looks_like_digest) {
                self.note("is taken for random hex; if it is a digest of another value, the two will not match");
            }
            let again =
                self.sources.known.iter().find(|known| known.value == value).map(|known| known.reference.clone());
            let settings = match random::is_uuid(&text.a) {
                true => PasswordSource { alphabet: Some(Alphabet::Hex), characters: None, ..random::settings(&value) },
                false => random::settings(&value),
            };
            parts.push(Part::Done(again.unwrap_or_else(|| self.password(settings, &value))));
        }
        parts.extend(slice(done..text.a.len()).map(Part::Raw));
        parts.retain(|part| !matches!(part, Part::Raw(text) if text.a.is_empty()));
        Ok(parts)
    }
}

/// Whether a value is text around random parts. `--literal` then speaks of the text, and the parts stay secret.
fn has_fixed_text(value: &Sample) -> bool {
    let random = random::parts(value).filter(|_| value.varies() && !random::is_uuid(&value.a)).unwrap_or_default();
    (1..value.a.len()).contains(&random.iter().map(ExactSizeIterator::len).sum())
}

fn as_text(value: &[u8]) -> String {
    String::from_utf8(value.into()).unwrap_or_else(|_| to_base64(value))
}

fn literal(value: &[u8]) -> Recipe {
    match str::from_utf8(value) {
        Ok(text) => Recipe::of(Piece::Text(text.into())),
        Err(_) => Recipe { pieces: vec![Piece::Text(to_base64(value))], decode: true },
    }
}
