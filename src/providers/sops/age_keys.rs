//! The age identities in a Secret. A plugin is never run, and a passphrase never asked for.

use std::io::Read;

use age::{Decryptor, Identity, armor::ArmoredReader};

use super::master_keys::AgeKey;
use crate::{
    material::{Fields, Hidden},
    model::{Fault, Reason},
};

const MOST_IDENTITIES: usize = 64;
/// More than a data key or a share of one.
const LONGEST_PLAINTEXT: u64 = 64;

pub struct Identities(Vec<Known>);

struct Known {
    recipient: String,
    identity: Box<dyn Identity>,
}

impl Identities {
    /// Each key of the Secret may hold a file as `age-keygen` writes it. All other lines are passed over.
    pub fn new(secret: &Result<Fields, Fault>) -> Result<Self, Fault> {
        let secret = secret.as_ref().map_err(|fault| {
            if !fault.is_absence() {
                return fault.clone();
            }
            Fault::waiting(
                Reason::CredentialMissing,
                format!("{fault}; ageKey names this Secret, which must hold an age key"),
            )
        })?;
        let texts = secret.values().filter_map(|value| str::from_utf8(value.expose()).ok());
        let lines = texts.flat_map(str::lines).map(str::trim).filter(|line| line.starts_with("AGE-SECRET-KEY-"));
        if lines.clone().count() > MOST_IDENTITIES {
            let message = format!("the Secret of ageKey holds more than the limit of {MOST_IDENTITIES} keys");
            return Err(Fault::stalled(Reason::TooLarge, message));
        }
        let known: Vec<_> = lines.filter_map(Known::parse).collect();
        if known.is_empty() {
            let message = "the Secret of ageKey holds no key as age-keygen writes it; those of SSH and of plugins \
                           cannot be used";
            return Err(Fault::stalled(Reason::CredentialInvalid, message));
        }
        Ok(Self(known))
    }

    /// Only the identity that a key is for is tried on it, so that the work does not grow with both their numbers.
    pub fn open_any(&self, keys: &[AgeKey]) -> Result<Hidden, Fault> {
        let mut message = "the file was not encrypted for any key in the Secret of ageKey; add a key that it was \
                           encrypted for, or add one of these to the file with sops updatekeys";
        for known in &self.0 {
            let Some(key) = keys.iter().find(|key| key.recipient.eq_ignore_ascii_case(&known.recipient)) else {
                continue;
            };
            if let Some(data_key) = known.open(&key.armored) {
                return Ok(data_key);
            }
            message = "the data key that the file holds for age is damaged; take the file from git again";
        }
        Err(Fault::stalled(Reason::DecryptionFailed, message))
    }
}

impl Known {
    fn parse(line: &str) -> Option<Self> {
        if let Ok(identity) = line.parse::<age::x25519::Identity>() {
            return Some(Self { recipient: identity.to_public().to_string(), identity: Box::new(identity) });
        }
        let identity: age::pq::Identity = line.parse().ok()?;
        Some(Self { recipient: identity.to_public().to_string(), identity: Box::new(identity) })
    }

    fn open(&self, armored: &str) -> Option<Hidden> {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(armored.as_bytes())).ok()?;
        let mut plaintext = Vec::with_capacity(LONGEST_PLAINTEXT as usize);
        let reader = decryptor.decrypt(std::iter::once(&*self.identity)).ok()?;
        reader.take(LONGEST_PLAINTEXT).read_to_end(&mut plaintext).ok()?;
        Some(Hidden::new(plaintext))
    }
}
