mod certificates;
mod chance;
mod configuration;
mod later_runs;
mod leftovers;
mod live_values;
mod placeholders;
mod shapes;
mod values;
mod workloads;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Invocation, Options, RENDER_COUNTS, Renders, Tool, migrate};
use crate::{
    manifests::{
        Component, check,
        documents::{Accept, parse_objects},
        encoding::to_base64,
    },
    material::{Fields, Hidden},
    template::Template,
};

/// What a migration gave, with nothing borrowed.
struct Outcome {
    specs: BTreeMap<String, Value>,
    patches: Vec<Value>,
    stored: BTreeMap<String, Fields>,
    notes: String,
    problems: String,
    conflicts: String,
    moved: BTreeMap<String, Fields>,
    /// All that would be printed or written.
    shown: String,
    folder: tempfile::TempDir,
}

const CHANGED: &str = "has changed, and the change would not reach the cluster";
const RANDOM: [&str; 2] = ["q7Zt2LmX9bRw4KcY", "Hn3VdP8sGe5uJa1F"];

type Generator = fn(&mut Rng) -> String;

fn drawn(rng: &mut Rng, length: usize, draw: fn(&mut Rng) -> char) -> String {
    (0..length).map(|_| draw(rng)).collect()
}

fn alphanumeric(rng: &mut Rng, length: usize) -> String {
    drawn(rng, length, Rng::alphanumeric)
}

fn ascii(rng: &mut Rng, length: usize) -> String {
    drawn(rng, length, |rng| rng.char(' '..='~'))
}

/// Adds renders as `--chart` does, but no more than `most`.
fn enough_renders(most: usize, mut render: impl FnMut() -> Value) -> Renders {
    let mut renders = Renders::new(parsed(&render()), "apps");
    for count in RENDER_COUNTS {
        while renders.count() < count.min(most) {
            renders.add(parsed(&render()));
        }
        if !migrate(&renders, None, None, &options()).unwrap().needs_more_renders {
            break;
        }
    }
    renders
}

fn twice(render: impl Fn(&str) -> Value) -> [Value; 2] {
    RANDOM.map(render)
}

fn options() -> Options {
    Options { namespace: "apps".into(), ..Default::default() }
}

fn secret(name: &str, data: &[(&str, &str)]) -> Value {
    let data: Value = data.iter().map(|(key, value)| (*key, to_base64(value.as_bytes()))).collect();
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

fn parsed(render: &Value) -> Vec<crate::manifests::Object> {
    parse_objects("render", format!("{render:#}").as_bytes(), Accept::ObjectsOnly).unwrap()
}

fn migrated(renders: &[Value], options: &Options) -> Outcome {
    succeeding(None, renders, options)
}

fn succeeding(previous: Option<&Outcome>, renders: &[Value], options: &Options) -> Outcome {
    let mut all = Renders::new(parsed(&renders[0]), "apps");
    renders[1..].iter().for_each(|render| all.add(parsed(render)));
    outcome_of(&all, previous, options)
}

fn outcome_of(renders: &Renders, previous: Option<&Outcome>, options: &Options) -> Outcome {
    let previous = previous.map(Outcome::component);
    let migration = migrate(renders, None, previous.as_ref(), options).unwrap();
    let lines = |findings: &[crate::manifests::Finding]| {
        findings.iter().map(|finding| format!("{finding}\n")).collect::<String>()
    };
    let (notes, problems) = (lines(&migration.report.notes), lines(&migration.report.problems));
    let conflicts = lines(&migration.report.conflicts);
    let invocation = Invocation { out: "out", release: None, chart_arguments: Vec::new(), hides_values: false };
    let mut shown =
        format!("{notes}{problems}{conflicts}{}{}", migration.summary.join("\n"), migration.next_steps(&invocation));
    let folder = tempfile::tempdir().unwrap();
    let files = BTreeMap::from_iter(migration.files().unwrap().into_iter().map(|file| (file.path, file.text)));
    for (name, text) in &files {
        shown += text;
        std::fs::write(folder.path().join(name.replace('/', "-")), text).unwrap();
    }
    let read = |text: &str| parse_objects("", text.as_bytes(), Accept::ObjectsOnly).unwrap();
    let specs =
        read(&files["secretsources.yaml"]).iter().map(|o| (o.name().into(), o.root.get("spec").to_json())).collect();
    let patches = read(&files["kustomization.yaml"])[0].root.get("patches").items().to_vec();
    let patches =
        patches.iter().map(|entry| serde_saphyr::from_str(entry.get("patch").text().unwrap()).unwrap()).collect();
    Outcome {
        specs,
        patches,
        stored: migration.stored,
        moved: migration.moved,
        notes,
        problems,
        conflicts,
        shown,
        folder,
    }
}

impl Outcome {
    fn component(&self) -> Component {
        Component::read(self.folder.path()).unwrap()
    }

    /// What `check --component` says of a render.
    fn misfits(&self, render: &Value) -> String {
        check(&parsed(render), Some(&self.component())).iter().map(|finding| format!("{finding}\n")).collect()
    }

    /// A key of the first Secret of a SecretSource.
    fn key(&self, owner: &str, key: &str) -> &Value {
        &self.specs[owner]["secrets"][0]["data"][key]
    }

    fn patch(&self, kind: &str) -> &Value {
        self.patches.iter().find(|patch| patch["kind"] == kind).unwrap_or_else(|| panic!("no patch for {kind}"))
    }

    fn in_vault(&self, path: &str, key: &str) -> &str {
        str::from_utf8(self.stored[path][key].expose()).unwrap()
    }
}

/// A key's template, through the controller's own engine.
fn rendered(key: &Value, source: &str, fields: &[(&str, &str)]) -> String {
    let fields: Fields = fields.iter().map(|(name, value)| (name.to_string(), Hidden::new(*value))).collect();
    let text = Template::parse(key["template"].as_str().unwrap())
        .unwrap()
        .render(&[(source, crate::template::Source::text(&fields))].into(), Clone::clone)
        .unwrap();
    String::from_utf8(text.expose().into()).unwrap()
}

#[test]
fn the_steps_for_converted_objects_say_which_of_them_need_a_chart() {
    let object = |kind, spec| json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    let issuer = object("Issuer", json!({"selfSigned": {}}));
    let certificate =
        object("Certificate", json!({"secretName": "web", "dnsNames": ["web"], "issuerRef": {"name": "web"}}));
    let says_so = |render: Value| migrated(&[render], &options()).shown.contains("only if a chart renders");
    assert!(says_so(json!([issuer, certificate])));
    assert!(!says_so(secret("db", &[("password", "canary")])));
}
