//! When credentials from a provider end. A reply can say so in four ways, and the earliest counts:
//!
//! - by its lease;
//! - by a certificate in one of its fields;
//! - by the field `expiration`, or `expires_at_seconds`;
//! - by the field `ttl`, which counts from the request.
//!
//! With a lease the last two do not count, because a renewal leaves them behind.

use jiff::{SignedDuration, Timestamp};

use super::state::Lease;
use crate::material::{self, Fields, Hidden};

const TTL: &str = "ttl";
const EXPIRATIONS: [&str; 2] = ["expiration", "expires_at_seconds"];
/// Only a static role's reply has this field.
const LAST_ROTATION: &str = "last_vault_rotation";

impl Lease {
    /// When the credentials end, if they do. A state need not hold that in `grant`, so the values are read too.
    pub fn end(&self) -> Option<Timestamp> {
        let granted = match &self.grant.id {
            Some(_) => self.grant.ends,
            None => self.grant.ends.or_else(|| ttl_end(&self.values.fields, self.issued_at)),
        };
        earlier(granted, self.fixed_end())
    }

    /// The end that is written into the credentials, and that no provider can put off.
    pub fn fixed_end(&self) -> Option<Timestamp> {
        let fields = &self.values.fields;
        match &self.grant.id {
            Some(_) => certificate_end(fields),
            None => earlier(certificate_end(fields), expiration(fields)),
        }
    }

    /// Whether the provider sent credentials that had ended by our clock. New ones would be no better.
    pub fn arrived_ended(&self) -> bool {
        // Had we only been slow to store them, the grant would have ended too.
        self.fixed_end().is_some_and(|end| end <= self.issued_at)
            && self.grant.ends.is_none_or(|ends| ends > self.issued_at)
    }
}

/// The end that the fields of a reply without a lease state.
pub fn stated_end(fields: &Fields, asked: Timestamp) -> Option<Timestamp> {
    [certificate_end(fields), expiration(fields), ttl_end(fields, asked)].into_iter().flatten().min()
}

/// A static role's `ttl` counts down to its next rotation, which is no change of credentials.
pub fn are_same_credentials(a: &Fields, b: &Fields) -> bool {
    let matters = |(key, _): &(&String, &Hidden)| *key != TTL;
    a.iter().filter(matters).eq(b.iter().filter(matters))
}

/// `None` stands for no end.
pub fn earlier(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    [a, b].into_iter().flatten().min()
}

fn certificate_end(fields: &Fields) -> Option<Timestamp> {
    fields.values().filter_map(|value| material::leaf_end(value.expose())).min()
}

/// Engines write it in seconds since 1970, where 0 means never, or as in RFC 3339.
fn expiration(fields: &Fields) -> Option<Timestamp> {
    let text = EXPIRATIONS.iter().find_map(|name| text_of(fields, name))?;
    let time = match text.parse() {
        Ok(seconds) => Timestamp::from_second(seconds).ok()?,
        Err(_) => text.parse().ok()?,
    };
    (time > Timestamp::UNIX_EPOCH).then_some(time)
}

/// A `ttl` of 0 means that a static role is about to be rotated. Anywhere else it means that none is set.
fn ttl_end(fields: &Fields, asked: Timestamp) -> Option<Timestamp> {
    let seconds: u32 = text_of(fields, TTL)?.parse().ok()?;
    if seconds == 0 && !fields.contains_key(LAST_ROTATION) {
        return None;
    }
    asked.checked_add(SignedDuration::from_secs(seconds.into())).ok()
}

fn text_of<'f>(fields: &'f Fields, name: &str) -> Option<&'f str> {
    str::from_utf8(fields.get(name)?.expose()).ok()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        material::{Algorithm, PrivateKey, Profile},
        model::state::{Grant, LeaseMethod},
    };

    /// So many seconds after the credentials were issued.
    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(1_900_000_000 + seconds).unwrap()
    }

    fn certificate(is_ca: bool, end: i64) -> String {
        let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
        let profile = Profile { is_ca, common_name: "a".into(), ..Profile::default() };
        material::issue(&profile, &key, at(-100), at(end), None).unwrap().pem().into()
    }

    fn lease(id: Option<&str>, ends: Option<i64>, fields: &[(&str, &str)]) -> Lease {
        let fields: Fields = fields.iter().map(|(key, value)| (key.to_string(), Hidden::new(*value))).collect();
        let id = id.map(String::from);
        Lease {
            origin: String::new(),
            path: String::new(),
            method: LeaseMethod::Get,
            grant: Grant { id, renewable: false, ends: ends.map(at), login: String::new(), login_ends: None },
            values: Arc::new(fields.into()),
            issued_at: at(0),
            seconds: 0,
            refresh: None,
            exhausted: false,
        }
    }

    #[test]
    fn credentials_end_at_the_earliest_time_that_their_reply_gives() {
        let (leaf, ca) = (certificate(false, 40), certificate(true, 10));
        let cases = [
            (lease(None, None, &[("password", "x")]), None),
            (lease(None, None, &[("ttl", "20")]), Some(20)),
            (lease(None, Some(18), &[("ttl", "20")]), Some(18)),
            (lease(None, Some(50), &[("ttl", "20")]), Some(50)),
            (lease(None, None, &[("ttl", "0")]), None),
            (lease(None, None, &[("ttl", "0"), (LAST_ROTATION, "2030-01-01T00:00:00Z")]), Some(0)),
            (lease(None, None, &[("ttl", "soon"), ("expiration", "99999999999999999")]), None),
            (lease(None, None, &[("expiration", "1900000030")]), Some(30)),
            (lease(None, None, &[("expires_at_seconds", "1900000030")]), Some(30)),
            (lease(None, None, &[("expiration", "2030-03-17T18:47:10+01:00")]), Some(30)),
            (lease(None, None, &[("expiration", "0")]), None),
            (lease(None, None, &[("expiration", "0001-01-01T00:00:00Z")]), None),
            (lease(None, None, &[("certificate", &leaf), ("issuing_ca", &ca), ("ttl", "60")]), Some(40)),
            (lease(Some("id"), Some(90), &[("ttl", "20"), ("expiration", "1900000030")]), Some(90)),
            (lease(Some("id"), Some(90), &[("client_certificate", &leaf)]), Some(40)),
            (lease(Some("id"), Some(30), &[("client_certificate", &leaf)]), Some(30)),
        ];
        for (row, (lease, expected)) in cases.into_iter().enumerate() {
            assert_eq!(lease.end(), expected.map(at), "row {row}");
        }
    }

    #[test]
    fn credentials_that_we_were_slow_to_store_did_not_arrive_ended() {
        let past = [("expiration", "1899999990")];
        assert!(lease(None, None, &past).arrived_ended());
        assert!(!lease(None, Some(-10), &past).arrived_ended());
        assert!(!lease(None, None, &[("expiration", "1900000010")]).arrived_ended());
    }
}
