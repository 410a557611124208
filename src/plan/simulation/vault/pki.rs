//! A PKI mount with one role, whose issuer an administrator replaces now and then.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};

use super::super::scenario::{Foreign, days};
use crate::{
    material::{self, Certificate, PrivateKey},
    model::tasks::Sign,
};

const ROLE_MAX_TTL: SignedDuration = days(30);

/// The issuers in the order in which they become the default. Each is a chain from the signer up to its root.
static ISSUERS: LazyLock<Vec<Vec<Foreign>>> = LazyLock::new(|| {
    let mut issuers = Vec::new();
    for generation in 0..6 {
        let root = Foreign::ca(&format!("vault root {generation}"), days(365_000), None);
        let middle = Foreign::ca(&format!("vault middle {generation}"), days(365_000), Some(&root));
        issuers.push(vec![root.clone()]);
        issuers.push(vec![middle, root]);
    }
    issuers
});

#[derive(Clone, Default)]
pub struct Pki {
    issuer: usize,
}

impl Pki {
    /// One step may stay under the same root, and two never do. `None` if the issuers have run out.
    pub fn change_issuer(&mut self, steps: usize) -> Option<()> {
        ISSUERS.get(self.issuer + steps)?;
        self.issuer += steps;
        Some(())
    }

    pub fn chain(&self) -> Vec<Certificate> {
        ISSUERS[self.issuer].iter().map(|ca| ca.certificate.clone()).collect()
    }

    pub fn signer(&self) -> &'static Certificate {
        &ISSUERS[self.issuer][0].certificate
    }

    pub fn root(&self) -> &'static Certificate {
        &ISSUERS[self.issuer].last().unwrap().certificate
    }

    /// `key` stands in for the public key in the signing request. A life past the role's limit is cut to it.
    pub fn sign(&self, task: &Sign, key: &PrivateKey, now: Timestamp) -> Vec<Certificate> {
        let signer = &ISSUERS[self.issuer][0];
        let end = now + task.life.min(ROLE_MAX_TTL);
        let leaf = material::issue(&task.profile, key, now, end, Some((&signer.certificate, &signer.key))).unwrap();
        [vec![leaf], self.chain()].concat()
    }
}
