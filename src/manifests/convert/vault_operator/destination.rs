//! Gives the Secret the keys, type, labels and annotations that the operator gives it.

use serde_json::json;

use super::{Kind, OWNER_LABELS, Request, filter::Filter};
use crate::manifests::convert::{
    go_template::{Data, field_of, translate_key},
    obstacle::Obstacle,
    stores::{Draft, metadata_to_keep},
};

const TLS_TYPE: &str = "kubernetes.io/tls";

/// The fields of the one source, which the operator's templates call `.Secrets`.
struct Secrets<'s> {
    source: &'s str,
}

impl Data for Secrets<'_> {
    fn path(&self) -> &[&str] {
        &["Secrets"]
    }

    fn holds_only_strings(&self) -> bool {
        false
    }

    fn value(&self, key: &str) -> Result<Option<String>, String> {
        Ok(Some(field_of(self.source, key)))
    }
}

pub fn publish<'a>(request: &Request<'a>, source: &str, draft: &mut Draft<'a>) -> Result<(), Obstacle> {
    let destination = request.spec.get("destination");
    destination.allow_only(&["name", "create", "overwrite", "labels", "annotations", "type", "transformation"])?;
    destination.get("name").name()?;
    if !request.target.merges {
        draft.spec["deletionPolicy"] = "Delete".into();
        draft.secret_type = destination.get("type").text();
        draft.labels = metadata_to_keep(&destination.get("labels"));
        // The operator puts its own values in these labels. If one changed, an object with `overwrite` that has not
        // been deleted yet would take the Secret for a stranger's, and write to it again.
        draft.labels.retain(|label, _| !OWNER_LABELS.contains(&label.as_str()));
        draft.annotations = metadata_to_keep(&destination.get("annotations"));
    }

    let transformation = destination.get("transformation");
    transformation.get("transformationRefs").refuse_if_set("has no equivalent; put its templates under `templates`")?;
    transformation.allow_only(&["templates", "includes", "excludes", "excludeRaw"])?;
    let filter = Filter::of(&transformation)?;
    publish_fields(source, &filter, draft);
    if request.kind == Kind::Pki {
        publish_certificate(request, source, &filter, draft);
    }
    for (key, template) in transformation.get("templates").entries() {
        let text = template.get("text");
        let entry = translate_key(text.required()?, &Secrets { source }).map_err(|why| text.obstacle(why))?;
        draft.data.insert(key.into(), entry);
    }
    Ok(())
}

fn publish_fields(source: &str, filter: &Filter, draft: &mut Draft) {
    match filter {
        Filter::Except(keys) => draft.data_from.push(json!({"from": source, "except": keys})),
        // `only` would make a fault of a key that Vault lacks.
        Filter::Only(keys) => {
            for key in keys {
                draft.data.insert(key.clone(), json!({"from": source, "field": key, "optional": true}));
            }
        }
    }
}

/// Vault's reply has a `ca_chain` only if an intermediate has signed. The operator writes that list as PEM text, and
/// publishes `ca.crt` only without it. A template cannot leave its key out, so a live Secret decides which are there.
fn publish_certificate<'a>(request: &Request<'a>, source: &str, filter: &Filter, draft: &mut Draft<'a>) {
    let chain = format!(r#"{source}.ca_chain | default([]) | join("\n")"#);
    if filter.keeps("ca_chain") && request.live_secret_has("ca_chain") != Some(false) {
        draft.data.insert("ca_chain".into(), json!({"template": format!("{{{{ {chain} }}}}")}));
    }
    let destination = request.spec.get("destination");
    if request.live_secret_has("ca_chain").is_none() {
        let message = "the Secret can gain a key: an empty ca_chain if a root signs, or ca.crt if an intermediate \
                       does; to avoid that, add the live Secret to the input";
        draft.note(&destination, message);
    }
    let has_templates = destination.get("transformation").get("templates").is_set();
    if destination.get("type").text() != Some(TLS_TYPE) || has_templates {
        return;
    }

    let chain_part = format!("{{% if {chain} %}}\n{{{{ {chain} }}}}");
    let issuer_part = format!("\n{{{{ {source}.issuing_ca }}}}");
    let issuers = match (filter.keeps("ca_chain"), filter.keeps("issuing_ca")) {
        (true, true) => format!("{chain_part}{{% else %}}{issuer_part}{{% endif %}}"),
        (true, false) => format!("{chain_part}{{% endif %}}"),
        (false, true) => issuer_part,
        (false, false) => String::new(),
    };
    if filter.keeps("certificate") {
        draft.data.insert("tls.crt".into(), json!({"template": format!("{{{{ {source}.certificate }}}}{issuers}")}));
    }
    if filter.keeps("private_key") {
        draft.data.insert("tls.key".into(), json!({"from": source, "field": "private_key"}));
    }
    if filter.keeps("issuing_ca") && request.live_secret_has("ca.crt") != Some(false) {
        draft.data.insert("ca.crt".into(), json!({"from": source, "field": "issuing_ca"}));
    }
}
