//! Leased credentials: renewed while that gains time, replaced before they end, and then revoked.

use jiff::{SignedDuration, Timestamp};

use super::{
    layout::origin,
    planner::{Planner, after},
    render::Secret,
    restart::Rollouts,
};
use crate::{
    api::{LeaseSource, Source, annotations::REFRESH},
    material::public_digest,
    model::{
        Fault, Observed, Reason, Stored, Values,
        state::{Grant, Lease, LeaseMethod, Replaced},
        tasks::*,
    },
};

/// Keeps a lease that ends at once from being replaced in a tight loop.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(1);

/// A static role's reply counts down to its next rotation, which is no change of credentials.
fn is_same(a: &Values, b: &Values) -> bool {
    let [a, b] = [a, b].map(|values| values.fields.iter().filter(|(key, _)| *key != "ttl"));
    a.eq(b)
}

fn seconds_left(grant: &Grant, now: Timestamp) -> i64 {
    grant.ends.map_or(0, |ends| ends.duration_since(now).as_secs())
}

/// What to revoke once the SecretSource is deleted. Under `Retain` its Secrets stay in use, so their leases run out.
pub fn final_revocations(seen: &Observed) -> Option<Vec<RevokeLease>> {
    let Stored::Found { state, .. } = &seen.state else { return None };
    let leases = state.leases.values().map(Lease::reference).chain(state.replaced.iter().map(Replaced::reference));
    let calls: Vec<_> = leases
        .filter(|lease| seen.spec.deletes() && lease.grant.id.is_some())
        .map(|lease| RevokeLease { lease })
        .collect();
    (!calls.is_empty()).then_some(calls)
}

impl<'a> Planner<'a> {
    pub(super) fn keep_leases(&mut self) {
        let (spec, now) = (self.spec, self.now);
        let is_declared = |name: &String| matches!(spec.sources.get(name), Some(Source::VaultLease(_)));
        self.state.leases.retain(|name, lease| is_declared(name) || lease.grant.ends.is_some_and(|ends| ends > now));
        for (name, source) in &spec.sources {
            if let Source::VaultLease(settings) = source {
                let result = self.keep_lease(name, settings, origin(self.seen, source));
                self.note(name, result);
            }
        }
    }

    fn keep_lease(&mut self, name: &'a str, source: &LeaseSource, settings: String) -> Result<(), Fault> {
        let current = self.state.leases.get(name).cloned();
        if current.as_ref().is_some_and(|lease| lease.origin != settings) {
            self.outdated.insert(name);
        }
        let mut turn = self.state.turn(name);
        if let Some(lease) =
            current.as_ref().filter(|lease| lease.origin == settings && !self.state.asked.contains_key(name))
        {
            if lease.grant.id.is_none() && lease.method == LeaseMethod::Get {
                match self.refresh_turn(lease) {
                    Some(refresh) => turn = turn.wrapping_add(refresh),
                    None => return Ok(()),
                }
            } else if self.is_revoked(name, lease) {
                let mut ended = lease.clone();
                (ended.exhausted, ended.grant.ends) = (true, Some(self.now));
                self.state.leases.insert(name.into(), ended);
                return Ok(());
            } else if !self.tend(name, lease)? {
                return Ok(());
            }
        }

        let body = source.body();
        let (path, method) = (source.path.clone(), LeaseMethod::from(body.is_some()));
        let Credentials { grant, values } =
            self.ask(TakeLease { source: name.into(), epoch: turn, path: path.clone(), body })?;
        self.outdated.remove(name);
        self.state.asked.remove(name);
        if grant.id.is_none()
            && current.as_ref().is_some_and(|lease| is_same(&lease.values, values) && lease.origin == settings)
        {
            return Ok(());
        }
        if let Some(Lease { path, method, grant, .. }) = current {
            self.announce(Reason::Rotated, format!("source {name} has new credentials"));
            let leased = grant.id.is_some();
            self.state.replaced.extend(leased.then(|| Replaced {
                source: name.into(),
                path,
                method,
                grant,
                since: None,
            }));
        }
        let (seconds, born) = (seconds_left(grant, self.now), self.now);
        let lease = Lease {
            origin: settings,
            path,
            method,
            grant: grant.clone(),
            values: values.clone(),
            issued_at: born,
            seconds,
            refresh: self.refresh_request(),
            exhausted: false,
        };
        self.state.leases.insert(name.into(), lease);
        self.state.next_turn(name);
        Ok(())
    }

