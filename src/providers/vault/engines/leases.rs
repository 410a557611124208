//! Leased credentials from any engine that issues them. vaultrs has no endpoints for `sys/leases`.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{
    Reads,
    mount_cache::with_mount,
    mounts::{Engine, Mount, reserved_path},
};
use crate::{
    model::{
        Fault, Reason,
        expiry::{earlier, stated_end},
        state::{Grant, LeaseMethod, LeaseRef},
        tasks::{CheckLease, Credentials, LeaseCheck, RenewLease, Renewal, RevokeLease, TakeLease},
    },
    providers::{
        Caller,
        roles::LeaseIssuer,
        shared_reads::SharedReads,
        vault::{
            Vault,
            auth::expiry,
            gate::{Operation, ReadOperation},
            http::{Advice, Request, Response, to_values},
            identity::{Exchange, Identity},
            rules::Access,
        },
    },
};

const ADVICE: &Advice = &[
    ("unknown role", "the role does not exist; create it, or correct the path"),
    ("not an allowed role", "the role is not among the allowed_roles of its database; add it there"),
    (
        "unsupported operation",
        "the path wants the other method; set parameters to send a POST, or remove them to send a GET",
    ),
    ("unsupported path", "the engine has no such path; correct it"),
];

impl LeaseIssuer for Vault {
    async fn take_lease(&self, caller: &Caller, task: &TakeLease) -> Result<Credentials, Fault> {
        self.call(caller, task).await
    }

    async fn check_lease(&self, caller: &Caller, task: &CheckLease, since: Instant) -> Result<LeaseCheck, Fault> {
        self.read(caller, task, since).await
    }

    async fn renew_lease(&self, caller: &Caller, task: &RenewLease) -> Result<Renewal, Fault> {
        self.call(caller, task).await
    }

    async fn revoke_lease(&self, caller: &Caller, task: &RevokeLease) -> Result<(), Fault> {
        self.call(caller, task).await
    }
}

/// Unlike vaultrs's `EndpointResult`, this requires no field. Credentials exist by the time it is parsed, and a
/// failure would have us ask for more.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Terms {
    lease_id: String,
    lease_duration: u32,
    renewable: bool,
}

impl Operation for TakeLease {
    type Answer = Credentials;

    fn path(&self) -> String {
        self.path.clone()
    }

    fn access(&self) -> Access {
        access_for(if self.body.is_some() { LeaseMethod::Post } else { LeaseMethod::Get })
    }

    async fn run(&self, identity: &Identity) -> Result<Credentials, Fault> {
        with_mount(identity, &self.path, |mount| take(identity, mount, self)).await
    }
}

async fn take(identity: &Identity, mount: Arc<Mount>, task: &TakeLease) -> Result<Credentials, Fault> {
    require_issuing_engine(&mount)?;
    let request = match &task.body {
        Some(body) => Request::post("lease", &task.path, body),
        None => Request::get("lease", &task.path),
    };
    let request = request.not_repeatable().waiting_for_backend();
    let asked = Timestamp::now();
    let Exchange { response, token } = identity.send_for_lease(&request).await?;
    response.check(&request, ADVICE)?;
    let Ok(data) = response.data() else {
        let message = "the reply holds no data; name a path that issues credentials";
        return Err(Fault::stalled(Reason::NoCredentials, message));
    };
    let values = to_values(data)?;
    let terms: Terms = response.parse()?;

    if task.replaces.as_ref() == Some(&terms.lease_id) {
        let message = "the reply holds the lease that is in use, and no new one; turn off the cache in front of Vault";
        return Err(Fault::retry(Reason::NoCredentials, message));
    }

    let ends = expiry(asked, terms.lease_duration);
    let login = token.name.clone();
    let grant = if terms.lease_id.is_empty() {
        let ends = earlier(ends, stated_end(&values.fields, asked)).filter(|end| *end > asked);
        // Without a lease there is nothing that ends with the token.
        Grant { id: None, renewable: false, ends, login, login_ends: None }
    } else {
        token.note_lease(&terms.lease_id, ends);
        let login_ends = token.ends();
        let renewable = terms.renewable && lies_under(&terms.lease_id, &task.path);
        Grant { id: Some(terms.lease_id), renewable, ends: earlier(ends, login_ends), login, login_ends }
    };
    Ok(Credentials { grant, values: Arc::new(values) })
}

fn require_issuing_engine(mount: &Mount) -> Result<(), Fault> {
    match mount.engine {
        Engine::Pki | Engine::Transit | Engine::Other => Ok(()),
        Engine::Reserved => Err(reserved_path()),
        // Its API paths spell a secret differently from the connection's rules, and a POST would overwrite one.
        Engine::Kv1 | Engine::Kv2 => {
            Err(Fault::stalled(Reason::WrongEngine, "the mount is a KV engine; use a vault source for it"))
        }
    }
}

impl Operation for CheckLease {
    type Answer = LeaseCheck;

    fn path(&self) -> String {
        self.lease.path.clone()
    }

    fn access(&self) -> Access {
        access_for(self.lease.method)
    }

