//! The promises about values and roots that Vault holds.

use super::{
    super::{
        scenario::*,
        world::{World, ensure},
    },
    Broken, Promise, Verdict, bundle, trusts,
};
use crate::{
    material::{Certificate, Fields, Hidden},
    model::{ObjectRef, state::State},
};

impl World {
    pub(super) fn judge_persisted_password(&self, password: &Hidden) -> Verdict {
        let was_held = self.vault.kv.has_held("value", password);
        let how = || "a password was published that Vault has not held".into();
        ensure(was_held || !self.scenario.persisted_password, Promise::PersistBeforeUse, how)
    }

    pub(super) fn judge_persisted_roots(&self, object: &ObjectRef) -> Verdict {
        let held = bundle(&self.cluster.live, object);
        for (number, root) in self.ledger.roots.iter().enumerate() {
            if root.is_persisted && trusts(held, &root.certificate) {
                let text = Hidden::new(root.certificate.pem());
                let was_held = self.vault.kv.has_held("tls.crt", &text);
                let how = || format!("{object} trusts root {number}, which Vault has not held");
                ensure(was_held, Promise::PersistBeforeUse, how)?;
            }
        }
        Ok(())
    }

    /// Neither a password nor a root from Vault is replaced by one that the state has held before it.
    pub(super) fn judge_direction(&self, before: Option<&State>, after: &State) -> Verdict {
        let Some(before) = before.filter(|_| !self.ledger.state_was_lost) else { return Ok(()) };
        let password = |state: &State| self.ledger.place_of(&state.passwords.get("admin")?["value"]);
        ensure(password(after) >= password(before), Promise::NeverBackwards, || "an old password is back".into())?;
        let root = |state: &State| {
            let newest = state.authorities.get("shared")?.newest();
            self.ledger.roots.iter().position(|root| newest.anchors.contains(&root.certificate))
        };
        ensure(root(after) >= root(before), Promise::NeverBackwards, || "an old root is back".into())
    }

    /// The versions that the other cluster wrote count too.
    pub fn judge_new_version(&self, path: &str) -> Verdict {
        let causes = if path == PASSWORD_PATH { self.ledger.password_causes } else { self.ledger.root_causes };
        let versions = self.vault.kv.versions(path).len();
        ensure(versions <= 1 + causes, Promise::RotateOnce, || format!("{path} has got {versions} versions"))
    }

    pub fn check_agreement(&mut self) -> Verdict {
        let chain = self.published(&self.cluster.live.clone()).unwrap();
        if self.scenario.persisted_password {
            let agrees = self.data(&CONFIG).unwrap()["admin"] == self.newest_in_vault(PASSWORD_PATH)?["value"];
            ensure(agrees, Promise::AgreeWithVault, || "Vault holds another password".into())?;
        }
        let has_key = |state: &State| state.authorities["shared"].active.pair.key.is_some();
        let agrees = match self.scenario.issuer {
            // A root that was recovered without its key is kept until something must be signed, and is not stored.
            Issuer::Persisted if self.vault.kv.versions(CA_PATH).is_empty() && self.ledger.state_was_lost => {
                !self.cluster.state().is_some_and(|state| has_key(state))
            }
            Issuer::Persisted => {
                let held = Certificate::salvage(self.newest_in_vault(CA_PATH)?["tls.crt"].expose());
                chain.first().issued_by(&held[0])
            }
            Issuer::VaultPki => chain.first().issued_by(self.vault.pki.signer()),
            _ => true,
        };
        ensure(agrees, Promise::AgreeWithVault, || "Vault has another CA".into())
    }

    /// A restore can leave a path with no version, and a faulty planner may never fill it again.
    fn newest_in_vault(&self, path: &str) -> Result<&Fields, Broken> {
        match self.vault.kv.versions(path).last() {
            Some(newest) => Ok(&newest.fields),
            None => Err(Broken { promise: Promise::Convergence, how: format!("Vault holds nothing at {path}") }),
        }
    }
}
