//! Tasks that need only the processor, but too much of it for a plan.

use crate::{
    material::{self, Algorithm, Hidden, PrivateKey, Profile},
    model::Fault,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GenerateKey {
    pub source: String,
    pub epoch: u64,
    pub algorithm: Algorithm,
}

impl GenerateKey {
    pub fn run(&self) -> Result<PrivateKey, Fault> {
        Ok(PrivateKey::generate(self.algorithm)?)
    }
}

/// Makes a key and its signing request. Signatures are randomised, so a request that was made while planning would
/// lead to another [`Sign`](super::Sign) task in each plan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GenerateRequest {
    pub source: String,
    pub epoch: u64,
    pub algorithm: Algorithm,
    pub profile: Profile,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SigningRequest {
    pub key: PrivateKey,
    pub pem: String,
}

impl GenerateRequest {
    pub fn run(&self) -> Result<SigningRequest, Fault> {
        let key = PrivateKey::generate(self.algorithm)?;
        let pem = material::signing_request(&self.profile, &key)?;
        Ok(SigningRequest { key, pem })
    }
}

/// Gives the first of `candidates` that is a hash of `input`, or else a new hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bcrypt {
    pub input: Hidden,
    pub candidates: Vec<Hidden>,
}

impl Bcrypt {
    pub fn run(&self) -> Result<Hidden, Fault> {
        Ok(material::bcrypt(&self.input, &self.candidates)?)
    }
}
