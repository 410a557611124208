//! Private keys: generating them, and reading and writing their PEM formats.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{EcdsaKeyPair, Ed25519KeyPair, RsaKeyPair};
use rcgen::PublicKeyData;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::key_pair::{Curve, ENCRYPTED, Pair, pkcs1, sec1};
use super::{Error, Hidden, armor, because, openssh};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Algorithm {
    #[default]
    #[serde(rename = "ECDSA-P256")]
    EcdsaP256,
    #[serde(rename = "ECDSA-P384")]
    EcdsaP384,
    Ed25519,
    #[serde(rename = "RSA-2048")]
    Rsa2048,
    #[serde(rename = "RSA-3072")]
    Rsa3072,
    #[serde(rename = "RSA-4096")]
    Rsa4096,
}

impl Algorithm {
    pub fn is_rsa(self) -> bool {
        matches!(self, Self::Rsa2048 | Self::Rsa3072 | Self::Rsa4096)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KeyFormat {
    #[default]
    #[serde(rename = "PKCS8")]
    Pkcs8,
    #[serde(rename = "PKCS1")]
    Pkcs1,
    #[serde(rename = "OpenSSH")]
    OpenSsh,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct PrivateKey {
    pub(super) pair: Arc<Pair>,
    format: KeyFormat,
}

/// Two keys are equal when their public halves are.
impl PartialEq for PrivateKey {
    fn eq(&self, other: &Self) -> bool {
        self.pair.der_bytes() == other.pair.der_bytes()
    }
}

impl PrivateKey {
    /// The public half as a certificate holds it, without its algorithm.
    pub fn public_key(&self) -> &[u8] {
        self.pair.der_bytes()
    }

    /// Slow for RSA.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let ecdsa = |curve: Curve| EcdsaKeyPair::generate(curve.signing()).map(|pair| Pair::Ecdsa(curve, pair));
        let pair = match algorithm {
            Algorithm::EcdsaP256 => ecdsa(Curve::P256),
            Algorithm::EcdsaP384 => ecdsa(Curve::P384),
            Algorithm::Ed25519 => Ed25519KeyPair::generate().map(Pair::Ed25519),
            Algorithm::Rsa2048 => RsaKeyPair::generate(KeySize::Rsa2048).map(Pair::Rsa),
            Algorithm::Rsa3072 => RsaKeyPair::generate(KeySize::Rsa3072).map(Pair::Rsa),
            Algorithm::Rsa4096 => RsaKeyPair::generate(KeySize::Rsa4096).map(Pair::Rsa),
        };
        let pair = pair.map_err(because("the key could not be generated"))?;
        Ok(Self { pair: Arc::new(pair), format: KeyFormat::Pkcs8 })
    }

    /// The first private key in PEM text, in any of the formats.
    pub fn parse(pem: &[u8]) -> Result<Self, Error> {
        let blocks = armor::read(pem)?;
        let Some(block) = blocks.iter().find(|block| block.label.ends_with("PRIVATE KEY")) else {
            return Err(Error::new("there is no PEM private key"));
        };
        if block.is_encrypted() {
            return Err(Error::new(ENCRYPTED));
        }
        let der = block.decode()?;
        let (pair, format) = match block.label {
            "OPENSSH PRIVATE KEY" => (openssh::read(der.expose())?, KeyFormat::OpenSsh),
            "PRIVATE KEY" => (Pair::from_der(der.expose())?, KeyFormat::Pkcs8),
            _ => (Pair::from_der(der.expose())?, KeyFormat::Pkcs1),
        };
        Ok(Self { pair: Arc::new(pair), format })
    }

    pub(super) fn from_pkcs8(der: &[u8]) -> Result<Self, Error> {
        Ok(Self { pair: Arc::new(Pair::from_der(der)?), format: KeyFormat::Pkcs8 })
    }

    pub fn to_pem(&self, format: KeyFormat) -> Result<Hidden, Error> {
        let (label, der) = match (format, &*self.pair) {
            (KeyFormat::OpenSsh, pair) => return openssh::write(pair),
            (KeyFormat::Pkcs8, pair) => ("PRIVATE KEY", pair.pkcs8()?),
            (KeyFormat::Pkcs1, Pair::Rsa(pair)) => ("RSA PRIVATE KEY", pkcs1(pair)?),
            (KeyFormat::Pkcs1, Pair::Ecdsa(_, pair)) => ("EC PRIVATE KEY", sec1(pair)?),
            (KeyFormat::Pkcs1, Pair::Ed25519(_)) => return Err(Error::new("an Ed25519 key has no PKCS1 format")),
        };
        Ok(Hidden::new(armor::write(label, der.expose())))
    }

    /// SubjectPublicKeyInfo PEM, or an `authorized_keys` line for OpenSSH.
    pub fn public(&self, format: KeyFormat) -> Result<Hidden, Error> {
        Ok(Hidden::new(match format {
            KeyFormat::OpenSsh => openssh::authorized_key(&self.pair)?,
            KeyFormat::Pkcs8 | KeyFormat::Pkcs1 => armor::write("PUBLIC KEY", &self.pair.subject_public_key_info()),
        }))
    }

    /// Whether `text`, in either of those forms, is this key's public half.
    pub fn has_public(&self, text: &[u8]) -> bool {
        let Ok(blocks) = armor::read(text) else { return false };
        let Some(block) = blocks.first() else { return openssh::is_public_half(&self.pair, text) };
        let Ok(der) = block.decode() else { return false };
        match block.label {
            "PUBLIC KEY" => der.expose() == self.pair.subject_public_key_info(),
            "RSA PUBLIC KEY" => der.expose() == self.pair.der_bytes(),
            _ => false,
        }
    }

    /// `None` for a key that we can use but would not generate, such as P-521.
    pub fn algorithm(&self) -> Option<Algorithm> {
        match &*self.pair {
            Pair::Ecdsa(Curve::P256, _) => Some(Algorithm::EcdsaP256),
            Pair::Ecdsa(Curve::P384, _) => Some(Algorithm::EcdsaP384),
            Pair::Ecdsa(Curve::P521, _) => None,
            Pair::Ed25519(_) => Some(Algorithm::Ed25519),
            Pair::Rsa(pair) => match pair.public_modulus_len() * 8 {
                2048 => Some(Algorithm::Rsa2048),
                3072 => Some(Algorithm::Rsa3072),
                4096 => Some(Algorithm::Rsa4096),
                _ => None,
            },
        }
    }

    /// The format it was parsed from; PKCS8 for a generated key.
    pub fn format(&self) -> KeyFormat {
        self.format
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<private key>")
    }
}
