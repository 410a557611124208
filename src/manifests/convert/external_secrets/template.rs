//! Gives the Secret its keys, type, labels and annotations, as `target.template` says.

use std::collections::BTreeMap;

use super::{fetch::Fetched, request::Request};
use crate::manifests::convert::{
    go_template::{Data, field_of, translate_key},
    obstacle::Obstacle,
    setting::Setting,
    stores::{Draft, metadata_to_keep},
};

pub fn publish<'a>(request: &Request<'a>, fetched: &Fetched<'a>, draft: &mut Draft<'a>) -> Result<(), Obstacle> {
    let template = request.spec.get("target").get("template");
    if !template.exists() {
        // Only without a template does the Secret get the labels and annotations of the ExternalSecret itself.
        draft.labels = metadata_to_keep(&request.metadata.get("labels"));
        draft.annotations = metadata_to_keep(&request.metadata.get("annotations"));
        publish_as_fetched(request, fetched, draft);
        return Ok(());
    }

    template.get("templateFrom").refuse_if_set("has no equivalent; put the templates under `template.data`")?;
    template.allow_only(&["type", "engineVersion", "metadata", "mergePolicy", "data"])?;
    if template.get("engineVersion").text().is_some_and(|version| version != "v2") {
        return Err(template.get("engineVersion").obstacle("has other functions than v2; use v2"));
    }
    let metadata = template.get("metadata");
    metadata.allow_only(&["labels", "annotations"])?;
    draft.secret_type = template.get("type").text();
    draft.labels = fixed_entries(&metadata.get("labels"))?;
    draft.annotations = fixed_entries(&metadata.get("annotations"))?;

    let data = template.get("data");
    if !data.is_set() || template.get("mergePolicy").text() == Some("Merge") {
        publish_as_fetched(request, fetched, draft);
    }
    for (key, text) in data.entries() {
        let entry = translate_key(text.text().unwrap_or_default(), fetched).map_err(|why| text.obstacle(why))?;
        draft.data.insert(key.into(), entry);
    }
    Ok(())
}

fn publish_as_fetched<'a>(request: &Request<'a>, fetched: &Fetched<'a>, draft: &mut Draft<'a>) {
    draft.data.extend(fetched.data.iter().map(|(key, datum)| (key.to_string(), datum.key.clone())));
    draft.data_from.extend(fetched.extracts.iter().map(|extract| extract.entry.clone()));
    if fetched.extracts.len() > 1 {
        let message = "a key that two entries give will be reported as a fault, where the operator took the later \
                       one; name such a key under `data`";
        draft.note(&request.spec.get("dataFrom"), message);
    }
}

fn fixed_entries(entries: &Setting) -> Result<BTreeMap<String, String>, Obstacle> {
    for (_, value) in entries.entries() {
        if value.text().is_some_and(|text| text.contains("{{")) {
            return Err(value.obstacle("is a template, and a label or an annotation can only be fixed; write it out"));
        }
    }
    Ok(metadata_to_keep(entries))
}

impl Data for Fetched<'_> {
    fn path(&self) -> &[&str] {
        &[]
    }

    fn holds_only_strings(&self) -> bool {
        true
    }

    fn value(&self, key: &str) -> Result<Option<String>, String> {
        if let Some(datum) = self.data.get(key) {
            return datum.expression.clone().map(Some).ok_or_else(|| "uses a whole secret that has no property".into());
        }
        let mut expression = None;
        for extract in &self.extracts {
            let Some(name) = key.strip_prefix(extract.prefix) else { continue };
            let field = field_of(&extract.object, name);
            expression = Some(match expression {
                Some(earlier) => format!("({field} if {field} is defined else {earlier})"),
                None => field,
            });
        }
        Ok(expression)
    }
}
