//! Reports what is still wrong with a render after the patches: secret material outside Secrets, copies of replaced
//! values, and fields that vary.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    fields::field_name,
    needles::{Leak, Needles},
    options::{Options, keep_flag},
    renders::Renders,
    stray_secrets,
};
use crate::manifests::{
    Object,
    check::find_secret_material,
    convert::Conversion,
    finding::Rule,
    json_patch::FieldPatch,
    node::{Node, ROOT_PATH},
    object::ObjectId,
    patch::Patch,
    report::Report,
    shell::shell_quote,
    sops,
};

/// What the Component does to the objects of the render.
#[derive(Default)]
pub struct Patched<'a> {
    /// The objects that it deletes, or whose fate a converter has reported.
    gone: BTreeSet<ObjectId<'a>>,
    /// The paths of the fields that it removes or replaces.
    paths: BTreeMap<ObjectId<'a>, BTreeSet<String>>,
}

impl<'a> Patched<'a> {
    pub fn new(patches: &[Patch<'a>], field_patches: &[FieldPatch<'a>], conversion: &Conversion<'a>) -> Self {
        let mut patched = Self { gone: conversion.claimed.clone(), ..Default::default() };
        for patch in patches {
            if patch.deletes_object() {
                patched.gone.insert(patch.object.id());
            }
            patched.paths.entry(patch.object.id()).or_default().extend(patch.fields.iter().cloned());
        }
        for FieldPatch { object, path, .. } in field_patches {
            patched.paths.entry(object.id()).or_default().extend([path.clone(), format!("{path}.value")]);
        }
        patched
    }

    pub fn is_gone(&self, object: &Object) -> bool {
        self.gone.contains(&object.id())
    }
}

pub fn report_leftovers(
    renders: &Renders,
    patched: &Patched,
    needles: &Needles,
    options: &Options,
    report: &mut Report,
) {
    let with_problems: BTreeSet<_> = report.problems.iter().filter_map(|problem| problem.object.clone()).collect();
    let object_names: BTreeSet<_> = renders.first.iter().map(Object::name).collect();
    for object in &renders.first {
        if patched.is_gone(object) && !object.is_secret() {
            for path in renders.varying_paths(object).iter().filter(|path| path.starts_with("spec.")) {
                report.problem_at(
                    object,
                    path,
                    "differs between the renders, and was converted from the first; set it in the chart's values",
                );
            }
        }
        // The user has been told why such a Secret stays.
        if patched.is_gone(object) || (object.is_secret() && with_problems.contains(&object.to_string())) {
            continue;
        }
        if sops::is_encrypted(object, object.kind()) {
            report.problem_at(object, sops::METADATA_KEY, "is still encrypted; decrypt it before migrate reads it");
            continue;
        }
        let handled_paths = patched.paths.get(&object.id()).cloned().unwrap_or_default();
        let mut inspection = Inspection { object, handled_paths, object_names: &object_names, options, report };
        inspection.report_secret_material();
        // The schema of a CRD is long, and a chart puts none of its values there.
        if object.kind() != "CustomResourceDefinition" {
            object.root.walk(&mut |path, node| inspection.report_copy(path, node, needles));
            object.root.walk(&mut |path, node| inspection.report_stray_secret(path, node));
        }
        inspection.report_differences(renders);
    }
    for object in renders.not_in_first().iter().filter(|object| !object.is_helm_test()) {
        report.problem(object, "is not in the first render");
    }
}

/// Looks through one object that stays in the render.
struct Inspection<'a> {
    object: &'a Object,
    /// The fields that a patch removes or that have a problem already. They get no further problem.
    handled_paths: BTreeSet<String>,
    /// A value that is the name of an object refers to that, and is no secret.
    object_names: &'a BTreeSet<&'a str>,
    options: &'a Options,
    report: &'a mut Report,
}

impl Inspection<'_> {
    fn report_secret_material(&mut self) {
        for mut finding in find_secret_material(self.object) {
            let path = finding.field.as_deref().unwrap_or(ROOT_PATH);
            // A Secret that stays without a problem holds only configuration.
            let is_configuration = self.object.is_secret() && finding.rule == Rule::SecretData;
            if !is_configuration && self.handled_paths.insert(path.into()) {
                finding.message += "; it is left, since only Secrets can be replaced";
                self.report.problems.push(finding);
            }
        }
    }

    /// Reports a field that holds a replaced value.
    fn report_copy(&mut self, path: &str, node: &Node, needles: &Needles) {
        let Some(text) = node.text().filter(|_| !self.handled_paths.contains(path)) else { return };
        let Some(found) = needles.find_in(text, self.object_names) else { return };
        let origin = found.origin;
        match found.leak {
            Leak::WillNotFollow => self.problem(
                path,
                format!("holds {origin}, and will not follow it; have the chart read it from the Secret"),
            ),
            Leak::Certain => self.problem_unless_kept(path, &format!("holds {origin} outside a Secret")),
            Leak::Possible => self.report.note_at(self.object, path, format!("has the same text as {origin}")),
        }
    }

    /// Reports a field that seems to hold a secret which is in no Secret.
    fn report_stray_secret(&mut self, path: &str, node: &Node) {
        if let Some(stray) = stray_secrets::find(self.object, path, node, self.object_names)
            && !self.handled_paths.contains(&stray.path)
        {
            self.problem_unless_kept(&stray.path, &stray.message);
        }
    }

    fn problem_unless_kept(&mut self, path: &str, message: &str) {
        if !self.options.keeps(self.object, path) {
            let flag = keep_flag(self.object, path);
            let advice = format!("have the chart read it from a Secret, or if it is no secret, give {flag}");
            self.problem(path, format!("{message}; {advice}"));
        }
    }

    fn problem(&mut self, path: &str, message: String) {
        self.report.problem_at(self.object, path, message);
        self.handled_paths.insert(path.into());
    }

    fn report_differences(&mut self, renders: &Renders) {
        let object = self.object;
        if renders.versions(object).is_none() {
            if object.is_helm_test() {
                self.report.note(object, "is a Helm test with a random name; render with --skip-tests");
            } else {
                self.report.problem(object, "is not in every render; give it a fixed name in the chart's values");
            }
            return;
        }
        for path in renders.varying_paths(object).difference(&self.handled_paths) {
            let flag = shell_quote(&format!("{}=VALUE", field_name(object, path)));
            let advice =
                format!("set it in the chart's values, or give --fix {flag} (without =VALUE, that removes it)");
            self.report.problem_at(object, path, format!("still differs between the renders; {advice}"));
        }
    }
}
