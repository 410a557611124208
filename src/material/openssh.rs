//! Keys in OpenSSH's formats.

use aws_lc_rs::encoding::AsBigEndian;
use aws_lc_rs::signature::{EcdsaKeyPair, Ed25519KeyPair, RsaKeyPair};
use rcgen::PublicKeyData;
use ssh_key::private::{EcdsaKeypair, Ed25519Keypair, KeypairData, RsaKeypair, RsaPrivateKey};
use ssh_key::public::{EcdsaPublicKey, RsaPublicKey};
use ssh_key::{EcdsaCurve, LineEnding, Mpint};
use x509_parser::num_bigint::BigUint;

use super::key_pair::{Curve, ENCRYPTED, Pair, UNUSABLE, UNWRITABLE, pkcs1};
use super::{Error, Hidden, because};

/// Above any number in an 8192-bit key; it keeps the division in `read_rsa` quick.
const MAX_NUMBER_BYTES: usize = 1025;

pub fn read(bytes: &[u8]) -> Result<Pair, Error> {
    let key = ssh_key::PrivateKey::from_bytes(bytes).map_err(because(UNUSABLE))?;
    let pair = match key.key_data() {
        KeypairData::Encrypted(_) => return Err(Error::new(ENCRYPTED)),
        KeypairData::Ecdsa(key) => read_ecdsa(key),
        KeypairData::Ed25519(key) => read_ed25519(key),
        KeypairData::Rsa(key) => read_rsa(key),
        _ => None,
    };
    pair.ok_or_else(|| Error::new(UNUSABLE))
}

fn read_ecdsa(key: &EcdsaKeypair) -> Option<Pair> {
    let curve = match key.curve() {
        EcdsaCurve::NistP256 => Curve::P256,
        EcdsaCurve::NistP384 => Curve::P384,
        EcdsaCurve::NistP521 => Curve::P521,
    };
    let (private, public) = (key.private_key_bytes(), key.public_key_bytes());
    let pair = EcdsaKeyPair::from_private_key_and_public_key(curve.signing(), private, public).ok()?;
    Some(Pair::Ecdsa(curve, pair))
}

fn read_ed25519(key: &Ed25519Keypair) -> Option<Pair> {
    let pair = Ed25519KeyPair::from_seed_and_public_key(key.private.as_ref(), &key.public.0).ok()?;
    Some(Pair::Ed25519(pair))
}

/// Goes by way of PKCS#1, which holds two exponents that OpenSSH leaves out. aws-lc checks the result.
fn read_rsa(key: &RsaKeypair) -> Option<Pair> {
    let (public, private) = (key.public(), key.private());
    let (d, p, q) = (read_number(private.d())?, read_number(private.p())?, read_number(private.q())?);
    let (dp, dq) = (&d % (&p - 1u8), &d % (&q - 1u8));
    let (n, e, iqmp) = (read_number(public.n())?, read_number(public.e())?, read_number(private.iqmp())?);
    let version = 0;
    let numbers = [n, e, d, p, q, dp, dq, iqmp];
    let der = Hidden::new(yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_u8(version);
            for number in &numbers {
                fields.next().write_bigint_bytes(&number.to_bytes_be(), true);
            }
        });
    }));
    RsaKeyPair::from_der(der.expose()).ok().map(Pair::Rsa)
}

/// Refuses 0 and 1, since `read_rsa` divides by one less than a prime.
fn read_number(value: &Mpint) -> Option<BigUint> {
    if value.as_bytes().len() > MAX_NUMBER_BYTES {
        return None;
    }
    let number = BigUint::from_bytes_be(value.as_bytes());
    (number.bits() > 1).then_some(number)
}

pub fn write(pair: &Pair) -> Result<Hidden, Error> {
    let text = to_ssh_key(pair)?.to_openssh(LineEnding::LF).map_err(because(UNWRITABLE))?;
    Ok(Hidden::new(text.as_bytes()))
}

pub fn authorized_key(pair: &Pair) -> Result<String, Error> {
    Ok(to_ssh_key(pair)?.public_key().to_openssh().map_err(because(UNWRITABLE))? + "\n")
}

/// The line's comment does not count.
pub fn is_public_half(pair: &Pair, line: &[u8]) -> bool {
    let Ok(line) = str::from_utf8(line) else { return false };
    let Ok(public) = ssh_key::PublicKey::from_openssh(line.trim()) else { return false };
    to_ssh_key(pair).is_ok_and(|key| key.public_key().key_data() == public.key_data())
}

fn to_ssh_key(pair: &Pair) -> Result<ssh_key::PrivateKey, Error> {
    let data = match pair {
        Pair::Ecdsa(_, key) => to_ssh_ecdsa(key, pair.der_bytes()).map(KeypairData::Ecdsa),
        Pair::Ed25519(key) => to_ssh_ed25519(key, pair.der_bytes()).map(KeypairData::Ed25519),
        Pair::Rsa(key) => to_ssh_rsa(key).map(KeypairData::Rsa),
    };
    let data = data.ok_or_else(|| Error::new(UNWRITABLE))?;
    let comment = "";
    ssh_key::PrivateKey::new(data, comment).map_err(because(UNWRITABLE))
}

fn to_ssh_ecdsa(key: &EcdsaKeyPair, public: &[u8]) -> Option<EcdsaKeypair> {
    fn sized<const N: usize>(scalar: &[u8]) -> Option<ssh_key::private::EcdsaPrivateKey<N>> {
        <[u8; N]>::try_from(scalar).ok().map(Into::into)
    }
    let scalar = key.private_key().as_be_bytes().ok()?;
    let scalar = scalar.as_ref();
    Some(match EcdsaPublicKey::from_sec1_bytes(public).ok()? {
        EcdsaPublicKey::NistP256(public) => EcdsaKeypair::NistP256 { public, private: sized(scalar)? },
        EcdsaPublicKey::NistP384(public) => EcdsaKeypair::NistP384 { public, private: sized(scalar)? },
        EcdsaPublicKey::NistP521(public) => EcdsaKeypair::NistP521 { public, private: sized(scalar)? },
    })
}

fn to_ssh_ed25519(key: &Ed25519KeyPair, public: &[u8]) -> Option<Ed25519Keypair> {
    let seed = key.seed().ok()?.as_be_bytes().ok()?;
    let both = Hidden::new([seed.as_ref(), public].concat());
    Ed25519Keypair::from_bytes(both.expose().try_into().ok()?).ok()
}

fn to_ssh_rsa(key: &RsaKeyPair) -> Option<RsaKeypair> {
    let der = pkcs1(key).ok()?;
    let fields = yasna::parse_der(der.expose(), |reader| {
        reader.collect_sequence_of(|field| Ok(Hidden::new(field.read_bigint_bytes()?.0)))
    });
    let [_version, n, e, d, p, q, _dp, _dq, iqmp] = <[Hidden; 9]>::try_from(fields.ok()?).ok()?;
    let number = |value: Hidden| Mpint::from_bytes(value.expose()).ok();
    let public = RsaPublicKey::new(number(e)?, number(n)?).ok()?;
    let private = RsaPrivateKey::new(number(d)?, number(iqmp)?, number(p)?, number(q)?).ok()?;
    RsaKeypair::new(public, private).ok()
}
