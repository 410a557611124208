//! Reports what is still wrong with a render after the patches: secret material outside Secrets, copies of replaced
//! values, and fields that vary.

use crate::manifests::patch::Patch;
use crate::manifests::report::Report;
use std::collections::BTreeSet;

use super::{
    renders::Renders,
    secret_heuristics::{SHORTEST_SEARCHED_VALUE, is_sensitive},
    secrets::{Secret, SecretKey},
    sources::Sources,
};
use crate::manifests::{
    Object,
    check::find_secret_material,
    convert::Conversion,
    encoding::plain_and_decoded,
    node::{Node, ROOT_PATH},
    pem,
    search::contains_word,
    sops,
};

/// An environment variable whose name ends like this probably holds a secret.
const SECRET_VARIABLE_ENDINGS: [&str; 4] = ["PASSWORD", "_SECRET", "_TOKEN", "API_KEY"];
const PEM_LINE_LENGTH: usize = 64;

pub fn report_leftovers(
    renders: &Renders,
    patches: &[Patch],
    conversion: &Conversion,
    replaced: &[&Secret],
    sources: &Sources,
    report: &mut Report,
) {
    let mut needles = Vec::new();
    for secret in replaced {
        for key in &secret.keys {
            needles.extend(needles_for(secret, key, sources));
        }
    }
    let with_problems: BTreeSet<_> = report.problems.iter().filter_map(|problem| problem.object.clone()).collect();

    for object in renders.first {
        let patches: Vec<_> = patches.iter().filter(|patch| patch.is_for(object)).collect();
        let is_gone = patches.iter().any(|patch| patch.deletes_object()) || conversion.has_claimed(object);
        // The user has been told why such a Secret stays.
        if is_gone || (object.is_secret() && with_problems.contains(&object.to_string())) {
            continue;
        }
        if sops::is_encrypted(object, object.kind()) {
            report.problem_at(object, sops::METADATA_KEY, "is still encrypted; decrypt it before migrate reads it");
            continue;
        }
        let handled_paths = patches.iter().flat_map(|patch| &patch.fields).cloned().collect();
        let mut inspection = Inspection { object, handled_paths, report };
        inspection.report_secret_material();
        object.root.walk(&mut |path, node| {
            inspection.report_secret_variable(path, node);
            inspection.report_copy(path, node, &needles);
        });
        inspection.report_differences(renders);
    }
    for object in renders.only_in_second() {
        if !object.is_helm_test() {
            report.problem(object, "is not in the first render");
        }
    }
}

/// A replaced value, or a distinctive part of one, to search for in other objects.
struct Needle<'a> {
    text: &'a [u8],
    /// The key that holds the value, as `SECRET/KEY`.
    key: String,
    is_generated: bool,
}

fn needles_for<'a>(secret: &Secret, key: &'a SecretKey, sources: &Sources) -> Vec<Needle<'a>> {
    let Some(recipe) = &key.recipe else { return Vec::new() };
    let is_literal = recipe.references().next().is_none();
    if is_literal {
        return Vec::new();
    }
    let is_generated = recipe.references().any(|reference| sources[reference.source].is_generated());
    let value = key.value.first.as_slice();
    let needle = |text| Needle { text, key: format!("{}/{}", secret.name(), key.name), is_generated };

    let mut needles = Vec::new();
    if is_generated {
        // A copy of a PEM block may be indented, so only its last full line is searched for. No other block has it.
        for block in pem::blocks(value) {
            if let Some(line) = block.text.lines().rfind(|line| line.len() >= PEM_LINE_LENGTH) {
                needles.push(needle(line.as_bytes()));
            }
        }
    }
    if is_sensitive(key) || (is_generated && value.len() >= SHORTEST_SEARCHED_VALUE) {
        needles.push(needle(value));
    }
    needles
}

/// Looks through one object that stays in the render.
struct Inspection<'a> {
    object: &'a Object,
    /// The fields that a patch removes or that have a problem already. They get no further problem.
    handled_paths: BTreeSet<String>,
    report: &'a mut Report,
}

impl Inspection<'_> {
    fn report_secret_material(&mut self) {
        for mut finding in find_secret_material(self.object) {
            let path = finding.field.as_deref().unwrap_or(ROOT_PATH);
            if self.handled_paths.insert(path.into()) {
                finding.message += "; it is left, since only Secrets can be replaced";
                self.report.problems.push(finding);
            }
        }
    }

    /// Notes an environment variable that is named like a secret and has its value in the manifest.
    fn report_secret_variable(&mut self, path: &str, node: &Node) {
        let (Some(name), Some(value)) = (node.get("name").text(), node.get("value").text()) else { return };
        let is_named_like_secret = SECRET_VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        // These characters start a file's path, another variable and a placeholder.
        let points_elsewhere = value.starts_with(['/', '$', '<']);
        if path.contains(".env[") && is_named_like_secret && value.len() >= SHORTEST_SEARCHED_VALUE && !points_elsewhere
        {
            let message = "may be a secret outside a Secret, to judge by its name";
            self.report.note_at(self.object, &format!("{path}.value"), message);
        }
    }

    /// Reports a field that holds a replaced value.
    fn report_copy(&mut self, path: &str, node: &Node, needles: &[Needle]) {
        let Some(text) = node.text() else { return };
        // The schema of a CRD is long, and a chart puts none of its values there.
        if self.handled_paths.contains(path) || path.contains(".openAPIV3Schema.") {
            return;
        }
        let forms = plain_and_decoded(text.as_bytes());
        let found = needles.iter().find(|needle| forms.iter().any(|form| contains_word(form, needle.text)));
        let Some(Needle { key, is_generated, .. }) = found else { return };
        if *is_generated {
            let message = format!(
                "holds the generated value of {key}, and will not follow it; have the chart read it from the Secret"
            );
            self.report.problem_at(self.object, path, message);
            self.handled_paths.insert(path.into());
        } else {
            self.report.note_at(self.object, path, format!("holds the value of {key} outside a Secret"));
        }
    }

    fn report_differences(&mut self, renders: &Renders) {
        let object = self.object;
        let Some(counterpart) = renders.counterpart(object) else {
            if object.is_helm_test() {
                self.report.note(object, "is a Helm test with a random name; render with --skip-tests");
            } else {
                self.report.problem(object, "is not in the second render");
            }
            return;
        };
        for path in object.root.differences(&counterpart.root) {
            if !self.handled_paths.contains(&path) {
                self.report.problem_at(object, &path, "still differs between the renders");
            }
        }
    }
}
