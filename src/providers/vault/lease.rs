//! Leased credentials. vaultrs has no lease API.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::call::*;
use super::{
    identity::Identity,
    mounts::{self, Engine, Mount},
    reply::{Advice, Raw, Reply, values},
    request::Request,
    token::end_of,
};
use crate::model::{Fault, Reason, state::Grant};

const ADVICE: &Advice = &[
    ("unknown role", "the role does not exist; create it, or correct the path"),
    ("not an allowed role", "the role is not among the allowed_roles of its database"),
    (
        "unsupported operation",
        "the path wants the other method: parameters make it a POST, and without them it is a GET",
    ),
    ("unsupported path", "the engine has no such path; correct it"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Terms {
    lease_id: String,
    lease_duration: u32,
    renewable: bool,
}

pub async fn take(identity: &Identity, path: &str, body: Option<&str>) -> Result<Answer, Fault> {
    let (request, capability) = match body {
        Some(body) => (Request::post("lease", path, body), "update"),
        None => (Request::get("lease", path), "read"),
    };
    let request = &request.minting().relayed();
    let work = |mount: Arc<Mount>| async move {
        match mount.engine {
            Engine::Pki | Engine::Other => {}
            Engine::Reserved => return Err(mounts::reserved()),
            // Its API paths spell a secret differently from the connection's rules, and a POST would overwrite one.
            Engine::Kv1 | Engine::Kv2 => {
                return Err(Fault::stalled(Reason::WrongEngine, "the mount is a KV engine; use a vault source for it"));
            }
        }
        let asked = Timestamp::now();
        let (reply, token) = identity.exchange(request, true).await?;
        let reply = reply.ok((capability, path), ADVICE)?;
        let no_data =
            |_| Fault::stalled(Reason::NoCredentials, "the reply holds no data; name a path that issues credentials");
        let values = values(reply.data::<Raw>().map_err(no_data)?)?;
        let Terms { lease_id: id, lease_duration, renewable } = reply.parse()?;
        // A certificate comes without a lease, and says itself when it ends.
        let expiration = values.fields.get("expiration").filter(|_| id.is_empty() && body.is_some());
        let expiration =
            expiration.and_then(|text| Timestamp::from_second(serde_json::from_slice(text.expose()).ok()?).ok());
        let ends = end_of(asked, lease_duration).or(expiration.filter(|ends| *ends > asked));
        // Without a lease there is nothing that ends with the token.
        let login_ends = token.ends().filter(|_| !id.is_empty());
        if !id.is_empty() {
            token.note_lease(&id, ends);
        }
        let renewable = renewable && lies_under(&id, path);
        let grant = Grant {
            id: Some(id).filter(|id| !id.is_empty()),
            renewable,
            ends: earlier(ends, login_ends),
            login: token.login.clone(),
            login_ends,
        };
        Ok(Answer::Lease(grant, Arc::new(values)))
    };
    mounts::on(identity, path, work).await
}

/// Where that cannot be told, the lease is taken to live.
pub async fn look_up(identity: &Identity, path: &str, grant: &Grant) -> Result<Answer, Fault> {
    if !lies_under(id(grant), path) {
        return Ok(Answer::Revoked(false));
    }
    let request = Request::post("lookup-lease", "sys/leases/lookup", json!({"lease_id": id(grant)}));
    let reply = identity.try_send(&request).await?;
    let gone = is_gone(&reply);
    if gone {
        identity.keeper.maker(&grant.login, id(grant)).inspect(|token| token.forget_lease(id(grant)));
    } else if reply.status != 403 {
        reply.ok(("update", &request.path), &[])?;
    }
    Ok(Answer::Revoked(gone))
}

fn id(grant: &Grant) -> &str {
    grant.id.as_deref().unwrap_or_default()
}

fn is_gone(reply: &Reply) -> bool {
    ["lease not found", "lease expired", "invalid lease"].iter().any(|phrase| reply.says(phrase))
}

pub async fn renew(identity: &Identity, path: &str, grant: &Grant, by: SignedDuration) -> Result<Answer, Fault> {
    if !grant.renewable {
        return Ok(Answer::Renewed(Some(grant.clone())));
    }
    if !lies_under(id(grant), path) {
        return Ok(Answer::Renewed(None));
    }
    let body = json!({"lease_id": id(grant), "increment": by.as_secs().max(0)});
    let request = Request::post("renew-lease", "sys/leases/renew", body).relayed();
    let asked = Timestamp::now();
    let (reply, current) = identity.exchange(&request, true).await?;
    // A user's token is the same after a restart, though nothing has told it of this lease yet.
    let maker = Some(current).filter(|token| token.login == grant.login);
    let maker = maker.or_else(|| identity.keeper.maker(&grant.login, id(grant)));
    if is_gone(&reply) {
        maker.inspect(|token| token.forget_lease(id(grant)));
        return Ok(Answer::Renewed(None));
    }
    if reply.says("not renewable") || reply.says("past the max ttl") {
        return Ok(Answer::Renewed(Some(Grant { renewable: false, ..grant.clone() })));
    }
    let Terms { lease_duration, renewable, .. } = reply.ok(("update", &request.path), &[])?.parse()?;
    // Here 0 is less than a second, and not for ever.
    let ends = end_of(asked, lease_duration).or(Some(asked));
    let mut login_ends = grant.login_ends;
    if let Some(token) = maker {
        token.note_lease(id(grant), ends);
        if let Err(fault) = token.renew().await {
            tracing::debug!(%fault, "the token behind a lease was not renewed");
        }
        login_ends = token.ends();
    }
    Ok(Answer::Renewed(Some(Grant { renewable, ends: earlier(ends, login_ends), login_ends, ..grant.clone() })))
}

pub async fn revoke(identity: &Identity, path: &str, grant: &Grant) -> Result<Answer, Fault> {
    if lies_under(id(grant), path) {
        let request = Request::post("revoke-lease", "sys/leases/revoke", json!({"lease_id": id(grant)})).relayed();
        identity.send(&request).await?.ok(("update", &request.path), &[])?;
        identity.keeper.maker(&grant.login, id(grant)).inspect(|token| token.forget_lease(id(grant)));
    }
    Ok(Answer::Done)
}

/// A lease's id is the path that issued it and one more part. The id comes from the tenant's state, and only the
/// path has passed the connection's rules, so any other id is treated as no lease at all.
fn lies_under(id: &str, path: &str) -> bool {
    let rest = id.strip_prefix(path).and_then(|rest| rest.strip_prefix('/')).unwrap_or_default();
    rest.starts_with(|c: char| c.is_ascii_alphanumeric())
        && rest.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

fn earlier(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    a.into_iter().chain(b).min()
}

#[cfg(test)]
mod tests {
    use super::lies_under;

    #[test]
    fn only_an_id_right_under_the_path_is_that_paths_lease() {
        for id in ["db/creds/blue/Ab12", "db/creds/blue/Ab12.n5Id", "db/creds/blue/1f-2e"] {
            assert!(lies_under(id, "db/creds/blue"), "{id}");
        }
        for id in
            ["", "db/creds/blue", "db/creds/blue/", "db/creds/blue2/a", "db/creds/blue/..", "db/creds/blue/../green/a"]
        {
            assert!(!lies_under(id, "db/creds/blue"), "{id}");
        }
        assert!(!lies_under("db/creds/green/a", "db/creds"));
    }
}
