//! Turns the documents of one file into objects, and unwraps the lists that objects may come in.

use super::{
    Finding, Object,
    node::{Content, Node},
    parse::{Document, ParseError, parse},
    sops,
    text::{self, NotText},
};

/// Says what to do with a document that is not a Kubernetes object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accept {
    /// Refuse the file.
    ObjectsOnly,
    /// Keep the document as an object without a kind. It may be a chart's values, for example.
    AnyYaml,
}

/// `file` is the name under which findings refer to these bytes.
pub fn parse_objects(file: &str, bytes: &[u8], accept: Accept) -> Result<Vec<Object>, Finding> {
    let text = text::decode(bytes).map_err(|NotText { line }| {
        Finding::unreadable(file, Some(line), "not UTF-8 or UTF-16 text; save it as UTF-8")
    })?;
    let documents =
        parse(&text).map_err(|ParseError { line, message }| Finding::unreadable(file, Some(line), message))?;

    let mut objects = Vec::new();
    for Document { root, text } in documents {
        for node in flatten_lists(root) {
            if accept == Accept::ObjectsOnly && !is_object(&node) {
                let message = "not a Kubernetes object: it needs apiVersion and kind";
                return Err(Finding::unreadable(file, Some(node.line), message));
            }
            let keeps_text = matches!(node.get("kind").text(), Some("Secret" | "ConfigMap"));
            objects.push(Object { file: file.into(), root: node, text: keeps_text.then(|| text.into()) });
        }
    }
    Ok(objects)
}

/// Replaces each YAML list and each Kubernetes `List` by its items, at any depth, and drops whatever is empty.
fn flatten_lists(root: Node) -> Vec<Node> {
    let mut flat = Vec::new();
    // This is a stack, so items are pushed in reverse to come out in order.
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if is_list_object(&node) {
            pending.extend(list_object_items(node).into_iter().rev());
            continue;
        }
        match node.content {
            Content::Null => {}
            Content::Map(ref entries) if entries.is_empty() => {}
            Content::List(items) => pending.extend(items.into_iter().rev()),
            Content::Map(_) | Content::Scalar { .. } => flat.push(node),
        }
    }
    flat
}

fn is_object(node: &Node) -> bool {
    node.get("kind").non_empty_text().is_some() && node.get("apiVersion").text().is_some()
}

fn is_list_object(node: &Node) -> bool {
    let Some(kind) = node.get("kind").text() else { return false };
    kind == "List" || (kind.ends_with("List") && !node.get("items").is_null())
}

/// The API server leaves the kind and the version out of the items of a typed list such as `SecretList`, so this
/// takes them from the list.
fn list_object_items(list: Node) -> Vec<Node> {
    let list_kind = list.get("kind").text().unwrap_or_default();
    let item_kind = list_kind.strip_suffix("List").unwrap_or_default().to_owned();
    let api_version = list.get("apiVersion").text().unwrap_or_default().to_owned();
    // Each item needs to show that SOPS wrote it. The rest of the metadata may be large, and is not copied.
    let sops_mac = sops::has_metadata(&list).then(|| list.get(sops::METADATA_KEY).get("mac").clone());

    let Content::Map(mut entries) = list.content else { return Vec::new() };
    let Some(items) = entries.remove("items") else { return Vec::new() };
    let Content::List(mut items) = items.content else { return vec![items] };
    for item in &mut items {
        set_if_missing(item, "kind", &item_kind);
        set_if_missing(item, "apiVersion", &api_version);
        if let (Some(mac), Content::Map(entries)) = (&sops_mac, &mut item.content) {
            let metadata = Node { line: mac.line, content: Content::Map([("mac".into(), mac.clone())].into()) };
            entries.entry(sops::METADATA_KEY.into()).or_insert(metadata);
        }
    }
    items
}

fn set_if_missing(mapping: &mut Node, key: &str, text: &str) {
    if let Content::Map(entries) = &mut mapping.content {
        let content = Content::Scalar { text: text.into(), plain: false };
        entries.entry(key.into()).or_insert(Node { line: mapping.line, content });
    }
}
