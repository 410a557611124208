//! Certificates and CAs that come as fields: from a source, from a `persist` path or from a published Secret.

use jiff::Timestamp;

use crate::{
    api::{CA_CRT, TLS_CRT, TLS_KEY},
    material::{self, BACKDATE, Certificate, Fields, Hidden, PrivateKey, tidy_pem},
    model::{
        Fault, Reason,
        state::{Chain, MadeFor, Pair, Root},
    },
    plan::time::after,
};

pub fn invalid_ca(message: impl Into<String>) -> Fault {
    Fault::stalled(Reason::InvalidCa, message)
}

fn invalid_field(name: &'static str) -> impl Fn(material::Error) -> Fault {
    move |error| invalid_ca(error.0).at(name)
}

fn field<'f>(fields: &'f Fields, name: &str) -> Result<&'f [u8], Fault> {
    let missing = || Fault::waiting(Reason::KeyMissing, format!("it has no key {name}"));
    fields.get(name).map(Hidden::expose).ok_or_else(missing)
}

/// A pair that was made elsewhere. Its life is taken to begin as if we had backdated it.
pub fn foreign_pair(chain: Chain, key: Option<Hidden>, made_for: MadeFor) -> Pair {
    let (start, end) = (chain.first().not_before(), chain.first().not_after());
    let without_backdating = after(start, BACKDATE);
    let issued_at = if without_backdating < end { without_backdating } else { start };
    Pair { chain, key, made_for, issued_at }
}

/// `certificate` and its issuers in `pool`, without the self-signed one.
pub fn chain_from(certificate: &Certificate, pool: &[Certificate]) -> Chain {
    let issuers = certificate.path(pool).into_iter().skip(1).filter(|issuer| !issuer.issued_by(issuer));
    Chain::new(certificate.clone(), issuers)
}

/// The highest certificate above `certificate` that `pool` holds, or else `certificate` itself.
pub fn top_of(certificate: &Certificate, pool: &[Certificate]) -> Certificate {
    certificate.path(pool).pop().unwrap_or_else(|| certificate.clone())
}

/// The root for a CA that signs as `signer`, as far as `pool` reaches.
pub fn root_above(signer: &Certificate, pool: &[Certificate], key: Option<Hidden>, made_for: MadeFor) -> Root {
    Root {
        anchors: vec![top_of(signer, pool)],
        pair: foreign_pair(chain_from(signer, pool), key, made_for),
        values: None,
    }
}

/// A CA from `tls.crt`, `tls.key` and perhaps `ca.crt`. The signer is the certificate that the key belongs to.
pub fn signing_root(fields: &Fields, made_for: MadeFor, now: Timestamp) -> Result<Root, Fault> {
    let mut pool =
        Certificate::parse_all(tidy_pem(field(fields, TLS_CRT)?).expose()).map_err(invalid_field(TLS_CRT))?;
    let key_text = tidy_pem(field(fields, TLS_KEY)?);
    let key = PrivateKey::parse(key_text.expose()).map_err(invalid_field(TLS_KEY))?;
    let signer = pool.iter().filter(|candidate| candidate.matches(&key)).max_by_key(|signer| signer.not_after());
    let mut signer = signer.cloned().ok_or_else(|| invalid_ca("tls.key belongs to no certificate in tls.crt"))?;
    if !signer.is_ca() {
        return Err(invalid_ca("the certificate in tls.crt is not a CA that may sign certificates"));
    }
    if let Some(bundle) = fields.get(CA_CRT) {
        pool.extend(Certificate::salvage(bundle.expose()));
    }
    Certificate::sort_valid_first(&mut pool, now);
    if !signer.is_valid_at(now)
        && let Some(copy) = pool.iter().find(|copy| copy.is_same_ca(&signer) && copy.is_valid_at(now))
    {
        signer = copy.clone();
    }
    Ok(root_above(&signer, &pool, Some(key_text), made_for))
}

/// Everything in `ca.crt`, as a root that is only trusted and signs nothing. Its dates are those of the first
/// certificate, or of that one's latest renewal.
pub fn bundle_root(fields: &Fields) -> Result<Root, Fault> {
    let bundle = Chain::parse(tidy_pem(field(fields, CA_CRT)?).expose()).map_err(invalid_field(CA_CRT))?;
    let copies = bundle.all().iter().filter(|copy| copy.is_same_ca(bundle.first()));
    let first = copies.max_by_key(|copy| copy.not_after()).unwrap_or(bundle.first());
    let pair = foreign_pair(Chain::new(first.clone(), []), None, MadeFor::Supplied);
    Ok(Root { anchors: bundle.all().to_vec(), pair, values: None })
}

/// A certificate as it stands in a Secret, with its key if that is there too.
pub struct PublishedPair {
    pub chain: Chain,
    pub key: Option<Hidden>,
}

/// `None` if there is no `tls.crt`.
pub fn published_pair(fields: &Fields) -> Result<Option<PublishedPair>, Fault> {
    let Some(text) = fields.get(TLS_CRT) else { return Ok(None) };
    let chain = Chain::parse(text.expose()).map_err(|error| Fault::from(error).at(TLS_CRT))?;
    let key = fields.get(TLS_KEY).cloned();
    if let Some(key) = &key {
        let key = PrivateKey::parse(key.expose()).map_err(|error| Fault::from(error).at(TLS_KEY))?;
        if !chain.first().matches(&key) {
            let message = "tls.key does not belong to the first certificate in tls.crt";
            return Err(Fault::stalled(Reason::InvalidValue, message));
        }
    }
    Ok(Some(PublishedPair { chain, key }))
}

/// A CA as it is written to a `persist` path. `None` without its key.
pub fn persisted_fields(pair: &Pair, anchor: &Certificate) -> Option<Fields> {
    let fields = [(TLS_CRT, pair.chain.text()), (TLS_KEY, pair.key.clone()?), (CA_CRT, Hidden::new(anchor.pem()))];
    Some(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// Whether what a `persist` path holds is the CA that we have.
pub fn is_same_ca(local: Option<&Fields>, held: &Fields) -> bool {
    local.is_some_and(|local| local.get(TLS_CRT) == held.get(TLS_CRT))
}
