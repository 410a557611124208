//! A kustomize Component read back, to compare it with a newer render.

use std::{collections::BTreeMap, path::Path};

use super::{
    Finding, Object,
    bundles::find_bundles,
    check::spec,
    finding::Rule,
    read::{self, KUSTOMIZATIONS},
    secret,
};
use crate::{
    api::{GROUP, SecretSourceSpec, SecretSpec, Source},
    material::Certificate,
};

/// On a SecretSource: the empty keys, as `SECRET/KEY`, that it leaves to others on purpose.
pub const UNOWNED: &str = "migrate.secretsource.dev/unowned";
const AGAIN: &str = "run `secretsource migrate` again";

pub struct Component {
    pub resources: Vec<Object>,
    patches: Vec<Object>,
    specs: Vec<(usize, SecretSourceSpec)>,
}

/// One Secret of one of a Component's SecretSources.
pub struct Output<'a> {
    pub owner: &'a str,
    pub spec: &'a SecretSourceSpec,
    secret: SecretSpec,
    name: String,
    unowned: &'a str,
}

impl Output<'_> {
    /// The keys that are known without reading anything, each with the source that it is a copy of.
    pub fn keys(&self) -> BTreeMap<String, Option<&str>> {
        let included = self.secret.include.iter().flat_map(|name| {
            let keys = self.spec.sources.get(name).and_then(|source| source.included(name)).unwrap_or_default();
            keys.into_iter().map(|included| (included.key, Some(name.as_str())))
        });
        included.chain(self.secret.data.iter().map(|(key, recipe)| (key.clone(), recipe.from.as_deref()))).collect()
    }

    pub fn leaves(&self, key: &str) -> bool {
        self.unowned.split(',').any(|entry| entry.split_once('/') == Some((&self.name, key)))
    }

    /// The Vault path and field that a key is a copy of.
    pub fn vault_field(&self, key: &str) -> Option<(String, String)> {
        let recipe = self.secret.data.get(key)?;
        match self.spec.sources.get(recipe.from.as_ref()?)? {
            Source::Vault(vault) => Some((vault.path.clone(), recipe.field.clone()?)),
            _ => None,
        }
    }

    fn has_unknown_keys(&self) -> bool {
        self.secret
            .include
            .iter()
            .filter_map(|name| self.spec.sources.get(name))
            .any(|source| source.fields().is_none())
    }
}

impl Component {
    pub fn read(folder: &Path) -> Result<Self, Finding> {
        let whole = |path: &Path| {
            let input = read::read(path);
            input.errors.into_iter().next().map_or(Ok(input.objects), Err)
        };
        let file = KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let missing = || Finding::unreadable(&folder.display().to_string(), None, "has no kustomization.yaml");
        let (mut resources, mut patches) = (Vec::new(), Vec::new());
        for kustomization in whole(&file.ok_or_else(missing)?)? {
            for file in kustomization.root.get("resources").items().iter().filter_map(|node| node.text()) {
                resources.extend(whole(&folder.join(file))?);
            }
            // Patches with a target are the user's own, and may be JSON patches.
            for entry in kustomization.root.get("patches").items().iter().filter(|entry| entry.get("target").is_null())
            {
                let inline = entry.get("patch");
                if let Some(file) = entry.get("path").text() {
                    patches.extend(whole(&folder.join(file))?);
                } else if let Some(text) = inline.text() {
                    let in_place = "\n".repeat(inline.line) + text;
                    patches.extend(read::objects(&kustomization.file, in_place.as_bytes(), false)?);
                }
            }
        }
        let sources = resources.iter().enumerate().filter(|(_, object)| object.is(GROUP, "SecretSource"));
        let specs = sources.map(|(i, object)| Ok((i, spec(object)?))).collect::<Result<_, Finding>>()?;
        Ok(Self { resources, patches, specs })
    }

