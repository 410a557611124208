//! PKCS#12 keystores and truststores, encrypted with AES-256 and PBKDF2, and with an HMAC-SHA-256.

use std::collections::BTreeMap;

use p12_keystore::{
    EncryptionAlgorithm, KeyStore, KeyStoreEntry, MacAlgorithm, Pkcs12Archive, Pkcs12Limits, PrivateKeyChain,
};

use super::{Certificate, Error, Hidden, PrivateKey, because};

pub const LONGEST_PASSWORD: usize = 1024;
/// OpenSSL's default. It takes a few milliseconds, so a store can be made while planning.
const ITERATIONS: u32 = 2048;
/// A store that is read is tenant input. This is enough for one from `keytool`, which has three times 10,000.
const MOST_ITERATIONS_READ: u64 = 40_000;
const UNWRITABLE: &str = "the PKCS#12 store could not be made";

/// What a store holds. Two stores with the same contents differ in their salts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub identity: Option<Identity>,
    /// The certificates that Java trusts, by their aliases.
    pub trusted: BTreeMap<String, Certificate>,
}

/// A private key and its certificate.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub alias: String,
    pub key: PrivateKey,
    /// The key's own certificate comes first.
    pub chain: Vec<Certificate>,
}

/// Many versions of Java open no store whose password is empty, or is not printable ASCII.
pub fn check_password(password: &[u8]) -> Result<&str, Error> {
    let fits = (1..=LONGEST_PASSWORD).contains(&password.len()) && password.iter().all(|b| (b' '..=b'~').contains(b));
    str::from_utf8(password).ok().filter(|_| fits).ok_or_else(|| {
        Error(format!("a store's password must be 1 to {LONGEST_PASSWORD} printable ASCII characters, with no newline"))
    })
}

impl Contents {
    /// A new store, with random salts.
    pub fn seal(&self, password: &Hidden) -> Result<Hidden, Error> {
        let convert = |own: &Certificate| p12_keystore::Certificate::from_der(own.der()).map_err(because(UNWRITABLE));
        let mut store = KeyStore::new();
        for (alias, certificate) in &self.trusted {
            store.add_entry(alias, KeyStoreEntry::Certificate(convert(certificate)?));
        }
        if let Some(Identity { alias, key, chain }) = &self.identity {
            let key = p12_keystore::PrivateKey::from_der(key.pair.pkcs8()?.expose()).map_err(because(UNWRITABLE))?;
            let id = chain.first().ok_or_else(|| Error::new(UNWRITABLE))?.fingerprint();
            let chain = chain.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
            store.add_entry(alias, KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(id, key, chain)));
        }
        let writer = store
            .writer(check_password(password.expose())?)
            .encryption_algorithm(EncryptionAlgorithm::PbeWithHmacSha256AndAes256)
            .encryption_iterations(ITERATIONS)
            .mac_algorithm(MacAlgorithm::HmacSha256)
            .mac_iterations(ITERATIONS);
        writer.write().map(Hidden::new).map_err(because(UNWRITABLE))
    }

    /// `None` if the password does not open it, or it holds what this type cannot say.
    pub fn open(store: &Hidden, password: &Hidden) -> Option<Self> {
        let limits = Pkcs12Limits::default().max_kdf_cost(MOST_ITERATIONS_READ).allow_scrypt(false);
        let password = check_password(password.expose()).ok()?;
        let Pkcs12Archive { keys, certs, secrets } =
            Pkcs12Archive::from_pkcs12_with_limits(store.expose(), password, &limits).ok()?;
        if !secrets.is_empty() {
            return None;
        }

        let (mut trusted, mut chain) = (BTreeMap::new(), Vec::new());
        for bag in certs {
            let certificate = Certificate::from_der(bag.cert.as_der()).ok()?;
            if !bag.trusted {
                chain.push(certificate);
            } else if trusted.insert(bag.friendly_name?, certificate).is_some() {
                return None;
            }
        }
        let identity = match keys.as_slice() {
            [] if chain.is_empty() => None,
            [bag] => {
                let key = PrivateKey::from_pkcs8(bag.key.as_der()).ok()?;
                chain.first().filter(|first| first.matches(&key))?;
                Some(Identity { alias: bag.friendly_name.clone().unwrap_or_default(), key, chain })
            }
            _ => return None,
        };
        Some(Self { identity, trusted })
    }
}
