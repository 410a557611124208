//! Files that SOPS has encrypted.
//!
//! Such a file has its keys in the clear, and each value encrypted with one *data key*. Its [`metadata`] holds that key
//! once for each *master key*, and a MAC over all values. It is opened in three steps:
//!
//! 1. One of the [`formats`] makes a [`tree`] of the text.
//! 2. [`master_keys`] gets the data key.
//! 3. [`decrypt`] replaces each value and verifies the MAC, and [`fields`] makes the source's values of the result.
//!
//! The whole file is tenant input. No fault quotes it, apart from the name of a master key.

mod age_keys;
mod decrypt;
mod fields;
mod formats;
mod master_keys;
mod metadata;
mod rule;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub use self::master_keys::{KeyServices, NeededKey};
use self::metadata::Metadata;
use crate::{
    api::{SopsFile, SopsFormat, SopsText},
    material::Hidden,
    model::{Fault, PackedValues, Reason, Values, tasks::Fetch},
};

pub struct Sops {
    /// A tree takes several times the memory of its text, so there is only one at a time.
    turn: Arc<Semaphore>,
}

impl Default for Sops {
    fn default() -> Self {
        Self { turn: Arc::new(Semaphore::new(1)) }
    }
}

impl Sops {
    pub async fn open(
        &self,
        file: &SopsFile,
        task: &Fetch,
        services: KeyServices<'_>,
    ) -> Result<Arc<PackedValues>, Fault> {
        let text = match &file.text {
            SopsText::Inline(text) => Hidden::new(text.as_bytes()),
            SopsText::Stored(input) => task.input(input)?.values().next().cloned().unwrap_or_default(),
        };
        let (format, identities) = (file.format, task.input(&file.age_key).cloned());

        // The tree is not kept while a key service is waited for, so the text is parsed twice.
        let first_text = text.clone();
        let groups = self.compute(move || {
            let metadata = Metadata::of(&formats::parse(first_text.expose(), format)?)?;
            Ok(master_keys::open_locally(metadata.keys, &identities))
        });
        let data_key = groups.await?.data_key(&services).await?;
        self.compute(move || open_with(text.expose(), format, &data_key).map(Values::pack)).await
    }

    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = self.turn.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || {
            let result = work();
            drop(turn);
            result
        });
        done.await.unwrap_or_else(|_| {
            Err(Fault::retry(Reason::Internal, "decrypting the file was interrupted; the controller tries again"))
        })
    }
}

fn open_with(text: &[u8], format: Option<SopsFormat>, data_key: &Hidden) -> Result<Values, Fault> {
    let mut file = formats::parse(text, format)?;
    let metadata = Metadata::of(&file)?;
    decrypt::in_place(&mut file.documents, &metadata, data_key)?;
    fields::of(file)
}

/// All that can be checked of a file without a key.
pub fn inspect(text: &[u8], format: Option<SopsFormat>) -> Result<(), Fault> {
    Metadata::of(&formats::parse(text, format)?)?.keys.check_usable()
}

/// Like [`inspect`], and returns master keys that are enough to open the file.
pub fn needed_keys(text: &[u8]) -> Result<Vec<NeededKey>, Fault> {
    let keys = Metadata::of(&formats::parse(text, None)?)?.keys;
    keys.check_usable()?;
    Ok(keys.needed())
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::stalled(Reason::InvalidFile, message)
}
