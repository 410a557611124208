//! Compares what the renders with dummies have shown with the render that has the real values of a SOPS file.

use std::collections::BTreeMap;

use super::SopsValues;
use crate::{
    api::Source,
    manifests::{
        Object,
        encoding::{as_text, to_base64},
        migrate::{
            known::Form,
            leftovers::Patched,
            recipe::{Filter, Piece, Recipe},
            renders::Renders,
            secrets::Secret,
            sources::Sources,
        },
        object::ObjectId,
        report::Report,
        search::find,
        secret,
    },
};

impl SopsValues {
    fn real_objects(&self) -> BTreeMap<ObjectId<'_>, &Object> {
        self.real_render.iter().map(|object| (object.id(), object)).collect()
    }

    /// Takes its recipe from each key to which it would give another value than the chart does.
    pub(in crate::manifests::migrate) fn verify_recipes(
        &self,
        secrets: &mut [Secret],
        sources: &Sources,
        report: &mut Report,
    ) {
        let real_objects = self.real_objects();
        for secret in secrets {
            let real_entries =
                real_objects.get(&secret.object.id()).map(|real| secret::entries(real)).unwrap_or_default();
            let has_same_keys = real_entries.keys().eq(secret.keys.iter().map(|key| &key.name));
            for key in &mut secret.keys {
                let Some(recipe) = key.recipe.as_ref().filter(|_| !key.has_placeholder) else { continue };
                let real = real_entries.get(key.name).and_then(secret::Entry::value).filter(|_| has_same_keys);
                if !real.is_some_and(|real| self.could_give(recipe, &real, sources)) {
                    let message = "is made from the SOPS file in a way that migrate does not know, such as quoting or \
                                   indenting; put the whole value into that file, or write its template by hand";
                    report.problem_at(secret.object, &key.entry.field, message);
                    key.recipe = None;
                }
            }
        }
    }

    /// Whether `value` has the known pieces of the recipe in their order, with other text only for the unknown ones.
    fn could_give(&self, recipe: &Recipe, value: &[u8], sources: &Sources) -> bool {
        let encoded = recipe.decode.map(|_| to_base64(value));
        let mut rest = encoded.as_ref().map_or(value, String::as_bytes);
        let mut may_skip = false;
        for piece in &recipe.pieces {
            let Some(text) = self.real_text(piece, sources) else {
                may_skip = true;
                continue;
            };
            let Some(start) = find(rest, &text).filter(|start| may_skip || *start == 0) else { return false };
            rest = &rest[start + text.len()..];
            may_skip = false;
        }
        may_skip || rest.is_empty()
    }

    /// Returns `None` for a piece that is generated or salted.
    fn real_text(&self, piece: &Piece, sources: &Sources) -> Option<Vec<u8>> {
        let reference = match piece {
            Piece::Text(text) => return Some(text.as_bytes().into()),
            Piece::Reference(reference) => reference,
            Piece::Base64(pieces) => {
                let texts: Option<Vec<_>> = pieces.iter().map(|piece| self.real_text(piece, sources)).collect();
                return Some(to_base64(&texts?.concat()).into());
            }
        };
        let draft = &sources[reference.source];
        let text = match draft.source {
            Source::Sops(_) => as_text(self.decrypted.pointer(&reference.to_pointer())?).into_bytes(),
            _ => draft.to_store.get(&reference.field).filter(|_| !sources.is_salted(reference))?.expose().into(),
        };
        reference.filters.iter().try_fold(text, |text, filter| match filter {
            Filter::Base64Encode => Some(Form::Base64.apply(&text)),
            Filter::UrlEncode => Some(Form::UrlEncoded.apply(&text)),
            Filter::Sha256 => Some(Form::Sha256.apply(&text)),
            Filter::Base64Decode | Filter::Bcrypt | Filter::Indent(_) => None,
        })
    }

    /// Reports what the chart renders in another way for dummies than for the real values, apart from the fields that
    /// vary anyway.
    pub(in crate::manifests::migrate) fn verify_objects(
        &self,
        renders: &Renders,
        patched: &Patched,
        report: &mut Report,
    ) {
        const DIFFERS: &str =
            "depends on a value of the SOPS file, so a dummy changes it; move that value to plain values";
        let mut real_objects = self.real_objects();
        for object in &renders.first {
            let real = real_objects.remove(&object.id());
            if patched.is_gone(object) || renders.versions(object).is_none() {
                continue;
            }
            let Some(real) = real else {
                report.problem(object, DIFFERS);
                continue;
            };
            let varying_paths = renders.varying_paths(object);
            for path in object.root.differences(&real.root).iter().filter(|path| !varying_paths.contains(*path)) {
                report.problem_at(object, path, DIFFERS);
            }
        }
        if renders.not_in_first().is_empty() {
            real_objects.into_values().for_each(|object| report.problem(object, DIFFERS));
        }
    }
}