    /// Looks at each refresh whether somebody has revoked the lease, or the token that made it.
    fn is_revoked(&mut self, name: &'a str, lease: &Lease) -> bool {
        if lease.grant.id.is_none() || lease.grant.ends.is_some_and(|ends| ends <= self.now) {
            return false;
        }
        // Not before the first refresh, or a Vault that lags behind its own writes would have us mint in a loop.
        if self.refresh_request() == lease.refresh
            && !self.reached(after(lease.issued_at, self.spec.refresh_interval().get()))
        {
            return false;
        }
        match self.ask(CheckLease { lease: lease.reference() }) {
            Ok(check) => *check == LeaseCheck::Gone,
            Err(fault) if fault.is_pending() => false,
            Err(fault) => {
                self.note(name, Err(fault));
                false
            }
        }
    }

    /// A GET's reply without a lease, such as a static role's, is asked for again at each refresh.
    /// A POST's is not, since it is something new each time.
    /// Gives a number that stands for this refresh, if one is due.
    fn refresh_turn(&mut self, lease: &Lease) -> Option<u64> {
        let interval = self.spec.refresh_interval().get();
        let count = self.now.duration_since(lease.issued_at).as_secs().max(0) / interval.as_secs().max(1);
        let next = SignedDuration::from_secs(interval.as_secs().saturating_mul(count + 1));
        self.reached(after(lease.issued_at, next));
        let request = self.refresh_request().filter(|request| Some(request) != lease.refresh.as_ref());
        let requested = request.and_then(|digest| u64::from_str_radix(&digest, 16).ok()).unwrap_or(0);
        Some(count.unsigned_abs().wrapping_add(requested)).filter(|turn| *turn != 0)
    }

    fn refresh_request(&self) -> Option<String> {
        self.seen.requests.get(REFRESH).map(|value| public_digest(value.as_bytes()))
    }

    /// Renews a lease when half of its time is left. Gives whether it must be replaced, which is when a third is.
    fn tend(&mut self, name: &'a str, lease: &Lease) -> Result<bool, Fault> {
        let Some(ends) = lease.grant.ends else { return Ok(false) };
        let window = SignedDuration::from_secs(lease.seconds.max(0));
        let earliest = after(lease.issued_at, SHORTEST_USE);
        let must_go = self.reached(after(ends, -(window / 3)).max(earliest));
        if !lease.grant.renewable
            || lease.exhausted
            || ends <= self.now
            || !self.reached(after(ends, -(window / 2)).max(earliest))
        {
            return Ok(must_go);
        }
        // Even this late, as after a restart, renewing comes before minting.
        let mut renewed = lease.clone();
        match self.ask(RenewLease { lease: lease.reference() }) {
            Ok(Renewal::Granted(grant)) => {
                let left = seconds_left(grant, self.now);
                renewed.exhausted =
                    left.saturating_mul(3) < lease.seconds.saturating_mul(2) || grant.ends <= lease.grant.ends;
                (renewed.grant, renewed.seconds) = (grant.clone(), lease.seconds.max(left));
            }
            Ok(Renewal::Gone) => (renewed.exhausted, renewed.grant.ends) = (true, Some(self.now)),
            Err(fault) if must_go && !fault.is_pending() => return Ok(true),
            Err(fault) => return Err(fault),
        }
        self.state.leases.insert(name.into(), renewed);
        Ok(false)
    }

    /// Revokes a replaced lease once its successor has been published for `settle`, since a Pod sees
    /// a Secret late, and the workloads have been rolled out. Best effort: a lease ends by itself.
    pub(super) fn revoke_replaced(&mut self, secrets: &[Secret], rollouts: &Rollouts) {
        for mut old in std::mem::take(&mut self.state.replaced) {
            if old.grant.ends.is_some_and(|ends| self.reached(ends)) {
                continue;
            }
            let users: Vec<_> =
                secrets.iter().filter(|secret| secret.output.uses_of(&old.source).next().is_some()).collect();
            if users.iter().all(|secret| secret.output.is_absent_host() || secret.is_current()) {
                let since = *old.since.get_or_insert(self.now);
                if self.reached(after(since, self.spec.settle().get()))
                    && self.await_rollouts(rollouts, &users).is_none()
                {
                    match self.ask(RevokeLease { lease: old.reference() }) {
                        Err(fault) if fault.is_pending() || fault.class == crate::model::Class::Retry => {}
                        Err(fault) => {
                            self.warn(
                                Reason::RevocationFailed,
                                format!("the old lease of source {} is left to end: {fault}", old.source),
                            );
                            continue;
                        }
                        Ok(_) => continue,
                    }
                }
            }
            self.state.replaced.push(old);
        }
    }
}
