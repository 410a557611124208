//! Passwords, keys, certificates, PEM and PKCS#12. No I/O and no clock.

mod armor;
mod bytes;
mod certificate;
mod expiry;
mod hashes;
mod host;
mod key;
mod key_pair;
mod openssh;
mod passwords;
pub mod pkcs12;
mod request;
mod signing;
mod subject;
#[cfg(test)]
mod tests;
pub mod validation;
mod verify;

pub use armor::tidy as tidy_pem;
pub use bytes::{Fields, Hidden, decode_base64, encode_base64, hex, keyed_digest, public_digest, random, sha256};
pub use certificate::{Certificate, Constraints, Profile, Usage};
pub use expiry::{credential_end, leaf_end};
pub use hashes::{BCRYPT_HASH_BYTES, bcrypt, check_bcrypt_input, find_bcrypt};
pub use host::{Host, canonical_dns_name};
pub use key::{Algorithm, KeyFormat, PrivateKey};
pub use passwords::{Alphabet, Encoding, LONGEST_PASSWORD, PasswordLength, PasswordShape, UUID_BYTES, password};
pub use signing::{BACKDATE, issue, issue_for_request, signing_request};
pub use subject::Subject;

/// Says what is wrong without quoting the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// For `map_err`: drops a library's error, which may quote its input, and says `message` instead.
fn because<E>(message: &'static str) -> impl Fn(E) -> Error {
    move |_| Error::new(message)
}
