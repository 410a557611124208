//! Carries over what the previous Component decided, so that a later run does not decide it differently.

use super::{
    options::{Mode, Options},
    report::Report,
    secrets::{Secret, SecretKey},
};
use crate::manifests::Component;

/// Marks the Secrets that are new, the Vault field that each key had, and the empty keys that are left to others.
pub fn carry_over(secrets: &mut [Secret], previous: Option<&Component>, options: &Options, report: &mut Report) {
    for secret in secrets {
        let output = previous.and_then(|previous| previous.output_for(secret.object));
        secret.is_new = previous.is_some() && output.is_none();
        for key in &mut secret.keys {
            key.previous_vault_field = output.as_ref().and_then(|output| output.vault_field(key.name));
            if !is_left_empty(key) {
                continue;
            }
            key.is_unowned = match &output {
                Some(output) => output.is_unowned(key.name) && !output.known_keys().contains_key(key.name),
                // In a running release, something else may have filled the key.
                None => options.existing && !secret.is_new,
            };
            let message = if key.is_unowned {
                "is empty, so it is left to whatever fills it; a new Secret will lack it unless --literal names it"
            } else {
                "is empty, and is kept empty; if something else fills it, use --existing"
            };
            report.note_at(secret.object, &key.entry.field, message);
        }
    }
}

/// Whether the key is empty in both renders, and the user has not said what to do with it.
fn is_left_empty(key: &SecretKey) -> bool {
    key.entry.text.is_empty() && !key.value.varies() && key.mode == Mode::Auto
}
