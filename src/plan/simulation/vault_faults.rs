//! What people and another cluster do in Vault.

use super::{
    coverage::Situation,
    faults::{Upset, only_if},
    scenario::*,
    vault::Role,
    world::World,
};
use crate::{
    api::STALLED,
    material::{Fields, Hidden},
    model::tasks::Persisted,
};

/// The key under which clusters list the requests that they have handled, as `docs/guides/vault-persist.md` gives it.
const REQUESTS: &str = "secretsource.dev/requests";

/// The upsets that only [`Family::Vault`](super::family::Family::Vault) has, with their weights.
pub const VAULT_UPSETS: [(Upset, usize); 12] = [
    (Upset::Pause, 4),
    (Upset::CallTimesOut, 4),
    (Upset::LateCall, 5),
    (Upset::Refresh, 2),
    (Upset::RotateLease, 4),
    (Upset::EditLease, 3),
    (Upset::LeaseRevoked, 4),
    (Upset::OtherClusterWrites, 5),
    (Upset::OtherClusterIsFirst, 6),
    (Upset::DeleteVersion, 12),
    (Upset::UndeleteVersion, 10),
    (Upset::RestoreVault, 6),
];

impl World {
    /// Ends an outage, and undoes what would stall a source by design.
    pub fn mend_vault(&mut self) {
        self.vault.is_down = false;
        self.vault.version = self.vault.version.next_multiple_of(2);
        self.next_call_times_out = false;
        while self.undelete_version().is_some() {}
        for call in std::mem::take(&mut self.calls_in_flight) {
            self.deliver_call(&call);
        }
    }

    pub fn edit_lease(&mut self) -> Option<()> {
        let role = self.rng.choice(Role::CHOICES)?;
        only_if(self.scenario.lease? != role)?;
        self.edit_spec(|scenario| scenario.lease = Some(role));
        self.ledger.leases.note_cause();
        Some(())
    }

    pub fn revoke_published_lease(&mut self) -> Option<()> {
        let credential = &mut self.vault.leases.issued[self.ledger.leases.published?];
        only_if(credential.is_alive(self.now) && (credential.role.has_lease() || credential.role == Role::Static))?;
        credential.is_revoked = true;
        Some(())
    }

    fn pick_persist_path(&mut self) -> Option<&'static str> {
        let mut paths = Vec::new();
        if self.scenario.persisted_password {
            paths.push(PASSWORD_PATH);
        }
        if self.scenario.issuer == Issuer::Persisted {
            paths.push(CA_PATH);
        }
        self.rng.choice(paths)
    }

    pub fn delete_version(&mut self) -> Option<()> {
        let path = self.pick_persist_path()?;
        let newest = self.vault.kv.newest_mut(path)?;
        only_if(!newest.is_deleted)?;
        newest.is_deleted = true;
        // Its list of requests is gone with it, so one of them may be handled again.
        self.note_cause_at(path);
        Some(())
    }

    pub fn undelete_version(&mut self) -> Option<()> {
        let is_deleted = |path: &&str| matches!(self.vault.kv.read(path), Persisted::Deleted { .. });
        let path = [PASSWORD_PATH, CA_PATH].into_iter().find(is_deleted)?;
        self.vault.kv.newest_mut(path)?.is_deleted = false;
        Some(())
    }

    pub fn restore_vault(&mut self) -> Option<()> {
        only_if(!self.ledger.state_was_lost)?;
        let path = self.pick_persist_path()?;
        let versions = self.rng.choice(0..self.vault.kv.versions(path).len())?;
        self.vault.kv.restore(path, versions);
        // Vault is stopped for a restore, which no request outlives.
        self.calls_in_flight.clear();
        // The requests that the lost versions listed may be handled again.
        self.note_cause_at(path);
        Some(())
    }

    /// After a restore, a person asks for the new values that the status advises. Gives whether there were any.
    pub fn follow_advice_after_restore(&mut self) -> bool {
        let advice = self.status().condition(STALLED).map(|stalled| stalled.message.clone()).unwrap_or_default();
        let mut has_asked = false;
        for request in ["rotate.admin", "rotate.shared"] {
            if self.vault.kv.was_restored() && advice.contains(request) {
                self.coverage.note(Situation::StalledAfterRestore);
                self.annotate(request);
                has_asked = true;
            }
        }
        has_asked
    }

    fn note_cause_at(&mut self, path: &str) {
        if path == PASSWORD_PATH {
            self.ledger.password_causes += 1;
        } else {
            self.ledger.root_causes += 1;
        }
    }

    pub fn write_from_other_cluster(&mut self) -> Option<()> {
        only_if(!self.vault.is_down)?;
        let path = self.pick_persist_path()?;
        if self.vault.kv.versions(path).is_empty() {
            self.write_version(path, Vec::new());
        } else {
            let mut requests = self.handled_requests(path);
            requests.push(format!("{}=elsewhere-{}", annotation_for(path), self.vault.kv.all_versions().count()));
            self.write_version(path, requests);
            self.note_cause_at(path);
        }
        Some(())
    }

    /// It takes the request that we have if that is still open, and else both clusters get a new one.
    pub fn handle_request_in_other_cluster(&mut self) -> Option<()> {
        let path = self.pick_persist_path()?;
        only_if(!self.vault.is_down && matches!(self.vault.kv.read(path), Persisted::Present { .. }))?;
        let annotation = annotation_for(path);
        let mut requests = self.handled_requests(path);
        if self.request(annotation).is_none_or(|request| requests.contains(&request)) {
            self.annotate(annotation);
        }
        requests.push(self.request(annotation)?);
        self.write_version(path, requests);
        self.coverage.note(Situation::RequestHandledElsewhere);
        Some(())
    }

    fn request(&self, annotation: &str) -> Option<String> {
        Some(format!("{annotation}={}", self.cluster.live.resource.requests.get(annotation)?))
    }

    fn handled_requests(&self, path: &str) -> Vec<String> {
        let Persisted::Present { fields, .. } = self.vault.kv.read(path) else { return Vec::new() };
        fields.get(REQUESTS).map_or_else(Vec::new, |list| serde_json::from_slice(list.expose()).unwrap())
    }

    /// Writes new material as the other cluster would.
    fn write_version(&mut self, path: &str, requests: Vec<String>) {
        let versions = self.vault.kv.versions(path);
        let mut fields = if path == PASSWORD_PATH {
            let value = Hidden::new(format!("elsewhere-{}", self.vault.kv.all_versions().count()));
            let previous = versions.last().map_or(&value, |newest| &newest.fields["value"]).clone();
            Fields::from([("value".into(), value), ("previous".into(), previous)])
        } else {
            Foreign::lasting_ca(PERSISTED_CA).fields()
        };
        if !requests.is_empty() {
            fields.insert(REQUESTS.into(), Hidden::new(serde_json::to_string(&requests).unwrap()));
        }
        assert!(self.vault.kv.check_and_set(path, versions.len() as u64, fields));
    }
}

/// The annotation that asks for new material at a `persist` path.
fn annotation_for(path: &str) -> &'static str {
    if path == PASSWORD_PATH { "rotate.admin" } else { "rotate" }
}
