//! Private keys: generation, signing, and the PKCS#8, PKCS#1 and SEC1 formats.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair};
use rcgen::{PublicKeyData, SignatureAlgorithm, SigningKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Hidden, armor, because, openssh};

pub(super) const UNUSABLE: &str =
    "the private key is damaged, or is not ECDSA (P-256, P-384, P-521), Ed25519 or RSA (2048 to 8192 bits)";
pub(super) const ENCRYPTED: &str = "the private key is encrypted; supply it without a passphrase";
pub(super) const UNWRITABLE: &str = "the key could not be encoded";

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
        Ok(Self { pair: Arc::new(pair.map_err(because("the key could not be generated"))?), format: KeyFormat::Pkcs8 })
    }

    /// The first private key in PEM text, in any of the formats.
    pub fn parse(pem: &[u8]) -> Result<Self, Error> {
        let blocks = armor::read(pem)?;
        let block = blocks.iter().find(|block| block.label.ends_with("PRIVATE KEY"));
        let block = block.ok_or_else(|| Error::new("there is no PEM private key"))?;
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

    pub fn to_pem(&self, format: KeyFormat) -> Result<Hidden, Error> {
        let (label, der) = match (format, &*self.pair) {
            (KeyFormat::OpenSsh, pair) => return openssh::write(pair),
            (KeyFormat::Pkcs8, pair) => ("PRIVATE KEY", pair.pkcs8()?),
            (KeyFormat::Pkcs1, Pair::Rsa(pair)) => ("RSA PRIVATE KEY", pkcs1(pair)?),
            (KeyFormat::Pkcs1, Pair::Ecdsa(_, pair)) => {
                ("EC PRIVATE KEY", Hidden::new(pair.private_key().as_der().map_err(because(UNWRITABLE))?.as_ref()))
            }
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
        block.decode().is_ok_and(|der| match block.label {
            "PUBLIC KEY" => der.expose() == self.pair.subject_public_key_info(),
            "RSA PUBLIC KEY" => der.expose() == self.pair.der_bytes(),
            _ => false,
        })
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

#[derive(Clone, Copy)]
pub(super) enum Curve {
    P256,
    P384,
    P521,
}

impl Curve {
    pub fn signing(self) -> &'static EcdsaSigningAlgorithm {
        match self {
            Self::P256 => &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
            Self::P384 => &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
            Self::P521 => &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
        }
    }
}

pub(super) enum Pair {
    Ecdsa(Curve, EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl Pair {
    /// Goes by the content, since some tools put one format under another's label.
    fn from_der(der: &[u8]) -> Result<Self, Error> {
        let ecdsa = |curve: Curve| {
            EcdsaKeyPair::from_private_key_der(curve.signing(), der).ok().map(|pair| Self::Ecdsa(curve, pair))
        };
        // RSA comes first because every attempt on an RSA key pays for validating it.
        (RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).ok().map(Self::Rsa))
            .or_else(|| [Curve::P256, Curve::P384, Curve::P521].into_iter().find_map(ecdsa))
            .or_else(|| Ed25519KeyPair::from_pkcs8(der).ok().map(Self::Ed25519))
            .ok_or_else(|| Error::new(UNUSABLE))
    }

    /// Version 1, since OpenSSL 3.0 cannot read an Ed25519 key in version 2.
    fn pkcs8(&self) -> Result<Hidden, Error> {
        match self {
            Self::Ecdsa(_, pair) => pair.to_pkcs8v1().map(|der| Hidden::new(der.as_ref())),
            Self::Ed25519(pair) => pair.to_pkcs8v1().map(|der| Hidden::new(der.as_ref())),
            Self::Rsa(pair) => pair.as_der().map(|der| Hidden::new(der.as_ref())),
        }
        .map_err(because(UNWRITABLE))
    }
}

/// The RSAPrivateKey that PKCS#8 wraps, after a version and an algorithm.
pub(super) fn pkcs1(pair: &RsaKeyPair) -> Result<Hidden, Error> {
    let pkcs8 = pair.as_der().map_err(because(UNWRITABLE))?;
    let inner = yasna::parse_der(pkcs8.as_ref(), |reader| {
        reader.read_sequence(|fields| {
            fields.next().read_der()?;
            fields.next().read_der()?;
            fields.next().read_bytes()
        })
    });
    inner.map(Hidden::new).map_err(because(UNWRITABLE))
}

impl PublicKeyData for Pair {
    fn der_bytes(&self) -> &[u8] {
        match self {
            Self::Ecdsa(_, pair) => pair.public_key().as_ref(),
            Self::Ed25519(pair) => pair.public_key().as_ref(),
            Self::Rsa(pair) => pair.public_key().as_ref(),
        }
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        match self {
            Self::Ecdsa(Curve::P256, _) => &rcgen::PKCS_ECDSA_P256_SHA256,
            Self::Ecdsa(Curve::P384, _) => &rcgen::PKCS_ECDSA_P384_SHA384,
            Self::Ecdsa(Curve::P521, _) => &rcgen::PKCS_ECDSA_P521_SHA512,
            Self::Ed25519(_) => &rcgen::PKCS_ED25519,
            Self::Rsa(_) => &rcgen::PKCS_RSA_SHA256,
        }
    }
}

impl SigningKey for Pair {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let random = SystemRandom::new();
        match self {
            Self::Ecdsa(_, pair) => pair.sign(&random, message).map(|signed| signed.as_ref().to_vec()),
            Self::Ed25519(pair) => pair.try_sign(message).map(|signed| signed.as_ref().to_vec()),
            Self::Rsa(pair) => {
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).map(|()| signed)
            }
        }
        .map_err(|_| rcgen::Error::RingUnspecified)
    }
}
