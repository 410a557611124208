//! Makes a `sops` source of a file in any format, and tells the user which keys the controller needs for it.

use std::collections::BTreeSet;

use crate::{
    api::{SopsSource, Source},
    manifests::{
        convert::{Stage, Step},
        shell::shell_quote,
    },
    providers::sops::{NeededKey, needed_keys},
};

pub struct EncryptedFile {
    /// It holds the text unchanged, since the file's MAC covers the values in their order.
    pub source: Source,
    pub keys: Vec<NeededKey>,
}

/// An error says why the controller could not open the file with any key. It quotes nothing from the file.
pub fn sops_source(text: &str) -> Result<EncryptedFile, String> {
    let keys = needed_keys(text.as_bytes()).map_err(|fault| fault.message)?;
    Ok(EncryptedFile { source: Source::Sops(SopsSource { text: Some(text.into()), ..SopsSource::default() }), keys })
}

/// Returns the steps that give the SecretSources of a namespace these keys.
pub fn key_steps<'k>(namespace: &str, keys: impl IntoIterator<Item = &'k NeededKey>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut age_choices = BTreeSet::new();
    let mut add = |explanation: String, commands| {
        // A file's metadata must not be able to forge a line of output.
        let explanation = explanation.replace(char::is_control, "\u{fffd}");
        steps.push(Step { stage: Stage::Preparation, explanation, commands });
    };
    for key in keys {
        match key {
            NeededKey::Age { recipients } => {
                age_choices.insert(recipients.join(" or "));
            }
            NeededKey::Transit { path } => add(
                format!(
                    "Let the namespace {namespace} decrypt with Vault. Its policy needs `update` on {path}, and the \
                     VaultConnection `default` must allow that path in allowedWritePaths."
                ),
                Vec::new(),
            ),
            NeededKey::Kms { arn } => add(
                format!(
                    "Let the namespace {namespace} decrypt with AWS KMS. It needs kms:Decrypt on {arn}, through the \
                     AwsConnection `default`."
                ),
                Vec::new(),
            ),
        }
    }
    if !age_choices.is_empty() {
        let explanation = format!(
            "Give the namespace {namespace} the age key for {}, in the Secret sops-age. Whoever can read that Secret \
             can open every file that is encrypted for the key.",
            Vec::from_iter(age_choices).join(", and that for ")
        );
        let file = r#""${SOPS_AGE_KEY_FILE:-$HOME/.config/sops/age/keys.txt}""#;
        let namespace = shell_quote(namespace);
        add(
            explanation,
            vec![format!("kubectl create secret generic sops-age -n {namespace} --from-file=keys.txt={file}")],
        );
    }
    steps
}
