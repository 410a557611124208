//! Reads the file that `--sops` names.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use super::program::output_of;
use crate::{cli::Error, manifests::migrate::SopsValues};

/// Decrypts a helm-secrets file with the user's own `sops` and keys. `out` is the Component's folder.
pub fn read_sops_file(file: &Path, out: &Path) -> Result<SopsValues, Error> {
    let named = |why: &dyn std::fmt::Display| format!("{}: {why}", file.display());
    let absolute = std::path::absolute(file)?;
    let text = fs::read_to_string(file).map_err(|error| named(&error))?;
    let json = output_of(Command::new("sops").args(["--decrypt", "--output-type=json"]).arg(&absolute), &[])?;
    let decrypted: Value = serde_json::from_slice(&json).map_err(|_| named(&"the output of sops is not JSON"))?;
    let path = pathdiff::diff_paths(&absolute, std::path::absolute(out)?).unwrap_or(absolute);
    Ok(SopsValues::new(path.to_string_lossy().into_owned(), &text, decrypted).map_err(|why| named(&why))?)
}