    fn patches_of<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        self.patches.iter().filter(move |patch| same(patch, object))
    }

    pub fn deletes(&self, object: &Object) -> bool {
        self.patches_of(object).any(|patch| patch.root.get("$patch").text() == Some("delete"))
    }

    /// What takes the place of a rendered Secret.
    pub fn output(&self, rendered: &Object) -> Option<Output<'_>> {
        self.specs.iter().find_map(|(i, spec)| {
            let object = self.resources.get(*i)?;
            if rendered.namespace().zip(object.namespace()).is_some_and(|(a, b)| a != b) {
                return None;
            }
            let secret = spec.outputs().iter().find(|secret| secret.name(object.name()) == rendered.name())?.clone();
            Some(Output {
                owner: object.name(),
                spec,
                secret,
                name: rendered.name().into(),
                unowned: object.annotation(UNOWNED).unwrap_or_default(),
            })
        })
    }

    /// Where the Component no longer fits the chart that rendered `objects`.
    pub fn misfits(&self, objects: &[Object]) -> Vec<Finding> {
        let replaced: Vec<_> = objects.iter().filter(|object| object.is_secret() && self.deletes(object)).collect();
        let ours = |object: &&Object| self.resources.iter().any(|resource| same(resource, object));
        if let Some(object) = objects.iter().find(ours).filter(|_| replaced.is_empty()) {
            let message = "this render has been through the Component; --component takes the chart's own render";
            return vec![object.finding(Rule::StaleComponent, "", message)];
        }
        let mut found: Vec<_> = self.patches.iter().flat_map(|patch| missed(patch, objects)).collect();
        found.extend(replaced.iter().flat_map(|secret| self.dropped(secret)));
        let made: Vec<_> = replaced.iter().flat_map(|secret| self.generated_certificates(secret)).collect();
        for bundle in objects.iter().flat_map(find_bundles) {
            let trusts = bundle.certificates.iter().any(|ca| made.iter().any(|c| c == ca || c.issued_by(ca)));
            if trusts && !self.patches_of(bundle.object).any(|patch| bundle.is_removed_by(patch)) {
                let message = format!("trusts the chart's CA, which the Component replaces; {AGAIN}");
                found.push(bundle.object.finding(Rule::StaleComponent, &bundle.field, message));
            }
        }
        found
    }

    /// The certificates of a rendered Secret whose root the controller makes anew.
    fn generated_certificates(&self, rendered: &Object) -> Vec<Certificate> {
        let Some(output) = self.output(rendered) else { return Vec::new() };
        let keys = output.keys();
        let generated = |key: &str| {
            let root = keys.get(key).and_then(|source| output.spec.root_of((*source)?));
            root.and_then(|root| output.spec.sources.get(root)).is_some_and(Source::is_made_here)
        };
        let entries = secret::entries(rendered).into_iter().filter(|(key, _)| generated(key));
        entries.filter_map(|(_, entry)| entry.value()).flat_map(|pem| Certificate::salvage(&pem)).collect()
    }

    fn dropped(&self, rendered: &Object) -> Vec<Finding> {
        let output = self.output(rendered);
        let type_ = output.as_ref().and_then(|output| output.secret.type_.as_deref());
        let mut found = Vec::new();
        if type_.is_some_and(|type_| type_ != secret::type_of(rendered)) {
            found.push(rendered.finding(Rule::StaleComponent, "type", format!("the Component has another; {AGAIN}")));
        }
        if !output.as_ref().is_some_and(Output::has_unknown_keys) {
            let keys = output.as_ref().map(Output::keys).unwrap_or_default();
            let is_left = |key, text: &str| text.is_empty() && output.as_ref().is_some_and(|output| output.leaves(key));
            let entries = secret::entries(rendered).into_iter();
            for (_, entry) in entries.filter(|(key, entry)| !keys.contains_key(*key) && !is_left(key, entry.text)) {
                let message = format!("the Component would drop this key; {AGAIN}");
                found.push(rendered.finding(Rule::DroppedKey, &entry.field, message));
            }
        }
        found
    }
}

/// As kustomize matches a patch: no namespace means `default`.
fn same(a: &Object, b: &Object) -> bool {
    (a.api_version(), a.kind(), a.name()) == (b.api_version(), b.kind(), b.name())
        && a.namespace().unwrap_or("default") == b.namespace().unwrap_or("default")
}

fn missed(patch: &Object, objects: &[Object]) -> Vec<Finding> {
    let stale = |field: &str| {
        patch.finding(Rule::StaleComponent, field, format!("is patched, but the render no longer has it; {AGAIN}"))
    };
    let Some(object) = objects.iter().find(|object| same(patch, object)) else { return vec![stale("")] };
    let rendered = object.root.get("webhooks").items();
    (patch.root.get("webhooks").items().iter().enumerate())
        .filter(|(_, hook)| !rendered.iter().any(|entry| entry.get("name").text() == hook.get("name").text()))
        .map(|(i, _)| stale(&format!("webhooks[{i}]")))
        .collect()
}
