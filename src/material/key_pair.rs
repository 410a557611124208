//! The key pair inside a `PrivateKey`: its DER forms, and signing with it.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair};
use rcgen::{PublicKeyData, SignatureAlgorithm, SigningKey};

use super::{Error, Hidden, because};

pub const UNUSABLE: &str =
    "the private key is damaged, or is not ECDSA (P-256, P-384, P-521), Ed25519 or RSA (2048 to 8192 bits)";
pub const ENCRYPTED: &str = "the private key is encrypted; supply it without a passphrase";
pub const UNWRITABLE: &str = "the key could not be encoded";

#[derive(Clone, Copy)]
pub enum Curve {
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

pub enum Pair {
    Ecdsa(Curve, EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl Pair {
    /// Goes by the content, since some tools put one format under another's label.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        // RSA comes first because every attempt on an RSA key pays for validating it.
        if let Ok(pair) = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)) {
            return Ok(Self::Rsa(pair));
        }
        for curve in [Curve::P256, Curve::P384, Curve::P521] {
            if let Ok(pair) = EcdsaKeyPair::from_private_key_der(curve.signing(), der) {
                return Ok(Self::Ecdsa(curve, pair));
            }
        }
        Ed25519KeyPair::from_pkcs8(der).map(Self::Ed25519).map_err(because(UNUSABLE))
    }

    /// Version 1, since OpenSSL 3.0 cannot read an Ed25519 key in version 2.
    pub fn pkcs8(&self) -> Result<Hidden, Error> {
        let der = match self {
            Self::Ecdsa(_, pair) => pair.to_pkcs8v1().map(|der| Hidden::new(der.as_ref())),
            Self::Ed25519(pair) => pair.to_pkcs8v1().map(|der| Hidden::new(der.as_ref())),
            Self::Rsa(pair) => pair.as_der().map(|der| Hidden::new(der.as_ref())),
        };
        der.map_err(because(UNWRITABLE))
    }
}

/// The ECPrivateKey of SEC1, which is what the format `PKCS1` means for an ECDSA key.
pub fn sec1(pair: &EcdsaKeyPair) -> Result<Hidden, Error> {
    let der = pair.private_key().as_der().map_err(because(UNWRITABLE))?;
    Ok(Hidden::new(der.as_ref()))
}

/// The RSAPrivateKey that PKCS#8 wraps, after a version and an algorithm.
pub fn pkcs1(pair: &RsaKeyPair) -> Result<Hidden, Error> {
    let pkcs8 = pair.as_der().map_err(because(UNWRITABLE))?;
    let inner = yasna::parse_der(pkcs8.as_ref(), |reader| {
        reader.read_sequence(|fields| {
            let _version = fields.next().read_der()?;
            let _algorithm = fields.next().read_der()?;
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
        let signed = match self {
            Self::Ecdsa(_, pair) => pair.sign(&random, message).map(|signed| signed.as_ref().to_vec()),
            Self::Ed25519(pair) => pair.try_sign(message).map(|signed| signed.as_ref().to_vec()),
            Self::Rsa(pair) => {
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).map(|()| signed)
            }
        };
        signed.map_err(|_| rcgen::Error::RingUnspecified)
    }
}