    /// A lease that we cannot or may not look up is taken to be alive.
    async fn run(&self, identity: &Identity) -> Result<LeaseCheck, Fault> {
        let Some(id) = authorised_id(&self.lease) else {
            return Ok(LeaseCheck::Alive);
        };
        let request = Request::post("lookup-lease", "sys/leases/lookup", json!({"lease_id": id}));
        let response = identity.send_optional(&request).await?;
        if is_gone(&response) {
            forget(identity, &self.lease.grant, id);
            return Ok(LeaseCheck::Gone);
        }
        if !response.is_denied() {
            response.check(&request, &[])?;
        }
        Ok(LeaseCheck::Alive)
    }
}

impl ReadOperation for CheckLease {
    fn shared(reads: &Reads) -> &SharedReads<Self, LeaseCheck> {
        &reads.leases
    }
}

impl Operation for RenewLease {
    type Answer = Renewal;

    fn path(&self) -> String {
        self.lease.path.clone()
    }

    fn access(&self) -> Access {
        access_for(self.lease.method)
    }

    async fn run(&self, identity: &Identity) -> Result<Renewal, Fault> {
        let grant = &self.lease.grant;
        if !grant.renewable {
            return Ok(Renewal::Granted(renew_login(identity, &self.lease).await));
        }
        let Some(id) = authorised_id(&self.lease) else {
            return Ok(Renewal::Gone);
        };
        // An increment of 0 leaves the length to Vault.
        let body = json!({"lease_id": id, "increment": 0});
        let request = Request::post("renew-lease", "sys/leases/renew", body).waiting_for_backend();
        let asked = Timestamp::now();
        let Exchange { response, token } = identity.send_for_lease(&request).await?;
        // A user's token is the same after a restart, though nothing has told it of this lease yet.
        let owner =
            if token.name == grant.login { Some(token) } else { identity.tokens().lease_owner(&grant.login, id) };
        if is_gone(&response) {
            if let Some(owner) = owner {
                owner.forget_lease(id);
            }
            return Ok(Renewal::Gone);
        }
        if response.has_error("not renewable") || response.has_error("past the max ttl") {
            return Ok(Renewal::Granted(Grant { renewable: false, ..grant.clone() }));
        }
        response.check(&request, &[])?;
        let terms: Terms = response.parse()?;
        // Here a duration of 0 means less than a second, and not for ever.
        let ends = Some(expiry(asked, terms.lease_duration).unwrap_or(asked));
        let mut login_ends = grant.login_ends;
        if let Some(owner) = owner {
            owner.note_lease(id, ends);
            if let Err(fault) = owner.renew().await {
                tracing::debug!(%fault, "the token behind a lease was not renewed");
            }
            login_ends = owner.ends();
        }
        let ends = earlier(ends, login_ends);
        Ok(Renewal::Granted(Grant { renewable: terms.renewable, ends, login_ends, ..grant.clone() }))
    }
}

/// For a lease that cannot be renewed itself, such as a certificate's, only the token that made it can gain time.
async fn renew_login(identity: &Identity, lease: &LeaseRef) -> Grant {
    let grant = lease.grant.clone();
    let Some(owner) = authorised_id(lease).and_then(|id| identity.tokens().lease_owner(&grant.login, id)) else {
        return grant;
    };
    if let Err(fault) = owner.renew().await {
        tracing::debug!(%fault, "the token behind a lease was not renewed");
    }
    Grant { login_ends: owner.ends(), ..grant }
}

impl Operation for RevokeLease {
    type Answer = ();

    fn path(&self) -> String {
        self.lease.path.clone()
    }

    fn access(&self) -> Access {
        access_for(self.lease.method)
    }

    async fn run(&self, identity: &Identity) -> Result<(), Fault> {
        let Some(id) = authorised_id(&self.lease) else {
            return Ok(());
        };
        let request = Request::post("revoke-lease", "sys/leases/revoke", json!({"lease_id": id})).waiting_for_backend();
        identity.send(&request).await?.check(&request, &[])?;
        forget(identity, &self.lease.grant, id);
        Ok(())
    }
}

/// Checking, renewing or revoking a lease needs the same permission as taking it did.
fn access_for(method: LeaseMethod) -> Access {
    match method {
        LeaseMethod::Get => Access::Read,
        LeaseMethod::Post => Access::Write,
    }
}

/// The lease's id, if its path has issued it. The id comes from the tenant's state, and only the path has passed the
/// connection's rules, so any other id is treated as no lease at all.
fn authorised_id(lease: &LeaseRef) -> Option<&str> {
    lease.grant.id.as_deref().filter(|id| lies_under(id, &lease.path))
}

/// A lease's id is the path that issued it and one more part.
fn lies_under(id: &str, path: &str) -> bool {
    let Some(last_part) = id.strip_prefix(path).and_then(|rest| rest.strip_prefix('/')) else {
        return false;
    };
    last_part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && last_part.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

fn is_gone(response: &Response) -> bool {
    ["lease not found", "lease expired", "invalid lease"].iter().any(|phrase| response.has_error(phrase))
}

/// Tells the token that made a lease that the lease is gone, so that the token is no longer kept for its sake.
fn forget(identity: &Identity, grant: &Grant, id: &str) {
    if let Some(owner) = identity.tokens().lease_owner(&grant.login, id) {
        owner.forget_lease(id);
    }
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
