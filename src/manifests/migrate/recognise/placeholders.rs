//! Finds the recipe of a key that has placeholders of argocd-vault-plugin. Each placeholder becomes a reference to a
//! Vault source.

use crate::{
    api::check_vault_path,
    manifests::{
        encoding::text_from_base64,
        migrate::{
            options::Mode,
            recipe::{Filter, Piece, Recipe, Reference, piece_field},
            secrets::{Secret, SecretKey},
            sensitive::SensitiveValues,
            sources::Sources,
        },
        placeholder::{Placeholder, Segment, VaultPlugin},
        report::Report,
        secret::Section,
    },
};

/// How the text with the placeholders is written in the manifest. The plugin also looks inside base64, and then
/// encodes its result again.
#[derive(Clone, Copy)]
enum Written {
    Plain,
    InBase64,
}

/// An error names what a SecretSource has no equivalent for.
pub fn find_recipe(
    secret: &Secret,
    key: &SecretKey,
    sensitive: &SensitiveValues,
    sources: &mut Sources,
    report: &mut Report,
) -> Result<Recipe, String> {
    let plugin = VaultPlugin::for_object(secret.object);
    let decoded = text_from_base64(key.entry.text);
    let (segments, written) = match decoded.as_deref().and_then(|text| plugin.split(text)) {
        Some(segments) => (segments, Written::InBase64),
        None => (plugin.split(key.entry.text).unwrap_or_default(), Written::Plain),
    };

    let is_literal = key.mode == Mode::Literal;
    let mut pieces = Vec::new();
    let mut has_stored_text = false;
    for (index, segment) in segments.into_iter().enumerate() {
        pieces.push(match segment {
            Segment::Placeholder(placeholder) => Piece::Reference(to_reference(&placeholder, sources)?),
            // Values that were decrypted for the render can stand beside a placeholder.
            Segment::Text(text) if !is_literal && sensitive.is_revealed_by(text) => {
                has_stored_text = true;
                Piece::Reference(sources.store(secret, &piece_field(key.name, index + 1), text.as_bytes()))
            }
            Segment::Text(text) => Piece::Text(text.into()),
        });
    }
    let recipe = with_encoding(pieces, key.entry.section, written)?;

    let mut note = |message| report.note_at(secret.object, &key.entry.field, message);
    if uses_indent(&recipe) {
        note("`indent` keeps blank lines and each line's own indentation, which the plugin dropped");
    }
    if has_stored_text {
        note(
            "the text beside a placeholder seems to hold a secret, so it goes to Vault; --literal keeps it in the \
             template",
        );
    } else if !is_literal && has_words(&recipe) {
        note("the text beside its placeholders is copied into the template; see that it holds no secret");
    }
    if plugin.is_enabled("remove-missing") {
        let message = "remove-missing has no equivalent: take keys that Vault lacks out of the SecretSource";
        report.note_at(secret.object, "metadata.annotations", message);
    }
    Ok(recipe)
}

/// Makes a recipe that gives the value which a Pod saw after the plugin had run. Where a lone placeholder ends with a
/// base64 modifier, it avoids a template by cancelling the filter or by turning it into `decode`.
fn with_encoding(pieces: Vec<Piece>, section: Section, written: Written) -> Result<Recipe, String> {
    let mut recipe = Recipe { pieces, decode: None };
    match (section, written) {
        // The pieces give the value itself.
        (Section::StringData, Written::Plain) | (Section::Data, Written::InBase64) => {
            let was_decoding = pop_last_filter(&mut recipe, &Filter::Base64Decode);
            Ok(if was_decoding { recipe.decoded_from_base64() } else { recipe })
        }
        // The pieces stand where `data` needs base64, so the value is what they decode to.
        (Section::Data, Written::Plain) => {
            let was_encoding = pop_last_filter(&mut recipe, &Filter::Base64Encode);
            Ok(if was_encoding { recipe } else { recipe.decoded_from_base64() })
        }
        // Nothing decodes `stringData`, so the value is the base64 of the pieces.
        (Section::StringData, Written::InBase64) => match recipe.pieces.as_slice() {
            [Piece::Reference(only)] => Ok(Recipe::reference(only.with_filter(Filter::Base64Encode))),
            _ => Err("holds base64 of a text with placeholders; put that text in data".into()),
        },
    }
}

/// If the recipe is one reference whose last filter is `filter`, removes that filter and returns true.
fn pop_last_filter(recipe: &mut Recipe, filter: &Filter) -> bool {
    let [Piece::Reference(only)] = recipe.pieces.as_mut_slice() else { return false };
    only.filters.pop_if(|last| last == filter).is_some()
}

fn uses_indent(recipe: &Recipe) -> bool {
    recipe.references().flat_map(|reference| &reference.filters).any(|filter| matches!(filter, Filter::Indent(_)))
}

fn has_words(recipe: &Recipe) -> bool {
    recipe.pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains(char::is_alphanumeric)))
}

fn to_reference(placeholder: &Placeholder, sources: &mut Sources) -> Result<Reference, String> {
    let Placeholder { path, key, version, modifiers } = placeholder;
    if is_markup_tag(key) {
        let why = "has markup where the plugin would see a placeholder; if the plugin has run, use the manifests from \
                   before it";
        return Err(why.into());
    }
    check_vault_path(path).map_err(|why| format!("has a placeholder whose path {why}"))?;
    let version = version.map(str::parse).transpose().map_err(|_| "has a placeholder whose version is no number")?;
    let filters = modifiers.iter().map(|modifier| to_filter(modifier)).collect::<Result<_, _>>()?;

    let last_segment = path.rsplit('/').next().unwrap_or_default();
    let name_hint = match version {
        Some(version) => format!("{last_segment}_v{version}"),
        None => last_segment.into(),
    };
    let source = sources.vault_source(path.clone(), version, &name_hint);
    Ok(Reference { filters, ..Reference::new(source, key) })
}

/// Whether the text between two angle brackets is an XML or HTML tag, such as `</a>`, `<?xml ...>` or `<a b="c">`.
fn is_markup_tag(inside: &str) -> bool {
    inside.starts_with(['/', '?', '!']) || inside.ends_with('/') || inside.contains('=')
}

fn to_filter(modifier: &str) -> Result<Filter, String> {
    let words: Vec<_> = modifier.split_whitespace().collect();
    match words.as_slice() {
        ["base64encode"] => Ok(Filter::Base64Encode),
        ["base64decode"] => Ok(Filter::Base64Decode),
        ["indent", width] if width.parse::<u8>().is_ok() => Ok(Filter::Indent(width.trim_start_matches('+').into())),
        _ => {
            let name = words.first().copied().unwrap_or_default();
            Err(format!(
                "uses the modifier `{name:.40}`, which has no equivalent; store its result in Vault as a key of its own"
            ))
        }
    }
}
