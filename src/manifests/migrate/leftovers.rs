//! What the patches do not reach: secret material outside Secrets, and whatever still varies.

use std::collections::BTreeSet;

use super::{
    Patch, Renders, Report,
    slots::Secret,
    sources::Sources,
    telltale::{SHORTEST_KNOWN, is_telling},
};
use crate::manifests::{Object, check::material, encoding::decode_embedded_base64, search::find_word};

const SECRET_ENDINGS: [&str; 4] = ["PASSWORD", "_SECRET", "_TOKEN", "API_KEY"];

/// A stretch of a replaced value, to look for elsewhere.
struct Trace<'a> {
    text: &'a [u8],
    place: String,
    generated: bool,
}

fn traces<'a>(replaced: &[&'a Secret], sources: &Sources) -> Vec<Trace<'a>> {
    let mut traces = Vec::new();
    for (secret, slot) in replaced.iter().flat_map(|secret| secret.slots.iter().map(move |slot| (secret, slot))) {
        let mut drafts = slot
            .recipe
            .iter()
            .flat_map(|recipe| recipe.references())
            .filter_map(|to| sources.drafts.get(to.source))
            .peekable();
        let is_literal = drafts.peek().is_none();
        let generated = drafts.any(|draft| draft.source.is_made_here());
        // A PEM block may be indented elsewhere. Its last full line is unlike any other block's.
        let blocks = crate::manifests::pem::blocks(&slot.value.a);
        let line =
            blocks.iter().filter(|_| generated).filter_map(|block| block.text.lines().rfind(|line| line.len() >= 64));
        let whole = (!is_literal && (is_telling(slot) || generated && slot.value.a.len() >= SHORTEST_KNOWN))
            .then_some(&*slot.value.a);
        let place = || format!("{}/{}", secret.object.name(), slot.key);
        traces.extend(line.map(str::as_bytes).chain(whole).map(|text| Trace { text, place: place(), generated }));
    }
    traces
}

pub fn report<'a>(
    renders: &Renders<'a>,
    patches: &[Patch],
    replaced: &[&Secret],
    sources: &Sources,
    report: &mut Report,
) {
    let traces = traces(replaced, sources);
    let reported: BTreeSet<_> = report.problems.iter().filter_map(|problem| problem.object.clone()).collect();
    for object in renders.first {
        let patch = patches.iter().find(|patch| std::ptr::eq(patch.object, object));
        if object.is_secret() && (patch.is_some() || reported.contains(&object.to_string())) {
            continue;
        }
        let mut told: BTreeSet<_> = patch.into_iter().flat_map(|patch| patch.fields.clone()).collect();
        for mut finding in material(object) {
            finding.message += "; it is left, since only Secrets can be replaced";
            if told.insert(finding.field.clone().unwrap_or_default()) {
                report.problems.push(finding);
            }
        }
        copies(object, &traces, &mut told, report);
        match renders.twin(object) {
            Some(twin) => (object.root.differences(&twin.root).iter().filter(|field| !told.contains(*field)))
                .for_each(|field| report.problem(object, field, "still differs between the renders")),
            None if is_test(object) => {
                report.note(object, "", "is a Helm test with a random name; render with --skip-tests")
            }
            None => report.problem(object, "", "is not in the second render"),
        }
    }
    let first: BTreeSet<_> = renders.first.iter().map(Object::id).collect();
    for (_, object) in renders.second.iter().flatten().filter(|(id, object)| !first.contains(*id) && !is_test(object)) {
        report.problem(object, "", "is not in the first render");
    }
}

fn is_test(object: &Object) -> bool {
    object.annotation("helm.sh/hook").is_some_and(|hooks| hooks.starts_with("test"))
}

fn copies(object: &Object, traces: &[Trace], told: &mut BTreeSet<String>, report: &mut Report) {
    object.root.walk(&mut |field, node| {
        let (name, value) = (node.get("name").text().unwrap_or_default(), node.get("value").text().unwrap_or_default());
        let in_the_open = value.len() >= SHORTEST_KNOWN && !value.starts_with(['/', '$', '<']);
        if field.contains(".env[") && in_the_open && SECRET_ENDINGS.iter().any(|end| name.ends_with(end)) {
            report.note(object, &format!("{field}.value"), "may be a secret outside a Secret, to judge by its name");
        }
        let Some(text) = node.text().filter(|_| !told.contains(field) && !field.contains(".openAPIV3Schema.")) else { return };
        let spellings: Vec<_> = decode_embedded_base64(text.as_bytes()).into_iter().chain([text.into()]).collect();
        match traces.iter().find(|trace| spellings.iter().any(|text| find_word(text, trace.text).is_some())) {
            Some(Trace { place, generated: true, .. }) => {
                report.problem(object, field, format!("holds the generated value of {place}, and will not follow it; have the chart read it from the Secret"));
                told.insert(field.into());
            }
            Some(Trace { place, .. }) => report.note(object, field, format!("holds the value of {place} outside a Secret")),
            None => {}
        }
    });
}
