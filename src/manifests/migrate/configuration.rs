//! Finds the keys that are configuration, and leaves a Secret that has nothing else to the chart.

use serde_json::json;

use super::{
    options::{Mode, Options},
    secrets::{Secret, SecretKey},
    sensitive::SensitiveValues,
    times::has_recent_time,
};
use crate::manifests::{
    Component,
    configuration::{CONFIGURATION_ANNOTATION, is_configuration, is_setting},
    heuristics::{hints_at_secret, holds_credential, may_hold_token},
    patch::Patch,
    report::Report,
};

/// Takes the Secrets that stay the chart's out of `secrets`, and returns a patch for each that marks it so.
pub fn leave_to_chart<'a>(
    secrets: &mut Vec<Secret<'a>>,
    sensitive: &SensitiveValues,
    previous: Option<&Component>,
    report: &mut Report,
) -> Vec<Patch<'a>> {
    let stays = |secret: &mut Secret| {
        let is_harmless = |key: &SecretKey| {
            is_plain_text(key, sensitive) && (key.value.is_empty() || is_configuration(key.name, &key.value.first))
        };
        secret.is_rendered
            && secret.keys.iter().all(is_harmless)
            && previous.and_then(|previous| previous.output_for(secret.object)).is_none()
    };
    let mut patches = Vec::new();
    for Secret { object, .. } in secrets.extract_if(.., stays) {
        report.note(object, "holds only configuration, so it stays the chart's");
        let body = json!({"metadata": {"annotations": {CONFIGURATION_ANNOTATION: "true"}}});
        patches.push(Patch { object, body, fields: Vec::new() });
    }
    patches
}

/// Whether a key of a replaced Secret is written into the SecretSource although `--literal` does not name it.
pub fn goes_to_git(key: &SecretKey, sensitive: &SensitiveValues, options: &Options) -> bool {
    let value = &key.value.first;
    let is_unremarkable = |text: &str| !hints_at_secret(key.name) && !may_hold_token(text) && !holds_credential(value);
    let is_no_secret = is_setting(key.name, value)
        || (options.plain_values_are_in_git && str::from_utf8(value).is_ok_and(is_unremarkable));
    is_no_secret && !key.had_source() && is_plain_text(key, sensitive)
}

fn is_plain_text(key: &SecretKey, sensitive: &SensitiveValues) -> bool {
    let value = &key.value;
    key.mode == Mode::Auto
        && !key.has_placeholder
        && !value.varies()
        && !has_recent_time(&value.first)
        && !sensitive.are_in(&value.first)
}
