//! Takes a person's access to Vault from the same environment variables as the `vault` command.

use std::{env, fs};

use super::{Error, UsageError};
use crate::{material::Hidden, providers::vault::Session};

const ADDRESS: &str = "VAULT_ADDR";
const TOKEN: &str = "VAULT_TOKEN";

/// `None` unless both the address and the token are set.
pub fn session() -> Result<Option<Session>, Error> {
    let (Some(address), Some(token)) = (variable(ADDRESS), variable(TOKEN)) else { return Ok(None) };
    let ca = match variable("VAULT_CACERT") {
        Some(file) => Some(Hidden::new(fs::read(&file).map_err(|error| format!("VAULT_CACERT {file}: {error}"))?)),
        None => None,
    };
    let namespace = variable("VAULT_NAMESPACE");
    Ok(Some(Session { address: address.trim().into(), token: Hidden::new(token), namespace, ca }))
}

/// The session that `flag` cannot do without.
pub fn required_session(flag: &str) -> Result<Session, Error> {
    let missing = if variable(ADDRESS).is_none() { ADDRESS } else { TOKEN };
    session()?.ok_or_else(|| UsageError(format!("{flag} needs {missing} in the environment")).into())
}

/// A blank variable counts as not set.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
