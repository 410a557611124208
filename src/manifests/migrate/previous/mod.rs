//! Carries over what the previous Component decided, so that a later run does not decide it differently.
//!
//! Any Component may have been deployed, so the values that it makes count as live. [`continuity`] checks that they stay.

pub mod continuity;
mod definition;
mod tags;

pub use self::definition::{Definition, VaultField};
use super::{
    options::{Mode, Options},
    secrets::{Secret, SecretKey},
};
use crate::api::PasswordSource;
use crate::manifests::{
    Component,
    component::{Output, TextDigest},
    report::Report,
};

/// A key as the previous Component has it.
pub struct PreviousKey {
    /// The name of its SecretSource.
    pub owner: String,
    pub definition: Definition,
    pub text_digest: Option<TextDigest>,
}

impl PreviousKey {
    fn read(output: &Output, key: &str) -> Option<Self> {
        let definition = Definition::read(output.spec(), output.secret(), key)
            .or_else(|| output.is_unowned(key).then(Definition::empty))?;
        Some(Self { owner: output.owner_name().into(), definition, text_digest: output.text_digest(key) })
    }

    /// Returns the settings of the password that was all of the key's value, if there was one.
    pub fn whole_password(&self) -> Option<&PasswordSource> {
        self.definition.copied()?.password.as_ref()
    }
}

/// Marks the Secrets that are new, how each key was made, and the empty keys that are left to others.
pub fn carry_over(secrets: &mut [Secret], previous: Option<&Component>, options: &Options, report: &mut Report) {
    for secret in secrets {
        let output = previous.and_then(|previous| previous.output_for(secret.object));
        secret.is_new = !secret.is_rendered || (previous.is_some() && output.is_none());
        for key in &mut secret.keys {
            key.previous = output.as_ref().and_then(|output| PreviousKey::read(output, key.name));
            if !is_left_empty(key) {
                continue;
            }
            key.is_unowned = match &output {
                Some(output) => output.is_unowned(key.name) && !output.known_keys().contains_key(key.name),
                // In a running release, something else may have filled the key.
                None => options.existing,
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

/// Whether the key is empty in both renders, and neither the user nor the previous Component gives it a value.
fn is_left_empty(key: &SecretKey) -> bool {
    key.entry.text.is_empty() && !key.value.varies() && key.mode == Mode::Auto && !key.had_source()
}
